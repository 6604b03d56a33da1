"""The state that all methods share: bounds, random generators, budget and best point.

A method calls the objective only through `Search.evaluate_points`, which counts every evaluation.
"""

from array import array
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.extending import register_jitable
from numpy.typing import ArrayLike

from foldgauge.errors import InputError
from foldgauge.jit import compile_kernel

TARGET_REACHED = "The target was reached."
BUDGET_EXHAUSTED = "The evaluation budget was exhausted."
# A local search terminates when the range of its recent values falls below this fraction of their
# magnitude (rounding error), or of their distance from the incumbent (it is unlikely to beat it).
RELATIVE_TOLERANCE, INCUMBENT_TOLERANCE = 1e-13, 1e-2


class SearchTerminatedError(Exception):
    """Terminates `search` in the middle of a generation. The message gives the reason."""

    def __init__(self, message: str, search: Search) -> None:
        super().__init__(message)
        self.search = search


@dataclass
class Population:
    """Points of shape (size, D) and their objective values, with NaN replaced by infinity."""

    points: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def select_best(self, count: int) -> Population:
        """Return the `count` best members in ascending order of value."""
        order = np.argsort(self.values, kind="stable")[:count]
        return Population(self.points[order], self.values[order])

    def merge_population(self, other: Population) -> Population:
        """Return the members of this population followed by those of `other`."""
        return Population(
            np.concatenate((self.points, other.points)), np.concatenate((self.values, other.values))
        )


class JitObjective(NamedTuple):
    """A Numba-compiled objective and its extra arguments."""

    function: Dispatcher
    args: tuple[object, ...]


@dataclass
class Search:
    """One run of one method on one objective."""

    objective: Callable[[np.ndarray], ArrayLike]
    vectorized: bool
    lower: np.ndarray
    upper: np.ndarray
    initial_points: np.ndarray
    budget: int
    target_value: float | None
    rng: np.random.Generator
    # Set if a kernel can call the objective, and no callback needs every generation.
    jit_objective: JitObjective | None = None
    max_generations: int | None = None

    def __post_init__(self) -> None:
        self.evaluations = 0
        self.best_point = np.full(self.dimension, np.nan)
        self.best_value = np.nan
        self.history = array("d")  # flattened (evaluations, best value) pairs, one per generation
        # SplitMix state for the kernels: passing `rng` to Numba costs more than a generation.
        self.rng_state = self.rng.integers(2**64, size=1, dtype=np.uint64)

    @property
    def dimension(self) -> int:
        """The number of variables."""
        return len(self.lower)

    @property
    def widths(self) -> np.ndarray:
        """The difference between the upper and lower bound of each variable."""
        return self.upper - self.lower

    @property
    def remaining(self) -> int:
        """The number of evaluations remaining in the budget."""
        return self.budget - self.evaluations

    @property
    def generation(self) -> int:
        """The index of the last recorded generation; 0 for the initial population."""
        return len(self.history) // 2 - 1

    def record_generation(self) -> None:
        """Append the evaluation count and the best value to `history`."""
        self.history.extend((self.evaluations, self.best_value))

    def sample_uniform(self, count: int) -> np.ndarray:
        """Sample `count` points uniformly within the bounds."""
        return self.clip_points(self.rng.uniform(self.lower, self.upper, (count, self.dimension)))

    def clip_points(self, points: np.ndarray) -> np.ndarray:
        """Project `points` onto the bounds."""
        return np.minimum(np.maximum(points, self.lower), self.upper)

    def sample_population(self, size: int) -> Population:
        """Sample and evaluate a population. The first of a run includes `initial_points`."""
        points = self.sample_uniform(size)
        if self.evaluations == 0:
            points[: len(self.initial_points)] = self.initial_points[:size]
        return self.evaluate_population(points)

    def evaluate_population(self, points: np.ndarray) -> Population:
        """Evaluate `points` and pair them with their values."""
        return Population(points, self.evaluate_points(points))

    def evaluate_clipped(self, points: np.ndarray) -> Population:
        """Project `points` onto the bounds, and evaluate them."""
        return self.evaluate_population(self.clip_points(points))

    def evaluate_points(self, points: np.ndarray) -> np.ndarray:
        """Return the objective values, with NaN replaced by infinity.

        Raises SearchTerminatedError when the budget is exhausted or `target_value` is reached.
        """
        remaining = self.remaining
        if remaining == 0:
            raise SearchTerminatedError(BUDGET_EXHAUSTED, self)
        # Copy, because the objective may retain or mutate its argument.
        batch = points[:remaining].copy()
        values = self._call_vectorized(batch) if self.vectorized else self._call_pointwise(batch)
        self.evaluations += len(values)
        best_index, min_value = find_minimum(values)
        if is_improvement(min_value, self.best_value):
            self.best_point, self.best_value = points[best_index].copy(), min_value
        if self.target_value is not None and min_value <= self.target_value:
            raise SearchTerminatedError(TARGET_REACHED, self)
        if remaining < len(points):
            raise SearchTerminatedError(BUDGET_EXHAUSTED, self)
        return values

    def _call_vectorized(self, batch: np.ndarray) -> np.ndarray:
        output = np.asarray(self.objective(batch))
        if output.shape not in ((len(batch),), (len(batch), 1)):
            raise InputError(
                f"A vectorised objective must return one value per row: for shape {batch.shape}, "
                f"it returned shape {output.shape}."
            )
        return _validate_real_values(output)

    def _call_pointwise(self, batch: np.ndarray) -> np.ndarray:
        values = []
        for point in batch:
            value = self.objective(point)
            values.append(value if isinstance(value, float) else _validate_scalar(value))
            if self.target_value is not None and values[-1] <= self.target_value:
                break
        return np.array(values)


def has_converged(change: float, value: float, incumbent: float) -> bool:
    """Return whether a local search should terminate, given the recent `change` in its `value`."""
    return change <= max(RELATIVE_TOLERANCE * abs(value), INCUMBENT_TOLERANCE * (value - incumbent))


def _validate_real_values(output: np.ndarray) -> np.ndarray:
    if output.dtype.kind not in "fiub":
        raise InputError(f"The objective must return real numbers, not {output.flat[0]!r}.")
    return output.astype(np.float64).ravel()


def _validate_scalar(value: ArrayLike) -> float:
    output = np.asarray(value)
    if output.size != 1:
        raise InputError(f"The objective must return one number, not shape {output.shape}.")
    return float(_validate_real_values(output)[0])


@register_jitable
def is_improvement(value: float, best_value: float) -> bool:
    """Return whether `value` is below `best_value`, or `best_value` is NaN."""
    return value < best_value or best_value != best_value


@compile_kernel()
def find_minimum(values: np.ndarray) -> tuple[int, float]:
    """Return the argmin and the minimum (NaN if all are NaN); replace NaN by infinity in place."""
    best_index, min_value = 0, np.nan
    for index in range(len(values)):
        if np.isnan(values[index]):
            values[index] = np.inf
        elif not values[index] >= min_value:
            best_index, min_value = index, values[index]
    return best_index, min_value
