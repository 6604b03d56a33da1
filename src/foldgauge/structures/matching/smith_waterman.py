"""Local alignment by dynamic programming, and its substitution matrices."""

import numpy as np

from foldgauge.errors import LimitExceededError
from foldgauge.jit import compile_kernel
from foldgauge.structures.nucleotides import POLYMER_NAMES

MAX_ALIGNED_LENGTH = 20_000  # The traceback matrix takes one byte per residue pair.

# A segment scores above 0 at over 20% identity; redesigned sequences retain about a third.
MATCH, MISMATCH = 4.0, -1.0
IDENTITY_SCORES = np.where(np.eye(len(POLYMER_NAMES)), MATCH, MISMATCH)
# Henikoff & Henikoff 1992, in the order of `residues.LETTERS`.
BLOSUM62 = np.array([
    [ 4, -1, -2, -2,  0, -1, -1,  0, -2, -1, -1, -1, -1, -2, -1,  1,  0, -3, -2,  0],
    [-1,  5,  0, -2, -3,  1,  0, -2,  0, -3, -2,  2, -1, -3, -2, -1, -1, -3, -2, -3],
    [-2,  0,  6,  1, -3,  0,  0,  0,  1, -3, -3,  0, -2, -3, -2,  1,  0, -4, -2, -3],
    [-2, -2,  1,  6, -3,  0,  2, -1, -1, -3, -4, -1, -3, -3, -1,  0, -1, -4, -3, -3],
    [ 0, -3, -3, -3,  9, -3, -4, -3, -3, -1, -1, -3, -1, -2, -3, -1, -1, -2, -2, -1],
    [-1,  1,  0,  0, -3,  5,  2, -2,  0, -3, -2,  1,  0, -3, -1,  0, -1, -2, -1, -2],
    [-1,  0,  0,  2, -4,  2,  5, -2,  0, -3, -3,  1, -2, -3, -1,  0, -1, -3, -2, -2],
    [ 0, -2,  0, -1, -3, -2, -2,  6, -2, -4, -4, -2, -3, -3, -2,  0, -2, -2, -3, -3],
    [-2,  0,  1, -1, -3,  0,  0, -2,  8, -3, -3, -1, -2, -1, -2, -1, -2, -2,  2, -3],
    [-1, -3, -3, -3, -1, -3, -3, -4, -3,  4,  2, -3,  1,  0, -3, -2, -1, -3, -1,  3],
    [-1, -2, -3, -4, -1, -2, -3, -4, -3,  2,  4, -2,  2,  0, -3, -2, -1, -2, -1,  1],
    [-1,  2,  0, -1, -3,  1,  1, -2, -1, -3, -2,  5, -1, -3, -1,  0, -1, -3, -2, -2],
    [-1, -1, -2, -3, -1,  0, -2, -3, -2,  1,  2, -1,  5,  0, -2, -1, -1, -1, -1,  1],
    [-2, -3, -3, -3, -2, -3, -3, -3, -1,  0,  0, -3,  0,  6, -4, -2, -2,  1,  3, -1],
    [-1, -2, -2, -1, -3, -1, -1, -2, -2, -3, -3, -1, -2, -4,  7, -1, -1, -4, -3, -2],
    [ 1, -1,  1,  0, -1,  0,  0,  0, -1, -2, -2,  0, -1, -2, -1,  4,  1, -3, -2, -2],
    [ 0, -1,  0, -1, -1, -1, -1, -2, -2, -1, -1, -1, -1, -2, -1,  1,  5, -2, -2,  0],
    [-3, -3, -4, -4, -2, -2, -3, -2, -2, -3, -2, -3, -1,  1, -4, -3, -2, 11,  2, -3],
    [-2, -2, -2, -3, -2, -1, -2, -3,  2, -1, -1, -2, -1,  3, -3, -2, -2,  2,  7, -1],
    [ 0, -3, -3, -3, -1, -2, -2, -3, -3,  3,  1, -2,  1, -1, -2, -2,  0, -3, -1,  4],
], dtype=float)  # fmt: skip


def require_alignable(first_length: int, second_length: int, limit: int) -> None:
    """Raise LimitExceededError if the matrix of an alignment would exceed `limit` squared."""
    if first_length * second_length > limit**2:
        raise LimitExceededError(f"over the limit of {limit:,} residues in a chain to align")


@compile_kernel(nogil=True)
def run_smith_waterman(
    first: np.ndarray,
    second: np.ndarray,
    first_gaps: np.ndarray,
    second_gaps: np.ndarray,
    first_points: np.ndarray,
    second_points: np.ndarray,
    substitution: np.ndarray,
    bonuses: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Return the best local score and pairs, with position-specific affine gaps (Gotoh 1982).

    Residues of the types a and b, whose points are d apart, score `substitution[a, b]` plus
    `bonuses[a, b]` × max(1 − d², 0).
    """
    # Bits 0 and 1 hold the traceback move (0 start, 1 pair, 2 gap in `second`, 3 gap in `first`).
    # Bits 2 and 3 mark the extension of each gap type.
    moves = np.zeros((len(first) + 1, len(second) + 1), dtype=np.uint8)
    scores, vertical_scores = np.zeros(len(second) + 1), np.zeros(len(second) + 1)
    best, row, column = 0.0, 0, 0
    pair_scores = np.empty(len(second))
    for i in range(len(first)):
        diagonal = horizontal = 0.0
        opening, extension = first_gaps[i, 0], first_gaps[i, 1]
        pair_scores[:] = 1.0
        for axis in range(first_points.shape[1]):
            coordinate = first_points[i, axis]
            for j in range(len(second)):
                pair_scores[j] -= (coordinate - second_points[j, axis]) ** 2
        a = np.uint64(first[i])  # Unsigned indices skip the wraparound check.
        for j in range(len(second)):
            b = np.uint64(second[j])
            pair_scores[j] = substitution[a, b] + bonuses[a, b] * max(pair_scores[j], 0.0)
        for j in range(len(second)):
            vertical = vertical_scores[j + 1] + second_gaps[j, 1]
            opened = scores[j + 1] + second_gaps[j, 0]
            extension_bits = 4 * (vertical >= opened)
            vertical_scores[j + 1] = vertical = max(vertical, opened)
            horizontal, opened = horizontal + extension, scores[j] + opening
            extension_bits += 8 * (horizontal >= opened)
            horizontal = max(horizontal, opened)
            paired = diagonal + pair_scores[j]
            score = max(paired, vertical, horizontal, 0.0)
            move = (score != 0) * (1 + (score != paired) * (1 + (score != vertical)))  # branchless
            moves[i + 1, j + 1] = move + extension_bits
            diagonal, scores[j + 1] = scores[j + 1], score
            if score > best:
                best, row, column = score, i + 1, j + 1
    pairs = np.empty((min(row, column), 2), dtype=np.intp)
    start, move = len(pairs), moves[row, column] & 3
    while move:
        is_extension = move > 1 and moves[row, column] & (4 if move == 2 else 8)
        row, column = row - (move != 3), column - (move != 2)
        if move == 1:
            start -= 1
            pairs[start, 0], pairs[start, 1] = row, column
        if not is_extension:
            move = moves[row, column] & 3
    return best, pairs[start:]
