"""Detects pLDDT in a model, and distinguishes it from other contents of the B-factor column.

pLDDT is high in the core, away from the termini and on the backbone. B-factors and errors in Å are
low there, which separates them even where the ranges overlap.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from foldgauge.errors import InputError, require_choice
from foldgauge.structures.residues import CA, CB
from foldgauge.structures.structure import Structure

type ConfidenceMode = Literal["auto", "plddt", "none"]
CONFIDENCE_MODES = ("auto", "plddt", "none")

_MIN_MEDIAN = 0.15  # Among the training models, the lowest median pLDDT is 0.20.
_LOW_PLDDT = 0.25  # Even failed models have few residues below this.
_CONFIDENT = 0.7  # AlphaFold's threshold between low and confident.
_UNIFORMLY_CONFIDENT = 0.85  # No column of B-factors or errors has so high a minimum.
_MIN_CHANGE_FRACTION = 0.05  # A chain with fewer changes between residues counts as constant.
_TABLE_TOLERANCE = 0.05  # A table gives the mean of a residue's atoms, or its Cα atom's value.
_NEIGHBOR_RADIUS = 14.0  # Å
_GLOBULAR_NEIGHBOR_COUNT = 14.0  # The mean count of neighbours, which 95% of the natives exceed.
_BURIAL_SAMPLE = 256  # residues, so that time stays linear
_SHORT_CHAIN = 30  # residues; shorter chains have no core, and too few values to classify
_MAX_SIDE_CHAIN_EXCESS = 0.3  # Crystal structures have about 0.7, and ESMFold has −0.96.


class _DetectorFeatures(NamedTuple):
    """The inputs of the pLDDT classifier, each in [−1, 1]."""

    burial: float
    """The correlation with the neighbour count, shrunk towards zero for a short peptide."""
    side_chains: float
    """The fraction of side-chain atoms above their Cα value, minus the fraction below it."""
    termini: float
    """The mean z-score of the terminal residues."""
    skew: float
    """pLDDT has a tail of low values; B-factors and errors have one of high values."""
    high_median: float
    low_minimum: float
    extension: float
    """The deviation from globularity, which is high for failed predictions and low for crystals."""


# A logistic regression on the training structures, rounded. See docs/confidence.md.
_WEIGHTS = _DetectorFeatures(
    burial=11.0,
    side_chains=-9.6,
    termini=-1.5,
    skew=-0.4,
    high_median=3.8,
    low_minimum=-7.5,
    extension=7.2,
)
_INTERCEPT = 0.1


def find_plddt(structure: Structure, mode: ConfidenceMode = "auto") -> np.ndarray | None:
    """Return each atom's pLDDT in [0, 1] as (n, 14), with NaN for absent atoms; or None.

    The source is the ModelCIF table or the B-factor column, on a scale of 1 or 100. `mode` "auto"
    classifies the column; "plddt" accepts it, or raises InputError if it is out of range.

    Examples
    --------
    >>> atoms = np.full((3, 14, 3), np.nan)
    >>> atoms[:, 1] = [[0, 0, 0], [3.8, 0, 0], [7.6, 0, 0]]
    >>> labels = np.full(3, "A"), np.arange(3), np.full(3, "")
    >>> model = Structure(np.zeros(3, int), atoms, *labels, plddt=np.array([60.0, 90.0, 75.0]))
    >>> find_plddt(model)[:, 1].tolist()
    [0.6, 0.9, 0.75]
    """
    require_choice("confidence", mode, CONFIDENCE_MODES)
    if mode == "none":
        return None
    origin = structure.origin
    annotated = origin is not None and origin.annotated
    column = None if annotated else _read_b_factor_column(structure)
    table = _rescale_to_unit(structure.plddt)
    if table is not None and (mode == "plddt" or np.nanmin(table) < np.nanmax(table)):
        if column is not None and _matches_table(column, table):
            return column
        # A table may leave out modified residues.
        return _mask_absent_atoms(_interpolate_missing(table)[:, None], structure)
    if mode == "plddt":
        if column is None:
            cause = _describe_invalid_column(structure, annotated)
            raise InputError(f"the B-factor column can't be pLDDT: {cause}")
        return column
    if column is None or (origin is not None and origin.experimental):
        return None
    return column if _is_plddt(column, structure) else None


def _rescale_to_unit(values: np.ndarray | None) -> np.ndarray | None:
    """Rescale to [0, 1], or return None if the values fit neither scale or are all zero."""
    if values is None:
        return None
    lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if not (lowest >= 0 and 0 < highest <= 100):
        return None
    return np.divide(values, 100 if highest > 1 else 1, dtype=float)


def _read_b_factor_column(structure: Structure) -> np.ndarray | None:
    values = _rescale_to_unit(structure.b_factors)
    if values is None or np.isnan(values[:, CA]).any():
        return None
    # Programs that rebuild side chains leave the new atoms at zero.
    if np.count_nonzero(values > 0) < np.count_nonzero(structure.present):
        return _mask_absent_atoms(np.where(values > 0, values, values[:, CA, None]), structure)
    return values


def _mask_absent_atoms(values: np.ndarray, structure: Structure) -> np.ndarray:
    return np.where(structure.present, values, np.nan)


def _interpolate_missing(values: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(len(values)), known, values[known])


def _matches_table(column: np.ndarray, table: np.ndarray) -> bool:
    differences = (np.abs(values - table) for values in (column[:, CA], np.nanmean(column, axis=1)))
    return any(np.nanmean(difference) < _TABLE_TOLERANCE for difference in differences)


def _describe_invalid_column(structure: Structure, annotated: bool) -> str:
    if annotated:
        return "foldgauge wrote it"
    if structure.b_factors is None or np.isnan(structure.b_factors[:, CA]).any():
        return "values are missing"
    lowest, highest = np.nanmin(structure.b_factors), np.nanmax(structure.b_factors)
    if lowest == highest:
        return f"every value is {lowest:g}"
    return f"its range is {lowest:g} to {highest:g}, outside 0 to 100"


def _is_plddt(column: np.ndarray, structure: Structure) -> bool:
    values = column[:, CA]
    median = np.sort(values)[len(values) // 2]
    if median < _MIN_MEDIAN:
        return False
    starts = np.flatnonzero(np.concatenate([[True], structure.chains[1:] != structure.chains[:-1]]))
    stops = np.append(starts[1:], len(values))
    lengths = stops - starts

    changed = np.append(False, values[1:] != values[:-1])
    changed[starts] = False
    changes = np.add.reduceat(changed, starts, dtype=int)
    side_chains = column[:, CB + 1 :] - values[:, None]
    above, below, atoms = (
        np.add.reduceat(mask.ravel(), starts * mask.shape[1], dtype=int)
        for mask in (side_chains > 0, side_chains < 0, ~np.isnan(side_chains))
    )
    excess = above - below
    # A docked complex may join a predicted chain to one with a constant or with real B-factors.
    is_not_plddt = (changes < _MIN_CHANGE_FRACTION * lengths) | (
        excess > _MAX_SIDE_CHAIN_EXCESS * atoms
    )
    if not changes.any() or (is_not_plddt & (lengths >= _SHORT_CHAIN)).any():
        return False
    if (lowest := values.min()) >= _UNIFORMLY_CONFIDENT:
        return True

    standardized = _standardize_values(values)
    sample = slice(None, None, -(-len(values) // _BURIAL_SAMPLE))
    neighbors = _count_neighbors(structure.ca, sample)
    correlation = (
        _standardize_values(values[sample]) @ _standardize_values(neighbors) / len(neighbors)
    )
    features = _DetectorFeatures(
        burial=correlation * len(values) / (len(values) + _SHORT_CHAIN),
        side_chains=excess.sum() / max(atoms.sum(), 1),
        termini=np.tanh(standardized[np.append(starts, stops - 1)]).mean(),
        skew=np.tanh((standardized * standardized) @ standardized / len(values)),
        high_median=max(0, median - _CONFIDENT) / (1 - _CONFIDENT),
        low_minimum=max(0, _LOW_PLDDT - lowest) / _LOW_PLDDT,
        extension=max(0, 1 - neighbors.mean() / _GLOBULAR_NEIGHBOR_COUNT),
    )
    return bool(np.dot(_WEIGHTS, features) + _INTERCEPT > 0)


def _count_neighbors(ca: np.ndarray, sample: slice) -> np.ndarray:
    """Count the neighbours of each sampled Cα, with weights that decrease to 0 at the radius."""
    points = ((ca - ca.mean(axis=0)) / _NEIGHBOR_RADIUS).astype(np.float32)
    squares, ones = np.einsum("ij,ij->i", points, points), np.ones(len(ca), np.float32)
    # 1 − distance², for all pairs in one product.
    weights = np.column_stack([2 * points, 1 - squares, -ones])[sample] @ np.vstack(
        [points.T, ones, squares]
    )
    return np.maximum(weights, 0, out=weights) @ ones


def _standardize_values(values: np.ndarray) -> np.ndarray:
    centered = values - values.sum() / len(values)
    return centered / (math.sqrt(centered @ centered / len(values)) or 1)
