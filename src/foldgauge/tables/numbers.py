"""Parses numbers with a decimal point or a decimal comma, and rejects ambiguous ones."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from foldgauge.errors import InputError

_MAX_MAGNITUDE = 1e18  # Larger values overflow float32 when learners square them.


class NumberNotation(NamedTuple):
    """A decimal mark and a thousands separator."""

    decimal: str
    thousands: str  # empty where digits are grouped by spaces or not at all

    def match_cells(self, cells: pd.Series) -> pd.Series:
        """Return the mask of cells that are numbers in this notation."""
        point, groups = re.escape(self.decimal), f"[{self.thousands} '’\u00a0\u202f]"
        integer = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{groups}[0-9]{{3}})+)"
        number = rf"[+\-−]?(?:{integer}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+\-]?[0-9]+)?"
        return cells.str.fullmatch(number)

    def normalize_cells(self, cells: pd.Series) -> pd.Series:
        """Convert matching cells to Python's float syntax."""
        ungrouped = cells.str.replace(f"[{self.thousands} '’\u00a0\u202f]", "", regex=True)
        return ungrouped.str.replace(self.decimal, ".").str.replace("−", "-")

    def parse_cells(self, cells: pd.Series) -> NDArray[np.float64]:
        """Return the value of each cell, or NaN if it is not a number in this notation."""
        normalized = self.normalize_cells(cells).where(self.match_cells(cells), "nan")
        return normalized.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)


POINT, COMMA = NumberNotation(".", ""), NumberNotation(",", "")
_GROUPING_PATTERNS = {
    # A thousands separator is accepted only if some cell matches its unambiguous pattern.
    NumberNotation(".", ","): r"[0-9],[0-9]{3}(?:\.|,[0-9]{3})",
    NumberNotation(",", "."): r"[0-9]\.[0-9]{3}(?:,|\.[0-9]{3})",
}


def parse_canonical_numbers(columns: Sequence[pd.Series]) -> NDArray[np.float64] | None:
    """Parse columns in Python's float syntax quickly. Return None if any cell is invalid.

    Examples
    --------
    >>> parse_canonical_numbers([pd.Series(["1.5", "-2e3"])]).tolist()
    [[1.5], [-2000.0]]
    >>> parse_canonical_numbers([pd.Series(["1,5"])]) is None
    True
    """
    try:
        numbers = np.column_stack([pa.array(column).cast(pa.float64()) for column in columns])
    except pa.ArrowInvalid:
        return None
    return numbers if (np.abs(numbers) < _MAX_MAGNITUDE).all() else None


def detect_notation(
    cells: pd.DataFrame, separator: str, source: str, previous: NumberNotation | None = None
) -> NumberNotation | None:
    """Return the notation that matches most `cells`, or None if no cell has a point or comma.

    The index of `cells` holds the row numbers. `previous` is the notation of the file's earlier
    rows, and fixes the decimal mark.
    """
    all_cells = pd.concat([column for _, column in cells.items()], ignore_index=True)
    has_comma, has_point = (all_cells.str.contains(mark, regex=False) for mark in ",.")
    # Locales that separate cells by semicolons have a decimal comma, and group by points.
    has_decimal_comma = separator == ";"
    if not has_comma.any():
        if (previous and previous.decimal == ".") or not has_point.any():
            return previous
        if not (has_decimal_comma or previous):
            return POINT
    marked = all_cells[has_comma | has_point]
    candidates = [POINT, COMMA] + [
        notation
        for notation, pattern in _GROUPING_PATTERNS.items()
        if marked.str.contains(pattern).any()
    ]
    if previous:
        candidates = [previous, *(n for n in candidates if n.decimal == previous.decimal)]
    notation = max(candidates, key=lambda notation: notation.match_cells(marked).sum())
    if previous or notation != (POINT if has_decimal_comma else COMMA):
        return notation
    has_mark = has_point if has_decimal_comma else has_comma
    alternative = NumberNotation("," if has_decimal_comma else ".", notation.decimal)
    if alternative.match_cells(all_cells[has_mark]).all():
        column, row = divmod(int(has_mark.argmax()), len(cells))
        mark, advice = (
            ("point", "commas between the cells")
            if has_decimal_comma
            else ("comma", "a decimal point")
        )
        raise InputError(
            f"{source}, row {cells.index[row]}, column {cells.columns[column]}: the {mark} in "
            f"{cells.iat[row, column]!r} could mark decimals or thousands; save the numbers with "
            f"{advice} and no grouping"
        )
    return notation


def parse_numbers(
    cells: pd.DataFrame, notation: NumberNotation, source: str
) -> NDArray[np.float64]:
    """Parse `cells` to shape (rows, columns), or raise InputError for the first invalid cell."""
    numbers = np.empty(cells.shape)
    for index, (_, column) in enumerate(cells.items()):
        numbers[:, index] = notation.parse_cells(column)
    invalid = ~(np.abs(numbers) < _MAX_MAGNITUDE)
    if invalid.any():
        row, index = np.argwhere(invalid)[0]
        cell = cells.iat[row, index]
        if not cell:
            problem = "the cell is empty"
        elif not np.isnan(numbers[row, index]) or cell.lower().lstrip("+-") in ("inf", "infinity"):
            problem = f"{cell!r} is infinite or too large"
        elif (
            POINT.match_cells(pd.Series([cell])).all() or COMMA.match_cells(pd.Series([cell])).all()
        ):
            problem = f"{cell!r} has a different decimal mark from the other rows"
        else:
            problem = f"{cell[:40]!r} is not a number"
        raise InputError(
            f"{source}, row {cells.index[row]}, column {cells.columns[index]}: {problem}"
        )
    return numbers
