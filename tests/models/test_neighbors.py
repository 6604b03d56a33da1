"""The tables here share a shape, so that JAX compiles once."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator, check_regressors_train

from foldgauge import DecoyClassifier, DecoyRegressor
from foldgauge.models.neighbors.context import find_other_neighbors
from foldgauge.models.neighbors.pairs import compute_relations
from foldgauge.tables.synthetic import generate_synthetic_table

ROW_COUNT = 200
SMALL_PARAMS = {"n_networks": 2, "n_neighbors": 24, "width": 32, "random_state": 0}


@pytest.fixture(scope="module")
def decoys():
    table = generate_synthetic_table(1000, seed=0).to_numpy()
    return table[:ROW_COUNT, 1:], table[:ROW_COUNT, 0], table[ROW_COUNT:, 1:], table[ROW_COUNT:, 0]


@pytest.fixture(scope="module")
def model(decoys):
    return DecoyRegressor(**SMALL_PARAMS).fit(*decoys[:2])


def compute_coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


FLOAT32_FAILURES = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
    "float32 products round by a row's index in the batch; these checks allow 1e-7",
)


def test_regressor_passes_scikit_learn_checks(monkeypatch):
    """JAX would compile for every shape, for 40 s in all, so only one check has gradients."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    estimator = DecoyRegressor(n_networks=1, n_neighbors=16, width=16)
    check_regressors_train("DecoyRegressor", estimator)
    monkeypatch.setattr("foldgauge.networks.training.AdamWTrainer.run_batches", lambda *_: None)
    results = check_estimator(
        estimator.set_params(epochs=1),
        expected_failed_checks=FLOAT32_FAILURES,
        on_fail=None,
        on_skip=None,
    )
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert failed <= {"check_regressors_train"}  # It passed above, with training.
    assert sum(result["status"] == "passed" for result in results) > 40


def test_regressor_matches_forest_rmse_with_calibrated_intervals(model, decoys):
    X, y, X_test, y_test = decoys
    forest = RandomForestRegressor(random_state=0).fit(X, y)
    actual_rmse, baseline_rmse = (
        root_mean_squared_error(y_test, m.predict(X_test)) for m in (model, forest)
    )
    assert actual_rmse < 1.05 * baseline_rmse
    assert 0.83 < compute_coverage(model, X_test, y_test) < 0.97


def test_predict_interval_widens_far_from_training_rows(model, decoys):
    X_test = decoys[2]
    outliers = X_test * np.random.default_rng(0).choice([0.1, 10], X_test.shape)
    inlier_width, outlier_width = (
        np.diff(model.predict_interval(X)).mean() for X in (X_test, outliers)
    )
    assert outlier_width > 1.3 * inlier_width


def test_fit_does_not_overfit_noise():
    X, y = np.random.default_rng(0).normal(size=(2, 1000, 9))
    y = y[:, 0]
    noise = DecoyRegressor(**SMALL_PARAMS).fit(X[:ROW_COUNT], y[:ROW_COUNT])
    assert (
        root_mean_squared_error(y[ROW_COUNT:], noise.predict(X[ROW_COUNT:]))
        < 1.08 * y[ROW_COUNT:].std()
    )
    assert compute_coverage(noise, X[ROW_COUNT:], y[ROW_COUNT:]) > 0.83


def test_fit_handles_constant_negative_and_outlier_columns():
    X = np.random.default_rng(1).normal(size=(600, 9))
    X[:, 0], X[:, 1], X[:, 2], X[5, 3] = 7, 0, -np.abs(X[:, 2]), 1e12
    y = -100 + 3 * X[:, 2] + X[:, 4]
    assert (
        DecoyRegressor(**SMALL_PARAMS)
        .fit(X[:ROW_COUNT], y[:ROW_COUNT])
        .score(X[ROW_COUNT:], y[ROW_COUNT:])
        > 0.85
    )


@pytest.mark.parametrize("position", ["lowest", "middle", "highest"])
def test_regressor_is_unbiased_with_tied_targets(position):
    rng = np.random.default_rng(0)
    X, is_tied = rng.normal(size=(1000, 9)), rng.random(1000) < 0.85
    signs = {"lowest": 1, "middle": rng.choice([1, 1, 1, -1], 1000), "highest": -1}[position]
    y = 7.3 + np.where(is_tied, 0, signs * rng.gamma(2, 15, 1000))
    tied_model = DecoyRegressor(**SMALL_PARAMS).fit(X[:ROW_COUNT], y[:ROW_COUNT])
    distribution = tied_model.predict_distribution(X[ROW_COUNT:])
    assert distribution.mean().mean() == pytest.approx(y[:ROW_COUNT].mean(), abs=0.1 * y.std())
    assert np.mean(distribution.median() == 7.3) > 0.95
    assert 0.85 < compute_coverage(tied_model, X[ROW_COUNT:], y[ROW_COUNT:]) < 0.97


def test_fit_is_independent_of_worker_count(model, decoys, monkeypatch):
    X, y, X_test, _ = decoys
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert (DecoyRegressor(**SMALL_PARAMS).fit(X, y).predict(X_test) == model.predict(X_test)).all()


def test_predict_is_independent_of_other_rows(model, decoys):
    X_test = decoys[2]
    assert model.predict(X_test[70:71])[0] == pytest.approx(model.predict(X_test)[70], abs=1e-4)


def test_unpickled_model_predicts_without_jax(model, decoys):
    script = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer);"
        "print(model.predict(X)[0], 'jax' in sys.modules)"
    )
    stored = pickle.dumps((model, decoys[2][:1]))
    output = subprocess.run([sys.executable, "-c", script], input=stored, capture_output=True)
    value, used_jax = output.stdout.split()
    assert float(value) == pytest.approx(model.predict(decoys[2][:1])[0])
    assert used_jax == b"False"


def test_classifier_predicts_normalized_probabilities_for_string_labels(decoys):
    X, y, X_test, y_test = decoys
    labels, true_labels = (np.where(values < 8, "near", "wrong") for values in (y, y_test))
    classifier = DecoyClassifier(**SMALL_PARAMS).fit(X, labels)
    np.testing.assert_allclose(classifier.predict_proba(X_test).sum(axis=1), 1)
    assert classifier.score(X_test, true_labels) > 0.85


def test_find_other_neighbors_excludes_row_among_duplicates():
    points, rows = np.repeat(np.eye(3), 10, axis=0), np.arange(30)
    neighbors = find_other_neighbors(points, rows, 4)
    assert (neighbors != rows[:, None]).all()
    assert (neighbors // 10 == rows[:, None] // 10).all()


@pytest.mark.parametrize("count", [2, 7, 32, 67])
def test_compute_relations_matches_float64_formulas(count):
    rng = np.random.default_rng(count)
    offsets = rng.normal(size=(5, 3, count)) * [[0.01], [2], [300]]  # near, typical and distant
    offsets[..., 0] = offsets[..., 1]  # a duplicate
    squared_distances, targets = np.square(offsets).sum(axis=0), rng.normal(0, 0.2, (3, count))
    relations = compute_relations(
        *(array.astype(np.float32) for array in (offsets, squared_distances, targets))
    )
    for row in range(3):
        pair_distances = cdist(offsets[:, row].T, offsets[:, row].T, "sqeuclidean")
        proximity = (1 + pair_distances / 8) ** -2
        similarity = 1 / (1 + (12 * np.subtract.outer(targets[row], targets[row])) ** 2)
        scale = 1 + squared_distances[row, count // 4]
        covariance = np.exp(-np.sqrt(pair_distances / scale)) + 0.1 * np.eye(count)
        kriging = np.linalg.solve(covariance, np.exp(-np.sqrt(squared_distances[row] / scale)))
        assert relations.density[row] == pytest.approx(proximity.sum(axis=1), rel=1e-4)
        assert relations.agreement[row] == pytest.approx(
            (proximity * similarity).sum(axis=1), rel=1e-4
        )
        assert relations.support[row] == pytest.approx(
            similarity @ (1 + squared_distances[row] / 8) ** -2, rel=1e-4
        )
        assert relations.kriging[row] == pytest.approx(kriging, abs=1e-5)


def test_grid_search_accepts_numpy_integers(decoys, monkeypatch):
    monkeypatch.setattr("foldgauge.networks.training.AdamWTrainer.run_batches", lambda *_: None)
    grid = {
        "n_neighbors": np.arange(4, 6),
        "n_networks": np.arange(1, 2),
        "epochs": np.arange(1, 2),
    }
    search = GridSearchCV(DecoyRegressor(), grid, cv=2, error_score="raise").fit(*decoys[:2])
    assert search.best_estimator_.predictor_.n_neighbors in (4, 5)
