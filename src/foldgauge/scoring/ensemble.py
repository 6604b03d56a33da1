"""Network ensembles, with the names and the scaling of their input features."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from foldgauge.errors import InputError
from foldgauge.networks.layers import Weights

_MAX_Z_SCORE = 5  # Standardized features are clipped to this many standard deviations.


class FeatureScaler(NamedTuple):
    """A network's ordered feature names, with their training mean and standard deviation."""

    names: Sequence[str]
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, names: Sequence[str], sample: np.ndarray) -> FeatureScaler:
        """Estimate the scaling from the rows of `sample`."""
        sample = sample.astype(np.float32)
        return cls(list(names), sample.mean(axis=0), sample.std(axis=0) + 1e-3)

    def standardize(self, values: np.ndarray) -> np.ndarray:
        """Return clipped z-scores."""
        return ((values - self.mean) / self.scale).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)


class NetworkEnsemble(NamedTuple):
    """Networks that share their input features."""

    scalers: Mapping[str, FeatureScaler]
    """By evidence type."""
    members: Sequence[Weights]
    calibration: Weights
    """Parameters that were fitted to out-of-fold predictions."""


def stack_features(features: Mapping[str, np.ndarray | float], names: Sequence[str]) -> np.ndarray:
    """Stack the features in `names` along the last axis."""
    if missing := [name for name in names if name not in features]:
        raise InputError(f"this scorer needs the feature {missing[0]}; upgrade foldgauge")
    return np.array([features[name] for name in names], dtype=np.float32).T
