"""Local minimisation by L-BFGS (Liu & Nocedal 1989), with a capped step and backtracking."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldgauge.errors import InputError
from foldgauge.jit import compile_kernel
from foldgauge.landscapes.budget import StopCondition, never_stop
from foldgauge.landscapes.clusters.potentials import (
    Potential,
    PotentialName,
    allocate_pair_table,
    evaluate_potential,
    get_potential,
    to_axes,
    vectorized_kernel,
)

HISTORY_SIZE = 6  # stored pairs of step and gradient change
MAX_DISPLACEMENT = 0.25  # per coordinate and step, in bond lengths
FORCE_TOLERANCE = 1e-5  # largest gradient component, times the bond length
# Below this force, further descent rarely lowers the energy by more than this margin (eV or ε).
EARLY_STOP_FORCE, EARLY_STOP_MARGIN = 1e-2, 1e-2
MAX_ITERATIONS, MAX_BACKTRACKS = 5000, 12
PAIR_VISITS_PER_BATCH = 2 * 10**7  # between timeout checks; about 50 ms


class Cluster(NamedTuple):
    """Atom positions and their energy, in Å and eV or in σ and ε."""

    energy: float
    positions: np.ndarray
    """Shape (atoms, 3)."""


def relax(positions: NDArray[np.float64], potential: PotentialName) -> Cluster:
    """Minimise the energy of a cluster locally, by L-BFGS.

    Parameters
    ----------
    positions : ndarray of shape (atoms, 3)
        Initial coordinates in Å, or in σ for `lennard-jones`.
    potential : {"sutton-chen", "gupta", "lennard-jones"}
        The first two model nickel.

    Returns
    -------
    Cluster
        The `energy` and `positions` of the local minimum.

    Raises
    ------
    InputError
        If `positions` is malformed or has coincident atoms, or `potential` is unknown.

    Examples
    --------
    >>> round(relax(np.eye(3), "lennard-jones").energy, 6)  # three bonds of −1 ε
    -3.0
    """
    if len(np.unique(to_axes(positions), axis=1).T) < len(positions):
        raise InputError("two atoms have the same position, so the force between them is undefined")
    return minimize_locally(get_potential(potential), positions)[0]


def minimize_locally(
    potential: Potential,
    positions: np.ndarray,
    upper_bound: float = np.inf,
    should_stop: StopCondition = never_stop,
) -> tuple[Cluster, bool]:
    """Run L-BFGS, ending early if it is converging to an energy above `upper_bound`.

    The second result is False if `should_stop` aborted the minimisation.
    """
    axes = to_axes(positions)
    memory, curvatures = np.empty((2, HISTORY_SIZE, axes.size)), np.empty(HISTORY_SIZE)
    stored_count = 0
    batch_size = 1 + 2 * PAIR_VISITS_PER_BATCH // len(positions) ** 2
    for iteration in range(0, MAX_ITERATIONS, batch_size):
        count = min(batch_size, MAX_ITERATIONS - iteration)
        energy, stored_count, completed = _run_lbfgs(
            potential, axes, upper_bound, count, memory, curvatures, stored_count
        )
        if completed:
            break
        if should_stop():
            return Cluster(energy, axes.T), False
    return Cluster(energy, axes.T), True


def align_principal_axes(positions: np.ndarray) -> np.ndarray:
    """Centre the cluster and rotate its principal axes onto x, y and z, longest first."""
    centred = positions - positions.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    return centred @ (directions * np.sign(np.linalg.det(directions)))  # a proper rotation


@compile_kernel(error_model="numpy")
def _run_lbfgs(
    potential: Potential,
    axes: np.ndarray,
    upper_bound: float,
    count: int,
    memory: np.ndarray,
    curvatures: np.ndarray,
    stored_count: int,
) -> tuple[float, int, bool]:
    """Take up to `count` steps in place, and return the energy, `stored_count` and completion.

    `memory` is a ring buffer of the latest steps and gradient changes, and `curvatures` holds their
    dot products.
    """
    table, gradient_axes = allocate_pair_table(axes.shape[1]), np.empty(axes.shape)
    point, gradient = axes.ravel(), gradient_axes.ravel()
    steps, changes = memory[0], memory[1]
    direction, weights = np.empty(len(point)), np.empty(HISTORY_SIZE)
    energy = evaluate_potential(potential, axes, gradient_axes, table)
    for _ in range(count):
        force = _compute_max_norm(gradient) * potential.bond
        exceeds_bound = force < EARLY_STOP_FORCE and energy > upper_bound + EARLY_STOP_MARGIN
        if not force > FORCE_TOLERANCE or exceeds_bound:
            return energy, stored_count, True
        _assign_scaled(direction, -1.0, gradient)
        _apply_inverse_hessian(direction, steps, changes, curvatures, weights, stored_count)
        slot = stored_count % HISTORY_SIZE
        step, change = steps[slot], changes[slot]
        step_size = min(1.0, MAX_DISPLACEMENT * potential.bond / _compute_max_norm(direction))
        _assign_scaled(step, step_size, direction)
        _assign_scaled(change, -1.0, gradient)
        energy, decreased = _run_line_search(
            potential, axes, point, gradient_axes, table, step, energy
        )
        if not decreased and stored_count == 0:
            return energy, stored_count, True
        _add_scaled(change, 1.0, gradient)
        curvatures[slot] = _compute_dot(step, change)
        # Non-positive curvature invalidates the Hessian approximation, so reset it.
        stored_count = stored_count + 1 if decreased and curvatures[slot] > 0 else 0
    return energy, stored_count, False


@vectorized_kernel
def _apply_inverse_hessian(
    direction: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    curvatures: np.ndarray,
    weights: np.ndarray,
    stored_count: int,
) -> None:
    """Multiply `direction` by the approximate inverse Hessian, using the two-loop recursion."""
    if stored_count == 0:
        return
    oldest, newest = max(0, stored_count - HISTORY_SIZE), (stored_count - 1) % HISTORY_SIZE
    for index in range(stored_count - 1, oldest - 1, -1):
        slot = index % HISTORY_SIZE
        weights[slot] = _compute_dot(steps[slot], direction) / curvatures[slot]
        _add_scaled(direction, -weights[slot], changes[slot])
    scale = curvatures[newest] / _compute_dot(changes[newest], changes[newest])
    _assign_scaled(direction, scale, direction)
    for index in range(oldest, stored_count):
        slot = index % HISTORY_SIZE
        correction = weights[slot] - _compute_dot(changes[slot], direction) / curvatures[slot]
        _add_scaled(direction, correction, steps[slot])


@compile_kernel()
def _run_line_search(
    potential: Potential,
    axes: np.ndarray,
    point: np.ndarray,
    gradient: np.ndarray,
    table: np.ndarray,
    step: np.ndarray,
    energy: float,
) -> tuple[float, bool]:
    """Apply `step`, shrinking it in place, and return the new energy and whether it decreased.

    `point` is a flat view of `axes`.
    """
    _add_scaled(point, 1.0, step)
    for _ in range(MAX_BACKTRACKS):
        new_energy = evaluate_potential(potential, axes, gradient, table)
        if new_energy < energy:
            return new_energy, True
        _add_scaled(point, -0.75, step)
        _assign_scaled(step, 0.25, step)
    _add_scaled(point, -1.0, step)
    return evaluate_potential(potential, axes, gradient, table), False


@vectorized_kernel
def _compute_dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@vectorized_kernel
def _add_scaled(destination: np.ndarray, factor: float, source: np.ndarray) -> None:
    for index in range(len(destination)):
        destination[index] += factor * source[index]


@vectorized_kernel
def _assign_scaled(destination: np.ndarray, factor: float, source: np.ndarray) -> None:
    for index in range(len(destination)):
        destination[index] = factor * source[index]


@vectorized_kernel
def _compute_max_norm(vector: np.ndarray) -> float:
    max_norm = 0.0
    for index in range(len(vector)):
        max_norm = max(max_norm, abs(vector[index]))
    return max_norm
