"""Method descriptions, table columns and significance tests that the reports share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from foldgauge.pipeline.page import ColumnFormat
from foldgauge.records import Record

_METHOD_DESCRIPTIONS = {
    "abc": "The artificial bee colony (Karaboga 2005).",
    "cmaes": "The covariance matrix adaptation evolution strategy (Hansen 2016).",
    "de": "Classic differential evolution, rand/1/bin (Storn & Price 1997).",
    "ga": "A real-coded genetic algorithm.",
    "grde": "Differential evolution with guided reproduction (Rana et al. 2012).",
    "hopping": "Basin hopping: repeated random perturbation and local minimisation.",
    "jade": "Adaptive differential evolution, current-to-pbest/1/bin (Zhang & Sanderson 2009).",
    "jde": "Differential evolution with self-adaptive F and CR (Brest et al. 2006).",
    "lshade": "Adaptive differential evolution with population reduction (Tanabe & Fukunaga 2014).",
    "obde": "Opposition-based differential evolution (Rahnamayan et al. 2008).",
    "portfolio": "A portfolio of five strategies with adaptive budget allocation.",
    "pso": "Particle swarm optimisation (Kennedy & Eberhart 1995).",
    "random": "The baseline: random compact, clash-free chains, independent of the sequence.",
    "sade": "Differential evolution with adaptive strategy selection (Qin et al. 2009).",
}

METHOD_COLUMN = {"method": ColumnFormat("Method")}
FUNCTION_COLUMNS = METHOD_COLUMN | {
    "function": ColumnFormat("Function"),
    "success_rate": ColumnFormat(
        "Success rate", ".0%", "The fraction of runs that reached the acceptable error."
    ),
    "mean_evaluations": ColumnFormat(
        "Evaluations", ",.0f", "The mean number of evaluations until success or the budget."
    ),
}
ERROR_DESCRIPTION = "A run's best value minus the function's minimum"


def describe_methods(names: Iterable[str]) -> dict[str, str]:
    """Return the description of each method; user-defined methods are omitted."""
    return {name: _METHOD_DESCRIPTIONS[name] for name in names if name in _METHOD_DESCRIPTIONS}


def group_records(records: Iterable[Record], key: str) -> dict[Any, list[Record]]:
    """Group `records` by the parameter `key`, in order of first occurrence."""
    groups: dict[Any, list[Record]] = {}
    for record in records:
        groups.setdefault(record.params[key], []).append(record)
    return groups


def tabulate_records(records: Iterable[Record], *keys: str) -> pd.DataFrame:
    """Return one row per record: the parameters `keys`, with NaN for None, and its metrics."""
    return pd.DataFrame(
        {key: np.nan if run.params[key] is None else run.params[key] for key in keys} | run.metrics
        for run in records
    )


def join_names(names: Iterable[object]) -> str:
    """Join `names` as an English list.

    >>> join_names(["ga", "pso", "de"]), join_names([])
    ('ga, pso and de', 'none')
    """
    *others, last = [*map(str, names)] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def compute_sign_test(wins: int, losses: int) -> float:
    """Return the two-sided p-value of the sign test, excluding ties."""
    return binomtest(wins, wins + losses).pvalue if wins + losses else 1.0


def apply_holm_correction(p_values: np.ndarray) -> np.ndarray:
    """Return the p-values adjusted for multiple comparisons by Holm's method."""
    order = p_values.argsort()
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[order.argsort()]
