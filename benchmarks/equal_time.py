"""Shared code of the search benchmarks: a CPU clock, and equal-time comparisons."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from record import create_parser

from foldgauge.landscapes import budget
from foldgauge.landscapes.budget import Budget, run_search

# The first seed of each problem set. Constants are tuned on the development set only.
DEVELOPMENT_SEED, TEST_SEED = 0, 1_000_000


class SearchProblem(NamedTuple):
    category: str
    size: int
    seed: int
    instance: tuple
    """The input of a search."""
    compute_energy: Callable[[np.ndarray], float]
    """Recomputes the energy of a search's result."""
    known_minimum: float | None = None
    """The known minimum, which a search receives only as its stop value."""


def use_cpu_clock():
    """Make `Budget.seconds` count CPU time, so that a busy machine favours no search."""
    budget.time = SimpleNamespace(perf_counter=time.process_time)


def time_call(function, *arguments, **keywords):
    """Return the function's result and its CPU seconds."""
    start_time = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start_time


def measure_time_to_target(search, *arguments, **keywords):
    """Return the CPU seconds to reach the target, or infinity if it was not reached."""
    outcome, seconds = time_call(search, *arguments, **keywords)
    return seconds if outcome.stopped_by == "target" else np.inf


def summarize_times(times):
    """Return the counts, median and maximum of several times to target."""
    counts = {"runs": len(times), "reached": int(np.isfinite(times).sum())}
    return counts | {"median": np.median(times), "slowest": max(times)}


def wrap_generator(generator):
    """Wrap a generator of `SearchProgress` as a search that takes a budget."""
    return lambda instance, seed, limits: run_search(generator(instance, seed), limits)


def create_comparison_parser(description, searches, count, seconds):
    parser = create_parser(description)
    parser.add_argument("--count", type=int, default=count, help="problems per category")
    parser.add_argument("--seconds", type=float, default=seconds, help="for each run")
    parser.add_argument("--searches", nargs="+", choices=searches, default=list(searches))
    parser.add_argument(
        "--development",
        dest="first_seed",
        action="store_const",
        const=DEVELOPMENT_SEED,
        default=TEST_SEED,
        help="use the problems on which constants may be tuned",
    )
    return parser


def run_comparison(problems, searches, options, tolerance=1e-4):
    """Run each `search(instance, seed, budget)` on each problem, and return one row per run.

    `excess` is the energy above the known minimum, or else above the best result of any search.
    """
    use_cpu_clock()
    for name in options.searches:
        searches[name](problems[0].instance, 0, Budget(seconds=1e-3))  # Compiles.
    rows = []
    for problem in problems:
        target = None if problem.known_minimum is None else problem.known_minimum + tolerance
        limits = Budget(seconds=options.seconds, target=target)
        runs = {}
        for name in options.searches:
            outcome, seconds = time_call(searches[name], problem.instance, problem.seed, limits)
            if abs(problem.compute_energy(outcome.state) - outcome.energy) > tolerance:
                raise SystemExit(f"{name} reported an energy that does not match its state")
            runs[name] = outcome.energy, seconds
        min_energy = min(energy for energy, _ in runs.values())
        min_energy = (
            min_energy if problem.known_minimum is None else min(min_energy, problem.known_minimum)
        )
        for name, (energy, seconds) in runs.items():
            excess = energy - min_energy if energy > min_energy + tolerance else 0
            rows.append(
                {
                    "kind": problem.category,
                    "size": problem.size,
                    "seed": problem.seed,
                    "search": name,
                }
                | {"energy": energy, "excess": excess, "seconds": seconds}
            )
    return rows


def compare_with_baselines(rows, resamples=10_000):
    """Compare foldgauge with each baseline on the same problems.

    `gain` is the mean energy by which foldgauge is lower, with a 95% bootstrap interval.
    """
    excess = {}
    for row in rows:
        excess.setdefault(row["search"], []).append(row["excess"])
    default_excess, comparisons = excess.pop("foldgauge", None), []
    for name, baseline_excess in excess.items() if default_excess else ():
        gains = np.subtract(baseline_excess, default_excess).round(4)
        means = np.random.default_rng(0).choice(gains, (resamples, len(gains))).mean(axis=1)
        low, high = np.quantile(means, [0.025, 0.975])
        comparisons.append(
            {"search": name, "lower": (gains > 0).sum(), "tied": (gains == 0).sum()}
            | {"higher": (gains < 0).sum(), "gain": gains.mean(), "low": low, "high": high}
        )
    return comparisons


def build_comparison_tables(problems, searches, options):
    """Return the tables of a comparison's record."""
    rows = run_comparison(problems, searches, options)
    settings = [{"seconds": options.seconds, "problems": len(problems)}]
    return {"settings": settings, "runs": rows, "peers": compare_with_baselines(rows)}
