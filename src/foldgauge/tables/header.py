"""Finds the header among the first rows of a table, and aligns the rows below it."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from foldgauge.errors import InputError
from foldgauge.tables.delimited import RowGroups

MAX_HEADER_ROW = 100
_NUMBER = re.compile(r"[+\-−]?[\d.]+(?:[eE][+\-]?\d+)?")


def list_first_rows(groups: RowGroups) -> dict[int, list[str]]:
    """Return the non-blank rows that may be the header, by row number."""
    heads = (group.loc[:MAX_HEADER_ROW] for group in groups)
    rows = (row for head in heads for row in zip(head.index, head.to_numpy().tolist(), strict=True))
    return {number: cells for number, cells in sorted(rows) if "".join(cells).strip()}


def find_header(
    previews: list[tuple[str, dict[int, list[str]]]], expected: Sequence[str], source: str
) -> tuple[int, int, list[str]]:
    """Return the preview index, the row number and the titles of the likeliest header.

    Each preview is a separator, which is empty for a worksheet, and the first rows that it gives.
    """
    expected_names = set(map(normalize_name, expected))
    headers = {
        (index, row_number): _parse_header(row, separator)
        for index, (separator, rows) in enumerate(previews)
        for row_number, row in rows.items()
    }
    if not headers:
        raise InputError(f"{source} is empty")

    def score_header(key: tuple[int, int]) -> tuple[int, bool, bool, int]:
        names = set(map(normalize_name, headers[key])) - {""}
        # Titles may contain spaces, so the space separator has the lowest priority.
        is_delimited = previews[key[0]][0] != " " and len(names) > 1
        return len(expected_names & names), is_delimited, not _is_data_row(headers[key]), len(names)

    index, row_number = best = max(headers, key=score_header)
    titles = headers[best]
    if not score_header(best)[0] and _is_data_row(titles):
        raise InputError(
            f"{source} has no header; add a first row that names the columns, "
            f"among them {', '.join(expected)}"
        )
    sheets = {key[0] for key in headers if score_header(key)[0] == len(expected_names)}
    if not previews[index][0] and len(sheets) > 1:
        raise InputError(f"{source} has {len(sheets)} sheets with these columns; keep one")
    while len(titles) > 1 and not titles[-1]:
        titles.pop()
    return index, row_number, titles


def _is_data_row(row: list[str]) -> bool:
    """Return whether at least half of the row's tokens are numbers, for any separator."""
    words = re.findall(r"[^\s,;|]+", " ".join(row))
    return 2 * sum(bool(_NUMBER.fullmatch(word)) for word in words) >= len(words)


def _parse_header(row: list[str], separator: str) -> list[str]:
    titles = [cell.strip() for cell in row]
    if titles[0] == "#" and separator == " ":
        return titles[1:]
    if titles[0].startswith("#") and titles[0] != "#":
        titles[0] = titles[0].lstrip("# ")
    return [title.strip("\"'").strip() for title in titles]


def select_data_rows(groups: RowGroups, header_row: int) -> RowGroups:
    """Return the non-blank rows below `header_row`, without empty groups."""
    groups = [group.loc[header_row + 1 :] for group in groups]
    groups = [group.drop(_find_blank_rows(group)) for group in groups]
    return [group for group in groups if len(group)]


def assemble_cells(groups: RowGroups, titles: list[str], source: str) -> pd.DataFrame:
    """Join the rows of `groups`, each of which must have a cell per title."""
    width = len(titles)
    invalid_rows = []
    for group in groups:
        valid = _find_blank_rows(group.iloc[:, width:]) if group.shape[1] >= width else []
        invalid_rows += [(number, group.shape[1]) for number in group.index.difference(valid)[:1]]
    if invalid_rows:
        number, length = min(invalid_rows)
        raise InputError(f"{source}, row {number} has {length} cells, but the header names {width}")
    cells = pd.concat([group.iloc[:, :width] for group in groups]).sort_index()
    return cells.set_axis(titles, axis="columns")


def _find_blank_rows(cells: pd.DataFrame) -> pd.Index:
    for name in cells.columns:
        if len(cells):
            cells = cells[cells[name].str.strip() == ""]
    return cells.index


def has_untitled_index(groups: RowGroups, title_count: int) -> bool:
    """Detect the output of R's write.table, whose header omits the column of row numbers."""
    cells, *other_groups = groups
    if other_groups or cells.shape[1] != title_count + 1:
        return False
    labels = cells.iloc[:, 0].str.strip().tolist()
    is_counter = any(labels == list(map(str, range(n, n + len(labels)))) for n in (0, 1))
    return is_counter and bool((cells.iloc[:, -1].str.strip() != "").all())


def normalize_name(name: str) -> str:
    """Return the form of a column name that ignores case and padding."""
    return unicodedata.normalize("NFC", name).strip().casefold()
