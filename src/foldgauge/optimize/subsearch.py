"""Nested searches, restricted to a part of the budget or to the free variables."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from foldgauge.optimize.search import Population, Search, SearchTerminatedError

type Algorithm = Callable[[Search], Iterator[Population]]


def run_with_budget(
    search: Search, algorithm: Algorithm, budget: int
) -> Generator[Population, None, Search]:
    """Run `algorithm` for at most `budget` evaluations; return the nested search's state."""
    subsearch = _create_subsearch(search, search.evaluate_points, budget=budget)
    try:
        yield from algorithm(subsearch)
    except SearchTerminatedError as termination:
        if termination.search is not subsearch:
            raise
    return subsearch


def run_on_free_variables(search: Search, algorithm: Algorithm) -> Iterator[Population]:
    """Run `algorithm` without the variables that equal bounds fix, so that no width is zero."""
    is_free = search.lower < search.upper
    if is_free.all():
        yield from algorithm(search)
        return
    while not is_free.any():
        yield search.sample_population(1)

    def insert_fixed_variables(points: np.ndarray) -> np.ndarray:
        full_points = np.tile(search.lower, (len(points), 1))
        full_points[:, is_free] = points
        return full_points

    subsearch = _create_subsearch(
        search,
        lambda points: search.evaluate_points(insert_fixed_variables(points)),
        lower=search.lower[is_free],
        upper=search.upper[is_free],
        initial_points=search.initial_points[:, is_free],
    )
    for population in algorithm(subsearch):
        yield Population(insert_fixed_variables(population.points), population.values)


def _create_subsearch(
    search: Search, objective: Callable[[np.ndarray], np.ndarray], **changes: Any
) -> Search:
    """Create a nested search. `search` still counts evaluations and checks `target_value`."""
    return replace(
        search,
        objective=objective,
        vectorized=True,
        target_value=None,
        jit_objective=None,
        **changes,
    )
