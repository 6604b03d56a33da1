"""The six objective terms, on a Cα trace with one bead per side chain. See docs/folding.md."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foldgauge.errors import InputError, require_choice
from foldgauge.jit import compile_kernel
from foldgauge.structures.metrics import shape
from foldgauge.structures.metrics.shape import (
    compute_distance,
    compute_rms_pair_distance,
    compute_rms_radius,
    compute_secondary_structure_penalty,
)
from foldgauge.structures.residues import CHARGE, HAS_ATOM, HYDROPATHY

DEFAULT_WEIGHTS = {
    "energy": 1.0,
    "total_area": 0.002,
    "nonpolar_area": 0.01,
    "pair_distance": 1.5,
    "secondary_structure_penalty": 2.5,
    "nonpolar_spread": 1.5,
}
TERMS = tuple(DEFAULT_WEIGHTS)

# Squared cutoffs in Å², so that the pair loop needs no square root.
CA_CLASH_CUTOFF, BEAD_CLASH_CUTOFF, MIXED_CLASH_CUTOFF = 4.8**2, 3.8**2, 3.6**2
CONTACT_CUTOFF, BURIAL_CUTOFF = 8.0**2, 11.0**2
REPULSION = 20.0
HALF_BURIAL_COORDINATION = 2.4  # coordination number that halves a residue's exposed area
BEND_EPSILON = 1e-6  # Å²; avoids division by zero on a straight trace
_BOND_LENGTH, _ANGLE_DISTANCE_RANGE, _RESTRAINT_WEIGHT = 3.8, (5.3, 7.3), 10.0
_SEGMENT_LENGTH = 64  # residues per bounding box, for skipping distant pairs


class ChainProperties(NamedTuple):
    """Per-residue constants of the objective."""

    bead_distance: np.ndarray
    """Distance in Å from Cα to the side-chain bead."""
    hydrophobicity: np.ndarray
    charge: np.ndarray
    area: np.ndarray
    nonpolar: np.ndarray
    preferred_structure: np.ndarray


def build_chain_properties(types: np.ndarray) -> ChainProperties:
    """Return the constants for an array of residue types."""
    side_chain_sizes = HAS_ATOM[types].sum(axis=1) - 4
    return ChainProperties(
        bead_distance=1.4 * side_chain_sizes**0.4,
        hydrophobicity=(np.maximum(HYDROPATHY[types] + 1.5, 0) / 5).astype(np.float32),
        charge=(0.5 * CHARGE[types]).astype(np.float32),
        area=0.8 * shape.STANDARD_AREA[types],
        nonpolar=shape.NONPOLAR_RESIDUE[types],
        preferred_structure=shape.predict_secondary_structure(types),
    )


def resolve_weights(weights: Mapping[str, float]) -> np.ndarray:
    """Return the default weights updated by `weights`. A negative one maximises its term."""
    for name, weight in weights.items():
        require_choice("term", name, TERMS)
        if not math.isfinite(weight):
            raise InputError(f"the weight of {name} must be a finite number, got {weight}")
    return np.array(list({**DEFAULT_WEIGHTS, **weights}.values()), dtype=float)


def compute_terms(traces: np.ndarray, chain: ChainProperties, restrained: bool) -> np.ndarray:
    """Return the (count, 6) terms of (count, residues, 3) traces, in the order of `TERMS`."""
    values = np.zeros((len(traces), len(TERMS)))
    coordination = np.empty(traces.shape[:2], dtype=np.float32)
    _fill_pair_terms(traces, chain, values, coordination)
    _fill_other_terms(traces, chain, restrained, coordination, values)
    return values


@compile_kernel(fastmath=True)
def _fill_pair_terms(
    traces: np.ndarray, chain: ChainProperties, values: np.ndarray, coordination: np.ndarray
) -> None:
    """Fill the energy column of `values`, and `coordination`.

    This uses fastmath, so it must be called from Python and inline all its callees. If linked to
    another kernel, its rounding would depend on whether that kernel came from the cache, and a seed
    would not be reproducible among workers that compile concurrently.
    """
    sites = np.empty((6, traces.shape[1]), dtype=np.float32)
    for member in range(len(traces)):
        fill_sites(traces[member], chain.bead_distance, sites)
        values[member, 0] = _compute_pair_energy(
            sites, chain.hydrophobicity, chain.charge, coordination[member]
        )


@compile_kernel(fastmath=False)
def _fill_other_terms(
    traces: np.ndarray,
    chain: ChainProperties,
    restrained: bool,
    coordination: np.ndarray,
    values: np.ndarray,
) -> None:
    for member in range(len(traces)):
        ca, row = traces[member], values[member]
        if restrained:
            row[0] += compute_bond_energy(ca)
        total = nonpolar = 0.0
        for i in range(len(ca)):
            area = chain.area[i] / (1 + (coordination[member, i] / HALF_BURIAL_COORDINATION) ** 2)
            total += area
            nonpolar += area * chain.nonpolar[i]
        row[1], row[2] = total, nonpolar
        row[3] = compute_rms_pair_distance(ca)
        row[4] = compute_secondary_structure_penalty(ca, chain.preferred_structure)
        row[5] = compute_rms_radius(ca, chain.nonpolar)


@compile_kernel(fastmath=True, inline="always")
def fill_sites(ca: np.ndarray, bead_distance: np.ndarray, sites: np.ndarray) -> None:
    """Fill rows 0–2 of `sites` with the Cα atoms, and 3–5 with beads outside the local bend."""
    last = len(ca) - 1
    for i in range(len(ca)):
        previous, following = max(i - 1, 0), min(i + 1, last)
        squared = BEND_EPSILON
        for axis in range(3):
            squared += (2 * ca[i, axis] - ca[previous, axis] - ca[following, axis]) ** 2
        scale = bead_distance[i] / np.sqrt(squared)
        for axis in range(3):
            sites[axis, i] = ca[i, axis]
            sites[3 + axis, i] = ca[i, axis] + scale * (
                2 * ca[i, axis] - ca[previous, axis] - ca[following, axis]
            )


@compile_kernel(fastmath=True, inline="always")
def _compute_pair_energy(
    sites: np.ndarray, hydrophobicity: np.ndarray, charge: np.ndarray, coordination: np.ndarray
) -> float:
    """Return the pair energy and fill `coordination`. Full rows vectorise better than i < j."""
    energy = 0.0
    coordination[:] = -1  # Cancels each bead's contribution to itself.
    for start in range(0, len(coordination), _SEGMENT_LENGTH):
        stop = min(start + _SEGMENT_LENGTH, len(coordination))
        low, high = _compute_bounding_box(sites, start, stop)
        for i in range(len(coordination)):
            if _measure_box_distance(sites, i, low, high) > BURIAL_CUTOFF:
                continue
            clashes = contacts = neighbors = np.float32(0)
            # Unsigned indices avoid Numba's wraparound check, which prevents vectorisation.
            for j in range(np.uint64(start), np.uint64(stop)):
                beads = _compute_squared_distance(sites, 3, i, 3, j)
                is_nonlocal = np.float32(abs(i - np.int64(j)) > 2)
                clashes += is_nonlocal * (
                    _evaluate_switch(_compute_squared_distance(sites, 0, i, 0, j), CA_CLASH_CUTOFF)
                    + _evaluate_switch(beads, BEAD_CLASH_CUTOFF)
                    + np.float32(2)
                    * _evaluate_switch(
                        _compute_squared_distance(sites, 0, i, 3, j), MIXED_CLASH_CUTOFF
                    )
                )
                affinity = charge[i] * charge[j] - hydrophobicity[i] * hydrophobicity[j]
                contact = min(
                    np.float32(4) * _evaluate_switch(beads, CONTACT_CUTOFF), np.float32(1)
                )
                contacts += is_nonlocal * affinity * contact
                neighbors += _evaluate_switch(beads, BURIAL_CUTOFF)
            coordination[i] += neighbors
            energy += (REPULSION * np.float64(clashes) + contacts) / 2
    return energy


@compile_kernel(fastmath=True, inline="always")
def _compute_bounding_box(
    sites: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounding box of the Cα atoms and beads of residues `start:stop`."""
    low, high = np.empty(3), np.empty(3)
    for axis in range(3):
        low[axis] = high[axis] = sites[axis, start]
        for j in range(start, stop):
            low[axis] = min(low[axis], sites[axis, j], sites[3 + axis, j])
            high[axis] = max(high[axis], sites[axis, j], sites[3 + axis, j])
    return low, high


@compile_kernel(fastmath=True, inline="always")
def _measure_box_distance(sites: np.ndarray, i: int, low: np.ndarray, high: np.ndarray) -> float:
    """Return the squared distance of bead `i`. Its Cα (3.6 Å away, cutoff 4.8 Å) needs no test."""
    squared = 0.0
    for axis in range(3):
        squared += max(low[axis] - sites[3 + axis, i], sites[3 + axis, i] - high[axis], 0.0) ** 2
    return squared


@compile_kernel(fastmath=True, inline="always")
def _compute_squared_distance(
    sites: np.ndarray, first: int, i: int, second: int, j: int
) -> np.float32:
    x = sites[first, i] - sites[second, j]
    y = sites[first + 1, i] - sites[second + 1, j]
    z = sites[first + 2, i] - sites[second + 2, j]
    return x * x + y * y + z * z


@compile_kernel(fastmath=True, inline="always")
def _evaluate_switch(squared: np.float32, limit: float) -> np.float32:
    """Return (1 − d²/limit)², which falls smoothly from 1 to 0 at the cutoff."""
    depth = max(np.float32(1) - squared * np.float32(1 / limit), np.float32(0))
    return depth * depth


@compile_kernel(inline="always")
def compute_bond_energy(ca: np.ndarray) -> float:
    """Return the harmonic restraint energy of the Cα bond lengths and angles."""
    strain = 0.0
    for i in range(len(ca) - 1):
        strain += (compute_distance(ca, i, i + 1) - _BOND_LENGTH) ** 2
    for i in range(len(ca) - 2):
        span = compute_distance(ca, i, i + 2)
        strain += max(_ANGLE_DISTANCE_RANGE[0] - span, span - _ANGLE_DISTANCE_RANGE[1], 0.0) ** 2
    return _RESTRAINT_WEIGHT * strain
