"""Applies a study's models to single rows and uploaded tables."""

import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldgauge.errors import InputError
from foldgauge.evaluation.metrics import get_loss
from foldgauge.models.inference import append_predictions, build_prediction_columns, split_batches
from foldgauge.models.trained import RowPredictions, TrainedModel, is_rmsd
from foldgauge.records import Record
from foldgauge.study.layout import Study
from foldgauge.study.predict import load_row_model
from foldgauge.tables import casp
from foldgauge.tables.dataset import Dataset, Split
from foldgauge.tables.read import Table
from foldgauge.web.inputs import FeatureValue, InputSchema
from foldgauge.web.jobs import ProgressReporter, ignore_progress
from foldgauge.web.number_format import count_decimals
from foldgauge.web.tables import ALL_MODELS, TablePredictions, TableUpload

_EXAMPLE_ROWS = 12
# A batch uses every core, so more concurrent batches would only use more memory.
_BATCH_SEMAPHORE = threading.Semaphore(2)


class NoStudyError(InputError):
    """The server has no trained study."""

    def __init__(self) -> None:
        super().__init__(
            "No study is trained here. Run `./run dvc repro` in a foldgauge checkout, or in a "
            "directory made by `foldgauge init`, and start `foldgauge serve` there."
        )


class FeatureSummary(NamedTuple):
    """A feature's description, and its range or categories. The API returns these fields."""

    name: str
    meaning: str
    low: float | None = None  # the 5th percentile of the training rows, if it is a number
    high: float | None = None  # and the 95th
    categories: list[str] | None = None


class ServedStudy:
    """A trained study's models, test scores, features and example rows."""

    def __init__(self, study: Study, trust: bool) -> None:
        self.study, self.trust = study, trust
        records = {
            row: Record.read(study.get_record_path(row)) for row in study.list_trained_rows()
        }
        self.rows = sorted(
            records, key=lambda row: (row.task != "regression", get_loss(records[row].metrics))
        )
        self.default = study.find_best_row() or self.rows[0]
        self.source = records[self.default].params["data"]["source"]
        self.target = records[self.default].params["data"]["target"]

        dataset, split = Dataset.load(study.dataset), Split.load(study.get_split_path())
        self.classes, self.allows_missing = dataset.classes, not dataset.is_complete_numeric
        self.from_structures = Record.read(study.cleaning).details.get("from_structures", False)
        self.quantity = "RMSD, Å" if is_rmsd(self.target) and not self.classes else self.target
        self.decimals = count_decimals(float(np.std(dataset.y[split.training])))
        self.metric = "accuracy" if self.classes else "rmse"
        self.scores = {row.name: record.metrics[self.metric] for row, record in records.items()}
        self.test_aucs = {row.name: record.metrics.get("auc") for row, record in records.items()}

        used_features = {name for record in records.values() for name in record.params["features"]}
        meanings = casp.FEATURES if self.source in ("casp", "synthetic") else {}
        self.features = [
            _summarize_feature(name, meanings.get(name, ""), values, dataset.categories.get(name))
            for name, values in zip(dataset.features, dataset.X[split.training].T, strict=True)
            if name in used_features
        ]
        self.examples = _decode_rows(dataset, split.test[:_EXAMPLE_ROWS], self.target)
        inputs = self.examples[[feature.name for feature in self.features]]
        values = inputs.to_numpy(object, na_value=None)[inputs.count(axis="columns").argmax()]
        self.example: dict[str, FeatureValue] = dict(zip(inputs.columns, values, strict=True))

    def _load_models(self, model: str | None) -> tuple[dict[str, TrainedModel], InputSchema]:
        requested = self.study.find_row(model) if model and model != ALL_MODELS else self.default
        rows = self.rows if model == ALL_MODELS else [requested]
        models = {row.name: load_row_model(self.study, row, self.trust) for row in rows}
        return models, InputSchema.from_models(models.values())

    def predict_rows(
        self, rows: Sequence[Mapping[str, FeatureValue]] | Table, model: str | None
    ) -> list[dict[str, Any]]:
        """Return one record per model and row. The page's form passes its row as a Table."""
        models, schema = self._load_models(model)
        values = schema.parse_table(rows) if isinstance(rows, Table) else schema.parse_rows(rows)
        predictions = []
        for name, trained in models.items():
            prediction, columns = _predict_batch(trained, values[trained.features].to_numpy())
            # Named classes have no order, and so no histogram.
            histograms = None if trained.class_names else prediction.distribution
            for index, record in enumerate(columns.to_dict("records")):
                if histograms:
                    edges, probabilities = histograms.edges, histograms.probabilities[index]
                    record["distribution"] = {
                        "edges": edges.tolist(),
                        "probabilities": probabilities.tolist(),
                    }
                record["predicted"] = record[trained.column]
                predictions.append({"model": name, "row": index + 1, **record})
        return predictions

    def predict_table(
        self, upload: TableUpload, model: str | None, reporter: ProgressReporter = ignore_progress
    ) -> TablePredictions:
        """Predict as `foldgauge predict` does, with one column per model for ALL_MODELS."""
        models, schema = self._load_models(model)
        input_table, values, label_index, problems, notes = schema.parse_upload(upload, reporter)
        predictions, completed_count = {}, 0
        for name, trained in models.items():
            chunks: list[pd.DataFrame] = []
            for X in split_batches(values[trained.features].to_numpy()):
                reporter("Predictions", completed_count, len(values) * len(models))
                with _BATCH_SEMAPHORE:
                    chunks.append(_predict_batch(trained, X)[1])
                completed_count += len(X)
            predictions[name] = pd.concat(chunks, ignore_index=True)
        if model == ALL_MODELS:
            model_name, output_table = ALL_MODELS, _combine_predictions(models, predictions)
        else:
            ((model_name, output_table),) = predictions.items()
        return TablePredictions(
            upload,
            model_name,
            append_predictions(input_table, output_table),
            input_table.shape[1],
            label_index,
            problems,
            list(notes),
            self.decimals,
        )


def _summarize_feature(
    name: str, description: str, values: np.ndarray, categories: list[str] | None
) -> FeatureSummary:
    if categories or np.isnan(values).all():
        return FeatureSummary(name, description, categories=categories)
    return FeatureSummary(name, description, *np.nanpercentile(values, [5, 95]).tolist())


def _decode_rows(dataset: Dataset, rows: np.ndarray, target: str) -> pd.DataFrame:
    """Return `rows` with category and class codes replaced by their names."""
    table = pd.DataFrame(dataset.X[rows], columns=dataset.features)
    table[target] = dataset.y[rows]
    for column, names in (dataset.categories | {target: dataset.classes}).items():
        if names:
            table[column] = table[column].map(dict(enumerate(names)))
    return table.convert_dtypes()  # 2020, not 2020.0


def _predict_batch(model: TrainedModel, X: np.ndarray) -> tuple[RowPredictions, pd.DataFrame]:
    prediction = model.predict(X, probabilities=bool(model.class_names))
    return prediction, build_prediction_columns(model, X, prediction)


def _combine_predictions(
    models: Mapping[str, TrainedModel], predictions: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    columns = {name: table[models[name].column] for name, table in predictions.items()}
    reasons = reduce(
        lambda first, second: first.where(first != "", second),
        (table["outside_reason"] for table in predictions.values()),
    )
    return pd.DataFrame(columns | {"outside_training": reasons != "", "outside_reason": reasons})


def open_study(root: Path | None, trust: bool = False) -> ServedStudy:
    """Return the study in `root`, reloading it if it has been retrained."""
    if root is None:
        raise NoStudyError
    try:
        return _open_cached(root, trust, Study(root).get_modification_times())
    except FileNotFoundError:  # untrained, or training is in progress
        raise NoStudyError from None


@lru_cache(maxsize=1)
def _open_cached(root: Path, trust: bool, last_change: object) -> ServedStudy:
    study = Study(root)
    if not any(study.get_record_path(row).exists() for row in study.params.models.iterate_rows()):
        raise NoStudyError
    return ServedStudy(study, trust)
