"""Simulated annealing and the genetic algorithm of Unger & Moult, J. Mol. Biol. 231, 75 (1993).

Both start from straight chains, and their only move rotates the C-terminal part about a residue.
"""

import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldgauge.landscapes.budget import SearchProgress
from foldgauge.landscapes.kernels import accept_metropolis, inline_kernel, kernel, sample_integer
from foldgauge.landscapes.lattice.chain import (
    VACANT,
    LatticeChain,
    add_residues,
    copy_sites,
    create_chain,
    decode_sites,
    get_direction,
    get_neighbor,
    get_residue,
    load_sites,
    remove_residues,
    resolve_move,
    unload_sites,
)
from foldgauge.landscapes.lattice.model import compute_energy, count_bonded_pairs
from foldgauge.landscapes.lattice.moves import propose_rotation

ANNEAL_STEPS = 50_000_000
ANNEAL_TEMPERATURES = 2.0 * 0.99 ** np.arange(250)
POPULATION, GENERATIONS, MUTATIONS = 200, 300, 20
STEPS_PER_BATCH = 100_000
MAX_ATTEMPTS = 1000
"""Per self-avoiding rotation, since a crossover child may have none."""


class ChainPopulation(NamedTuple):
    """One conformation per row. An extra last row holds the best so far."""

    sites: np.ndarray
    energies: np.ndarray


def _create_population(chain: LatticeChain, size: int) -> ChainPopulation:
    return ChainPopulation(np.tile(chain.sites, (size + 1, 1)), np.zeros(size + 1, int))


def _report_best(
    sequence: str, dim: int, population: ChainPopulation, steps: int
) -> SearchProgress[np.ndarray]:
    coordinates = decode_sites(population.sites[-1], dim)
    return SearchProgress(compute_energy(sequence, coordinates), coordinates, steps)


def run_annealing(
    sequence: str,
    dim: int,
    seed: int,
    *,
    steps: int = ANNEAL_STEPS,
    seconds: float | None = None,
    chains: int = 1,
    count_blocked: bool = True,
) -> Iterator[SearchProgress[np.ndarray]]:
    """Anneal independent chains that share `steps`, or `seconds` if it is set.

    If `count_blocked` is False, a step is a self-avoiding proposal: one energy evaluation.
    """
    chain = create_chain(sequence, dim, seed)
    population = _create_population(chain, chains)
    max_attempts = 1 if count_blocked else MAX_ATTEMPTS
    _mutate_population(chain, population, 0, 1.0, max_attempts)
    yield _report_best(sequence, dim, population, 0)
    start_time, steps_per_chain = time.perf_counter(), 0
    for stage, temperature in enumerate(ANNEAL_TEMPERATURES, start=1):
        fraction = stage / len(ANNEAL_TEMPERATURES)
        while True:
            if seconds is None:
                stage_end = round(fraction * steps / chains)
                batch_steps = min(stage_end - steps_per_chain, STEPS_PER_BATCH)
            elif time.perf_counter() - start_time < fraction * seconds:
                batch_steps = STEPS_PER_BATCH // 20
            else:
                break
            if not batch_steps:
                break
            _mutate_population(chain, population, batch_steps, temperature, max_attempts)
            steps_per_chain += batch_steps
            yield _report_best(sequence, dim, population, steps_per_chain * chains)


def run_genetic_algorithm(
    sequence: str, dim: int, seed: int, *, size: int = POPULATION, generations: int = GENERATIONS
) -> Iterator[SearchProgress[np.ndarray]]:
    """Yield the best state of each generation. A step is one energy evaluation."""
    chain = create_chain(sequence, dim, seed)
    parents, children = _create_population(chain, size), _create_population(chain, size)
    rotations = np.arange(len(chain.rotations))
    bond_count = count_bonded_pairs(sequence)
    _mutate_population(chain, parents, 0, 1.0, MAX_ATTEMPTS)
    no_children, cumulative_fitness = _create_population(chain, 1), np.arange(1, size + 1)
    _cross_population(chain, parents, no_children, cumulative_fitness, rotations, bond_count, 1.0)
    steps = 0
    for generation in itertools.count():
        yield _report_best(sequence, dim, parents, steps)
        if generation == generations:
            return
        _mutate_population(chain, parents, MUTATIONS, 2.0 * 0.97 ** (generation // 5), MAX_ATTEMPTS)
        energies = parents.energies[:-1]
        cumulative_fitness = np.cumsum(-energies if energies.any() else np.ones_like(energies))
        survivors = [int(energies.argmin()), -1]
        children.sites[[0, -1]] = parents.sites[survivors]
        children.energies[[0, -1]] = parents.energies[survivors]
        temperature = 0.3 * 0.99 ** (generation // 5)
        crossover_count = _cross_population(
            chain, parents, children, cumulative_fitness, rotations, bond_count, temperature
        )
        steps += size * MUTATIONS + crossover_count
        parents, children = children, parents


@inline_kernel
def _update_best(chain: LatticeChain, population: ChainPopulation, energy: int) -> None:
    if energy < population.energies[-1]:
        population.energies[-1] = energy
        copy_sites(chain.sites, population.sites[-1], 0, len(chain.sites))


@kernel
def _mutate_population(
    chain: LatticeChain,
    population: ChainPopulation,
    steps: int,
    temperature: float,
    max_attempts: int,
) -> None:
    """Run Metropolis steps on each chain. A step makes up to `max_attempts` proposals."""
    last = len(chain.sites) - 1
    for member in range(len(population.sites) - 1):
        load_sites(chain, population.sites[member])
        for _ in range(steps):
            for _ in range(max_attempts):
                hinge = 1 + sample_integer(chain.rng_state, last - 1)
                start, stop = propose_rotation(chain, hinge, last)
                if start < stop:
                    population.energies[member] += resolve_move(chain, start, stop, temperature)
                    _update_best(chain, population, population.energies[member])
                    break
        unload_sites(chain, population.sites[member])


@kernel
def _cross_population(
    chain: LatticeChain,
    parents: ChainPopulation,
    children: ChainPopulation,
    cumulative_fitness: np.ndarray,
    rotations: np.ndarray,
    bond_count: int,
    temperature: float,
) -> int:
    """Replace every child but the first by an accepted crossover; return the evaluation count."""
    child, evaluations = 1, 0
    while child < len(children.sites) - 1:
        head = _select_by_roulette(chain.rng_state, cumulative_fitness)
        tail = _select_by_roulette(chain.rng_state, cumulative_fitness)
        pairs = _cross_parents(chain, parents.sites[head], parents.sites[tail], rotations)
        if pairs < 0:
            continue
        evaluations += 1
        children.energies[child] = energy = bond_count - pairs
        _update_best(chain, children, energy)
        unload_sites(chain, children.sites[child])
        mean = (parents.energies[head] + parents.energies[tail]) / 2
        child += accept_metropolis(chain.rng_state, energy - mean, temperature)
    return evaluations


@inline_kernel
def _select_by_roulette(rng_state: np.ndarray, cumulative_fitness: np.ndarray) -> int:
    threshold, member = sample_integer(rng_state, cumulative_fitness[-1]), 0
    for boundary in cumulative_fitness:
        member += boundary <= threshold
    return member


@inline_kernel
def _cross_parents(
    chain: LatticeChain, head: np.ndarray, tail: np.ndarray, rotations: np.ndarray
) -> int:
    """Put a crossover child on the grid; return its adjacent H pairs, or −1 if no rotation fits."""
    length = len(head)
    cut = 2 + sample_integer(chain.rng_state, length - 2)
    copy_sites(head, chain.sites, 0, cut)
    pairs = add_residues(chain, chain.sites, 0, cut)
    for attempt in range(len(rotations)):
        sampled = attempt + sample_integer(chain.rng_state, len(rotations) - attempt)
        rotations[attempt], rotations[sampled] = rotations[sampled], rotations[attempt]
        if _attach_tail(chain, tail, cut, rotations[attempt]):
            return pairs + add_residues(chain, chain.sites, cut, length)
    remove_residues(chain, 0, cut)
    return -1


@inline_kernel
def _attach_tail(chain: LatticeChain, tail: np.ndarray, cut: int, rotation: int) -> bool:
    for residue in range(cut, len(tail)):
        bond = chain.rotations[rotation, get_direction(tail[residue - 1], tail[residue])]
        chain.sites[residue] = get_neighbor(chain.sites[residue - 1], bond)
        if get_residue(chain, chain.sites[residue]) != VACANT:
            return False
    return True
