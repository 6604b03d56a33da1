"""Exact ground states of narrow graphs, by a transfer matrix that adds one spin at a time.

A table holds the minimum energy for each configuration of the frontier: the added spins that have
a neighbour not yet added. On a torus of width W these are the first and the latest row, so it has
2^(2W) entries. Bit k of an entry's index is 1 if the k-th frontier spin is −1.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from foldgauge.errors import LimitExceededError
from foldgauge.landscapes.budget import SearchProgress, StopCondition, never_stop
from foldgauge.landscapes.spinglass.glass import Glass, compute_energies

MAX_FRONTIER_SIZE = 25
MAX_ENTRIES = 2**32
"""Summed over all tables. Bounds the run time, and the backpointers' memory at 256 MB."""

type Backpointer = tuple[int, list[int], np.ndarray]
"""An eliminated spin, the frontier, and for each frontier configuration whether the spin is −1."""


def solve_exactly(
    glass: Glass, seed: int = 0, should_stop: StopCondition = never_stop
) -> Iterator[SearchProgress[np.ndarray]]:
    """Yield the all-up state after each added spin, and finally the ground state.

    `seed` and `should_stop` are unused: the method is deterministic and its steps are short.
    """
    matrix = csr_array((glass.couplings, glass.neighbors, glass.starts), (glass.size, glass.size))
    order = _find_elimination_order(matrix)
    matrix = matrix[order][:, order]
    elimination_steps = _find_last_neighbors(matrix)
    spins = np.ones(glass.size, np.int8)
    energy = float(compute_energies(glass, spins[None])[0])
    table = np.zeros(1)
    frontier: list[int] = []
    backpointers: list[Backpointer] = []
    for spin in range(glass.size):
        yield SearchProgress(energy, spins, spin)
        bonds = slice(matrix.indptr[spin], matrix.indptr[spin + 1])
        couplings = dict(zip(matrix.indices[bonds], matrix.data[bonds], strict=True))
        table = _add_spin(table, [couplings.get(other, 0.0) for other in frontier])
        frontier.append(spin)
        for eliminated in [other for other in frontier if elimination_steps[other] == spin]:
            up, down = table.reshape(-1, 2, 1 << frontier.index(eliminated)).swapaxes(0, 1)
            frontier.remove(eliminated)
            is_down = np.packbits(down < up, bitorder="little")
            backpointers.append((eliminated, frontier.copy(), is_down))
            table = np.minimum(up, down).ravel()
    best_spins = _backtrack_solution(backpointers)[np.argsort(order)]
    best_energy = float(compute_energies(glass, best_spins[None])[0])
    yield SearchProgress(best_energy, best_spins, glass.size)


def _add_spin(table: np.ndarray, couplings: list[float]) -> np.ndarray:
    field = np.zeros(1)
    for coupling in couplings:
        field = np.add.outer([coupling, -coupling], field).ravel()
    extended = np.empty((2, len(table)))
    np.subtract(table, field, out=extended[0])
    np.add(table, field, out=extended[1])
    return extended.ravel()


def _backtrack_solution(backpointers: list[Backpointer]) -> np.ndarray:
    down = [0] * len(backpointers)
    for spin, frontier, packed in reversed(backpointers):
        entry = sum(down[other] << bit for bit, other in enumerate(frontier))
        down[spin] = int(packed[entry // 8]) >> (entry % 8) & 1
    return 1 - 2 * np.array(down, np.int8)


def _find_last_neighbors(matrix: csr_array) -> np.ndarray:
    last = np.arange(matrix.shape[0])
    np.maximum.at(last, *matrix.nonzero())
    return last


def _compute_frontier_sizes(matrix: csr_array) -> np.ndarray:
    """Return the frontier size after each spin is added."""
    size = matrix.shape[0]
    return np.cumsum(1 - np.bincount(_find_last_neighbors(matrix) + 1, minlength=size + 1))[:size]


def _find_elimination_order(matrix: csr_array) -> np.ndarray:
    orders = [np.arange(matrix.shape[0]), reverse_cuthill_mckee(matrix, symmetric_mode=True)]
    counts, order = min(
        ((_compute_frontier_sizes(matrix[order][:, order]), order) for order in orders),
        key=lambda candidate: np.logaddexp2.reduce(candidate[0]),
    )
    if counts.max() > MAX_FRONTIER_SIZE or np.exp2(counts).sum() > MAX_ENTRIES:
        raise LimitExceededError(
            f"too large for the exact method: {len(order):,} spins with tables of up to "
            f"2^{counts.max()} entries (a 12×12 torus is the limit); use the default method"
        )
    return order
