"""The targets that `minimize` and its baselines miss on COCO's bbob suite, and on CEC 2014.

    ./run python -m pip install cma coco-experiment pygmo
    ./run python benchmarks/optimize_bbob.py --cache data/bbob

Every solver gets the same evaluations, and stops at the last target. The default method was tuned
on bbob's instances 1 to 15, so these start at 101.
"""

import contextlib
import itertools
import json
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import cma
import cocoex
import numpy as np
import pandas as pd
import pygmo
import record
from scipy.optimize import differential_evolution

from foldgauge.optimize import DEFAULT_METHOD, minimize
from foldgauge.parallel import parallel_map

TARGETS = np.logspace(2, -8, 51)  # COCO's, above the optimum
DIMENSIONS, FIRST_INSTANCE = (10, 20), 101
FULL_BUDGET, HALF_BUDGET = (
    10_000,
    5_000,
)  # evaluations for each variable; the first is `minimize`'s default
FUNCTIONS = {"bbob": range(1, 25), "cec2014": range(1, 31)}
BASELINE = "BIPOP-CMA-ES"
CEC_SEEDS = {10: 3, 20: 1}  # by dimension; its functions are slow
TIE_RATIO = 1.01  # Errors within this factor count as equal.
RESAMPLES = 10_000


class Case(NamedTuple):
    """CEC 2014 has one instance of each function, so there `instance` is only the seed."""

    suite: str
    solver: str
    budget: int
    dimension: int
    function: int
    instance: int


class RunTerminatedError(Exception):
    pass


class BudgetedProblem:
    """Counts evaluations, and terminates the run at the budget or the last target."""

    def __init__(self, case):
        if case.suite == "bbob":
            self.objective = cocoex.BareProblem(
                "bbob", case.function, case.dimension, case.instance
            )
            self.optimum, half_width = self.objective.best_value(), 5
        else:
            fitness = pygmo.problem(pygmo.cec2014(case.function, case.dimension)).fitness
            self.objective = lambda points: np.concatenate([fitness(x) for x in points])
            self.optimum, half_width = 100 * case.function, 100
        self.bounds = np.tile([-half_width, half_width], (case.dimension, 1))
        self.budget, self.values = case.budget * case.dimension, []

    def evaluate_points(self, points):
        batch = np.ascontiguousarray(points[: self.budget - len(self.values)])
        values = np.atleast_1d(self.objective(batch))
        self.values += values.tolist()
        if len(self.values) == self.budget or values.min() - self.optimum <= TARGETS[-1]:
            raise RunTerminatedError
        return values


def run_minimize(method, problem, seed):
    options = {"seed": seed, "max_evaluations": problem.budget, "vectorized": True}
    minimize(problem.evaluate_points, problem.bounds, method=method, **options)


def run_bipop(problem, seed):
    """Run as in Hansen (2009): from random points in [-4, 4], with step 2 and no bounds."""
    rng = np.random.default_rng(seed)
    cma.fmin2(
        None,
        lambda: rng.uniform(-4, 4, len(problem.bounds)),
        2,
        {"seed": seed, "verbose": -9},
        parallel_objective=lambda points: problem.evaluate_points(points).tolist(),
        restarts=9,
        bipop=True,
    )


def run_scipy_de(problem, seed):
    """Run SciPy's default strategy, with tolerances tight enough for the last target."""
    options = {"tol": 0, "atol": 1e-11, "updating": "deferred", "vectorized": True, "rng": seed}
    differential_evolution(
        lambda x: problem.evaluate_points(x.T), problem.bounds, polish=False, **options
    )


def run_random_search(problem, seed):
    shape = problem.budget, len(problem.bounds)
    problem.evaluate_points(np.random.default_rng(seed).uniform(*problem.bounds.T, shape))


FOLDGAUGE_SOLVERS = {method: partial(run_minimize, method) for method in (DEFAULT_METHOD, "lshade")}
# These ignore the budget, so the first half of a run is the run with half the budget.
BASELINE_SOLVERS = {
    BASELINE: run_bipop,
    "SciPy's DE": run_scipy_de,
    "random search": run_random_search,
}


def compute_errors(case):
    """Return the minimum error at half and at full budget. A solver that returns is restarted."""
    problem = BudgetedProblem(case)
    with contextlib.suppress(RunTerminatedError):
        for restart in itertools.count():
            seed = 10**6 * restart + 1000 * case.instance + case.function
            (FOLDGAUGE_SOLVERS | BASELINE_SOLVERS)[case.solver](problem, seed)
    prefixes = problem.values[: problem.budget // 2], problem.values
    return [min(values) - problem.optimum for values in prefixes]


def load_or_compute_errors(cache_directory, case):
    if cache_directory is None or case.solver != BASELINE:
        return compute_errors(case)
    file = cache_directory / f"cma-{version('cma')}-{'-'.join(map(str, case))}.json"
    if not file.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(compute_errors(case)))
    return json.loads(file.read_text())


def measure_runs(options):
    """Return one row per run, with its final error and the fraction of targets missed."""
    instances = range(FIRST_INSTANCE, FIRST_INSTANCE + options.instances)
    plans = [
        ("bbob", solver, FULL_BUDGET, DIMENSIONS, instances)
        for solver in FOLDGAUGE_SOLVERS | BASELINE_SOLVERS
    ]
    plans += [("bbob", DEFAULT_METHOD, HALF_BUDGET, DIMENSIONS, instances)]
    plans += [
        ("cec2014", solver, FULL_BUDGET, [dimension], instances[:seeds])
        for solver in FOLDGAUGE_SOLVERS
        for dimension, seeds in CEC_SEEDS.items()
    ]
    cases = [
        Case(suite, solver, budget, *problem)
        for suite, solver, budget, dimensions, instance_numbers in plans
        for problem in itertools.product(dimensions, FUNCTIONS[suite], instance_numbers)
    ]
    results = parallel_map(partial(load_or_compute_errors, options.cache), cases, label="runs")
    runs = pd.DataFrame(cases).assign(error=[final for _, final in results])
    halves = runs.assign(budget=HALF_BUDGET, error=[half for half, _ in results])
    runs = pd.concat([runs, halves[halves.solver.isin(BASELINE_SOLVERS)]], ignore_index=True)
    runs["error"] = runs.error.clip(lower=TARGETS[-1])
    return runs.assign(missed=(runs.error.to_numpy()[:, np.newaxis] > TARGETS).mean(axis=1))


def bootstrap_miss_ratio(runs, baseline_runs):
    """Return the ratio of missed targets, with a paired bootstrap over functions and problems."""
    pairs = np.array(
        [
            table.pivot(index="function", columns=["dimension", "instance"], values="missed")
            for table in (runs, baseline_runs)
        ]
    )
    rng, (_, functions, problems) = np.random.default_rng(0), pairs.shape
    rows = rng.integers(functions, size=(RESAMPLES, functions, 1))
    columns = rng.integers(problems, size=(RESAMPLES, functions, problems))
    solver_misses, baseline_misses = pairs[:, rows, columns].sum(axis=(2, 3))
    low, high = np.quantile(solver_misses / baseline_misses, [0.025, 0.975])
    return {"ratio": pairs[0].sum() / pairs[1].sum(), "low": low, "high": high}


def compare_solvers(runs, baseline):
    """Compare each solver with `baseline` on the same problems."""
    for (budget, dimension, solver), solver_runs in runs.groupby(["budget", "dimension", "solver"]):
        baseline_runs = runs.query(
            "solver == @baseline and budget == @budget and dimension == @dimension"
        )
        relative = solver_runs.error.to_numpy() / baseline_runs.error.to_numpy()
        yield {
            "budget": budget,
            "dimension": dimension,
            "solver": solver,
            "runs": len(solver_runs),
            "solved": int((solver_runs.missed == 0).sum()),
            "missed": solver_runs.missed.mean(),
            **bootstrap_miss_ratio(solver_runs, baseline_runs),
            "better": int((relative < 1 / TIE_RATIO).sum()),
            "worse": int((relative > TIE_RATIO).sum()),
        }


def main():
    parser = record.create_parser(__doc__)
    parser.add_argument("--instances", type=int, default=5, help="of each bbob function")
    parser.add_argument(
        "--cache", type=Path, help=f"a directory that caches {BASELINE}'s slow runs"
    )
    options = parser.parse_args()
    runs = measure_runs(options)
    bbob, cec = (runs[runs.suite == suite] for suite in FUNCTIONS)
    full = bbob[bbob.budget == FULL_BUDGET]
    default, baseline = (full[full.solver == solver] for solver in (DEFAULT_METHOD, BASELINE))
    by_function = full.pivot_table("missed", ["dimension", "function"], "solver")
    record.report_results(
        options,
        "optimize_bbob",
        versions=[{name: version(name) for name in ("cma", "coco-experiment", "pygmo", "scipy")}],
        overall=[bootstrap_miss_ratio(default, baseline)],
        bbob=list(compare_solvers(bbob, BASELINE)),
        functions=by_function[[*FOLDGAUGE_SOLVERS, BASELINE]].reset_index(),
        cec=list(compare_solvers(cec, "lshade")),
    )


if __name__ == "__main__":
    main()
