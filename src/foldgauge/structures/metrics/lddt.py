"""The local distance difference test over all heavy atoms (Mariani et al. 2013)."""

from typing import NamedTuple

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.structures.geometry import compute_norms
from foldgauge.structures.metrics.superposition import sum_values
from foldgauge.structures.nucleotides import POLYMER_MIRROR_SLOT, POLYMER_SLOTS
from foldgauge.structures.structure import Structure

INCLUSION_RADIUS = 15.0
TOLERANCES = (0.5, 1.0, 2.0, 4.0)
_ABSENT = 1e6  # Å; sentinel for a missing atom, since fastmath assumes finite values
_AMBIGUOUS = np.arange(POLYMER_SLOTS) != POLYMER_MIRROR_SLOT


class ResidueNeighbors(NamedTuple):
    """The native's residue pairs that may have atoms within the inclusion radius."""

    pairs: np.ndarray
    """(pairs, 2) sorted rows, with the lower row first."""
    symmetric_pairs: np.ndarray
    """(pairs, 2) the directed pairs whose first residue has a symmetric side chain."""

    def select_residues(self, residues: np.ndarray) -> ResidueNeighbors:
        """Select the pairs within the boolean mask `residues`."""
        return ResidueNeighbors(
            *(pairs[residues[pairs[:, 0]] & residues[pairs[:, 1]]] for pairs in self)
        )

    def select_between(self, bodies: np.ndarray) -> ResidueNeighbors:
        """Select the pairs between different bodies; `bodies` holds each residue's body index."""
        pairs = self.pairs[bodies[self.pairs[:, 0]] != bodies[self.pairs[:, 1]]]
        involved = np.bincount(pairs.ravel(), minlength=len(bodies)) > 0
        return ResidueNeighbors(pairs, self.symmetric_pairs[involved[self.symmetric_pairs[:, 0]]])


class LddtCounts(NamedTuple):
    """The passed and total distance tests of each residue pair."""

    pairs: np.ndarray
    passed: np.ndarray
    total: np.ndarray

    def compute_global(self) -> float:
        """Return the global lDDT."""
        return float(self.passed.sum() / max(self.total.sum(), 1))

    def compute_per_residue(self, residue_count: int) -> np.ndarray:
        """Return the lDDT of each native residue."""
        passed, total = (
            sum(np.bincount(side, counts, residue_count) for side in self.pairs.T)
            for counts in (self.passed, self.total)
        )
        return passed / np.maximum(total, 1)


def find_neighbors(native: Structure) -> ResidueNeighbors:
    """Find the residue pairs whose bounding spheres are within the inclusion radius."""
    centers = np.nanmean(native.atoms, axis=1)
    extents = np.nanmax(compute_norms(native.atoms - centers[:, None]), axis=1)
    order = np.argsort(centers[:, 0])
    radii = extents[order] + INCLUSION_RADIUS / 2
    pairs = np.sort(order[_find_overlapping_spheres(centers[order], radii, radii.max())], axis=1)
    symmetric_pairs = np.concatenate([pairs, pairs[:, ::-1]])
    symmetric_pairs = symmetric_pairs[_AMBIGUOUS[native.types].any(axis=1)[symmetric_pairs[:, 0]]]
    keys = (np.sort(array[:, 0] * len(native) + array[:, 1]) for array in (pairs, symmetric_pairs))
    return ResidueNeighbors(*(np.column_stack(np.divmod(array, len(native))) for array in keys))


@compile_kernel(nogil=True)
def _find_overlapping_spheres(
    centers: np.ndarray, radii: np.ndarray, max_radius: float
) -> np.ndarray:
    """Return the (n, 2) overlapping spheres, whose `centers` must be sorted by x.

    Importing SciPy's k-d tree takes longer than this sweep over 20,000 residues.
    """
    pairs = np.empty((0, 2), dtype=np.intp)
    for is_writing in (False, True):
        count = 0
        for i in range(len(centers)):
            for j in range(i + 1, len(centers)):
                x = centers[j, 0] - centers[i, 0]
                if x > radii[i] + max_radius:
                    break
                y, z = centers[j, 1] - centers[i, 1], centers[j, 2] - centers[i, 2]
                if x * x + y * y + z * z < (radii[i] + radii[j]) ** 2:
                    if is_writing:
                        pairs[count, 0], pairs[count, 1] = i, j
                    count += 1
        if not is_writing:
            pairs = np.empty((count, 2), dtype=np.intp)
    return pairs


def count_preserved(
    model: Structure,
    partners: np.ndarray,
    native: Structure,
    scored: np.ndarray,
    neighbors: ResidueNeighbors,
) -> LddtCounts:
    """Test the distances among the native atoms in the (n, slots) mask `scored`.

    `partners` holds the model row of each native row, or −1. A distance to an atom that the model
    lacks fails all tests.
    """
    points, starts, symmetric_counts = _pack_coordinates(
        model.atoms, partners, native.atoms, scored, POLYMER_MIRROR_SLOT[native.types]
    )
    _rename_symmetric_atoms(points, starts, symmetric_counts, neighbors.symmetric_pairs)
    return LddtCounts(neighbors.pairs, *_count_tests(points, starts, neighbors.pairs))


@compile_kernel(nogil=True)
def _pack_coordinates(
    model: np.ndarray,
    partners: np.ndarray,
    native: np.ndarray,
    scored: np.ndarray,
    mirror: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pack the scored atoms by residue, with symmetric atoms last.

    Return the (atoms, 9) native, model and name-swapped model coordinates, each residue's start
    index, and each residue's number of symmetric atoms.
    """
    points = np.empty((sum_values(scored.ravel()), 9), dtype=np.float32)
    starts, symmetric_counts = np.zeros(len(native) + 1, np.intp), np.zeros(len(native), np.intp)
    atom = 0
    for i in range(len(native)):
        for is_symmetric in (False, True):
            for a in range(native.shape[1]):
                if not scored[i, a] or (mirror[i, a] != a) != is_symmetric:
                    continue
                for k in range(3):
                    # Translate to the origin, where float32 is accurate to 1e-5 Å.
                    points[atom, k] = native[i, a, k] - native[0, 1, k]
                    for column, slot in ((3, a), (6, mirror[i, a])):
                        value = model[partners[i], slot, k] - model[0, 1, k]
                        absent = partners[i] < 0 or np.isnan(value)
                        points[atom, column + k] = _ABSENT * (1 + i) if absent else value
                atom += 1
                symmetric_counts[i] += is_symmetric
        starts[i + 1] = atom
    return points, starts, symmetric_counts


@compile_kernel(fastmath=True, nogil=True)
def _rename_symmetric_atoms(
    points: np.ndarray,
    starts: np.ndarray,
    symmetric_counts: np.ndarray,
    symmetric_pairs: np.ndarray,
) -> None:
    """Select each side chain's atom naming by its agreement with the non-symmetric atoms."""
    stops = starts[1:] - symmetric_counts
    neighbors, passed, total = _allocate_buffers(symmetric_pairs)
    first = 0
    while first < len(symmetric_pairs):
        i = symmetric_pairs[first, 0]
        first, count = _gather_neighbors(points, starts, stops, symmetric_pairs, first, neighbors)
        totals = [0, 0]
        for naming in range(2):
            passed[:count] = 0
            for atom in range(stops[i], starts[i + 1]):
                _test_distances(points[atom], 3 + 3 * naming, neighbors, count, passed, total)
            totals[naming] = sum_values(passed[:count])
        if totals[1] > totals[0]:
            for atom in range(stops[i], starts[i + 1]):
                for k in range(3):
                    points[atom, 3 + k] = points[atom, 6 + k]


@compile_kernel(fastmath=True, nogil=True)
def _count_tests(points: np.ndarray, starts: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the (2, pairs) passed and total test counts."""
    counts = np.empty((2, len(pairs)))
    neighbors, passed, total = _allocate_buffers(pairs)
    first = 0
    while first < len(pairs):
        i = pairs[first, 0]
        last, count = _gather_neighbors(points, starts, starts[1:], pairs, first, neighbors)
        passed[:count] = total[:count] = 0
        for atom in range(starts[i], starts[i + 1]):
            _test_distances(points[atom], 3, neighbors, count, passed, total)
        other = np.uint64(0)
        for pair in range(first, last):
            passed_sum = total_sum = 0
            for _ in range(starts[pairs[pair, 1] + 1] - starts[pairs[pair, 1]]):
                passed_sum, total_sum = passed_sum + passed[other], total_sum + total[other]
                other += np.uint64(1)
            counts[0, pair], counts[1, pair] = passed_sum, total_sum * len(TOLERANCES)
        first = last
    return counts


@compile_kernel()
def _allocate_buffers(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Allocate the coordinates and two counters for the largest residue neighbourhood."""
    max_run = run = 0
    for pair in range(len(pairs)):
        run = run + 1 if pair and pairs[pair, 0] == pairs[pair - 1, 0] else 1
        max_run = max(max_run, run)
    size = POLYMER_SLOTS * max_run
    return np.empty((6, size), np.float32), np.zeros(size, np.int32), np.zeros(size, np.int32)


@compile_kernel()
def _gather_neighbors(
    points: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    pairs: np.ndarray,
    first: int,
    neighbors: np.ndarray,
) -> tuple[int, int]:
    """Copy the neighbour atoms of one residue into `neighbors`, contiguously for SIMD.

    Return the index of the next residue's first pair, and the atom count.
    """
    pair, count = first, np.uint64(0)  # Unsigned indices skip the wraparound check.
    while pair < len(pairs) and pairs[pair, 0] == pairs[first, 0]:
        j = pairs[pair, 1]
        for atom in range(np.uint64(starts[j]), np.uint64(stops[j])):
            for k in range(6):
                neighbors[k, count] = points[atom, k]
            count += np.uint64(1)
        pair += 1
    return pair, np.int64(count)  # type: ignore[return-value]


@compile_kernel(fastmath=True)
def _test_distances(
    atom: np.ndarray,
    column: int,
    neighbors: np.ndarray,
    count: int,
    passed: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add one atom's tests to its neighbours' counts. Its model coordinates start at `column`."""
    x, y, z = atom[0], atom[1], atom[2]
    u, v, w = atom[column], atom[column + 1], atom[column + 2]
    for k in range(count):
        reference = _compute_norm(neighbors[0, k] - x, neighbors[1, k] - y, neighbors[2, k] - z)
        distance = _compute_norm(neighbors[3, k] - u, neighbors[4, k] - v, neighbors[5, k] - w)
        error = abs(distance - reference)
        passed_count = np.int32(0)
        for tolerance in TOLERANCES:
            passed_count = np.int32(passed_count + (error < np.float32(tolerance)))
        included = np.int32(reference < np.float32(INCLUSION_RADIUS))
        passed[k] += passed_count * included
        total[k] += included


@compile_kernel(fastmath=True, inline="always")
def _compute_norm(x: float, y: float, z: float) -> float:
    return np.sqrt(x * x + y * y + z * z)
