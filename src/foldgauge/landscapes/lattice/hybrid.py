"""The default search: replica exchange, core threading and chain growth share the best state."""

from collections.abc import Iterator

import numpy as np

from foldgauge.landscapes.budget import SearchProgress
from foldgauge.landscapes.lattice.chain import create_chain, decode_sites
from foldgauge.landscapes.lattice.exchange import (
    REPLICA_COUNT,
    Replicas,
    compute_temperatures,
    create_replicas,
    run_replica_exchange,
)
from foldgauge.landscapes.lattice.growth import STEPS_PER_BATCH, run_chain_growth
from foldgauge.landscapes.lattice.model import compute_energy
from foldgauge.landscapes.lattice.threader import Threader, can_thread

ROUNDS, MOVES = 30, 1000
EXCHANGE_STEPS_PER_BATCH = ROUNDS * MOVES * REPLICA_COUNT
# Threading helps only if the optimal core is nearly maximally compact. Its step ratio to the other
# methods is this value if it made the latest improvement, and the reciprocal otherwise.
THREADING_RATIO = 5
# Growth is best on long chains, unless threading applies on the cubic lattice. It starts late, so
# that it doesn't slow down easy instances.
STEPS_BEFORE_GROWTH = 5_000_000
GROWTH_RATIO = 2  # steps for each step of replica exchange


def run_hybrid_search(
    sequence: str, dim: int, seed: int, *, exchange_only: bool = False
) -> Iterator[SearchProgress[np.ndarray]]:
    """Yield the best coordinates so far. A step is one attempted move, or equivalent work."""
    chain = create_chain(sequence, dim, seed)
    replicas = create_replicas(chain)
    use_threading = can_thread(sequence) and not exchange_only
    threader = Threader(sequence, dim, chain.rng_state) if use_threading else None
    use_growth = not exchange_only and (dim == 2 or not use_threading)
    growth_search = run_chain_growth(sequence, dim, seed)
    run_replica_exchange(chain, replicas, 0, MOVES)  # These calls compile before timing starts.
    if use_growth:
        next(growth_search)
    if threader:
        threader.try_core(0)
        threader.thread_chain(0)
    energy, coordinates = 0, decode_sites(chain.sites, dim)
    steps, threading_credit, threading_ratio, growth_credit = 0, 0.0, 1.0, 0.0
    while True:
        yield SearchProgress(energy, coordinates, steps)
        best_energy = replicas.energies[-1]
        if threader and threading_credit > 0:
            sites, step_count = threader.try_core(energy - 1)
            threading_credit -= step_count
            if sites is not None:
                _store_best(replicas, sites, compute_energy(sequence, decode_sites(sites, dim)))
                threading_ratio = THREADING_RATIO
        else:
            if growth_credit > 0:
                growth_energy, growth_sites = next(growth_search)
                step_count = STEPS_PER_BATCH
                growth_credit -= step_count
                if growth_energy < best_energy:
                    _store_best(replicas, growth_sites, growth_energy)
            else:
                replicas.temperatures[:] = compute_temperatures(len(sequence), dim, steps)
                run_replica_exchange(chain, replicas, ROUNDS, MOVES)
                step_count = EXCHANGE_STEPS_PER_BATCH
                if use_growth and steps > STEPS_BEFORE_GROWTH:
                    growth_credit += GROWTH_RATIO * step_count
            if replicas.energies[-1] < best_energy:
                threading_ratio = 1 / THREADING_RATIO
            threading_credit += threading_ratio * step_count
        steps += step_count
        if replicas.energies[-1] < best_energy:
            coordinates = decode_sites(replicas.sites[-1], dim)
            energy = compute_energy(sequence, coordinates)


def _store_best(replicas: Replicas, sites: np.ndarray, energy: int) -> None:
    """Store a new best conformation, and restart the coldest replica from it."""
    replicas.sites[[0, -1]] = sites
    replicas.energies[[0, -1]] = energy
