"""Stores other libraries' estimators with skops, whose files load without executing code."""

from foldgauge.errors import UntrustedModelError

# In addition to skops's defaults: parts of scikit-learn's estimators that contain only data.
_TRUSTED_TYPES = [
    "sklearn.tree._tree.Tree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
]


def dump_estimator(estimator: object) -> bytes | None:
    """Serialise `estimator`, or return None if `load_estimator` would reject the result."""
    import skops.io

    try:
        content = skops.io.dumps(estimator)
        load_estimator(content)
    except Exception:  # noqa: BLE001 - skops raises many types for unsupported objects
        return None
    return bytes(content)


def load_estimator(content: bytes) -> object:
    """Deserialise an estimator, or raise UntrustedModelError if it contains an untrusted type."""
    import skops.io

    if untrusted_types := set(skops.io.get_untrusted_types(data=content)) - set(_TRUSTED_TYPES):
        raise UntrustedModelError(f"the model contains the untrusted type {min(untrusted_types)}")
    return skops.io.loads(content, trusted=_TRUSTED_TYPES)
