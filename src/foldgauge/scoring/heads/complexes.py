"""Scores a complex from its chains, its interfaces and the predictor's confidence in them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from foldgauge.networks.layers import Weights, sigmoid
from foldgauge.scoring.assessment import (
    LEVELS,
    Assessment,
    InterfaceScore,
    invert_mixture_cdf,
    to_log_rmsd,
)
from foldgauge.scoring.confidence.ipsae import compute_pair_ipsae
from foldgauge.scoring.confidence.plddt import ConfidenceMode
from foldgauge.scoring.ensemble import NetworkEnsemble
from foldgauge.scoring.features.backbone import concatenate_chains
from foldgauge.scoring.features.geometry import ModelGeometry
from foldgauge.scoring.features.interfaces import (
    ChainPair,
    estimate_max_displacement,
    sum_interface_terms,
)
from foldgauge.scoring.heads.interfaces import DOCKQ_THRESHOLDS, BodyMerge, merge_bodies
from foldgauge.structures.predictors import SampleConfidence, read_confidence
from foldgauge.structures.residues import CA

_INTERFACE_CUTOFF = 10.0  # Å from a residue's Cβ to one of the other chain
IPTM, IPSAE = "iptm", "ipsae"
MEDIUM_CLASS = 1
"""The index in `DOCKQ_THRESHOLDS` for which a predictor's confidence is calibrated."""

# Predictors pack incorrect interfaces as tightly as correct ones, so geometry has a low weight. No
# training complex has both coordinates and ipTM, so these two values are not fitted.
_GEOMETRY_WEIGHT, _MAX_GEOMETRY_LOGIT = 0.25, 4.0
_NO_CONTACT_LOGITS = np.full(len(DOCKQ_THRESHOLDS), -20.0)


def assess_complex(
    potentials: Weights,
    networks: NetworkEnsemble,
    geometry: ModelGeometry,
    chains: Sequence[Assessment],
    plddt: np.ndarray | None,
    confidence: ConfidenceMode,
) -> Assessment:
    """Combine the assessments in `chains`, which were made within the complex."""
    structure, rows = geometry.structure, geometry.chain_rows
    names = list(structure.chain_rows)
    sample = SampleConfidence() if confidence == "none" else read_confidence(structure)
    pair_ipsae = compute_pair_ipsae(structure, sample)
    iptm = np.nan if sample.iptm is None else sample.iptm
    terms = sum_interface_terms(potentials, geometry)
    contacts = {pair: terms.sums[pair][0] for pair in terms.list_contact_pairs()}
    interface_plddt = {} if plddt is None else _average_interface_plddt(geometry, plddt[:, CA])
    pair_confidence = {
        (first, second): PairConfidence(
            sample.pair_iptm.get((names[first], names[second]), iptm),
            pair_ipsae.get((names[first], names[second]), np.nan),
            interface_plddt.get((first, second), np.nan),
        )
        for first, second in contacts
    }
    merges = merge_bodies(networks, terms, len(rows))
    points = [structure.ca[indices] for indices in rows]
    placement = score_placement(networks.calibration, merges, points, pair_confidence, contacts)

    interfaces = [
        InterfaceScore(names[a], names[b], int(contacts[a, b]), dockq, *pair_confidence[a, b][:2])
        for (a, b), dockq in placement.dockq.items()
    ]
    detached = sorted(set(range(len(rows))).difference(*contacts))
    interfaces += [InterfaceScore(names[chain], "", 0, 0.0, np.nan, np.nan) for chain in detached]
    ipsae = [entry.ipsae for entry in pair_confidence.values() if np.isfinite(entry.ipsae)]
    used = {
        IPTM: any(np.isfinite(entry.iptm) for entry in pair_confidence.values()),
        IPSAE: bool(ipsae),
    }
    dockq_without_ipsae = np.nan
    if all(used.values()):
        reduced = {pair: entry._replace(ipsae=np.nan) for pair, entry in pair_confidence.items()}
        dockq_without_ipsae = score_placement(
            networks.calibration, merges, points, reduced, contacts
        ).mean_dockq

    def average_chains(values: Sequence[float | np.ndarray]) -> np.ndarray:
        return np.average(np.asarray(values), axis=0, weights=[len(indices) for indices in rows])

    chain_rmsd = np.sqrt(average_chains([chain.rmsd_quantiles**2 for chain in chains]))
    if plddt is None:
        # Docking often starts from experimental chains, which score like good models.
        chain_rmsd *= np.minimum(2 * LEVELS, 1)
    return Assessment(
        np.hypot(chain_rmsd, placement.displacement),
        float(average_chains([chain.predicted_gdt for chain in chains]) * placement.gdt_factor),
        float(average_chains([chain.predicted_lddt for chain in chains]) * placement.lddt_factor),
        concatenate_chains(structure, [chain.residue_lddt for chain in chains])
        * np.float32(placement.lddt_factor),
        concatenate_chains(structure, [chain.residue_error for chain in chains]),
        chains[0].evidence
        + tuple(name for name in used if used[name] and IPTM in networks.calibration),
        predicted_dockq=placement.mean_dockq,
        iptm=iptm,
        ipsae=float(np.mean(ipsae)) if ipsae else np.nan,
        interfaces=tuple(interfaces),
        notes=(*sample.notes, *_describe_detached_chains(merges, names)),
        dockq_without_ipsae=dockq_without_ipsae,
    )


def _average_interface_plddt(geometry: ModelGeometry, plddt: np.ndarray) -> dict[ChainPair, float]:
    chains, backbone = geometry.chains, geometry.backbone
    is_interface = (chains[backbone.neighbors] != chains[:, None]) & (
        backbone.distances < _INTERFACE_CUTOFF
    )
    rows, ranks = np.nonzero(is_interface)
    ends = np.sort([chains[rows], chains[backbone.neighbors[rows, ranks]]], axis=0)
    pairs, pair_indices = np.unique(ends.T, axis=0, return_inverse=True)
    means = np.bincount(pair_indices, plddt[rows]) / np.bincount(pair_indices)
    return dict(zip(map(tuple, pairs.tolist()), means, strict=True))


def _describe_detached_chains(merges: Sequence[BodyMerge], names: Sequence[str]) -> list[str]:
    bodies = [
        "+".join(names[chain] for chain in sorted(merge.second))
        for merge in merges
        if merge.logits is None
    ]
    if not bodies:
        return []
    subject = f"chain {bodies[0]} does" if len(bodies) == 1 else f"chains {', '.join(bodies)} do"
    return [f"{subject} not touch the rest"]


class PairConfidence(NamedTuple):
    """A predictor's confidence in one interface, in [0, 1]; NaN where it is unavailable."""

    iptm: float
    ipsae: float
    plddt: float
    """The mean over the residues of the interface."""


class PlacementScores(NamedTuple):
    """The effect of the chains' relative placement on the scores of a complex."""

    displacement: np.ndarray
    """Quantiles of the RMSD, in Å, that is due to placement alone."""
    gdt_factor: float
    """Multiplies the mean GDT_TS of the chains."""
    lddt_factor: float
    dockq: dict[ChainPair, float]
    mean_dockq: float


def score_placement(
    calibration: Weights,
    merges: Sequence[BodyMerge],
    chains: Sequence[np.ndarray],
    confidence: Mapping[ChainPair, PairConfidence],
    contacts: Mapping[ChainPair, float],
) -> PlacementScores:
    """Score the placement of `chains`, which holds each chain's Cα coordinates."""
    squared_rmsd, factors, dockq = 0.0, np.ones(2), {}
    residue_count = sum(map(len, chains))
    for merge in merges:
        first, second = set(merge.first), set(merge.second)
        pairs = [pair for pair in contacts if first & set(pair) and second & set(pair)]
        logits = _NO_CONTACT_LOGITS
        if merge.logits is not None:
            by_pair = [
                adjust_logits_by_confidence(calibration, merge.logits, confidence[pair])
                for pair in pairs
            ]
            logits = np.average(by_pair, axis=0, weights=[contacts[pair] for pair in pairs])
            for pair, pair_logits in zip(pairs, by_pair, strict=True):
                dockq[pair] = float(
                    convert_to_class_probabilities(pair_logits) @ calibration["dockq"]
                )
        probabilities = convert_to_class_probabilities(logits)
        first_ca, second_ca = (
            np.concatenate([chains[chain] for chain in body]) for body in merge[:2]
        )
        centers = calibration["centers"] + to_log_rmsd(
            estimate_max_displacement(first_ca, second_ca, residue_count)
        )
        # Adding equal quantiles assumes comonotonic errors, which widens the interval.
        squared_rmsd = (
            squared_rmsd + invert_mixture_cdf(probabilities, centers, calibration["widths"]) ** 2
        )
        factors *= 1 - min(len(first_ca), len(second_ca)) / residue_count * (
            probabilities @ calibration["losses"]
        )
    # A detached body lacks an interface of the native, which counts as DockQ 0.
    missing_count = sum(merge.logits is None for merge in merges)
    mean_dockq = sum(dockq.values()) / (len(dockq) + missing_count)
    return PlacementScores(
        np.sqrt(squared_rmsd), factors[0], factors[1], dict(sorted(dockq.items())), mean_dockq
    )


def convert_to_class_probabilities(logits: np.ndarray) -> np.ndarray:
    """Convert cumulative logits to P(incorrect), P(acceptable), P(medium) and P(high)."""
    return -np.diff(sigmoid(logits), prepend=1, append=0)


def adjust_logits_by_confidence(
    calibration: Weights, logits: np.ndarray, confidence: PairConfidence
) -> np.ndarray:
    """Combine the geometry-based `logits` with the predictor's `confidence`."""

    def blend_logits(coefficients: np.ndarray, value: float) -> np.ndarray:
        geometry = np.clip(logits[MEDIUM_CLASS], -_MAX_GEOMETRY_LOGIT, _MAX_GEOMETRY_LOGIT)
        medium = _GEOMETRY_WEIGHT * geometry + (1 - _GEOMETRY_WEIGHT) * np.polyval(
            coefficients, value
        )
        return medium + calibration["steps"]

    # ipSAE is ipTM restricted to residue pairs with a low PAE, so both have the same scale.
    pae_scores = [value for value in (confidence.iptm, confidence.ipsae) if np.isfinite(value)]
    if pae_scores and IPTM in calibration:
        return blend_logits(calibration[IPTM], float(np.mean(pae_scores)))
    if np.isfinite(confidence.plddt) and "plddt" in calibration:
        # Separately predicted, docked chains also have high pLDDT, so it only lowers the logits.
        return np.minimum(logits, blend_logits(calibration["plddt"], confidence.plddt))
    return logits
