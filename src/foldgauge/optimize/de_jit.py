"""Runs DE's generation loop in Numba when the objective is compiled by Numba too.

Python's call overhead dominates a small generation. The kernel evaluates the same points as the
Python loop. It calls the objective through a function pointer, so one cached kernel serves every
objective with the same signature.
"""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import typeof, types
from numba.core.typing import Signature
from numba.extending import is_jitted

from foldgauge.errors import InputError
from foldgauge.jit import compile_kernel
from foldgauge.optimize.operators import RESAMPLE, generate_rand_1_bin_trials, select_survivors
from foldgauge.optimize.search import (
    TARGET_REACHED,
    JitObjective,
    Population,
    Search,
    SearchTerminatedError,
    find_minimum,
    is_improvement,
)

# Python handles SIGINT only between kernel calls, so each call is sized to this duration.
SECONDS_PER_CALL = 0.05
INITIAL_GENERATIONS = 4  # of the first call, which measures the time per generation

_VECTOR, _MATRIX = types.float64[::1], types.float64[:, ::1]


def get_jit_objective(fun: Callable[..., object], args: tuple[object, ...]) -> JitObjective | None:
    """Return None unless `fun` is Numba-compiled and `args` holds only numbers and arrays."""
    if is_jitted(fun) and all(
        isinstance(arg, int | float | np.number | np.ndarray) for arg in args
    ):
        return JitObjective(fun, tuple(args))
    return None


def run_generations(
    search: Search, population: Population, scales: np.ndarray, rates: np.ndarray
) -> None:
    """Run all but the last generation of DE/rand/1/bin, if the objective is compatible.

    The caller's loop runs the last generation, which terminates the search.
    """
    objective = search.jit_objective
    if objective is None or (kernel := _get_kernel(objective, search.vectorized)) is None:
        return
    function, args = objective
    objectives = (function, None) if search.vectorized else (None, function)
    target_value = np.nan if search.target_value is None else search.target_value
    remaining = search.remaining // len(population)
    if search.max_generations is not None:
        remaining = min(remaining, search.max_generations - search.generation - 1)
    count = INITIAL_GENERATIONS
    while remaining > 0:
        history, start_time = np.empty((min(count, remaining), 2)), time.perf_counter()
        completed_count = kernel(
            *objectives,
            args,
            (population.points, population.values, search.best_point),
            (scales[np.newaxis], rates, search.lower, search.upper, RESAMPLE, search.rng_state),
            (search.evaluations, search.best_value, target_value),
            history,
        )
        search.history.frombytes(history[:completed_count].tobytes())
        search.evaluations, search.best_value = int(search.history[-2]), search.history[-1]
        if search.best_value <= target_value:
            raise SearchTerminatedError(TARGET_REACHED, search)
        remaining -= completed_count
        count = 1 + int(
            SECONDS_PER_CALL * completed_count / max(time.perf_counter() - start_time, 1e-6)
        )


def _get_kernel(jit_objective: JitObjective, vectorized: bool) -> Callable[..., int] | None:
    """Return the loop for a compatible overload, which the initial population has compiled."""
    function: Any = jit_objective.function  # mypy binds a Dispatcher attribute as a method.
    argument_types = (_MATRIX if vectorized else _VECTOR, *map(typeof, jit_objective.args))
    for overload in function.overloads.values():
        signature = overload.signature
        if not overload.objectmode and _accepts_arguments(signature, argument_types, vectorized):
            return _compile_loop(signature, argument_types[1:], vectorized)
    return None


def _accepts_arguments(
    signature: Signature, argument_types: tuple[types.Type, ...], vectorized: bool
) -> bool:
    """Return whether `signature` accepts `argument_types` and returns one number per point."""
    output = signature.return_type
    if vectorized:
        output = output.dtype if isinstance(output, types.Array) and output.ndim == 1 else None
    return (
        isinstance(output, types.Float | types.Integer)
        and len(signature.args) == len(argument_types)
        and all(
            declared == actual
            or (isinstance(actual, types.Array) and declared == actual.copy(layout="A"))
            for declared, actual in zip(signature.args, argument_types, strict=True)
        )
    )


@cache
def _compile_loop(
    signature: Signature, args: tuple[types.Type, ...], vectorized: bool
) -> Callable[..., int]:
    pointer = types.FunctionType(signature)
    return _run_loop.compile(  # type: ignore[attr-defined]
        (
            *((pointer, types.none) if vectorized else (types.none, pointer)),
            types.Tuple(args),
            types.Tuple((_MATRIX, _VECTOR, _VECTOR)),
            types.Tuple((_MATRIX, _VECTOR, _VECTOR, _VECTOR, types.int64, types.uint64[::1])),
            types.Tuple((types.int64, types.float64, types.float64)),
            _MATRIX,
        )
    )


@compile_kernel()
def _run_loop(
    batch_objective: Callable[..., np.ndarray] | None,
    point_objective: Callable[..., float] | None,
    args: tuple[object, ...],
    state: tuple[np.ndarray, np.ndarray, np.ndarray],
    settings: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, np.ndarray],
    progress: tuple[int, float, float],
    history: np.ndarray,
) -> int:
    """Run until `history` is full or the target is reached; return the generation count.

    One of the two objectives is None, and Numba prunes its branch.
    """
    points, values, best_point = state
    scales, rates, lower, upper, repair_rule, rng_state = settings
    evaluations, best_value, target_value = progress
    # The objective may mutate its argument, so it receives a copy. The buffer is reused, because
    # the page faults of a new allocation per generation double the time of a large population.
    batch, trial_values = np.empty_like(points), np.empty(len(points))
    for generation in range(len(history)):
        trials = generate_rand_1_bin_trials(
            points, scales, rates, lower, upper, repair_rule, rng_state
        )
        count = len(trials)
        for member in range(count):
            for axis in range(len(best_point)):
                batch[member, axis] = trials[member, axis]
        if batch_objective is not None:
            output = batch_objective(batch, *args)
            if len(output) != count:
                raise InputError("A vectorised objective must return one value per row.")
            for member in range(count):
                trial_values[member] = output[member]
        if point_objective is not None:
            for member in range(len(trials)):
                trial_values[member] = point_objective(batch[member], *args)
                if trial_values[member] <= target_value:
                    count = member + 1
                    break
        evaluations += count
        best_index, min_value = find_minimum(trial_values[:count])
        if is_improvement(min_value, best_value):
            best_value = min_value
            for axis in range(len(best_point)):
                best_point[axis] = trials[best_index, axis]
        history[generation, 0], history[generation, 1] = evaluations, best_value
        if min_value <= target_value:
            return generation + 1
        select_survivors(points, values, trials, trial_values)
    return len(history)
