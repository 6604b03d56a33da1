"""Validates and converts the arguments of `minimize`."""

import numbers
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds

from foldgauge.errors import InputError

# Coordinates can be squared and summed without overflow.
MAX_ABS_BOUND = 1e150
# All other options are probabilities or fractions, with a maximum of 1.
_OPTION_MAXIMA = {"scale": 2.0, "cognitive": 4.0, "social": 4.0}

type Seed = int | np.random.SeedSequence | np.random.Generator | None


def validate_bounds(bounds: ArrayLike | Bounds) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bounds. Equal bounds fix a variable."""
    if isinstance(bounds, Bounds):
        bounds = np.column_stack((bounds.lb, bounds.ub))
    pairs = _convert_to_floats(bounds)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise InputError("bounds must be one (low, high) pair of numbers for each variable.")
    for index, (low, high) in enumerate(pairs.tolist()):
        if not (abs(low) <= MAX_ABS_BOUND and abs(high) <= MAX_ABS_BOUND):
            raise InputError(
                f"bounds[{index}] is ({low}, {high}): both must be finite, "
                f"within ±{MAX_ABS_BOUND:g}."
            )
        if low > high:
            raise InputError(f"bounds[{index}] is ({low}, {high}): low exceeds high.")
    return pairs[:, 0].copy(), pairs[:, 1].copy()


def validate_x0(x0: ArrayLike | None, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return the initial points, with shape (count, D)."""
    if x0 is None:
        return np.empty((0, len(lower)))
    initial_points = _convert_to_floats(x0)
    if initial_points.ndim not in (1, 2) or initial_points.shape[-1] != len(lower):
        raise InputError(f"x0 must be a point, or rows of points, with {len(lower)} coordinates.")
    if not np.all((lower <= initial_points) & (initial_points <= upper)):
        raise InputError("x0 lies outside the bounds.")
    return np.atleast_2d(initial_points)


def validate_count(name: str, value: object, minimum: int) -> int:
    """Return `value` as an integer of at least `minimum`. Integral floats such as 1e5 are valid."""
    if not (isinstance(value, numbers.Real) and float(value).is_integer() and not value < minimum):
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(float(value))


def validate_target(target: object) -> float | None:
    """Return `target` as a float, or None."""
    if target is not None and not (isinstance(target, numbers.Real) and target == target):
        raise InputError(f"target must be a number, not {target!r}.")
    return None if target is None else float(target)


def create_rng(seed: Seed) -> np.random.Generator:
    """Create the random generator for `seed`."""
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(f"seed must be a non-negative integer, not {seed!r}.") from None


def validate_options(
    method: str, evolve_population: Callable[..., object], options: Mapping[str, float]
) -> dict[str, float]:
    """Return `options` as floats. Each must be a keyword-only parameter of the method."""
    defaults = evolve_population.__kwdefaults__ or {}
    for name, value in options.items():
        if name not in defaults:
            raise InputError(
                f"{method} has no option {name!r}; its options: {', '.join(defaults) or 'none'}."
            )
        maximum = _OPTION_MAXIMA.get(name, 1.0)
        if not (isinstance(value, numbers.Real) and 0 <= float(value) <= maximum):
            raise InputError(
                f"Option {name} must be a number from 0 to {maximum:g}, not {value!r}."
            )
    return {name: float(value) for name, value in options.items()}


def _convert_to_floats(values: ArrayLike) -> np.ndarray:
    try:
        return np.array(values, dtype=np.float64)
    except TypeError, ValueError:
        return np.array(np.nan)  # A scalar, which fails the caller's shape check.
