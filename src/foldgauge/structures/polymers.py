"""A model's amino acids and nucleotides in one set of arrays, for comparison."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from foldgauge.structures.nucleotides import (
    BASE_LETTERS,
    FIRST_NUCLEOTIDE,
    NUCLEOTIDE_ATOM_NAMES,
    POLYMER_SLOTS,
)
from foldgauge.structures.residues import CA, SLOTS
from foldgauge.structures.structure import Structure
from foldgauge.structures.system import MolecularSystem, MoleculeType, build_system

# The names of PDB format 2 and of force fields.
_ATOM_ALIASES = {"O1P": "OP1", "O2P": "OP2", "O3P": "OP3", "C5M": "C7"}
# The first of these atoms that a nucleotide of unknown name has identifies its base.
_DISTINCTIVE_ATOMS = {b"O6": "G", b"N6": "A", b"N4": "C", b"O4": "U"}


@dataclass(frozen=True, eq=False)
class Polymers(Structure):
    """A structure's rows followed by its nucleotides, with the types and slots of `nucleotides`.

    `ca` holds each nucleotide's C3', and `chains` the unique chain names.
    """

    chain_names: tuple[str, ...] = field(kw_only=True)
    """In file order."""

    @cached_property
    def chain_rows(self) -> dict[str, NDArray[np.intp]]:
        """The rows of each chain, by unique name."""
        return {name: np.flatnonzero(self.chains == name) for name in self.chain_names}


def extract_polymers(structure: Structure) -> Polymers:
    """Append the nucleotides of the model that `structure` was read from, if they have a C3'."""
    system = build_system(structure)
    residues, types, atoms = _extract_nucleotides(system)
    protein_atoms = np.full((len(structure), POLYMER_SLOTS, 3), np.nan)
    protein_atoms[:, :SLOTS] = structure.atoms
    protein_chains = np.empty(len(structure), dtype=object)
    for name, rows in structure.chain_rows.items():
        protein_chains[rows] = name
    first_atoms = system.first_atoms[residues]
    insertions = [code.decode("latin-1") for code in system.atoms.insertions[first_atoms].tolist()]
    is_polymer = system.protein_rows >= 0
    is_polymer[residues] = True

    def pad_mask(mask: np.ndarray | None) -> np.ndarray | None:
        return None if mask is None else np.pad(mask, (0, len(residues)))

    return Polymers(
        np.concatenate([structure.types, types]),
        np.concatenate([protein_atoms, atoms]),
        np.concatenate([protein_chains.astype(str), system.chains[residues]]),
        np.concatenate([structure.numbers, system.atoms.numbers[first_atoms]]),
        np.array([*structure.insertions.tolist(), *insertions], dtype=str),
        terminal=pad_mask(structure.terminal),
        d_amino=pad_mask(structure.d_amino),
        chain_names=tuple(dict.fromkeys(system.chains[is_polymer].tolist())),
    )


def _extract_nucleotides(system: MolecularSystem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the nucleotides' residue indices in `system`, their types, and their atoms."""
    is_nucleotide = system.mark_residues(MoleculeType.DNA, MoleculeType.RNA)
    residues = np.flatnonzero(is_nucleotide)
    selected = np.flatnonzero(is_nucleotide[system.residue_indices] & system.is_primary)
    rows = np.searchsorted(residues, system.residue_indices[selected])
    names = system.atoms.names[selected]
    letters = np.where(system.bases[residues] == "T", "U", system.bases[residues])
    for name, letter in _DISTINCTIVE_ATOMS.items():
        letters[(letters == "N") & np.isin(np.arange(len(residues)), rows[names == name])] = letter
    bases = np.array([BASE_LETTERS.index(letter) for letter in letters], dtype=np.intp)
    slots = np.array(
        list(map(_get_slot, names.tolist(), bases[rows].tolist(), strict=True)), dtype=np.intp
    )
    atoms = np.full((len(residues), POLYMER_SLOTS, 3), np.nan)
    atoms[rows[slots >= 0], slots[slots >= 0]] = system.atoms.positions[selected[slots >= 0]]
    is_dna = system.molecule_types[residues] == MoleculeType.DNA
    types = FIRST_NUCLEOTIDE + bases + len(BASE_LETTERS) * is_dna
    is_located = np.isfinite(atoms[:, CA]).all(axis=1)
    return residues[is_located], types[is_located], atoms[is_located]


@lru_cache(4096)
def _get_slot(name: bytes, base: int) -> int:
    text = name.decode("latin-1").upper().replace("*", "'")
    text = _ATOM_ALIASES.get(text, text)
    return NUCLEOTIDE_ATOM_NAMES[base].index(text) if text in NUCLEOTIDE_ATOM_NAMES[base] else -1
