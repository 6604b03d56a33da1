"""Local sequence alignment of two chains, with a test of statistical significance."""

from functools import lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from foldgauge.structures.matching.sequence import (
    ChainSequence,
    compute_offsets,
    mark_identical,
    pair_by_offset,
    pair_consecutively,
)
from foldgauge.structures.matching.smith_waterman import (
    IDENTITY_SCORES,
    MATCH,
    MAX_ALIGNED_LENGTH,
    MISMATCH,
    require_alignable,
    run_smith_waterman,
)
from foldgauge.structures.nucleotides import POLYMER_NAMES

# (open, extend) penalties. A gap at a chain break is almost free, since natives lack whole domains;
# this also locates a gap within a run of identical residues.
_GAP, _GAP_AT_BREAK = (-14.0, -0.25), (-3.0, -0.005)
_NUMBERING_BONUS = 1.0  # Residue numbers locate an isolated residue between two gaps.
_MIN_RING_IDENTITY = 0.6

# Random sequences score about ln(m n) / λ (Karlin & Altschul 1990). λ and the margin reject
# unrelated PDB chains; benchmarks/compare_agreement.py counts the false positives.
_LAMBDA, _MARGIN = 0.33, 8.0
_BREAK_PENALTY = -6.0  # Offsets the gain of random alignments from gaps at breaks.
_MIN_COVERAGE = 0.3  # of the shorter chain, so that a shared tag is insufficient
_TAG_LENGTH = 20  # residues, as in the His tag of the pET-28 vectors
_BACKGROUND_IDENTITY = 0.07  # of two random residues of natural proteins
_MAX_P_VALUE = 1e-5
_MIN_TERMINAL_SCORE = 5 * MATCH
_FLANK_P_VALUE = 1e-3
HIGH_IDENTITY = 0.9
"""The sequence identity above which two chains are the same molecule."""
MIN_SEGMENT_LENGTH = 10
"""The minimum length, in residues, of a segment that is aligned separately."""


class SequenceAlignment(NamedTuple):
    """The aligned residues of two chains."""

    pairs: np.ndarray
    """(n, 2) indices into the first and the second chain."""
    identity: float
    """The fraction of pairs with identical amino acids."""


@lru_cache(2**14)
def align_sequences(first: ChainSequence, second: ChainSequence) -> SequenceAlignment | None:
    """Align two chains; return None if their similarity is not significant."""
    if first.letters == second.letters:
        return SequenceAlignment(pair_consecutively(len(first.letters)), 1.0)
    if first.is_nucleic != second.is_nucleic:
        return None
    if first.is_placeholder != second.is_placeholder and not _is_substring(first, second):
        return None
    require_alignable(len(first.letters), len(second.letters), MAX_ALIGNED_LENGTH)
    options = list_ring_rotations(first, second)[:1]
    if (pairs := _align_collinear(first, second)) is not None:
        options.append(_align_permuted_ends(first, second, pairs))
    if not options:
        return None
    pairs = max(options, key=lambda pairs: mark_identical(first, second, pairs).sum())
    return SequenceAlignment(pairs, float(mark_identical(first, second, pairs).mean()))


def list_ring_rotations(first: ChainSequence, second: ChainSequence) -> list[np.ndarray]:
    """Return the pairs of each rotation of a cyclic chain that has the most identical residues."""
    if not first.is_cyclic or (second.is_cyclic and len(second.letters) > len(first.letters)):
        rotations = list_ring_rotations(second, first) if second.is_cyclic else []
        return [pairs[:, ::-1] for pairs in rotations]
    size, positions = len(first.letters), second.positions
    if positions[-1] >= size:
        return []
    indices = (np.arange(size)[:, None] + positions) % size
    counts = (first.types[indices] == second.types).sum(axis=1)
    min_count = max(counts.max(), _MIN_RING_IDENTITY * len(positions), size / 2)
    return [np.column_stack([rows, np.arange(len(rows))]) for rows in indices[counts >= min_count]]


def _is_substring(first: ChainSequence, second: ChainSequence) -> bool:
    shorter, longer = sorted((first.letters, second.letters), key=len)
    return len(shorter) >= 3 and shorter in longer


def _align_collinear(first: ChainSequence, second: ChainSequence) -> np.ndarray | None:
    score, core = _align_locally(first, second, offset=None)
    if not len(core):
        return None
    offsets = compute_offsets(first, second, core)
    distinct, counts = np.unique(offsets[mark_identical(first, second, core)], return_counts=True)
    offset = int(distinct[counts.argmax()])
    if not (_is_score_significant(first, second, score, core) or _is_substring(first, second)):
        # The score is not significant, but an ungapped full-length alignment may be.
        ungapped = [pair_by_offset(first, second, offset)]
        if len(first.letters) == len(second.letters):
            ungapped.insert(0, pair_consecutively(len(first.letters)))
        hits = (pairs for pairs in ungapped if _is_identity_significant(first, second, pairs))
        return next(hits, None)
    if len(core) < len(pair_by_offset(first, second, offset)) or len(distinct) > 1:
        numbered = _trim_alignment(first, second, _align_locally(first, second, offset)[1])
        identical = mark_identical(first, second, core)
        numbered_identical = mark_identical(first, second, numbered)
        # In a close match the numbering must not lose identical pairs; in a distant one it
        # prevails.
        if identical.mean() < HIGH_IDENTITY or numbered_identical.sum() >= identical.sum():
            core = numbered
    core = _replace_bridges(first, second, _drop_spurious_ends(first, second, core), offset)
    return _extend_flanks(first, second, core)


def _align_locally(
    first: ChainSequence, second: ChainSequence, offset: int | None
) -> tuple[float, np.ndarray]:
    bonus = 0.0 if offset is None else _NUMBERING_BONUS
    points = first.positions[:, None] + 0.0, second.positions[:, None] + float(offset or 0)
    costs = _build_gap_penalties(first), _build_gap_penalties(second)
    scores = IDENTITY_SCORES, np.full_like(IDENTITY_SCORES, bonus)
    return run_smith_waterman(first.types, second.types, *costs, *points, *scores)


def _trim_alignment(first: ChainSequence, second: ChainSequence, pairs: np.ndarray) -> np.ndarray:
    """Return the maximum-scoring segment of `pairs`, scored without the numbering bonus."""
    totals = np.r_[0, np.cumsum(np.where(mark_identical(first, second, pairs), MATCH, MISMATCH))]
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return pairs[int(totals[: stop + 1].argmin()) : stop]


def _build_gap_penalties(chain: ChainSequence) -> np.ndarray:
    """Return the (n, 2) penalties to open and to extend a gap after each residue."""
    broken = np.r_[np.frombuffer(chain.breaks, bool), False]
    return np.where(broken[:, None], _GAP_AT_BREAK, _GAP)


def _is_score_significant(
    first: ChainSequence, second: ChainSequence, score: float, core: np.ndarray
) -> bool:
    sizes = len(first.letters), len(second.letters)
    gaps = (np.diff(core, axis=0) > 1).any(axis=1).sum()
    # Correct for composition bias, which raises the background identity.
    excess = max(_estimate_background_identity(first, second) - _BACKGROUND_IDENTITY, 0) * len(core)
    score += _BREAK_PENALTY * gaps - (MATCH - MISMATCH) * excess
    threshold = (log(sizes[0] * sizes[1]) + _MARGIN) / _LAMBDA
    return bool(score >= threshold) and len(core) >= min(_MIN_COVERAGE * min(sizes), 50)


def _estimate_background_identity(first: ChainSequence, second: ChainSequence) -> float:
    counts = [np.bincount(chain.types, minlength=len(POLYMER_NAMES)) for chain in (first, second)]
    if first.is_placeholder or second.is_placeholder:
        return _BACKGROUND_IDENTITY
    identity = float(counts[0] @ counts[1] / (counts[0].sum() * counts[1].sum()))
    return max(identity, _BACKGROUND_IDENTITY)


def _is_identity_significant(
    first: ChainSequence, second: ChainSequence, pairs: np.ndarray
) -> bool:
    shorter, longer = sorted((len(first.letters), len(second.letters)))
    identical = mark_identical(first, second, pairs)
    if len(pairs) < max(0.8 * shorter, 3):
        return False
    if longer < 2 * MIN_SEGMENT_LENGTH and identical.sum() >= max(0.6 * shorter, 3):
        return True  # two peptides
    trial_count = 1 if len(pairs) == longer else longer
    if len(identical) >= 4 * _TAG_LENGTH:  # Significance must not depend on a terminal tag.
        identical = min(identical[_TAG_LENGTH:], identical[:-_TAG_LENGTH], key=np.sum)
    background = _estimate_background_identity(first, second)
    p_value = _compute_binomial_tail(int(identical.sum()) - 1, len(identical), background)
    return trial_count * p_value < _MAX_P_VALUE


def _compute_binomial_tail(count: int, trials: int, probability: float) -> float:
    """Return the probability of more than `count` successes, without SciPy's slow import."""
    probability = min(max(probability, 1e-12), 1 - 1e-12)
    successes = np.arange(trials + 1)
    log_factorials = np.log(np.maximum(successes, 1)).cumsum()
    terms = log_factorials[-1] - log_factorials - log_factorials[::-1]
    terms += successes * log(probability) + successes[::-1] * log(1 - probability)
    return float(np.exp(terms[count + 1 :]).sum())


def _drop_spurious_ends(
    first: ChainSequence, second: ChainSequence, core: np.ndarray
) -> np.ndarray:
    """Drop low-scoring terminal runs whose numbering offset differs from the adjacent run's."""
    cuts = np.flatnonzero((np.diff(core, axis=0) > 1).any(axis=1)) + 1
    runs = np.split(core, cuts)
    last_indices = np.array([len(first.letters), len(second.letters)]) - 1
    for end, inner, limits in ((0, 1, 0), (-1, -2, last_indices)):
        while len(runs) > 1:
            offsets = compute_offsets(first, second, np.array([runs[end][0], runs[inner][0]]))
            identical = mark_identical(first, second, runs[end])
            is_exact_terminus = identical.all() and (runs[end][end] == limits).any()
            score = np.where(identical, MATCH, MISMATCH).sum()
            if offsets[0] == offsets[1] or is_exact_terminus or score >= _MIN_TERMINAL_SCORE:
                break
            del runs[end]
    return np.concatenate(runs)


def _replace_bridges(
    first: ChainSequence, second: ChainSequence, core: np.ndarray, offset: int
) -> np.ndarray:
    """Replace spurious pairs that bridge gaps in both chains with the pairs at `offset`.

    This applies where both flanks have that offset, and the replacement pairs are all identical.
    """
    numbered = pair_by_offset(first, second, offset)
    on_diagonal = np.flatnonzero(compute_offsets(first, second, core) == offset)
    for index in np.flatnonzero(np.diff(on_diagonal) > 1)[::-1]:
        start, stop = on_diagonal[index : index + 2]
        within = numbered[((numbered > core[start]) & (numbered < core[stop])).all(axis=1)]
        is_weak = mark_identical(first, second, core[start + 1 : stop]).sum() < MIN_SEGMENT_LENGTH
        if is_weak and mark_identical(first, second, within).all():
            core = np.concatenate([core[: start + 1], within, core[stop:]])
    return core


def _extend_flanks(first: ChainSequence, second: ChainSequence, core: np.ndarray) -> np.ndarray:
    """Extend `core` over both flanks, unless their mismatches indicate two different tags."""
    identity = mark_identical(first, second, core).mean()
    last_indices = np.array([len(first.letters), len(second.letters)]) - 1
    ends = []
    for end, side in ((core[0], -1), (core[-1], 1)):
        pairs = pair_by_offset(first, second, first.positions[end[0]] - second.positions[end[1]])
        pairs = pairs[side * (pairs[:, 0] - end[0]) > 0]
        remaining = end if side < 0 else last_indices - end
        identical = int(mark_identical(first, second, pairs).sum())
        # P(at most `identical` matches) if the flank had the core's identity.
        p_value = 1 - _compute_binomial_tail(identical, len(pairs), min(identity, 0.95))
        is_coterminal = remaining[0] == remaining[1] == len(pairs)
        ends.append(pairs if is_coterminal or p_value > _FLANK_P_VALUE else pairs[:0])
    return np.concatenate([ends[0], core, ends[1]])


def _align_permuted_ends(
    first: ChainSequence, second: ChainSequence, pairs: np.ndarray
) -> np.ndarray:
    """Align each chain's start with the other's end, for chains concatenated in another order."""
    sizes = len(first.letters), len(second.letters)
    before = [(0, int(pairs[0, side])) for side in range(2)]
    after = [(int(pairs[-1, side]) + 1, sizes[side]) for side in range(2)]
    for (i, i_stop), (j, j_stop) in ((before[0], after[1]), (after[0], before[1])):
        if min(i_stop - i, j_stop - j) < MIN_SEGMENT_LENGTH:
            continue
        hit = align_sequences(first.slice_residues(i, i_stop), second.slice_residues(j, j_stop))
        if hit and hit.identity >= HIGH_IDENTITY and len(hit.pairs) >= 2 * MIN_SEGMENT_LENGTH:
            pairs = np.concatenate([pairs, hit.pairs + np.array([i, j])])
    return pairs
