"""Fits, tunes and scores one entry of `models` on any subset of the rows."""

import time
import zlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from foldgauge.errors import InputError
from foldgauge.evaluation.assess import MetricOptions, build_evaluation_data, compute_all_metrics
from foldgauge.evaluation.custom_metrics import resolve_metric
from foldgauge.evaluation.metrics import (
    EXACT_TOLERANCE,
    METRICS,
    EvaluationData,
    adjust_tolerance,
    compute_metrics,
)
from foldgauge.evaluation.selection import (
    compute_selection_loss,
    require_applicable_metric,
    resolve_selection_metric,
)
from foldgauge.models.build import build_estimator, list_seeds
from foldgauge.models.trained import Point, RowPredictions, TrainedModel, train_model
from foldgauge.records import Record
from foldgauge.study.layout import Study, read_derived_file
from foldgauge.study.params import (
    REFIT_TEST_ROWS,
    REFIT_TRAINING_ROWS,
    EvaluationParams,
    ModelEntry,
)
from foldgauge.study.schema import Schema
from foldgauge.study.tuning import TrialResult, run_search, select_best_trial
from foldgauge.tables.dataset import Dataset, Split

type Selection = dict[str, Any]
"""The `features` that a model gets, and their `weights` or None."""
type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_MIN_ORDINAL_RANGE = 10  # in default tolerances; a narrower ordinal target is scored exactly


class SearchResult(NamedTuple):
    """The best values of a search, its trials, and the metric that ranked them."""

    best_params: dict[str, Any]
    trials: list[TrialResult]
    metric: str | None


class Trainer:
    """Holds everything that a fit needs, so that it can be sent to a Dask worker."""

    def __init__(
        self, study: Study, group: str, name: str, entry: ModelEntry | None = None
    ) -> None:
        """Prepare the entry `models.GROUP.NAME`, or `entry` if it is not in params.yaml."""
        self.params, self.group, self.key = study.params, group, f"models.{group}.{name}"
        self.entry: ModelEntry = entry or getattr(study.params.models, group)[name]
        self.points: list[Point] = [
            row.point for row in study.list_rows() if (row.group, row.entry) == (group, name)
        ] or ["class" if group == "classification" else "mean"]
        self.dataset = read_derived_file(Dataset.load, study.dataset)
        self.data = Record.read(study.cleaning).params["data"]
        split = read_derived_file(Split.load, study.get_split_path())
        schema, evaluation = study.schema, study.params.evaluation
        self.tolerance = _resolve_tolerance(
            schema, self.dataset.y[split.training], evaluation.tolerance
        )
        threshold = 0.5 if schema.is_binary else evaluation.threshold
        self.options = MetricOptions(threshold, schema.lower_is_better, evaluation.metrics)
        # Reject invalid names before any fit.
        require_applicable_metric(
            evaluation.selection_metric,
            is_nominal=schema.is_nominal,
            has_threshold=threshold is not None,
            has_proteins=self.dataset.targets is not None,
        )
        for metric in evaluation.metrics:
            if metric not in METRICS:
                resolve_metric(metric)
        if search := self.entry.search:
            self._build_estimator(self.entry.params)
            values = {
                name: space[0] if isinstance(space, list) else space.low
                for name, space in search.params.items()
            }
            self._build_estimator(self.entry.params | values, "search.params")

    @property
    def fits_in_pairs(self) -> bool:
        """Whether the estimator's short fits should run two at a time, in threads."""
        return getattr(self._build_estimator(self.entry.params), "fits_in_pairs", False)

    def list_random_states(self) -> list[Any]:
        """List the seeds of the estimator and of its nested estimators."""
        return list(list_seeds(self._build_estimator(self.entry.params)).values())

    def fit(
        self,
        rows: np.ndarray,
        selection: Selection,
        overrides: dict[str, Any],
        seed: int | None = None,
    ) -> TrainedModel:
        """Fit to `rows`. `overrides` replace `params`, and `seed` replaces every `random_state`."""
        dataset, features = self.dataset, selection["features"]
        dropped = set(dataset.features) - set(features)
        estimator = self._build_estimator(self.entry.params | overrides, dropped_features=dropped)
        if seed is not None and (seeds := list_seeds(estimator)):
            estimator.set_params(**dict.fromkeys(seeds, seed))
        try:
            model = train_model(
                estimator,
                dataset.select_columns(features)[rows],
                dataset.y[rows],
                features,
                classify=self.group == "classification",
                standardize=self.entry.standardize,
                weights=selection["weights"],
                tolerance=self.tolerance,
                target_name=self.data["target"],
                categories=None if dataset.is_complete_numeric else dataset.categories,
                is_nominal=bool(dataset.classes),
                groups=dataset.groups[rows],
                seed=self.params.seed,
            )
        except (ValueError, TypeError) as error:  # an invalid parameter
            raise InputError(f"{self.key}: {str(error).strip().splitlines()[0]}") from None
        class_names = dataset.classes or None
        return replace(
            model, point=self.points[0], class_names=class_names, source=self.data["source"]
        )

    def predict(self, model: TrainedModel, rows: np.ndarray) -> RowPredictions:
        """Predict `rows`, with class probabilities if a metric needs them."""
        needs_probabilities = self.options.threshold is not None or bool(self.dataset.classes)
        prediction = model.predict(
            self.dataset.select_columns(model.features)[rows], needs_probabilities
        )
        if not np.isfinite(prediction.values).all():
            raise InputError(f"{self.key} predicts values that are not finite")
        return prediction

    def evaluate_rows(
        self, model: TrainedModel, rows: np.ndarray, prediction: RowPredictions | None = None
    ) -> dict[Point, EvaluationData]:
        """Return the evaluation data of `rows` for each of the entry's point estimates."""
        prediction, y = prediction or self.predict(model, rows), self.dataset.y[rows]
        protein_ids = None if self.dataset.targets is None else self.dataset.targets[rows]
        return {
            point: build_evaluation_data(
                replace(model, point=point), prediction, y, self.options, protein_ids
            )
            for point in self.points
        }

    def score(
        self, split: Split, selection: Selection, overrides: dict[str, Any]
    ) -> dict[Point, dict[str, float]]:
        """Fit to the split's training rows, and return the metrics on its test rows."""
        results = self.evaluate_rows(self.fit(split.training, selection, overrides), split.test)
        return {point: compute_all_metrics(data, self.options) for point, data in results.items()}

    def tune(self, split: Split, selection: Selection, mapper: Mapper = map) -> SearchResult:
        """Run the entry's `search` without test rows, optimising `evaluation.selection_metric`."""
        if not self.entry.search:
            return SearchResult({}, [], None)
        metric: str | None = None  # resolved by the first trials that could be fitted

        def run_batch(batch: list[dict[str, Any]]) -> list[TrialResult]:
            nonlocal metric
            jobs = [(split.fitting, split.validation, selection, values) for values in batch]
            trials = [TrialResult(*result) for result in mapper(partial(_run_trial, self), jobs)]
            if not (scores := [trial.metrics for trial in trials if not trial.failure]):
                return trials
            requested = self.params.evaluation.selection_metric
            metric = metric or resolve_selection_metric(scores, requested, prefix="")
            return [
                trial._replace(loss=compute_selection_loss(trial.metrics, metric, prefix=""))
                for trial in trials
            ]

        trials = run_search(self.entry.search, run_batch, self.params.seed)
        if all(trial.failure for trial in trials[1:]):
            raise InputError(f"{trials[1].failure}; no trial of its search could be fitted")
        best = select_best_trial([trial for trial in trials if not trial.failure])
        return SearchResult(best.values, trials, metric)

    def _build_estimator(
        self,
        params: dict[str, Any],
        section: str = "params",
        dropped_features: Collection[str] = (),
    ) -> BaseEstimator:
        try:
            estimator = build_estimator(
                self.entry.estimator, params, self.params.seed, dropped_features
            )
            if self.group == "both" and not hasattr(estimator, "predict_distribution"):
                raise InputError("an estimator for both tasks needs predict_distribution")
            if (is_regressor if self.group == "classification" else is_classifier)(estimator):
                raise InputError(f"{self.entry.estimator} is an estimator for the other task")
        except (ValueError, TypeError) as error:
            cause = str(error).strip().splitlines()[0].replace("key params.", f"key {section}.")
            raise InputError(f"{self.key}: {cause}") from None
        return estimator


def _resolve_tolerance(schema: Schema, y: np.ndarray, tolerance: float) -> float:
    """Return `tolerance`, unless it would count nearly every prediction of `y` as accurate."""
    is_default = tolerance == EvaluationParams().tolerance  # in Å, and not meant for ratings
    is_narrow = schema.target_type == "ordinal" and np.ptp(y) < _MIN_ORDINAL_RANGE * tolerance
    if schema.is_nominal or (is_default and is_narrow):
        return EXACT_TOLERANCE
    return adjust_tolerance(y, tolerance)


def _run_trial(
    trainer: Trainer, job: tuple[np.ndarray, np.ndarray, Selection, dict[str, Any]]
) -> TrialResult:
    fitting, validation, selection, values = job
    start_time = time.perf_counter()
    try:
        results = trainer.evaluate_rows(trainer.fit(fitting, selection, values), validation)
    except InputError as error:
        return TrialResult(values, failure=str(error))
    metrics = compute_all_metrics(results[trainer.points[0]], trainer.options)
    return TrialResult(values, metrics=metrics, seconds=time.perf_counter() - start_time)


type RefitJob = tuple[Split, Selection, dict[str, Any], int]
"""The study's split, the features, the tuned values, and a seed."""


def draw_refit_seeds(trainer: Trainer) -> list[int]:
    """Draw `evaluation.seeds` seeds, or none if the estimator has no `random_state`.

    They derive from its own seeds, so entries that differ only in those get independent estimates.
    """
    if not (states := trainer.list_random_states()):
        return []
    rng = np.random.default_rng(zlib.crc32(repr(states).encode()))
    return rng.integers(2**31 - 1, size=trainer.params.evaluation.n_refits).tolist()


def score_refit(trainer: Trainer, job: RefitJob) -> dict[Point, dict[str, float]]:
    """Refit with another seed on a fixed sample, and return each point estimate's metrics."""
    split, selection, best_params, seed = job
    rng = np.random.default_rng(trainer.params.seed)
    training = _sample_rows(split.training, REFIT_TRAINING_ROWS, rng)
    test = _sample_rows(split.test, REFIT_TEST_ROWS, rng)
    try:
        results = trainer.evaluate_rows(trainer.fit(training, selection, best_params, seed), test)
    except InputError:  # An estimator may need more rows, or more of a rare class.
        results = trainer.evaluate_rows(
            trainer.fit(split.training, selection, best_params, seed), test
        )
    return {point: compute_metrics(data) for point, data in results.items()}


def _sample_rows(rows: np.ndarray, max_rows: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= max_rows else np.sort(rng.choice(rows, max_rows, replace=False))
