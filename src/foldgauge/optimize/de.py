"""Classic differential evolution, DE/rand/1/bin.

Storn & Price, "Differential evolution: a simple and efficient heuristic for global optimization
over continuous spaces", Journal of Global Optimization 11 (1997).
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.optimize.de_jit import run_generations
from foldgauge.optimize.operators import RESAMPLE, generate_rand_1_bin_trials, select_survivors
from foldgauge.optimize.search import Population, Search

SCALE = 0.5
CROSSOVER = 0.9


def evolve_population(
    search: Search, size: int = 100, *, scale: float = SCALE, crossover: float = CROSSOVER
) -> Iterator[Population]:
    """Yield the population of each generation. `scale` is F, and `crossover` is CR."""
    population = search.sample_population(size)
    scales, rates = np.full(size, scale), np.full(size, crossover)
    yield population
    run_generations(search, population, scales, rates)
    while True:
        step_rand_1_bin(search, population, scales, rates, RESAMPLE)
        yield population


def step_rand_1_bin(
    search: Search, population: Population, scales: np.ndarray, rates: np.ndarray, repair_rule: int
) -> np.ndarray:
    """Run one generation in place with per-member F and CR; return the improvements."""
    points, lower, upper = population.points, search.lower, search.upper
    trials = generate_rand_1_bin_trials(
        points, scales[np.newaxis], rates, lower, upper, repair_rule, search.rng_state
    )
    return select_survivors(points, population.values, trials, search.evaluate_points(trials))
