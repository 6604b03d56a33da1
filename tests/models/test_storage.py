"""The archives contain small models, and the predictions that they gave when they were stored.

Commit ac2b3b9 stored format 1 (`.pkl.zst`), and later commits up to 6576b7e format 2 (`.zip`). In
stored-library-models.tar.xz, a file's name includes the scikit-learn version. Never regenerate an
archive; add one for a new format.
"""

import json
import shutil
import sys
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cubist import Cubist
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.linear_model import HuberRegressor, LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from foldgauge.errors import UntrustedModelError
from foldgauge.models.foba import FoBaRegressor
from foldgauge.models.forest import ForestClassifier, ForestRegressor
from foldgauge.models.m5p import M5PRegressor
from foldgauge.models.pruned_tree import PrunedTreeClassifier
from foldgauge.models.state import Stateful
from foldgauge.models.storage import (
    UnusableModelError,
    contains_code,
    load_model,
    read_library_versions,
    save_model,
    versions,
)
from foldgauge.models.svm import SupportVectorClassifier, SupportVectorRegressor
from foldgauge.models.trained import train_model

X = np.random.default_rng(0).uniform(1, 9, (60, 2))
ARCHIVES = {"stored-models": 21, "stored-library-models": 33}  # and their numbers of models
ESTIMATORS = [
    DecisionTreeRegressor(random_state=0),
    LinearRegression(),
    Ridge(),
    MLPRegressor(hidden_layer_sizes=[4, 3], tol=1, random_state=0),
    MLPRegressor(hidden_layer_sizes=[4], activation="tanh", tol=1, random_state=0),
    LogisticRegression(solver="newton-cholesky"),
    GaussianNB(),
    Cubist(extrapolation=1.0, random_state=0),
    Cubist(n_committees=3, random_state=0),
    XGBRegressor(n_estimators=5, n_jobs=1),
    XGBClassifier(n_estimators=3, n_jobs=1),
    FoBaRegressor(),
    M5PRegressor(),
    PrunedTreeClassifier(random_state=0),
    ForestRegressor(3, random_state=0),
    ForestClassifier(3, random_state=0),
    SupportVectorRegressor(),
    SupportVectorClassifier(random_state=0),
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    for name in ARCHIVES:
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
            archive.extractall(directory, filter="data")
        (directory / "expected.json").rename(directory / f"{name}.json")
    return directory


@pytest.fixture
def installed_versions(monkeypatch):
    """Override the installed version of the distributions that a test adds to this mapping."""
    overrides, get_version = {}, versions._get_installed_version
    monkeypatch.setattr(
        versions, "_get_installed_version", lambda name: overrides.get(name, get_version(name))
    )
    return overrides


def save_sum_model(path, estimator):
    save_model(train_model(estimator, X, X.sum(axis=1), ["a", "b"]), path)
    return path


def find_undeclared_attributes(instance):
    state = instance.__getstate__()
    names = set(state) - set(instance.state_keys) - {"embedded_source"}
    children = [value for value in state.values() if isinstance(value, Stateful)]
    return names.union(*map(find_undeclared_attributes, children))


@pytest.mark.parametrize("archive", ARCHIVES)
def test_load_model_reproduces_predictions_of_earlier_formats_also_after_saving(stored, archive):
    expected = json.loads((stored / f"{archive}.json").read_bytes())
    assert len(expected["answers"]) == ARCHIVES[archive]
    for name in expected["answers"]:
        is_pipeline = name.startswith("pipeline")
        original = load_model(stored / name, trust=is_pipeline)
        save_model(original, stored / "copy")
        assert contains_code(stored / "copy") == is_pipeline, name
        for model in (original, load_model(stored / "copy", trust=is_pipeline)):
            actual = model.predict(np.array(expected["rows"])).values
            np.testing.assert_allclose(actual, expected["answers"][name], atol=1e-4, err_msg=name)


def test_load_model_needs_trust_only_for_pickled_estimators(stored):
    for file in stored.glob("pipeline*.zip"):
        with pytest.raises(UntrustedModelError, match="would run code"):
            load_model(file)
    for file in {*stored.glob("*.zip"), *stored.glob("*.pkl.zst")} - {*stored.glob("pipeline*")}:
        assert load_model(file, trust=False).features == ["F1", "F2", "F3"]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
@settings(max_examples=6)
@given(
    seed=st.integers(0, 1000),
    feature_count=st.integers(1, 4),
    class_count=st.integers(2, 4),
    has_missing_values=st.booleans(),
    standardize=st.sampled_from(["features", "both", "none"]),
)
def test_save_model_round_trip_keeps_predictions_in_plain_arrays(
    tmp_path_factory, estimator, seed, feature_count, class_count, has_missing_values, standardize
):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(160, feature_count)).round(1)  # Ties fall on split thresholds.
    ranks = (np.abs(rows[:80, 0]) + rng.normal(0, 0.2, 80)).argsort().argsort()
    rows[120:] *= 4  # outside the training range
    if has_missing_values:
        rows[::7, -1] = np.nan
    original = train_model(
        clone(estimator),
        rows[:80],
        ranks * class_count / 80,
        list("abcd"[:feature_count]),
        classify=is_classifier(estimator),
        standardize=standardize,
        categories={} if has_missing_values else None,
    )
    path = tmp_path_factory.mktemp("round_trip") / "model.zip"
    save_model(original, path)
    loaded = load_model(path, trust=False)

    assert all(name.endswith((".json", ".npy.zst")) for name in zipfile.ZipFile(path).namelist())
    assert find_undeclared_attributes(replace(original, estimator=loaded.estimator)) == set()
    actual, expected = (model.predict(rows, probabilities=True) for model in (loaded, original))
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-5)
    if expected.probabilities is not None:
        np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-6)
    assert loaded.check_domain(rows).tolist() == original.check_domain(rows).tolist()
    if isinstance(estimator, Stateful):
        assert vars(loaded.estimator).keys() == vars(original.estimator).keys()


@pytest.mark.parametrize(
    "estimator",
    [XGBRegressor(n_estimators=3, objective="reg:gamma"), Cubist(neighbors=3)],
    ids=["xgboost", "cubist"],
)
def test_save_model_keeps_library_format_for_unsupported_options(tmp_path, estimator):
    model = train_model(estimator, X, X.prod(axis=1), ["a", "b"])
    save_model(model, tmp_path / "model.zip")
    loaded = load_model(tmp_path / "model.zip", trust=False)
    assert type(loaded.estimator) is type(estimator)
    np.testing.assert_array_equal(loaded.predict(X).values, model.predict(X).values)


def test_save_model_keeps_estimator_if_plain_arrays_predict_differently(tmp_path, monkeypatch):
    monkeypatch.setattr(LinearRegression, "predict", lambda self, X: X @ self.coef_)
    assert contains_code(save_sum_model(tmp_path / "model.zip", LinearRegression()))


def test_load_model_imports_no_learner_library_for_plain_arrays(tmp_path, monkeypatch):
    paths = [
        save_sum_model(tmp_path / f"{index}.zip", estimator)
        for index, estimator in enumerate([LinearRegression(), Cubist(), XGBRegressor()])
    ]
    for name in ("sklearn", "sklearn.linear_model._base", "cubist", "xgboost"):
        monkeypatch.setitem(sys.modules, name, None)
    for path in paths:
        np.testing.assert_allclose(load_model(path).predict(X).values, X.sum(axis=1), atol=0.2)


def test_load_model_rejects_out_of_range_child_index_without_trust(tmp_path):
    model = load_model(save_sum_model(tmp_path / "model.zip", XGBRegressor(n_estimators=2)))
    model.estimator.trees[1].left[0] = 907
    save_model(model, tmp_path / "model.zip")
    with pytest.raises(UnusableModelError, match="tree 1: child index 907 is out of range"):
        load_model(tmp_path / "model.zip", trust=False)


def test_load_model_skips_pandas_frames_of_format_1_cubist(stored, monkeypatch):
    def raise_type_error(*arguments):
        raise TypeError("incompatible pandas")

    monkeypatch.setattr("pandas.core.internals.managers.BlockManager", raise_type_error)
    assert load_model(stored / "cubist.pkl.zst").features == ["F1", "F2", "F3"]


@pytest.mark.parametrize("name", ["xgboost.pkl.zst", "xgboost.zip"])
def test_load_model_rejects_older_xgboost(stored, installed_versions, name):
    installed_versions.update({"xgboost-cpu": "3.0.5", "xgboost": None})
    with pytest.raises(UnusableModelError, match=r"3\.0\.5 would misread; .*xgboost-cpu>=3\.2\.0"):
        load_model(stored / name)


def test_load_model_accepts_other_version_only_if_predictions_match(
    tmp_path, installed_versions, monkeypatch
):
    path = save_sum_model(tmp_path / "model.zip", HuberRegressor())
    stored_version = read_library_versions(path)["scikit-learn"]
    installed_versions["scikit-learn"] = "9.0"
    np.testing.assert_allclose(load_model(path, trust=True).predict(X).values, X.sum(axis=1))
    monkeypatch.setattr(HuberRegressor, "predict", lambda self, X: X @ self.coef_)
    with pytest.raises(UnusableModelError, match=f"no longer .*scikit-learn=={stored_version}'"):
        load_model(path, trust=True)


def test_load_model_names_missing_library(stored, installed_versions, monkeypatch):
    installed_versions["cubist"] = None
    monkeypatch.setitem(sys.modules, "cubist", None)
    with pytest.raises(UnusableModelError, match=r"pip install .*'cubist==1\.2\.2'"):
        load_model(stored / "cubist.zip")


def test_load_model_requires_newer_foldgauge_for_newer_format(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 99, "foldgauge": "7.0"}))
    with pytest.raises(UnusableModelError, match=r"format 99.*'foldgauge>=7\.0'"):
        load_model(tmp_path / "model.zip")


@pytest.mark.parametrize("name", ["foba.zip", "foba.pkl.zst"])
def test_load_model_raises_one_line_for_truncated_file(stored, tmp_path, name):
    content = (stored / name).read_bytes()
    for length in range(0, len(content), len(content) // 20):
        (tmp_path / name).write_bytes(content[:length])
        with pytest.raises(UnusableModelError, match=r"^[^\n]*train it again$"):
            load_model(tmp_path / name)


def test_save_model_is_deterministic(tmp_path):
    first, second = (save_sum_model(tmp_path / name, LinearRegression()) for name in "ab")
    assert first.read_bytes() == second.read_bytes()


USER_ESTIMATOR = """
from sklearn.base import BaseEstimator

class Constant(BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        from user_package.constant import VALUE

        return X[:, 0] * 0 + VALUE
"""


def test_load_model_uses_embedded_source_of_each_model(tmp_path, monkeypatch):
    for value in (3, 7):
        directory = tmp_path / f"study {value}"
        (directory / "user_package").mkdir(parents=True)
        (directory / "user_model.py").write_text(USER_ESTIMATOR)
        (directory / "user_package/constant.py").write_text(f"VALUE = {value}")
        with monkeypatch.context() as patch:
            patch.syspath_prepend(directory)
            save_sum_model(tmp_path / f"{value}.zip", __import__("user_model").Constant())
        for name in ("user_model", "user_package", "user_package.constant"):
            del sys.modules[name]
        shutil.rmtree(directory)
    save_model(load_model(tmp_path / "3.zip", trust=True), tmp_path / "copy.zip")
    models = [load_model(tmp_path / f"{name}.zip", trust=True) for name in (3, 7, "copy")]
    assert [model.predict(X).values[0] for model in models] == [3, 7, 3]
    assert "user_model" not in sys.modules
    with pytest.raises(UntrustedModelError):
        load_model(tmp_path / "3.zip", trust=False)
