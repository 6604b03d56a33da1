"""The constraint satisfaction problem of threading a chain: H on the core's sites, P elsewhere.

The sites in and around the core are numbered breadth first, separately for each parity. These
numbers are the values of the variables. A residue's domain is a bitset of `WORD_COUNT` words.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from foldgauge.landscapes.kernels import inline_kernel, kernel
from foldgauge.landscapes.lattice.chain import SITE_COUNT, get_neighbor, mask_hydrophobic
from foldgauge.landscapes.lattice.cores import HydrophobicCore

WORD_COUNT = 3
MAX_VALUES = 64 * WORD_COUNT
UNASSIGNED = -1
CONFLICT_WEIGHT_DECAY = 0.9
"""Applied between cores, since a segment that caused conflicts is likely to do so again."""


class SiteIndex(NamedTuple):
    """The mapping between lattice sites and domain values."""

    sites: np.ndarray  # (parity, value) → site
    neighbors: np.ndarray  # (parity, value, word): the adjacent values, of the other parity
    core_mask: np.ndarray  # (parity, word): the core's values
    counts: np.ndarray  # parity → number of values
    value_by_site: np.ndarray  # site → value + 1, during numbering


class ResidueMatching(NamedTuple):
    """A bipartite matching of residues to distinct values, for the all-different constraint."""

    residue_by_value: np.ndarray  # (parity, value) → residue
    value_by_residue: np.ndarray  # residue → value
    seen: np.ndarray
    queue: np.ndarray
    predecessors: np.ndarray


class ThreadingProblem(NamedTuple):
    """The domains, constraints and search state for one core."""

    is_h: np.ndarray
    site_index: SiteIndex
    matching: ResidueMatching
    domains: np.ndarray  # (depth of the search, residue, word)
    decisions: np.ndarray  # depth → the branching residue
    stale: np.ndarray  # residue → whether a bonded residue's domain has shrunk
    conflict_weights: np.ndarray  # residue → its weighted conflict count
    check_count: np.ndarray  # One counter, which measures the work.


def create_problem(sequence: str) -> ThreadingProblem:
    """Allocate the problem for `sequence`."""
    allocate_zeros = partial(np.zeros, dtype=np.int64)
    length = len(sequence)
    sites, core_mask = allocate_zeros((2, MAX_VALUES)), allocate_zeros((2, WORD_COUNT))
    neighbors = allocate_zeros((2, MAX_VALUES, WORD_COUNT))
    value_by_residue, queue, predecessors = (allocate_zeros(length) for _ in range(3))
    seen = allocate_zeros(WORD_COUNT)
    return ThreadingProblem(
        mask_hydrophobic(sequence),
        SiteIndex(sites, neighbors, core_mask, allocate_zeros(2), np.zeros(SITE_COUNT, np.int16)),
        ResidueMatching(np.zeros_like(sites), value_by_residue, seen, queue, predecessors),
        domains=allocate_zeros((length + 1, length, WORD_COUNT)),
        decisions=allocate_zeros(length),
        stale=np.zeros(length, bool),
        conflict_weights=np.ones(length),
        check_count=allocate_zeros(1),
    )


@kernel
def reset_problem(problem: ThreadingProblem, core: HydrophobicCore) -> None:
    """Initialise the domains and the matching for `core`."""
    _number_sites(problem.site_index, core)
    for residue in range(len(problem.is_h)):
        problem.stale[residue] = True
        conflicts = problem.conflict_weights[residue] - 1
        problem.conflict_weights[residue] = 1 + CONFLICT_WEIGHT_DECAY * conflicts
        problem.matching.value_by_residue[residue] = UNASSIGNED
        for word in range(WORD_COUNT):
            core_mask = problem.site_index.core_mask[residue & 1, word]
            problem.domains[0, residue, word] = core_mask if problem.is_h[residue] else ~core_mask
    for parity in range(2):
        for value in range(MAX_VALUES):
            problem.matching.residue_by_value[parity, value] = UNASSIGNED


@inline_kernel
def _number_sites(site_index: SiteIndex, core: HydrophobicCore) -> None:
    for parity in range(2):
        site_index.counts[parity] = 0
        clear_set(site_index.core_mask, parity)
    for site in core.sites:
        insert_value(site_index.core_mask, site & 1, _register_site(site_index, site))
    for value in range(MAX_VALUES):
        for parity in range(2):
            clear_set(site_index.neighbors[parity], value)
            if value >= site_index.counts[parity]:
                continue
            for direction in range(core.directions):
                neighbor_site = get_neighbor(site_index.sites[parity, value], direction)
                neighbor = _register_site(site_index, neighbor_site)
                if neighbor != UNASSIGNED:
                    insert_value(site_index.neighbors[parity], value, neighbor)
    for parity in range(2):
        for value in range(site_index.counts[parity]):
            site_index.value_by_site[site_index.sites[parity, value]] = 0


@inline_kernel
def _register_site(site_index: SiteIndex, site: int) -> int:
    """Return the value of `site`, numbering it if it is new; UNASSIGNED if no value is left."""
    parity = site & 1
    if site_index.value_by_site[site] == 0 and site_index.counts[parity] < MAX_VALUES:
        site_index.sites[parity, site_index.counts[parity]] = site
        site_index.counts[parity] += 1
        site_index.value_by_site[site] = site_index.counts[parity]
    return site_index.value_by_site[site] - 1


@inline_kernel
def clear_set(sets: np.ndarray, row: int) -> None:
    """Empty the bitset `sets[row]`."""
    for word in range(WORD_COUNT):
        sets[row, word] = 0


@inline_kernel
def insert_value(sets: np.ndarray, row: int, value: int) -> None:
    """Add `value` to the bitset `sets[row]`."""
    sets[row, value >> 6] |= 1 << (value & 63)


@inline_kernel
def remove_value(sets: np.ndarray, row: int, value: int) -> None:
    """Remove `value` from the bitset `sets[row]`."""
    sets[row, value >> 6] &= ~(1 << (value & 63))


@inline_kernel
def contains_value(sets: np.ndarray, row: int, value: int) -> bool:
    """Return whether `value` is in the bitset `sets[row]`."""
    return (sets[row, value >> 6] >> (value & 63)) & 1 == 1


@inline_kernel
def count_bits(word: int) -> int:
    """Return the population count of `word`."""
    count = 0
    while word:  # LLVM turns this loop into one instruction.
        word &= word - 1
        count += 1
    return count


@inline_kernel
def find_lowest_bit(word: int) -> int:
    """Return the index of the lowest set bit."""
    return count_bits(~word & (word - 1))


@inline_kernel
def count_values(sets: np.ndarray, row: int) -> int:
    """Return the cardinality of the bitset `sets[row]`."""
    count = 0
    for word in range(WORD_COUNT):
        count += count_bits(sets[row, word])
    return count


@inline_kernel
def select_value(sets: np.ndarray, row: int, rank: int) -> int:
    """Return the value of zero-based `rank` in the bitset `sets[row]`."""
    for word in range(WORD_COUNT):
        bits = sets[row, word]
        while bits:
            if rank == 0:
                return 64 * word + find_lowest_bit(bits)
            rank -= 1
            bits &= bits - 1
    return UNASSIGNED
