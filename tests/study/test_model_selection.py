"""The choice of the default model, and the validation metrics behind it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldgauge import predict
from foldgauge.errors import InputError
from foldgauge.evaluation.selection import select_best, validate_selection_metric
from foldgauge.study import validation
from foldgauge.study.layout import Study
from foldgauge.study.trainer import Trainer
from foldgauge.tables.dataset import Split

RIDGE = {"estimator": "sklearn.linear_model.Ridge"}
NO_WEIGHTING = {"objective": "none", "models": "none"}


class RandomGuessRegressor(RegressorMixin, BaseEstimator):
    """Predicts standard normal noise, so every `draw` is equally bad."""

    def __init__(self, draw=0):
        self.draw = draw

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.array([np.random.default_rng([self.draw, int(x)]).normal() for x in X[:, 0]])


def sample_table(row_count):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(row_count, 3)), columns=list("abc"))
    return table.assign(RMSD=table["a"] + table.pop("c"))


def read_records(kind):
    return [record for record in Study().read_records() if record.kind == kind]


def test_select_best_follows_direction_and_skips_undefined_values():
    candidates = {
        "undefined": {"validation_auc": np.nan, "validation_accuracy": 95},
        "ranks": {"validation_auc": 0.9, "validation_log_loss": 0.4, "validation_accuracy": 90},
        "calibrated": {"validation_auc": 0.8, "validation_log_loss": 0.2, "validation_accuracy": 9},
    }
    actual = [select_best(candidates, metric) for metric in ("auto", "auc", "accuracy")]
    assert actual == ["calibrated", "ranks", "undefined"]


@pytest.mark.parametrize(
    ("metric", "message"), [("rsme", "choose from auto, rmse"), ("mine.worst", "no direction")]
)
def test_validate_selection_metric_rejects_unknown_metric_or_direction(metric, message):
    with pytest.raises(InputError, match=message):
        validate_selection_metric(metric, ["mine.worst"])


@pytest.mark.parametrize(("metric", "expected"), [("auto", "mean"), ("mae", "median")])
def test_selection_metric_ranks_models_and_trials(new_study, metric, expected):
    table = sample_table(300).assign(RMSD=np.random.default_rng(1).exponential(size=300) ** 1.5)
    dummy = {"estimator": "sklearn.dummy.DummyRegressor"}
    models = {name: dummy | {"params": {"strategy": name}} for name in ("median", "mean")}
    models["tuned"] = dummy | {"search": {"trials": 2, "params": {"strategy": ["median"]}}}
    new_study(
        table,
        weighting=NO_WEIGHTING,
        split={"validation_fraction": 0.4},
        evaluation={"selection_metric": metric},
        models={"regression": models},
    )
    assert Study().find_best_row().model == expected
    assert read_records("model")[-1].params["params"].get("strategy", "mean") == expected


def test_inapplicable_selection_metric_fails_before_any_fit(new_study):
    with pytest.raises(InputError, match="selection_metric is auc, which needs a nominal target"):
        new_study(
            sample_table(100),
            weighting=NO_WEIGHTING,
            evaluation={"selection_metric": "auc"},
            models={"regression": {"ridge": RIDGE}},
        )
    assert not Path("data/models").exists()


def test_small_table_is_validated_by_folds_of_whole_training_groups(new_study):
    table = sample_table(200).assign(batch=np.arange(200) % 40)
    data = {"source": "table.csv", "group": "batch"}
    new_study(table, data=data, weighting=NO_WEIGHTING, models={"regression": {"ridge": RIDGE}})
    split = Split.load(Study().get_split_path())
    folds = validation._create_folds(Trainer(Study(), "regression", "ridge"), split)
    assert sorted(np.concatenate([fold.test for fold in folds])) == split.training.tolist()
    assert not any(set(fold.test % 40) & set(fold.training % 40) for fold in folds)
    expected = cross_val_score(
        make_pipeline(StandardScaler(), Ridge()),
        table[["a", "b"]],
        table["RMSD"],
        cv=[(fold.training, fold.test) for fold in folds],
        scoring="neg_root_mean_squared_error",
    )
    assert read_records("model")[0].metrics["validation_rmse"] == pytest.approx(-expected.mean())


@pytest.mark.parametrize("min_scored_rows", [1, 1000], ids=["holdout", "folds"])
def test_search_does_not_bias_validation_error(new_study, monkeypatch, min_scored_rows):
    monkeypatch.setattr(validation, "_MIN_SCORED_ROWS", min_scored_rows)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 1e6, 80), "RMSD": rng.normal(0, 0.01, 80)})
    search = {"trials": 30, "at_once": 29, "params": {"draw": {"low": 1, "high": 10**6}}}
    entry = {"estimator": f"{__name__}.RandomGuessRegressor", "standardize": "none"}
    new_study(
        table, weighting=NO_WEIGHTING, models={"regression": {"guess": entry | {"search": search}}}
    )
    best_trial_error = min(trial.metrics["validation_rmse"] for trial in read_records("trial"))
    assert best_trial_error < 0.7 < read_records("model")[0].metrics["validation_rmse"]  # truly 1


def test_search_reaches_nested_parameter(new_study):
    entry = {
        "estimator": "sklearn.ensemble.BaggingRegressor",
        "params": {"n_estimators": 2, "estimator": RIDGE | {"params": {"alpha": 1e5}}},
        "search": {"trials": 2, "params": {"estimator__alpha": [1.0]}},
    }
    table = sample_table(200)
    new_study(table, weighting=NO_WEIGHTING, models={"regression": {"bagged": entry}})
    assert read_records("model")[0].details["search"]["chosen"] == {"estimator__alpha": 1.0}
    assert predict(table)["predicted_rmsd"].std() == pytest.approx(1, abs=0.25)


def test_rare_class_selects_calibrated_classifier_over_majority(new_study):
    table = sample_table(600)
    models = {
        "majority": {"estimator": "sklearn.dummy.DummyClassifier"},
        "logistic": {
            "estimator": "sklearn.linear_model.LogisticRegression",
            "params": {"alpha": 50},
        },
    }
    new_study(
        table.assign(failed=1 * (table.pop("RMSD") > 2.2)),
        data={"source": "table.csv", "target": "failed"},
        weighting=NO_WEIGHTING,
        models={"classification": models},
    )
    metrics = {record.params["model"]: record.metrics for record in read_records("model")}
    majority, logistic = metrics["majority"], metrics["logistic"]
    assert majority["validation_accuracy"] == logistic["validation_accuracy"]
    assert Study().find_best_row().model == "logistic"
    assert logistic["auc"] > 0.8
