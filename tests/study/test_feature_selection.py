import numpy as np
import pytest
from scipy.spatial import KDTree

from foldgauge.errors import InputError
from foldgauge.study.feature_selection.encoding import encode_features
from foldgauge.study.feature_selection.nearest import find_nearest_rows
from foldgauge.study.feature_selection.objectives import WEIGHT_OBJECTIVES
from foldgauge.study.feature_selection.selection import FeatureSelector
from foldgauge.study.feature_selection.weighting import optimize_weights
from foldgauge.study.params import WeightingParams
from foldgauge.tables.dataset import Dataset, Split


def create_selector(X, y, classes=(), **settings):
    rows, names = np.arange(len(y)), np.array([f"x{index}" for index in range(X.shape[1])])
    dataset = Dataset(names, X, y, rows, classes=list(classes))
    split = Split(rows[rows % 4 > 0], rows[rows % 4 == 0], rows[:0], rows[:0])
    params = WeightingParams(**{"max_evaluations": 500} | settings)
    return FeatureSelector(dataset, split, params, "classification" if classes else "regression", 0)


@pytest.mark.parametrize("method", ["sade", "obde"])
@pytest.mark.parametrize("seed", range(2))
def test_optimize_weights_reaches_linear_program_optimum(method, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((300, 4))
    y = X @ [0.6, 0.3, -0.4, 0] + rng.normal(0, 0.05, 300)
    result = optimize_weights(X, y, objective="absolute", method=method, seed=seed)
    assert result.value == pytest.approx(result.optimum, rel=1e-6)
    assert result.ranking[0] == 0
    assert result.weights[2] == 0


def test_optimize_weights_ranks_zero_weights_by_slope_and_constants_last():
    x, noise = np.random.default_rng(0).random((2, 400))
    X = np.column_stack([np.ones(400), 1 - x, x**0.2, 1 - x**0.1 + 0.01 * noise])
    result = optimize_weights(X, x**4, objective="absolute", method="sade", seed=0)
    assert result.weights[[0, 1, 3]].tolist() == [0, 0, 0]
    assert result.ranking.tolist() == [2, 3, 1, 0]


def test_neighbors_objective_detects_nonlinear_feature():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    y = np.cos(4 * X[:, 1])
    result = optimize_weights(
        X, y, objective="neighbors", method="sade", seed=0, max_evaluations=300
    )
    assert result.weights[1] > 3 * result.weights[[0, 2]].max()


def test_find_nearest_rows_matches_kd_tree():
    points = np.random.default_rng(0).normal(size=(333, 4)).astype(np.float32)
    expected = KDTree(points).query(points[:100], 6)[1][:, 1:]
    np.testing.assert_array_equal(find_nearest_rows(points.T.copy(), 100, 5), expected)


def test_keep_auto_drops_noise_columns_that_raise_error():
    X = np.random.default_rng(0).random((800, 10))
    ablation = create_selector(X, np.sin(6 * X[:, 4]) * np.sin(6 * X[:, 1])).ablation
    ranking = np.array([4, 1, 0, 2, 3, *range(5, 10)])
    assert ablation.select_count(ranking, ablation.compute_prefix_losses(ranking)) == 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("signal", [0, 0.4])
def test_keep_auto_keeps_all_features_for_rare_class_with_weak_signal(seed, signal):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.random((1200, 2)) < 0.2, rng.normal(size=(1200, 5))])
    latent = signal * X.sum(axis=1) + rng.logistic(size=1200)
    selector = create_selector(X, 1.0 * (latent > np.quantile(latent, 0.94)), ["no", "yes"])
    assert len(selector.build_selection()["features"]) == 7


def test_all_zero_weights_drop_and_scale_nothing():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 3)), 50.0 * (rng.random(300) < 0.1)
    selector = create_selector(X, y, keep="nonzero", scale=True, max_evaluations=4000)
    assert not selector.weighting.weights.any()
    assert selector.build_selection() == {"features": ["x0", "x1", "x2"], "weights": None}


def test_objective_none_rejects_feature_count():
    with pytest.raises(InputError, match=r"keep is 1, but weighting\.objective: none"):
        create_selector(np.eye(8), np.arange(8.0), objective="none", keep=1)


@pytest.mark.parametrize("objective", WEIGHT_OBJECTIVES)
def test_nominal_objective_ignores_order_of_class_labels(objective):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    X, weights = rng.normal(size=(200, 3)) + y[:, None] * [2, 0, 0], rng.random((4, 3))
    first, second = (
        WEIGHT_OBJECTIVES[objective](X, labels, 0, True)(weights) for labels in (y, (y + 1) % 3)
    )
    assert first == pytest.approx(second)


def test_absolute_objective_weights_feature_of_rare_class():
    rng = np.random.default_rng(0)
    y = 1.0 * (rng.random(600) < 0.06)
    X = rng.normal(size=(600, 3)) + y[:, None] * [0, 2, 0]
    result = optimize_weights(X, y, objective="absolute", method="obde", seed=0, is_nominal=True)
    assert result.weights[1] > 0.5
    assert result.ranking[0] == 1


def test_encode_features_does_not_leak_target_through_rare_categories():
    rng, rows = np.random.default_rng(0), np.arange(600)
    y, categories = rng.normal(size=600), {"code": list(map(str, range(300)))}
    dataset = Dataset(np.array(["code"]), rows[:, None] % 300.0, y, rows, categories)
    assert abs(np.corrcoef(encode_features(dataset, y, rows, 0)[:, 0], y)[0, 1]) < 0.2


@pytest.mark.parametrize("is_nominal", [False, True])
def test_forest_objective_selects_interacting_pair(is_nominal):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 6))
    y = 1.0 * (X[:, 1] * X[:, 4] > 0)
    result = optimize_weights(
        X, y, objective="forest", method="sade", seed=0, is_nominal=is_nominal
    )
    assert result.weights.tolist() == [0, 1, 0, 0, 1, 0]
    assert set(result.ranking[:2]) == {1, 4}
