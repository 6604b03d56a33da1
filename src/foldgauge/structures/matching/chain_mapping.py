"""Maps chains and residues between two structures, regardless of chain names and boundaries."""

from collections.abc import Collection
from itertools import permutations
from typing import NamedTuple

import numpy as np

from foldgauge.structures.matching.candidates import (
    ChainCandidates,
    find_candidates,
)
from foldgauge.structures.matching.segments import list_chain_segments
from foldgauge.structures.metrics.superposition import fit_rotation
from foldgauge.structures.structure import Structure

type ChainMapping = list[tuple[int, int]]
"""The selected keys of `ChainCandidates.pairs`."""

_HALF_GAIN_RMSD = 5.0  # Å; a chain pair with this RMSD has half the maximum gain
_MAX_EVALUATIONS = 10**6  # anchors × pairs of chains
_MIN_ANCHORS = 8
_MAX_ENUMERATED_SIZE = 4


def match_residues(model: Structure, native: Structure) -> np.ndarray:
    """Return the (n, 2) matched model and native rows; n is 0 for different proteins."""
    candidates = find_candidates(model, native, list_chain_segments(native))
    return collect_mapped_rows(candidates, map_chains_by_position(model, native, candidates))


def collect_mapped_rows(candidates: ChainCandidates, mapping: ChainMapping) -> np.ndarray:
    """Return the (n, 2) model and native rows of `mapping`, sorted by native row."""
    blocks = [candidates.get_rows(*pair) for pair in mapping]
    pairs = np.concatenate([np.empty((0, 2), np.intp), *blocks])
    return pairs[np.argsort(pairs[:, 1])]


def solve_assignment(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the one-to-one assignment with the maximum sum of `gains`."""
    if max(gains.shape) > _MAX_ENUMERATED_SIZE:
        from scipy.optimize import linear_sum_assignment  # takes longer to import than 30 models

        return linear_sum_assignment(gains, maximize=True)
    if len(gains) > gains.shape[1]:
        return solve_assignment(gains.T)[::-1]
    rows = np.arange(len(gains))
    options = np.array(list(permutations(range(gains.shape[1]), len(gains))), dtype=np.intp)
    return rows, options[gains[rows, options].sum(axis=1).argmax()]


class _Moments(NamedTuple):
    """Per-candidate sums over Cα pairs, which determine its error under any superposition."""

    sizes: np.ndarray
    moving: np.ndarray
    fixed: np.ndarray
    products: np.ndarray
    squares: np.ndarray

    def fit_transform(self, selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, moving, fixed, products, _ = (moment[selected].sum(axis=0) for moment in self)
        rotation = fit_rotation(products - np.outer(moving, fixed) / count)
        return rotation, (fixed - moving @ rotation) / count

    def compute_mse(
        self, rotation: np.ndarray, shift: np.ndarray, selected: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        count, moving, fixed, products, squares = (moment[selected] for moment in self)
        cross = moving @ (rotation @ shift) - fixed @ shift
        cross -= products.reshape(-1, 9) @ rotation.ravel()
        return np.maximum((squares + 2 * cross) / count + shift @ shift, 0)


def map_chains_by_position(
    model: Structure,
    native: Structure,
    candidates: ChainCandidates,
    preferred: Collection[str] = (),
) -> ChainMapping:
    """Map the copies of each chain by position, giving priority to the `preferred` native chains.

    Each candidate for the longest chain anchors a superposition, under which the other chains are
    assigned. The assignment is refined once by a superposition on all chains, and the best is used.
    """
    keys = np.array(list(candidates.pairs)).reshape(-1, 2)
    model_indices, native_indices = keys.T
    if len(set(model_indices.tolist())) == len(set(native_indices.tolist())) == len(keys):
        return list(candidates.pairs)
    moments = _compute_moments(model, native, candidates)
    # Copies of a chain differ by a few unresolved residues, which must not outweigh position.
    sizes = np.zeros(len(candidates.model))
    np.maximum.at(sizes, model_indices, moments.sizes)
    is_preferred = np.array([segment.name in preferred for segment in candidates.native])
    # An additional pair, or a preferred chain, outweighs any difference in RMSD.
    bases = sizes.sum() * (1 + is_preferred[native_indices])
    pair_indices = np.full((len(candidates.model), len(candidates.native)), -1)
    pair_indices[model_indices, native_indices] = np.arange(len(keys))

    def assign_chains(selected: np.ndarray) -> tuple[float, np.ndarray]:
        errors = moments.compute_mse(*moments.fit_transform(selected))
        gains = bases + sizes[model_indices] / (1 + errors / _HALF_GAIN_RMSD**2)
        gains = np.r_[gains, 0][pair_indices]
        assignment = solve_assignment(gains)
        return gains[assignment].sum(), pair_indices[assignment][pair_indices[assignment] >= 0]

    longest = keys[moments.sizes.argmax()]
    anchors = np.flatnonzero((model_indices == longest[0]) | (native_indices == longest[1]))
    if len(anchors) > (max_anchors := max(_MAX_EVALUATIONS // len(keys), _MIN_ANCHORS)):
        errors = [
            moments.compute_mse(*moments.fit_transform(anchor), anchor)[0]
            for anchor in anchors[:, None]
        ]
        anchors = anchors[np.argsort(errors)[:max_anchors]]
    results = [assign_chains(assign_chains(anchor)[1]) for anchor in anchors[:, None]]
    # Break ties, as in a symmetric assembly, by the number of equal chain names.
    same_name = np.array(
        [candidates.model[i].name == candidates.native[j].name for i, j in keys.tolist()]
    )
    best = max(results, key=lambda result: (round(result[0], 5), same_name[result[1]].sum()))
    return [(i, j) for i, j in keys[best[1]].tolist()]


def _compute_moments(model: Structure, native: Structure, candidates: ChainCandidates) -> _Moments:
    moving, fixed = (values.ca - values.ca.mean(axis=0) for values in (model, native))
    # Copies share one array of pairs, so their sums are one matrix product.
    by_alignment: dict[int, list[tuple[int, int, int]]] = {}
    for index, (key, pairs) in enumerate(candidates.pairs.items()):
        by_alignment.setdefault(id(pairs), []).append((index, *key))
    shapes = (), (3,), (3,), (3, 3), ()
    moments = _Moments(*(np.zeros((len(candidates.pairs), *shape)) for shape in shapes))
    for members in by_alignment.values():
        indices, model_indices, native_indices = np.array(members).T
        pairs = candidates.pairs[members[0][1:]]
        model_indices, a = np.unique(model_indices, return_inverse=True)
        native_indices, b = np.unique(native_indices, return_inverse=True)
        x = np.stack([moving[candidates.model[i].rows[pairs[:, 0]]] for i in model_indices])
        y = np.stack([fixed[candidates.native[j].rows[pairs[:, 1]]] for j in native_indices])
        moments.sizes[indices] = len(pairs)
        moments.moving[indices], moments.fixed[indices] = x.sum(axis=1)[a], y.sum(axis=1)[b]
        moments.products[indices] = np.tensordot(x, y, axes=(1, 1))[a, :, b]
        moments.squares[indices] = (x**2).sum(axis=(1, 2))[a] + (y**2).sum(axis=(1, 2))[b]
    return moments
