"""Runs GRDE and DE with the same seeds on the functions of Yao, Liu & Lin."""

import itertools
import time
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from foldgauge.experiments.layout import (
    SeededParams,
    UniqueList,
    get_plot_paths,
    make_choice_validator,
)
from foldgauge.landscapes.functions import FUNCTIONS
from foldgauge.optimize import MIN_POPULATION, MethodName, minimize
from foldgauge.parallel import parallel_map
from foldgauge.records import Record


class GrdeParams(SeededParams):
    """The `grde` section of params.yaml."""

    functions: Literal["all"] | UniqueList[Annotated[str, make_choice_validator(FUNCTIONS)]]
    population: int = Field(ge=MIN_POPULATION)
    max_evaluations: PositiveInt
    acceptable_error: NonNegativeFloat
    acceptable_noisy_error: NonNegativeFloat


def experiment(params: GrdeParams) -> list[Record]:
    """Run every configured case, and return one record per case."""
    functions = list(FUNCTIONS) if params.functions == "all" else params.functions
    methods: list[MethodName] = ["de", "grde"]
    cases = itertools.product(functions, methods)
    return parallel_map(partial(_run_case, params), cases, label="grde")


def _run_case(params: GrdeParams, case: tuple[str, MethodName]) -> Record:
    name, method = case
    function = FUNCTIONS[name]
    tolerance = params.acceptable_noisy_error if function.noisy else params.acceptable_error
    start_time = time.perf_counter()
    results = [
        minimize(
            function.make_objective(seed),
            function.bounds,
            method=method,
            seed=seed,
            population=params.population,
            max_evaluations=params.max_evaluations,
            target=function.minimum + tolerance,
            vectorized=True,
        )
        for seed in params.seeds
    ]
    errors = [max(result.fun - function.minimum, 0.0) for result in results]
    evaluations = [result.nfev for result in results]
    return Record(
        kind="grde",
        name=f"grde/{name}/{method}",
        params=params.model_dump(exclude={"functions", "acceptable_noisy_error"})
        | {"function": name, "method": method, "acceptable_error": tolerance},
        metrics={
            "success_rate": np.mean([result.success for result in results]),
            "mean_error": np.mean(errors),
            "sd_error": np.std(errors),
            "mean_evaluations": np.mean(evaluations),
            "sd_evaluations": np.std(evaluations),
        },
        seconds={"runs": time.perf_counter() - start_time},
        details={"errors": errors, "evaluations": evaluations},
        plots=get_plot_paths("grde", "comparison"),
    )
