"""Tracks seven diversity measures during DE runs, and their sensitivity to outliers."""

import itertools
import time
from functools import partial
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.optimize import OptimizeResult

from foldgauge.experiments.layout import (
    SeededParams,
    UniqueList,
    get_plot_paths,
    make_choice_validator,
)
from foldgauge.landscapes.diversity import Diversity, inject_outliers, measure_diversity
from foldgauge.landscapes.functions import FUNCTIONS, make_cube_bounds
from foldgauge.optimize import MIN_POPULATION, minimize
from foldgauge.parallel import parallel_map
from foldgauge.pipeline.params import Section
from foldgauge.records import Curve, Record

_CURVE_POINTS = 100

# Functions whose minimum is zero in any dimension.
_SCALABLE_FUNCTIONS = [name for name, function in FUNCTIONS.items() if function.minimum == 0]
# Coherence tracks members across generations, so it requires a constant population size.
type FixedSizeMethod = Literal["de", "jde", "jade", "obde", "sade", "pso"]
type ScalableFunction = Annotated[str, make_choice_validator(_SCALABLE_FUNCTIONS)]


class FunctionParams(Section):
    """The bounds and the success threshold of one test function."""

    half_width: PositiveFloat
    acceptable_error: NonNegativeFloat


class OutlierParams(Section):
    """The `diversity.outliers` section of params.yaml."""

    generation: PositiveInt
    shares: UniqueList[Annotated[float, Field(gt=0, le=0.5)]]
    radii: PositiveFloat


class DiversityParams(SeededParams):
    """The `diversity` section of params.yaml."""

    methods: UniqueList[FixedSizeMethod]
    functions: dict[ScalableFunction, FunctionParams] = Field(min_length=1)
    dimension: int = Field(ge=2)
    population: int = Field(ge=MIN_POPULATION)
    generations: PositiveInt
    outliers: OutlierParams


class DiversityRun(NamedTuple):
    """The result and the diversity measures of one run."""

    result: OptimizeResult
    trace: pd.DataFrame
    """The measures and the error, by generation."""
    outlier_ratios: pd.DataFrame
    """Each measure's ratio with and without outliers, by fraction; empty if the run ended early."""


def experiment(params: DiversityParams) -> list[Record]:
    """Run every configured case, and return one record per case."""
    cases = itertools.product(params.functions, params.methods)
    return parallel_map(partial(_run_case, params), cases, label="diversity")


def _run_case(params: DiversityParams, case: tuple[str, FixedSizeMethod]) -> Record:
    function, method = case
    start_time = time.perf_counter()
    runs = [_trace_run(params, function, method, seed) for seed in params.seeds]
    ratios = pd.concat(run.outlier_ratios for run in runs).groupby(level=0).median()
    return Record(
        kind="diversity",
        name=f"diversity/{function}/{method}",
        params=params.model_dump(exclude={"functions", "methods"})
        | {"function": function, "method": method, **params.functions[function].model_dump()},
        metrics={
            "success_rate": np.mean([run.result.success for run in runs]),
            "median_error": np.median([run.result.fun for run in runs]),
            "mean_evaluations": np.mean([run.result.nfev for run in runs]),
        },
        seconds={"runs": time.perf_counter() - start_time},
        curves=_compute_median_curves([run.trace for run in runs]),
        details={"outlier_ratios": ratios.reset_index(names="share").to_dict("records")},
        plots=get_plot_paths("diversity", function),
    )


def _trace_run(
    params: DiversityParams, function: str, method: FixedSizeMethod, seed: int
) -> DiversityRun:
    rows: dict[int, tuple[float, ...]] = {}
    ratios: dict[float, np.ndarray] = {}
    previous = np.empty(0)

    def record_generation(state: OptimizeResult) -> None:
        nonlocal previous
        if state.nit > 0:
            rows[state.nit] = (*measure_diversity(state.population, previous), state.fun)
        if state.nit == params.outliers.generation:
            rng, baseline = np.random.default_rng(seed), rows[state.nit][:-1]
            for fraction in params.outliers.shares:
                count = max(1, round(fraction * len(state.population)))
                perturbed = inject_outliers(state.population, count, params.outliers.radii, rng)
                ratios[fraction] = np.divide(measure_diversity(perturbed, previous), baseline)
        previous = state.population

    problem = params.functions[function]
    result = minimize(
        FUNCTIONS[function].make_objective(seed),
        make_cube_bounds(problem.half_width, params.dimension),
        method=method,
        seed=seed,
        population=params.population,
        max_generations=params.generations,
        # Never binding: a generation costs at most two populations, even with opposition.
        max_evaluations=2 * params.population * (params.generations + 1),
        target=problem.acceptable_error,
        vectorized=True,
        callback=record_generation,
    )
    measures = list(Diversity._fields)
    return DiversityRun(
        result,
        pd.DataFrame(list(rows.values()), list(rows), [*measures, "error"], dtype=float),
        pd.DataFrame(list(ratios.values()), list(ratios), measures, dtype=float),
    )


def _compute_median_curves(traces: list[pd.DataFrame]) -> dict[str, Curve]:
    """Return medians until half the runs have ended. A completed run repeats its last values."""
    median_length = int(np.median([len(trace) for trace in traces]))
    generations = range(1, median_length + 1, 1 + median_length // _CURVE_POINTS)
    samples = pd.concat(trace.reindex(generations, method="ffill") for trace in traces)
    medians = samples.groupby(level=0).median()
    return {
        name: Curve(steps=column.dropna().index.tolist(), values=column.dropna().tolist())
        for name, column in medians.items()
    }
