"""Guided reproduction in differential evolution.

Rana, Sharma, Bhattacharya & Shukla, "Guided reproduction in differential evolution", SEAL 2012,
as Kumar & Rana (2016) describe it.
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.optimize import de
from foldgauge.optimize.operators import RESAMPLE
from foldgauge.optimize.search import Population, Search

INITIAL_GENERATIONS, LEARNING_GENERATIONS = 500, 50
RECOMBINED_FRACTION, GUIDE_FRACTION, RESAMPLED_FRACTION = 0.3, 0.5, 0.1


def evolve_population(
    search: Search, size: int = 100, *, scale: float = de.SCALE, crossover: float = de.CROSSOVER
) -> Iterator[Population]:
    """Yield each generation: DE, then alternating guided recombination and resampling."""
    population = search.sample_population(size)
    scales, rates = np.full(size, scale), np.full(size, crossover)

    def run_de(generations: int) -> Iterator[Population]:
        for _ in range(generations):
            de.step_rand_1_bin(search, population, scales, rates, RESAMPLE)
            yield population

    def count_members(fraction: float) -> int:
        return max(1, round(fraction * size))

    yield population
    yield from run_de(INITIAL_GENERATIONS)
    while True:
        guides = population.select_best(count_members(GUIDE_FRACTION)).points
        shape = count_members(RECOMBINED_FRACTION), search.dimension
        recombined = np.take_along_axis(guides, search.rng.integers(len(guides), size=shape), 0)
        population = _replace_worst(search, population, recombined)
        yield from run_de(LEARNING_GENERATIONS)
        resampled = search.sample_uniform(count_members(RESAMPLED_FRACTION))
        population = _replace_worst(search, population, resampled)
        yield from run_de(LEARNING_GENERATIONS)


def _replace_worst(search: Search, population: Population, replacements: np.ndarray) -> Population:
    survivors = population.select_best(len(population) - len(replacements))
    return survivors.merge_population(search.evaluate_population(replacements))
