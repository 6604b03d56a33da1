"""Surface moves: reassigns a cluster's atoms among its occupied and vacant sites.

Based on the dynamic lattice search of Shao, Cheng & Cai, Journal of Computational Chemistry 25
(2004). Sites are fixed, so a rearrangement's energy is estimated without minimisation.
"""

from typing import NamedTuple

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.landscapes.budget import StopCondition, never_stop
from foldgauge.landscapes.clusters.potentials import (
    DENSITY,
    PAIR,
    SQUARED_DISTANCE,
    Potential,
    allocate_pair_table,
    fill_pair_terms,
    fill_squared_distances,
    get_pair_index,
    vectorized_kernel,
)
from foldgauge.landscapes.clusters.vacant_sites import CLASH_DISTANCE, append_vacant_sites

# Exceeds any physical energy, so a clashing site is selected only if no other is vacant.
CLASH_ENERGY = 1e3
# Removing an atom loses its own √density, plus about half as much from its neighbours.
EMBEDDING_FACTOR = 1.5
MAX_MOVED_FRACTION = 0.2  # of the atoms, per round
# As fractions of the mean energy per atom:
NOISE_AMPLITUDE = 0.02  # on the energy of a site
ACCEPTANCE_MARGIN = 0.1  # a round within this of the best is accepted
SITE_VISITS_PER_BATCH = 2 * 10**7  # between timeout checks; about 50 ms

OCCUPIED, PAIR_FIELD, DENSITY_FIELD, COST = range(4)


class SiteLattice(NamedTuple):
    """Pairwise terms and occupancy of a fixed set of sites."""

    pairs: np.ndarray
    """φ between every two sites."""
    densities: np.ndarray
    """ρ between every two sites."""
    state: np.ndarray
    """Per site: occupancy (0 or 1), the sums of φ and ρ over occupied sites, and a cost buffer."""


def find_rearrangements(
    potential: Potential,
    positions: np.ndarray,
    count: int,
    rng: np.random.Generator,
    should_stop: StopCondition = never_stop,
) -> list[np.ndarray]:
    """Return up to `count` other assignments of the atoms to sites, lowest energy first.

    The list is empty if `should_stop` aborts the search.
    """
    atoms = rounds = len(positions)
    sites = append_vacant_sites(positions, potential.bond)
    move_counts = rng.integers(1, max(2, round(MAX_MOVED_FRACTION * atoms)), rounds, endpoint=True)
    noise = NOISE_AMPLITUDE * rng.standard_normal((rounds + 1, len(sites)))
    pairs, densities = np.zeros((2, len(sites), len(sites)))
    lattice = SiteLattice(pairs, densities, np.zeros((COST + 1, len(sites))))
    _fill_lattice(potential, sites.T.copy(), atoms, lattice)
    energies, placements = np.empty(len(noise)), np.empty(noise.shape)
    batch_size = 1 + int(SITE_VISITS_PER_BATCH / (MAX_MOVED_FRACTION * atoms * len(sites)))
    for first_round in range(0, len(noise), batch_size):
        if should_stop():
            return []
        batch_energies = energies[: first_round + batch_size]
        _ruin_and_recreate(
            lattice, atoms, move_counts, noise, first_round, batch_energies, placements
        )
    # Equal energies imply equal or mirrored placements. Row 0 is the input.
    _, distinct = np.unique(energies.round(6), return_index=True)
    return [sites[placements[row] > 0] for row in distinct[distinct > 0][:count]]


@compile_kernel()
def _ruin_and_recreate(
    lattice: SiteLattice,
    atoms: int,
    move_counts: np.ndarray,
    noise: np.ndarray,
    first_round: int,
    energies: np.ndarray,
    placements: np.ndarray,
) -> None:
    """In each round, move the most weakly bound atoms to the best vacant sites.

    Fill `energies` and `placements` from `first_round` on. Round 0 is the initial placement.
    """
    state = lattice.state
    atom_energy = abs(energies[0] if first_round else _compute_lattice_energy(state)) / atoms
    accepted_round, min_energy = 0, np.inf
    for round_index in range(first_round):
        min_energy = min(min_energy, energies[round_index])
        if energies[round_index] <= min_energy + ACCEPTANCE_MARGIN * atom_energy:
            accepted_round = round_index
    for round_index in range(first_round, len(energies)):
        move_count = move_counts[round_index - 1] if round_index else 0
        for _ in range(move_count):
            _toggle_site(lattice, _select_site(state, 1.0, noise[round_index - 1], atom_energy))
        for _ in range(move_count):
            _toggle_site(lattice, _select_site(state, 0.0, noise[round_index], atom_energy))
        energies[round_index] = _compute_lattice_energy(state)
        min_energy = min(min_energy, energies[round_index])
        if energies[round_index] <= min_energy + ACCEPTANCE_MARGIN * atom_energy:
            accepted_round = round_index
        for site in range(state.shape[1]):
            placements[round_index, site] = state[OCCUPIED, site]
            if state[OCCUPIED, site] != placements[accepted_round, site]:
                _toggle_site(lattice, site)


@compile_kernel()
def _fill_lattice(potential: Potential, axes: np.ndarray, atoms: int, lattice: SiteLattice) -> None:
    """Compute the terms of every pair of sites, and occupy the first `atoms` sites."""
    count, bond_squared = axes.shape[1], potential.bond**2
    table = allocate_pair_table(count)
    fill_squared_distances(axes, table)
    clashes = np.empty(table.shape[1])
    for pair in range(table.shape[1]):
        is_clash = table[SQUARED_DISTANCE, pair] < CLASH_DISTANCE**2 * bond_squared
        clashes[pair] = CLASH_ENERGY * is_clash
        # A compressed bond would relax, so evaluate it at the ideal length.
        table[SQUARED_DISTANCE, pair] = max(table[SQUARED_DISTANCE, pair], bond_squared)
    fill_pair_terms(potential, table)
    pairs, densities = lattice.pairs, lattice.densities
    for site in range(count):
        for other in range(site):
            index = get_pair_index(site, other)
            pairs[site, other] = pairs[other, site] = table[PAIR, index] + clashes[index]
            densities[site, other] = densities[other, site] = table[DENSITY, index]
    for atom in range(atoms):
        _toggle_site(lattice, atom)


@vectorized_kernel
def _toggle_site(lattice: SiteLattice, site: int) -> None:
    pairs, densities, state = lattice
    change = 1 - 2 * state[OCCUPIED, site]
    state[OCCUPIED, site] += change
    for other in range(state.shape[1]):
        state[PAIR_FIELD, other] += change * pairs[site, other]
        state[DENSITY_FIELD, other] += change * densities[site, other]


@vectorized_kernel
def _compute_lattice_energy(state: np.ndarray) -> float:
    total = 0.0
    for site in range(state.shape[1]):
        # Rounding can make a vacant site's density slightly negative.
        site_energy = 0.5 * state[PAIR_FIELD, site] - np.sqrt(abs(state[DENSITY_FIELD, site]))
        total += state[OCCUPIED, site] * site_energy
    return total


@vectorized_kernel
def _select_site(state: np.ndarray, occupied: float, noise: np.ndarray, atom_energy: float) -> int:
    """Return the most weakly bound atom if `occupied` is 1, else the best vacant site."""
    for site in range(len(noise)):
        embedding = EMBEDDING_FACTOR * np.sqrt(abs(state[DENSITY_FIELD, site]))
        energy = state[PAIR_FIELD, site] - embedding + atom_energy * noise[site]
        cost = (1 - 2 * occupied) * energy
        state[COST, site] = cost if state[OCCUPIED, site] == occupied else np.inf
    best_site, min_cost = 0, np.inf
    for site in range(len(noise)):
        if state[COST, site] < min_cost:
            best_site, min_cost = site, state[COST, site]
    return best_site
