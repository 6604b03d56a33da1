"""An algorithm portfolio: runs five strategies, then allocates most of the budget to the best.

BFGS suits smooth functions, a small CMA-ES ill-conditioned or non-smooth valleys, line searches
separable functions, a large CMA-ES multimodal ones with global structure, and L-SHADE hybrids.
The constants were tuned on bbob instances 1 to 15 and on CEC 2013.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from math import inf

import numpy as np

from foldgauge.optimize import bfgs, cmaes, line_search, lshade
from foldgauge.optimize.search import Population, Search
from foldgauge.optimize.subsearch import run_on_free_variables, run_with_budget

# After the first round, the budget is allocated in these proportions, best strategy first.
BUDGET_WEIGHTS_BY_RANK = (1, 0.2, 0.05, 0.02, 0.02)
TIE_TOLERANCE = 1e-9  # relative; the earlier strategy ranks first in a tie
MAX_BUDGET_EXTENSION = 1.5  # A run's budget may grow by this factor to exhaust the total.
# Fractions of the budget: the limit per refinement of a new best point, and the reserve for the
# final refinement.
REFINEMENT_FRACTION, RESERVE_FRACTION = 0.1, 0.03
REFINEMENT_STEP = 1e-4  # relative to the widths of the bounds
START_MARGIN = 0.1  # relative distance of restart points from the bounds, as in Hansen (2009)
# A large CMA-ES converges in about BASE_GENERATIONS + GENERATIONS_PER_VARIABLE · D generations.
BASE_GENERATIONS, GENERATIONS_PER_VARIABLE = 100, 15
# Above this dimension, estimating a full matrix takes too much of the default budget.
MAX_MATRIX_DIMENSION = 100
# Evaluations per variable below which these strategies make no useful progress.
MIN_BFGS_BUDGET, MIN_LINE_SEARCH_BUDGET = 3, 500


@dataclass
class Strategy:
    """A strategy's generator `run(search, start, incumbent)` and its scheduling state."""

    run: Callable[..., Iterator[Population]]
    run_budget: int  # evaluations for its next run
    growth: int = 1  # multiplier of run_budget after each run
    evaluations: int = 0
    best_value: float = inf


def evolve_population(search: Search, size: int | None = None) -> Iterator[Population]:
    """Yield about once per `size` evaluations, because the strategies' steps differ in cost."""
    next_generation_at = generation_size = size or lshade.get_default_size(search)
    budget = search.budget
    if search.max_generations is not None:
        budget = min(budget, generation_size * (search.max_generations + 1))

    def run_portfolio(subspace: Search) -> Iterator[Population]:
        yield subspace.sample_population(generation_size)
        strategies = _create_strategies(subspace.dimension, budget, size)
        yield from _schedule_strategies(subspace, strategies, budget)
        yield from _refine_final_point(subspace, budget)

    for population in run_on_free_variables(search, run_portfolio):
        if search.evaluations >= next_generation_at:
            next_generation_at += generation_size
            yield population


def _create_strategies(dimension: int, budget: int, size: int | None) -> list[Strategy]:
    """Return the applicable strategies in first-round order, with their initial budgets."""

    def allocate_budget(fraction: float, min_per_variable: int) -> int:
        return max(int(fraction * budget), min_per_variable * dimension)

    has_matrices = dimension <= MAX_MATRIX_DIMENSION
    has_gradients = dimension <= min(bfgs.MAX_DIMENSION, budget / MIN_BFGS_BUDGET)
    has_line_budget = budget >= MIN_LINE_SEARCH_BUDGET * dimension
    candidates = [
        (Strategy(_run_multistart_bfgs, allocate_budget(0.03, 150)), has_gradients),
        (Strategy(_run_small_cmaes, allocate_budget(0.15, 300), growth=4), has_matrices),
        (Strategy(_run_line_searches, allocate_budget(0.1, 300)), has_line_budget),
        (Strategy(_run_large_cmaes, allocate_budget(0.15, 300), growth=4), has_matrices),
        (Strategy(partial(_run_lshade, size=size), allocate_budget(0.08, 100), growth=10), True),
    ]
    return [strategy for strategy, is_applicable in candidates if is_applicable]


def _schedule_strategies(
    search: Search, strategies: list[Strategy], budget: int
) -> Iterator[Population]:
    initial_best, refined_value = search.best_point, inf
    for run_index in count():
        available = int((1 - RESERVE_FRACTION) * budget) - search.evaluations
        if available <= 0:
            return
        is_first_round, incumbent = run_index < len(strategies), search.best_value
        if not is_first_round and incumbent + TIE_TOLERANCE * abs(incumbent) < refined_value:
            run_budget = min(available, 1 + int(REFINEMENT_FRACTION * budget))
            refiner = _create_refiner(search.best_point)
            subsearch = yield from run_with_budget(search, refiner, run_budget)
            # A run that terminated early may be incomplete, so repeat it if it improved.
            refined_value = incumbent if subsearch.remaining else search.best_value
            continue
        strategy = strategies[run_index] if is_first_round else _select_strategy(strategies)
        # The first two strategies start at the best initial point, which may be `x0`.
        start = initial_best if run_index < 2 else _sample_interior_point(search)
        is_last_run = MAX_BUDGET_EXTENSION * strategy.run_budget > available
        run_budget = available if is_last_run else strategy.run_budget
        run = partial(strategy.run, start=start, incumbent=incumbent)
        subsearch = yield from run_with_budget(search, run, run_budget)
        strategy.evaluations += subsearch.evaluations
        strategy.best_value = min(strategy.best_value, subsearch.best_value)
        strategy.run_budget = min(strategy.growth * strategy.run_budget, budget)


def _refine_final_point(search: Search, budget: int) -> Iterator[Population]:
    run_budget = max(1, (budget - search.evaluations) // 2)
    yield from run_with_budget(search, partial(_sweep_axes, start=search.best_point), run_budget)
    while True:
        yield from _create_refiner(search.best_point)(search)


def _select_strategy(strategies: list[Strategy]) -> Strategy:
    """Return the strategy with the fewest evaluations relative to its rank's weight."""
    best_value = min(strategy.best_value for strategy in strategies)
    tie_value = best_value + TIE_TOLERANCE * abs(best_value)
    ranked = sorted(strategies, key=lambda strategy: max(strategy.best_value, tie_value))
    evaluations = np.array([strategy.evaluations for strategy in ranked])
    return ranked[np.argmin(evaluations / BUDGET_WEIGHTS_BY_RANK[: len(ranked)])]


def _sample_interior_point(search: Search) -> np.ndarray:
    fractions = search.rng.uniform(START_MARGIN, 1 - START_MARGIN, search.dimension)
    return search.clip_points(search.lower + fractions * search.widths)


def _create_refiner(start: np.ndarray) -> Callable[[Search], Iterator[Population]]:
    if len(start) > MAX_MATRIX_DIMENSION:
        return partial(_run_line_searches, start=start, incumbent=inf)
    size = cmaes.get_default_size(len(start))
    return partial(cmaes.run_until_converged, start=start, step=REFINEMENT_STEP, size=size)


def _run_multistart_bfgs(
    search: Search, start: np.ndarray, incumbent: float
) -> Iterator[Population]:
    """Restart BFGS from random points while a third of the budget remains."""
    while search.remaining >= search.budget / 3:
        yield (initial := search.evaluate_population(start[np.newaxis]))
        yield from bfgs.run_descent(search, initial, min(search.best_value, incumbent))
        start = search.sample_uniform(1)[0]


def _run_small_cmaes(search: Search, start: np.ndarray, incumbent: float) -> Iterator[Population]:
    size = cmaes.get_default_size(search.dimension)
    return cmaes.run_until_converged(search, start, cmaes.INITIAL_STEP, size, incumbent)


def _run_large_cmaes(search: Search, start: np.ndarray, incumbent: float) -> Iterator[Population]:
    """Run CMA-ES with the largest population that can converge within the budget."""
    default_size = cmaes.get_default_size(search.dimension)
    size = search.budget // (BASE_GENERATIONS + GENERATIONS_PER_VARIABLE * search.dimension)
    size = min(max(size, default_size), default_size << cmaes.MAX_DOUBLINGS)
    return cmaes.run_until_converged(search, start, cmaes.INITIAL_STEP, size, incumbent)


def _sweep_axes(search: Search, start: np.ndarray) -> Iterator[Population]:
    yield search.evaluate_population(start[np.newaxis])
    yield from line_search.sweep_directions(search)


def _run_line_searches(search: Search, start: np.ndarray, incumbent: float) -> Iterator[Population]:
    """Search the axes, then any separating directions, and then run BFGS."""
    yield from _sweep_axes(search, start)
    if 1 < search.dimension <= MAX_MATRIX_DIMENSION:
        directions = yield from line_search.find_separating_directions(search)
        yield from line_search.sweep_directions(search, directions)
    if search.dimension <= bfgs.MAX_DIMENSION:
        best = Population(search.best_point[np.newaxis], np.array([search.best_value]))
        yield from bfgs.run_descent(search, best, incumbent)


def _run_lshade(search: Search, size: int | None, **_unused: object) -> Iterator[Population]:
    return lshade.evolve_population(search, size)
