"""The gradient of the weighted objective terms with respect to the Cα positions."""

import numpy as np
from scipy.spatial import KDTree

from foldgauge.jit import compile_kernel
from foldgauge.landscapes.chain import objective
from foldgauge.landscapes.chain.objective import ChainProperties, compute_bond_energy, fill_sites
from foldgauge.structures.geometry import compute_norms
from foldgauge.structures.metrics.shape import (
    compute_rms_pair_distance,
    compute_rms_radius,
    compute_secondary_structure_penalty,
)

_SQUARED_CLASH_CUTOFFS = np.array(
    [objective.CA_CLASH_CUTOFF, objective.MIXED_CLASH_CUTOFF, objective.BEAD_CLASH_CUTOFF]
)
_FINITE_DIFFERENCE_STEP = 1e-5  # Å


def compute_gradient(
    ca: np.ndarray, chain: ChainProperties, restrained: bool, weights: np.ndarray
) -> np.ndarray:
    """Return the (residues, 3) gradient of one trace. `weights` are in the order of `TERMS`."""
    energy_weight, area_weight, nonpolar_weight, size_weight, ss_weight, radius_weight = weights
    sites = np.empty((6, len(ca)), dtype=np.float32)
    fill_sites(ca, chain.bead_distance, sites)
    beads = sites[3:].T.astype(float)
    area_weights = area_weight + nonpolar_weight * chain.nonpolar
    gradient, bead_gradient = _differentiate_pairs(ca, beads, chain, energy_weight, area_weights)
    all_residues = np.ones(len(ca), dtype=bool)
    size, radius = compute_rms_pair_distance(ca), compute_rms_radius(ca, chain.nonpolar)
    restraint_weight = energy_weight * restrained
    return (
        gradient
        + _backpropagate_beads(bead_gradient, ca, chain.bead_distance)
        + _differentiate_local(ca.copy(), chain.preferred_structure, ss_weight, restraint_weight)
        + size_weight * size * _differentiate_log_radius(ca, all_residues)
        + radius_weight * radius * _differentiate_log_radius(ca, chain.nonpolar)
    )


def _differentiate_pairs(
    ca: np.ndarray,
    beads: np.ndarray,
    chain: ChainProperties,
    energy_weight: float,
    area_weights: np.ndarray,
) -> list[np.ndarray]:
    """Return the Cα and bead gradients of the pair energy and the two area terms."""
    points, count = np.vstack([ca, beads]), len(ca)
    pairs = KDTree(points).query_pairs(np.sqrt(objective.BURIAL_CUTOFF), output_type="ndarray").T
    offsets = points[pairs[0]] - points[pairs[1]]
    squared_distances = compute_norms(offsets) ** 2
    (i, j), bead_count = pairs % count, (pairs >= count).sum(axis=0)
    is_nonlocal, is_bead_pair = abs(i - j) > 2, bead_count == 2

    def evaluate_switch(limit: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return (1 − d²/limit)² and its derivative with respect to d²."""
        depth = np.maximum(1 - squared_distances / limit, 0)
        return depth**2, -2 * depth / limit

    contact, contact_derivative = evaluate_switch(objective.CONTACT_CUTOFF)
    affinity = chain.charge[i] * chain.charge[j] - chain.hydrophobicity[i] * chain.hydrophobicity[j]
    derivatives = objective.REPULSION * evaluate_switch(_SQUARED_CLASH_CUTOFFS[bead_count])[1]
    derivatives += is_bead_pair * affinity * (4 * contact < 1) * 4 * contact_derivative
    derivatives *= energy_weight * is_nonlocal

    shell, shell_derivative = is_bead_pair * np.array(evaluate_switch(objective.BURIAL_CUTOFF))
    half_burial = objective.HALF_BURIAL_COORDINATION
    buried = (np.bincount(i, shell, count) + np.bincount(j, shell, count)) / half_burial
    area_gradient = area_weights * chain.area * -2 * buried / (1 + buried**2) ** 2
    derivatives += (area_gradient[i] + area_gradient[j]) / half_burial * shell_derivative

    pair_gradients = 2 * derivatives * offsets.T
    totals = [np.bincount(pairs.ravel(), np.r_[row, -row], len(points)) for row in pair_gradients]
    return np.split(np.transpose(totals), 2)


def _backpropagate_beads(
    bead_gradient: np.ndarray, ca: np.ndarray, bead_distance: np.ndarray
) -> np.ndarray:
    """Apply the chain rule: a bead translates with its Cα and rotates with the local bend."""

    def compute_bends(points: np.ndarray) -> np.ndarray:  # symmetric, so its own adjoint
        return -np.diff(np.pad(points, ((1, 1), (0, 0)), "edge"), 2, axis=0)

    bends = compute_bends(ca)
    norms = np.sqrt(compute_norms(bends) ** 2 + objective.BEND_EPSILON)[:, None]
    outward = bends / norms
    perpendicular = bead_gradient - outward * (bead_gradient * outward).sum(axis=1, keepdims=True)
    return bead_gradient + compute_bends(bead_distance[:, None] * perpendicular / norms)


def _differentiate_log_radius(ca: np.ndarray, mask: np.ndarray) -> np.ndarray:
    offsets = mask[:, None] * (ca - ca.mean(axis=0))
    return (offsets - offsets.mean(axis=0)) / ((offsets**2).sum() or 1)


@compile_kernel()
def _differentiate_local(
    ca: np.ndarray, preferred: np.ndarray, ss_weight: float, restraint_weight: float
) -> np.ndarray:
    """Differentiate the terms that span at most four residues, by central differences."""
    derivatives = np.zeros_like(ca)
    for i in range(len(ca)):
        start, stop = max(i - 3, 0), min(i + 4, len(ca))
        for axis in range(3):
            original = ca[i, axis]
            for sign in (-1, 1):
                ca[i, axis] = original + sign * _FINITE_DIFFERENCE_STEP
                segment = ca[start:stop]
                penalty = compute_secondary_structure_penalty(segment, preferred[start : stop - 3])
                value = ss_weight * penalty + restraint_weight * compute_bond_energy(segment)
                derivatives[i, axis] += sign * value / (2 * _FINITE_DIFFERENCE_STEP)
            ca[i, axis] = original
    return derivatives
