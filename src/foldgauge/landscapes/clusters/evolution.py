"""Cluster search by a general optimiser on Cartesian coordinates, followed by one relaxation.

Rana, Jain, Bhattacharya & Shukla, "Structure stability analysis of Niₙ (n = 2-22) using nature
inspired algorithms" (2012), as described by Kumar & Rana (2016).
"""

from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np

from foldgauge.landscapes.budget import SearchProgress, SearchTimer, StopCondition, never_stop
from foldgauge.landscapes.clusters.potentials import POTENTIALS, compute_energies, get_potential
from foldgauge.landscapes.clusters.relax import Cluster, minimize_locally
from foldgauge.optimize import MethodName, minimize

POPULATION, GENERATIONS = 20, 200
OMEGA = 2.0591  # Å; the box's side is ω·∛(6n)
FIRST_RUN_TIME_FRACTION = 0.5  # of the time limit; the remainder is reserved for relaxation


def run_restarts(
    atoms: int, potential: str, method: str, seed: int, timer: SearchTimer
) -> Iterator[SearchProgress[np.ndarray]]:
    """Yield the results of independent runs. A step is one run with its final minimisation.

    A run that times out is discarded, unless it is the first.
    """
    rng, parameters, completed_count = np.random.default_rng(seed), get_potential(potential), 0
    while True:
        should_stop = partial(timer.is_expired, 1.0 if completed_count else FIRST_RUN_TIME_FRACTION)
        unrelaxed = run_optimizer(atoms, potential, method, rng, should_stop=should_stop)
        relaxed, completed = minimize_locally(
            parameters, unrelaxed.positions, should_stop=timer.is_expired
        )
        energy = relaxed.energy if completed or not completed_count else np.inf
        completed_count += completed
        yield SearchProgress(energy, relaxed.positions, completed_count)


def run_optimizer(
    atoms: int,
    potential: str,
    method: str,
    seed: int | np.random.Generator,
    population: int = POPULATION,
    generations: int = GENERATIONS,
    should_stop: StopCondition = never_stop,
) -> Cluster:
    """Return the optimiser's best cluster, before relaxation."""
    # The published box is for nickel; scale it by the potential's bond length.
    scale = get_potential(potential).bond / POTENTIALS["sutton-chen"].bond
    result = minimize(
        compute_energies,
        [(0, scale * OMEGA * (6 * atoms) ** (1 / 3))] * (3 * atoms),
        args=(potential,),
        method=cast(MethodName, method),
        seed=seed,
        population=population,
        max_generations=generations,
        max_evaluations=2 * population * (generations + 1),  # never reached
        vectorized=True,
        callback=None if should_stop is never_stop else lambda _: should_stop(),
    )
    return Cluster(result.fun, result.x.reshape(atoms, 3))
