"""Baselines of the lattice search, built from foldgauge's kernels.

Each takes (sequence, dim) and a seed, and yields a `SearchProgress` after each batch.
"""

import itertools

import numpy as np

from foldgauge.landscapes.budget import SearchProgress
from foldgauge.landscapes.lattice.chain import create_chain, decode_sites
from foldgauge.landscapes.lattice.exchange import Replicas, run_replica_exchange
from foldgauge.landscapes.lattice.growth import run_chain_growth

# Thachuk, Shmygelska & Hoos 2007: 500 moves between swaps, from 160 to 220 K.
REMC_MOVES, REMC_KELVIN, REMC_REPLICAS = 500, (160, 220), {2: 5, 3: 2}
BOLTZMANN = 0.0019872  # kcal/(mol·K), with a contact worth 1 kcal/mol


def run_remc(instance, seed):
    """Run replica exchange with pull moves only."""
    sequence, dim = instance
    chain = create_chain(sequence, dim, seed)
    replicas = _create_pull_replicas(
        chain, BOLTZMANN * np.linspace(*REMC_KELVIN, REMC_REPLICAS[dim])
    )
    for step in itertools.count():
        yield SearchProgress(
            int(replicas.energies[-1]), decode_sites(replicas.sites[-1], dim), step
        )
        run_replica_exchange(chain, replicas, 40, REMC_MOVES)


def run_greedy_restarts(instance, seed):
    """Restart from random coils, accepting non-increasing pull moves until the energy stalls."""
    sequence, dim = instance
    chain = create_chain(sequence, dim, seed)
    replicas = _create_pull_replicas(chain, np.ones(1))
    for step in itertools.count():
        yield SearchProgress(
            int(replicas.energies[-1]), decode_sites(replicas.sites[-1], dim), step
        )
        replicas.temperatures[0] = np.inf
        run_replica_exchange(chain, replicas, 1, 10 * len(sequence))
        replicas.temperatures[0], previous_energy = 1e-9, np.inf
        while replicas.energies[0] < previous_energy:
            previous_energy = replicas.energies[0]
            run_replica_exchange(chain, replicas, 1, 100 * len(sequence))


def _create_pull_replicas(chain, temperatures):
    rows = len(temperatures) + 1
    return Replicas(np.tile(chain.sites, (rows, 1)), np.zeros(rows, int), temperatures, 1.0, 0.0)


def run_perm(instance, seed):
    """Run nPERMis chain growth, alternating between the termini."""
    sequence, dim = instance
    for step, (energy, sites) in enumerate(run_chain_growth(sequence, dim, seed)):
        yield SearchProgress(energy, decode_sites(sites, dim), step)
