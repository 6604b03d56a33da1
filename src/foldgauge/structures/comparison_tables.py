"""Compares all models with their natives, and tabulates the results without pandas."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foldgauge.errors import require_choice
from foldgauge.structures import batch, superposed
from foldgauge.structures.geometry import compute_norms
from foldgauge.structures.matching.pairing import (
    ALIGNMENT_MODES,
    AlignmentMode,
    Pairing,
    pair_structures,
)
from foldgauge.structures.metrics.accuracy import (
    MEASURES,
    Comparison,
    count_preserved_distances,
    measure_accuracy,
)
from foldgauge.structures.metrics.dockq import DOCKING_METRICS
from foldgauge.structures.metrics.ligand_pose import (
    LigandScores,
    LigandSite,
    find_ligand_sites,
    score_ligands,
)
from foldgauge.structures.metrics.superposition import fit_superposition
from foldgauge.structures.native import Groups, Native
from foldgauge.structures.nucleotides import FIRST_NUCLEOTIDE, POLYMER_NAMES
from foldgauge.structures.read import Inputs
from foldgauge.structures.residues import LETTERS
from foldgauge.structures.sources import LIMITS, InputProblem, Limits
from foldgauge.structures.structure import Structure
from foldgauge.structures.system import has_nucleotides
from foldgauge.structures.targets import NativeInputs, find_natives
from foldgauge.tables.rows import RowTable

_MATCH_COLUMNS = ("matched", "native_residues", "identity", "chains")
_CHAIN_COLUMNS = ("model_chain_1", "model_chain_2", "native_chain_1", "native_chain_2")
_RESIDUE_LABELS = ("chain", "number", "insertion", "residue")
# Each table begins with `file`, `model` and `target`.
_COLUMNS = {
    "models": (*MEASURES, *_MATCH_COLUMNS, *DOCKING_METRICS, "matched_nucleotides"),
    "interfaces": (*_CHAIN_COLUMNS, *DOCKING_METRICS),
    "residues": (
        *_RESIDUE_LABELS,
        *(f"native_{name}" for name in _RESIDUE_LABELS),
        *("distance", "lddt"),
    ),
    "ligands": (
        *("ligand", "chain", "number", "native_ligand", "native_chain", "native_number"),
        *("rmsd", "lddt_pli", "pocket_rmsd", "pocket_chain", "matched_atoms", "native_atoms"),
    ),
}
_RESIDUE_CODES = np.array([*LETTERS, *POLYMER_NAMES[FIRST_NUCLEOTIDE:]])


class ComparisonOptions(NamedTuple):
    """The options of `foldgauge.compare` that select what is computed."""

    groups: Groups = ()
    alignment: AlignmentMode = "sequence"
    residues: bool = False
    ligands: bool = False
    superposed: Path | None = None


class ComparisonTables(NamedTuple):
    """The results. `residues` and `ligands` have no rows unless they were requested."""

    models: RowTable
    interfaces: RowTable
    residues: RowTable
    ligands: RowTable
    problems: list[InputProblem]


class _ModelRows(NamedTuple):
    target_id: str
    by_table: dict[str, list[tuple]]
    copy: superposed.SuperposedCopy | None


def compare_all(
    native: NativeInputs,
    paths: Inputs,
    options: ComparisonOptions,
    limits: Limits = LIMITS,
    workers: int | None = None,
) -> ComparisonTables:
    """Compare each model with its native, and write the superposed copies if requested."""
    require_choice("alignment", options.alignment, ALIGNMENT_MODES)
    if options.superposed:
        superposed.validate_output_directory(options.superposed, native, paths)
    if not isinstance(options.groups, str):
        options = options._replace(groups=list(options.groups))
    natives = find_natives(native, limits, require_protein=False)
    is_directory = isinstance(native, str | os.PathLike) and Path(native).is_dir()
    by_target = is_directory or isinstance(native, Mapping) or len(natives.by_target) > 1

    @lru_cache(4)
    def create_row_builder(target_id: str) -> Callable[[Structure], _ModelRows]:
        prepared = Native(natives.by_target[target_id], options.groups)
        sites = find_ligand_sites(prepared) if options.ligands else []
        return partial(_build_rows, options, target_id, prepared, sites)

    def select_function(file: str) -> Callable[[Structure], _ModelRows] | None:
        target_id = natives.find_target_id(file)
        return None if target_id is None else create_row_builder(target_id)

    single_function = None if by_target else create_row_builder(next(iter(natives.by_target)))
    dropped = natives.count_dropped()
    selector = select_function if by_target else lambda _: single_function
    results, problems = batch.map_models_by_file(
        selector, paths, limits, workers, dropped=dropped, require_protein=False
    )
    is_compared = {
        "nucleotide": any(map(has_nucleotides, natives.by_target.values())),
        "ligand": options.ligands,
    }
    batch.log_dropped(
        Counter({key: n for key, n in dropped.items() if not is_compared.get(key[0])})
    )
    if options.superposed:
        copies = [
            batch.ModelResult(file, model, rows.copy) for file, model, rows in results if rows.copy
        ]
        superposed.write_copies(copies, options.superposed)
    tables = {name: _concatenate_rows(results, name) for name in _COLUMNS}
    return ComparisonTables(**tables, problems=problems)


def _concatenate_rows(results: Sequence[batch.ModelResult[_ModelRows]], name: str) -> RowTable:
    rows = [
        (file, model, value.target_id, *row)
        for file, model, value in results
        for row in value.by_table.get(name, ())
    ]
    return RowTable(("file", "model", "target", *_COLUMNS[name]), rows)


def _build_rows(
    options: ComparisonOptions,
    target_id: str,
    native: Native,
    sites: list[LigandSite],
    model: Structure,
) -> _ModelRows:
    pairing = pair_structures(model, native, options.alignment)
    counts = count_preserved_distances(pairing, native.neighbors)
    result = measure_accuracy(pairing, counts)
    by_table = {"models": [_format_model(result)], "interfaces": list(_format_interfaces(result))}
    if sites:
        by_table["ligands"] = list(map(_format_ligand, score_ligands(model, pairing, sites)))
    if not (options.residues or options.superposed):
        return _ModelRows(target_id, by_table, None)
    moving, fixed = pairing.model.ca[pairing.rows], native.polymers.ca[pairing.native_rows]
    rotation, shift = fit_superposition(moving, fixed)
    if options.residues:
        lddts = counts.compute_per_residue(len(native.polymers))
        moved = pairing.model.ca @ rotation + shift
        by_table["residues"] = list(_format_residues(pairing, moved, lddts))
    copy = superposed.create_copy(model, rotation, shift) if options.superposed else None
    return _ModelRows(target_id, by_table, copy)


def _format_model(result: Comparison) -> tuple:
    docking = (getattr(result.docking, name, np.nan) for name in DOCKING_METRICS)
    values = (getattr(result, name) for name in (*MEASURES, *_MATCH_COLUMNS))
    return *values, *docking, result.matched_nucleotides


def _format_interfaces(result: Comparison) -> Iterator[tuple]:
    for interface in result.docking.interfaces if result.docking else ():
        values = (getattr(interface, name) for name in DOCKING_METRICS)
        yield *interface.model_chains, *interface.native_chains, *values


def _format_residues(pairing: Pairing, moved: np.ndarray, lddts: np.ndarray) -> Iterator[tuple]:
    """Yield a row for each model residue. `moved` holds their superposed Cα or C3' atoms."""
    native_rows = np.flatnonzero(pairing.partners >= 0)
    rows, native_labels = pairing.partners[native_rows], _list_labels(pairing.native.polymers)
    distances = compute_norms(moved[rows] - pairing.native.polymers.ca[native_rows])
    columns = rows, native_rows, distances, lddts[native_rows]
    by_row = {
        row: (*native_labels[native_row], distance, lddt)
        for row, native_row, distance, lddt in zip(*map(np.ndarray.tolist, columns), strict=True)
    }
    unmatched = (None,) * len(_RESIDUE_LABELS) + (np.nan, np.nan)
    for row, labels in enumerate(_list_labels(pairing.model)):
        yield *labels, *by_row.get(row, unmatched)


def _list_labels(structure: Structure) -> list[tuple]:
    chains = np.empty(len(structure), dtype=object)
    for name, rows in structure.chain_rows.items():
        chains[rows] = name
    columns = chains, structure.numbers, structure.insertions, _RESIDUE_CODES[structure.types]
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _format_ligand(scores: LigandScores) -> tuple:
    model_labels, native_labels = (
        (ligand.graph.name, ligand.chain, ligand.number) if ligand else (None, None, None)
        for ligand in (scores.ligand, scores.site.ligand)
    )
    values = scores.rmsd, scores.lddt, scores.pocket_rmsd, scores.site.chain
    atom_counts = scores.matched_atoms, len(scores.site.ligand.positions)
    return *model_labels, *native_labels, *values, *atom_counts
