"""A native structure with cached data for comparisons."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldgauge.errors import InputError
from foldgauge.structures.matching.alignment import align_sequences
from foldgauge.structures.matching.segments import (
    COPY_IDENTITY_TOLERANCE,
    ChainSegment,
    list_chain_segments,
)
from foldgauge.structures.metrics import lddt
from foldgauge.structures.metrics.capri import CONTACT, INTERFACE
from foldgauge.structures.metrics.contacts import collect_heavy_atoms, compute_min_distances
from foldgauge.structures.nucleotides import count_backbone_slots
from foldgauge.structures.polymers import extract_polymers
from foldgauge.structures.structure import Structure
from foldgauge.structures.system import has_nucleotides

type Groups = Iterable[str | Sequence[str]] | str
"""Native chains that form one rigid body: `["H,L"]`, `[["H", "L"]]` or `"H,L"`."""


class NativeInterface(NamedTuple):
    """An interface between two chains, or chain groups, of the native."""

    sides: tuple[int, int]
    rows: tuple[np.ndarray, np.ndarray]
    contacts: np.ndarray
    """(n, 2) residues within `CONTACT`."""
    near: np.ndarray
    """(n, 2) residues within `INTERFACE`."""


class Native:
    """A native that is preprocessed once for comparison with many models.

    Parameters
    ----------
    structure : Structure
        The native.
    groups : str or iterable
        Chains that form one body, such as an antibody's two. A group has no internal interface.
    nucleic_acids : bool
        Whether the DNA and RNA of the native's file count.

    Raises
    ------
    InputError
        If a group names an unknown chain, repeats a chain, or contains all chains.

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> Native(helices(chains=3), groups="A,B").sides
    [('A', 'B'), ('C',)]
    """

    def __init__(
        self, structure: Structure, groups: Groups = (), nucleic_acids: bool = True
    ) -> None:
        self.structure = structure
        polymers = (
            extract_polymers(structure)
            if nucleic_acids and has_nucleotides(structure)
            else structure
        )
        self.polymers = polymers if len(polymers) > len(structure) else structure
        """The rows of `structure`, followed by the nucleotides. All row indices refer to this."""
        parsed_groups = _parse_groups(groups, self.polymers.chain_rows)
        self.grouped = {name for group in parsed_groups for name in group}
        by_name = {name: group for group in parsed_groups for name in group}
        self.sides = list(
            dict.fromkeys(by_name.get(name, (name,)) for name in self.polymers.chain_rows)
        )
        """The chains of each body, in the file's order."""

    @cached_property
    def chains(self) -> list[ChainSegment]:
        """The chains, preprocessed for alignment."""
        return list_chain_segments(self.polymers)

    @cached_property
    def backbone(self) -> np.ndarray:
        """(n, slots, 3) the backbone atoms; NaN in the other slots."""
        counts = count_backbone_slots(self.polymers.types)
        atoms = self.polymers.atoms[:, : counts.max()]
        return np.where((np.arange(atoms.shape[1]) < counts[:, None])[..., None], atoms, np.nan)

    @cached_property
    def neighbors(self) -> lddt.ResidueNeighbors:
        """The residue pairs that may be within lDDT's inclusion radius."""
        return lddt.find_neighbors(self.polymers)

    @cached_property
    def neighbors_across(self) -> lddt.ResidueNeighbors:
        """The subset of `neighbors` between different bodies."""
        return self.neighbors.select_between(self.side_of)

    @cached_property
    def side_of(self) -> NDArray[np.intp]:
        """(n,) the body index of each residue."""
        return self._index_bodies(self.sides)

    @cached_property
    def sites(self) -> list[NativeInterface]:
        """The interfaces between the bodies."""
        return self._find_sites(self.side_of) if self.grouped else self.chain_sites

    @cached_property
    def chain_sites(self) -> list[NativeInterface]:
        """The interfaces between single chains."""
        return self._find_sites(self._index_bodies([(name,) for name in self.polymers.chain_rows]))

    def counted(self, matched: Collection[str]) -> NDArray[np.bool_]:
        """Return the (n,) mask of residues to score, without copies beyond `matched` chains."""
        rows = self.polymers.chain_rows
        names = set(matched)
        if len(names) < len(rows):
            from scipy.spatial import KDTree  # slow to import

            used = [copies for copies in self._copies if names.intersection(copies)]
            fraction = max(len(names.intersection(copies)) / len(copies) for copies in used)
            tree = KDTree(self.polymers.ca[np.concatenate([rows[name] for name in names])])
            # A molecule that the model lacks counts once for each assembly, nearest copy first.
            for copies in (copies for copies in self._copies if copies not in used):
                distances = [tree.query(self.polymers.ca[rows[name]])[0].mean() for name in copies]
                order = np.argsort(distances, kind="stable")[: ceil(fraction * len(copies) - 1e-9)]
                names.update(copies[index] for index in order)
        counted = np.zeros(len(self.polymers), dtype=bool)
        counted[np.concatenate([rows[name] for name in names])] = True
        return counted

    @cached_property
    def _copies(self) -> list[list[str]]:
        """The chain names, grouped by molecule."""
        proteins: list[list[ChainSegment]] = []
        for segment in sorted(self.chains, key=lambda segment: -len(segment.rows)):
            copies = next((copies for copies in proteins if _is_copy(segment, copies[0])), None)
            if copies is None:
                proteins.append([segment])
            else:
                copies.append(segment)
        return [[segment.name for segment in copies] for copies in proteins]

    def _index_bodies(self, bodies: Sequence[tuple[str, ...]]) -> np.ndarray:
        body_indices = np.zeros(len(self.polymers), dtype=np.intp)
        for body, names in enumerate(bodies):
            for name in names:
                body_indices[self.polymers.chain_rows[name]] = body
        return body_indices

    def _find_sites(self, body_indices: np.ndarray) -> list[NativeInterface]:
        if not body_indices.any():
            return []
        pairs = self.neighbors.select_between(body_indices).pairs
        distances = compute_min_distances(collect_heavy_atoms(self.polymers), pairs)
        pairs, distances = pairs[distances < INTERFACE], distances[distances < INTERFACE]
        count = body_indices.max() + 1
        keys = np.sort(body_indices[pairs], axis=1) @ np.array([count, 1])
        order = np.argsort(keys, kind="stable")
        pairs, distances, keys = pairs[order], distances[order], keys[order]
        rows = [np.flatnonzero(body_indices == body) for body in range(count)]
        sites = []
        for key in np.unique(keys[distances < CONTACT]).tolist():
            first, second = divmod(key, int(count))
            span = slice(*np.searchsorted(keys, [key, key + 1]))
            contacts = pairs[span][distances[span] < CONTACT]
            side_rows = rows[first], rows[second]
            sites.append(NativeInterface((first, second), side_rows, contacts, pairs[span]))
        return sites


def _is_copy(segment: ChainSegment, longer: ChainSegment) -> bool:
    if segment.chain.is_placeholder and len(segment.rows) != len(longer.rows):
        return False
    alignment = align_sequences(segment.chain, longer.chain)
    if alignment is None:
        return False
    is_covered = len(alignment.pairs) > 0.7 * len(segment.rows)
    return is_covered and alignment.identity > 1 - COPY_IDENTITY_TOLERANCE


def _parse_groups(groups: Groups, chains: Collection[str]) -> list[tuple[str, ...]]:
    parsed: list[tuple[str, ...]] = []
    for group in [groups] if isinstance(groups, str) else groups:
        if isinstance(group, str):
            parsed += [
                _parse_chain_names(text, chains) for text in group.split(":") if text.strip()
            ]
        else:
            parsed.append(tuple(group))
    names = [name for group in parsed for name in group]
    for name in names:
        if name not in chains:
            raise InputError(f"the native has no chain {name} to group; it has {', '.join(chains)}")
        if names.count(name) > 1:
            raise InputError(f"chain {name} occurs twice in groups")
    if len(parsed) == 1 and len(names) == len(chains) > 1:
        raise InputError("the group contains all of the native's chains, which leaves no interface")
    return parsed


def _parse_chain_names(text: str, chains: Collection[str]) -> tuple[str, ...]:
    """Parse `H,L`, `H+L`, `H L`, or `HL` as in the DockQ package."""
    names = text.replace(",", " ").replace("+", " ").split()
    if len(names) == 1 and names[0] not in chains and set(names[0]) <= set(chains):
        return tuple(names[0])
    return tuple(names)
