"""Scores uploaded structure files."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from foldgauge.errors import InputError
from foldgauge.scoring.rank import Ranking
from foldgauge.structures.batch import DECIMALS
from foldgauge.structures.read import InputEntry
from foldgauge.structures.sources import InputProblem
from foldgauge.structures.structure import Structure
from foldgauge.views.downloads import Download, export_annotated
from foldgauge.views.files import ModelFiles
from foldgauge.views.reviews import Review
from foldgauge.web.jobs import ProgressReporter, acquire_workers, ignore_progress
from foldgauge.web.limits import WebLimits
from foldgauge.web.uploads import Uploads


def read_models(
    entries: Iterable[InputEntry | InputProblem],
    limits: WebLimits,
    reporter: ProgressReporter = ignore_progress,
) -> ModelFiles:
    """Cache the models of `entries`, up to `limits.models`."""

    def handle_progress(model_count: int) -> None:
        limits.check_model_count(model_count)
        reporter(f"Reading: {model_count:,} models found")

    return ModelFiles(entries, limits.structures, handle_progress)


def rank_models(
    files: ModelFiles, consensus: bool, reporter: ProgressReporter = ignore_progress
) -> Review:
    """Score `files`, or raise InputError if no model can be scored."""

    def handle_progress(completed_count: int) -> None:
        if consensus and completed_count == files.count:
            reporter(f"Comparing the {completed_count:,} models with each other")
        else:
            reporter("Scoring", completed_count, files.count)

    reporter("Scoring", 0, files.count)
    with acquire_workers() as workers:
        review = Review.of(files, consensus=consensus, workers=workers, watch=handle_progress)
    if review.table.empty:
        problems = "; ".join(map(str, review.ranking.problems))
        raise InputError(problems or "The upload holds no structures")
    return review


def read_natives(uploads: Uploads, limits: WebLimits) -> list[Structure]:
    """Read the first model of each uploaded file."""
    natives = []
    for entry in uploads.iter_entries(limits.structures):
        if isinstance(entry, InputProblem):
            raise InputError(str(entry))
        natives.append(entry.read_first_structure(limits.structures))
    return natives


def compare_models(review: Review, natives: list[Structure], reporter: ProgressReporter) -> Review:
    """Add the true metrics against `natives` to `review`."""

    def handle_progress(completed_count: int) -> None:
        reporter("Comparing with the native", completed_count, len(review.table))

    handle_progress(0)
    with acquire_workers() as workers:
        return review.against(natives, handle_progress, workers)


def serialize_rows(ranking: Ranking) -> list[dict[str, Any]]:
    """Return the ranking's rows without missing values, leaving `residues` for the trace."""
    table = ranking.table.round(DECIMALS).rename(columns={"residues": "residue_count"})
    records = table.to_dict("records")
    return [{name: value for name, value in row.items() if pd.notna(value)} for row in records]


def serialize_trace(ranking: Ranking, file: str, model: int) -> dict[str, Any]:
    """Return the fields of a TraceResponse for one model."""
    residues, prediction = ranking.models[file][model]
    labels = zip(residues.chains, residues.numbers, residues.insertions, strict=True)
    return {
        "sequence": residues.sequence,
        "labels": [f"{chain}:{number}{code}".lstrip(":") for chain, number, code in labels],
        "ca": residues.ca.round(2).tolist(),
        "lddt": prediction.residue_lddt.astype(float).round(DECIMALS).tolist(),
    }


def annotate_upload(uploads: Uploads, name: str | None, limits: WebLimits) -> Download:
    """Return the file `name`, or else the first, with 100 × predicted lDDT as B-factors."""
    for entry in uploads.iter_entries(limits.structures):
        if isinstance(entry, InputEntry) and name in (None, entry.name):
            return export_annotated(rank_models(read_models([entry], limits), consensus=False), 0)
    qualifier = f" named {name}" if name else ""
    raise InputError(f"The upload holds no readable file{qualifier}")
