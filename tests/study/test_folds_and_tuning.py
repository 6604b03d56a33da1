import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldgauge.errors import InputError
from foldgauge.study import validation
from foldgauge.study.layout import Study
from foldgauge.study.params import SearchParams
from foldgauge.study.stages import track, train
from foldgauge.study.trainer import Trainer
from foldgauge.study.tuning import TrialResult, run_search
from foldgauge.tables.dataset import Dataset, Split
from foldgauge.tables.synthetic import generate_synthetic_table
from foldgauge.tracking.store import Store

TABLE = generate_synthetic_table(200, seed=0)
RIDGE = {"estimator": "sklearn.linear_model.Ridge", "params": {"alpha": 1e4}}
CONSTANT = {"estimator": "sklearn.dummy.DummyRegressor"}
SPACE = {"alpha": {"low": 0.01, "high": 100.0, "log": True}, "solver": ["svd", "no such"]}
TUNED = {"regression": {"ridge": RIDGE | {"search": {"trials": 6, "params": SPACE}}}}


def read_record(name="regression.ridge"):
    return next(item for item in Study().read_records() if item.name == name)


def test_cross_validation_matches_sklearn_and_compares_all_pairs(new_study):
    table = TABLE.assign(RMSD=TABLE["RMSD"] - 5)  # so that no prediction is clipped at 0
    models = {"ridge": RIDGE | {"params": {}}, "twin": RIDGE | {"params": {}}, "mean": CONSTANT}
    page = new_study(table, evaluation={"folds": 4, "repeats": 2}, models={"regression": models})
    splits = [Split.load(Study().get_fold_path(number)) for number in range(8)]
    expected = cross_val_score(
        make_pipeline(StandardScaler(), Ridge()),
        table.drop(columns="RMSD"),
        table["RMSD"],
        cv=[(split.training, split.test) for split in splits],
        scoring="neg_root_mean_squared_error",
    )
    folds = pd.read_csv("reports/folds.csv").query("model == 'ridge'")
    assert folds["rmse"].tolist() == pytest.approx(-expected, rel=1e-5)
    assert read_record().metrics["cv_rmse"] == pytest.approx(-expected.mean())
    pairs = pd.read_csv("reports/comparisons.csv")
    assert list(pairs)[:7] == ["task", "model", "other", "difference", "low", "high", "p_value"]
    assert (pairs["p_value"] < 0.05).tolist() == (pairs["other"] == "mean").tolist()
    assert "ridge does not differ significantly from twin" in page


def test_feature_selection_within_folds_does_not_leak(new_study):
    """Chosen on all rows, these five of 150 would correlate with the target in every fold."""
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 151))).add_prefix("x")
    page = new_study(
        noise.rename(columns={"x0": "RMSD"}),
        weighting={"keep": 5, "max_evaluations": 3000},
        evaluation={"folds": 5},
        models=TUNED,
    )
    selections = {Study().get_fold_selection_path(number).read_text() for number in range(5)}
    assert len(selections) == 5
    assert read_record().metrics["cv_r2"] < 0.02
    assert "not significantly better than a constant prediction" in page


def test_search_ignores_test_rows_and_is_recorded_reported_and_tracked(new_study):
    page = new_study(TABLE, models=TUNED)
    before, study = read_record(), Study()
    best_params = before.details["search"]["chosen"]
    trials = [item for item in study.read_records() if item.kind == "trial"]
    errors = [item.metrics["validation_rmse"] for item in trials if not item.details["failure"]]
    assert 1 < len(errors) < len(trials) == 6
    best_trial = min(trials, key=lambda item: item.metrics.get("validation_rmse", np.inf))
    assert best_trial.params["params"] == best_params != {}
    assert before.params["params"] == best_params
    assert f"alpha = {best_params['alpha']}" in page
    summary = json.loads(Path("reports/metrics.json").read_text())["regression"]["ridge"]
    assert summary["validation_rmse"] == round(before.metrics["validation_rmse"], 4)

    track.main()
    client = Store(Path.cwd()).open()
    runs = client.search_runs([client.get_experiment_by_name("study").experiment_id])
    (parent,) = (run.info.run_id for run in runs if run.info.run_name == "regression.ridge")
    assert [run.data.tags.get("mlflow.parentRunId") for run in runs].count(parent) == 6

    dataset = Dataset.load(study.dataset)
    dataset.y[Split.load(study.get_split_path()).test] += 9
    dataset.save(study.dataset)
    train.main("regression", "ridge")
    assert read_record().details["search"] == before.details["search"]


def test_train_resumes_from_checkpoints_after_interrupt(new_study, monkeypatch, edit_params):
    fits, fit, max_fits = [], Trainer.fit, [np.inf]

    def fit_with_limit(self, *arguments):
        if len(fits) >= max_fits[0]:
            raise KeyboardInterrupt
        fits.append(1)
        return fit(self, *arguments)

    monkeypatch.setattr(Trainer, "fit", fit_with_limit)
    new_study(TABLE, evaluation={"folds": 3}, models=TUNED)
    uninterrupted, total = read_record(), len(fits)
    for path in Study().checkpoints.glob("regression/ridge/*"):
        path.unlink()
    fits.clear()
    max_fits[0] = total - 1  # within the last fold
    with pytest.raises(KeyboardInterrupt):
        train.main("regression", "ridge")
    fits.clear()
    train.main("regression", "ridge")
    assert len(fits) == 2  # the stored model and that fold
    assert read_record().key == uninterrupted.key

    fits.clear()
    max_fits[0] = np.inf
    edit_params(Path(), {"models.regression.ridge.standardize": "none"})
    train.main("regression", "ridge")
    assert len(fits) == total


def test_train_gives_same_record_on_dask_cluster(new_study):
    distributed = pytest.importorskip("distributed")
    options = {
        "processes": False,
        "n_workers": 1,
        "threads_per_worker": 1,
        "dashboard_address": None,
    }
    with distributed.LocalCluster(protocol="tcp", host="127.0.0.1", **options) as cluster:
        new_study(TABLE, dask=cluster.scheduler_address, evaluation={"folds": 2}, models=TUNED)
        assert cluster.workers[0].state.executed_count > 18
    on_cluster = read_record().key
    for path in Study().checkpoints.rglob("*.json"):
        path.unlink()
    new_study(TABLE, evaluation={"folds": 2}, models=TUNED)
    assert read_record().key == on_cluster


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"alfa": [1]}, "unknown key search.params.alfa; choose from alpha"),
        ({"alpha": 3}, "alpha should be a list of choices, or a range"),
        ({"alpha": {"low": 0, "high": 1, "log": True}}, "low > 0 if log is true"),
        ({"alpha": [-1]}, "'alpha' parameter.*no trial of its search could be fitted"),
    ],
)
def test_train_reports_invalid_search_in_one_line(new_study, space, message):
    with pytest.raises(InputError, match=f"^.*{message}.*$"):
        new_study(TABLE, models={"regression": {"ridge": RIDGE | {"search": {"params": space}}}})


@pytest.mark.parametrize(("min_rows", "is_quick"), [(100, True), (200, False)])
def test_validation_overrides_apply_only_to_large_tables(
    new_study, monkeypatch, min_rows, is_quick
):
    monkeypatch.setattr(validation, "_QUICK_VALIDATION_MIN_ROWS", min_rows)
    plain = RIDGE | {"params": {}}
    models = {"plain": plain, "ridge": plain | {"validation": {"alpha": 1e4}}}
    page = new_study(TABLE, models={"regression": models})
    changed, baseline = read_record().metrics, read_record("regression.plain").metrics
    assert changed["rmse"] == baseline["rmse"]
    assert (changed["validation_rmse"] != baseline["validation_rmse"]) == is_quick
    assert ("alpha = 10000.0" in page) == is_quick


def test_run_search_ignores_key_order():
    def run_batch(batch):
        return [TrialResult(values, values.get("alpha", 1)) for values in batch]

    first, second = (
        run_search(SearchParams(trials=4, params=dict(order(SPACE.items()))), run_batch, seed=0)
        for order in (list, reversed)
    )
    assert first == second
