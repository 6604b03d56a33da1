"""Reads the sheets of a workbook, after measuring their decoded size."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import pandas as pd
from python_calamine import CalamineError

from foldgauge.errors import FileFormatError, InputError, LimitExceededError
from foldgauge.tables.limits import check_column_count, check_size

_BYTES_PER_CELL = 32  # calamine allocates the whole rectangle around a sheet's cells.
_MAX_SPARSE_CELLS, _MIN_FILLED_FRACTION = 200_000, 0.02
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si\b")
_CELL = re.compile(rb"<(?:\w+:)?c\s([^<>]*)(?<!/)>\s*(?:<(?:\w+:)?v>\s*(\d{1,9})\s*<)?")
_REFERENCE = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,9})""")
_IS_SHARED = re.compile(rb"""\bt=["']s["']""")


def read_sheets(
    file: BinaryIO, source: str, max_bytes: int, max_columns: int
) -> list[pd.DataFrame]:
    """Return each sheet's values, from cell A1."""
    try:
        is_measured = zipfile.is_zipfile(file) and _check_xlsx(file, source, max_bytes, max_columns)
        file.seek(0)
        with pd.ExcelFile(file, engine="calamine") as workbook:
            for name in [] if is_measured else workbook.sheet_names:
                last_row, last_column = workbook.book.get_sheet_by_name(name).end or (0, 0)
                check_column_count(last_column + 1, max_columns, source)
                check_size(_BYTES_PER_CELL * (last_row + 1) * (last_column + 1), max_bytes, source)
            sheets = pd.read_excel(workbook, None, header=None, dtype=object, na_filter=False)
    except InputError:
        raise
    except CalamineError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error:
        raise FileFormatError(f"{source} is not a readable Excel workbook") from None
    return list(sheets.values())


def _check_xlsx(file: BinaryIO, source: str, max_bytes: int, max_columns: int) -> bool:
    """Check the limits against the cells in an .xlsx file's XML, and return False for others."""
    with zipfile.ZipFile(file) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), max_bytes, source)
        names = [name for name in archive.namelist() if name.lower().endswith(".xml")]
        string_sizes = [
            len(item)
            for name in names
            if "sharedstrings" in name.lower()
            for item in _SHARED_STRING.split(archive.read(name))[1:]
        ]
        sheet_names, byte_count = [name for name in names if "sheets/" in name.lower()], 0
        for name in sheet_names:
            for size in _iterate_sizes(archive.read(name), string_sizes, source, max_columns):
                check_size(byte_count := byte_count + size, max_bytes, source)
    return bool(sheet_names)


def _iterate_sizes(
    xml: bytes, string_sizes: list[int], source: str, max_columns: int
) -> Iterator[int]:
    """Yield byte counts that sum to a sheet's decoded size. Its `dimension` tag may be wrong."""
    cell_count, last_row, last_letters = 0, 0, b""
    for cell in _CELL.finditer(xml):
        cell_count += 1
        if reference := _REFERENCE.search(cell[1]):
            last_row = max(last_row, int(reference[2]))
            if (len(reference[1]), reference[1]) > (len(last_letters), last_letters):
                last_letters = reference[1]
        if cell[2] and _IS_SHARED.search(cell[1]) and int(cell[2]) < len(string_sizes):
            yield string_sizes[int(cell[2])]
    column_count = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(last_letters)))
    area = last_row * column_count
    if area > max(_MAX_SPARSE_CELLS, cell_count / _MIN_FILLED_FRACTION):
        raise LimitExceededError(
            f"{source}: a sheet of {cell_count:,} cells extends to column {last_letters.decode()} "
            f"and row {last_row:,}; delete the cells outside the table"
        )
    check_column_count(column_count, max_columns, source)
    yield _BYTES_PER_CELL * area
