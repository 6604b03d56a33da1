"""Formats a model as PDB text for 3Dmol.js, which derives bonds and secondary structure from it.

Chains and residues are renumbered to fit the format. An atom's B-factor is the index of its residue
in the Structure, or −1 in a ligand or a nucleic acid.
"""

import string
from collections.abc import Iterator

import numpy as np

from foldgauge.scoring.features.backbone import get_chain_indices
from foldgauge.structures.io.atom_table import AtomTable, LazyModel, mark_run_starts
from foldgauge.structures.io.extraction import extract_protein
from foldgauge.structures.io.nomenclature import ResidueCategory, identify_residue
from foldgauge.structures.residues import ATOM_NAMES, NAMES
from foldgauge.structures.sources import Limits
from foldgauge.structures.structure import Structure

_CHAIN_IDS = string.ascii_letters + string.digits
_MAX_RESIDUE_NUMBER = 9999  # The PDB field has four digits.
# An atom table stores no elements. These two-letter prefixes are unambiguous in a ligand.
_TWO_LETTER_ELEMENTS = ("BR", "CL", "CU", "FE", "MG", "MN", "SE", "ZN")


def format_viewer_pdb(model: LazyModel | Structure, limits: Limits) -> str:
    """Return the centred protein and the file's other heavy atoms, excluding water."""
    if isinstance(model, Structure):
        return "".join(_iter_protein_lines(model))
    table = model.read()
    protein, rows = extract_protein(table, limits)
    return "".join(
        [*_iter_protein_lines(protein), *_iter_non_protein_lines(table.take(rows < 0), protein)]
    )


def _iter_protein_lines(protein: Structure) -> Iterator[str]:
    rows, slots = np.nonzero(protein.present)
    positions = (protein.atoms[rows, slots] - protein.ca.mean(axis=0)).tolist()
    types, chains = protein.types.tolist(), get_chain_indices(protein).tolist()
    for row, slot, position in zip(rows.tolist(), slots.tolist(), positions, strict=True):
        name = ATOM_NAMES[types[row]][slot]
        yield _format_atom_line(
            "ATOM", name, NAMES[types[row]], chains[row], row, position, row, name[0]
        )


def _iter_non_protein_lines(atoms: AtomTable, protein: Structure) -> Iterator[str]:
    residues = np.cumsum(mark_run_starts(atoms.chains, atoms.numbers, atoms.insertions)) - 1
    chains = len(protein.chain_rows) + np.cumsum(mark_run_starts(atoms.chains))
    positions = atoms.positions - protein.ca.mean(axis=0)
    seen_atoms = set()
    for index, residue in enumerate(residues.tolist()):
        category = identify_residue(atoms.residue_names[index]).category
        name, parent = (
            text[index].decode("latin-1").upper() for text in (atoms.names, atoms.residue_names)
        )
        is_ion = name == parent and len(name) <= 2
        element = (
            name[:2] if is_ion or name.startswith(_TWO_LETTER_ELEMENTS) else name.lstrip("123")[:1]
        )
        is_second_location = atoms.alternate[index] and (residue, name) in seen_atoms
        seen_atoms.add((residue, name))
        if category == ResidueCategory.WATER or element in ("H", "D") or is_second_location:
            continue
        record = "ATOM" if category == ResidueCategory.NUCLEOTIDE else "HETATM"
        yield _format_atom_line(
            record, name, parent, chains[index], residue, positions[index], -1, element
        )


def _format_atom_line(
    record: str,
    name: str,
    residue_name: str,
    chain: int,
    residue: int,
    position: list[float],
    row: int,
    element: str,
) -> str:
    x, y, z = position
    overflow_count, number = divmod(residue, _MAX_RESIDUE_NUMBER)
    chain_id = _CHAIN_IDS[(chain + overflow_count) % len(_CHAIN_IDS)]
    label = f"{residue_name:>3.3} {chain_id}{number + 1:4}"
    coordinates = f"{x:8.2f}{y:8.2f}{z:8.2f}"
    return f"{record:6}    0 {name:4.4} {label}    {coordinates}  1.00{row:6}{element:>12}\n"
