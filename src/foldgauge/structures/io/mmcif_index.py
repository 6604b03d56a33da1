"""Locates each model's rows in mmCIF text without parsing it, to distribute a file to workers."""

import re
from functools import cache
from typing import NamedTuple

from foldgauge.structures.io.atom_table import ByteSlice

ATOM_LOOP = re.compile(rb"loop_(?:\s|#.*)++(?:_atom_site\.\S+(?:\s|#.*)++)+", re.IGNORECASE)
PLACEHOLDER_TAG = "_foldgauge.atoms"
"""The tag that replaces a removed `_atom_site` loop."""

_MODEL_TAG, _X_TAG = b"_atom_site.pdbx_pdb_model_num", b"_atom_site.cartn_x"
_ROW = rb"[ \t]*[^\s#_;]"  # the start of a line of values
_ROWS_PER_MATCH = 5000  # The regex engine allocates memory for each repetition.
_LOOP_END = re.compile(rb"\s*(?:#[^\r\n]*(?:[\r\n]\s*|\Z))*(?:_|loop_|data_|\Z)", re.IGNORECASE)


class ModelRows(NamedTuple):
    """One model's lines in an `_atom_site` loop."""

    head: bytes
    """The loop's header."""
    text: ByteSlice
    number: str
    lines_before: int


class ModelIndex(NamedTuple):
    """The models of each `_atom_site` loop, and the text without those loops."""

    tables: list[list[ModelRows]]
    rest: bytes


def parse_tags(head: bytes) -> list[bytes]:
    """Return the lower-case tags of a loop header."""
    return re.findall(rb"_atom_site\.\S+", head.lower())


def index_models(content: bytes) -> ModelIndex | None:
    """Index the models; return None unless each row is one line and each model is contiguous."""
    tables, rest, offset, counted_offset, lines = [], [], 0, 0, 0
    while loop := ATOM_LOOP.search(content, offset):
        tags = parse_tags(loop[0])
        spans = _find_model_spans(content, loop.end(), tags) if _X_TAG in tags else None
        if not spans:
            return None
        rest += [content[offset : loop.start()], f"{PLACEHOLDER_TAG} 1\n".encode()]
        head, models = loop[0], []
        for number, (start, offset) in spans.items():
            lines, counted_offset = lines + content.count(b"\n", counted_offset, start), start
            models.append(
                ModelRows(head, ByteSlice(content, start, offset), number.decode(), lines)
            )
        tables.append(models)
    return ModelIndex(tables, b"".join([*rest, content[offset:]]))


def _find_model_spans(
    content: bytes, position: int, tags: list[bytes]
) -> dict[bytes, tuple[int, int]] | None:
    run = _compile_row_pattern(tags[::-1].index(_MODEL_TAG) if _MODEL_TAG in tags else None)
    spans: dict[bytes, tuple[int, int]] = {}
    while not _LOOP_END.match(content, position):
        if not (match := run.match(content, position)) or len(match["row"].split()) != len(tags):
            return None
        number = match["number"] or b"1"
        start, stop = spans.get(number, (position, position))
        if stop != position or not number.isdigit():
            return None
        spans[number] = start, position = start, match.end()
    return spans


@cache
def _compile_row_pattern(columns_after: int | None) -> re.Pattern[bytes]:
    """Compile a pattern for one model's lines. The model number is usually in the last column."""
    first, repeated = rb"(?P<number>)", b""
    if columns_after is not None:
        after = rb"(?:[ \t]+\S+){%d}[ \t\r]*" % columns_after
        first, repeated = rb"[ \t](?P<number>\S+)" + after, rb"[ \t](?P=number)" + after
    line = _ROW + rb".*%b(?:\n|\Z)"
    return re.compile(
        rb"(?P<row>%b)(?:%b){0,%d}" % (line % first, line % repeated, _ROWS_PER_MATCH)
    )
