"""L-SHADE: JADE's mutation with a memory of successful parameters and a shrinking population.

Tanabe & Fukunaga, "Improving the search performance of SHADE using linear population size
reduction", IEEE Congress on Evolutionary Computation (2014). Unlike the paper's, this version
restarts after convergence, and uses a smaller initial population when the budget is small.
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.optimize.jade import Archive, step_current_to_pbest
from foldgauge.optimize.search import Population, Search

MEMBERS_PER_DIMENSION, FINAL_SIZE = 18, 4
MEMORY_SIZE = 6  # generations
ELITE_FRACTION, ARCHIVE_RATIO = 0.11, 2.6  # relative to the population size
# A small budget reduces the initial population, to allow about twice MIN_GENERATIONS.
MIN_GENERATIONS, MIN_INITIAL_SIZE = 100, 12
RELATIVE_TOLERANCE = 1e-14  # range of the values, relative to the best


def evolve_population(search: Search, size: int | None = None) -> Iterator[Population]:
    """Yield each generation, and restart after convergence."""
    while True:
        yield from _run_until_converged(search, size or get_default_size(search))


def get_default_size(search: Search) -> int:
    """Return the initial population size for the remaining budget."""
    budget_limit = max(MIN_INITIAL_SIZE, search.remaining // MIN_GENERATIONS)
    return min(MEMBERS_PER_DIMENSION * search.dimension, budget_limit)


def _run_until_converged(search: Search, initial_size: int) -> Iterator[Population]:
    """Run once, with the population reduction scheduled over the remaining budget."""
    budget = search.remaining
    population = search.sample_population(initial_size)
    archive = Archive(np.empty((round(ARCHIVE_RATIO * initial_size), search.dimension)))
    memory, update_count = np.full((2, MEMORY_SIZE), 0.5), 0
    while True:
        yield population
        remaining_fraction = search.remaining / budget
        size = round(FINAL_SIZE + (initial_size - FINAL_SIZE) * remaining_fraction)
        if size < len(population):
            population = population.select_best(size)
            buffer = archive.buffer[: round(ARCHIVE_RATIO * size)]
            archive = Archive(buffer, min(archive.count, len(buffer)))
        ranking = population.values.argsort(kind="stable")
        best, worst = population.values.item(ranking[0]), population.values.item(ranking[-1])
        if worst - best <= RELATIVE_TOLERANCE * abs(best):
            return
        elites = ranking[: max(2, round(ELITE_FRACTION * size))]
        parameters, improvements = step_current_to_pbest(
            search, population, archive, elites, memory
        )
        update_count += _update_memory(memory, update_count % MEMORY_SIZE, parameters, improvements)


@compile_kernel()
def _update_memory(
    memory: np.ndarray, index: int, parameters: np.ndarray, improvements: np.ndarray
) -> bool:
    """Store the improvement-weighted Lehmer means of F and CR; return whether any improved."""
    improved = False
    for row in range(len(parameters)):
        total = sum_of_squares = 0.0
        for member in range(len(improvements)):
            if improvements[member] > 0:
                improved = True
                # Replacing a NaN value is an infinite improvement.
                weighted = min(improvements[member], 1e300) * parameters[row, member]
                total += weighted
                sum_of_squares += weighted * parameters[row, member]
        if improved:
            memory[row, index] = sum_of_squares / total if total else 0.0
    return improved
