"""Opposition-based differential evolution.

Rahnamayan, Tizhoosh & Salama, "Opposition-based differential evolution", IEEE Transactions on
Evolutionary Computation 12 (2008).
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.optimize import de
from foldgauge.optimize.operators import CLIP
from foldgauge.optimize.search import Population, Search


def evolve_population(
    search: Search,
    size: int = 100,
    *,
    scale: float = de.SCALE,
    crossover: float = de.CROSSOVER,
    jump_rate: float = 0.3,
) -> Iterator[Population]:
    """Yield each generation. `jump_rate` is the probability of an opposition step after it."""
    population = search.sample_population(size)
    population = _apply_opposition(search, population, search.lower, search.upper)
    scales, rates = np.full(size, scale), np.full(size, crossover)
    while True:
        yield population
        de.step_rand_1_bin(search, population, scales, rates, CLIP)
        if search.rng.random() < jump_rate:
            low, high = population.points.min(axis=0), population.points.max(axis=0)
            population = _apply_opposition(search, population, low, high)


def _apply_opposition(
    search: Search, population: Population, low: np.ndarray, high: np.ndarray
) -> Population:
    """Return the better half of the members and their opposites within [low, high]."""
    # Rounding can put an opposite point outside the bounds.
    opposites = search.evaluate_clipped(low + (high - population.points))
    size, union = len(population), population.merge_population(opposites)
    survives = union.values.argsort(kind="stable").argsort() < size
    # Survivors keep their row indices, so that a callback can track each member.
    rows = np.arange(size)
    rows[~survives[:size]] = size + np.flatnonzero(survives[size:])
    return Population(union.points[rows], union.values[rows])
