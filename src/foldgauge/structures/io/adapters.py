"""Converts gemmi, Biopython and biotite structures to atom tables, importing only gemmi."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol

import gemmi
import numpy as np

from foldgauge.structures.io import mmcif
from foldgauge.structures.io.atom_table import EXPERIMENTAL_METHOD, AtomTable, FileHeader, LazyModel

_BACKBONE = (b"N", b"CA", b"C", b"O")


class BiopythonEntity(Protocol):
    """A Biopython `Structure`, `Model` or `Chain`."""

    def get_residues(self) -> Iterable[Any]:
        """Iterate over the residues."""


class BiotiteAtoms(Protocol):
    """A biotite `AtomArray` or `AtomArrayStack`."""

    def get_annotation_categories(self) -> list[str]:
        """Return the names of the per-atom arrays."""


type _GemmiObject = gemmi.Structure | gemmi.Model | gemmi.Chain
type ForeignStructure = _GemmiObject | BiopythonEntity | BiotiteAtoms


def convert_models(source: Any) -> list[LazyModel] | None:
    """Convert another library's structure, model or chain; return None for any other object."""
    if isinstance(source, gemmi.Structure | gemmi.Model | gemmi.Chain):
        return _convert_gemmi(source)
    classes = {(base.__module__.partition(".")[0], base.__name__) for base in type(source).__mro__}
    if ("Bio", "Structure") in classes:
        method = (getattr(source, "header", None) or {}).get("structure_method") or ""
        header = FileHeader(experimental=bool(EXPERIMENTAL_METHOD.search(method)))
        return [atoms for model in source for atoms in _convert_biopython(model, header)]
    if classes & {("Bio", "Model"), ("Bio", "Chain")}:
        return _convert_biopython(source, FileHeader())
    if ("biotite", "AtomArrayStack") in classes:
        return [atoms for model in source for atoms in _convert_biotite(model)]
    return _convert_biotite(source) if ("biotite", "AtomArray") in classes else None


def _convert_gemmi(source: _GemmiObject) -> list[LazyModel]:
    if isinstance(source, gemmi.Chain):
        chain, source = source, gemmi.Model(1)
        source.add_chain(chain)
    if isinstance(source, gemmi.Model):
        model, source = source, gemmi.Structure()
        source.add_model(model)
    copy = source.clone()
    copy.renumber_models()
    return mmcif.read_block_models(copy.make_mmcif_block())


def _convert_biopython(entity: BiopythonEntity, header: FileHeader) -> list[LazyModel]:
    rows = [
        (
            atom.get_id(),
            residue.get_resname(),
            str(residue.get_parent().id),
            residue.id[1],
            residue.id[2],
            atom.coord,
            np.nan if atom.bfactor is None else atom.bfactor,
            residue.id[0] != " ",
            atom.element or "",
            np.nan if atom.occupancy is None else atom.occupancy,
        )
        for residue in entity.get_residues()
        for atom in residue
    ]
    return [_build_atom_table(*zip(*rows, strict=True), header=header)] if rows else []


def _convert_biotite(array: Any) -> list[LazyModel]:
    b_factors, occupancies = (
        getattr(array, name, np.full(len(array), np.nan)) for name in ("b_factor", "occupancy")
    )
    labels = array.atom_name, array.res_name, array.chain_id, array.res_id, array.ins_code
    columns = *labels, array.coord, b_factors, array.hetero, array.element, occupancies
    return [_build_atom_table(*columns, header=FileHeader())] if len(array) else []


def _build_atom_table(*columns: Any, header: FileHeader) -> AtomTable:
    names, residue_names, chains, numbers, insertions, *values = columns
    positions, b_factors, hetero, elements, occupancies = values
    table = AtomTable(
        _encode_names(names),
        _encode_names(residue_names),
        _encode_names(chains),
        np.array(numbers, dtype=np.intp),
        _encode_names(insertions),
        # Both libraries store float32; rounding restores the file's decimal values.
        np.array(positions, dtype=float).round(4),
        np.array(b_factors, dtype=float),
        np.array(hetero, dtype=bool),
        altlocs=np.zeros(len(names), dtype="S1"),
        elements=_encode_names(elements),
        occupancies=np.array(occupancies, dtype=float),
        sections=np.zeros(len(names), dtype=np.intp),
    )
    # Neither library keeps MODRES, so any residue with a backbone is treated as an amino acid.
    residues_by_atom = [
        set(table.residue_names[table.names == name].tolist()) for name in _BACKBONE
    ]
    parents = dict.fromkeys(set.intersection(*residues_by_atom), b"")
    return replace(table, header=replace(header, parents=parents))


def _encode_names(texts: Iterable[str]) -> np.ndarray:
    return np.char.encode(np.char.strip(np.array(texts, dtype=str)), "latin-1", "replace")
