"""CMA-ES: adapts the mean, step size and covariance of a normal sampling distribution.

Hansen, "The CMA evolution strategy: a tutorial", arXiv:1604.00772 (2016), with the negative weights
and the constants of its Table 1. The covariance's Cholesky factor replaces its square root, as
in Krause, Arbonès & Igel (NeurIPS 2016). Each restart doubles the population, as in Auger & Hansen
(CEC 2005). Step sizes are relative to the widths of the bounds.
"""

from collections import deque
from collections.abc import Iterator
from itertools import count
from math import exp, inf, log, sqrt
from statistics import median_low
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf

from foldgauge.errors import LimitExceededError
from foldgauge.jit import compile_kernel
from foldgauge.optimize.search import Population, Search, has_converged
from foldgauge.optimize.subsearch import run_on_free_variables

INITIAL_STEP = 0.2  # Hansen's (2009) choice for bbob
# The next five constants were tuned on bbob instances 1 to 15.
MAX_STEP = 0.4
# A wide distribution may never converge on a multimodal function. A stall is a window in which the
# median improves by less than STALL_THRESHOLD of its distance from the minimum. It caps the step
# at STALL_DECAY of its value; progress raises the cap. MAX_STALLS in a row end the run.
STALL_THRESHOLD, STALL_DECAY, MAX_STALLS = 0.1, 0.5, 12
# An infeasible point is evaluated at its projection onto the bounds. A violation of one standard
# deviation adds BOUND_PENALTY · size / D to its rank. Reflection would distort narrow valleys.
BOUND_PENALTY = 2.0
MAX_DIMENSION = 5_000  # The covariance then takes 200 MB per copy.
MAX_DOUBLINGS = 9  # of the default population size, as in Hansen (2009)


class StrategyParameters(NamedTuple):
    """The tutorial's μ_eff, c_σ, d_σ, c_c, c_1 and c_μ."""

    mu_eff: float
    step_path: float
    damping: float
    covariance_path: float
    rank_one: float
    rank_mu: float


def evolve_population(
    search: Search, size: int | None = None, *, step: float = INITIAL_STEP
) -> Iterator[Population]:
    """Yield the offspring of each generation. `step` is the initial step size."""
    if search.dimension > MAX_DIMENSION:
        raise LimitExceededError(f"cmaes takes at most {MAX_DIMENSION:,} variables.")
    return run_on_free_variables(search, lambda subspace: _run_with_restarts(subspace, size, step))


def get_default_size(dimension: int) -> int:
    """Return the tutorial's population size λ."""
    return 4 + int(3 * log(dimension))


def _run_with_restarts(search: Search, size: int | None, step: float) -> Iterator[Population]:
    base_size = get_default_size(search.dimension)
    restart_size = size = size or base_size
    while True:
        initial = search.sample_population(size)
        yield initial
        yield from run_until_converged(search, initial.select_best(1).points[0], step, restart_size)
        restart_size = max(
            size, min(2 * restart_size, base_size << MAX_DOUBLINGS, search.remaining)
        )


def run_until_converged(
    search: Search, start: np.ndarray, step: float, size: int, incumbent: float = inf
) -> Iterator[Population]:
    """Run until convergence, repeated stalls, or until the value `incumbent` is unreachable."""
    dimension, widths = search.dimension, search.widths
    weights, rates = _compute_weights_and_rates(dimension, size)
    mean, paths = start.copy(), np.zeros((2, dimension))
    covariance, factor = np.eye(dimension), np.eye(dimension)
    # Refactorise when the covariance may have changed by a few per cent.
    factorization_interval = max(1, int(0.5 / (dimension * (rates.rank_one + rates.rank_mu))))
    history = _ValueHistory(window=10 + 30 * dimension // size)  # as in the tutorial
    max_step, stall_count, rates_tuple = MAX_STEP, 0, tuple(rates)
    for generation in count(1):
        normals = search.rng.standard_normal((size, dimension))
        offsets, points, violations = _sample_offspring(
            normals, factor, covariance, mean, step, search.lower, search.upper
        )
        offspring = search.evaluate_population(points)
        yield offspring
        ranking = offspring.values.argsort(kind="stable")
        history.minima.append(offspring.values.item(ranking[0]))
        history.medians.append(offspring.values.item(ranking[size // 2]))
        if generation % history.window == 0 and generation > history.window:
            stalled = history.has_stalled()
            max_step = STALL_DECAY * step if stalled else min(max_step / STALL_DECAY, MAX_STEP)
            stall_count = stall_count + 1 if stalled else 0
        if stall_count == MAX_STALLS or history.is_converged(incumbent):
            return
        if np.count_nonzero(violations):
            penalties = BOUND_PENALTY * size / dimension * violations
            ranking = (ranking.argsort() + penalties).argsort(kind="stable")
        samples = normals, offsets, ranking
        step *= _update_distribution(
            mean, step * widths, covariance, paths, samples, weights, rates_tuple, generation
        )
        if generation % factorization_interval == 0:
            step *= _normalize_covariance(covariance, paths)
            cholesky, failed = dpotrf(covariance.T, lower=True)
            if failed:
                return
            factor = cholesky.T
        step = min(step, max_step)


class _ValueHistory:
    """The minimum and median objective values of recent generations."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.minima: deque[float] = deque(maxlen=window)
        self.medians: deque[float] = deque(maxlen=2 * window)

    def is_converged(self, incumbent: float) -> bool:
        if len(self.minima) < self.window:
            return False
        best = min(self.minima)
        return has_converged(max(*self.minima, self.medians[-1]) - best, best, incumbent)

    def has_stalled(self) -> bool:
        """Return whether the median improved too little between the last two windows."""
        medians = list(self.medians)
        previous, current = median_low(medians[: self.window]), median_low(medians[self.window :])
        return not previous - current > STALL_THRESHOLD * (current - min(self.minima))


def _compute_weights_and_rates(dimension: int, size: int) -> tuple[np.ndarray, StrategyParameters]:
    """Return the recombination weights by rank (negative for the worse half) and the rates."""
    weights = log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    positive, negative = weights[: size // 2], weights[size // 2 :]
    mu_eff, mu_eff_minus = (float(half.sum() ** 2 / (half @ half)) for half in (positive, negative))
    step_path = (mu_eff + 2) / (dimension + mu_eff + 5)
    rank_one = 2 / ((dimension + 1.3) ** 2 + mu_eff)
    rank_mu = min(1 - rank_one, 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((dimension + 2) ** 2 + mu_eff))
    alpha_posdef = (1 - rank_one - rank_mu) / (dimension * rank_mu)
    positive /= positive.sum()
    alpha = min(1 + rank_one / rank_mu, 1 + 2 * mu_eff_minus / (mu_eff + 2), alpha_posdef)
    negative *= alpha / -negative.sum()
    return weights, StrategyParameters(
        mu_eff=mu_eff,
        step_path=step_path,
        damping=1 + 2 * max(0, sqrt((mu_eff - 1) / (dimension + 1)) - 1) + step_path,
        covariance_path=(4 + mu_eff / dimension) / (dimension + 4 + 2 * mu_eff / dimension),
        rank_one=rank_one,
        rank_mu=rank_mu,
    )


@compile_kernel(error_model="numpy")
def _sample_offspring(
    normals: np.ndarray,
    factor: np.ndarray,
    covariance: np.ndarray,
    mean: np.ndarray,
    step: float,
    lower: np.ndarray,
    upper: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the offsets from the mean, the clipped points, and the squared violations in σ."""
    offsets = normals @ factor
    points, violations = np.empty(offsets.shape), np.zeros(len(offsets))
    for member in range(len(offsets)):
        for axis in range(len(mean)):
            axis_step = step * (upper[axis] - lower[axis])
            coordinate = mean[axis] + axis_step * offsets[member, axis]
            points[member, axis] = clipped = min(max(coordinate, lower[axis]), upper[axis])
            if clipped != coordinate:
                excess = (coordinate - clipped) / axis_step
                violations[member] += excess**2 / covariance[axis, axis]
    return offsets, points, violations


@compile_kernel()
def _update_distribution(
    mean: np.ndarray,
    steps: np.ndarray,
    covariance: np.ndarray,
    paths: np.ndarray,
    samples: tuple[np.ndarray, np.ndarray, np.ndarray],
    weights: np.ndarray,
    rates: tuple[float, ...],
    generation: int,
) -> float:
    """Update the mean, paths and covariance in place; return the step size multiplier."""
    mu_eff, step_rate, damping, covariance_rate, rank_one, rank_mu = rates
    normals, offsets, ranking = samples
    size, dimension = offsets.shape
    mean_normal, mean_offset = np.zeros(dimension), np.zeros(dimension)
    weighted = np.empty(offsets.shape)
    for rank in range(size):
        member, weight, squared_norm = ranking[rank], weights[rank], 0.0
        for axis in range(dimension):
            squared_norm += normals[member, axis] ** 2
            mean_normal[axis] += max(weight, 0.0) * normals[member, axis]
            mean_offset[axis] += max(weight, 0.0) * offsets[member, axis]
        if weight < 0:
            weight *= dimension / squared_norm
        for axis in range(dimension):
            weighted[member, axis] = weight * offsets[member, axis]
    step_path, covariance_path, squared_norm = paths[0], paths[1], 0.0
    for axis in range(dimension):
        mean[axis] += steps[axis] * mean_offset[axis]
        step_path[axis] *= 1 - step_rate
        step_path[axis] += sqrt(step_rate * (2 - step_rate) * mu_eff) * mean_normal[axis]
        squared_norm += step_path[axis] ** 2
    expected_norm = sqrt(dimension) * (1 - 1 / (4 * dimension) + 1 / (21 * dimension**2))
    length = sqrt(squared_norm) / expected_norm
    # Suspend the update of the covariance path while the step size is far too small.
    h_sigma = length / sqrt(1 - (1 - step_rate) ** (2.0 * generation)) < 1.4 + 2 / (dimension + 1)
    variance = covariance_rate * (2 - covariance_rate)
    for axis in range(dimension):
        covariance_path[axis] *= 1 - covariance_rate
        covariance_path[axis] += h_sigma * sqrt(variance * mu_eff) * mean_offset[axis]
    decay = 1 - rank_one * (1 - (not h_sigma) * variance) - rank_mu * weights.sum()
    scatter = weighted.T @ offsets
    for row in range(dimension):
        for column in range(dimension):
            covariance[row, column] = (
                decay * covariance[row, column]
                + rank_one * covariance_path[row] * covariance_path[column]
                + rank_mu * scatter[row, column]
            )
    return exp(min(1.0, step_rate / damping * (length - 1)))


@compile_kernel()
def _normalize_covariance(covariance: np.ndarray, paths: np.ndarray) -> float:
    """Scale the maximum variance to 1 to avoid underflow; return the step size multiplier."""
    max_variance = 1e-300
    for axis in range(len(covariance)):
        max_variance = max(max_variance, covariance[axis, axis])
    for row in range(len(covariance)):
        paths[1, row] /= sqrt(max_variance)
        for column in range(len(covariance)):
            covariance[row, column] /= max_variance
    return sqrt(max_variance)
