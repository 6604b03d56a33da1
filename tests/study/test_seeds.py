import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

from foldgauge.study import checkpoints, trainer
from foldgauge.study.layout import Study
from foldgauge.tables.synthetic import generate_synthetic_table

TABLE = generate_synthetic_table(300, seed=0)


class SeedBiasedRegressor(RegressorMixin, BaseEstimator):
    """Predicts a constant whose bias depends only on the seed."""

    def __init__(self, min_rows=0, random_state=None):
        self.min_rows, self.random_state = min_rows, random_state

    def fit(self, X, y):
        if len(y) < self.min_rows:
            raise ValueError("too few rows")
        self.constant_ = np.mean(y) + np.random.default_rng(self.random_state).uniform(20, 40)
        return self

    def predict(self, X):
        return np.full(len(X), self.constant_)


def make_entry(**params):
    return {"estimator": f"{__name__}.SeedBiasedRegressor", "params": params}


def read_seed_errors():
    models = (entry for entry in Study().read_records() if entry.kind == "model")
    return {entry.params["model"]: entry.details.get("seed_errors") for entry in models}


@pytest.mark.parametrize(("refits", "differ"), [(3, False), (None, True)])
def test_comparison_of_two_seeds_is_significant_only_without_refits(new_study, refits, differ):
    models = {"first": make_entry(random_state=1), "second": make_entry(random_state=2)}
    page = new_study(TABLE, evaluation={"seeds": refits}, models={"regression": models})
    assert (pd.read_csv("reports/comparisons.csv")["p_value"].item() < 0.05) == differ
    assert ("with 3 other seeds" in page) != differ


def test_refits_replace_nested_seeds_and_fall_back_to_all_rows(new_study, monkeypatch):
    monkeypatch.setattr(trainer, "REFIT_TRAINING_ROWS", 50)
    models = {
        "sampled": make_entry(random_state=1),
        "whole": make_entry(random_state=1, min_rows=100),
        "nested": {
            "estimator": "sklearn.compose.TransformedTargetRegressor",
            "params": {"regressor": make_entry(random_state=2)},
        },
        "linear": {"estimator": "sklearn.linear_model.LinearRegression"},
    }
    new_study(TABLE, models={"regression": models})
    errors = read_seed_errors()
    assert errors.pop("linear") is None
    assert len({round(error, 6) for entry in errors.values() for error in entry}) == 9


def test_checkpoints_map_runs_pairs_concurrently_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "cpu_count", lambda: 2)
    both_started = threading.Barrier(2, timeout=20)

    def compute_square(number):
        both_started.wait()
        return number**2

    store = checkpoints.Checkpoints(tmp_path, "math", settings={})
    assert store.map(compute_square, range(4), in_pairs=True) == [0, 1, 4, 9]
