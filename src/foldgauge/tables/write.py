"""Writes a table as CSV that a spreadsheet can open safely."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldgauge.tables.rows import (
    FORMULA_START,
    NUMBER_PATTERN,
    convert_to_rows,
    open_output,
    stream_rows,
)

_ROWS_PER_CHUNK = 65536


def write_table(
    table: pd.DataFrame, path: Path | TextIO | None = None, digits: int | None = None
) -> None:
    """Write `table` atomically to a file, or to a stream (by default standard output).

    The suffixes `.tsv` and `.json` select those formats. `digits` is the number of significant
    figures of floats.
    """
    write_chunks([table], path, digits)


def write_chunks(
    chunks: Iterable[pd.DataFrame], path: Path | TextIO | None = None, digits: int | None = None
) -> None:
    """Write one or more frames with the same columns as one table, as `write_table` does."""
    first = next(chunks := iter(chunks))
    columns, chunks = list(map(str, first.columns)), itertools.chain([first], chunks)
    if isinstance(path, Path) and path.suffix.lower() in (".tsv", ".json"):
        rounded = (_round_floats(chunk, digits) if digits else chunk for chunk in chunks)
        rows = (row for chunk in rounded for row in convert_to_rows(chunk).rows)
        stream_rows(columns, rows, path)
        return
    with open_output(path) as file:
        file.write(
            _join_rows([_format_cells(pd.Series([title], dtype=str), None) for title in columns])
        )
        for chunk in chunks:
            file.writelines(_iter_csv_rows(chunk, digits))


def _round_floats(table: pd.DataFrame, digits: int) -> pd.DataFrame:
    return table.map(lambda cell: float(f"{cell:.{digits}g}") if isinstance(cell, float) else cell)


def _iter_csv_rows(table: pd.DataFrame, digits: int | None) -> Iterator[str]:
    """Yield the output of pandas' `to_csv`, joined by Arrow, which is several times as fast."""
    for start in range(0, len(table), _ROWS_PER_CHUNK):
        rows = table.iloc[start : start + _ROWS_PER_CHUNK]
        yield _join_rows([_format_cells(cells, digits) for _, cells in rows.items()])


def _join_rows(columns: list[pa.Array]) -> str:
    if not columns:
        return "\n"
    lines = pc.binary_join_element_wise(*columns, ",")
    # A row whose only cell is empty would be taken for a blank line.
    return "".join(f"{line}\n" if line else '""\n' for line in lines.to_pylist())


def _format_cells(cells: pd.Series, digits: int | None) -> pa.Array:
    if digits and pd.api.types.is_float_dtype(cells):
        pattern, values = f"%.{digits}g", cells.to_numpy(float, na_value=np.nan)
        texts = [pattern % value for value in values.tolist()]
        return pa.array(texts, pa.string(), mask=np.isnan(values)).fill_null("")
    text = cells.astype("string[pyarrow]").fillna("")
    if not pd.api.types.is_numeric_dtype(cells):
        text = _quote_cells(_escape_formulas(text))
    return pa.array(text).cast(pa.string())


def _escape_formulas(text: pd.Series) -> pd.Series:
    is_formula = text.str[:1].isin(FORMULA_START).to_numpy(bool, copy=True)
    if not is_formula.any():
        return text
    is_formula[is_formula] = ~text[is_formula].str.fullmatch(NUMBER_PATTERN)
    return text.where(~is_formula, "'" + text)


def _quote_cells(text: pd.Series) -> pd.Series:
    needs_quotes = text.str.contains('[,"\r\n]')
    return (
        text.mask(needs_quotes, '"' + text.str.replace('"', '""') + '"')
        if needs_quotes.any()
        else text
    )
