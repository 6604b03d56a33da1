"""Least-squares superposition, and the search over superpositions behind GDT_TS and TM-score."""

from functools import lru_cache

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.structures.geometry import compute_norms

GDT_CUTOFFS = (1.0, 2.0, 4.0, 8.0)
_REFINEMENTS = 20


def fit_superposition(moving: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least-squares `rotation` and `shift` that map `moving` onto `fixed`."""
    origin, destination = moving.mean(axis=0), fixed.mean(axis=0)
    rotation = fit_rotation((moving - origin).T @ (fixed - destination))
    return rotation, destination - origin @ rotation


def fit_rotation(covariance: np.ndarray) -> np.ndarray:
    """Return the optimal proper rotation for a 3 × 3 cross-covariance matrix (Kabsch 1976)."""
    u, _, vt = np.linalg.svd(covariance)
    u[:, 2] *= np.sign(np.linalg.det(u @ vt))  # A reflection is not allowed.
    return u @ vt


def compute_rmsd(moving: np.ndarray, fixed: np.ndarray) -> float:
    """Return the RMSD in Å after least-squares superposition."""
    return float(np.sqrt((compute_deviations(moving, fixed) ** 2).mean()))


def compute_deviations(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Return each point's distance in Å from its counterpart after least-squares superposition."""
    rotation, shift = fit_superposition(moving, fixed)
    return compute_norms(moving @ rotation + shift - fixed)


def compute_gdt_and_tm(
    moving: np.ndarray, fixed: np.ndarray, residues: int, seeds: int = 24, is_nucleic: bool = False
) -> tuple[float, float, np.ndarray]:
    """Return GDT_TS, TM-score, and the per-point distances at the maximum TM-score.

    Both scores are normalised by `residues`. As in Zhang & Skolnick 2004, each fragment seeds a
    superposition that is iteratively refitted on the points within a cutoff. Only `seeds` fragments
    of each length are tried.
    """
    scale = compute_tm_scale(residues, is_nucleic)
    moving, fixed = (
        np.ascontiguousarray((points - points.mean(axis=0)).T) for points in (moving, fixed)
    )
    best = np.zeros(len(GDT_CUTOFFS) + 1)
    squares = np.zeros(moving.shape[1])
    fragments = _list_fragments(len(squares), seeds)
    _search_superpositions(moving, fixed, fragments, float(scale), best, squares)
    return best[:-1].mean() / residues, best[-1] / residues, np.sqrt(squares)


def compute_tm_scale(residue_count: int, is_nucleic: bool = False) -> float:
    """Return TM-score's d0 in Å; for nucleic acids, that of RNA-align (Gong et al. 2019)."""
    if not is_nucleic:
        return max(0.5, 1.24 * np.cbrt(residue_count - 15) - 1.8)
    if residue_count < 30:
        return 0.3 + 0.1 * min(max(residue_count - 8, 0) // 4, 4)
    return 0.6 * np.sqrt(residue_count - 0.5) - 2.5


@lru_cache(64)
def _list_fragments(points: int, seeds: int) -> np.ndarray:
    """Return the (start, stop) of fragments whose lengths halve from the whole chain down to 4."""
    sizes = {max(points >> halvings, min(points, 4)) for halvings in (0, 1, 2, 3, 4, 30)}
    return np.array(
        [
            (start, start + size)
            for size in sorted(sizes, reverse=True)
            for start in range(0, points - size + 1, max(1, points // seeds))
        ]
    )


@compile_kernel(nogil=True)
def _search_superpositions(
    moving: np.ndarray,
    fixed: np.ndarray,
    fragments: np.ndarray,
    scale: float,
    best: np.ndarray,
    best_squares: np.ndarray,
) -> None:
    """Maximise `best` in place for (3, n) points: the count per GDT cutoff, then the TM sum."""
    points = moving.shape[1]
    selected, squares = np.empty(points), np.empty(points)
    cutoff = min(max(scale, 4.5), 8.0)
    visited = {-1.0}
    for fragment in range(len(fragments)):
        for i in range(points):
            selected[i] = fragments[fragment, 0] <= i < fragments[fragment, 1]
        for refinement in range(_REFINEMENTS):
            superpose_selected(moving, fixed, selected, squares)
            tm_sum = _update_best_scores(squares, scale, best, best_squares)
            # Most seeds converge to a superposition that was already visited.
            if refinement and tm_sum in visited:
                break
            if refinement:
                visited.add(tm_sum)
            _select_within(squares, cutoff + 1 if refinement else cutoff - 1, selected)


@compile_kernel(fastmath=True)
def _update_best_scores(
    squares: np.ndarray, scale: float, best: np.ndarray, best_squares: np.ndarray
) -> float:
    for index, cutoff in enumerate(GDT_CUTOFFS):
        within = 0
        for i in range(len(squares)):
            within += squares[i] <= cutoff * cutoff
        best[index] = max(best[index], within)
    tm_sum = 0.0
    for i in range(len(squares)):
        tm_sum += scale * scale / (scale * scale + squares[i])
    if tm_sum > best[-1]:
        best[-1] = tm_sum
        for i in range(len(squares)):
            best_squares[i] = squares[i]
    return tm_sum


@compile_kernel(fastmath=True)
def _select_within(squares: np.ndarray, cutoff: float, selected: np.ndarray) -> None:
    """Select the points within `cutoff`, increasing it until at least three are selected."""
    count = 0.0
    while count < min(3, len(squares)):
        count = 0.0
        for i in range(len(squares)):
            selected[i] = squares[i] < cutoff * cutoff
            count += selected[i]
        cutoff *= 1.1


@compile_kernel(fastmath=True)
def superpose_selected(
    moving: np.ndarray, fixed: np.ndarray, selected: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """Superpose on the `selected` of the (3, n) points, and write all squared distances.

    Return the (3, 4) matrix of the rotation and, in the last column, the translation.
    """
    count = _sum_weighted(selected, selected, selected)
    origin, shift, covariance = np.empty(3), np.empty(3), np.empty((3, 3))
    transform = np.empty((3, 4))
    for a in range(3):
        origin[a] = _sum_weighted(selected, selected, moving[a]) / count
        shift[a] = _sum_weighted(selected, selected, fixed[a]) / count
    for a in range(3):
        for b in range(3):
            covariance[a, b] = (
                _sum_weighted(selected, moving[a], fixed[b]) - count * origin[a] * shift[b]
            )
    rotation = _fit_quaternion(covariance)
    squares[:] = 0.0
    for a in range(3):
        x, y, z = rotation[a]
        offset = shift[a] - x * origin[0] - y * origin[1] - z * origin[2]
        transform[a, 0], transform[a, 1], transform[a, 2], transform[a, 3] = x, y, z, offset
        for i in range(len(squares)):
            moved = x * moving[0, i] + y * moving[1, i] + z * moving[2, i] + offset
            squares[i] += (moved - fixed[a, i]) ** 2
    return transform


@compile_kernel()
def sum_values(values: np.ndarray) -> int:
    """Sum whole numbers. Loading a kernel that calls `ndarray.sum` imports scipy.linalg."""
    total = 0
    for i in range(len(values)):
        total += int(values[i])
    return total


@compile_kernel(fastmath=True)
def _sum_weighted(weights: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * first[i] * second[i]
    return total


@compile_kernel()
def _fit_quaternion(covariance: np.ndarray) -> tuple[tuple[float, float, float], ...]:
    """Return the optimal rotation, from the leading eigenvector of a 4 × 4 matrix (Horn 1987)."""
    xx, xy, xz = covariance[0, 0], covariance[0, 1], covariance[0, 2]
    yx, yy, yz = covariance[1, 0], covariance[1, 1], covariance[1, 2]
    zx, zy, zz = covariance[2, 0], covariance[2, 1], covariance[2, 2]
    # The shift makes every eigenvalue positive, so that the leading one is also the largest.
    shift = np.sqrt(3 * (xx**2 + xy**2 + xz**2 + yx**2 + yy**2 + yz**2 + zx**2 + zy**2 + zz**2))
    shift += 1e-9
    w, x, y, z = _find_leading_eigenvector(
        (shift + xx + yy + zz, yz - zy, zx - xz, xy - yx),
        (yz - zy, shift + xx - yy - zz, xy + yx, zx + xz),
        (zx - xz, xy + yx, shift - xx + yy - zz, yz + zy),
        (xy - yx, zx + xz, yz + zy, shift - xx - yy + zz),
    )
    return (
        (w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z),
    )


type _Vector4 = tuple[float, float, float, float]


@compile_kernel(fastmath=True)
def _find_leading_eigenvector(a: _Vector4, b: _Vector4, c: _Vector4, d: _Vector4) -> _Vector4:
    """Find the leading eigenvector of a symmetric matrix by repeated squaring, without LAPACK."""
    for _ in range(14):
        scale = 1 / (a[0] + b[1] + c[2] + d[3]) ** 2
        rows = (a, b, c, d)
        a, b = _multiply_row(a, rows, scale), _multiply_row(b, rows, scale)
        c, d = _multiply_row(c, rows, scale), _multiply_row(d, rows, scale)
    longest = a
    for row in (b, c, d):
        if _dot_rows(row, row) > _dot_rows(longest, longest):
            longest = row
    norm = np.sqrt(_dot_rows(longest, longest))
    return longest[0] / norm, longest[1] / norm, longest[2] / norm, longest[3] / norm


@compile_kernel(fastmath=True)
def _multiply_row(
    row: _Vector4, rows: tuple[_Vector4, _Vector4, _Vector4, _Vector4], scale: float
) -> _Vector4:
    a, b, c, d = rows
    return (
        scale * _dot_rows(row, a),
        scale * _dot_rows(row, b),
        scale * _dot_rows(row, c),
        scale * _dot_rows(row, d),
    )


@compile_kernel(fastmath=True)
def _dot_rows(first: _Vector4, second: _Vector4) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2] + first[3] * second[3]
