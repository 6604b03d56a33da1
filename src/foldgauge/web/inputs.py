"""Converts JSON rows, tables and uploaded structures to feature matrices."""

import io
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldgauge.errors import InputError, LimitExceededError
from foldgauge.models.trained import TrainedModel
from foldgauge.structures.sources import is_archive_name, is_structure_name
from foldgauge.study.predict import describe_structures
from foldgauge.study.sources import contains_structures
from foldgauge.tables.features import Categories, read_features
from foldgauge.tables.read import Table, convert_to_cells, read_table
from foldgauge.web.jobs import ProgressReporter, acquire_workers
from foldgauge.web.tables import TableUpload, find_label_column

type FeatureValue = float | str | None
"""A number, a category, or None for a missing value."""


class ParsedUpload(NamedTuple):
    """An upload's original table and its parsed features."""

    table: pd.DataFrame
    numbers: pd.DataFrame
    label_index: int | None
    """The index of the column that identifies rows, if any."""
    problems: list[str]
    """A message for each skipped structure."""
    notes: Sequence[str] = ()
    """What the table's reader dropped or interpreted."""


class InputSchema(NamedTuple):
    """The union of several models' features, so that the input is parsed once."""

    features: list[str]
    categories: Categories
    allow_missing: bool

    @classmethod
    def from_models(cls, models: Collection[TrainedModel]) -> InputSchema:
        """Merge the features of `models`, whose categories must agree."""
        pairs = [(name, model.categories.get(name)) for model in models for name in model.features]
        vocabularies = dict(pairs)
        if any(vocabularies[name] != values for name, values in pairs):
            raise InputError("The models were trained on different tables; run `dvc repro`")
        categories = {name: values for name, values in vocabularies.items() if values is not None}
        return cls(list(vocabularies), categories, all(model.encoding for model in models))

    def parse_table(self, table: Table) -> pd.DataFrame:
        """Parse the feature columns of `table`."""
        return pd.DataFrame(read_features(table, *self), columns=self.features)

    def parse_rows(self, rows: Sequence[Mapping[str, FeatureValue]]) -> pd.DataFrame:
        """Parse JSON rows. A missing value must be null, so that a misspelt key is an error."""
        values = [self._validate_row(row, number) for number, row in enumerate(rows, start=1)]
        frame = pd.DataFrame(values, columns=self.features)
        if names := list(self.categories):
            cells = Table(convert_to_cells(frame[names]), "The rows")
            frame[names] = read_features(cells, names, self.categories)
        return frame.astype(np.float64)

    def parse_upload(self, upload: TableUpload, reporter: ProgressReporter) -> ParsedUpload:
        """Parse an uploaded table, or compute the descriptors of uploaded structures."""
        name, content, limits = upload
        if is_structure_name(name) or is_archive_name(name) or contains_structures(content):
            return self._describe_structures(upload, reporter)
        table = read_table(content, self.features, name, limits.table_bytes)
        if len(table.cells) > limits.table_rows:
            raise LimitExceededError(f"{name} is over the limit of {limits.table_rows:,} rows")
        label_index = find_label_column(table.cells, self.features)
        return ParsedUpload(table.cells, self.parse_table(table), label_index, [], table.notes)

    def _validate_row(self, row: Mapping[str, FeatureValue], number: int) -> list[FeatureValue]:
        normalized = {
            name.strip().casefold(): value
            for name, value in row.items()
            if self.allow_missing or value is not None
        }
        if missing := [name for name in self.features if name.casefold() not in normalized]:
            hint = "; use null for a missing value" if self.allow_missing else ""
            raise InputError(f"Row {number} has no value for {', '.join(missing)}{hint}")
        values = [normalized[name.casefold()] for name in self.features]
        for name, value in zip(self.features, values, strict=True):
            if value is not None and isinstance(value, str) != (name in self.categories):
                expected_type = "text" if name in self.categories else "a number"
                raise InputError(f"Row {number}: {name} should be {expected_type}")
        return values

    def _describe_structures(self, upload: TableUpload, reporter: ProgressReporter) -> ParsedUpload:
        name, content, limits = upload
        if upload.size > limits.table_bytes:
            raise LimitExceededError(
                f"{name} is over the limit of {limits.table_bytes / 1e6:,g} MB"
            )

        def handle_progress(completed_count: int) -> None:
            limits.check_model_count(completed_count)
            reporter(f"Describing: {completed_count:,} models done")

        file = io.BytesIO(content)
        file.name = name
        with acquire_workers() as workers:
            table, cells, problems = describe_structures(
                self.features,
                file,
                limits=limits.structures,
                workers=workers,
                watch=handle_progress,
            )
        return ParsedUpload(table, self.parse_table(cells), 0, problems)
