"""Microseconds per evaluation, including the objective, compared with SciPy's and pygmo's DE.

    ./run python -m pip install pygmo
    ./run python benchmarks/optimize_speed.py

All minimise Rosenbrock's function: pygmo its own C++ one, the others a compiled, vectorised one.
A second table repeats one case with a plain Python function of one point, and a third times the
first call in a new process, with and without the compiled kernels on disk.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pygmo
import record
from numba import njit
from scipy.optimize import differential_evolution
from threadpoolctl import threadpool_limits

from foldgauge.optimize import DEFAULT_METHOD, METHODS, minimize

# Dimension, population and generations.
CASES = [(2, 8, 300), (5, 20, 300), (30, 100, 300), (300, 500, 40)]
PYTHON_CASE = CASES[2]
LOW, HIGH = -5, 10  # pygmo's box
FIRST_CALL_SCRIPT = """
import time
from numba import njit
from foldgauge.optimize import minimize

def sphere(x):
    return x @ x

objective = njit("float64(float64[::1])")(sphere) if {is_compiled} else sphere
started = time.process_time()
minimize(objective, [(-5, 5)] * 5, method={method!r}, seed=0)
print(time.process_time() - started)
"""


@njit(fastmath=True)
def evaluate_rosenbrock(points):
    values = np.empty(len(points))
    for row, x in enumerate(points):
        total = 0.0
        for axis in range(len(x) - 1):
            total += 100 * (x[axis + 1] - x[axis] ** 2) ** 2 + (x[axis] - 1) ** 2
        values[row] = total
    return values


class PythonSphere:
    """A pygmo problem in Python."""

    def __init__(self, dimension):
        self.dimension = dimension

    def fitness(self, x):
        return (x @ x,)

    def get_bounds(self):
        return [LOW] * self.dimension, [HIGH] * self.dimension


def make_minimize_runner(method, objective=evaluate_rosenbrock):
    return lambda dimension, size, generations: (
        minimize(
            objective,
            [(LOW, HIGH)] * dimension,
            method=method,
            seed=0,
            population=size,
            max_evaluations=size * (generations + 1),
            vectorized=objective is evaluate_rosenbrock,
        ).nfev
    )


def run_scipy_de(dimension, size, generations):
    result = differential_evolution(
        lambda x: evaluate_rosenbrock(x.T),
        [(LOW, HIGH)] * dimension,
        strategy="rand1bin",
        mutation=0.5,
        recombination=0.9,
        init=np.random.default_rng(0).uniform(LOW, HIGH, (size, dimension)),
        maxiter=generations,
        tol=0,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=0,
    )
    return size * (result.nit + 1)


def make_pygmo_runner(algorithm, problem=pygmo.rosenbrock, **settings):
    def run_solver(dimension, size, generations):
        population = pygmo.population(problem(dimension), size, seed=0)
        # Variant 7 is rand/1/bin.
        solver = algorithm(gen=generations, variant=7, ftol=0, xtol=0, seed=0, **settings)
        return pygmo.algorithm(solver).evolve(population).problem.get_fevals()

    return run_solver


def time_solvers(solvers, case, seconds):
    """Time each solver for about `seconds` and at least five runs, after a warm-up run."""
    for name, solver in solvers.items():
        solver(*case)
        microseconds, deadline = [], time.process_time() + seconds
        while len(microseconds) < 5 or time.process_time() < deadline:
            started = time.process_time()
            evaluations = solver(*case)
            microseconds.append(1e6 * (time.process_time() - started) / evaluations)
        low, median, high = np.quantile(microseconds, [0.25, 0.5, 0.75])
        sizes = dict(zip(("dimension", "population", "generations"), case, strict=True))
        yield {"solver": name, **sizes, "microseconds": median, "low": low, "high": high}


def time_first_call(method, is_compiled):
    """Measure the CPU seconds with a cold and then a warm Numba cache."""
    command = [
        sys.executable,
        "-c",
        FIRST_CALL_SCRIPT.format(method=method, is_compiled=is_compiled),
    ]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, warm = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
    return {"method": method, "compiled_objective": is_compiled, "cold": cold, "warm": warm}


def main():
    parser = record.create_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each solver and size")
    options = parser.parse_args()
    solvers = {
        "SciPy's DE": run_scipy_de,
        "pygmo's DE": make_pygmo_runner(pygmo.de, F=0.5, CR=0.9),
        "pygmo's jDE": make_pygmo_runner(pygmo.sade),
    } | {method: make_minimize_runner(method) for method in METHODS}
    python_solvers = {"pygmo's DE": make_pygmo_runner(pygmo.de, PythonSphere, F=0.5, CR=0.9)}
    python_solvers |= {
        method: make_minimize_runner(method, lambda x: x @ x) for method in ("de", DEFAULT_METHOD)
    }
    with threadpool_limits(1):  # pygmo has one thread, and idle BLAS threads count as CPU time.
        compiled = [row for case in CASES for row in time_solvers(solvers, case, options.seconds)]
        python = list(time_solvers(python_solvers, PYTHON_CASE, options.seconds))
    first_calls = [time_first_call(DEFAULT_METHOD, False), time_first_call("de", True)]
    record.report_results(
        options, "optimize_speed", compiled=compiled, python=python, first_call=first_calls
    )


if __name__ == "__main__":
    main()
