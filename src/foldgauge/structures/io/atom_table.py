"""The format-independent table of a model's atoms, and its file header."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

REMARK_PREFIX = b"FOLDGAUGE: THE PROTEIN'S B-FACTORS ARE"
"""The prefix of the remark that identifies a file whose B-factors foldgauge wrote."""
LDDT_REMARK = REMARK_PREFIX + b" PREDICTED LDDT, FROM 0 TO 100"
ERROR_REMARK = REMARK_PREFIX + b" FROM PREDICTED ERRORS"

MAX_COORDINATE = 1e5  # Å

# Predicted models also declare a method: THEORETICAL MODEL.
EXPERIMENTAL_METHOD = re.compile(
    "DIFFRACTION|CRYSTALLOGRAPHY|MICROSCOPY|NMR|SCATTERING", re.IGNORECASE
)


@dataclass(frozen=True)
class FileHeader:
    """The metadata of a model."""

    parents: Mapping[bytes, bytes] = field(default_factory=dict)
    """The parent of each modified residue; empty if it is only declared to be an amino acid."""
    experimental: bool = False
    annotated: bool = False
    global_scores: Mapping[str, float] = field(default_factory=dict)
    """ModelCIF's scores of one whole model, by metric name."""


@dataclass(frozen=True, eq=False)
class AtomTable:
    """One row for each atom. Names are unpadded bytes, and empty if missing."""

    names: np.ndarray
    residue_names: np.ndarray
    chains: np.ndarray
    numbers: np.ndarray
    insertions: np.ndarray
    positions: np.ndarray
    """(atoms, 3) Å."""
    b_factors: np.ndarray
    """NaN where the file has none."""
    hetero: np.ndarray
    altlocs: np.ndarray
    """The label of the atom's alternate location; empty if it has only one."""
    sections: np.ndarray
    """A label that changes at each TER record or new `label_asym_id`."""
    elements: np.ndarray
    """The element symbols as the file declares them, possibly padded or blank."""
    occupancies: np.ndarray
    """NaN where the file has none."""
    segments: np.ndarray | None = None
    """CHARMM's segment names."""
    plddt: np.ndarray | None = None
    """ModelCIF's confidence in the atom's residue."""
    header: FileHeader = FileHeader()

    def __len__(self) -> int:
        return len(self.names)

    @property
    def alternate(self) -> np.ndarray:
        """Whether each atom is marked as one of several locations."""
        return self.altlocs != b""

    def take(self, rows: np.ndarray) -> AtomTable:
        """Return the table of the atoms at `rows`."""
        columns = {key: array for key, array in vars(self).items() if isinstance(array, np.ndarray)}
        return replace(self, **{key: column[rows] for key, column in columns.items()})

    def read(self) -> AtomTable:
        """Return this table, which makes it a `LazyModel`."""
        return self


class ModelAtoms(NamedTuple):
    """All atoms of a model, grouped into residues."""

    table: AtomTable
    residue_indices: np.ndarray
    """(atoms,) each atom's residue."""
    first_atoms: np.ndarray
    """(residues,) each residue's first atom."""
    categories: np.ndarray
    """(residues,) the `ResidueCategory` of each residue's name."""
    ca_atoms: np.ndarray
    """The Cα atom of each residue that belongs to the protein."""
    is_placeholder: np.ndarray
    """(atoms,) whether the coordinates, such as 0, 0, 0, stand for a missing atom."""

    def locate_atoms(self, names: Sequence[bytes]) -> np.ndarray:
        """Return the (residues, 3) position of each residue's first atom in `names`, or NaN."""
        matches = np.logical_or.reduce([self.table.names == name for name in names])
        atoms = np.flatnonzero(matches & ~self.is_placeholder)[::-1]
        positions = np.full((len(self.first_atoms), 3), np.nan)
        positions[self.residue_indices[atoms]] = self.table.positions[atoms]
        return positions

    def measure_links(self, previous: Sequence[bytes], current: Sequence[bytes]) -> np.ndarray:
        """Return the distance of each residue's `current` atom from its predecessor's atom."""
        offsets = self.locate_atoms(current)[1:] - self.locate_atoms(previous)[:-1]
        return np.r_[np.nan, np.linalg.norm(offsets, axis=1)]


class LazyModel(Protocol):
    """One model of a file, parsed on demand so that it can fail independently in a worker."""

    def read(self) -> AtomTable:
        """Parse the model's atoms."""


@dataclass(frozen=True, eq=False, repr=False)
class ByteSlice:
    """A slice of a file's content, copied only when it is read or pickled."""

    content: bytes
    start: int
    stop: int

    def __bytes__(self) -> bytes:
        return self.content[self.start : self.stop]

    def __reduce__(self) -> tuple[type, tuple[bytes, int, int]]:
        return ByteSlice, (bytes(self), 0, self.stop - self.start)


def decode_names(names: np.ndarray) -> np.ndarray:
    """Convert an array of bytes to one of strings."""
    starts = mark_run_starts(names)
    texts = [name.decode("latin-1") for name in names[starts].tolist()]
    return np.array(texts, dtype=str)[np.cumsum(starts) - 1]


def mark_run_starts(*columns: np.ndarray) -> np.ndarray:
    """Mark the first row, and each row that differs from its predecessor in any column."""
    changed = np.zeros(len(columns[0]), dtype=bool)
    changed[:1] = True
    for column in columns:
        if column.dtype.kind == "S" and column.itemsize in (1, 2, 4, 8):
            column = column.view(f"u{column.itemsize}")  # several times faster to compare
        changed[1:] |= column[1:] != column[:-1]
    return changed
