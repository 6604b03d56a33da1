"""Samples hydrophobic cores: compact sets of sites for a sequence's H residues.

The energy depends only on the core. Cores are sampled without the chain, as a lattice gas that
rewards adjacent pairs and penalises shapes that violate the sequence's bond constraints. The
lattice is bipartite: even residues occupy sites of one parity, and odd residues the other.
"""

from typing import NamedTuple

import numpy as np

from foldgauge.landscapes.kernels import inline_kernel, kernel, sample_integer, sample_uniform
from foldgauge.landscapes.lattice.chain import SITE_COUNT, get_neighbor, mask_hydrophobic

FILLED = 8
VIOLATION_PENALTY = 0.5
"""Per residue that has no compatible site, in contacts."""
MIN_TEMPERATURE, MAX_TEMPERATURE = 0.25, 0.55
MIN_MOVES, MAX_MOVES = 30, 300
"""Per core site, between two samples."""


class HydrophobicCore(NamedTuple):
    """The state of the lattice gas, and the sequence's constraints on it."""

    sites: np.ndarray  # The core's sites. A site's parity is its lowest bit.
    states: np.ndarray  # site → its neighbours in the core, plus FILLED if it is in the core
    histogram: np.ndarray  # (parity, state) → site count; undefined for state 0
    bridge_counts: np.ndarray  # parity → count of P residues bonded to two H
    exposed_counts: np.ndarray  # (parity, k − 1) → count of H residues bonded to at least k P
    directions: int
    rng_state: np.ndarray


def create_core(sequence: str, dim: int, rng_state: np.ndarray) -> HydrophobicCore:
    """Return the core of the straight chain."""
    is_h = mask_hydrophobic(sequence)
    parities = np.arange(len(sequence)) % 2
    bonded_h = np.convolve(is_h, [1, 0, 1])[1:-1]
    bonded_p = np.convolve(~is_h, [1, 0, 1])[1:-1]

    def count_by_parity(mask: np.ndarray) -> np.ndarray:
        return np.bincount(parities[mask], minlength=2)

    core = HydrophobicCore(
        sites=np.flatnonzero(is_h),
        states=np.zeros(SITE_COUNT, np.int8),
        histogram=np.zeros((2, 2 * FILLED), np.int64),
        bridge_counts=count_by_parity(~is_h & (bonded_h == 2)),
        exposed_counts=np.column_stack([count_by_parity(is_h & (bonded_p >= k)) for k in (1, 2)]),
        directions=2 * dim,
        rng_state=rng_state,
    )
    for site in core.sites:
        _update_site(core, site, 1)
    return core


@inline_kernel
def _shift_state(core: HydrophobicCore, site: int, change: int) -> None:
    core.histogram[site & 1, core.states[site]] -= 1
    core.states[site] += change
    core.histogram[site & 1, core.states[site]] += 1


@inline_kernel
def _update_site(core: HydrophobicCore, site: int, sign: int) -> None:
    """Add `site` to the core if `sign` is 1, or remove it if `sign` is −1."""
    _shift_state(core, site, sign * FILLED)
    for direction in range(core.directions):
        _shift_state(core, get_neighbor(site, direction), sign)


@inline_kernel
def _count_adjacent_pairs(core: HydrophobicCore) -> int:
    pairs = 0
    for neighbors in range(1, core.directions + 1):
        pairs += neighbors * core.histogram[0, FILLED + neighbors]
    return pairs


@inline_kernel
def _count_violations(core: HydrophobicCore) -> int:
    """Count the residues for which no site is compatible with their bonds."""
    violations = 0
    for parity in range(2):
        concave_sites = convex_sites = 0
        for neighbors in range(core.directions - 1):
            concave_sites += core.histogram[parity, neighbors + 2]
            convex_sites += core.histogram[parity, FILLED + neighbors]
        surface = convex_sites + core.histogram[parity, FILLED + core.directions - 1]
        violations += max(0, core.bridge_counts[parity] - concave_sites)
        exposed = core.exposed_counts
        violations += max(0, exposed[parity, 0] - surface, exposed[parity, 1] - convex_sites)
    return violations


@inline_kernel
def _try_move(core: HydrophobicCore, violations: int, temperature: float) -> tuple[int, int]:
    """Propose moving a site to the surface; return the pairs gained and the violation count."""
    cell = sample_integer(core.rng_state, len(core.sites))
    anchor = core.sites[sample_integer(core.rng_state, len(core.sites))]
    source = core.sites[cell]
    destination = get_neighbor(anchor, sample_integer(core.rng_state, core.directions))
    if (source ^ destination) & 1 or core.states[destination] >= FILLED:
        return 0, violations
    gain = core.states[destination] - (core.states[source] - FILLED)
    log_uniform = np.log(1 - sample_uniform(core.rng_state))
    slack = gain + VIOLATION_PENALTY * violations - temperature * log_uniform
    if slack < 0:
        return 0, violations
    _update_site(core, source, -1)
    _update_site(core, destination, 1)
    new_violations = _count_violations(core)
    if VIOLATION_PENALTY * new_violations <= slack:
        core.sites[cell] = destination
        return gain, new_violations
    _update_site(core, destination, -1)
    _update_site(core, source, 1)
    return 0, violations


@kernel
def sample_core(core: HydrophobicCore, min_pairs: int) -> tuple[bool, int]:
    """Sample a core with at least `min_pairs` adjacent pairs; return success and the moves used."""
    uniform = sample_uniform(core.rng_state)
    temperature = MIN_TEMPERATURE + (MAX_TEMPERATURE - MIN_TEMPERATURE) * uniform
    pairs, violations = _count_adjacent_pairs(core), _count_violations(core)
    min_moves, max_moves = MIN_MOVES * len(core.sites), MAX_MOVES * len(core.sites)
    for move_count in range(max_moves):
        gain, violations = _try_move(core, violations, temperature)
        pairs += gain
        if move_count >= min_moves and pairs >= min_pairs and violations == 0:
            return True, move_count
    return False, max_moves
