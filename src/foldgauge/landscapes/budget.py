"""Stopping criteria and the driver loop that all searches share.

A search is a generator that yields a `SearchProgress` after each batch of steps (tens of
milliseconds). It may be infinite: `run_search` tracks the best state and decides when to stop.
Batches are sized in steps, never in seconds, so a seed determines the trajectory. A search whose
single step can be slow also polls a `StopCondition`.
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Literal

from foldgauge.errors import InputError

type StopCondition = Callable[[], bool]
"""Returns whether to abort. Once it has returned True, it always does."""
type StopReason = Literal["target", "steps", "seconds", "interrupted", "finished"]
_STOP_SUFFIXES = {
    "target": " (target reached)",
    "steps": " (step limit reached)",
    "seconds": " (time limit reached)",
    "interrupted": " (interrupted)",
    "finished": "",
}
TARGET_STEP_MULTIPLIER = 20
"""Scales the default step limit of a budget whose only limit is a possibly unreachable target."""


@dataclass(frozen=True)
class Budget:
    """Limits of a search, which stops at the first one that it reaches. None sets no limit.

    Parameters
    ----------
    seconds : float, optional
        Wall time, excluding compilation.
    steps : int, optional
        Step count, in the search's own unit. Unlike `seconds`, it is reproducible.
    target : float, optional
        Energy at or below which to stop, in the problem's unit.
    interruptible : bool
        Whether Ctrl-C returns the best state so far instead of raising KeyboardInterrupt.

    Raises
    ------
    InputError
        If `seconds` or `steps` is not positive, or `target` is NaN.

    Examples
    --------
    >>> Budget(seconds=10, target=-173.9).steps is None
    True
    """

    seconds: float | None = None
    steps: int | None = None
    target: float | None = None
    # False by default, so that an experiment never records a truncated run as complete.
    interruptible: bool = False

    def __post_init__(self) -> None:
        if self.seconds is not None and not self.seconds > 0:
            raise InputError(f"seconds must be positive, got {self.seconds:g}")
        if self.steps is not None and self.steps < 1:
            raise InputError(f"steps must be at least 1, got {self.steps}")
        if self.target is not None and math.isnan(self.target):
            raise InputError("target must be a number, got nan")

    def or_steps(self, usual: int) -> Budget:
        """Return this budget with a limit of `usual` steps (20× with a target) if it has none."""
        if self.seconds is not None or self.steps is not None:
            return self
        return replace(self, steps=usual if self.target is None else TARGET_STEP_MULTIPLIER * usual)


@dataclass(frozen=True)
class SearchProgress[State]:
    """A snapshot of a search: a state that it won't mutate, and the cumulative step count."""

    energy: float
    state: State
    steps: int


@dataclass(frozen=True)
class Outcome[State]:
    """The result of a search: its best `state` and `energy`, and its total `steps` and `seconds`.

    `stopped_by` is `target`, `steps`, `seconds`, `interrupted` or `finished`. `history` holds
    (steps, energy) at each improvement.
    """

    energy: float
    state: State
    steps: int
    seconds: float
    stopped_by: StopReason
    history: list[tuple[int, float]]

    def summary(self, target: float | None) -> str:
        """Return one line with the step count, the elapsed time and the stop reason."""
        line = f"{self.steps:,} steps in {self.seconds:.2f} s{_STOP_SUFFIXES[self.stopped_by]}."
        if target is not None and self.energy > target:
            line += " The target was not reached."
        return line


def never_stop() -> bool:
    """Return False: the `StopCondition` of a search without a time limit."""
    return False


class SearchTimer:
    """Tracks the time since its creation against the budget's time limit and Ctrl-C."""

    def __init__(self, budget: Budget, interrupted: threading.Event) -> None:
        self.time_limit, self.interrupted = budget.seconds or math.inf, interrupted
        self.start_time = time.perf_counter()

    def get_elapsed_seconds(self) -> float:
        """Return the seconds since the timer was created."""
        return time.perf_counter() - self.start_time

    def is_expired(self, fraction: float = 1.0) -> bool:
        """Return whether `fraction` of the time limit has elapsed or Ctrl-C was pressed."""
        return self.interrupted.is_set() or self.get_elapsed_seconds() >= fraction * self.time_limit


@contextmanager
def start_timer(budget: Budget) -> Generator[SearchTimer]:
    """Start the timer of a search. Compile its kernels first."""
    with _defer_interrupt(budget.interruptible) as interrupted:
        yield SearchTimer(budget, interrupted)


def run_search[State](
    search: Iterable[SearchProgress[State]], budget: Budget, timer: SearchTimer | None = None
) -> Outcome[State]:
    """Consume `search` until it ends or reaches a limit of `budget`, and return its best state.

    Pass `timer` if the search polls it. Otherwise a timer starts after the first yield, before
    which the search should compile its kernels by calling them for zero steps.
    """
    batches = iter(search)
    best = latest = next(batches)
    history = [(best.steps, best.energy)]
    with nullcontext(timer) if timer else start_timer(budget) as active_timer:
        while True:
            seconds = active_timer.get_elapsed_seconds()
            reason = _find_stop_reason(budget, best.energy, latest.steps, seconds)
            if reason is None and active_timer.interrupted.is_set():
                reason = "interrupted"
            if reason is not None or (progress := next(batches, None)) is None:
                break
            latest = progress
            if latest.energy < best.energy:
                best = latest
                history.append((best.steps, best.energy))
    return Outcome(best.energy, best.state, latest.steps, seconds, reason or "finished", history)


def _find_stop_reason(
    budget: Budget, energy: float, steps: int, seconds: float
) -> StopReason | None:
    if budget.target is not None and energy <= budget.target:
        return "target"
    if budget.steps is not None and steps >= budget.steps:
        return "steps"
    if budget.seconds is not None and seconds >= budget.seconds:
        return "seconds"
    return None


@contextmanager
def _defer_interrupt(enabled: bool) -> Generator[threading.Event]:
    """Convert the first SIGINT into an event; a second one raises KeyboardInterrupt.

    Catching KeyboardInterrupt is unreliable: a Numba call can re-raise it as SystemError.
    """
    interrupted = threading.Event()
    if not enabled or threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def handle_interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous_handler)
