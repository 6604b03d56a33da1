"""The results of a finished study, loaded for the report."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from foldgauge.evaluation.comparisons import PairedDifference, compare_over_folds, compare_with_best
from foldgauge.evaluation.metrics import EvaluationData, compute_bootstrap_intervals
from foldgauge.evaluation.selection import resolve_selection_metric, select_best
from foldgauge.models.trained import is_rmsd
from foldgauge.records import Record
from foldgauge.study.layout import Study, read_derived_file
from foldgauge.study.report import tables
from foldgauge.study.report.error_metrics import (
    ERROR_NAMES,
    SEED_ERROR_KEYS,
    ErrorMetric,
    choose_format,
    compute_mean_interval,
    compute_row_losses,
    get_error,
)
from foldgauge.tables.dataset import Dataset, Split

_KNOWN_PROTEINS = "new decoys of proteins that the model has seen"
_DECOY_SCOPES = {
    "grouped": f"{_KNOWN_PROTEINS}; decoys that share a backbone stay on one side of the split",
    "random": f"{_KNOWN_PROTEINS}, some of them near copies of training rows",
    "tabarena": f"{_KNOWN_PROTEINS}, some of them exact copies of training rows",
    "clusters": "new proteins, approximately. Whole clusters of "
    "rows are held out, but one protein can span several, so errors on new proteins will be larger",
}
_TABLE_SCOPES = {
    "grouped": "new rows like the training rows; related rows stay on one side of the split",
    "random": "new rows like the training rows, with no related rows kept together",
    "tabarena": "new rows like the training rows, including any exact copies of them",
    "clusters": "rows unlike the training rows: whole clusters of similar rows are held out",
}
_LABEL_METRICS = ("accuracy", "balanced_accuracy", "macro_f1")  # They ignore probabilities.


def _load_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as archive:
        return dict(archive)


class StudyResults:
    """A study's records, test predictions and comparisons. `models` is sorted by test error."""

    def __init__(self, study: Study) -> None:
        self.study, self.records = study, study.read_records()
        self.dataset = read_derived_file(Dataset.load, study.dataset)
        self.split = read_derived_file(Split.load, study.get_split_path())
        (self.data,) = self.filter_records("data")
        self.source, self.target = (self.data.params["data"][key] for key in ("source", "target"))
        self.protocol = self.data.params["split"]["protocol"]
        self.schema, self.classes = study.schema, self.dataset.classes
        self.unit = "Å" if is_rmsd(self.target) and not self.classes else ""
        self.is_integer = not (self.dataset.y % 1).any()
        self.folds = study.params.evaluation.folds or 0
        self.predictions = {
            row.name: read_derived_file(_load_arrays, study.get_predictions_path(row))
            for row in study.list_rows()
        }
        self.models = self.filter_records("model")
        self.selection_metric = resolve_selection_metric(
            (record.metrics for record in self.models), study.params.evaluation.selection_metric
        )
        self.error_metrics = self._list_error_metrics()
        self.models.sort(key=lambda r: [get_error(r.metrics, name) for name in self.error_metrics])
        self.intervals = {record.name: self._compute_intervals(record) for record in self.models}
        self.refits = max(len(record.details.get("seed_errors", [])) for record in self.models)
        self.board = tables.build_leaderboard(self.models, self.intervals, self.selection_metric)
        self.protocols = tables.build_protocol_table(self.models)
        self.by_task = {
            task: [record for record in self.models if record.params["task"] == task]
            for task in self.board["task"].unique()
        }

    def _list_error_metrics(self) -> list[ErrorMetric]:
        """List the errors that models are compared by. The first one ranks them."""
        if not self.classes:
            return ["rmse"]
        if not any("probabilities" in arrays for arrays in self.predictions.values()):
            return ["wrong"]
        by_labels = self.selection_metric in _LABEL_METRICS
        return ["wrong", "log_loss"] if by_labels else ["log_loss", "wrong"]

    def _compute_intervals(self, record: Record) -> dict[str, float]:
        task, params = record.params["task"], self.study.params
        y_true, predictions = self.get_y_true(task), self.predictions[record.name]
        is_binned = task == "classification" and not self.is_integer
        data = EvaluationData(
            y_true,
            predictions["predicted"],
            record.params["evaluation"]["tolerance"],
            by_class=task == "classification",
            class_names=self.classes,
            y_continuous=self.get_y_true("regression") if is_binned else None,
        )
        options = self.split.test_blocks, params.evaluation.bootstrap, params.seed
        intervals = compute_bootstrap_intervals(data, *options)
        if "probabilities" in predictions:
            low, high = compute_mean_interval(
                compute_row_losses("log_loss", y_true, predictions), *options
            )
            intervals |= {"log_loss_low": low, "log_loss_high": high}
        return intervals

    def filter_records(self, kind: str) -> list[Record]:
        """Return the records of one `kind`."""
        return [record for record in self.records if record.kind == kind]

    def select_best(self, task: str) -> Record:
        """Select among the task's models by validation score, like `Study.find_best_row`."""
        records = {record.name: record for record in self.by_task[task]}
        names = (row.name for row in self.study.list_rows() if row.name in records)
        scores = {name: records[name].metrics for name in names}
        return records[select_best(scores, self.study.params.evaluation.selection_metric)]

    def list_scored_models(self, task: str, metric: ErrorMetric) -> list[Record]:
        """List the task's models that have `metric`. Log loss needs probabilities."""
        return [
            record
            for record in self.by_task[task]
            if metric != "log_loss" or "probabilities" in self.predictions[record.name]
        ]

    def list_compared_metrics(self, task: str) -> list[ErrorMetric]:
        """List the `error_metrics` that the task's best model has."""
        best = self.select_best(task)
        return [name for name in self.error_metrics if best in self.list_scored_models(task, name)]

    def get_error_interval(self, record: Record, metric: ErrorMetric) -> tuple[float, float, float]:
        """Return a model's test error, and the bounds of its 95% interval."""
        bounds = self.intervals[record.name]
        if metric == "wrong":
            low, high = 100 - bounds["accuracy_high"], 100 - bounds["accuracy_low"]
        else:
            low, high = bounds[f"{metric}_low"], bounds[f"{metric}_high"]
        return get_error(record.metrics, metric), low, high

    def describe_protocol(self, protocol: str) -> str:
        """Describe the population that a result under `protocol` applies to."""
        group = self.schema.group
        if protocol == "grouped" and group == "homology_group" and self.from_structures:
            return "new proteins: targets that share over a tenth of their 5-mers stay together"
        if protocol == "grouped" and group:
            return f"values of {group} that the model has never seen"
        if protocol == "grouped" and len(np.unique(self.dataset.groups)) == len(self.dataset.y):
            return "new rows like the training rows; without data.group, no rows are kept together"
        if protocol == "clusters" and group:
            return f"{_TABLE_SCOPES[protocol]}, and each value of {group} stays on one side"
        return (_DECOY_SCOPES if self.has_decoys else _TABLE_SCOPES)[protocol]

    @property
    def has_decoys(self) -> bool:
        """Whether the rows are decoys, and the target is their RMSD."""
        return bool(self.unit)

    @property
    def from_structures(self) -> bool:
        """Whether the table was built from structures."""
        return bool(self.data.details.get("from_structures"))

    def get_error_label(self, task: str, metric: str | None = None) -> str:
        """Return the name and unit of an error, by default the RMSE or the error rate."""
        metric = metric or ("wrong" if self.classes else "rmse")
        name = ERROR_NAMES[metric]
        unit = "%" if metric == "wrong" else self.get_error_unit(task, metric)
        return ", ".join(filter(None, [name[0].upper() + name[1:], unit]))

    def get_error_unit(self, task: str, metric: str = "rmse") -> str:
        """Return the unit of an error's differences, or '' if it has none."""
        if metric != "rmse":
            return "percentage points" if metric == "wrong" else ""
        is_binned = task == "classification" and not self.is_integer
        return "classes" if is_binned else self.unit or f"units of {self.target}"

    def get_error_format(self, task: str, metric: ErrorMetric = "rmse") -> str:
        """Return the format spec that suits the size of the task's errors."""
        if metric == "wrong":
            return "z.1f"
        errors = [get_error(r.metrics, metric) for r in self.list_scored_models(task, metric)]
        return choose_format(max(min(errors), float(np.median(errors)) / 100))

    def describe_tolerance(self) -> str:
        """Describe the predictions that count towards the accuracy."""
        tolerance = self.models[0].params["evaluation"]["tolerance"]
        if self.classes:
            return "in the correct class"
        if tolerance < 0.5 and self.is_integer:
            return "correct after rounding"
        return f"within ±{tolerance:,g} {self.unit}".strip()

    def get_y_true(self, task: str) -> np.ndarray:
        """Return the true values or classes of the test rows."""
        y = self.dataset.y[self.split.test]
        return y if task == "regression" else np.floor(y)

    def compute_baseline_losses(self, task: str, metric: ErrorMetric) -> np.ndarray:
        """Compute the test losses of the training mean, majority class or class frequencies."""
        y_train, y_true = self.dataset.y[self.split.training], self.get_y_true(task)
        predictions = {}
        if self.classes:
            frequencies = np.bincount(y_train.astype(int), minlength=len(self.classes))
            predictions["probabilities"] = np.tile(frequencies / len(y_train), (len(y_true), 1))
            constant = float(frequencies.argmax())
        else:
            constant = y_train.mean() if task == "regression" else np.floor(y_train).mean().round()
        predictions["predicted"] = np.full(len(y_true), constant)
        return compute_row_losses(metric, y_true, predictions)

    def compute_baseline_error(self, task: str, metric: ErrorMetric) -> float:
        """Compute the test error of a constant prediction."""
        mean = self.compute_baseline_losses(task, metric).mean()
        return float(np.sqrt(mean) if metric == "rmse" else mean)

    def beats_baseline(self, record: Record, metric: ErrorMetric) -> bool:
        """Return whether a model's test error is significantly below a constant prediction's."""
        task = record.params["task"]
        losses = {
            "model": compute_row_losses(
                metric, self.get_y_true(task), self.predictions[record.name]
            ),
            "baseline": self.compute_baseline_losses(task, metric),
        }
        (pair,) = self._compare_losses(losses, "baseline", metric, {})
        return pair.high < 0

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """With folds every pair of a task's models, and otherwise each against the best."""
        rows = [
            {"task": task, **pair._asdict(), "metric": metric}
            | {"paired_over": "folds" if self.folds else "test rows"}
            for task in self.by_task
            for metric in self.list_compared_metrics(task)
            for pair in self._compute_differences(task, metric)
        ]
        return pd.DataFrame(
            rows, columns=["task", *PairedDifference._fields, "metric", "paired_over"]
        )

    def get_differences_from_best(self, task: str, metric: ErrorMetric) -> pd.DataFrame:
        """Return each other model's error minus the best model's, in ascending order."""
        pairs = self.comparisons.query("task == @task and metric == @metric")
        best = self.select_best(task).params["model"]
        best_first = pairs[pairs["model"] == best]
        swapped = best_first.assign(
            model=best_first["other"],
            difference=-best_first["difference"],
            low=-best_first["high"],
            high=-best_first["low"],
        )
        return pd.concat([pairs[pairs["other"] == best], swapped]).sort_values("difference")

    def get_fold_errors(self, task: str, metric: ErrorMetric) -> dict[str, list[float]]:
        """Return each model's error in each fold."""
        return {
            record.params["model"]: [get_error(fold, metric) for fold in record.details["folds"]]
            for record in self.list_scored_models(task, metric)
        }

    def _compute_differences(self, task: str, metric: ErrorMetric) -> list[PairedDifference]:
        if self.folds:
            return compare_over_folds(self.get_fold_errors(task, metric), self.folds)
        losses, seed_errors, y_true = {}, {}, self.get_y_true(task)
        for record in self.list_scored_models(task, metric):
            name = record.params["model"]
            losses[name] = compute_row_losses(metric, y_true, self.predictions[record.name])
            if errors := record.details.get(SEED_ERROR_KEYS[metric]):
                seed_errors[name] = errors
        best = self.select_best(task).params["model"]
        return self._compare_losses(losses, best, metric, seed_errors)

    def _compare_losses(
        self,
        losses: dict[str, np.ndarray],
        reference: str,
        metric: ErrorMetric,
        seed_errors: dict[str, list[float]],
    ) -> list[PairedDifference]:
        return compare_with_best(
            losses,
            reference,
            self.split.test_blocks,
            root=metric == "rmse",
            resamples=self.study.params.evaluation.bootstrap,
            seed=self.study.params.seed,
            seed_errors=seed_errors,
        )
