"""Runs each method on the objectives that params.yaml names by import path."""

import itertools
import time
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from foldgauge.errors import InputError
from foldgauge.experiments.layout import SeededParams, UniqueList, get_plot_paths, sample_history
from foldgauge.optimize import MethodName, minimize
from foldgauge.optimize.validation import validate_bounds
from foldgauge.parallel import parallel_map
from foldgauge.pipeline.params import Section
from foldgauge.records import Curve, Record


class ObjectiveProblem(Section):
    """An entry of `objectives.problems` in params.yaml."""

    function: str
    bounds: list[tuple[float, float]]
    dimension: Annotated[int, Field(ge=1, le=100_000)] | None = None
    vectorized: bool = False
    args: tuple[Any, ...] = ()
    minimum: float | None = None

    @model_validator(mode="after")
    def _validate_problem(self) -> Self:
        validate_bounds(self.bounds)
        if self.dimension and len(self.bounds) not in (1, self.dimension):
            raise ValueError(f"bounds must have 1 or {self.dimension} pairs, to match dimension")
        self.import_function()
        return self

    def import_function(self) -> Callable[..., Any]:
        """Return the objective, or raise InputError."""
        try:
            function = resolve_name(self.function)
        except Exception as error:  # Importing executes the user's module.
            raise InputError(f"cannot import {self.function}: {error!r}") from error
        if not callable(function):
            raise InputError(f"{self.function} is not callable; expected module:function")
        return function


class ObjectivesParams(SeededParams):
    """The `objectives` section of params.yaml."""

    seed: NonNegativeInt = 0
    runs: PositiveInt = 10
    methods: UniqueList[MethodName] = Field(default=["portfolio", "cmaes", "lshade", "de"])
    max_evaluations: PositiveInt = 20_000
    acceptable_error: NonNegativeFloat = 1e-8
    problems: dict[str, ObjectiveProblem] = Field(default={})


def experiment(params: ObjectivesParams) -> list[Record]:
    """Return one record per problem and method."""
    cases = itertools.product(params.problems, params.methods)
    return parallel_map(partial(_run_case, params), cases, label="objectives")


def _run_case(params: ObjectivesParams, case: tuple[str, MethodName]) -> Record:
    name, method = case
    problem, start_time = params.problems[name], time.perf_counter()
    search = partial(
        minimize,
        problem.import_function(),
        np.broadcast_to(problem.bounds, (problem.dimension or len(problem.bounds), 2)),
        method=method,
        max_evaluations=params.max_evaluations,
        vectorized=problem.vectorized,
        args=problem.args,
    )
    try:
        results = [search(seed=seed) for seed in params.seeds]
    except InputError as error:
        raise InputError(f"objectives.problems.{name}: {error}") from None
    # NaN ranks worst, as in `minimize`.
    histories = [np.where(np.isnan(run.history), np.inf, run.history) for run in results]
    values = np.array([history[-1, 1] for history in histories])
    steps, curves = sample_history(histories, params.max_evaluations)
    metrics = {"best": values.min(), "median": np.median(values), "worst": values.max()}
    if problem.minimum is not None:
        metrics["success_rate"] = np.mean(values <= problem.minimum + params.acceptable_error)
    return Record(
        kind="objective",
        name=f"objectives/{name}/{method}",
        params=params.model_dump(exclude={"problems", "methods"})
        | {"problem": name, "method": method, **problem.model_dump(mode="json")},
        metrics=metrics,
        seconds={"runs": time.perf_counter() - start_time},
        curves={"median": Curve(steps=steps, values=np.median(curves, axis=0).tolist())},
        details={"values": values.tolist(), "best_point": results[values.argmin()].x.tolist()},
        plots=get_plot_paths("objectives", "convergence"),
    )
