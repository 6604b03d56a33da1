"""Exact nearest neighbours by brute force, since new weights would invalidate any index."""

import numpy as np

from foldgauge.jit import compile_kernel

_BLOCK_SIZE = 32  # A block with no closer row is skipped by one vectorised comparison.


@compile_kernel(nogil=True)
def find_nearest_rows(columns: np.ndarray, query_count: int, neighbor_count: int) -> np.ndarray:
    """Return the nearest other rows of each of the first `query_count` rows.

    `columns` is float32, of shape (features, rows). Of equally distant rows, the first are taken.
    """
    row_count = columns.shape[1]
    nearest = np.zeros((query_count, neighbor_count), np.intp)
    distances, best = np.empty(row_count, np.float32), np.empty(neighbor_count, np.float32)
    for query in range(query_count):
        distances.fill(0)
        for feature in range(len(columns)):
            column, value = columns[feature], columns[feature, query]
            for row in range(row_count):
                difference = column[row] - value
                distances[row] += difference * difference
        distances[query] = np.inf
        best.fill(np.inf)
        for start in range(0, row_count, _BLOCK_SIZE):
            stop, limit, closer_count = min(start + _BLOCK_SIZE, row_count), best[-1], 0
            for row in range(start, stop):
                # An unsigned index needs no wraparound check, which would prevent vectorisation.
                closer_count += distances[np.uintp(row)] < limit
            for row in range(start, stop if closer_count else start):
                if distances[row] < best[-1]:
                    rank = neighbor_count - 1
                    while rank > 0 and best[rank - 1] > distances[row]:
                        best[rank], nearest[query, rank] = best[rank - 1], nearest[query, rank - 1]
                        rank -= 1
                    best[rank], nearest[query, rank] = distances[row], row
    return nearest
