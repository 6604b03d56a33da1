"""Optimises feature weights, and ranks the features by them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from foldgauge.optimize import minimize
from foldgauge.study.feature_selection.objectives import WEIGHT_OBJECTIVES, ForestError
from foldgauge.study.params import WeightingMethod

ZERO_WEIGHT = 1e-3
_SLOPE_STEP = 1e-4
_MAX_EVALUATIONS = 200_000


@dataclass(frozen=True)
class WeightingResult:
    """The optimised weights in [0, 1], and their objective `value`."""

    weights: np.ndarray
    ranking: np.ndarray  # feature indices, best first
    value: float
    optimum: float | None  # the exact minimum, if known; not used by the search
    history: np.ndarray  # rows of (evaluations, best value)


def optimize_weights(
    X: np.ndarray,
    y: np.ndarray,
    *,
    objective: str,
    method: WeightingMethod,
    seed: int,
    max_evaluations: int | None = None,
    validation_mask: np.ndarray | None = None,
    is_nominal: bool = False,
    compute_optimum: bool = True,
) -> WeightingResult:
    """Minimise one of `OBJECTIVES` over the weights, with a `method` of `minimize`.

    `forest` is scored on the rows of `validation_mask`, by default every fifth. If `is_nominal`,
    `y` holds unordered classes.
    """
    function: Any
    if by_subset := objective == "forest":
        validation_mask = np.arange(len(y)) % 5 == 0 if validation_mask is None else validation_mask
        function = ForestError(X, y, seed, validation_mask, is_nominal)
    else:
        function = WEIGHT_OBJECTIVES[objective](X, y, seed, is_nominal)
    n_features = X.shape[1]
    default_budget = min(function.evaluations_per_feature * n_features, _MAX_EVALUATIONS)
    with threadpool_limits(1, "blas"):  # The products are too small to repay more threads.
        result = minimize(
            function,
            [(0, 1)] * n_features,
            method=method,
            seed=seed,
            max_evaluations=max_evaluations or default_budget,
            population=function.population if by_subset else None,
            vectorized=True,
        )
    varies = np.ptp(X, axis=0) > 0  # A constant's weight is arbitrary.
    if by_subset:
        weights = ((result.x > 0.5) & varies).astype(float)
        # Ties are ordered by how much including the feature lowers the error.
        flipped = function(np.abs(weights - np.eye(n_features)))
        ranking = np.lexsort((np.where(weights, -flipped, flipped), ~varies, -weights))
        return WeightingResult(weights, ranking, float(result.fun), None, result.history)
    weights = np.where((result.x >= ZERO_WEIGHT) & varies, result.x, 0.0)
    # Zero weights are ordered by the objective's slope.
    perturbed = function(result.x + _SLOPE_STEP * np.eye(n_features))
    ranking = np.lexsort((perturbed, ~varies, -weights))
    optimum = function.compute_optimum() if compute_optimum else None
    return WeightingResult(weights, ranking, float(result.fun), optimum, result.history)
