"""Searches a model's `search` space with Optuna's tree-structured Parzen estimator."""

from collections.abc import Callable
from typing import Any, NamedTuple

from foldgauge.study.params import SearchParams, SearchRange

_STARTUP_TRIALS = 8  # sampled at random


class TrialResult(NamedTuple):
    """The result of one parameter set. A rejected one has a `failure` and no metrics."""

    values: dict[str, Any]
    loss: float | None = None  # of the selection metric, on the validation rows
    metrics: dict[str, float] = {}  # noqa: RUF012
    seconds: float = 0.0
    failure: str | None = None


def run_search(
    search: SearchParams, run_batch: Callable[[list[dict[str, Any]]], list[TrialResult]], seed: int
) -> list[TrialResult]:
    """Return all trials in order. Trial 0 overrides nothing, so the best is never worse than it.

    Proposals depend only on `seed` and earlier losses, so a caching `run_batch` resumes a search.

    >>> search = SearchParams(trials=20, params={"x": {"low": -5.0, "high": 5.0}})
    >>> def run_batch(batch):
    ...     return [TrialResult(values, (values.get("x", 9) - 2) ** 2) for values in batch]
    >>> round(select_best_trial(run_search(search, run_batch, seed=0)).values["x"])
    2
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(n_startup_trials=_STARTUP_TRIALS, seed=seed)
    study = optuna.create_study(sampler=sampler)
    spaces = sorted(search.params.items())  # DVC ignores the order of keys.
    trials = run_batch([{}])
    while (remaining := search.trials - len(trials)) > 0:
        optuna_trials, batch = [], []
        for _ in range(min(search.at_once, remaining)):
            optuna_trials.append(study.ask())
            batch.append(
                {name: _suggest_value(optuna_trials[-1], name, space) for name, space in spaces}
            )
        for optuna_trial, trial in zip(optuna_trials, run_batch(batch), strict=True):
            study.tell(optuna_trial, float("inf") if trial.loss is None else trial.loss)
            trials.append(trial)
    return trials


def select_best_trial(trials: list[TrialResult]) -> TrialResult:
    """Return the first trial with the lowest loss."""
    return min(trials, key=lambda trial: float("inf") if trial.loss is None else trial.loss)


def _suggest_value(optuna_trial: Any, name: str, space: SearchRange | list[Any]) -> Any:
    if isinstance(space, list):  # By index, since Optuna's choices cannot be lists or mappings.
        return space[optuna_trial.suggest_categorical(name, list(range(len(space))))]
    if isinstance(space.low, int) and isinstance(space.high, int):
        return optuna_trial.suggest_int(name, space.low, space.high, log=space.log)
    value = optuna_trial.suggest_float(name, space.low, space.high, log=space.log)
    return min(max(float(f"{value:.4g}"), float(space.low)), float(space.high))  # 4 digits
