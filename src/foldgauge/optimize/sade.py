"""SaDE: four mutation strategies, selected in proportion to their recent success rates.

Qin, Huang & Suganthan, "Differential evolution algorithm with strategy adaptation for global
numerical optimization", IEEE Transactions on Evolutionary Computation 13 (2009).
"""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from foldgauge.jit import compile_kernel
from foldgauge.optimize.operators import (
    RESAMPLE,
    apply_crossover,
    generate_mutants,
    repair_bounds,
    sample_donors,
    select_survivors,
)
from foldgauge.optimize.search import Population, Search

RAND_1, RAND_TO_BEST_2, RAND_2, CURRENT_TO_RAND = STRATEGIES = range(4)
LEARNING_PERIOD = 50  # generations
MIN_SUCCESS_RATE = 0.01  # keeps a failing strategy in use
SCALE_MEAN, SCALE_STD = 0.5, 0.3
RATE_STD = 0.1

# Donor indices per strategy: 0 to 4 are random other members. Shorter formulas are padded with
# the difference of a point with itself.
_SELF, _BEST = 5, 6
_DONORS = np.array(
    [
        [0, 1, 2, _SELF, _SELF, _SELF, _SELF],
        [_SELF, _BEST, _SELF, 0, 1, 2, 3],
        [0, 1, 2, 3, 4, _SELF, _SELF],
        [_SELF, 0, _SELF, 1, 2, _SELF, _SELF],
    ]
)


def evolve_population(search: Search, size: int = 50) -> Iterator[Population]:
    """Yield each generation, adapting the strategy weights and CR after the learning period."""
    population = search.sample_population(size)
    weights, rate_centers = np.ones(len(STRATEGIES)), np.full(len(STRATEGIES), 0.5)
    # Ring buffers of the strategies used, and of their CR if the trial survived, else -1.
    strategy_history = np.zeros((LEARNING_PERIOD, size), dtype=np.int64)
    rate_history = np.zeros((LEARNING_PERIOD, size))
    for generation in itertools.count():
        yield population
        if generation >= LEARNING_PERIOD:
            _adapt_parameters(strategy_history.ravel(), rate_history.ravel(), weights, rate_centers)
        strategies = _assign_strategies(search.rng, weights, size)
        rates = _sample_rates(search.rng, rate_centers, strategies)
        trials = _generate_trials(search, population, strategies, rates)
        points, values = population.points, population.values
        repair_bounds(trials, points, search.lower, search.upper, RESAMPLE, search.rng_state)
        improvements = select_survivors(points, values, trials, search.evaluate_points(trials))
        strategy_history[generation % LEARNING_PERIOD] = strategies
        rate_history[generation % LEARNING_PERIOD] = np.where(improvements >= 0, rates, -1.0)


def _assign_strategies(rng: np.random.Generator, weights: np.ndarray, size: int) -> np.ndarray:
    """Assign a strategy to each member by stochastic universal sampling."""
    cumulative_weights = weights.cumsum()
    pointers = (rng.permutation(size) + rng.random()) * (cumulative_weights[-1] / size)
    return cumulative_weights[:-1].searchsorted(pointers)


def _sample_rates(
    rng: np.random.Generator, centers: np.ndarray, strategies: np.ndarray
) -> np.ndarray:
    """Sample CR from a normal truncated to [0, 1]; inversion equals the paper's rejection."""
    low, high = ndtr(-centers / RATE_STD)[strategies], ndtr((1 - centers) / RATE_STD)[strategies]
    return centers[strategies] + RATE_STD * ndtri(low + (high - low) * rng.random(len(strategies)))


def _generate_trials(
    search: Search, population: Population, strategies: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    size = len(population)
    members = np.arange(size)
    candidates = np.empty((_BEST + 1, size), dtype=np.int64)
    candidates[:_SELF] = sample_donors(size, _SELF, 0, search.rng_state)
    candidates[_SELF], candidates[_BEST] = members, population.values.argmin()
    donors = candidates.take(_DONORS.T.take(strategies, axis=1) * size + members)

    # current-to-rand/1 scales its first difference by a uniform K, and has no crossover.
    skips_crossover = strategies == CURRENT_TO_RAND
    scale = search.rng.normal(SCALE_MEAN, SCALE_STD, size)
    scales = np.array((np.where(skips_crossover, search.rng.random(size), scale), scale, scale))
    trials = generate_mutants(population.points, donors, scales)
    apply_crossover(
        trials, population.points, np.where(skips_crossover, 1.0, rates), search.rng_state
    )
    return trials


def _adapt_parameters(
    strategies: np.ndarray, rate_history: np.ndarray, weights: np.ndarray, rate_centers: np.ndarray
) -> None:
    """Set each strategy's weight to its success rate, and its CR to the median successful CR."""
    successful_rates, success_counts, trial_counts = _count_successes(strategies, rate_history)
    weights[:] = success_counts / np.maximum(trial_counts, 1) + MIN_SUCCESS_RATE
    for strategy, count in enumerate(success_counts.tolist()):
        if count:
            rates = successful_rates[strategy, :count]
            rates.sort()
            rate_centers[strategy] = (rates[(count - 1) // 2] + rates[count // 2]) / 2


@compile_kernel()
def _count_successes(strategies: np.ndarray, rate_history: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return, per strategy, the left-aligned successful CRs, their count and the trial count."""
    successful_rates = np.empty((len(_DONORS), len(strategies)))
    success_counts = np.zeros(len(_DONORS), np.int64)
    trial_counts = np.zeros(len(_DONORS), np.int64)
    for trial in range(len(strategies)):
        strategy = strategies[trial]
        successful_rates[strategy, success_counts[strategy]] = rate_history[trial]
        success_counts[strategy] += rate_history[trial] >= 0
        trial_counts[strategy] += 1
    return successful_rates, success_counts, trial_counts
