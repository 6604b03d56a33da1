"""Replica exchange (Thachuk, Shmygelska & Hoos 2007) with the moves of Wüst & Landau 2012."""

from typing import NamedTuple

import numpy as np

from foldgauge.landscapes.kernels import accept_metropolis, inline_kernel, kernel, sample_uniform
from foldgauge.landscapes.lattice.chain import (
    LatticeChain,
    copy_sites,
    load_sites,
    resolve_move,
    unload_sites,
)
from foldgauge.landscapes.lattice.moves import propose_pivot, propose_pull, propose_rebridge

REPLICA_COUNT = 3
TEMPERATURE_LADDERS = {2: (0.29, 0.33, 0.38), 3: (0.31, 0.36, 0.42)}
"""By dimension: temperatures around the freezing transition of the core."""
INITIAL_TEMPERATURE_BOOST = {2: 0.25, 3: 0.8}
"""Initial relative increase of those temperatures. It halves after 100·length² steps."""


class Replicas(NamedTuple):
    """Row r of `sites` is at `temperatures[r]`. An extra last row holds the best conformation."""

    sites: np.ndarray
    energies: np.ndarray
    temperatures: np.ndarray
    pull_probability: float = 0.85
    rebridge_probability: float = 0.11  # The remaining moves are pivots.


def create_replicas(chain: LatticeChain) -> Replicas:
    """Return replicas that all start from the conformation of `chain`."""
    sites, energies = np.tile(chain.sites, (REPLICA_COUNT + 1, 1)), np.zeros(REPLICA_COUNT + 1, int)
    temperatures = compute_temperatures(len(chain.sites), chain.directions // 2, 0)
    return Replicas(sites, energies, temperatures)


def compute_temperatures(length: int, dim: int, steps: int) -> np.ndarray:
    """Return the temperatures after `steps`. A cold start would trap a long chain in many cores."""
    boost = INITIAL_TEMPERATURE_BOOST[dim] / (1 + steps / (100 * length**2))
    return np.array(TEMPERATURE_LADDERS[dim]) * (1 + boost)


@kernel
def run_replica_exchange(chain: LatticeChain, replicas: Replicas, rounds: int, moves: int) -> None:
    """Run `rounds` rounds of `moves` moves per replica, each followed by neighbour swaps."""
    for round_index in range(rounds):
        for replica in range(len(replicas.temperatures)):
            _run_replica(chain, replicas, replica, moves)
        for lower in range(round_index % 2, len(replicas.temperatures) - 1, 2):
            _try_swap(chain, replicas, lower)


@inline_kernel
def _run_replica(chain: LatticeChain, replicas: Replicas, replica: int, moves: int) -> None:
    energy, temperature = replicas.energies[replica], replicas.temperatures[replica]
    load_sites(chain, replicas.sites[replica])
    for _ in range(moves):
        uniform = sample_uniform(chain.rng_state)
        if uniform < replicas.pull_probability:
            start, stop = propose_pull(chain)
        elif uniform < replicas.pull_probability + replicas.rebridge_probability:
            start, stop = propose_rebridge(chain)
        else:
            start, stop = propose_pivot(chain)
        if start < stop:
            energy += resolve_move(chain, start, stop, temperature)
            if energy < replicas.energies[-1]:
                replicas.energies[-1] = energy
                copy_sites(chain.sites, replicas.sites[-1], 0, len(chain.sites))
    unload_sites(chain, replicas.sites[replica])
    replicas.energies[replica] = energy


@inline_kernel
def _try_swap(chain: LatticeChain, replicas: Replicas, lower: int) -> None:
    sites, energies, upper = replicas.sites, replicas.energies, lower + 1
    beta_difference = 1 / replicas.temperatures[lower] - 1 / replicas.temperatures[upper]
    if accept_metropolis(chain.rng_state, energies[upper] - energies[lower], 1 / beta_difference):
        energies[lower], energies[upper] = energies[upper], energies[lower]
        for i in range(sites.shape[1]):
            sites[lower, i], sites[upper, i] = sites[upper, i], sites[lower, i]
