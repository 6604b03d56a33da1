import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from foldgauge.models.foba import FoBaRegressor
from foldgauge.models.forest import ForestClassifier, ForestRegressor
from foldgauge.models.m5p import M5PRegressor
from foldgauge.models.pruned_tree import PrunedTreeClassifier
from foldgauge.models.svm import SupportVectorClassifier, SupportVectorRegressor
from foldgauge.models.trees import find_leaves


@pytest.fixture(scope="module")
def friedman():
    X, y = make_friedman1(1200, 6, noise=0.5, random_state=0)
    return X[:600], y[:600], X[600:], y[600:]


@pytest.fixture(scope="module")
def blobs():
    X, y = make_classification(1200, 6, n_informative=4, n_classes=4, flip_y=0.2, random_state=0)
    return X[:600], y[:600], X[600:], y[600:]


@pytest.mark.parametrize(
    "estimator",
    [
        FoBaRegressor(),
        M5PRegressor(),
        PrunedTreeClassifier(),
        ForestRegressor(n_estimators=10),
        ForestClassifier(n_estimators=10),
        SupportVectorRegressor(),
        SupportVectorClassifier(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_estimator_passes_scikit_learn_checks(estimator, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Pools cost more than these tiny fits.
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(("C", "epsilon", "gamma"), [(1, 0.1, 0.2), (30, 0, 2.0), (0.01, 1, 1.0)])
def test_svm_regressor_equals_libsvm(friedman, C, epsilon, gamma):
    X, y, X_test, _ = friedman
    actual = SupportVectorRegressor(C, epsilon, gamma).fit(X, y).predict(X_test)
    expected = SVR(C=C, epsilon=epsilon, gamma=gamma).fit(X, y).predict(X_test)
    np.testing.assert_allclose(actual, expected, atol=0.02)


def test_svm_classifier_equals_libsvm(blobs):
    X, y, X_test, _ = blobs
    actual = SupportVectorClassifier(random_state=0).fit(X, y)
    assert (
        np.mean(actual.predict(X_test) == SVC(gamma=actual.gamma_).fit(X, y).predict(X_test)) > 0.99
    )


@pytest.mark.parametrize("estimator_class", [SupportVectorRegressor, SupportVectorClassifier])
def test_svm_reports_subsampling_and_keeps_score(blobs, estimator_class):
    X, y, X_test, y_test = blobs
    exact, sampled = (estimator_class(max_rows=n, random_state=0).fit(X, y) for n in (600, 400))
    assert exact.approximation_ is None
    assert sampled.approximation_ == "fitted on a random 400 of 600 rows"
    assert sampled.score(X_test, y_test) == pytest.approx(exact.score(X_test, y_test), abs=0.07)


def test_forest_regressor_agrees_with_scikit_learn(friedman):
    X, y, X_test, _ = friedman
    actual = ForestRegressor(300, node_size=1, random_state=0).fit(X, y).predict(X_test)
    expected = RandomForestRegressor(300, max_features=2, random_state=0).fit(X, y).predict(X_test)
    assert np.std(actual - expected) < 0.06 * y.std()


def test_forest_classifier_agrees_with_scikit_learn(blobs):
    X, y, X_test, _ = blobs
    actual = ForestClassifier(300, random_state=0).fit(X, y).predict_proba(X_test)
    expected = RandomForestClassifier(300, random_state=0).fit(X, y).predict_proba(X_test)
    assert np.abs(actual - expected).mean() < 0.03


def test_forest_is_independent_of_worker_count(friedman, monkeypatch):
    X, y, X_test, _ = friedman
    expected = ForestRegressor(20, random_state=0).fit(X, y).predict(X_test)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert (ForestRegressor(20, random_state=0).fit(X, y).predict(X_test) == expected).all()


def test_pruned_tree_outscores_unpruned_tree_on_noisy_labels(blobs):
    X, y, X_test, y_test = blobs
    full = DecisionTreeClassifier(criterion="entropy", random_state=0).fit(X, y)
    pruned = PrunedTreeClassifier(random_state=0).fit(X, y)
    assert pruned.score(X_test, y_test) > full.score(X_test, y_test) + 0.02


def test_m5p_prunes_linear_target_to_one_leaf():
    X = np.random.default_rng(0).normal(size=(500, 3))
    model = M5PRegressor().fit(X, X @ [2, -1, 0] + 5 + 0.01 * np.sin(np.arange(500)))
    assert model.feature_.tolist() == [-1]
    np.testing.assert_allclose(model.models_[0], [2, -1, 0, 5], atol=0.01)


def test_m5p_smoothing_follows_quinlan_formula():
    x = np.linspace(-1, 1, 200)[:, None]
    y = np.where(x[:, 0] > 0, 10.0, 0.0)
    linear_prediction = LinearRegression().fit(x, y).predict(x)
    np.testing.assert_allclose(M5PRegressor(smoothing=0).fit(x, y).predict(x), y, atol=1e-6)
    smoothed = (100 * y + 15 * linear_prediction) / (100 + 15)
    np.testing.assert_allclose(M5PRegressor().fit(x, y).predict(x), smoothed, atol=1e-6)


def test_foba_removes_misleading_first_feature():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    X = np.column_stack([a, b, a + b + 0.5 * noise])
    assert np.flatnonzero(FoBaRegressor(max_features=1).fit(X, a + b).coef_).tolist() == [2]
    model = FoBaRegressor().fit(X, a + b)
    assert model.coef_[2] == 0
    np.testing.assert_allclose(model.coef_[:2], 1)


def test_foba_equals_least_squares_on_collinear_features(friedman):
    X, y, _, _ = friedman
    X = np.column_stack([X, 1e6 * X[:, 0], np.ones(len(X))])
    expected = LinearRegression().fit(X[:, :6], y).predict(X[:, :6])
    np.testing.assert_allclose(FoBaRegressor(tol=1e-9).fit(X, y).predict(X), expected, atol=1e-5)


@pytest.mark.parametrize("n_rows", [1, 11, 12, 599])
def test_forest_predicts_mean_of_leaves_for_any_row_count(friedman, n_rows):
    X, y, X_test, _ = friedman
    forest, rows = ForestRegressor(7, random_state=0).fit(X, y), X_test[:n_rows].astype(np.float32)
    total = np.zeros(n_rows)
    for feature, value, left in forest.trees_:
        total += value[find_leaves(rows, feature, value, np.column_stack([left, left + 1]))]
    assert forest.predict(rows).tolist() == (total / 7 + forest.offset_).tolist()


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (FoBaRegressor(), "max_features"),
        (M5PRegressor(), "min_samples_split"),
        (PrunedTreeClassifier(), "min_samples_leaf"),
        (ForestRegressor(), "n_estimators"),
        (ForestRegressor(3), "node_size"),
        (ForestClassifier(3), "max_features"),
        (SupportVectorRegressor(), "epsilon"),
        (SupportVectorClassifier(), "C"),
    ],
)
def test_fit_accepts_numpy_integers_and_rejects_negative_parameter(blobs, estimator, name):
    X, y = blobs[0][:60], blobs[1][:60]
    search = GridSearchCV(estimator, {name: np.arange(2, 4)}, cv=2, error_score="raise").fit(X, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    with pytest.raises(ValueError, match=f"The '{name}' parameter of {type(estimator).__name__}"):
        estimator.set_params(**{name: -1}).fit(X, y)
