"""One model of a protein: its amino acids and their heavy atoms, as arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foldgauge.errors import InputError
from foldgauge.structures.io.atom_table import ModelAtoms
from foldgauge.structures.residues import CA, CB, HAS_ATOM, LETTERS, C, N
from foldgauge.structures.side_files import SideFiles

MAX_CA_DISTANCE = 4.5
"""In Å. Consecutive Cα atoms are 3.8 Å apart; a greater distance than this is a chain break."""

_MIN_BACKBONE_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class Origin:
    """The metadata of a structure's file, including its non-protein content."""

    heavy_atoms: NDArray[np.intp]
    """(m,) the heavy-atom count of each residue, nucleotide and ligand except water, in order."""
    standard: NDArray[np.bool_]
    """(m,) whether each is a standard amino acid or nucleotide."""
    chains: NDArray[np.str_]
    """(m,) the chain names in the file."""
    experimental: bool = False
    """Whether the header names an experimental method."""
    annotated: bool = False
    """Whether `foldgauge score --annotate` wrote the B-factors."""
    unnamed: int = 0
    """The number of UNK residues in chains without a sequence, which are read as glycine."""
    dropped: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The counts of excluded components by (category, name)."""
    file: str = ""
    side_files: SideFiles | None = None
    model_atoms: ModelAtoms | None = None
    """All atoms of the model, from which `system.build_system` classifies the molecules."""
    global_scores: Mapping[str, float] = field(default_factory=dict)
    """ModelCIF's scores of the whole model, by metric name."""


@dataclass(frozen=True, eq=False)
class Structure:
    """Protein residues in the order of their chains, each with a Cα atom.

    The fields after `insertions` are None unless the structure was read from a file.

    Examples
    --------
    >>> from foldgauge.structures.residues import encode
    >>> atoms, blank = np.zeros((3, 14, 3)), np.full(3, "")
    >>> Structure(encode("GAV"), atoms, np.full(3, "A"), np.arange(1, 4), blank)[1:].sequence
    'AV'
    """

    types: NDArray[np.intp]
    """(n,) indices into `residues.LETTERS`."""
    atoms: NDArray[np.float64]
    """(n, 14, 3) Å, in the order of `residues.ATOM_NAMES`; NaN where there is no atom."""
    chains: NDArray[np.str_]
    """(n,) chain names."""
    numbers: NDArray[np.intp]
    """(n,) the file's residue numbers. They label residues; no score depends on them."""
    insertions: NDArray[np.str_]
    """(n,) insertion codes."""
    b_factors: NDArray[np.floating] | None = None
    """(n, 14) the B-factor column; NaN where there is no atom or no value."""
    plddt: NDArray[np.float64] | None = None
    """(n,) a ModelCIF file's pLDDT, on the file's scale; NaN where it is missing."""
    places: NDArray[np.intp] | None = None
    """(n,) each residue's index in the arrays of `origin`."""
    terminal: NDArray[np.bool_] | None = None
    """(n,) whether the residue has a second carboxyl oxygen, OXT, for which there is no slot."""
    d_amino: NDArray[np.bool_] | None = None
    """(n,) whether the residue is named as a D-amino acid."""
    origin: Origin | None = None

    def __len__(self) -> int:
        return len(self.types)

    def __getitem__(self, residues: np.ndarray | slice) -> Structure:
        arrays = {name: getattr(self, name) for name in _ARRAY_FIELDS}
        sliced = {name: array[residues] for name, array in arrays.items() if array is not None}
        return Structure(**sliced, origin=self.origin)

    @property
    def ca(self) -> NDArray[np.float64]:
        """(n, 3) the Cα atoms, in Å."""
        return self.atoms[:, CA]

    @cached_property
    def sequence(self) -> str:
        """The concatenated one-letter codes of all chains."""
        return "".join(LETTERS[index] for index in self.types.tolist())

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        """(n, 14) the mask of occupied atom slots."""
        return ~np.isnan(self.atoms[:, :, 0])

    @cached_property
    def linked(self) -> NDArray[np.bool_]:
        """(n − 1,) whether each residue is bonded to the next, by Cα distance."""
        return np.linalg.norm(np.diff(self.ca, axis=0), axis=1) < MAX_CA_DISTANCE

    @cached_property
    def chain_rows(self) -> dict[str, NDArray[np.intp]]:
        """The rows of each chain, by unique name.

        An unnamed chain is `_`. A restart of the numbering begins `A-2`, as in PDB assemblies.
        """
        if not len(self):
            return {}
        renamed = self.chains[1:] != self.chains[:-1]
        restarted = (np.diff(self.numbers) <= 0) & ~self.linked
        ends = [0, *(np.flatnonzero(renamed | restarted) + 1).tolist(), len(self)]
        chains: dict[str, np.ndarray] = {}
        latest: dict[str, str] = {}
        used_names = set(self.chains[ends[:-1]].tolist())
        for start, stop in pairwise(ends):
            name, rows = str(self.chains[start]) or "_", np.arange(start, stop)
            if name not in latest:
                latest[name] = name
            elif self._get_labels(chains[latest[name]]).isdisjoint(self._get_labels(rows)):
                rows = np.r_[chains[latest[name]], rows]  # as after a fusion numbered from 1001
            else:
                latest[name] = reserve_chain_name(name, used_names)
            chains[latest[name]] = rows
        return chains

    def _get_labels(self, rows: np.ndarray) -> set[tuple[int, str]]:
        return set(zip(self.numbers[rows].tolist(), self.insertions[rows].tolist(), strict=True))

    def is_mirrored(self, rows: np.ndarray) -> bool:
        """Return whether most residues at `rows` are D-amino acids."""
        return self.d_amino is not None and bool(self.d_amino[rows].mean() > 0.5)

    def trace(self) -> Structure:
        """Return a copy with only the N and Cα slots, for matching and superposition."""
        return replace(
            self.drop_model_atoms(), atoms=self.atoms[:, : CA + 1].copy(), b_factors=None
        )

    def drop_model_atoms(self) -> Structure:
        """Return a copy without the file's atom table, which takes most of the memory."""
        return replace(self, origin=self.origin and replace(self.origin, model_atoms=None))

    def require_all_atoms(self) -> None:
        """Raise InputError for a D-chain, or a model without sequence, backbone or side chains."""
        if self.d_amino is not None and self.d_amino.any():
            for name, rows in self.chain_rows.items():
                if self.is_mirrored(rows):
                    raise InputError(
                        f"chain {name} is made of D-amino acids, and only L-proteins can be judged"
                    )
        if self.origin and self.origin.unnamed > len(self) / 2:
            raise InputError("its residues are UNK: give it a sequence and side chains first")
        if self.present[:, [N, C]].all(axis=1).mean() < _MIN_BACKBONE_FRACTION:
            raise InputError("Cα-only model or incomplete backbone: build all heavy atoms first")
        expected = HAS_ATOM[self.types, CB + 1 :].sum()
        missing = expected - self.present[:, CB + 1 :].sum()
        if missing > expected / 2:
            raise InputError(
                f"side chains are missing ({missing / expected:.0%} of the atoms beyond Cβ): "
                "build them first"
            )


_ARRAY_FIELDS = [column.name for column in fields(Structure) if column.name != "origin"]


def reserve_chain_name(name: str, used_names: set[str], last_copy: int = 1) -> str:
    """Add the first unused of `name`, `name-2`, `name-3`, … to `used_names`, and return it."""
    candidate, copy = name, last_copy
    while candidate in used_names or (candidate == "_" and "" in used_names):
        copy += 1
        candidate = f"{name}-{copy}"
    used_names.add(candidate)
    return candidate


def concatenate_structures(parts: Sequence[Structure]) -> Structure:
    """Concatenate structures, renaming duplicate chains. The origin is the first one's."""
    columns: dict = {}
    for name in _ARRAY_FIELDS:
        values = [getattr(part, name) for part in parts]
        if all(isinstance(value, np.ndarray) for value in values):
            columns[name] = np.concatenate(values)
    used_names: set[str] = set()
    names = []
    for part in parts:
        renamed = {
            old: reserve_chain_name(old or "_", used_names)
            for old in dict.fromkeys(part.chains.tolist())
        }
        names += [renamed[old] for old in part.chains.tolist()]
    if origin := parts[0].origin:
        dropped = (part.origin.dropped for part in parts if part.origin)
        is_shared = all(part.origin is origin for part in parts)
        model_atoms = origin.model_atoms if is_shared else None
        origin = replace(origin, dropped=sum(dropped, Counter()), model_atoms=model_atoms)
    return replace(Structure(**columns), chains=np.array(names, dtype=str), origin=origin)
