"""Building blocks of the compiled searches: decorators, random sampling and 3-vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable

from foldgauge.jit import compile_kernel
from foldgauge.splitmix import STRIDE, mix_bits

type Vector = tuple[float, float, float]
"""A tuple, because each small array would cost a heap allocation."""

# `_nrt=False` forbids allocation and disables reference counting, which Numba would otherwise do
# for every array in a tuple at each call.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a non-allocating function that Python calls, and cache it on disk."""
    return compile_kernel(nogil=True, **_OPTIONS)(function)


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper into its callers. Inlining makes the lattice search five times as fast."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def create_rng_state(seed: int | np.random.Generator) -> np.ndarray:
    """Return the state of a SplitMix64 generator."""
    return np.random.default_rng(seed).integers(2**63, size=1, dtype=np.uint64)


@inline_kernel
def _sample_32_bits(rng_state: np.ndarray) -> np.int64:
    rng_state[0] += STRIDE
    return np.int64(mix_bits(rng_state[0]) >> np.uint64(32))


@inline_kernel
def sample_integer(rng_state: np.ndarray, count: int) -> int:
    """Return a uniform integer in [0, count), for count < 2³¹."""
    return int((_sample_32_bits(rng_state) * count) >> 32)


@inline_kernel
def sample_uniform(rng_state: np.ndarray) -> float:
    """Return a uniform float in [0, 1)."""
    return float(_sample_32_bits(rng_state) / 2.0**32)


@inline_kernel
def accept_metropolis(rng_state: np.ndarray, energy_change: float, temperature: float) -> bool:
    """Return whether the Metropolis criterion accepts an energy change."""
    return energy_change <= 0 or sample_uniform(rng_state) < np.exp(-energy_change / temperature)


@inline_kernel
def get_vector(points: np.ndarray, index: int) -> Vector:
    """Return a row of an (n, 3) array."""
    return points[index, 0], points[index, 1], points[index, 2]


@inline_kernel
def combine_vectors(a: float, u: Vector, b: float, v: Vector) -> Vector:
    """Return the linear combination a·u + b·v."""
    return a * u[0] + b * v[0], a * u[1] + b * v[1], a * u[2] + b * v[2]


@inline_kernel
def dot(u: Vector, v: Vector) -> float:
    """Return the dot product."""
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@inline_kernel
def cross(u: Vector, v: Vector) -> Vector:
    """Return the cross product."""
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@inline_kernel
def compute_squared_distance(u: Vector, v: Vector) -> float:
    """Return |u − v|²."""
    difference = combine_vectors(1.0, u, -1.0, v)
    return dot(difference, difference)
