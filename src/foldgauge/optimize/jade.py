"""JADE: DE/current-to-pbest/1/bin with an archive, and F and CR sampled around adaptive centers.

Zhang & Sanderson, "JADE: adaptive differential evolution with optional external archive",
IEEE Transactions on Evolutionary Computation 13 (2009).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.optimize.operators import (
    MIDPOINT,
    apply_crossover,
    repair_bounds,
    sample_donors,
    sample_uniform,
    select_survivors,
)
from foldgauge.optimize.search import Population, Search

SCALE, RATE = range(2)  # row indices of F and CR in a parameter array
SIGMA = 0.1  # scale of the Cauchy and normal distributions


@dataclass
class Archive:
    """Parents that were replaced by their trials, in the first `count` rows of `buffer`."""

    buffer: np.ndarray
    count: int = 0


def evolve_population(
    search: Search, size: int = 100, *, elite: float = 0.05, learning_rate: float = 0.1
) -> Iterator[Population]:
    """Yield each generation. `elite` is the paper's p, and `learning_rate` is its c."""
    population = search.sample_population(size)
    archive = Archive(np.empty_like(population.points))
    centers = np.full((2, 1), 0.5)
    while True:
        yield population
        elites = population.values.argsort(kind="stable")[: max(1, round(elite * size))]
        parameters, improvements = step_current_to_pbest(
            search, population, archive, elites, centers
        )
        if len(successes := np.flatnonzero(improvements > 0)):
            scales, rates = parameters.take(successes, axis=1)
            centers[SCALE] += learning_rate * (scales @ scales / scales.sum() - centers[SCALE, 0])
            centers[RATE] += learning_rate * (rates.sum() / len(successes) - centers[RATE, 0])


def step_current_to_pbest(
    search: Search,
    population: Population,
    archive: Archive,
    elites: np.ndarray,
    centers: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Run one generation in place; return the sampled F and CR, and the improvements."""
    points, values, rng_state = population.points, population.values, search.rng_state
    parameters = sample_parameters(len(values), centers, rng_state)
    donors = sample_donors(len(values), 2, archive.count, rng_state)
    trials = _mutate_current_to_pbest(
        points, archive.buffer, elites, donors, parameters[SCALE], rng_state
    )
    apply_crossover(trials, points, parameters[RATE], rng_state)
    repair_bounds(trials, points, search.lower, search.upper, MIDPOINT, rng_state)
    trial_values = search.evaluate_points(trials)
    archive.count = _archive_replaced(
        archive.buffer, archive.count, points, trial_values < values, rng_state
    )
    return parameters, select_survivors(points, values, trials, trial_values)


@compile_kernel()
def sample_parameters(size: int, centers: np.ndarray, rng_state: np.ndarray) -> np.ndarray:
    """Sample a Cauchy F in (0, 1] and a normal CR per member, at a random column of `centers`."""
    parameters = np.empty((2, size))
    for member in range(size):
        column, scale = int(sample_uniform(rng_state) * centers.shape[1]), 0.0
        while scale <= 0:
            cauchy = np.tan(np.pi * (sample_uniform(rng_state) - 0.5))
            scale = centers[SCALE, column] + SIGMA * cauchy
        radius = np.sqrt(-2 * np.log(1 - sample_uniform(rng_state)))  # Box-Muller
        normal = radius * np.cos(np.pi * sample_uniform(rng_state))
        parameters[SCALE, member] = min(scale, 1.0)
        parameters[RATE, member] = min(max(centers[RATE, column] + SIGMA * normal, 0.0), 1.0)
    return parameters


@compile_kernel()
def _mutate_current_to_pbest(
    points: np.ndarray,
    archived: np.ndarray,
    elites: np.ndarray,
    donors: np.ndarray,
    scales: np.ndarray,
    rng_state: np.ndarray,
) -> np.ndarray:
    """Return x + F·(x_pbest − x) + F·(x_r1 − x_r2), where x_r2 may be in the archive."""
    mutants = np.empty(points.shape)
    for member in range(len(points)):
        current = points[member]
        pbest = points[elites[int(sample_uniform(rng_state) * len(elites))]]
        r1, r2, scale = donors[0, member], donors[1, member], scales[member]
        minuend = points[r1]
        subtrahend = points[r2] if r2 < len(points) else archived[r2 - len(points)]
        for axis in range(len(current)):
            step = (pbest[axis] - current[axis]) + (minuend[axis] - subtrahend[axis])
            mutants[member, axis] = current[axis] + scale * step
    return mutants


@compile_kernel()
def _archive_replaced(
    buffer: np.ndarray, count: int, points: np.ndarray, replaced: np.ndarray, rng_state: np.ndarray
) -> int:
    """Add the replaced parents to `buffer` by reservoir sampling; return the new count."""
    for member in range(len(points)):
        if replaced[member]:
            index = count if count < len(buffer) else int(sample_uniform(rng_state) * (count + 1))
            count += 1
            if index < len(buffer):
                for axis in range(points.shape[1]):
                    buffer[index, axis] = points[member, axis]
    return min(count, len(buffer))
