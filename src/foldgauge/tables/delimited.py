"""Parses delimited text with Arrow, including rows of unequal length."""

import codecs
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from foldgauge.errors import FileFormatError, InputError

type RowGroups = list[pd.DataFrame]
"""One frame of text per row length. Each index holds row numbers, counted from 1."""

_BLOCK_BYTES = 2**24  # Arrow rejects a row that is longer than its block.


def iterate_blocks(
    file: BinaryIO, source: str, encoding: str | None, block_size: int, separator: str | None = None
) -> Iterator[bytes]:
    """Yield a file's text as UTF-8, in blocks of whole lines, or of whole rows with `separator`."""
    file.seek(0)
    codec = encoding or json.detect_encoding(file.read(4))
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, codec, newline="")
    except LookupError:
        raise InputError(f"unknown encoding {codec!r}; name one such as cp1252") from None
    remainder, line_count = b"", 0
    try:
        while lines := text.read(block_size):
            block = remainder + (lines + text.readline(_BLOCK_BYTES)).encode()
            end = _find_last_row_end(block, separator) if separator else len(block)
            block, remainder = block[:end], block[end:]
            line_count += block.count(b"\n")
            if len(remainder) > _BLOCK_BYTES:
                raise FileFormatError(f"{source}, line {line_count + 1}: a quote is never closed")
            if block:
                yield block
    except UnicodeError:
        raise FileFormatError(
            f"{source}, line {_find_undecodable_line(file, codec)}: the encoding is not "
            f"{encoding or 'UTF-8 or UTF-16'}; save it as UTF-8, or name its encoding, "
            "such as cp1252, in --encoding or data.encoding"
        ) from None
    finally:
        if not file.closed:
            text.detach()  # The wrapper would close the file.
    if remainder:
        yield remainder


def _find_last_row_end(block: bytes, separator: str) -> int:
    """Return the length of the complete rows. A quoted cell may contain line breaks."""
    if b'"' not in block:
        return len(block)
    delimiter = re.escape(separator.encode())
    padding = b"" if separator == " " else b" *+"
    cell = rb'%b(?:"[^"]*+(?:""[^"]*+)*+"|(?!"))[^%b\r\n]*+' % (padding, delimiter)
    rows = rb"(?:%b(?:%b%b)*+(?:\r\n?|\n|\Z))*+" % (cell, delimiter, cell)
    return next(re.finditer(rows, block)).end()


def _find_undecodable_line(file: BinaryIO, codec: str) -> int:
    file.seek(0)
    line_number = 1
    with suppress(UnicodeError):
        for text in codecs.iterdecode(file, codec):
            line_number += text.count("\n")
    return line_number


def count_columns(content: bytes, separator: str) -> int:
    """Return the largest number of cells in a row, without parsing them."""
    lines = re.sub(rb'"[^"]*"', b"x", content).splitlines()
    if separator == " ":
        return max((len(line.split()) for line in lines), default=1)
    return 1 + max((line.count(separator.encode()) for line in lines), default=0)


def parse_delimited(content: bytes, separator: str, column_count: int = 1) -> RowGroups:
    r"""Parse UTF-8 text. Rows of `column_count` cells take the fast path; others are parsed again.

    Examples
    --------
    >>> groups = parse_delimited(b'title\na, b\n1, "x,y"\n', ",", column_count=2)
    >>> [(group.index.tolist(), group.to_numpy().tolist()) for group in groups]
    [([2, 3], [['a', 'b'], ['1', 'x,y']]), ([1], [['title']])]
    """
    if not (content := _strip_leading_spaces(content, separator)):
        return []
    irregular_rows: defaultdict[int, dict[int, str]] = defaultdict(dict)

    def defer_row(row: csv.InvalidRow) -> str:
        irregular_rows[row.actual_columns][row.number] = row.text
        return "skip"

    options = csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
    )
    options.invalid_row_handler = defer_row
    regular = _read_csv(content, column_count, options)
    deferred = [number for rows in irregular_rows.values() for number in rows]
    groups = [regular.set_axis(pd.RangeIndex(1, len(regular) + len(deferred) + 1).drop(deferred))]
    options.invalid_row_handler = None
    for length, rows in irregular_rows.items():
        text = "\n".join(rows.values())
        groups.append(_read_csv(text.encode(), length, options).set_axis(list(rows)))
    return groups


def _read_csv(content: bytes, column_count: int, options: csv.ParseOptions) -> pd.DataFrame:
    names = list(map(str, range(column_count)))
    table = csv.read_csv(
        pa.py_buffer(content),
        # Arrow reports row numbers only when it reads on one thread.
        csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
        options,
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    return table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))


def _strip_leading_spaces(content: bytes, separator: str) -> bytes:
    """Remove the spaces that start a cell, since Arrow would treat a quote after them as text."""
    if separator == " ":
        content = b"".join(line.strip() + b"\n" for line in content.splitlines())
    delimiters = (separator + "\r\n").encode()
    padded_starts = (bytes([delimiter]) + b" " for delimiter in delimiters)
    if b" " not in content or not (content[:1] == b" " or any(s in content for s in padded_starts)):
        return content
    # A quoted cell is matched whole, which preserves the delimiters and spaces inside it.
    return re.sub(rb'(?<![^%b])(?: *("[^"]*(?:""[^"]*)*"?)| +)' % delimiters, rb"\1", content)
