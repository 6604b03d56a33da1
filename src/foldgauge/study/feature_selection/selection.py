"""Weights, ranks and selects the features of one task, on a split's training rows."""

import logging
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from foldgauge.errors import InputError
from foldgauge.study.feature_selection.ablation import Ablation
from foldgauge.study.feature_selection.encoding import encode_features, encode_target
from foldgauge.study.feature_selection.weighting import WeightingResult, optimize_weights
from foldgauge.study.params import WeightingMethod, WeightingParams
from foldgauge.tables.dataset import Dataset, Split

logger = logging.getLogger(__name__)


class FeatureSelector:
    """Computes each step on first use, so that a caller pays only for those it needs."""

    def __init__(
        self,
        dataset: Dataset,
        split: Split,
        settings: WeightingParams,
        task: str,
        seed: int,
        compute_optimum: bool = False,
    ) -> None:
        self.dataset, self.split, self.settings, self.seed = dataset, split, settings, seed
        self.method: WeightingMethod = getattr(settings, task)
        self.search_seconds = 0.0
        self._y = dataset.y if task == "regression" else np.floor(dataset.y)
        self._compute_optimum = compute_optimum
        keep, feature_count = settings.keep, len(dataset.features)
        if isinstance(keep, int) and keep > feature_count:
            raise InputError(f"weighting.keep is {keep}, but there are {feature_count} features")
        if isinstance(keep, int) and keep < feature_count and settings.objective == "none":
            raise InputError(
                f"weighting.keep is {keep}, but weighting.objective: none ranks no features"
            )

    @cached_property
    def ablation(self) -> Ablation:
        """The encoded table, with the validation rows held out."""
        dataset, split = self.dataset, self.split
        X = encode_features(dataset, self._y, split.fitting, self.seed)
        y = encode_target(self._y, bool(dataset.classes))
        return Ablation(X, y, dataset.groups, split.fitting, split.validation, self.seed)

    @cached_property
    def weighting(self) -> WeightingResult:
        """The result of the weight search."""
        rows, X = self.split.training, self.ablation.X
        start_time = time.perf_counter()
        result = optimize_weights(
            X[rows],
            self._y[rows],
            objective=self.settings.objective,
            method=self.method,
            seed=self.seed,
            max_evaluations=self.settings.max_evaluations,
            validation_mask=np.isin(rows, self.split.validation),
            is_nominal=bool(self.dataset.classes),
            compute_optimum=self._compute_optimum,
        )
        self.search_seconds = time.perf_counter() - start_time
        return result

    @cached_property
    def prefix_losses(self) -> dict[int, np.ndarray]:
        """The validation losses by number of top-ranked features."""
        return self.ablation.compute_prefix_losses(
            self.weighting.ranking, len(self.select_indices("nonzero"))
        )

    def select_indices(self, keep: int | str) -> np.ndarray:
        """Return the sorted indices of the features that a value of `weighting.keep` selects."""
        ranking = self.weighting.ranking
        if keep == "auto":
            keep = self.ablation.select_count(ranking, self.prefix_losses)
        elif keep == "nonzero":  # All-zero weights are no evidence against any feature.
            keep = int(np.count_nonzero(self.weighting.weights)) or len(ranking)
        return np.sort(ranking[: int(keep)])

    def build_selection(self) -> dict[str, Any]:
        """Return the `features` that the models receive, and their `weights` or None."""
        if self.settings.objective == "none":
            return {"features": self.dataset.features, "weights": None}
        indices = self.select_indices(self.settings.keep)
        weights = self.weighting.weights[indices]
        if self.settings.scale and not weights.any():
            logger.warning("Every weight is 0, so weighting.scale is not applied")
        return {
            "features": self.dataset.names[indices].tolist(),
            "weights": weights.tolist() if self.settings.scale and weights.any() else None,
        }


def select_features(
    dataset: Dataset, settings: WeightingParams, tasks: Sequence[str], seed: int, split: Split
) -> dict[str, Any]:
    """Select each task's `features` and `weights` on the split's training rows."""
    return {
        task: FeatureSelector(dataset, split, settings, task, seed).build_selection()
        for task in tasks
    }


def build_weight_metrics(weights: dict[str, float]) -> dict[str, float]:
    """Name each feature's weight as a record's metric, which MLflow then shows."""
    return {f"weight.{feature}": weight for feature, weight in weights.items()}
