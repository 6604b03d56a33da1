"""The predicted quality of a model, and the distribution of its RMSD."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldgauge.networks.layers import Array, sigmoid

SCORE_NAMES = ("predicted_rmsd", "lower_90", "upper_90", "predicted_gdt", "predicted_lddt")
NEAR_NATIVE_RMSD = 2.0
"""Å. The default threshold of `probability_below`."""
LEVELS = np.linspace(0.005, 0.995, 199)
_LOG_OFFSET = 0.2  # Å. The errors of log(RMSD + offset) are approximately homoscedastic.
_LOG_RMSD_GRID = np.linspace(np.log(_LOG_OFFSET) - 1, np.log(2000), 400, dtype=np.float32)


def to_log_rmsd(rmsd: Array) -> Array:
    """Transform RMSD in Å to the logarithmic scale that the networks predict."""
    return np.log(rmsd + _LOG_OFFSET)


def from_log_rmsd(values: np.ndarray) -> np.ndarray:
    """Invert `to_log_rmsd`."""
    return np.maximum(np.exp(values) - _LOG_OFFSET, 0)


def evaluate_mixture_cdf(proportions: Array, centers: Array, scales: Array, values: Array) -> Array:
    """Evaluate the CDF of a logistic mixture whose components lie along the last axis."""
    return (proportions * sigmoid((values[..., None] - centers) / scales)).sum(axis=-1)


def invert_mixture_cdf(
    proportions: np.ndarray, centers: np.ndarray, scales: np.ndarray, levels: np.ndarray = LEVELS
) -> np.ndarray:
    """Return the RMSD quantiles, in Å, of a logistic mixture over `to_log_rmsd`."""
    return from_log_rmsd(
        np.interp(
            levels,
            evaluate_mixture_cdf(proportions, centers, scales, _LOG_RMSD_GRID),
            _LOG_RMSD_GRID,
        )
    )


class InterfaceScore(NamedTuple):
    """The scores of two chains in contact. A chain without contacts has an empty `partner`."""

    chain: str
    partner: str
    contacts: int
    """Pairs of heavy atoms within 5 Å."""
    predicted_dockq: float
    iptm: float
    ipsae: float


@dataclass(frozen=True, eq=False)
class Assessment:
    """The predicted quality of one model.

    RMSDs and errors are in Å; GDT_TS, lDDT and DockQ are in [0, 1].
    """

    rmsd_quantiles: NDArray[np.floating]
    """At 199 evenly spaced levels from 0.005 to 0.995."""
    predicted_gdt: float
    predicted_lddt: float
    residue_lddt: NDArray[np.floating]
    residue_error: NDArray[np.floating]
    """The expected distance of each Cα from the native's, after superposing its chain."""
    evidence: tuple[str, ...]
    summary: dict[str, float] = field(default_factory=dict)
    """The features from which a single chain's RMSD was predicted."""
    predicted_dockq: float = np.nan
    iptm: float = np.nan
    ipsae: float = np.nan
    interfaces: tuple[InterfaceScore, ...] = ()
    notes: tuple[str, ...] = ()
    """Warnings that did not prevent scoring."""
    consensus: float = np.nan
    dockq_without_ipsae: float = np.nan
    """For a model with ipTM and ipSAE, the DockQ that is comparable with those that lack a PAE."""

    @property
    def rank_score(self) -> float:
        """The ranking key without consensus: DockQ for a complex, and GDT_TS for a chain."""
        return self.predicted_dockq if self.interfaces else self.predicted_gdt

    @property
    def predicted_rmsd(self) -> float:
        """The median of the RMSD distribution."""
        return float(np.interp(0.5, LEVELS, self.rmsd_quantiles))

    @property
    def lower_90(self) -> float:
        """The 5% quantile of the RMSD."""
        return float(np.interp(0.05, LEVELS, self.rmsd_quantiles))

    @property
    def upper_90(self) -> float:
        """The 95% quantile of the RMSD."""
        return float(np.interp(0.95, LEVELS, self.rmsd_quantiles))

    def probability_below(self, threshold: float = NEAR_NATIVE_RMSD) -> float:
        """Return the probability that the RMSD is below `threshold` Å."""
        return float(np.interp(threshold, self.rmsd_quantiles, LEVELS, left=0, right=1))

    def get_scores(self) -> dict[str, float]:
        """Return the values of `SCORE_NAMES`, by name."""
        return {name: float(getattr(self, name)) for name in SCORE_NAMES}
