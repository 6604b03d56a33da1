"""Merges the MODEL records of a biological assembly into one structure."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldgauge.errors import InputError, LimitExceededError
from foldgauge.structures.io.atom_table import LazyModel, ModelAtoms, decode_names, mark_run_starts
from foldgauge.structures.io.connectivity import are_overlapping, are_packed
from foldgauge.structures.io.extraction import extract_protein
from foldgauge.structures.sources import Limits
from foldgauge.structures.structure import Structure, concatenate_structures, reserve_chain_name

type AnyModel = LazyModel | Structure


def resolve_structure(model: AnyModel, limits: Limits, require_protein: bool = True) -> Structure:
    """Extract the protein of `model`, unless it already is a structure."""
    if not isinstance(model, Structure):
        return extract_protein(model, limits, require_protein)[0]
    if require_protein and not len(model):
        raise InputError("no amino acids with a Cα atom")
    return model


def merge_assembly(models: Sequence[AnyModel], limits: Limits, named: bool) -> Structure | None:
    """Merge models that form an assembly, else return None. Unless `named`, they must be packed."""
    if len(models) < 2:
        return None
    parts: list[Structure] = []
    points: list[np.ndarray] = []
    atom_count = 0
    for model in models:
        try:
            parts.append(resolve_structure(model, limits, require_protein=False))
        except InputError as error:
            if named:  # A single part would be mistaken for the whole assembly.
                raise type(error)(f"MODEL {len(parts) + 1} of the assembly: {error}") from None
            return None
        points.append(_get_trace_points(parts[-1]))
        if len(parts) > 1 and are_overlapping(points[0], points[-1]):
            return None
        if (atom_count := atom_count + int(parts[-1].present.sum())) > limits.model_atoms:
            if named:
                raise LimitExceededError(f"over the limit of {limits.model_atoms:,} atoms a model")
            return None
    is_assembly = named or (all(map(len, parts)) and are_packed(points))
    return _merge_parts(parts) if is_assembly else None


def _get_trace_points(part: Structure) -> np.ndarray:
    """Return the Cα atoms, or without protein one atom of each nucleotide."""
    if len(part) or not (part.origin and part.origin.model_atoms):
        return part.ca
    points = part.origin.model_atoms.locate_atoms((b"P", b"C4'"))
    return points[np.isfinite(points).all(axis=1)]


def _merge_parts(parts: Sequence[Structure]) -> Structure:
    merged = concatenate_structures(parts)
    origins = [part.origin for part in parts if part.origin]
    models = [origin.model_atoms for origin in origins if origin.model_atoms]
    if len(models) < len(parts) or merged.origin is None or merged.places is None:
        return merged
    offsets = np.cumsum([0, *(len(origin.standard) for origin in origins[:-1])])
    origin = replace(
        merged.origin,
        heavy_atoms=np.concatenate([origin.heavy_atoms for origin in origins]),
        standard=np.concatenate([origin.standard for origin in origins]),
        chains=np.concatenate([origin.chains for origin in origins]),
        model_atoms=_concatenate_models(models),
    )
    places = merged.places + np.repeat(offsets, list(map(len, parts)))
    return replace(merged, places=places, origin=origin)


def _concatenate_models(models: Sequence[ModelAtoms]) -> ModelAtoms:
    """Concatenate the atoms, with duplicate chains renamed as in `concatenate_structures`."""
    used_names: set[str] = set()
    shifted, atom_count, residue_count = [], 0, 0
    for model in models:
        table = model.table
        names, inverse = np.unique(decode_names(table.chains), return_inverse=True)
        renamed = [reserve_chain_name(name or "_", used_names) for name in names.tolist()]
        table = replace(
            table,
            chains=np.char.encode(renamed, "latin-1")[inverse],
            sections=atom_count + np.cumsum(mark_run_starts(table.sections)),
            plddt=None,
        )
        shifted.append(
            model._replace(
                table=table,
                residue_indices=model.residue_indices + residue_count,
                first_atoms=model.first_atoms + atom_count,
                ca_atoms=model.ca_atoms + atom_count,
            )
        )
        atom_count, residue_count = atom_count + len(table), residue_count + len(model.first_atoms)
    tables, *arrays = zip(*shifted, strict=True)
    columns = {
        name: np.concatenate([getattr(table, name) for table in tables])
        for name, column in vars(tables[0]).items()
        if isinstance(column, np.ndarray)
    }
    return ModelAtoms(replace(tables[0], **columns), *map(np.concatenate, arrays))
