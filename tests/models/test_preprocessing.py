import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import TargetEncoder

from foldgauge.models.preprocessing import FeatureEncoder
from foldgauge.models.storage import contains_code, load_model, save_model
from foldgauge.models.trained import train_model

CATEGORIES = {"shop": [f"shop {index}" for index in range(200)]}


def sample_codes(row_count, seed=0):
    return np.random.default_rng(seed).integers(200, size=(row_count, 1)).astype(float)


@pytest.mark.parametrize("is_nominal", [False, True])
def test_target_encoding_matches_sklearn_and_is_stored_as_arrays(tmp_path, is_nominal):
    X, new = sample_codes(2000), np.array([[0.0], [1], [2], [np.nan], [-1]])
    X[:20] = np.nan
    y = np.nan_to_num(X[:, 0], nan=1) % 3
    model = train_model(
        LogisticRegression() if is_nominal else LinearRegression(),
        *(X, y, ["shop"]),
        classify=is_nominal,
        is_nominal=is_nominal,
        categories=CATEGORIES,
        weights=[0.5],
    )
    save_model(model, tmp_path / "model.zip")
    assert not contains_code(tmp_path / "model.zip")
    loaded = load_model(tmp_path / "model.zip")
    oracle = TargetEncoder(target_type="multiclass" if is_nominal else "continuous").fit(X, y)
    np.testing.assert_allclose(loaded.encoding.transform(new)[:, 1:], oracle.transform(new))
    assert loaded.predict(new[:4]).values == pytest.approx([0, 1, 2, 1], abs=0.05)


@pytest.mark.parametrize("copies", [1, 4])
def test_target_encoding_does_not_leak_target_of_row_or_group(copies):
    groups = np.repeat(np.arange(400), copies)
    X, y = sample_codes(400)[groups], np.random.default_rng(1).normal(size=400)[groups]
    encoder = FeatureEncoder(X, ["shop"], CATEGORIES)
    assert abs(np.corrcoef(encoder.fit_transform(X, y, groups=groups)[:, 0], y)[0, 1]) < 0.15
    assert np.corrcoef(encoder.transform(X)[:, 0], y)[0, 1] > 0.5
