"""The bit-string genetic algorithm of the course notes for PHY 411-506, Computational Physics 2."""

from collections.abc import Iterator

import numpy as np

from foldgauge.landscapes.budget import SearchProgress, StopCondition, never_stop
from foldgauge.landscapes.spinglass.glass import Glass, compute_energies

POPULATION_SIZE = 100
MUTATION_RATE = 0.2
BOND_VISITS_PER_BATCH = 2 * 10**7  # between timeout checks; tens of milliseconds


def run_genetic_algorithm(
    glass: Glass, seed: int, should_stop: StopCondition = never_stop
) -> Iterator[SearchProgress[np.ndarray]]:
    """Yield the best individual of each generation. A step is one energy evaluation."""
    rng = np.random.default_rng(seed)
    batch_size = 1 + BOND_VISITS_PER_BATCH // (glass.size + 2 * glass.bonds)
    population, steps = np.empty((POPULATION_SIZE, glass.size), np.int8), 0
    for batch in np.split(population, range(batch_size, len(population), batch_size)):
        batch[:] = rng.choice(np.array([-1, 1], np.int8), batch.shape)
        if should_stop():
            yield SearchProgress(float(compute_energies(glass, batch[:1])[0]), batch[0].copy(), 1)
    max_energy = np.abs(glass.couplings).sum() / 2  # 2L² on a ±1 torus
    while True:
        mutate_population(population, rng)
        population = np.vstack([population, cross_population(population, rng)])
        energies = np.empty(0)
        for batch in np.split(population, range(batch_size, len(population), batch_size)):
            energies = np.append(energies, compute_energies(glass, batch))
            if should_stop():
                break
        best, steps = energies.argmin(), steps + len(energies)
        yield SearchProgress(float(energies[best]), population[best].copy(), steps)
        population = population[select_by_roulette(max_energy - energies, POPULATION_SIZE, rng)]


def mutate_population(population: np.ndarray, rng: np.random.Generator) -> None:
    """Flip one random spin in place in each of `MUTATION_RATE` of the individuals."""
    selected = rng.permutation(len(population))[: round(MUTATION_RATE * len(population))]
    population[selected, rng.integers(population.shape[1], size=len(selected))] *= -1


def cross_population(population: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return two children for each random pair of individuals, by two-point crossover."""
    first_parents, second_parents = np.split(rng.permutation(population), 2)
    cuts = np.sort(rng.integers(population.shape[1] + 1, size=(2, len(first_parents), 1)), axis=0)
    bits = np.arange(population.shape[1])
    swapped = (cuts[0] <= bits) & (bits < cuts[1])
    first_children = np.where(swapped, second_parents, first_parents)
    return np.vstack([first_children, np.where(swapped, first_parents, second_parents)])


def select_by_roulette(fitness: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample `count` indices with probabilities proportional to `fitness`."""
    cumulative = np.cumsum(fitness)
    return np.searchsorted(cumulative[:-1], rng.random(count) * cumulative[-1], side="right")
