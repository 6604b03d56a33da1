"""Sequence-independent alignment of two chains by TM-align's method (Zhang & Skolnick 2005).

Five initial alignments are each refined by alternating superposition and dynamic programming.
Coordinates have shape (3, n), and an alignment holds the first chain's index of each residue of
the second, or −1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.structures.matching.smith_waterman import require_alignable
from foldgauge.structures.metrics.superposition import compute_tm_scale, superpose_selected

MAX_CHAIN_LENGTH = 5000  # The time grows with the product of the lengths.
_SEED_STRIDE = 40  # residues between the fragments that seed a superposition
_GAP_PENALTIES = (-0.6, 0.0)
_MAX_BOND_DISTANCE = 4.25  # Å between consecutive Cα atoms
# Cα distances in Å from residue i − 2 to i, i + 1 and i + 2, and their tolerance.
_HELIX, _STRAND = ((5.45, 5.18, 6.37), 2.1), ((6.1, 10.4, 13.0), 1.42)
_MAX_TURN_DISTANCE = 8.0


class _SearchScales(NamedTuple):
    """Distances in Å."""

    d0: float
    core: float
    """Pairs within about this distance determine the superposition."""
    cutoff: float
    """Pairs beyond this distance are not aligned."""


def align_structures(
    moving: np.ndarray, fixed: np.ndarray, is_nucleic: bool = False
) -> tuple[np.ndarray, float]:
    """Align two (n, 3) traces; return the (n, 2) pairs, and the TM-score by their mean length."""
    require_alignable(len(moving), len(fixed), MAX_CHAIN_LENGTH)
    x, y = (np.ascontiguousarray((points - points.mean(axis=0)).T) for points in (moving, fixed))
    length = min(len(moving), len(fixed))
    d0 = 0.8 + (float(1.24 * np.cbrt(length - 15) - 1.8) if length > 19 else 0.168)
    scales = _SearchScales(d0, min(max(d0, 4.5), 8.0), 1.5 * length**0.3 + 3.5)
    best = _search_alignments(x, y, scales)
    transform = _maximize_score(x, y, best, scales, 1)[1]
    pairs = np.column_stack([best[best >= 0], np.flatnonzero(best >= 0)])
    squares = ((_apply_transform(transform, x)[:, pairs[:, 0]] - y[:, pairs[:, 1]]) ** 2).sum(0)
    is_aligned = squares <= scales.cutoff**2
    mean_length = (len(moving) + len(fixed)) // 2
    terms = 1 / (1 + squares[is_aligned] / compute_tm_scale(mean_length, is_nucleic) ** 2)
    return pairs[is_aligned], float(terms.sum() / mean_length)


def _search_alignments(x: np.ndarray, y: np.ndarray, scales: _SearchScales) -> np.ndarray:
    length = min(x.shape[1], y.shape[1])
    is_same_state = _assign_secondary_structure(x.T)[:, None] == _assign_secondary_structure(y.T)
    best_score, best = -1.0, np.empty(0, dtype=np.intp)

    def refine_initial(
        initial: np.ndarray, min_ratio: float, iterations: int, gaps: tuple = _GAP_PENALTIES
    ) -> None:
        """Refine `initial` if its score exceeds `min_ratio` times the best."""
        nonlocal best_score, best
        initial_score, transform = _maximize_score(x, y, initial, scales, _SEED_STRIDE)
        results = [(best_score, best), (initial_score, initial)]
        if initial_score > min_ratio * max(best_score, initial_score):
            results += _iterate_alignments(x, y, transform, scales, gaps, iterations)
        best_score, best = max(results, key=lambda result: result[0])

    min_ratio = 0.4 if length > 40 else 0.1
    ranges = np.array([0, x.shape[1], 0, y.shape[1]])
    refine_initial(_thread_ranges(x, y, ranges, min(max(length // 2, 5), length), scales), 0, 30)
    refine_initial(_align_scores(is_same_state.astype(np.float32), -1.0), 0.2, 30)
    if length >= 9:
        refine_initial(_superpose_fragments(x, y, scales), min_ratio, 2)
    first, second = _gather_pairs(x, y, best)
    transform = superpose_selected(first, second, np.ones(first.shape[1]), np.empty(first.shape[1]))
    scores = _score_distances(_apply_transform(transform, x), y, scales.d0 + 1.5)
    refine_initial(_align_scores(scores + np.float32(0.5) * is_same_state, -1.0), min_ratio, 30)
    ranges = _select_unbroken_ranges(x, y)
    overlap = max(int(min(np.diff(ranges)[::2]) / 2.5), 3)
    refine_initial(_thread_ranges(x, y, ranges, overlap, scales), min_ratio, 2, (0.0,))
    return best


def _iterate_alignments(
    x: np.ndarray,
    y: np.ndarray,
    transform: np.ndarray,
    scales: _SearchScales,
    gaps: tuple[float, ...],
    iterations: int,
) -> Iterator[tuple[float, np.ndarray]]:
    for gap in gaps:
        previous = np.inf
        for _ in range(iterations):
            scores = _score_distances(_apply_transform(transform, x), y, scales.d0)
            alignment = _align_scores(scores, gap)
            score, transform = _maximize_score(x, y, alignment, scales, _SEED_STRIDE)
            yield score, alignment
            if abs(score - previous) < 1e-4:
                break
            previous = score


def _assign_secondary_structure(ca: np.ndarray) -> np.ndarray:
    """Return 0 for coil, 1 for turn, 2 for strand and 3 for helix."""
    states = np.zeros(len(ca), dtype=np.uint8)
    if len(ca) < 5:
        return states
    spans = [np.linalg.norm(ca[step:] - ca[:-step], axis=1) for step in (2, 3, 4)]
    states[2:-2][spans[2] < _MAX_TURN_DISTANCE] = 1
    for state, (distances, tolerance) in ((2, _STRAND), (3, _HELIX)):
        is_regular = [
            np.abs(span[start : start + len(ca) - 4] - distance) < tolerance
            for span, distance in zip(spans, distances, strict=True)
            for start in range(len(span) - len(ca) + 5)
        ]
        states[2:-2][np.all(is_regular, axis=0)] = state
    return states


def _select_unbroken_ranges(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return (start, stop) in both chains, with one chain cut to its longest unbroken fragment."""
    lengths = x.shape[1], y.shape[1]
    fragments = []
    for points in (x, y):
        is_broken = np.linalg.norm(np.diff(points), axis=0) >= _MAX_BOND_DISTANCE
        bounds = np.r_[0, np.flatnonzero(is_broken) + 1, points.shape[1]]
        start, stop = bounds[np.diff(bounds).argmax() :][:2]
        fragments.append((start, stop) if stop - start >= 4 else (0, points.shape[1]))
    side = min((0, 1), key=lambda side: (fragments[side][1] - fragments[side][0], lengths[side]))
    start, stop = fragments[side]
    if stop - start == min(lengths):
        start, stop = start + int(0.1 * min(lengths)), start + int(0.89 * min(lengths)) + 1
    ranges = np.array([0, lengths[0], 0, lengths[1]])
    ranges[2 * side : 2 * side + 2] = start, stop
    return ranges


@compile_kernel(nogil=True)
def _thread_ranges(
    x: np.ndarray, y: np.ndarray, ranges: np.ndarray, min_overlap: int, scales: _SearchScales
) -> np.ndarray:
    """Return the best ungapped alignment of two (start, stop) `ranges`."""
    best_score, best = -1.0, np.full(y.shape[1], -1)
    first_offset = ranges[0] - ranges[3] + min_overlap
    for offset in range(first_offset, ranges[1] - ranges[2] - min_overlap + 1):
        alignment = np.full(y.shape[1], -1)
        for j in range(max(ranges[2], ranges[0] - offset), min(ranges[3], ranges[1] - offset)):
            alignment[j] = j + offset
        score = _estimate_score(x, y, alignment, scales)
        if score >= best_score:
            best_score, best = score, alignment
    return best


@compile_kernel(nogil=True)
def _superpose_fragments(x: np.ndarray, y: np.ndarray, scales: _SearchScales) -> np.ndarray:
    """Return the best alignment that follows from superposing a fragment of each chain."""
    length = min(x.shape[1], y.shape[1])
    best_score, best = -1.0, np.full(y.shape[1], -1)
    for size in (min(20, length // 3), min(100, length // 2)):
        selected, squares = np.ones(size), np.empty(size)
        for i in range(0, x.shape[1] - size + 1, _choose_stride(x.shape[1])):
            for j in range(0, y.shape[1] - size + 1, _choose_stride(y.shape[1])):
                first, second = x[:, i : i + size].copy(), y[:, j : j + size].copy()
                moved = _apply_transform(superpose_selected(first, second, selected, squares), x)
                alignment = _align_scores(_score_distances(moved, y, scales.d0 + 1.5), 0.0)
                score = _estimate_score(x, y, alignment, scales)
                if score > best_score:
                    best_score, best = score, alignment
    return best


@compile_kernel(inline="always")
def _choose_stride(length: int) -> int:
    stride = 45 if length > 250 else 35 if length > 200 else 25 if length > 150 else 15
    # A chain of over 900 residues has 20 fragments, which keeps the time quadratic.
    return max(min(stride, length // 3), length // 20)


@compile_kernel()
def _estimate_score(
    x: np.ndarray, y: np.ndarray, alignment: np.ndarray, scales: _SearchScales
) -> float:
    """Return the best unnormalized TM-score of three successive superpositions."""
    first, second = _gather_pairs(x, y, alignment)
    selected, squares = np.ones(first.shape[1]), np.empty(first.shape[1])
    best = 0.0
    for iteration in range(3):
        superpose_selected(first, second, selected, squares)
        best = max(best, _sum_tm_terms(squares, scales.d0, np.inf))
        max_square = scales.core**2 + iteration
        while _select_below(squares, max_square, selected) < min(3, len(squares)):
            max_square = max(max_square + 0.5, 1.01 * max_square)
    return best


@compile_kernel(nogil=True)
def _maximize_score(
    x: np.ndarray, y: np.ndarray, alignment: np.ndarray, scales: _SearchScales, stride: int
) -> tuple[float, np.ndarray]:
    """Return the maximum unnormalized TM-score of `alignment`, and its (3, 4) transform."""
    first, second = _gather_pairs(x, y, alignment)
    count = first.shape[1]
    selected, squares = np.empty(count), np.empty(count)
    best_score, best = -1.0, np.zeros((3, 4))
    visited = {-1.0}
    for halvings in (0, 1, 2, 3, 4, 30):
        size = max(count >> halvings, min(count, 4))
        for index in range((count - size + stride - 1) // stride + 1):
            start = min(index * stride, count - size)
            for i in range(count):
                selected[i] = start <= i < start + size
            for refinement in range(21):
                transform = superpose_selected(first, second, selected, squares)
                score = _sum_tm_terms(squares, scales.d0, scales.cutoff)
                if score > best_score:
                    best_score, best = score, transform
                if refinement and score in visited:
                    break
                if refinement:
                    visited.add(score)
                cutoff = scales.core + (1 if refinement else -1)
                while _select_below(squares, cutoff**2, selected) < min(3, count):
                    cutoff += 0.5
        if size <= 4:
            break
    return best_score, best


@compile_kernel()
def _select_below(squares: np.ndarray, max_square: float, selected: np.ndarray) -> int:
    count = 0
    for i in range(len(squares)):
        selected[i] = squares[i] < max_square
        count += squares[i] < max_square
    return count


@compile_kernel(fastmath={"reassoc", "arcp"})
def _sum_tm_terms(squares: np.ndarray, d0: float, cutoff: float) -> float:
    total = 0.0
    for i in range(len(squares)):
        total += (squares[i] <= cutoff * cutoff) * d0 * d0 / (d0 * d0 + squares[i])
    return total


@compile_kernel()
def _gather_pairs(
    x: np.ndarray, y: np.ndarray, alignment: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = 0
    for j in range(len(alignment)):
        count += alignment[j] >= 0
    first, second, pair = np.empty((3, count)), np.empty((3, count)), 0
    for j in range(len(alignment)):
        if alignment[j] >= 0:
            for axis in range(3):
                first[axis, pair], second[axis, pair] = x[axis, alignment[j]], y[axis, j]
            pair += 1
    return first, second


@compile_kernel(fastmath=True)
def _apply_transform(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    moved = np.empty_like(points)
    for axis in range(3):
        a, b, c, shift = transform[axis]
        for i in range(points.shape[1]):
            moved[axis, i] = a * points[0, i] + b * points[1, i] + c * points[2, i] + shift
    return moved


@compile_kernel(fastmath=True, error_model="numpy")
def _score_distances(x: np.ndarray, y: np.ndarray, d0: float) -> np.ndarray:
    """Return the TM-score term of each pair of residues."""
    scores = np.empty((x.shape[1], y.shape[1]), dtype=np.float32)
    for i in range(x.shape[1]):
        a, b, c = x[0, i], x[1, i], x[2, i]
        for j in range(y.shape[1]):
            square = (a - y[0, j]) ** 2 + (b - y[1, j]) ** 2 + (c - y[2, j]) ** 2
            scores[i, j] = d0 * d0 / (d0 * d0 + square)
    return scores


@compile_kernel(nogil=True, fastmath=True)
def _align_scores(scores: np.ndarray, gap: float) -> np.ndarray:
    """Align globally. As in TM-align, only a gap that directly follows a pair is penalized."""
    row_count, column_count = scores.shape
    moves = np.empty(scores.shape, dtype=np.uint8)  # 0 pair, 1 skip the row, 2 skip the column
    # Each cell's value, and its value as the start of a gap.
    values, gap_starts = np.zeros(column_count), np.zeros(column_count)
    for i in range(row_count):
        diagonal = horizontal = 0.0
        for j in range(column_count):
            paired, vertical = diagonal + scores[i, j], gap_starts[j]
            skipped = max(horizontal, vertical)
            is_paired = paired >= skipped
            moves[i, j] = (1 - is_paired) * (1 + (horizontal >= vertical))
            diagonal, values[j] = values[j], max(paired, skipped)
            gap_starts[j] = horizontal = paired + gap if is_paired else skipped
    alignment = np.full(column_count, -1)
    i, j = row_count - 1, column_count - 1
    while i >= 0 and j >= 0:
        move = moves[i, j]
        if move == 0:
            alignment[j] = i
        i, j = i - (move != 2), j - (move != 1)
    return alignment
