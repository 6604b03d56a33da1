"""The sequence of a chain, with its breaks and numbering."""

from typing import NamedTuple

import numpy as np

from foldgauge.structures.nucleotides import FIRST_NUCLEOTIDE
from foldgauge.structures.residues import C, N
from foldgauge.structures.structure import MAX_CA_DISTANCE, Structure

_MAX_BREAK_FRACTION = 0.1  # Above it the model is distorted, and breaks are not gaps.
_MAX_NUCLEOTIDE_DISTANCE = 7.8  # Å between consecutive C3' atoms
_MAX_PEPTIDE_BOND_LENGTH = 2.2  # Å; a peptide bond is 1.33 Å long, and a contact over 3 Å
_MAX_TRANS_DISTANCE = 4.0  # Å between the Cα atoms of a trans peptide
_MAX_RING_LENGTH = 1000  # residues
_PLACEHOLDER_FRACTION = 0.6


class ChainSequence(NamedTuple):
    """The hashable inputs of an alignment, so that all models of a target share a cached result."""

    letters: bytes
    steps: bytes
    """int32 offsets between consecutive residues: 1 if bonded, else the difference in numbers."""
    breaks: bytes
    is_cyclic: bool = False
    """Whether a peptide bond joins the last residue to the first."""

    @classmethod
    def from_structure(cls, structure: Structure, rows: np.ndarray) -> ChainSequence:
        """Build the sequence of the residues at `rows`."""
        broken, increments = mark_breaks(structure, rows), np.diff(structure.numbers[rows])
        if (increments > 1).any():
            broken |= (increments > 1) & mark_narrow_breaks(structure, rows)
        steps = np.where(broken, np.clip(increments, 1, 10_000), 1)
        if broken.sum() > max(_MAX_BREAK_FRACTION * len(rows), 3):
            broken &= steps > 1
        letters = structure.types[rows].astype(np.uint8)
        is_cyclic = _is_closed(structure, rows)
        return cls(letters.tobytes(), steps.astype(np.int32).tobytes(), broken.tobytes(), is_cyclic)

    @property
    def types(self) -> np.ndarray:
        """Indices into `POLYMER_NAMES`."""
        return np.frombuffer(self.letters, np.uint8).copy()

    @property
    def positions(self) -> np.ndarray:
        """The sequence position of each residue, counting unresolved residues."""
        return np.r_[0, np.cumsum(np.frombuffer(self.steps, np.int32))]

    @property
    def is_nucleic(self) -> bool:
        """Whether the chain is DNA or RNA."""
        return self.letters[0] >= FIRST_NUCLEOTIDE

    @property
    def is_placeholder(self) -> bool:
        """Whether one amino acid dominates, as in a backbone without a designed sequence."""
        max_count = int(np.bincount(self.types).max())
        return not self.is_nucleic and max_count > _PLACEHOLDER_FRACTION * len(self.letters)

    def renumber_residues(self) -> ChainSequence:
        """Return a copy that is numbered consecutively, ignoring unresolved residues."""
        return self._replace(steps=np.ones(len(self.breaks), np.int32).tobytes())

    def slice_residues(self, start: int, stop: int) -> ChainSequence:
        """Return the residues in [start, stop)."""
        bonds = slice(start, stop - 1)
        steps = np.frombuffer(self.steps, np.int32)[bonds].tobytes()
        return ChainSequence(self.letters[start:stop], steps, self.breaks[bonds])


def mark_breaks(structure: Structure, rows: np.ndarray) -> np.ndarray:
    """Return whether each residue at `rows`, except the last, is too far from the next to bond."""
    is_nucleic = structure.types[rows[0]] >= FIRST_NUCLEOTIDE
    cutoff = _MAX_NUCLEOTIDE_DISTANCE if is_nucleic else MAX_CA_DISTANCE
    return np.linalg.norm(np.diff(structure.ca[rows], axis=0), axis=1) >= cutoff


def mark_narrow_breaks(structure: Structure, rows: np.ndarray) -> np.ndarray:
    """Mark the breaks whose Cα atoms are almost as close as bonded ones, as across a hairpin."""
    if structure.types[rows[0]] >= FIRST_NUCLEOTIDE or structure.atoms.shape[1] <= C:
        return np.zeros(len(rows) - 1, dtype=bool)
    bonds = structure.atoms[rows[1:], N] - structure.atoms[rows[:-1], C]
    is_bonded = np.linalg.norm(bonds, axis=1) < _MAX_PEPTIDE_BOND_LENGTH
    distances = np.linalg.norm(np.diff(structure.ca[rows], axis=0), axis=1)
    return ~is_bonded & (distances > _MAX_TRANS_DISTANCE)


def _is_closed(structure: Structure, rows: np.ndarray) -> bool:
    if not 3 <= len(rows) <= _MAX_RING_LENGTH or structure.types[rows[0]] >= FIRST_NUCLEOTIDE:
        return False
    first, last = structure.atoms[rows[[0, -1]]]
    if len(last) <= C or np.isnan(length := np.linalg.norm(first[N] - last[C])):
        return not mark_breaks(structure, rows[[0, -1]])[0]
    return bool(length < _MAX_PEPTIDE_BOND_LENGTH)


def pair_by_offset(first: ChainSequence, second: ChainSequence, offset: int) -> np.ndarray:
    """Return the (n, 2) index pairs whose sequence positions differ by `offset`."""
    _, rows, other_rows = np.intersect1d(
        first.positions, second.positions + offset, assume_unique=True, return_indices=True
    )
    return np.column_stack([rows, other_rows])


def pair_consecutively(length: int) -> np.ndarray:
    """Return the (length, 2) pairs (0, 0), (1, 1), …."""
    return np.repeat(np.arange(length)[:, None], 2, axis=1)


def mark_identical(first: ChainSequence, second: ChainSequence, pairs: np.ndarray) -> np.ndarray:
    """Return whether each of the (n, 2) `pairs` has one residue type."""
    return first.types[pairs[:, 0]] == second.types[pairs[:, 1]]


def compute_offsets(first: ChainSequence, second: ChainSequence, pairs: np.ndarray) -> np.ndarray:
    """Return the difference of the sequence positions of each of the (n, 2) `pairs`."""
    return first.positions[pairs[:, 0]] - second.positions[pairs[:, 1]]
