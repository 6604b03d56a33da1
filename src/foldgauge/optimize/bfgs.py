"""Local quasi-Newton descent with finite-difference gradients.

BFGS as in Nocedal & Wright, "Numerical Optimization" (2006), section 6.1. SciPy's implementation
can neither yield after each step nor evaluate a gradient as one batch. Lengths are relative to the
widths of the bounds.
"""

from collections import deque
from collections.abc import Iterator
from math import inf

import numpy as np

from foldgauge.optimize.search import Population, Search, has_converged

FINITE_DIFFERENCE_STEP = 1e-8  # about the square root of machine epsilon
INITIAL_STEP = 0.1
STEP_FACTORS = np.array([1 / 3, 1, 3])  # evaluated as one batch
MAX_RESCALINGS = 6  # per line search
CONVERGENCE_WINDOW = 3  # steps
MAX_DIMENSION = 2_000  # The gradient's batch and the Hessian then take 32 MB each.


def run_descent(search: Search, start: Population, incumbent: float = inf) -> Iterator[Population]:
    """Descend from `start` until convergence, or until the value `incumbent` is unreachable."""
    point, value = start.points[0], start.values.item(0)
    recent_values = deque([value], maxlen=CONVERGENCE_WINDOW + 1)
    inverse_hessian, previous = None, None
    while abs(value) < inf:
        gradient = _estimate_gradient(search, point, value)
        if previous is not None:
            step = (point - previous[0]) / search.widths
            inverse_hessian = _update_inverse_hessian(inverse_hessian, step, gradient, previous[1])
        direction = _compute_direction(search, point, gradient, inverse_hessian)
        if not (np.isfinite(direction).all() and direction.any()):
            return
        candidates = _search_step_length(search, point, value, direction)
        yield candidates
        best_index = candidates.values.argmin()
        if not candidates.values[best_index] < value:
            return
        previous = point, gradient
        point, value = candidates.points[best_index], candidates.values.item(best_index)
        recent_values.append(value)
        improvement = recent_values[0] - value
        if len(recent_values) > CONVERGENCE_WINDOW and has_converged(improvement, value, incumbent):
            return


def _estimate_gradient(search: Search, point: np.ndarray, value: float) -> np.ndarray:
    # Bounds far wider than the point's magnitude do not indicate the variable's scale.
    scales = np.minimum(search.widths, 10 * np.maximum(abs(point), 1))
    offsets = np.maximum(FINITE_DIFFERENCE_STEP * scales, np.spacing(abs(point)))
    offsets = np.where(point + offsets > search.upper, -offsets, offsets)
    probes = search.clip_points(point + np.diag(offsets))
    values = search.evaluate_points(probes)
    with np.errstate(all="ignore"):
        return (values - value) * (search.widths / (probes.diagonal() - point))


@np.errstate(all="ignore")
def _update_inverse_hessian(
    inverse_hessian: np.ndarray | None, step: np.ndarray, gradient: np.ndarray, previous: np.ndarray
) -> np.ndarray | None:
    """Apply the BFGS update, given the `previous` gradient. None is an uninitialised matrix."""
    change = np.where(step == 0, 0, gradient - previous)
    curvature = step @ change
    if not curvature > 0:
        return inverse_hessian
    if inverse_hessian is None:
        inverse_hessian = np.eye(len(step)) * (curvature / (change @ change))
    scaled_change = inverse_hessian @ change / curvature
    half = np.outer(step, (1 + change @ scaled_change) / (2 * curvature) * step - scaled_change)
    return inverse_hessian + half + half.T


@np.errstate(all="ignore")
def _compute_direction(
    search: Search, point: np.ndarray, gradient: np.ndarray, inverse_hessian: np.ndarray | None
) -> np.ndarray:
    """Return the descent step, with zeros for variables at an active bound."""
    is_free = np.where(gradient > 0, point > search.lower, point < search.upper)
    projected_gradient = is_free * gradient
    if inverse_hessian is None:
        return -INITIAL_STEP * projected_gradient / abs(projected_gradient).max() * search.widths
    step = is_free * (inverse_hessian @ projected_gradient)
    return -step / max(1, abs(step).max()) * search.widths


def _search_step_length(
    search: Search, point: np.ndarray, value: float, direction: np.ndarray
) -> Population:
    """Evaluate step lengths; shrink them while none improves, grow while the longest is best."""

    def evaluate_lengths(lengths: np.ndarray) -> Population:
        return search.evaluate_clipped(point + lengths[:, np.newaxis] * direction)

    lengths, candidates = STEP_FACTORS, evaluate_lengths(STEP_FACTORS)
    for _ in range(MAX_RESCALINGS):
        if not candidates.values.min() < value:
            lengths = lengths * STEP_FACTORS[0] ** len(STEP_FACTORS)
        elif lengths[0] >= STEP_FACTORS[0] and candidates.values.argmin() == len(candidates) - 1:
            lengths = lengths / STEP_FACTORS[0] ** len(STEP_FACTORS)
        else:
            break
        candidates = candidates.merge_population(evaluate_lengths(lengths))
    return candidates
