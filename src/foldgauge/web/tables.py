"""Uploaded tables and their predictions."""

import io
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd
from fastapi import UploadFile

from foldgauge.study.predict import DIGITS
from foldgauge.tables.write import write_table
from foldgauge.views.columns import DisplayColumn
from foldgauge.views.downloads import Download
from foldgauge.web.limits import WebLimits
from foldgauge.web.number_format import SIGNIFICANT_DIGITS

ALL_MODELS = "*"


class TableUpload(NamedTuple):
    """An uploaded file, held in memory."""

    name: str
    content: bytes
    limits: WebLimits

    @classmethod
    def read(cls, file: UploadFile, limits: WebLimits) -> TableUpload:
        """Read `file` up to one byte over the limit, so that an oversized file is detected."""
        return cls(file.filename or "The table", file.file.read(limits.table_bytes + 1), limits)

    @property
    def size(self) -> int:
        """The size in bytes."""
        return len(self.content)

    def close(self) -> None:
        """Do nothing, since the upload has no files on disk."""


class TablePredictions(NamedTuple):
    """An uploaded table with its prediction columns appended."""

    upload: TableUpload
    model: str
    """The model's name, or ALL_MODELS."""
    table: pd.DataFrame
    input_column_count: int
    label_index: int | None
    """The index of the column that identifies rows, if any."""
    problems: list[str]
    """A message for each skipped structure."""
    notes: list[str]
    """What the table's reader dropped or interpreted."""
    decimals: int
    """The minimum number of decimals that the page displays."""

    def to_csv(self) -> Download:
        """Return the table as a CSV file that is named after the model."""
        model = "all-models" if self.model == ALL_MODELS else self.model
        return Download(f"predictions.{model}.csv", encode_csv(self.table, DIGITS))

    def to_json(self) -> dict[str, object]:
        """Serialise for `table.js`: the row labels, the predictions, then the input columns."""
        indices = list(range(self.table.shape[1]))
        label_indices = [] if self.label_index is None else [self.label_index]
        order = [
            *label_indices,
            *indices[self.input_column_count :],
            *(index for index in indices[: self.input_column_count] if index not in label_indices),
        ]
        table = self.table.iloc[:, order]
        if self.label_index is None:
            table.insert(0, "Row", range(1, len(table) + 1), allow_duplicates=True)
        columns = [
            self._describe_column(str(key), title, dtype.kind)._asdict()
            for key, (title, dtype) in enumerate(table.dtypes.items())
        ]
        return {
            "file": PurePath(self.upload.name).name,
            "model": self.model,
            "problems": self.problems,
            "notes": self.notes,
            "outside": int(self.table["outside_training"].sum()),
            "table": {"columns": columns, "rows": table.to_numpy(object, na_value=None).tolist()},
        }

    def _describe_column(self, key: str, title: str, dtype_kind: str) -> DisplayColumn:
        if dtype_kind != "f":
            return DisplayColumn(key, title, 0 if dtype_kind == "i" else None)
        if title.startswith("probability_"):
            return DisplayColumn(key, title, 2)
        return DisplayColumn(key, title, self.decimals, significant=SIGNIFICANT_DIGITS)


def find_label_column(cells: pd.DataFrame, features: list[str]) -> int | None:
    """Return the index of the first non-feature column with unique, non-decimal values."""
    feature_names = {name.casefold() for name in features}
    for index, (title, column) in enumerate(cells.items()):
        is_candidate = str(title).strip().casefold() not in feature_names and column.is_unique
        if is_candidate and not column.str.fullmatch(r"-?\d*[.,]\d+").any():
            return index
    return None


def encode_csv(table: pd.DataFrame, digits: int | None = None) -> bytes:
    """Return `table` as UTF-8 CSV, with `digits` significant figures."""
    text = io.StringIO()
    write_table(table, text, digits)
    return text.getvalue().encode()
