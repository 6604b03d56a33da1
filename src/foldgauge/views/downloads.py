"""The workbench's downloads: the ranking, and annotated and trimmed models."""

import io
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldgauge.errors import InputError
from foldgauge.scoring.domain_selection import MAX_ERROR, select_reliable_residues
from foldgauge.scoring.features.backbone import get_chain_indices
from foldgauge.scoring.features.geometry_validation import MIN_RESIDUES
from foldgauge.scoring.trimmed_system import select_molecules
from foldgauge.structures.batch import DECIMALS
from foldgauge.structures.io.mmcif import is_mmcif
from foldgauge.structures.write import annotate_b_factors, to_pdb
from foldgauge.tables.write import write_table
from foldgauge.views.review_data import ReviewData

_EXTENSIONS = re.compile(
    r"(\.(pdb\d*|ent|b?cif|mmcif))?(\.(gz|zst|bz2|xz))?(?=( \(\d+\))?$)", re.IGNORECASE
)


class Download(NamedTuple):
    """A file name and its content."""

    name: str
    content: bytes


def export_ranking(review: ReviewData) -> Download:
    """Return the ranking as CSV."""
    text = io.StringIO()
    write_table(review.table.round(DECIMALS), text)
    return Download("ranking.csv", text.getvalue().encode())


def export_annotated(review: ReviewData, row: int) -> Download:
    """Return the model's whole file, as `score --annotate` writes it."""
    file, _ = review.get_key(row)
    models, content = review.ranking.models[file], review.files.read_content(file)
    if content is None:
        models, content = (
            {1: models[review.get_key(row).model]},
            to_pdb(review.structure(row)).encode(),
        )
    values = {number: 100 * model.prediction.residue_lddt for number, model in models.items()}
    try:
        annotated = annotate_b_factors(content, values, review.files.limits)
    except InputError as error:
        raise InputError(f"{file}, read again for its copy: {error}") from None
    return Download(f"{_strip_extensions(file)}.lddt{_detect_suffix(content)}", annotated)


def select_trusted_residues(review: ReviewData, row: int) -> np.ndarray:
    """Return the mask of residues that `foldgauge trim` keeps; all False if too few remain."""
    file, model = review.get_key(row)
    trace, prediction = review.ranking.models[file][model]
    selected = select_reliable_residues(
        prediction.residue_error, get_chain_indices(trace), MAX_ERROR
    )
    return selected & (selected.sum() >= MIN_RESIDUES)


def export_trimmed(review: ReviewData, row: int) -> Download:
    """Return the model as `foldgauge trim` writes it."""
    (file, model), selected = review.get_key(row), select_trusted_residues(review, row)
    if not selected.any():
        raise InputError(f"No part of {file} is predicted to be within {MAX_ERROR} Å")
    number = f".{model}" if len(review.ranking.models[file]) > 1 else ""
    suffix = _detect_suffix(review.files.read_content(file) or b"")
    prediction = review.ranking.models[file][model].prediction
    trimmed = select_molecules(review.structure(row), selected)
    trimmed = trimmed.assign_b_factors(prediction.residue_error, "plddt" in prediction.evidence)
    content = trimmed.serialize(suffix, b_factors=True)
    return Download(f"{_strip_extensions(file)}{number}.trimmed{suffix}", content)


MODEL_EXPORTERS: dict[str, Callable[[ReviewData, int], Download]] = {
    "annotated": export_annotated,
    "trimmed": export_trimmed,
}


def _strip_extensions(file: str) -> str:
    return _EXTENSIONS.sub("", file.rpartition("/")[2])


def _detect_suffix(content: bytes) -> str:
    return ".cif" if is_mmcif(content) else ".pdb"
