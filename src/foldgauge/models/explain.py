"""Feature contributions to a prediction: Shapley values, estimated with SHAP."""

from collections.abc import Callable

import numpy as np

from foldgauge.errors import LimitExceededError
from foldgauge.models.trained import TrainedModel
from foldgauge.parallel import track_progress

MAX_CELLS = 100_000  # rows times features
_BACKGROUND_ROWS = 32
_COALITIONS_PER_FEATURE = 10
_ROWS_PER_CALL = 8192  # of `predict`; bounds the memory for a table with many features


def compute_contributions(model: TrainedModel, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's baseline, and its contributions, of shape (rows, features).

    They sum to the prediction in the target's units, or to the predicted class's probability for a
    nominal target. The background is synthetic, so that a stored model needs no training rows.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from foldgauge.models.trained import train_model
    >>> X = np.random.default_rng(0).normal(size=(50, 2))
    >>> model = train_model(LinearRegression(), X, 3 * X[:, 0], ["used", "unused"])
    >>> _, contributions = compute_contributions(model, np.array([[0.0, 0], [1, 1]]))
    >>> abs(contributions[1] - contributions[0]).round(6).tolist()
    [3.0, 0.0]
    """
    if X.size > MAX_CELLS:
        max_rows = MAX_CELLS // X.shape[1]
        raise LimitExceededError(
            f"Up to {max_rows:,} rows can be explained at once, not {len(X):,}"
        )

    def predict_outputs(rows: np.ndarray) -> np.ndarray:
        prediction = model.predict(rows, probabilities=bool(model.class_names))
        if not model.class_names:
            return model.to_target_units(prediction.values)[:, None]
        probabilities = model.get_class_probabilities(prediction)
        if probabilities is None:
            return (prediction.values[:, None] == model.classes).astype(float)
        return probabilities

    background = model.sample_synthetic_rows(_BACKGROUND_ROWS)
    outputs = np.zeros(len(X), int)
    if model.class_names:
        outputs = np.searchsorted(model.classes, model.predict(X).values)
    baselines = predict_outputs(background).mean(axis=0)[outputs]
    contributions = [
        _estimate_shapley_values(predict_outputs, row, background)[:, output]
        for row, output in zip(track_progress(X, "explaining"), outputs, strict=True)
    ]
    return baselines, np.array(contributions)


def _estimate_shapley_values(
    predict_outputs: Callable[[np.ndarray], np.ndarray], row: np.ndarray, background: np.ndarray
) -> np.ndarray:
    """Return the Shapley values of one row, shape (features, outputs)."""
    import shap

    def predict_coalitions(masks: np.ndarray) -> np.ndarray:
        means = []
        for chunk in np.array_split(masks, 1 + len(masks) * len(background) // _ROWS_PER_CALL):
            mixed = np.where(chunk[:, None], row, background).reshape(-1, len(row))
            means.append(
                predict_outputs(mixed).reshape(len(chunk), len(background), -1).mean(axis=1)
            )
        return np.concatenate(means)

    rng_state = np.random.get_state()  # noqa: NPY002
    try:
        # SHAP samples from NumPy's global generator. A row's values must not depend on other rows.
        np.random.seed(0)  # noqa: NPY002
        # SHAP's other model-agnostic explainers compile for seconds in every process.
        explainer = shap.KernelExplainer(predict_coalitions, np.zeros((1, len(row))))
        varying = (~np.isclose(row, background).all(axis=0)).astype(float)  # Others contribute 0.
        sample_count = _COALITIONS_PER_FEATURE * len(row)
        values = explainer.shap_values(varying, nsamples=sample_count, l1_reg=False)
    finally:
        np.random.set_state(rng_state)  # noqa: NPY002
    return values.reshape(len(row), -1)
