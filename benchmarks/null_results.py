"""Checks the study for leakage, and measures its tests' false positive rate and power.

./run python benchmarks/null_results.py [--tables 10] [--trials 100]

Exits with 1 if shuffled labels give a mean R² above 0, which would mean a leak, or if two seeds of
one learner differ significantly in more than a tenth of any case's trials, with folds or without.
"""

import contextlib
import sys
import tempfile
import warnings
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
import record
from sklearn.exceptions import ConvergenceWarning
from stages import run_study

from foldgauge.evaluation.comparisons import SIGNIFICANCE_LEVEL
from foldgauge.study.report.results import StudyResults
from foldgauge.tables.synthetic import generate_synthetic_table

MAX_FALSE_POSITIVE_RATE = 0.1
FOREST = "foldgauge.models.forest.ForestRegressor"
TUNED = {
    "forest": {
        "estimator": FOREST,
        "params": {"n_estimators": 30},
        "search": {"trials": 9, "params": {"node_size": {"low": 2, "high": 600, "log": True}}},
    },
    "ridge": {
        "estimator": "sklearn.linear_model.Ridge",
        "search": {"trials": 9, "params": {"alpha": {"low": 0.01, "high": 1e4, "log": True}}},
    },
}


class Learner(NamedTuple):
    estimator: str
    params: dict
    weakened: dict  # changes that make it a worse method


LEARNERS = {
    "forest": Learner(FOREST, {"n_estimators": 20}, {"n_estimators": 2}),
    "boosted trees": Learner(
        "xgboost.XGBRegressor",
        {"n_estimators": 20, "max_depth": 4, "subsample": 0.8, "colsample_bynode": 0.5},
        {"n_estimators": 5},
    ),
    "neural network": Learner(
        "sklearn.neural_network.MLPRegressor",
        {"hidden_layer_sizes": [32], "learning_rate_init": 0.03, "max_iter": 20},
        {"max_iter": 3},
    ),
}
# (learner, rows, folds, fraction of --trials)
CASES = [
    ("forest", 300, 5, 1),
    ("forest", 300, None, 1),
    ("boosted trees", 1000, None, 0.5),
    ("neural network", 1000, None, 0.5),
    ("forest", 6000, None, 0.5),  # Its refits take a sample of the training rows.
]


def score_shuffled_labels(seed):
    """Cross-validate on 600 rows with shuffled labels, selecting and tuning within each fold."""
    table = generate_synthetic_table(600, seed)
    table["RMSD"] = np.random.default_rng(seed).permutation(table["RMSD"])
    table.to_csv("table.csv", index=False)
    params = {
        "seed": seed,
        "data": {"source": "table.csv"},
        "weighting": {"max_evaluations": 500},
        "evaluation": {"folds": 5},
        "models": {"regression": TUNED},
    }
    return run_study(params).board[["model", "cv_r2"]]


def run_trial(learner, rows, folds, seed):
    """Test whether a fit differs from one with another seed, and from a weakened one."""
    estimator, base_params, weakened = LEARNERS[learner]
    models = {
        name: {"estimator": estimator, "standardize": "both"}
        | {"params": base_params | overrides | {"random_state": 3 * seed + index}}
        for index, (name, overrides) in enumerate({"fit": {}, "twin": {}, "weak": weakened}.items())
    }
    params = {
        "seed": seed,
        "data": {"source": "synthetic", "synthetic_rows": rows},
        "evaluation": {"folds": folds},
        "weighting": {"max_evaluations": 100, "keep": 9},
        "models": {"regression": models},
    }
    # All nine features are kept whatever their weights, so only a case's first trial weighs them.
    study = run_study(params, weigh=seed == 0).study
    significant = {other: is_significant(study, other, refits=True) for other in ("twin", "weak")}
    if not folds:
        significant |= {
            f"{other}_unrefitted": is_significant(study, other, refits=False)
            for other in significant
        }
    return significant


def is_significant(study, other, refits):
    """Compare only this pair, since a correction for more pairs would hide false positives."""
    results = StudyResults(study)
    pair = [model for model in results.models if model.params["model"] in ("fit", other)]
    results.by_task = {"regression": pair}
    if not refits:
        for model in pair:
            del model.details["seed_errors"]
    return results.comparisons["p_value"].item() < SIGNIFICANCE_LEVEL


def count_significant(learner, rows, folds, trials):
    significant = pd.DataFrame(run_trial(learner, rows, folds, seed) for seed in range(trials))
    case = {"learner": learner, "rows": rows, "folds": folds or 0, "trials": trials}
    return case | significant.sum().to_dict()


def main():
    parser = record.create_parser(__doc__)
    parser.add_argument("--tables", type=int, default=10, help="with shuffled labels")
    parser.add_argument("--trials", type=int, default=100, help="of a case of two seeds")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        scores = pd.concat(map(score_shuffled_labels, range(options.tables))).groupby("model")[
            "cv_r2"
        ]
        seeds = pd.DataFrame(
            count_significant(*case, ceil(fraction * options.trials)) for *case, fraction in CASES
        )
    scores = scores.agg(["count", "mean", "std"]).reset_index()
    record.report_results(options, "null_results", shuffled=scores, seeds=seeds)
    if (
        scores["mean"].max() > 0
        or (seeds["twin"] / seeds["trials"]).max() > MAX_FALSE_POSITIVE_RATE
    ):
        sys.exit("The study leaks labels, or exceeds the false positive rate.")


if __name__ == "__main__":
    main()
