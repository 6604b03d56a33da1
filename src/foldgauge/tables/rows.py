"""Writes plain rows as CSV, TSV, JSON or aligned text, without importing pandas."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from foldgauge.atomic_io import replace_atomically
from foldgauge.text import escape_controls

if TYPE_CHECKING:
    import pandas as pd

# Prefixes that spreadsheets evaluate as formulas (OWASP, "CSV Injection"), except in numbers.
FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
NUMBER_PATTERN = r"[+-]?[\d.,]*(?:[eE][+-]?\d+)?\s*"


class RowTable(NamedTuple):
    """A table whose rows are sequences of numbers and strings. None and NaN are missing."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


def convert_to_rows(table: pd.DataFrame | RowTable) -> RowTable:
    """Return the rows of a DataFrame, or `table` itself."""
    if isinstance(table, RowTable):
        return table
    cells = table.astype(object).where(table.notna(), None)
    return RowTable(list(map(str, table.columns)), cells.to_numpy().tolist())


def convert_to_frame(table: RowTable) -> pd.DataFrame:
    """Return `table` as a DataFrame."""
    import pandas as pd

    return pd.DataFrame(table.rows, columns=list(table.columns))


@contextmanager
def open_output(path: Path | TextIO | None) -> Iterator[TextIO]:
    """Open a text file that atomically replaces `path`; or yield the stream or standard output."""
    if not isinstance(path, Path):
        yield path or sys.stdout
        return
    with (
        replace_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        yield file


def write_rows(table: RowTable, path: Path | None, decimals: int | None = None) -> None:
    """Write TSV or JSON if `path` has that suffix, and otherwise CSV, with one line a row."""
    stream_rows(table.columns, table.rows, path, decimals)


def stream_rows(
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    path: Path | None,
    decimals: int | None = None,
) -> None:
    """Write as `write_rows` does, and consume `rows` lazily."""
    suffix = path.suffix.lower() if path else ""
    normalized = ([_normalize_cell(cell, decimals) for cell in row] for row in rows)
    with open_output(path) as file:
        if suffix == ".json":
            file.writelines(_iter_json_lines(columns, normalized))
            return
        writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
        writer.writerow(map(_escape_cell, columns))
        writer.writerows(map(_escape_cell, row) for row in normalized)


def format_aligned(table: RowTable, width: int) -> str:
    """Align the non-empty columns. Those beyond `width` wrap into blocks of numbered rows."""
    columns = []
    for index, name in enumerate(table.columns):
        values = [_normalize_cell(row[index], None) for row in table.rows]
        cells = [name, *map(_format_cell, values)]
        if any(cells[1:]) or not values:
            justify = str.ljust if any(isinstance(value, str) for value in values) else str.rjust
            column_width = max(map(len, cells))
            columns.append([justify(cell, column_width) for cell in cells])
    count_width = len(str(len(table.rows)))
    numbers = [str(number or "#").rjust(count_width) for number in range(len(table.rows) + 1)]
    is_wrapped = sum(len(cells[0]) + 2 for cells in columns) - 2 > width
    blocks = [[numbers] if is_wrapped else []]
    for cells in columns:
        line_width = sum(len(column[0]) + 2 for column in blocks[-1]) + len(cells[0])
        if line_width > width and len(blocks[-1]) > 1:
            blocks.append([numbers])
        blocks[-1].append(cells)
    return "\n\n".join(
        "\n".join("  ".join(row).rstrip() for row in zip(*block, strict=True)) for block in blocks
    )


def _normalize_cell(cell: Any, decimals: int | None) -> Any:
    cell = cell.item() if hasattr(cell, "item") else cell  # a NumPy scalar
    if not isinstance(cell, float):
        return cell
    if math.isnan(cell):
        return None
    return cell if decimals is None else round(cell, decimals)


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return "" if cell is None else escape_controls(str(cell))


def _escape_cell(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = cell if cell.isprintable() else escape_controls(cell)
    is_formula = text.startswith(FORMULA_START) and not re.fullmatch(NUMBER_PATTERN, text)
    return f"'{text}" if is_formula else text


def _iter_json_lines(columns: Sequence[str], rows: Iterable[list[Any]]) -> Iterator[str]:
    yield "["
    for index, row in enumerate(rows):
        cells = [None if cell in (math.inf, -math.inf) else cell for cell in row]
        record = dict(zip(columns, cells, strict=True))
        yield (",\n" if index else "\n") + json.dumps(record, default=str)
    yield "\n]\n"
