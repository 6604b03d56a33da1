"""Baselines of the spin-glass search: three from dwave-samplers, and parallel tempering.

Each takes (glass, dim) and a seed, and yields a `SearchProgress` after each batch.
"""

import itertools

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler, SteepestDescentSolver, TabuSampler
from numba import njit
from scipy.sparse import csr_array, triu

from foldgauge.landscapes.budget import SearchProgress
from foldgauge.landscapes.kernels import (
    accept_metropolis,
    create_rng_state,
    inline_kernel,
    sample_integer,
)
from foldgauge.landscapes.spinglass.annealing import fill_energies, run_sweeps
from foldgauge.landscapes.spinglass.simd import LANES

# By dimension, tuned on the development glasses. Temperatures are in the couplings' unit.
ANNEALING_BETAS = {2: (0.7, 4), 3: (1.2, 2.4)}
TEMPERING_RANGE = {2: (0.25, 1.0), 3: (0.44, 1.0)}
CLUSTER_MOVES = {2: True, 3: False}  # In 3-D, clusters percolate and the move has no effect.
SWEEPS_BETWEEN_SWAPS = {2: 3, 3: 8}
TABU_MILLISECONDS = 200
MAX_SPIN_UPDATES = 3 * 10**7  # per annealing run, which can't be aborted; under a second


def to_binary_quadratic_model(glass):
    matrix = csr_array((glass.couplings, glass.neighbors, glass.starts), (glass.size,) * 2)
    bonds = triu(matrix).tocoo()
    quadratic = (bonds.row, bonds.col, -bonds.data)
    return dimod.BQM.from_numpy_vectors(np.zeros(glass.size), quadratic, 0, "SPIN")


def run_annealing(instance, seed):
    """Anneal with doubling sweep counts, so that one count is near the optimum."""
    glass, dim = instance
    schedule = {"beta_range": ANNEALING_BETAS[dim], "beta_schedule_type": "linear"}
    longest = MAX_SPIN_UPDATES // glass.size
    calls = ({"num_sweeps": min(500 << step, longest)} | schedule for step in itertools.count())
    return _run_restarts(SimulatedAnnealingSampler(), glass, seed, calls)


def run_tabu_search(instance, seed):
    calls = itertools.repeat({"timeout": TABU_MILLISECONDS})
    return _run_restarts(TabuSampler(), instance[0], seed, calls)


def run_greedy_restarts(instance, seed):
    calls = itertools.repeat({"num_reads": 50, "large_sparse_opt": True})
    return _run_restarts(SteepestDescentSolver(), instance[0], seed, calls)


def _run_restarts(sampler, glass, seed, calls):
    rng, model = np.random.default_rng(seed), to_binary_quadratic_model(glass)
    yield SearchProgress(np.inf, np.ones(glass.size), 0)
    for step, settings in enumerate(calls, 1):
        samples = sampler.sample(model, seed=int(rng.integers(2**31)), **settings)
        best = samples.record[samples.record.energy.argmin()]
        yield SearchProgress(best.energy, best.sample[np.argsort(samples.variables)], step)


def run_parallel_tempering(instance, seed):
    """Run parallel tempering with isoenergetic cluster moves (Zhu, Ochoa & Katzgraber 2015).

    It uses foldgauge's vectorised sweep, with two sets of 16 temperatures.
    """
    glass, dim = instance
    rng = np.random.default_rng(seed)
    float32_glass = glass._replace(couplings=glass.couplings.astype(np.float32))
    spins = rng.choice(np.array([-1, 1], np.float32), (2, glass.size, LANES))
    ladder = np.geomspace(*TEMPERING_RANGE[dim], LANES)
    lanes, rng_state = np.tile(np.arange(LANES), (2, 1)), create_rng_state(rng)
    best, sweeps = np.append(spins[0, :, 0], np.inf), SWEEPS_BETWEEN_SWAPS[dim]
    for step in itertools.count():
        yield SearchProgress(best[-1], best[:-1].astype(np.int8), step)
        noise = rng.standard_exponential(4096, np.float32)
        _run_tempering_rounds(
            float32_glass, spins, ladder, lanes, noise, rng_state, best, sweeps, CLUSTER_MOVES[dim]
        )


@njit(error_model="numpy")
def _run_tempering_rounds(
    glass, spins, ladder, lanes, noise, rng_state, best, sweeps, cluster_moves
):
    """Run ten rounds. `lanes[copy, level]` is at `ladder[level]`; `best[-1]` is the best energy."""
    temperatures = np.empty((sweeps, LANES), np.float32)
    energies = np.empty(LANES, np.float32)  # Exact for integer couplings.
    queue = np.empty(spins.shape[1], np.int64)
    for round_index in range(10):
        for level in range(LANES if cluster_moves else 0):
            _flip_cluster(
                glass, spins[0, :, lanes[0, level]], spins[1, :, lanes[1, level]], queue, rng_state
            )
        for copy in range(2):
            for row in range(sweeps):
                for level in range(LANES):
                    temperatures[row, lanes[copy, level]] = ladder[level]
            run_sweeps(glass, spins[copy], temperatures, noise, rng_state)
            fill_energies(glass, spins[copy], energies)
            best_lane = energies.argmin()
            if energies[best_lane] < best[-1]:
                best[-1] = energies[best_lane]
                for spin in range(len(queue)):
                    best[spin] = spins[copy, spin, best_lane]
            for level in range(round_index % 2, LANES - 1, 2):
                cold, warm = lanes[copy, level], lanes[copy, level + 1]
                beta_difference = 1 / ladder[level] - 1 / ladder[level + 1]
                if accept_metropolis(
                    rng_state, energies[warm] - energies[cold], 1 / beta_difference
                ):
                    lanes[copy, level], lanes[copy, level + 1] = warm, cold


@inline_kernel
def _flip_cluster(glass, first, second, queue, rng_state):
    """Swap a connected set of spins on which two replicas differ, preserving their total energy."""
    differing = 0
    for spin in range(len(first)):
        differing += first[spin] != second[spin]
    if 2 * differing > len(first):  # A global flip preserves the energy and shrinks the clusters.
        differing = len(first) - differing
        for spin in range(len(first)):
            second[spin] = -second[spin]
    if differing == 0:
        return
    origin = sample_integer(rng_state, len(first))
    while first[origin] == second[origin]:
        origin = sample_integer(rng_state, len(first))
    queue[0], first[origin] = origin, -first[origin]
    visited, queued = 0, 1
    while visited < queued:
        spin = queue[visited]
        visited += 1
        for bond in range(glass.starts[spin], glass.starts[spin + 1]):
            neighbor = glass.neighbors[bond]
            if first[neighbor] != second[neighbor]:
                queue[queued], first[neighbor] = neighbor, -first[neighbor]
                queued += 1
    for member in range(queued):
        second[queue[member]] = -second[queue[member]]
