"""Reads the mmCIF tables besides the atoms: modified residues, the method and ModelCIF's scores."""

from dataclasses import replace

import numpy as np
from gemmi import cif

from foldgauge.structures.io.atom_table import (
    EXPERIMENTAL_METHOD,
    AtomTable,
    FileHeader,
    mark_run_starts,
)

type ResiduePlddt = dict[tuple[bytes, bytes], float]
"""pLDDT by (`label_asym_id`, `label_seq_id`)."""


def _read_rows(block: cif.Block, table: str, *columns: str) -> list[tuple[str, ...]]:
    """Return a table's rows as strings. A missing column is filled with empty strings."""
    values = [list(map(cif.as_string, block.find_values(f"{table}.{name}"))) for name in columns]
    count = max(map(len, values))
    padded = [column if len(column) == count else [""] * count for column in values]
    return list(zip(*padded, strict=True))


def _read_parents(block: cif.Block) -> dict[bytes, bytes]:
    components = _read_rows(block, "_chem_comp", "id", "mon_nstd_parent_comp_id", "type")
    pairs = [
        *((name, "") for name, _, type_name in components if "peptide" in type_name.lower()),
        *((name, parent) for name, parent, _ in components if parent),
        *_read_rows(block, "_pdbx_struct_mod_residue", "label_comp_id", "parent_comp_id"),
        *_read_rows(block, "_pdbx_struct_mod_residue", "auth_comp_id", "parent_comp_id"),
    ]
    return {name.encode(): parent.encode() for name, parent in pairs if name}


def read_header(block: cif.Block, annotated: bool) -> FileHeader:
    """Return the parents of modified residues, and whether the structure is experimental."""
    methods = _read_rows(block, "_exptl", "method")
    experimental = any(EXPERIMENTAL_METHOD.search(method) for (method,) in methods)
    return FileHeader(_read_parents(block), experimental, annotated)


def read_local_plddt(block: cif.Block) -> dict[str, ResiduePlddt]:
    """Return ModelCIF's per-residue pLDDT by model number."""
    definitions = _read_rows(block, "_ma_qa_metric", "id", "type", "name", "mode")
    metrics = [
        number
        for number, type_name, name, mode in definitions
        if "plddt" in (type_name + name).lower() and mode.lower() in ("local", "")
    ]
    by_model: dict[str, ResiduePlddt] = {}
    columns = "metric_id", "model_id", "label_asym_id", "label_seq_id", "metric_value"
    for metric, model, chain, number, value in _read_rows(block, "_ma_qa_metric_local", *columns):
        if metrics and metric == metrics[0]:
            by_residue = by_model.setdefault(model or "1", {})
            by_residue[chain.encode(), number.encode()] = cif.as_number(value)
    return by_model


def attach_plddt(
    atoms: AtomTable, by_residue: ResiduePlddt | None, numbers: np.ndarray
) -> AtomTable:
    """Return `atoms` with the pLDDT of each one's residue, whose `label_seq_id` is `numbers`."""
    if not by_residue:
        return atoms
    starts = mark_run_starts(atoms.sections, numbers)
    keys = zip(atoms.sections[starts].tolist(), numbers[starts].tolist(), strict=True)
    values = np.array([by_residue.get(key, np.nan) for key in keys])
    return replace(atoms, plddt=values[np.cumsum(starts) - 1])


def read_global_scores(block: cif.Block) -> dict[str, dict[str, float]]:
    """Return ModelCIF's scores of whole models, by model number and metric name."""
    names = {row[0]: row[1] for row in _read_rows(block, "_ma_qa_metric", "id", "name")}
    by_model: dict[str, dict[str, float]] = {}
    columns = "metric_id", "model_id", "metric_value"
    for metric, model, text in _read_rows(block, "_ma_qa_metric_global", *columns):
        if metric in names and np.isfinite(value := cif.as_number(text)):
            by_model.setdefault(model or "1", {})[names[metric]] = value
    return by_model
