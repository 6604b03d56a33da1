"""`minimize`: validates the arguments, runs a method and builds the result."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from foldgauge.errors import LimitExceededError, require_choice
from foldgauge.optimize import (
    bee_colony,
    cmaes,
    de,
    ga,
    grde,
    jade,
    jde,
    lshade,
    obde,
    portfolio,
    pso,
    sade,
)
from foldgauge.optimize.de_jit import get_jit_objective
from foldgauge.optimize.search import TARGET_REACHED, Population, Search, SearchTerminatedError
from foldgauge.optimize.validation import (
    Seed,
    create_rng,
    validate_bounds,
    validate_count,
    validate_options,
    validate_target,
    validate_x0,
)

type MethodName = Literal[
    "de", "jde", "jade", "sade", "obde", "grde", "ga", "pso", "abc", "lshade", "cmaes", "portfolio"
]
# Each generator yields the initial population, and then every generation.
METHODS: dict[str, Callable[..., Iterator[Population]]] = {
    "de": de.evolve_population,
    "jde": jde.evolve_population,
    "jade": jade.evolve_population,
    "sade": sade.evolve_population,
    "obde": obde.evolve_population,
    "grde": grde.evolve_population,
    "ga": ga.evolve_population,
    "pso": pso.evolve_population,
    "abc": bee_colony.evolve_population,
    "lshade": lshade.evolve_population,
    "cmaes": cmaes.evolve_population,
    "portfolio": portfolio.evolve_population,
}
DEFAULT_METHOD: MethodName = "portfolio"
MIN_POPULATION = 6  # valid for every method: sade needs five donors, and the others three
EVALUATIONS_PER_DIMENSION = 10_000
MAX_ELEMENTS = 10**8  # population × D; 800 MB per copy

type Callback = Callable[[OptimizeResult], bool | None]


def minimize(
    fun: Callable[..., ArrayLike],
    bounds: ArrayLike | Bounds,
    *,
    method: MethodName = DEFAULT_METHOD,
    seed: Seed = None,
    max_evaluations: int | None = None,
    population: int | None = None,
    vectorized: bool = False,
    target: float | None = None,
    callback: Callback | None = None,
    max_generations: int | None = None,
    x0: ArrayLike | None = None,
    args: tuple[object, ...] = (),
    options: Mapping[str, float] | None = None,
) -> OptimizeResult:
    """Search for the global minimum of `fun` within `bounds`. NaN ranks worst.

    Parameters
    ----------
    fun : callable
        Maps a point of shape (D,) to a number. If `vectorized`, maps (count, D) to `count`
        numbers; `count` varies between calls. If it is compiled by Numba and there is no
        callback, `de` runs entirely in compiled code.
    bounds : array_like of shape (D, 2) or scipy.optimize.Bounds
        A (low, high) pair for each variable.
    method : str
        A key of `METHODS`. The default tries five strategies, and allocates most of the budget
        to the best.
    seed : int, SeedSequence or Generator, optional
        Determines the sequence of points. None uses fresh entropy.
    max_evaluations : int, optional
        The budget, never exceeded; 10,000·D by default. `portfolio` and `lshade` derive their
        schedule from it.
    population : int, optional
        The method's published size by default. For `portfolio`, the size of the initial
        population and the number of evaluations per generation.
    vectorized : bool
        Whether `fun` takes a batch of points, which is much faster.
    target : float, optional
        Stop at the first value of `fun` that is at most `target`.
    callback : callable, optional
        Called on the initial population and after each generation, with `x`, `fun`, `nfev`,
        `nit`, `population` and `population_energies`. Return True or raise StopIteration to stop.
    max_generations : int, optional
        An additional limit.
    x0 : array_like of shape (D,) or (count, D), optional
        Points to include in the initial population.
    args : tuple
        Extra arguments of `fun`.
    options : mapping, optional
        Method-specific options, such as `{"scale": 0.7}` for `de`.

    Returns
    -------
    scipy.optimize.OptimizeResult
        `x`, `fun`, `nfev`, `nit`, `success`, `message`, and `history`, with one row
        (evaluations, best value) per generation.

    Raises
    ------
    InputError
        If an argument is invalid, or `fun` returns the wrong shape or type.
    LimitExceededError
        If `population` × D exceeds 10⁸, or D exceeds 5,000 for `cmaes`.

    Examples
    --------
    >>> def sphere(points):
    ...     return ((points - 1) ** 2).sum(axis=1)
    >>> result = minimize(sphere, [(-5, 5)] * 3, seed=0, vectorized=True, target=1e-10)
    >>> result.x.round(3), result.success
    (array([1., 1., 1.]), True)
    """
    name = str(method).lower()
    require_choice("method", name, METHODS)
    evolve_population, min_population = METHODS[name], MIN_POPULATION if name == "sade" else 4
    kwargs = validate_options(name, evolve_population, options or {})
    lower, upper = validate_bounds(bounds)
    if max_evaluations is None:
        max_evaluations = EVALUATIONS_PER_DIMENSION * len(lower)
    if max_generations is not None:
        max_generations = validate_count("max_generations", max_generations, 0)
    if population is not None:
        kwargs["size"] = validate_count(f"The population of {name}", population, min_population)
        if population * len(lower) > MAX_ELEMENTS:
            raise LimitExceededError(f"population × variables must be at most {MAX_ELEMENTS:,}.")
    search = Search(
        objective=(lambda x: fun(x, *args)) if args else fun,
        vectorized=vectorized,
        lower=lower,
        upper=upper,
        initial_points=validate_x0(x0, lower, upper),
        budget=validate_count("max_evaluations", max_evaluations, 1),
        target_value=validate_target(target),
        rng=create_rng(seed),
        jit_objective=get_jit_objective(fun, args) if callback is None else None,
        max_generations=max_generations,
    )
    return _run_generations(search, evolve_population(search, **kwargs), callback)


def _run_generations(
    search: Search, generations: Iterator[Population], callback: Callback | None
) -> OptimizeResult:
    message = "max_generations was reached."
    try:
        for population in generations:
            search.record_generation()
            if callback is not None and _invoke_callback(callback, search, population):
                message = "The callback stopped the search."
                break
            if search.generation == search.max_generations:
                break
    except SearchTerminatedError as termination:
        message = str(termination)
        if not search.history or search.history[-2] < search.evaluations:
            search.record_generation()
    has_finite_value = search.best_value < np.inf
    return _build_result(
        search,
        success=has_finite_value and (search.target_value is None or message == TARGET_REACHED),
        message=message if has_finite_value else "The objective never returned a finite value.",
        history=np.array(search.history).reshape(-1, 2),
    )


def _invoke_callback(callback: Callback, search: Search, population: Population) -> bool:
    """Call `callback` and return whether it requests termination."""
    state = _build_result(
        search, population=population.points.copy(), population_energies=population.values.copy()
    )
    try:
        return bool(callback(state))
    except StopIteration:
        return True


def _build_result(search: Search, **fields: object) -> OptimizeResult:
    return OptimizeResult(
        x=search.best_point.copy(),
        fun=search.best_value,
        nfev=search.evaluations,
        nit=search.generation,
        **fields,
    )
