"""Reads CSV, TSV, Excel and Parquet tables, whole or in chunks."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import mode
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from foldgauge.errors import FileFormatError, InputError
from foldgauge.tables import header
from foldgauge.tables.delimited import count_columns, iterate_blocks, parse_delimited
from foldgauge.tables.header import normalize_name
from foldgauge.tables.limits import (
    MAX_BYTES,
    MAX_COLUMNS,
    check_column_count,
    check_size,
    get_max_decoded_bytes,
)
from foldgauge.tables.numbers import (
    POINT,
    NumberNotation,
    detect_notation,
    parse_canonical_numbers,
    parse_numbers,
)
from foldgauge.tables.summary_row import find_summary_label, is_summary_row

_CHUNK_BYTES, _HEAD_BYTES = 2**20, 2**20
_COLUMNS_PER_CHUNK, _MAX_CHUNK_FACTOR = 10, 64
_SEPARATORS = ",;\t| "
_FIRST_LINES = re.compile(rb"(?:[^\r\n]*(?:\r\n?|\n|$)){0,%d}" % header.MAX_HEADER_ROW)


@dataclass
class Table:
    """The unparsed cells of a table. `source` names it in error messages."""

    cells: pd.DataFrame
    """The text of each cell. The index holds the file's row numbers, counted from 1."""
    source: str
    separator: str = ""
    notes: tuple[str, ...] = ()
    """Messages for the user, about rows that the reader dropped or could not classify."""
    notation: NumberNotation | None = None
    """The notation that parsed cells have established. A file's next chunk must inherit it."""

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, title in enumerate(self.cells.columns):
            indices[normalize_name(title)].append(index)
        return dict(indices)

    def get_column_index(self, name: str) -> int:
        """Return the index of column `name`, matched case-insensitively."""
        indices = self._indices_by_name.get(normalize_name(name), [])
        if len(indices) > 1:  # Prefer an exact match.
            indices = [i for i in indices if self.cells.columns[i] == name] or indices
        if len(indices) > 1:
            raise InputError(f"{self.source} has {len(indices)} columns named {name}")
        if not indices:
            self.require_columns([name])
        return indices[0]

    def require_columns(self, names: Iterable[str]) -> None:
        """Raise InputError that lists the `names` that are not columns."""
        present = self._indices_by_name
        if missing := [name for name in names if normalize_name(name) not in present]:
            noun = "columns" if len(missing) > 1 else "column"
            header = ", ".join(self.cells.columns)[:200]
            raise InputError(
                f"{self.source} has no {noun} {', '.join(missing)}; its header reads: {header}"
            )

    def get_text(self, name: str) -> pd.Series:
        """Return column `name`, with whitespace stripped from each cell."""
        return self.cells.iloc[:, self.get_column_index(name)].str.strip()

    def parse_numbers(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Parse the columns `names`, and normalise numeric cells to decimal points in place."""
        self.require_columns(names)
        cells = pd.DataFrame({name: self.get_text(name) for name in names})
        self.notation = detect_notation(cells, self.separator, self.source, self.notation)
        notation = self.notation or POINT
        columns = [column for _, column in cells.items()]
        if notation == POINT and (canonical := parse_canonical_numbers(columns)) is not None:
            return canonical
        numbers = parse_numbers(cells, notation, self.source)
        requested = {self.get_column_index(name) for name in names}
        for index in sorted(requested) if notation == POINT else range(self.cells.shape[1]):
            column = self.cells.iloc[:, index].str.strip()
            if index in requested or (notation.match_cells(column) | (column == "")).all():
                self.cells.isetitem(index, notation.normalize_cells(column))
        return numbers


def read_file(
    path: Path,
    expected: Sequence[str],
    source: str | None = None,
    *,
    encoding: str | None = None,
    max_columns: int = MAX_COLUMNS,
) -> Table:
    """Read a whole file, as `iterate_chunks` does. `source` defaults to the file's name."""
    source = source or path.name
    with path.open("rb") as file:
        return join_chunks(
            iterate_chunks(file, expected, source, encoding=encoding, max_columns=max_columns)
        )


def read_table(
    content: bytes, expected: Sequence[str], source: str, max_bytes: int = MAX_BYTES
) -> Table:
    """Parse a file's whole content, as `iterate_chunks` does."""
    return join_chunks(iterate_chunks(io.BytesIO(content), expected, source, max_bytes=max_bytes))


def iterate_chunks(
    file: BinaryIO,
    expected: Sequence[str],
    source: str,
    *,
    encoding: str | None = None,
    max_bytes: int = MAX_BYTES,
    max_columns: int = MAX_COLUMNS,
) -> Iterator[Table]:
    """Yield the rows of a file in non-empty chunks. The last chunk has the `notes`.

    The header is the row that has most of the `expected` names. Text is UTF-8, UTF-16 or UTF-32,
    unless `encoding` names another codec. A last row of totals is dropped.
    """
    with open_seekable(file, source, max_bytes) as seekable:
        read_chunks = _create_reader(seekable, expected, source, encoding, max_bytes, max_columns)
        chunks = read_chunks()
        if (pending := next(chunks, None)) is None:
            raise InputError(f"{source} has no rows under its header")
        if (following := next(chunks, None)) is None:
            cells = pending.cells
            yield _drop_empty_columns(_drop_summary_row(pending, lambda: [cells]))
            return
        for chunk in chunks:
            yield pending
            pending, following = following, chunk
        last = join_chunks([pending, following], drop_columns=False)  # never only a summary row
        yield _drop_summary_row(last, lambda: (chunk.cells for chunk in read_chunks()))


@contextmanager
def open_seekable(file: BinaryIO, source: str, max_bytes: int = MAX_BYTES) -> Iterator[BinaryIO]:
    """Yield `file`, or a temporary copy if it is a pipe or has been read from."""
    if file.seekable() and not file.tell():
        yield file
        return
    with TemporaryFile() as copy:
        while block := file.read(_CHUNK_BYTES):
            check_size(copy.tell() + len(block), max_bytes, source)
            copy.write(block)
        copy.seek(0)
        yield copy


def convert_to_cells(frame: pd.DataFrame, first_row: int = 1) -> pd.DataFrame:
    """Convert a typed frame to the format of `Table.cells`."""
    cells = frame.astype("string[pyarrow]").fillna("")
    cells.columns = [str(name).strip() for name in frame.columns]
    return cells.set_axis(range(first_row, first_row + len(cells)))


def _create_reader(
    file: BinaryIO,
    expected: Sequence[str],
    source: str,
    encoding: str | None,
    max_bytes: int,
    max_columns: int,
) -> Callable[[], Iterator[Table]]:
    """Return a function that reads the file's format from its start."""
    signature = file.read(4)
    check_size(file_bytes := file.seek(0, io.SEEK_END), max_bytes, source)
    limits = get_max_decoded_bytes(file_bytes, max_bytes), max_columns
    if signature == b"PAR1":
        return partial(_read_parquet, file, source, *limits)
    if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return partial(_read_workbook, file, expected, source, *limits)
    if signature.startswith((b"\x1f\x8b", b"\xfd7zX", b"\x28\xb5\x2f\xfd")):
        raise FileFormatError(f"{source} is compressed; decompress it first")
    return partial(_read_delimited, file, expected, source, encoding, max_columns)


def _get_chunk_bytes(column_count: int) -> int:
    """Return a size that grows with the columns, each of which has a fixed cost per chunk."""
    return _CHUNK_BYTES * min(max(column_count // _COLUMNS_PER_CHUNK, 1), _MAX_CHUNK_FACTOR)


def _read_parquet(file: BinaryIO, source: str, max_bytes: int, max_columns: int) -> Iterator[Table]:
    from foldgauge.tables.parquet import iterate_parquet_frames

    first_row = 1
    for frame in iterate_parquet_frames(file, source, _get_chunk_bytes, max_bytes, max_columns):
        try:
            cells = convert_to_cells(frame, first_row)
        except ValueError, TypeError, OverflowError, pa.ArrowException:
            raise FileFormatError(f"{source} is a damaged Parquet file") from None
        first_row += len(cells)
        if not cells.empty:
            yield Table(cells, source)


def _read_workbook(
    file: BinaryIO, expected: Sequence[str], source: str, max_bytes: int, max_columns: int
) -> Iterator[Table]:
    from foldgauge.tables.workbook import read_sheets

    sheets = read_sheets(file, source, max_bytes, max_columns)
    groups = [[convert_to_cells(sheet.map(str))] for sheet in sheets]
    previews = [("", header.list_first_rows(sheet)) for sheet in groups]
    index, header_row, titles = header.find_header(previews, expected, source)
    if rows := header.select_data_rows(groups[index], header_row):
        titles = ["", *titles] if header.has_untitled_index(rows, len(titles)) else titles
        yield Table(header.assemble_cells(rows, titles, source), source)


def _read_delimited(
    file: BinaryIO, expected: Sequence[str], source: str, encoding: str | None, max_columns: int
) -> Iterator[Table]:
    try:
        start = next(iterate_blocks(file, source, encoding, _HEAD_BYTES), b"")
        head = next(_FIRST_LINES.finditer(start))[0]
        previews = [
            (separator, header.list_first_rows(parse_delimited(head, separator)))
            for separator in _list_separators(head, source, max_columns)
        ]
        index, header_row, titles = header.find_header(previews, expected, source)
        separator, preview = previews[index]
        column_count, row_count, is_first = mode(map(len, preview.values())), 0, True
        for block in iterate_blocks(
            file, source, encoding, _get_chunk_bytes(len(titles)), separator
        ):
            groups = parse_delimited(block, separator, column_count)
            groups = [group.set_axis(group.index + row_count) for group in groups]
            row_count += sum(map(len, groups))
            if rows := header.select_data_rows(groups, header_row):
                if is_first and header.has_untitled_index(rows, len(titles)):
                    titles = ["", *titles]
                is_first = False
                yield Table(header.assemble_cells(rows, titles, source), source, separator)
    except pa.ArrowInvalid as error:
        raise FileFormatError(f"{source} is not a readable table: {error}") from None


def _list_separators(head: bytes, source: str, max_columns: int) -> list[str]:
    """Return the candidate separators, or raise LimitExceededError for too many columns."""
    counts = {separator: count_columns(head, separator) for separator in _SEPARATORS}
    space_count = counts.pop(" ")  # Spaces may also separate the words of a long cell.
    column_count = max(counts.values())
    check_column_count(column_count if column_count > 1 else space_count, max_columns, source)
    return [*counts, " "] if space_count <= max_columns else list(counts)


def join_chunks(chunks: Iterable[Table], drop_columns: bool = True) -> Table:
    """Concatenate a file's chunks. `drop_columns` drops those without a title or a value."""
    *earlier, last = chunks
    if not earlier:
        return last
    table = replace(last, cells=pd.concat([chunk.cells for chunk in (*earlier, last)]))
    return _drop_empty_columns(table) if drop_columns else table


def _drop_empty_columns(table: Table) -> Table:
    is_used = [bool(title) or (column != "").any() for title, column in table.cells.items()]
    return table if all(is_used) else replace(table, cells=table.cells.loc[:, is_used])


def _drop_summary_row(table: Table, read_cells: Callable[[], Iterable[pd.DataFrame]]) -> Table:
    """Drop the last row if its label and its numbers summarise the rows of `read_cells`."""
    row = table.cells.iloc[-1].astype("string[pyarrow]")
    if len(table.cells) < 2 or (label := find_summary_label(row)) is None:
        return table
    prefix = f"{table.source}, row {row.name}"
    if is_summary_row(row, read_cells()):
        note = f"{prefix}: dropped {label!r}, which summarises the other rows"
        return replace(table, cells=table.cells.iloc[:-1], notes=(note,))
    note = f"{prefix}: kept {label!r} as data, since it does not sum the other rows"
    return replace(table, notes=(note,))
