"""Recognises a spreadsheet's last row of totals or means, by its label and its numbers."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from foldgauge.tables.numbers import NumberNotation

_LABEL = (
    r"(?:(?:grand |sub-?)?total[se]?|totaal|sum|summe|suma|somme|gesamt|итого|всего|合计|合計"
    r"|mean|average|avg)\s*:?"
)
_NOTATIONS = NumberNotation(".", ","), NumberNotation(",", ".")
_RELATIVE_TOLERANCE = 1e-4  # The displayed summands may be rounded.


def find_summary_label(row: pd.Series) -> str | None:
    """Return the first non-empty cell of `row`, if it is a word such as `Total`."""
    cells = row.str.strip().loc[lambda cells: cells != ""].head(1)
    return str(cells.iloc[0]) if cells.str.lower().str.fullmatch(_LABEL).any() else None


def is_summary_row(row: pd.Series, chunks: Iterable[pd.DataFrame]) -> bool:
    """Return whether most numbers in `row` are the sum or mean of the other rows of `chunks`.

    A label without any other cell counts too.

    >>> cells = pd.DataFrame({"name": ["a", "b", "Total"], "size": ["1,5", "2", "3,5"]})
    >>> is_summary_row(cells.iloc[2], [cells]), is_summary_row(cells.iloc[2], [cells[1:]])
    (True, False)
    """
    texts = row.str.strip().reset_index(drop=True)
    if (texts != "").sum() == 1:
        return len(texts) > 1
    expected = np.array([notation.parse_cells(texts) for notation in _NOTATIONS])
    columns = np.flatnonzero(~np.isnan(expected).all(axis=0))
    sums, counts = np.zeros((2, *expected.shape))
    for chunk in chunks:
        for column in columns:
            cells = chunk.iloc[chunk.index != row.name, column].str.strip()
            for index, notation in enumerate(_NOTATIONS):
                values = notation.parse_cells(cells)
                sums[index, column] += np.nansum(values)
                counts[index, column] += (~np.isnan(values)).sum()
    decimals = texts.str.extract(r"[.,](\d+)$")[0].str.len().fillna(0).to_numpy(float)
    tolerance = np.maximum(10.0**-decimals / 2, _RELATIVE_TOLERANCE * np.abs(expected))
    # A column of zeros has the same sum as each of its rows.
    is_informative = ((expected != 0) & ~np.isnan(expected)).any(axis=0)
    is_sum, is_mean = (
        ((np.abs(actual - expected) <= tolerance) & (counts > 0)).any(axis=0)[is_informative]
        for actual in (sums, sums / counts.clip(1))
    )
    # A row of totals may average some columns, such as percentages.
    fits_label = is_mean if texts.str.lower().str.match("mean|av").any() else is_sum
    return bool(fits_label.any() and (is_sum | is_mean).mean() >= 0.5)
