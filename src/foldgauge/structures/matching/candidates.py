"""Enumerates the candidate pairs of model and native chains, with their residue alignments."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from foldgauge.structures.matching.alignment import MIN_SEGMENT_LENGTH, align_sequences
from foldgauge.structures.matching.refinement import (
    MIN_TM_SCORE,
    ChainTrace,
    align_fragments,
    align_remote_homologs,
    refine_alignment,
)
from foldgauge.structures.matching.segments import (
    COPY_IDENTITY_TOLERANCE,
    MIN_COVERAGE,
    ChainSegment,
    list_chain_segments,
    score_alignment,
    split_merged_chains,
)
from foldgauge.structures.matching.sequence import pair_by_offset, pair_consecutively
from foldgauge.structures.metrics.superposition import compute_gdt_and_tm
from foldgauge.structures.structure import Structure

_TOLERANCE_SLOPE = 0.2  # Independently redesigned copies vary more at lower identity.
_TM_SCORE_TOLERANCE = 0.15  # Position decides between chains whose TM-scores differ by less.
_MAX_SEPARATE_PAIRS = 64  # Above it, copies of a chain share one alignment by coordinates.


class ChainCandidates(NamedTuple):
    """The admissible pairs of segments. A chain mapping uses each segment at most once."""

    model: list[ChainSegment]
    native: list[ChainSegment]
    pairs: dict[tuple[int, int], np.ndarray]
    """By (model index, native index), the (n, 2) aligned indices into the two segments."""

    def get_rows(self, i: int, j: int) -> np.ndarray:
        """Return the (n, 2) model and native rows of the pair (i, j)."""
        pairs = self.pairs[i, j]
        return np.column_stack([self.model[i].rows[pairs[:, 0]], self.native[j].rows[pairs[:, 1]]])

    def find_components(self) -> list[tuple[list[int], list[int]]]:
        """Return the (model indices, native indices) of each connected component of `pairs`."""
        partners: dict[int, set[int]] = {}
        for i, j in self.pairs:
            partners.setdefault(i, set()).add(j)
        components: list[tuple[set[int], set[int]]] = []
        for i, natives in partners.items():
            joined = [component for component in components if component[1] & natives]
            components = [component for component in components if not component[1] & natives]
            components.append(
                ({i}.union(*(f[0] for f in joined)), natives.union(*(f[1] for f in joined)))
            )
        return [(sorted(models), sorted(natives)) for models, natives in components]


class _ScoredAlignment(NamedTuple):
    pairs: np.ndarray
    score: float
    tolerance: float
    """How far `score` may be below that of a competing pair of segments."""


def find_candidates(
    model: Structure, native: Structure, native_chains: list[ChainSegment]
) -> ChainCandidates:
    """Pair segments by descending sequence similarity, and the remainder by their coordinates."""
    segments = split_merged_chains(list_chain_segments(model), native_chains)
    candidates = ChainCandidates(*segments, {})
    bind_traces = partial(_bind_traces, candidates, model, native)

    def refine_pairs(first: ChainTrace, second: ChainTrace) -> np.ndarray | None:
        alignment = align_sequences(first.chain, second.chain)
        return refine_alignment(first, second, alignment.pairs) if alignment else None

    def add_remaining_pairs(align: Callable[[ChainTrace, ChainTrace], np.ndarray | None]) -> None:
        align_segments = bind_traces(align)
        for key in product(*_find_unpaired(candidates)):
            if (pairs := align_segments(*key)) is not None:
                candidates.pairs[key] = pairs

    _add_best_pairs(candidates, partial(_align_by_sequence, candidates))
    refine_segments = bind_traces(refine_pairs)
    for key in candidates.pairs:
        if (pairs := refine_segments(*key)) is not None:
            candidates.pairs[key] = pairs
    add_remaining_pairs(align_fragments)
    if not candidates.pairs:
        add_remaining_pairs(partial(_align_by_shape, has_matched_chains=False))
    if candidates.pairs:
        add_remaining_pairs(partial(_align_by_shape, has_matched_chains=True))
    add_remaining_pairs(align_remote_homologs)
    return candidates


def find_structural_candidates(
    model: Structure, native: Structure, native_chains: list[ChainSegment]
) -> ChainCandidates:
    """Pair whole chains by descending TM-score.

    Nucleic acids beside a protein are paired by sequence, since a duplex fits itself at any offset.
    """
    from foldgauge.structures.matching.tm_align import align_structures  # only this needs it

    candidates = ChainCandidates(list_chain_segments(model), native_chains, {})
    has_protein = all(
        any(not segment.chain.is_nucleic for segment in segments) for segments in candidates[:2]
    )

    def align_traces(first: ChainTrace, second: ChainTrace) -> _ScoredAlignment | None:
        if min(len(first.ca), len(second.ca)) < 3:
            return None
        pairs, score = align_structures(first.ca, second.ca, first.chain.is_nucleic)
        return _ScoredAlignment(pairs, score, _TM_SCORE_TOLERANCE) if len(pairs) else None

    align_segments = _bind_traces(candidates, model, native, align_traces)

    def align_chains(i: int, j: int) -> _ScoredAlignment | None:
        if has_protein and candidates.model[i].chain.is_nucleic:
            return _align_by_sequence(candidates, i, j)
        return align_segments(i, j)

    _add_best_pairs(candidates, align_chains)
    return candidates


def _bind_traces[Result](
    candidates: ChainCandidates,
    model: Structure,
    native: Structure,
    align: Callable[[ChainTrace, ChainTrace], Result | None],
) -> Callable[[int, int], Result | None]:
    """Return `align` as a cached function of segment indices; None for protein and nucleic acid."""
    is_shared = len(candidates.model) * len(candidates.native) > _MAX_SEPARATE_PAIRS
    results: dict[tuple, Result | None] = {}

    def align_segments(i: int, j: int) -> Result | None:
        first, second = candidates.model[i], candidates.native[j]
        key = (first.chain, second.chain) if is_shared else (i, j)
        if key not in results and first.chain.is_nucleic == second.chain.is_nucleic:
            traces = ChainTrace.from_segment(model, first), ChainTrace.from_segment(native, second)
            results[key] = align(*traces)
        return results.get(key)

    return align_segments


def _find_unpaired(candidates: ChainCandidates) -> tuple[list[int], list[int]]:
    """Return the model and native segments that a mapping may leave unpaired."""
    model_indices = set(range(len(candidates.model)))
    native_indices = set(range(len(candidates.native)))
    for models, natives in candidates.find_components():
        model_indices -= set(models) if len(models) <= len(natives) else set()
        native_indices -= set(natives) if len(natives) <= len(models) else set()
    return sorted(model_indices), sorted(native_indices)


def _align_by_sequence(candidates: ChainCandidates, i: int, j: int) -> _ScoredAlignment | None:
    alignment = align_sequences(candidates.model[i].chain, candidates.native[j].chain)
    if alignment is None:
        return None
    tolerance = COPY_IDENTITY_TOLERANCE + _TOLERANCE_SLOPE * (1 - alignment.identity)
    return _ScoredAlignment(alignment.pairs, score_alignment(alignment), tolerance)


def _add_best_pairs(
    candidates: ChainCandidates, align: Callable[[int, int], _ScoredAlignment | None]
) -> None:
    """Add the pairs that are mutually best within a tolerance, then repeat on the remainder."""
    while True:
        keys = (key for key in product(*_find_unpaired(candidates)) if key not in candidates.pairs)
        alignments = {key: alignment for key in keys if (alignment := align(*key))}
        if not alignments:
            return
        model_best, native_best = ([-np.inf] * len(segments) for segments in candidates[:2])
        for (i, j), alignment in alignments.items():
            model_best[i] = max(model_best[i], alignment.score)
            native_best[j] = max(native_best[j], alignment.score)
        for (i, j), alignment in alignments.items():
            if alignment.score >= max(model_best[i], native_best[j]) - alignment.tolerance:
                candidates.pairs[i, j] = alignment.pairs


def _align_by_shape(
    model: ChainTrace, native: ChainTrace, has_matched_chains: bool
) -> np.ndarray | None:
    """Align two segments without sequence similarity, such as a design and its model.

    Equal length suffices if a sequence is a placeholder or other chains match, because a misfolded
    model must be measured too. Otherwise the TM-score must reach `MIN_TM_SCORE`.
    """
    chains = model.chain, native.chain
    shorter, longer = sorted((len(model.ca), len(native.ca)))
    no_sequence = any(chain.is_placeholder for chain in chains)
    options = [pair_consecutively(shorter)] if shorter == longer else []
    if options and (no_sequence or has_matched_chains):
        return options[0]
    if shorter < 2 * MIN_SEGMENT_LENGTH or (shorter < MIN_COVERAGE * longer and not no_sequence):
        return None
    # Tags and unresolved termini shift one chain against the other.
    slack = int((1 - MIN_COVERAGE) * shorter / 2)
    # Design programs number residues consecutively across the gaps of their input.
    renumbered = tuple(chain.renumber_residues() for chain in chains)
    for first, second in dict.fromkeys([chains, renumbered]):
        overhang = int(first.positions[-1] - second.positions[-1])
        offsets = range(min(overhang, 0) - slack, max(overhang, 0) + slack + 1)
        options += [pair_by_offset(first, second, offset) for offset in offsets]
    options = [pairs for pairs in options if len(pairs) >= MIN_COVERAGE * shorter]
    moving, fixed = model.ca, native.ca
    options.sort(key=lambda pairs: _compare_distances(moving[pairs[:, 0]], fixed[pairs[:, 1]]))
    size = shorter if no_sequence else longer
    shortlist = (pairs.T for pairs in options[:5])
    scores = [compute_gdt_and_tm(moving[i], fixed[j], size, 4)[1] for i, j in shortlist]
    return options[int(np.argmax(scores))] if max(scores, default=0) >= MIN_TM_SCORE else None


def _compare_distances(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean difference, in Å, of the distances between residues 4 and 12 apart."""
    spans = [
        np.concatenate([np.linalg.norm(ca[step:] - ca[:-step], axis=1) for step in (4, 12)])
        for ca in (first, second)
    ]
    return float(np.abs(spans[0] - spans[1]).mean())
