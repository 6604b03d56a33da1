import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor, StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

from foldgauge.errors import InputError
from foldgauge.models.build import build_estimator, list_seeds
from foldgauge.models.storage import contains_code, load_model, save_model
from foldgauge.models.trained import train_model

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 3, (200, 3))
Y = X[:, 0] * X[:, 1] + RNG.uniform(0, 1, 200)
FEATURES = ["age", "area [m2]", "noise"]
RIDGE = {"estimator": "sklearn.linear_model.Ridge"}
POLYNOMIAL = {"estimator": "sklearn.preprocessing.PolynomialFeatures"}
XGBOOST, PIPELINE = "xgboost.XGBRegressor", "sklearn.pipeline.Pipeline"
STOPPING = {"n_estimators": 500, "early_stopping_rounds": 3, "n_jobs": 1}


def create_pipeline(degree=1):
    return make_pipeline(PolynomialFeatures(degree), ExtraTreesRegressor(3))


@pytest.mark.parametrize(
    ("path", "params", "expected"),
    [
        (
            PIPELINE,
            {"steps": [["expand", POLYNOMIAL], ["model", RIDGE]], "model__alpha": 9},
            make_pipeline(PolynomialFeatures(), Ridge(9)),
        ),
        (
            "sklearn.pipeline.make_pipeline",
            {
                "steps": [{"estimator": "sklearn.preprocessing.MinMaxScaler"}, RIDGE],
                "minmaxscaler__feature_range": [0, 5],
            },
            make_pipeline(MinMaxScaler((0, 5)), Ridge()),
        ),
        (
            "sklearn.ensemble.StackingRegressor",
            {
                "estimators": [
                    ["a", RIDGE],
                    ["b", {"estimator": "sklearn.tree:DecisionTreeRegressor"}],
                ],
                "cv": {"estimator": "sklearn.model_selection.KFold", "params": {"n_splits": 3}},
                "b__max_depth": 2,
            },
            StackingRegressor(
                [("a", Ridge()), ("b", DecisionTreeRegressor(max_depth=2, random_state=7))],
                cv=KFold(3),
            ),
        ),
        (
            "sklearn.compose.TransformedTargetRegressor",
            {"regressor": RIDGE, "func": "numpy.log", "inverse_func": {"function": "numpy.exp"}},
            TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp),
        ),
        (
            f"{__name__}.create_pipeline",
            {"degree": 2, "extratreesregressor__max_depth": 2},
            make_pipeline(
                PolynomialFeatures(2), ExtraTreesRegressor(3, max_depth=2, random_state=7)
            ),
        ),
    ],
)
def test_build_estimator_matches_composite_built_in_python(path, params, expected):
    estimator = build_estimator(path, params, seed=7)
    assert set(list_seeds(estimator).values()) == {7}
    np.testing.assert_allclose(clone(estimator).fit(X, Y).predict(X), expected.fit(X, Y).predict(X))


@pytest.mark.parametrize(
    ("path", "params", "message"),
    [
        (PIPELINE, {"steps": [["m", RIDGE]], "m__alfa": 1}, "params.m__alfa; choose from m__alpha"),
        (PIPELINE, {"steps": [["m", RIDGE | {"alpha": 1}]]}, "unknown key alpha beside estimator"),
        (PIPELINE, {}, "missing 1 required positional argument: 'steps'"),
        (PIPELINE, {"steps": [["m", {"estimator": XGBOOST}]], "m__etta": 1}, "params.etta"),
        (XGBOOST, {"max_dept": 3, "verbosity": 0}, "unknown key params.max_dept"),
        (f"{__name__}.create_pipeline", {"degre": 2}, "unknown key params.degre; choose from deg"),
        ("time.monotonic", {}, "is not a scikit-learn estimator"),
        ("math.pi", {}, "is not a class or a function"),
    ],
)
def test_build_estimator_names_invalid_key_or_path(path, params, message):
    with pytest.raises(InputError, match=message):
        build_estimator(path, params, seed=0)


def test_build_estimator_passes_booster_parameters_to_xgboost():
    params = {"objective": "reg:quantileerror", "quantile_alpha": 0.9, "eta": 0.5, "max_depth": 1}
    model = train_model(build_estimator(XGBOOST, params | {"n_jobs": 1}, 0), X, Y, FEATURES)
    assert np.mean(model.predict(X).values >= Y) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("objective", ["reg:squarederror", "reg:gamma"], ids=["arrays", "library"])
def test_xgboost_constraints_refer_to_feature_names(tmp_path, objective):
    params = {
        "monotone_constraints": {"area [m2]": -1, "dropped": 1},
        "interaction_constraints": [["age", "dropped"], ["area [m2]"]],
    } | {"objective": objective, "n_estimators": 5, "n_jobs": 1}
    model = train_model(build_estimator(XGBOOST, params, 0, ["dropped"]), X, Y, FEATURES)
    assert model.estimator.get_booster().feature_names == ["age", "area (m2)", "noise"]
    save_model(model, tmp_path / "model.zip")
    loaded = load_model(tmp_path / "model.zip")
    assert (loaded.predict(X + np.array([0, 1, 0])).values <= loaded.predict(X).values).all()


def test_column_transformer_selects_features_by_name():
    select = {"transformers": [["keep", "passthrough", ["noise"]]]}
    steps = [{"estimator": "sklearn.compose.ColumnTransformer", "params": select}, RIDGE]
    estimator = build_estimator("sklearn.pipeline.make_pipeline", {"steps": steps}, 0)
    model = train_model(estimator, X, X[:, 2], FEATURES)
    np.testing.assert_allclose(model.predict(X).values, X[:, 2], atol=0.02)


def test_save_model_rejects_lambda_in_one_line(tmp_path):
    estimator = make_pipeline(FunctionTransformer(lambda rows: rows**2), Ridge())
    with pytest.raises(InputError, match=r"^Pipeline can't be stored .*lambda.* top level"):
        save_model(train_model(estimator, X, Y, FEATURES), tmp_path / "model.zip")
    assert not list(tmp_path.iterdir())


def test_xgboost_stops_early_and_is_stored_as_arrays(tmp_path):
    model = train_model(build_estimator(XGBOOST, STOPPING, 0), X, Y, FEATURES)
    save_model(model, tmp_path / "model.zip")
    assert not contains_code(tmp_path / "model.zip")
    assert 3 < len(load_model(tmp_path / "model.zip").estimator.trees) < 50


def test_xgboost_stops_early_in_pipeline_with_singleton_classes():
    steps = [["model", {"estimator": "xgboost.XGBClassifier", "params": STOPPING}]]
    y = np.r_[2:8, X[6:, 0] > 2]
    estimator = build_estimator(PIPELINE, {"steps": steps}, 0)
    model = train_model(estimator, X, y, FEATURES, classify=True)
    assert estimator["model"].get_booster().num_boosted_rounds() < 100
    assert np.mean(model.predict(X).values == y) > 0.95
