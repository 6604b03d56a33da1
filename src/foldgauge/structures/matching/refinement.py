"""Resolves by coordinates what a sequence alignment leaves ambiguous.

The coordinates choose only among alignments that the sequences support about equally, so a model
that is out of register keeps its error.
"""

from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np

from foldgauge.structures.matching.alignment import HIGH_IDENTITY, list_ring_rotations
from foldgauge.structures.matching.segments import ChainSegment
from foldgauge.structures.matching.sequence import (
    ChainSequence,
    compute_offsets,
    mark_breaks,
    mark_identical,
    mark_narrow_breaks,
)
from foldgauge.structures.matching.smith_waterman import (
    BLOSUM62,
    IDENTITY_SCORES,
    MAX_ALIGNED_LENGTH,
    require_alignable,
    run_smith_waterman,
)
from foldgauge.structures.metrics.superposition import (
    compute_gdt_and_tm,
    compute_rmsd,
    fit_superposition,
)
from foldgauge.structures.structure import Structure

MIN_TM_SCORE = 0.5
"""The threshold for the same fold (Xu & Zhang 2010)."""

_MAX_RIGID_DISTANCE = 1.0  # Å; the median distance below which fragments are located by position
_HALF_SIMILARITY_DISTANCE = 2.0  # Å
_MAX_COPY_RMSD = 0.02  # Å; coordinates that differ only by rounding
_MAX_ITERATIONS = 4
_PROBE_LENGTH = 10  # residues; a sequence in which this many recur has repeats
_MAX_REPEAT_SEEDS = 6
_MIN_NUMBERED_FRACTION = 0.6
_MIN_RUN_LENGTH = 4  # identical residues; fewer may match at random
_SCORE_TOLERANCE = 15.0  # in BLOSUM62's half bits; about one gap
_MIN_INDEL_GAIN = 0.05  # the similarity per pair that justifies a gap in an ungapped alignment
_BLOSUM_LAMBDA, _BLOSUM_MARGIN = 0.267, 1.4  # an E-value of 0.01 with BLAST's gap penalties


class ChainTrace(NamedTuple):
    """The sequence, Cα or C3' atoms, residue numbers and breaks of a segment."""

    chain: ChainSequence
    ca: np.ndarray
    numbers: np.ndarray
    breaks: np.ndarray
    """(n − 1,) all breaks; `chain.breaks` omits those of a chain that seems distorted."""

    @classmethod
    def from_segment(cls, structure: Structure, segment: ChainSegment) -> ChainTrace:
        """Collect the values of `segment`, a part of `structure`."""
        rows = segment.rows
        ca, breaks = structure.ca[rows], mark_breaks(structure, rows)
        breaks |= mark_narrow_breaks(structure, rows)
        return cls(segment.chain, ca, structure.numbers[rows], breaks)


class _ScoringScheme(NamedTuple):
    substitution: np.ndarray
    bonuses: np.ndarray
    """By residue types, the score of coincident residues after superposition."""
    gap: tuple[float, float]
    gap_at_break: tuple[float, float]
    radius: float = 5.0
    """In Å. Superposed residues further apart have no bonus."""

    def build_gap_penalties(self, trace: ChainTrace) -> np.ndarray:
        return np.where(np.r_[trace.breaks, False][:, None], self.gap_at_break, self.gap)


# Only identical residues gain by proximity, and a break may skip any number of residues.
_FRAGMENTS = _ScoringScheme(IDENTITY_SCORES, np.eye(len(IDENTITY_SCORES)), (-14, -0.25), (-0.5, 0))
# Where most residues coincide, one that does outweighs several distant matches.
_RIGID_FRAGMENTS = _ScoringScheme(
    np.sign(IDENTITY_SCORES), 5 * _FRAGMENTS.bonuses, (-50, -1), (-0.1, 0)
)
_HOMOLOGS = _ScoringScheme(BLOSUM62, np.full_like(BLOSUM62, 3), (-12.0, -1.0), (-6, -0.005))


def refine_alignment(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> np.ndarray:
    """Return the (n, 2) `pairs` of a sequence alignment, or an equivalent that fits better."""
    rotations = list_ring_rotations(first.chain, second.chain)
    if any(np.array_equal(rotation, pairs) for rotation in rotations):  # a symmetric sequence
        return min(rotations, key=lambda option: round(_compute_rmsd(first, second, option), 2))
    is_permuted = (np.diff(pairs, axis=0) < 0).any()
    if first.chain.letters == second.chain.letters or is_permuted or len(pairs) < 3:
        return pairs
    pairs = _resolve_fragments(first, second, pairs)
    is_distant = mark_identical(first.chain, second.chain, pairs).mean() < HIGH_IDENTITY
    if is_distant and _are_protein_sequences(first, second):
        return _resolve_indels(first, second, pairs)
    return pairs


def align_fragments(first: ChainTrace, second: ChainTrace) -> np.ndarray | None:
    """Align fragments too short for a significant score, if they are identical and superpose."""
    if not (first.breaks.any() or second.breaks.any()):
        return None
    pairs = _drop_random_runs(first, second, _locate_fragments(first, second, [])[0])
    if len(pairs) < 5 or mark_identical(first.chain, second.chain, pairs).mean() < HIGH_IDENTITY:
        return None
    is_covered = len(pairs) >= min(HIGH_IDENTITY * min(len(first.ca), len(second.ca)), 20)
    max_rmsd = _HALF_SIMILARITY_DISTANCE if is_covered else _MAX_COPY_RMSD
    return pairs if _compute_rmsd(first, second, pairs) < max_rmsd else None


def align_remote_homologs(first: ChainTrace, second: ChainTrace) -> np.ndarray | None:
    """Align two proteins whose BLOSUM62 score is significant, if they have the same fold."""
    if not _are_protein_sequences(first, second):
        return None
    score, pairs = _align(first, second, _HOMOLOGS)
    if score < (log(len(first.ca) * len(second.ca)) + _BLOSUM_MARGIN) / _BLOSUM_LAMBDA:
        return None
    pairs = _align_iteratively(first, second, _HOMOLOGS, [pairs])
    size = max(len(first.ca), len(second.ca))
    tm_score = compute_gdt_and_tm(first.ca[pairs[:, 0]], second.ca[pairs[:, 1]], size, 4)[1]
    return pairs if tm_score >= MIN_TM_SCORE else None


def _are_protein_sequences(*traces: ChainTrace) -> bool:
    return not any(trace.chain.is_nucleic or trace.chain.is_placeholder for trace in traces)


def _resolve_fragments(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> np.ndarray:
    """Locate the fragments and repeats of one molecule."""

    def count_identical(option: np.ndarray) -> int:
        return int(mark_identical(first.chain, second.chain, option).sum())

    seeds = _list_repeat_seeds(first, second, pairs)
    is_numbered = False
    if seeds and (numbered := _pair_by_number(first, second, pairs)) is not None:
        if first.numbers[0] != second.numbers[0]:  # Renumbering would not agree by chance.
            return numbered
        if is_numbered := count_identical(numbered) >= count_identical(pairs):
            pairs = numbered
    is_consistent = _is_ungapped(first, second, pairs)
    is_consistent &= count_identical(pairs) >= HIGH_IDENTITY * len(pairs)
    is_complete = count_identical(pairs) == min(len(first.ca), len(second.ca))
    has_breaks = first.breaks.any() or second.breaks.any()
    is_renumbered = _has_unnumbered_break(first, second)
    is_certain = is_consistent and is_complete and not is_renumbered
    if not seeds and (is_certain or not has_breaks):
        return pairs
    refined, is_rigid = _locate_fragments(first, second, seeds)
    min_count = 0 if is_rigid else max(0.7 * len(pairs), HIGH_IDENTITY * count_identical(pairs))
    if count_identical(refined) < max(min_count, HIGH_IDENTITY * len(refined), 3):
        return pairs
    refined = _restore_flanks(first, second, _drop_random_runs(first, second, refined), pairs)
    old, new = (_sum_similarity(first, second, option) for option in (pairs, refined))
    if not is_consistent or (is_rigid and is_renumbered and not is_complete):
        return refined if new > HIGH_IDENTITY * old else pairs
    size = max(len(pairs), len(refined))
    is_better = size - new < (size - old) / 2 - 1e-3 or (new > old + 0.5 and not is_numbered)
    return refined if is_better and count_identical(refined) >= count_identical(pairs) else pairs


def _locate_fragments(
    first: ChainTrace, second: ChainTrace, seeds: list[np.ndarray]
) -> tuple[np.ndarray, bool]:
    """Align with free gaps at breaks; return the pairs, and whether most of them coincide."""
    pairs = _align(first, second, _FRAGMENTS)[1]
    seeds = [*seeds, pairs, max(_split_runs(first, second, pairs), key=len)]
    pairs = _align_iteratively(first, second, _FRAGMENTS, seeds)
    if len(pairs) < 3:
        return pairs, False
    median = np.median(_measure_distances(first, second, pairs))
    if median > _MAX_RIGID_DISTANCE:
        return pairs, False
    scheme = _RIGID_FRAGMENTS._replace(radius=_MAX_RIGID_DISTANCE + 4 * median)
    return _align(first, second, scheme, pairs)[1], True


def _resolve_indels(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> np.ndarray:
    """Locate the insertions and deletions between two homologs."""
    seed = _align(first, second, _HOMOLOGS)[1]
    if _is_ungapped(first, second, np.concatenate([pairs, seed])):  # Neither finds an indel.
        return pairs
    refined = _align_iteratively(
        first, second, _HOMOLOGS, [seed if len(seed) > len(pairs) / 2 else pairs]
    )
    if np.array_equal(refined := _restore_flanks(first, second, refined, pairs), pairs):
        return pairs
    old_score, new_score = (_score_pairs(first, second, option) for option in (pairs, refined))
    if len(refined) < 3 or new_score < old_score - _SCORE_TOLERANCE:
        return pairs
    min_gain = _MIN_INDEL_GAIN * len(pairs) if _is_ungapped(first, second, pairs) else 0
    gain = _sum_similarity(first, second, refined) - _sum_similarity(first, second, pairs)
    return refined if gain > min_gain else pairs


def _is_ungapped(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> bool:
    return not np.ptp(compute_offsets(first.chain, second.chain, pairs))


def _has_unnumbered_break(*traces: ChainTrace) -> bool:
    return any((np.diff(trace.numbers)[trace.breaks] <= 1).any() for trace in traces)


def _pair_by_number(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> np.ndarray | None:
    """Return the pairs of equal residue numbers, if they are as identical as `pairs`."""
    _, *indices = np.intersect1d(first.numbers, second.numbers, return_indices=True)
    numbered = np.column_stack(indices)
    if len(numbered) < _MIN_NUMBERED_FRACTION * len(pairs):
        return None
    old, new = (mark_identical(first.chain, second.chain, option) for option in (pairs, numbered))
    has_insertions = any((np.diff(trace.numbers) < 1).any() for trace in (first, second))
    steps = numbered[:-1][(np.diff(numbered, axis=0) == 1).all(axis=1)]
    is_bridged = first.breaks[steps[:, 0]] != second.breaks[steps[:, 1]]
    is_bridged &= np.diff(first.numbers)[steps[:, 0]] == 1
    is_valid = new.mean() >= max(old.mean() - 0.01, HIGH_IDENTITY) and not has_insertions
    return numbered if is_valid and not is_bridged.any() else None


def _list_repeat_seeds(
    first: ChainTrace, second: ChainTrace, pairs: np.ndarray
) -> list[np.ndarray]:
    """Return the best-fitting other locations of the longest identical run of `pairs`."""
    identical = pairs[mark_identical(first.chain, second.chain, pairs)]
    run = max(_split_runs(first, second, identical), key=len)
    if len(run) < 3:
        return []
    seeds = []
    for side, trace in enumerate((first, second)):
        letters = trace.chain.letters
        start = run[max(len(run) - _PROBE_LENGTH, 0) // 2, side]
        probe = letters[start : start + min(_PROBE_LENGTH, len(run))]
        index = -1
        while (index := letters.find(probe, index + 1)) >= 0:
            seed = run.copy()
            seed[:, side] += index - start
            seed = seed[(seed[:, side] >= 0) & (seed[:, side] < len(letters))]
            seed = seed[mark_identical(first.chain, second.chain, seed)]
            if index != start and len(seed) >= len(run) / 2:
                seeds.append(seed)
    seeds.sort(key=lambda seed: _compute_rmsd(first, second, seed))
    return [run, *seeds[:_MAX_REPEAT_SEEDS]] if seeds else []


def _align(
    first: ChainTrace, second: ChainTrace, scheme: _ScoringScheme, seed: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """Align by sequence, with a bonus for proximity in the superposition of the pairs `seed`."""
    require_alignable(len(first.ca), len(second.ca), MAX_ALIGNED_LENGTH)
    points, bonuses = (first.ca / scheme.radius, second.ca / scheme.radius), scheme.bonuses
    if seed is None or len(seed) < 3:
        bonuses = np.zeros_like(bonuses)
    else:
        distances = _measure_distances(first, second, seed)
        core = seed[distances <= max(_HALF_SIMILARITY_DISTANCE, np.sort(distances)[2])]
        rotation, shift = fit_superposition(points[0][core[:, 0]], points[1][core[:, 1]])
        points = points[0] @ rotation + shift, points[1]
    types = first.chain.types, second.chain.types
    gaps = scheme.build_gap_penalties(first), scheme.build_gap_penalties(second)
    return run_smith_waterman(*types, *gaps, *points, scheme.substitution, bonuses)


def _align_iteratively(
    first: ChainTrace, second: ChainTrace, scheme: _ScoringScheme, seeds: list[np.ndarray]
) -> np.ndarray:
    """Alternate superposition and alignment from each seed, and return the best pairs."""
    results = []
    for seed in seeds:
        for _ in range(_MAX_ITERATIONS):
            results.append(_align(first, second, scheme, seed))
            if np.array_equal(seed, seed := results[-1][1]):
                break
    return max(results, key=lambda result: result[0])[1]


def _score_pairs(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> float:
    """Return the BLOSUM62 score of `pairs`, with gap penalties."""
    score = BLOSUM62[first.chain.types[pairs[:, 0]], second.chain.types[pairs[:, 1]]].sum()
    for side, trace in enumerate((first, second)):
        lengths = np.diff(pairs[:, 1 - side]) - 1
        opening, extension = _HOMOLOGS.build_gap_penalties(trace)[pairs[:-1, side]].T
        score += (opening + extension * (lengths - 1))[lengths > 0].sum()
    return float(score)


def _split_runs(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> list[np.ndarray]:
    """Split sorted `pairs` at the gaps and breaks of both chains."""
    is_cut = (np.diff(pairs, axis=0) != 1).any(axis=1)
    is_cut |= first.breaks[pairs[:-1, 0]] | second.breaks[pairs[:-1, 1]]
    bounds = [0, *(np.flatnonzero(is_cut) + 1).tolist(), len(pairs)]
    return [pairs[start:stop] for start, stop in pairwise(bounds)]


def _drop_random_runs(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> np.ndarray:
    """Drop the runs that are weak in sequence, and outliers in the superposition."""
    if len(pairs) < 3:
        return pairs
    distances = _measure_distances(first, second, pairs)
    cutoff = _HALF_SIMILARITY_DISTANCE + 5 * np.median(distances)
    runs = _split_runs(first, second, pairs)
    starts = np.cumsum([len(run) for run in runs])[:-1]
    selected = [
        run
        for run, run_distances in zip(runs, np.split(distances, starts), strict=True)
        if run_distances.min() < cutoff
        or mark_identical(first.chain, second.chain, run).sum()
        >= max(_MIN_RUN_LENGTH, len(run) / 2)
    ]
    return np.concatenate(selected)


def _restore_flanks(
    first: ChainTrace, second: ChainTrace, pairs: np.ndarray, original: np.ndarray
) -> np.ndarray:
    """Extend each run over the bonded pairs of `original`; local alignment omits poor ends."""
    partners, original_partners = dict(pairs.tolist()), dict(original.tolist())
    used = set(partners.values())
    for step in (1, -1):
        for i, j in [pair for pair in partners.items() if pair[0] + step not in partners]:
            while original_partners.get(i + step) == j + step:
                is_broken = first.breaks[min(i, i + step)] or second.breaks[min(j, j + step)]
                i, j = i + step, j + step
                if is_broken or i in partners or j in used:
                    break
                partners[i] = j
                used.add(j)
    return np.array(sorted(partners.items()), dtype=np.intp).reshape(-1, 2)


def _compute_rmsd(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> float:
    return compute_rmsd(first.ca[pairs[:, 0]], second.ca[pairs[:, 1]])


def _measure_distances(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> np.ndarray:
    """Return each pair's distance in Å in a superposition that is robust to outliers."""
    return compute_gdt_and_tm(first.ca[pairs[:, 0]], second.ca[pairs[:, 1]], len(pairs), 2)[2]


def _sum_similarity(first: ChainTrace, second: ChainTrace, pairs: np.ndarray) -> float:
    ratios = _measure_distances(first, second, pairs) / _HALF_SIMILARITY_DISTANCE
    return float((1 / (1 + ratios**2)).sum())
