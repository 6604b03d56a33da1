"""A real-coded genetic algorithm.

Binary tournaments, blend crossover (Eshelman & Schaffer 1993) and polynomial mutation (Deb &
Goyal 1996). The best of parents and children survive.
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.optimize.search import Population, Search

BLEND_ALPHA = 0.5  # extension of the parents' interval, as a fraction of its length
MUTATION_INDEX = 20  # distribution index: larger values give shorter steps


def evolve_population(
    search: Search, size: int = 100, *, crossover: float = 0.9, mutation: float = 0.1
) -> Iterator[Population]:
    """Yield each generation. `crossover` is a probability per child, `mutation` per coordinate."""
    rng, widths = search.rng, search.upper - search.lower
    population = search.sample_population(size).select_best(size)
    while True:
        yield population
        # The population is sorted, so the lower index wins a tournament.
        parent_indices = rng.integers(size, size=(2, 2, size)).min(axis=0)
        first_parents, second_parents = population.points[parent_indices]
        blends = rng.uniform(-BLEND_ALPHA, 1 + BLEND_ALPHA, first_parents.shape)
        blends *= rng.random((size, 1)) < crossover
        children = first_parents + blends * (second_parents - first_parents)
        mutated = np.flatnonzero(rng.random(children.size) < mutation)
        steps = _sample_polynomial_steps(rng, len(mutated))
        children.ravel()[mutated] += steps * widths[mutated % search.dimension]
        offspring = search.evaluate_clipped(children)
        population = population.merge_population(offspring).select_best(size)


def _sample_polynomial_steps(rng: np.random.Generator, count: int) -> np.ndarray:
    """Sample steps in [-1, 1] with a density proportional to (1 − |step|) ** MUTATION_INDEX."""
    samples = rng.uniform(-1, 1, count)
    return np.copysign(1 - np.abs(samples) ** (1 / (MUTATION_INDEX + 1)), samples)
