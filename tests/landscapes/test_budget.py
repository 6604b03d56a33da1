import itertools
import signal

import pytest

from foldgauge.errors import InputError
from foldgauge.landscapes.budget import Budget, SearchProgress, run_search


def generate_progress(interrupts_at=()):
    for step in itertools.count():
        if step in interrupts_at:
            signal.raise_signal(signal.SIGINT)
        yield SearchProgress(-step, f"state {step}", 10 * step)


@pytest.fixture(autouse=True)
def default_sigint_handler():
    # A shell starts background jobs with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_run_search_returns_best_state_and_total_steps():
    search = [SearchProgress(0, "a", 0), SearchProgress(-2, "b", 5), SearchProgress(-1, "c", 9)]
    outcome = run_search(search, Budget())
    assert (outcome.state, outcome.steps, outcome.stopped_by) == ("b", 9, "finished")
    assert outcome.history == [(0, 0), (5, -2)]


@pytest.mark.parametrize(
    ("budget", "energy", "reason"),
    [(Budget(target=-3, steps=50), -3, "target"), (Budget(target=-9, steps=50), -5, "steps")],
)
def test_run_search_stops_at_first_limit(budget, energy, reason):
    outcome = run_search(generate_progress(), budget)
    assert (outcome.energy, outcome.stopped_by) == (energy, reason)


def test_run_search_stops_infinite_search_at_timeout():
    assert run_search(generate_progress(), Budget(seconds=0.001)).stopped_by == "seconds"


def test_run_search_returns_best_state_and_restores_handler_on_sigint():
    outcome = run_search(generate_progress(interrupts_at={4}), Budget(interruptible=True))
    assert (outcome.state, outcome.stopped_by) == ("state 4", "interrupted")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_run_search_raises_on_sigint_unless_interruptible():
    with pytest.raises(KeyboardInterrupt):
        run_search(generate_progress(interrupts_at={4}), Budget(steps=100))


@pytest.mark.parametrize(
    "limits", [{"seconds": 0}, {"seconds": float("nan")}, {"steps": 0}, {"target": float("nan")}]
)
def test_budget_rejects_invalid_limits(limits):
    with pytest.raises(InputError, match=next(iter(limits))):
        Budget(**limits)


def test_or_steps_adds_limit_only_to_unbounded_budget():
    assert Budget().or_steps(5).steps == 5
    assert Budget(target=-1).or_steps(5).steps > 5
    assert Budget(seconds=1).or_steps(5).steps is None
