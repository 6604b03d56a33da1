"""Global line searches through the best point, one direction at a time.

They suit separable functions, including multimodal ones. Each search combines parabolic
interpolation with STEP (Langerman, Seront & Bersini 1994), as in Baudiš & Pošík, "Global line
search algorithm hybridized with quadratic interpolation and its extension to separable
functions", GECCO (2015).
"""

from collections.abc import Generator, Iterator
from math import inf, sqrt

import numpy as np
import scipy.linalg

from foldgauge.jit import compile_kernel
from foldgauge.optimize.search import Population, Search

# Initial points per line: a stratified grid, and points 10⁻³ to 10⁻¹ of its length from the best.
GRID_POINTS, LOCAL_POINTS = 16, 12
MAX_ROUNDS, PARABOLIC_STEPS, BISECTION_STEPS = 10, 3, 4  # The last two are points per round.
MAX_SWEEPS = 5
MIN_INTERVAL = 1e-14  # relative to the widths of the bounds
# The minimum predicted improvement, relative to a local minimum's height above the best value.
MIN_IMPROVEMENT = 1e-2
# Relative to the widths of the bounds.
HESSIAN_SPACING, FINITE_DIFFERENCE_STEP = 0.02, 2e-5
MIN_REAL_FRACTION = 0.75  # of the eigenvalues, for a function to count as separable


def sweep_directions(search: Search, directions: np.ndarray | None = None) -> Iterator[Population]:
    """Search each direction (default: the axes) until a sweep escapes no local minimum."""
    count = search.dimension if directions is None else len(directions)
    for _ in range(MAX_SWEEPS):
        escape_count = 0
        for index in search.rng.permutation(count):
            direction = np.eye(1, count, index)[0] if directions is None else directions[index]
            escape_count += yield from _search_line(search, direction * search.widths)
        if not escape_count:
            return


def find_separating_directions(search: Search) -> Generator[Population, None, np.ndarray]:
    """Return the directions, as rows, along which the objective is additively separable.

    If f(x) is a quadratic plus Σ gᵢ(aᵢ·x), then the difference of two of its Hessians is Aᵀ·diag·A.
    The generalised eigenvectors of two such differences are the columns of A⁻¹, each of which
    changes one term only. For other functions most eigenvalues are complex; the result is empty.
    """
    margin = 2 * FINITE_DIFFERENCE_STEP * search.widths
    offsets = HESSIAN_SPACING * search.widths * search.rng.standard_normal((3, search.dimension))
    centers = np.clip(search.best_point + offsets, search.lower + margin, search.upper - margin)
    hessians = np.empty((len(centers), search.dimension, search.dimension))
    for index, center in enumerate(centers):
        hessians[index] = yield from _estimate_hessian(search, center)
    with np.errstate(all="ignore"):
        differences = hessians[1:] - hessians[0]
        differences /= abs(differences).max()
        if np.isfinite(differences).all():
            eigenvalues, vectors = scipy.linalg.eig(*differences)
            directions = vectors.T[np.isfinite(eigenvalues) & (eigenvalues.imag == 0)].real
            if len(directions) >= MIN_REAL_FRACTION * search.dimension:
                return directions
    return np.empty((0, search.dimension))


def _estimate_hessian(
    search: Search, center: np.ndarray
) -> Generator[Population, None, np.ndarray]:
    """Estimate the Hessian, up to a constant factor, by central second differences."""
    rows, columns = np.triu_indices(search.dimension)
    axes = np.diag(FINITE_DIFFERENCE_STEP * search.widths)
    offsets = np.maximum(axes[rows], axes[columns])
    probes = search.evaluate_clipped(np.vstack((center + offsets, center - offsets, center)))
    yield probes
    values, second_differences = probes.values, np.empty(axes.shape)
    with np.errstate(all="ignore"):
        second_differences[rows, columns] = second_differences[columns, rows] = (
            (values[:-1] - values[-1]).reshape(2, -1).sum(axis=0)
        )
        diagonal = second_differences.diagonal()
        return second_differences - diagonal - diagonal[:, np.newaxis] + np.diag(3 * diagonal)


def _search_line(search: Search, direction: np.ndarray) -> Generator[Population, None, bool]:
    """Search one line; return whether it found a lower value in another basin."""
    origin, rng = search.best_point, search.rng
    nonzero = direction != 0
    with np.errstate(all="ignore"):
        limits = (np.array([search.lower, search.upper]) - origin)[:, nonzero] / direction[nonzero]
    start, stop = limits.min(axis=0).max(initial=-inf), limits.max(axis=0).min(initial=inf)
    if not 0 < (length := stop - start) < inf:
        return False
    grid = start + length * (np.arange(GRID_POINTS) + rng.random(GRID_POINTS)) / GRID_POINTS
    local = length * 10 ** rng.uniform(-3, -1, LOCAL_POINTS) * np.resize([-1, 1], LOCAL_POINTS)
    new_positions = np.concatenate(([start, stop], grid, local[(start < local) & (local < stop)]))
    positions, values = np.zeros(1), np.array([search.best_value])
    for _ in range(1 + MAX_ROUNDS):
        probes = search.evaluate_clipped(origin + new_positions[:, np.newaxis] * direction)
        positions = np.concatenate((positions, new_positions))
        values = np.concatenate((values, probes.values))
        order = positions.argsort(kind="stable")
        positions, values = positions[order], values[order]
        new_positions = _propose_positions(positions, values)
        if not len(new_positions):
            break
    yield Population(search.clip_points(origin + positions[:, np.newaxis] * direction), values)
    origin_index, best_index = positions.searchsorted(0), values.argmin()
    path_values = values[min(origin_index, best_index) : max(origin_index, best_index) + 1]
    return bool(values[best_index] < values[origin_index] < path_values.max())


@compile_kernel()
def _propose_positions(positions: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the lowest parabola vertices at local minima, and the best intervals' midpoints.

    STEP ranks intervals by the curvature that a parabola needs to reach the best value.
    """
    best, count = values.min(), len(positions)
    proposals, scores = np.empty((2, count)), np.full((2, count), inf)
    for index in range(1, count):
        left, width = values[index - 1], positions[index] - positions[index - 1]
        if width < MIN_INTERVAL:
            continue
        proposals[1, index] = positions[index] - width / 2
        scores[1, index] = (sqrt(left - best) + sqrt(values[index] - best) + 1e-300) / width
        if (
            index + 1 < count
            and left >= values[index] <= values[index + 1]
            and positions[index + 1] > positions[index]
        ):
            next_width = positions[index + 1] - positions[index]
            left_slope = (values[index] - left) / width
            right_slope = (values[index + 1] - values[index]) / next_width
            curvature = (right_slope - left_slope) / (width + next_width)
            if curvature > 0:
                shift = -(left_slope + curvature * width) / (2 * curvature)
                if curvature * shift**2 > MIN_IMPROVEMENT * (values[index] - best):
                    proposals[0, index] = positions[index] + shift
                    scores[0, index] = values[index] - curvature * shift**2
    selected, selected_count = np.empty(PARABOLIC_STEPS + BISECTION_STEPS), 0
    for slot in range(len(selected)):
        step_type, best_index = int(slot >= PARABOLIC_STEPS), 0
        for index in range(count):
            if scores[step_type, index] < scores[step_type, best_index]:
                best_index = index
        if best_index:
            selected[selected_count] = proposals[step_type, best_index]
            scores[step_type, best_index] = inf
            selected_count += 1
    return selected[:selected_count]
