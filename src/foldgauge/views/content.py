"""Serialises a review as the JSON that the workbench displays."""

import posixpath
from collections.abc import Collection
from importlib.metadata import version

import numpy as np
import pandas as pd

from foldgauge.scoring.assessment import InterfaceScore
from foldgauge.scoring.domain_selection import MAX_ERROR
from foldgauge.structures.batch import DECIMALS
from foldgauge.structures.sources import UniqueNames
from foldgauge.structures.structure import Structure
from foldgauge.views import columns
from foldgauge.views.atoms import format_viewer_pdb
from foldgauge.views.downloads import select_trusted_residues
from foldgauge.views.review_data import ReviewData
from foldgauge.views.segments import find_worst_segments


def shorten_model_names(table: pd.DataFrame) -> pd.Series:
    """Return file names without their common directory, with a model number where needed."""
    files = table["file"]
    prefix_length = posixpath.commonprefix(files.tolist()).rfind("/") + 1
    names = files.str[prefix_length:]
    is_multi_model = files.isin(files[table["model"] > 1])
    return names.mask(is_multi_model, names + ", model " + table["model"].astype(str))


def serialize_ranking(review: ReviewData, omitted_rows: Collection[int] = ()) -> dict[str, object]:
    """Serialise the ranking and its notes. `omitted_rows` have no structure to display."""
    table = review.table.round(DECIMALS)
    bounds = zip(table["lower_90"], table["upper_90"], strict=True)
    table = table.assign(
        row=range(len(table)),
        is_omitted=np.isin(range(len(table)), list(omitted_rows)),
        name=shorten_model_names(table),
        interval=[f"{low:.1f} to {high:.1f}" for low, high in bounds],
    )
    if table["job"].nunique() in (1, len(table)):  # It would group nothing.
        table = table.drop(columns="job")
    return {
        "table": columns.serialize_table(table, columns.RANKING),
        "generator": f"foldgauge {version('foldgauge')} with {review.scorer}",
        "consensus": "consensus" in table,
        "problems": list(map(str, review.ranking.problems)),
        "notes": review.ranking.notes(),
        "natives": _list_natives(review),
    }


def _list_natives(review: ReviewData) -> list[dict[str, object]]:
    """Return each native's unique name and the targets that use it."""
    if not review.truth:
        return []
    names, indices = UniqueNames(), review.truth.candidate_indices
    return [
        {
            "name": names.reserve((native.origin.file if native.origin else "") or "native"),
            "targets": [int(target) for target in indices if indices[target] == index],
        }
        for index, native in enumerate(review.truth.candidates)
    ]


def serialize_model(review: ReviewData, row: int) -> dict[str, object]:
    """Serialise one model. `paired` maps its residues to the target's top model, or to −1."""
    residues, key = review.residues(row), review.get_key(row)
    trace = review.ranking.models[key.file][key.model].trace
    measures = residues.drop(columns=["chain", "number", "insertion", "residue"]).round(3)
    return {
        "pdb": format_viewer_pdb(review.files.load_model(key), review.files.limits),
        "paired": _pair_with_top_model(trace, review, row),
        "sequence": trace.sequence,
        "chains": residues["chain"].tolist(),
        "numbers": (residues["number"].astype(str) + residues["insertion"]).tolist(),
        "measures": measures.astype(object).where(measures.notna(), None).to_dict("list"),
        "trusted": np.flatnonzero(select_trusted_residues(review, row)).tolist(),
        "max_error": MAX_ERROR,
        "stretches": columns.serialize_table(find_worst_segments(residues), columns.SEGMENTS),
        "interfaces": columns.serialize_table(
            _tabulate_interfaces(review, row), columns.INTERFACES
        ),
    }


def serialize_native(review: ReviewData, row: int) -> dict[str, object] | None:
    """Serialise the native of the target in `row`, or return None if it has none."""
    native = review.truth and review.truth.natives.get(review.table["target"].iat[row])
    if not native:
        return None
    return {
        "pdb": format_viewer_pdb(native.structure, review.files.limits),
        "paired": _pair_with_top_model(native.structure, review, row),
    }


def _pair_with_top_model(structure: Structure, review: ReviewData, row: int) -> list[int]:
    file, model = review.get_key(row + 1 - review.table["rank"].iat[row])
    top_model = review.ranking.models[file][model].trace
    if structure is top_model or (
        structure.sequence == top_model.sequence and len(top_model.chain_rows) == 1
    ):
        return list(range(len(structure)))
    from foldgauge.structures.matching.chain_mapping import match_residues  # slow import (Numba)

    rows, top_rows = match_residues(structure, top_model).T
    paired = np.full(len(structure), -1)
    paired[rows] = top_rows
    return paired.tolist()


def _tabulate_interfaces(review: ReviewData, row: int) -> pd.DataFrame:
    file, model = review.get_key(row)
    interfaces = review.ranking.models[file][model].prediction.interfaces
    comparison = review.comparison(row) if interfaces else None
    true_interfaces = comparison.docking.interfaces if comparison and comparison.docking else []
    true_dockq = {
        frozenset(interface.model_chains): interface.dockq for interface in true_interfaces
    }
    table = pd.DataFrame(interfaces, columns=InterfaceScore._fields).assign(
        chains=[f"{a}–{b}" if b else f"{a}, alone" for a, b, *_ in interfaces],
        true_dockq=[true_dockq.get(frozenset((a, b)), np.nan) for a, b, *_ in interfaces],
    )
    return table.sort_values("predicted_dockq", ascending=False)
