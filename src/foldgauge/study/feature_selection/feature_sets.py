"""Compares one model's test error with all, the selected and the weighted features."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foldgauge.errors import InputError
from foldgauge.evaluation.comparisons import compare_with_best
from foldgauge.study.params import REFIT_TEST_ROWS, REFIT_TRAINING_ROWS
from foldgauge.study.trainer import Selection, Trainer, draw_refit_seeds
from foldgauge.tables.dataset import Split

_RESAMPLES = 1000


def build_feature_sets(
    selection_weights: Mapping[str, float], distance_weights: Mapping[str, float]
) -> dict[str, Selection]:
    """Return the feature sets `all`, `selected` and `weighted`. All-zero weights drop nothing.

    `distance_weights` are rescaled to a mean square of 1. That preserves the total variance, so
    they change the shape of a kernel and not its width.

    >>> sets = build_feature_sets({"a": 0.0, "b": 0.7}, {"a": 0.5, "b": 0.5})
    >>> sets["selected"], sets["weighted"]["weights"]
    ({'features': ['b'], 'weights': None}, [1.0, 1.0])
    """
    features = list(selection_weights)
    selected = [name for name in features if selection_weights[name]] or features
    weighted = [name for name in features if distance_weights[name]] or features
    weights = np.array([distance_weights[name] or 1.0 for name in weighted])
    weights /= np.sqrt(np.mean(weights**2))
    return {
        "all": {"features": features, "weights": None},
        "selected": {"features": selected, "weights": None},
        "weighted": {"features": weighted, "weights": weights.tolist()},
    }


def compare_feature_sets(
    trainer: Trainer, job: tuple[str, Split, Mapping[str, Selection]]
) -> list[dict[str, Any]]:
    """Return each feature set's `error` and its paired difference from `all`, or its `failure`.

    The error is the RMSE, or for nominal classes the Brier score, which unlike the error rate
    responds to a rare class. Seed variance widens the intervals, as on the leaderboard.
    """
    task, split, feature_sets = job
    is_nominal = bool(trainer.dataset.classes)

    def compute_error(losses: np.ndarray) -> float:
        return float(losses.mean() ** (1 if is_nominal else 0.5))

    losses: dict[str, np.ndarray] = {}
    rows: dict[str, dict[str, Any]] = {}
    for name, selection in feature_sets.items():
        rows[name] = {"features": name, "feature_count": len(selection["features"])}
        try:
            losses[name] = (
                losses["all"]
                if "all" in losses and selection == feature_sets["all"]
                else _compute_losses(trainer, task, split.training, split.test, selection)
            )
            rows[name]["error"] = compute_error(losses[name])
        except InputError as error:  # An estimator may need a feature that this set lacks.
            rows[name]["failure"] = str(error)
    if "all" not in losses:
        return list(rows.values())
    seed_errors = list(map(compute_error, _refit_sample(trainer, task, split, feature_sets["all"])))
    pairs = compare_with_best(
        losses,
        "all",
        split.test_blocks,
        root=not is_nominal,
        resamples=_RESAMPLES,
        seed=trainer.params.seed,
        seed_errors=dict.fromkeys(losses, seed_errors) if seed_errors else None,
    )
    for pair in pairs:
        rows[pair.model] |= {
            key: getattr(pair, key) for key in ("difference", "low", "high", "p_value")
        }
    return list(rows.values())


def sample_rows(rows: np.ndarray, max_rows: int, seed: int) -> np.ndarray:
    """Return at most `max_rows` of `rows`, in their order."""
    return rows[np.sort(np.random.default_rng(seed).permutation(len(rows))[:max_rows])]


def _refit_sample(
    trainer: Trainer, task: str, split: Split, selection: Selection
) -> list[np.ndarray]:
    """Return the losses of fits with other seeds, or none for a deterministic estimator."""
    seeds, seed = draw_refit_seeds(trainer), trainer.params.seed
    training = sample_rows(split.training, REFIT_TRAINING_ROWS, seed)
    test = sample_rows(split.test, REFIT_TEST_ROWS, seed)
    try:
        return [_compute_losses(trainer, task, training, test, selection, s) for s in seeds]
    except InputError:  # An estimator may need more rows, or more of a rare class.
        return [_compute_losses(trainer, task, split.training, test, selection, s) for s in seeds]


def _compute_losses(
    trainer: Trainer,
    task: str,
    training: np.ndarray,
    test: np.ndarray,
    selection: Selection,
    seed: int | None = None,
) -> np.ndarray:
    model = trainer.fit(training, selection, {}, seed)
    data = trainer.evaluate_rows(model, test)["mean" if task == "regression" else "class"]
    if not data.class_names:
        return data.errors**2
    one_hot = np.eye(len(data.class_names))
    predicted = (
        one_hot[data.y_pred.astype(int)] if data.probabilities is None else data.probabilities
    )
    return np.asarray(np.square(predicted - one_hot[data.y_true.astype(int)]).sum(axis=1) / 2)
