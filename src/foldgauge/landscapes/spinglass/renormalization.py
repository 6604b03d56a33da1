"""The default search, based on the genetic renormalisation of Houdayer & Martin (1999).

Short annealing runs agree on most small regions, up to each region's sign. Eight states are merged
by contracting those regions into block spins, annealing the blocks, and recursing. Eight merged
states are merged again at the next level of an unbounded tournament.

When merging does not lower the energy, the runs get longer and alternate with thermal cycling.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator

import numpy as np

from foldgauge.landscapes.budget import SearchProgress, StopCondition, never_stop
from foldgauge.landscapes.spinglass.annealing import Annealer, unpack_lanes
from foldgauge.landscapes.spinglass.blocks import contract_blocks
from foldgauge.landscapes.spinglass.cycling import ThermalCycler
from foldgauge.landscapes.spinglass.glass import Glass, compute_energies

PARENT_COUNT = 8
INITIAL_SWEEPS, MAX_SWEEPS, BLOCK_SWEEPS = 20, 100_000, 8
MAX_BLOCK_FRACTION = 0.9
"""Contraction stops once the block count exceeds this fraction of the spin count."""
HIGH_CYCLING_RATIO, LOW_CYCLING_RATIO = 10, 0.5
"""Cycling sweeps per annealing sweep, when cycling has the lower or the higher energies."""

type PendingStates = defaultdict[int, list[np.ndarray]]  # by level of the tournament


def run_renormalization(
    glass: Glass, seed: int, should_stop: StopCondition = never_stop
) -> Iterator[SearchProgress[np.ndarray]]:
    """Yield candidate states. A step is a sweep of one replica; block sweeps count pro rata."""
    annealer = Annealer(np.random.default_rng(seed), should_stop)
    for energy, spins in _run_tournament(glass, annealer):
        yield SearchProgress(energy, spins, annealer.update_count // glass.size)


def _run_tournament(glass: Glass, annealer: Annealer) -> Iterator[tuple[float, np.ndarray]]:
    initial_states = next(annealer.run_annealing(glass, 0))
    contract_blocks(glass, initial_states[:1])  # This and the next line compile the other kernels.
    cycler = ThermalCycler(glass, annealer, initial_states)
    yield _select_best(glass, initial_states)
    pending: PendingStates = defaultdict(list)
    sweeps = INITIAL_SWEEPS
    while True:
        for replicas in annealer.run_annealing(glass, sweeps):
            annealed_energy, spins = _select_best(glass, replicas)
            yield annealed_energy, spins
        if (yield from _submit_replicas(glass, annealer, replicas, pending)) < annealed_energy:
            sweeps += 1
            continue
        cycling_ratio = LOW_CYCLING_RATIO if cycler.adopt_replicas(replicas) else HIGH_CYCLING_RATIO
        for best_state in cycler.run_cycles(cycling_ratio * sweeps):
            yield _select_best(glass, best_state)
        yield from _submit_replicas(glass, annealer, unpack_lanes(cycler.lanes), pending)
        sweeps = min(2 * sweeps, MAX_SWEEPS)


def _submit_replicas(
    glass: Glass, annealer: Annealer, replicas: np.ndarray, pending: PendingStates
) -> Generator[tuple[float, np.ndarray], None, float]:
    """Add `replicas` to the tournament, and return the minimum energy of their merged states."""
    min_energy = np.inf
    for parents in _sort_by_energy(glass, replicas).reshape(-1, PARENT_COUNT, glass.size):
        child_energy = yield from _submit_parents(glass, annealer, parents, pending)
        min_energy = min(min_energy, child_energy)
    return min_energy


def _submit_parents(
    glass: Glass, annealer: Annealer, parents: np.ndarray, pending: PendingStates, level: int = 0
) -> Generator[tuple[float, np.ndarray], None, float]:
    """Merge `parents` and any higher level that this fills, and return the child's energy."""
    child = _merge_states(glass, annealer, parents)
    energy, _ = _select_best(glass, child[None])
    yield energy, child
    pending[level].append(child)
    if len(pending[level]) == PARENT_COUNT:
        children = _sort_by_energy(glass, np.array(pending.pop(level)))
        yield from _submit_parents(glass, annealer, children, pending, level + 1)
    return energy


def _merge_states(glass: Glass, annealer: Annealer, parents: np.ndarray) -> np.ndarray:
    """Return a state whose energy is at most that of the first parent."""
    coarse, block_indices = contract_blocks(glass, parents)
    if coarse.bonds == 0 or coarse.size > MAX_BLOCK_FRACTION * glass.size or annealer.should_stop():
        return parents[0]
    *_, replicas = annealer.run_annealing(coarse, BLOCK_SWEEPS)
    if annealer.should_stop():
        return parents[0]
    first_parent = np.ones((1, coarse.size), np.int8)
    candidates = _sort_by_energy(coarse, np.vstack([replicas, first_parent]))
    return parents[0] * _merge_states(coarse, annealer, candidates[:PARENT_COUNT])[block_indices]


def _sort_by_energy(glass: Glass, states: np.ndarray) -> np.ndarray:
    return states[np.argsort(compute_energies(glass, states), kind="stable")]


def _select_best(glass: Glass, states: np.ndarray) -> tuple[float, np.ndarray]:
    energies = compute_energies(glass, states)
    return float(energies.min()), states[energies.argmin()]
