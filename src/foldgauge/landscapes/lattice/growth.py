"""Chain growth by nPERMis (Hsu, Mehra, Nadler & Grassberger, Physical Review E 68, 2003).

Chains grow depth first. A partial chain whose weight is high for its length is enriched (copied to
several next sites), and one whose weight is low may be pruned.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldgauge.landscapes.kernels import inline_kernel, kernel, sample_integer, sample_uniform
from foldgauge.landscapes.lattice.chain import LatticeChain, copy_sites, create_chain, get_neighbor

CONTACT_WEIGHT = {2: 150.0, 3: 45.0}
"""exp(1/T) by dimension, tuned on the development chains of benchmarks/lattice_fresh.py."""
PRUNING_RATIO = 0.2  # the lower weight threshold, as a fraction of the upper one
MAX_CANDIDATES = 6  # sites adjacent to a residue
STEPS_PER_BATCH = 100_000  # A step adds or removes a residue, and costs about as much as a move.

PLACED, BEST_CONTACTS = range(2)


class GrowthState(NamedTuple):
    """The state of the search. Most arrays have one row per residue."""

    boltzmann: np.ndarray  # contacts gained → Boltzmann factor
    counters: np.ndarray  # PLACED residues, and the BEST_CONTACTS of a whole chain
    best: np.ndarray  # The best chain's sites.
    contacts: np.ndarray  # Cumulative, up to this residue.
    pending: np.ndarray  # Number of untried candidate sites.
    sites: np.ndarray  # (residue, option)
    gains: np.ndarray  # (residue, option): contacts
    importance: np.ndarray  # option; a buffer
    weights: np.ndarray  # Shared by the candidates, before their own contacts.
    normalizers: np.ndarray  # Normalises the first weight at this residue to 1, to avoid overflow.
    weight_sums: np.ndarray
    visits: np.ndarray


def create_growth_state(chain: LatticeChain, contact_weight: float) -> GrowthState:
    """Return the initial state for `chain`, where `contact_weight` is exp(1/T)."""
    length = len(chain.sites)
    return GrowthState(
        boltzmann=contact_weight ** np.arange(MAX_CANDIDATES, dtype=float),
        counters=np.zeros(2, int),
        best=chain.sites.copy(),
        contacts=np.zeros(length, int),
        pending=np.zeros(length + 1, int),  # The last stays 0, to backtrack from a full chain.
        sites=np.zeros((length, MAX_CANDIDATES), int),
        gains=np.zeros((length, MAX_CANDIDATES), int),
        importance=np.zeros(MAX_CANDIDATES),
        weights=np.zeros(length),
        normalizers=np.zeros(length),
        weight_sums=np.zeros(length),
        visits=np.zeros(length),
    )


def run_chain_growth(sequence: str, dim: int, seed: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the energy and sites of the best conformation from one terminus after each batch.

    The termini alternate, since one may be much easier. The first yield only compiles the kernel.
    """
    rng, termini = np.random.default_rng(seed), []
    for orientation in (1, -1):
        chain = create_chain(sequence[::orientation], dim, rng)
        termini.append((orientation, chain, create_growth_state(chain, CONTACT_WEIGHT[dim])))
    for batch_index, (orientation, chain, growth) in enumerate(itertools.cycle(termini)):
        grow_chains(chain, growth, STEPS_PER_BATCH if batch_index else 0)
        yield -int(growth.counters[BEST_CONTACTS]), growth.best[::orientation].copy()


@kernel
def grow_chains(chain: LatticeChain, growth: GrowthState, steps: int) -> None:
    """Resume the search for `steps` steps. `chain` keeps its state, so it can't be shared."""
    length, placed_count = len(chain.sites), growth.counters[PLACED]
    for _ in range(steps):
        if placed_count == 0:
            growth.pending[0], growth.weights[0] = 1, 1.0
        if growth.pending[placed_count] == 0:
            placed_count -= 1
            chain.grid[chain.sites[placed_count]] = 0
            continue
        weight = _add_residue(chain, growth, placed_count)
        placed_count += 1
        if placed_count < length:
            _prune_or_enrich(chain, growth, placed_count, weight)
        elif growth.contacts[length - 1] > growth.counters[BEST_CONTACTS]:
            growth.counters[BEST_CONTACTS] = growth.contacts[length - 1]
            copy_sites(chain.sites, growth.best, 0, length)
    growth.counters[PLACED] = placed_count


@inline_kernel
def _add_residue(chain: LatticeChain, growth: GrowthState, residue: int) -> float:
    """Assign the residue's next candidate site, and return the chain's weight."""
    growth.pending[residue] -= 1
    candidate = growth.pending[residue]
    site, gain = growth.sites[residue, candidate], growth.gains[residue, candidate]
    chain.sites[residue], chain.grid[site] = site, chain.tags[residue]
    growth.contacts[residue] = gain + (growth.contacts[residue - 1] if residue else 0)
    weight = growth.weights[residue] * growth.boltzmann[gain]
    if growth.visits[residue] == 0:
        growth.normalizers[residue] = 1 / weight
    weight *= growth.normalizers[residue]
    growth.weight_sums[residue] += weight
    growth.visits[residue] += 1
    return weight


@inline_kernel
def _prune_or_enrich(chain: LatticeChain, growth: GrowthState, residue: int, weight: float) -> None:
    """Prune the chain, or select distinct sites for its copies."""
    free_count, factors, importance = _list_candidates(chain, growth, residue)
    copies, tours = min(free_count, 1), growth.visits[0]
    if free_count and growth.visits[residue]:
        expected = weight * factors * growth.normalizers[residue]
        upper = growth.weight_sums[residue] / tours * (growth.visits[residue] / tours) ** 2
        if expected > upper:
            use_all_sites = expected > (free_count - 1) * upper
            copies = free_count if use_all_sites else int(np.ceil(expected / upper))
        elif expected < PRUNING_RATIO * upper:
            copies, weight = sample_integer(chain.rng_state, 2), 2 * weight
    growth.pending[residue] = copies
    if copies == 0:
        return
    # One site by importance and the rest uniformly: a set's probability ∝ its total importance.
    selected, threshold = 0, importance * sample_uniform(chain.rng_state) - growth.importance[0]
    while threshold > 0 and selected < free_count - 1:
        selected += 1
        threshold -= growth.importance[selected]
    selected_importance = 0.0
    for copy in range(copies):
        if copy:
            selected = copy + sample_integer(chain.rng_state, free_count - copy)
        selected_importance += growth.importance[selected]
        growth.importance[selected] = growth.importance[copy]
        _swap_entries(growth.sites, residue, copy, selected)
        _swap_entries(growth.gains, residue, copy, selected)
    growth.weights[residue] = weight * importance / selected_importance


@inline_kernel
def _list_candidates(
    chain: LatticeChain, growth: GrowthState, residue: int
) -> tuple[int, float, float]:
    """Return the number of free sites, and the sums of their Boltzmann factors and importance."""
    anchor, is_h = residue - 1, chain.tags[residue] & 1
    free_count, factors, importance = 0, 0.0, 0.0
    for direction in range(chain.directions):
        site = get_neighbor(chain.sites[anchor], direction)
        if chain.grid[site]:
            continue
        vacant_count = hydrophobic_count = 0
        for next_direction in range(chain.directions):
            tag = chain.grid[get_neighbor(site, next_direction)]
            vacant_count += tag == 0
            hydrophobic_count += tag & 1
        gain = is_h * (hydrophobic_count - (chain.tags[anchor] & 1))
        growth.sites[residue, free_count], growth.gains[residue, free_count] = site, gain
        growth.importance[free_count] = (vacant_count + 0.5) * growth.boltzmann[gain]
        factors += growth.boltzmann[gain]
        importance += growth.importance[free_count]
        free_count += 1
    return free_count, factors, importance


@inline_kernel
def _swap_entries(table: np.ndarray, row: int, first: int, second: int) -> None:
    table[row, first], table[row, second] = table[row, second], table[row, first]
