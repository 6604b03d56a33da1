"""Applies a trained model to a table: input validation, predictions, intervals and domain flags."""

import re

import numpy as np
import pandas as pd

from foldgauge.errors import InputError
from foldgauge.models.explain import compute_contributions
from foldgauge.models.trained import RowPredictions, TrainedModel
from foldgauge.parallel import track_progress
from foldgauge.tables.features import read_features
from foldgauge.tables.read import Table, convert_to_cells

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_ROWS_PER_BATCH = 65536  # bounds the memory, and is large enough to use several cores


def predict_table(
    model: TrainedModel,
    table: pd.DataFrame | Table,
    *,
    explain: bool = False,
    include_input: bool = True,
    input_frame: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Validate `table`, and return the columns that `foldgauge.predict` documents.

    With `include_input`, the input's columns come first; `input_frame` replaces the text cells of
    a parsed `Table` there. Raises `InputError` for an empty table, a missing column or a bad cell.
    """
    if isinstance(table, pd.DataFrame):
        input_frame, table = table, parse_frame(table)
    X = _read_model_input(model, table)
    explained = _build_contribution_columns(model, X) if explain else None
    batch_predictions = [
        build_prediction_columns(
            model, rows, model.predict(rows, probabilities=bool(model.class_names))
        )
        for rows in track_progress(split_batches(X), "predicting")
    ]
    predictions = pd.concat(
        [pd.concat(batch_predictions, ignore_index=True), explained], axis="columns"
    )
    if input_frame is None:
        input_frame = table.cells.reset_index(drop=True)
    if include_input:
        return append_predictions(input_frame, predictions)
    return predictions.set_axis(input_frame.index)


def parse_frame(frame: pd.DataFrame) -> Table:
    """Convert a frame to cells, which are validated like those of a file."""
    if frame.empty:
        raise InputError("The table has no rows")
    return Table(convert_to_cells(frame), "The table")


def _read_model_input(model: TrainedModel, table: Table) -> np.ndarray:
    """Read the feature matrix. Only a model with an encoding accepts missing values."""
    return read_features(
        table, model.features, model.categories, allow_missing=bool(model.encoding)
    )


def split_batches(X: np.ndarray) -> list[np.ndarray]:
    """Split the rows into batches that bound the memory of a prediction."""
    return np.split(X, range(_ROWS_PER_BATCH, len(X), _ROWS_PER_BATCH))


def build_prediction_columns(
    model: TrainedModel, X: np.ndarray, prediction: RowPredictions
) -> pd.DataFrame:
    """Build the columns that `predict` adds."""
    values = prediction.values
    columns = {model.column: values}
    if model.point == "class":
        labels = model.decode_labels(values)
        if model.class_names and all(map(_NUMBER.fullmatch, model.class_names)):  # as in the table
            labels = labels.astype(float if "." in "".join(model.class_names) else int)
        predicted = labels if model.class_names else model.to_target_units(values)
        columns = {model.column: predicted, "predicted_class": labels}
    if (
        model.class_names
        and (probabilities := model.get_class_probabilities(prediction)) is not None
    ):
        names = (f"probability_{name}" for name in model.decode_labels(model.classes))
        columns |= zip(names, probabilities.T, strict=True)
    if (interval := model.compute_interval(prediction)) is not None:
        columns["lower_90"], columns["upper_90"] = interval.T
    reasons = model.check_domain(X)
    return pd.DataFrame(columns | {"outside_training": reasons != "", "outside_reason": reasons})


def _build_contribution_columns(model: TrainedModel, X: np.ndarray) -> pd.DataFrame:
    baselines, values = compute_contributions(model, X)
    names = ["baseline", *(f"contribution_{name}" for name in model.features)]
    return pd.DataFrame(np.column_stack([baselines, values]), columns=names)


def append_predictions(frame: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Append `predictions` to `frame`, whose conflicting columns get the prefix `input_`."""

    def find_unused_name(name: str) -> str:
        return find_unused_name(f"input_{name}") if name in frame.columns else name

    renamed = frame.rename(columns={name: find_unused_name(name) for name in predictions.columns})
    return pd.concat([renamed, predictions.set_axis(frame.index)], axis="columns")
