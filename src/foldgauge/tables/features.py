"""Encodes a table's feature columns as floats, with NaN for missing values."""

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foldgauge.tables.numbers import COMMA, POINT
from foldgauge.tables.read import Table

type Categories = Mapping[str, Sequence[str]]
"""The values of each categorical column. A cell's code is the index of its value."""

UNKNOWN_CATEGORY = -1
"""The code of a value that `Categories` doesn't list."""
MAX_INDICATOR_CATEGORIES = 50
"""A categorical feature with more values has a high cardinality."""
_SAMPLE_ROWS = 1000
# Digits in any grouping, but not a date or version such as 31.01.2024.
_DIGITS = r"[\-−]?(?:\d[\d,]*(?:\.\d+)?|\d{1,3}(?:\.\d{3})+(?:,\d+)?)"
_DECORATED_NUMBER = rf"[(\-−]?(?:[$€£¥₹] ?)?{_DIGITS}(?: ?[^\d\s]{{1,6}})?"
_MAX_DECORATED_CATEGORIES = 20
_ENCODING_FOLDS = 5
# The markers of R, pandas, Weka, databases and spreadsheets.
_MISSING_MARKERS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?")
_NUMERIC_MISSING_MARKERS = (*_MISSING_MARKERS, "none", "-")  # valid categories in a text column


def is_missing(cells: pd.Series, numeric: bool = True) -> NDArray[np.bool_]:
    """Return the mask of missing cells in a `numeric` column, or else in a text column.

    Examples
    --------
    >>> is_missing(pd.Series(["1.5", " ", "NA", "helix"])).tolist()
    [False, True, True, False]
    """
    markers = _NUMERIC_MISSING_MARKERS if numeric else _MISSING_MARKERS
    return cells.str.strip().str.lower().isin(markers).to_numpy(bool)


def is_numeric_column(cells: pd.Series) -> bool:
    """Return whether most non-missing cells are numbers, in a sample of the rows.

    Many numbers with one unit count too, so that parsing reports them. Few are categories.
    """
    present = cells[~is_missing(cells)]
    sample = present.iloc[:: 1 + len(present) // _SAMPLE_ROWS].str.strip()
    matches = POINT.match_cells(sample) | COMMA.match_cells(sample) | sample.str.fullmatch(_DIGITS)
    if 2 * matches.sum() > len(sample):
        return True
    decorated = sample[sample.str.fullmatch(_DECORATED_NUMBER)]
    units = decorated.str.replace(r"[\d\s.,()\-−]", "", regex=True)
    is_measured = units.nunique() == 1 and decorated.nunique() > _MAX_DECORATED_CATEGORIES
    return bool(is_measured and 2 * len(decorated) >= len(sample))


def list_categories(cells: pd.Series) -> list[str]:
    """Return the sorted, case-insensitively distinct values, in their commonest spelling.

    Examples
    --------
    >>> list_categories(pd.Series(["loop", "Helix", "", "helix", "helix"]))
    ['helix', 'loop']
    """
    counts = cells[~is_missing(cells, numeric=False)].value_counts()
    rarest_first = [value for _, value in sorted(zip(counts, counts.index, strict=True))]
    return sorted({_fold_label(value): value for value in rarest_first}.values(), key=str.casefold)


def _fold_label(label: str) -> str:
    """Ignore the case, the Unicode composition and the type of whitespace."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def read_features(
    table: Table, names: Sequence[str], categories: Categories, allow_missing: bool = True
) -> NDArray[np.float64]:
    """Parse the columns `names` to shape (rows, columns), with NaN if `allow_missing`."""
    table.require_columns(names)
    if not allow_missing and not categories:
        return table.parse_numbers(names)
    missing = {name: is_missing(table.get_text(name), name not in categories) for name in names}
    columns = {
        name: _encode_categories(table.get_text(name), categories[name]) for name in categories
    }
    if numeric := [name for name in names if name not in categories]:
        original_cells = {name: table.get_text(name) for name in numeric}
        for name, cells in original_cells.items():
            table.cells.isetitem(
                table.get_column_index(name), cells.mask(missing[name] & allow_missing, "0")
            )
        columns |= zip(numeric, table.parse_numbers(numeric).T, strict=True)
        for name, cells in original_cells.items():  # Restore only the missing-value markers.
            table.cells.isetitem(
                table.get_column_index(name), table.get_text(name).mask(missing[name], cells)
            )
    return np.column_stack([np.where(missing[name], np.nan, columns[name]) for name in names])


def _encode_categories(cells: pd.Series, values: Sequence[str]) -> NDArray[np.float64]:
    # A model of format 1 or 2 may list several spellings that fold to one label.
    exact_codes = {value.casefold(): code for code, value in enumerate(values)}
    codes = {_fold_label(value): code for code, value in enumerate(values)}
    indices, labels = pd.factorize(cells)
    label_codes = [
        exact_codes.get(label.casefold(), codes.get(_fold_label(label), UNKNOWN_CATEGORY))
        for label in labels
    ]
    return np.array(label_codes, float)[indices]


def impute_median(
    X: NDArray[np.float64], rows: np.ndarray | slice = slice(None)
) -> NDArray[np.float64]:
    """Replace each NaN in `X` with the median of its column over `rows`."""
    medians = pd.DataFrame(X[rows]).median().fillna(0).to_numpy()
    return np.where(np.isnan(X), medians, X)


def encode_and_impute(
    X: NDArray[np.float64], y: NDArray[np.float64], categorical: Sequence[int], rows: np.ndarray
) -> NDArray[np.float64]:
    """Target-encode the `categorical` columns and impute medians, both fitted on `rows` only.

    A high-cardinality column is cross-fitted, since a rare value's mean reveals a row's target.

    Examples
    --------
    >>> X, y = np.array([[0.0], [0], [1], [np.nan]]), np.array([2.0, 4, 9, 7])
    >>> encode_and_impute(X, y, [0], rows=np.arange(3))[:, 0].tolist()
    [3.0, 3.0, 9.0, 3.0]
    """
    X = X.copy()
    for column in categorical:
        codes = X[:, column].copy()
        means = pd.Series(y[rows]).groupby(codes[rows]).mean()
        X[:, column] = means.reindex(codes)
        if len(means) > MAX_INDICATOR_CATEGORIES:
            X[:, column] = _cross_fit_encoding(codes[:, None], y, rows)
    return impute_median(X, rows)


def _cross_fit_encoding(codes: np.ndarray, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import TargetEncoder

    folds = KFold(_ENCODING_FOLDS, shuffle=True, random_state=0)
    encoder = TargetEncoder(target_type="continuous", cv=folds)
    out_of_fold = encoder.fit_transform(codes[rows], y[rows])
    encoded = encoder.transform(codes)
    encoded[rows] = out_of_fold
    return encoded[:, 0]
