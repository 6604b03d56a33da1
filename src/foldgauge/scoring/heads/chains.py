"""Predicts the RMSD and GDT_TS of a chain, or of a part of it, from its residues' quality."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.spatial import KDTree

from foldgauge.networks.layers import Array, Weights, linear, linear_relu, softmax
from foldgauge.scoring.assessment import Assessment, invert_mixture_cdf, to_log_rmsd
from foldgauge.scoring.ensemble import NetworkEnsemble, stack_features
from foldgauge.scoring.features.geometry import encode_length
from foldgauge.scoring.heads.residues import (
    ERROR_THRESHOLDS,
    ESM,
    LDDT,
    PLDDT,
    RESOLVED,
    WITHIN,
    blend_with_plddt,
    estimate_residue_error,
    estimate_residue_gdt,
)
from foldgauge.structures.geometry import estimate_globular_radius

type ChainSummary = dict[str, float]
SUMMARY, ANCHOR = "summary", "rms_error"
"""The key of the networks' scaler, and the feature that their output is an offset from."""
COMPONENT_COUNT, EVIDENCE_SET_COUNT = 3, 4
_MIN_SCALE = 0.06  # of a component, in log units; a lower value would overfit single models
_SQUARED_ERRORS = (
    2 * np.r_[ERROR_THRESHOLDS[0] / 2, ERROR_THRESHOLDS] ** 2
)  # Å², at each bin's center
_CONTACT_CUTOFF = 9.0  # Å between Cα atoms
_MAX_LOCAL_SEPARATION = 4  # Residues within one helical turn are in contact in any fold.
_DAMPING_CONTACT_COUNTS = (2, 10, 50)  # contacts that halve the displacement


def summarize_chain(
    points: np.ndarray, quality: np.ndarray, evidence: Collection[str], fraction: float = 1.0
) -> ChainSummary:
    """Reduce residue quality to chain features. `points` are the Cα of a `fraction` of the chain.

    RMSD is measured on experimentally resolved residues, so P(resolved) weights each residue.
    """
    weights = quality[:, RESOLVED] / quality[:, RESOLVED].sum()
    errors, gdt = estimate_residue_error(quality), weights @ estimate_residue_gdt(quality)
    squares = _SQUARED_ERRORS[0] + (1 - quality[:, WITHIN]) @ np.diff(_SQUARED_ERRORS)
    offsets = points - weights @ points
    variances = np.linalg.eigvalsh(offsets.T * weights @ offsets).clip(0) + 1
    radius, count = np.sqrt(variances.sum()), quality[:, RESOLVED].sum()
    expansion = np.log(radius / estimate_globular_radius(count))
    median, high, worst = np.log(np.quantile(errors, [0.5, 0.9, 1]))
    return {
        ANCHOR: to_log_rmsd(np.sqrt(weights @ errors**2)),
        "rms_error_with_tails": to_log_rmsd(np.sqrt(weights @ squares)),
        "rms_error_of_all": to_log_rmsd(np.sqrt(np.mean(errors**2))),
        "median_error": median,
        "high_error": high,
        "worst_error": worst,
        "gdt": gdt,
        "gdt_of_all": estimate_residue_gdt(quality).mean(),
        "lddt": weights @ quality[:, LDDT],
        "lddt_doubt": weights @ np.log(1.02 - quality[:, LDDT]),
        "resolved": count / len(points),
        "size": encode_length(count),
        "radius": np.log(radius),
        "swelling": expansion,
        "swelling_when_wrong": expansion * (1 - gdt),
        "elongation": np.log(variances[2] / variances[1]),
        **_extract_hinge_features(points, quality[:, LDDT], quality[:, RESOLVED]),
        "share": fraction,
        "is_part": float(fraction < 1),
        PLDDT: float(PLDDT in evidence),
        ESM: float(ESM in evidence),
    }


def predict_mixture(weights: Weights, inputs: Array, anchor: Array) -> tuple[Array, Array, Array]:
    """Return the proportions, centers and scales of a logistic mixture over `to_log_rmsd`."""
    xp = inputs.__array_namespace__()
    outputs = linear(weights, "mixture", linear_relu(weights, "inner", inputs))
    proportions, centers, scales = xp.split(outputs + linear(weights, "direct", inputs), 3, axis=-1)
    return softmax(proportions)[0], centers + anchor[..., None], _MIN_SCALE + xp.exp(scales - 2)


def predict_ensemble_mixture(
    networks: NetworkEnsemble, summary: Mapping[str, Array]
) -> tuple[Array, Array, Array]:
    """Concatenate the members' mixtures with equal weights."""
    scaler = networks.scalers[SUMMARY]
    values, anchor = (
        scaler.standardize(stack_features(summary, scaler.names)),
        np.array(summary[ANCHOR]),
    )
    parts = zip(
        *(predict_mixture(member, values, anchor) for member in networks.members), strict=True
    )
    proportions, centers, scales = (np.concatenate(part, axis=-1) for part in parts)
    return proportions / len(networks.members), centers, scales


def get_evidence_index(summary: Mapping[str, Array]) -> Array:
    """Return 0 for geometry alone, 1 with pLDDT, 2 with ESM, and 3 with both."""
    return np.asarray(summary[PLDDT] + 2 * summary[ESM], dtype=int)


def predict_rmsd_quantiles(networks: NetworkEnsemble, summary: ChainSummary) -> np.ndarray:
    """Return the recalibrated RMSD quantiles in Å."""
    levels = networks.calibration["levels"][get_evidence_index(summary)]
    return invert_mixture_cdf(*predict_ensemble_mixture(networks, summary), levels)


def assess_chain(
    networks: NetworkEnsemble,
    points: np.ndarray,
    quality: np.ndarray,
    evidence: tuple[str, ...],
    fraction: float = 1.0,
    plddt: np.ndarray | None = None,
) -> Assessment:
    """Predict the scores of one chain, or of a `fraction` of it."""
    summary, lddt = summarize_chain(points, quality, evidence, fraction), quality[:, LDDT].copy()
    if plddt is not None:
        lddt = blend_with_plddt(lddt, plddt)
    return Assessment(
        predict_rmsd_quantiles(networks, summary),
        float(np.clip(np.polyval(networks.calibration["gdt"], summary["gdt"]), 0, 1)),
        float(np.average(lddt, weights=quality[:, RESOLVED])),
        lddt,
        estimate_residue_error(quality),
        evidence,
        summary,
    )


def _extract_hinge_features(
    points: np.ndarray, lddt: np.ndarray, resolved: np.ndarray
) -> dict[str, float]:
    """Detect hinges, which raise the RMSD of a chain even if its domains are accurate."""
    count, total = len(points), resolved.sum()
    pairs = KDTree(points).query_pairs(_CONTACT_CUTOFF, output_type="ndarray")
    first, second = pairs[pairs[:, 1] - pairs[:, 0] > _MAX_LOCAL_SEPARATION].T
    pair_weights = lddt[first] * lddt[second]
    contacts = np.bincount(np.r_[first, second], minlength=count)

    # For a cut after each residue: the lDDT-weighted contacts across it, and the smaller side.
    crossing = np.cumsum(
        np.bincount(first, pair_weights, count) - np.bincount(second, pair_weights, count)
    ).clip(0)
    prefix_size = np.cumsum(resolved)
    smaller_size = np.minimum(prefix_size, total - prefix_size).clip(1)
    # The approximate RMSD in Å from rotating the smaller side about that residue.
    displacement = np.sqrt(
        np.minimum(
            _accumulate_inertia(points, resolved),
            _accumulate_inertia(points[::-1], resolved[::-1])[::-1],
        )
        / total
    )
    return {
        **{
            f"swing_{damping}": np.log(0.1 + (displacement / (1 + crossing / damping)).max())
            for damping in _DAMPING_CONTACT_COUNTS
        },
        "weakest_cut": np.log(0.02 + ((crossing + 3) / smaller_size).min()),
        "contacts": resolved @ contacts / total,
        "loose": np.sqrt(resolved @ (contacts == 0) / total),
    }


def _accumulate_inertia(points: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Return the weighted sum of squared distances, in Å², from each point to its predecessors."""
    points = points - points.mean(axis=0, dtype=float)
    squares, moments = (points**2).sum(axis=1), np.cumsum(masses[:, None] * points, axis=0)
    sums = np.cumsum(masses * squares) - 2 * (moments * points).sum(axis=1)
    return (sums + np.cumsum(masses) * squares).clip(0)
