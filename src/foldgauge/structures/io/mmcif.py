"""Reads the atoms of mmCIF text, and replaces their B-factors. Other tables may be malformed."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from gemmi import cif

from foldgauge.errors import FileFormatError, LimitExceededError
from foldgauge.structures.io.atom_table import (
    REMARK_PREFIX,
    AtomTable,
    FileHeader,
    LazyModel,
    mark_run_starts,
)
from foldgauge.structures.io.mmcif_index import (
    ATOM_LOOP,
    PLACEHOLDER_TAG,
    ModelRows,
    index_models,
    parse_tags,
)
from foldgauge.structures.io.mmcif_metadata import (
    ResiduePlddt,
    attach_plddt,
    read_global_scores,
    read_header,
    read_local_plddt,
)

_ATOM_TAG = re.compile(rb"(?:\A|[\r\n]|loop_)[ \t]*_atom_site\.", re.IGNORECASE)
_TOKEN = re.compile(
    rb"""\#[^\r\n]*|(?<=\n);(?s:.*?)\n;|'.*?'(?=\s|\Z)|".*?"(?=\s|\Z)|\S+""",
)
_INTEGER = re.compile(rb"[+-]?\d{1,18}")
_KEYWORDS = (b"_", b"loop_", b"data_", b"save_", b"stop_")
_B_FACTOR = b"_atom_site.B_iso_or_equiv"
_MAX_NAME_LENGTH = 80
_MIN_LAZY_BYTES = 10**6  # Parsing needs over ten times the text's size in memory.


def is_mmcif(content: bytes) -> bool:
    """Return whether `content` has an `_atom_site` table."""
    # PDB text has underscores only in its header, and a one-byte search is much faster.
    end = content.rfind(b"_") + len(b"site.") + 1
    start = max(content.find(b"_atom_site.", 0, end), content.find(b"_ATOM_SITE.", 0, end))
    return start >= 0 and bool(_ATOM_TAG.search(content, max(start - 100, 0)))


def read_models(content: bytes) -> list[LazyModel]:
    """Return the models of all data blocks. Those of a large file are parsed lazily."""
    annotated = REMARK_PREFIX in content
    if len(content) > _MIN_LAZY_BYTES and (models := _create_lazy_models(content, annotated)):
        return models
    blocks = _parse_document(content)
    return [model for block in blocks for model in read_block_models(block, annotated)]


def read_block_models(block: cif.Block, annotated: bool = False) -> list[LazyModel]:
    """Return the models of one data block, in the order of their first atoms."""
    if not len(block.find_values("_atom_site.Cartn_x")):
        return []
    atoms = _read_atoms(block, header := read_header(block, annotated))
    scores = read_global_scores(block)
    numbers, confidence = _read_column(block, "pdbx_PDB_model_num"), read_local_plddt(block)
    residues = _read_column(block, "label_seq_id") if confidence else numbers
    models: list[LazyModel] = []
    for rows in _group_model_rows(numbers):
        number = numbers[rows[0]].decode("latin-1") or "1"
        model = atoms if len(rows) == len(atoms) else atoms.take(rows)
        model = replace(model, header=replace(header, global_scores=scores.get(number, {})))
        models.append(attach_plddt(model, confidence.get(number), residues[rows]))
    return models


class _MmcifModel(NamedTuple):
    rows: ModelRows
    header: FileHeader
    plddt: ResiduePlddt | None

    def read(self) -> AtomTable:
        head = b"data_atoms\n" + self.rows.head
        line_offset = self.rows.lines_before - head.count(b"\n")
        block = _parse_document(head + bytes(self.rows.text), line_offset)[0]
        atoms = _read_atoms(block, self.header)
        residues = _read_column(block, "label_seq_id") if self.plddt else atoms.numbers
        return attach_plddt(atoms, self.plddt, residues)


def _create_lazy_models(content: bytes, annotated: bool) -> list[LazyModel]:
    """Return lazy models, or [] unless there are several and all other tables are valid."""
    if not (index := index_models(content)) or sum(map(len, index.tables)) < 2:
        return []
    try:
        blocks = [
            block for block in _parse_document(index.rest) if block.find_value(PLACEHOLDER_TAG)
        ]
    except FileFormatError:
        return []
    if len(blocks) != len(index.tables):
        return []
    models: list[LazyModel] = []
    for block, table in zip(blocks, index.tables, strict=True):
        header, confidence = read_header(block, annotated), read_local_plddt(block)
        scores = read_global_scores(block)
        for rows in table:
            model_header = replace(header, global_scores=scores.get(rows.number, {}))
            models.append(_MmcifModel(rows, model_header, confidence.get(rows.number)))
    return models


def replace_b_factors(content: bytes, values: Mapping[int, np.ndarray]) -> bytes:
    """Replace B-factors with per-atom `values`, by model number. NaN keeps the original."""
    output, offset, number = io.BytesIO(), 0, 0
    for head_end, tags, tokens in _iterate_token_groups(content):
        count = len(tokens) // len(tags)
        numbers = np.zeros(count)
        if (tag := b"_atom_site.pdbx_pdb_model_num") in tags:
            numbers = np.array([token[0] for token in tokens[tags.index(tag) :: len(tags)]])
        b_factors = np.full(count, np.nan)
        for rows in _group_model_rows(numbers):
            number += 1
            b_factors[rows] = values.get(number, np.nan)
        texts = [None if np.isnan(value) else b"%.2f" % value for value in b_factors.tolist()]
        if (tag := _B_FACTOR.lower()) in tags:
            edits = [
                (*token.span(), text.ljust(len(token[0])))
                for token, text in zip(tokens[tags.index(tag) :: len(tags)], texts, strict=True)
                if text
            ]
        else:
            ends = zip(tokens[len(tags) - 1 :: len(tags)], texts, strict=True)
            edits = [(head_end, head_end, _B_FACTOR + b"\n")] if head_end else []
            edits += [(last.end(), last.end(), b" " + (text or b"?")) for last, text in ends]
        for start, stop, text in edits:
            output.writelines([content[offset:start], text])
            offset = stop
    output.write(content[offset:])
    return output.getvalue()


def set_remark(content: bytes, remark: bytes) -> bytes:
    """Insert `remark` as a comment, or replace an earlier foldgauge remark."""
    if not remark or REMARK_PREFIX in content:
        return re.sub(REMARK_PREFIX + rb"[^\r\n]*", remark, content)
    # Insert after the `data_` line, by which some programs detect the format.
    match = re.search(rb"^[ \t]*data_\S*[ \t]*(\r?\n)", content, re.MULTILINE | re.IGNORECASE)
    position, newline = (match.end(), match[1]) if match else (0, b"\n")
    return content[:position] + b"# " + remark + newline + content[position:]


def _iterate_token_groups(
    content: bytes,
) -> Iterator[tuple[int | None, list[bytes], list[re.Match[bytes]]]]:
    """Yield (header end, tags, tokens) for each loop, or for each model of a large file.

    The header end is None for all but the first model of a loop.
    """
    if len(content) <= _MIN_LAZY_BYTES or not (index := index_models(content)):
        for loop, tags, tokens in _iterate_atom_loops(content):
            yield loop.end(), tags, tokens
        return
    for table in index.tables:
        for rows in table:
            start, stop = rows.text.start, rows.text.stop
            tokens = _drop_comments(_TOKEN.finditer(content, start, stop))
            yield start if rows is table[0] else None, parse_tags(rows.head), tokens


def _drop_comments(tokens: Iterable[re.Match[bytes]]) -> list[re.Match[bytes]]:
    return [token for token in tokens if not token[0].startswith(b"#")]


def _iterate_atom_loops(
    content: bytes,
) -> Iterator[tuple[re.Match[bytes], list[bytes], list[re.Match[bytes]]]]:
    """Yield the header match, tags and value tokens of each `_atom_site` loop."""
    for loop in ATOM_LOOP.finditer(content):
        tokens = takewhile(
            lambda token: not token[0].lower().startswith(_KEYWORDS),
            _TOKEN.finditer(content, loop.end()),
        )
        yield loop, parse_tags(loop[0]), _drop_comments(tokens)


def _parse_document(content: bytes, line_offset: int = 0) -> cif.Document:
    if not content.isascii():  # as in an author's name
        content = content.decode("ascii", "replace").encode("ascii", "replace")
    try:
        return cif.read_string(content, check_level=0)
    except (RuntimeError, ValueError) as error:
        reason = re.sub(
            r"^\w+:(\d+)\S*",
            lambda location: f"bad mmCIF at line {int(location[1]) + line_offset}:",
            " ".join(str(error).split()),
        )
    # The syntax error may be in an unused table: retry with only the atoms.
    tables = [
        b"data_atoms\n" + content[loop.start() : tokens[-1].end()] + b"\n"
        for loop, _, tokens in _iterate_atom_loops(content)
        if tokens
    ]
    if tables:
        with suppress(RuntimeError, ValueError):
            return cif.read_string(b"".join(tables), check_level=0)
    raise FileFormatError(reason)


def _read_atoms(block: cif.Block, header: FileHeader) -> AtomTable:
    names = _read_column(block, "label_atom_id", "auth_atom_id")
    residue_names = _read_column(block, "label_comp_id", "auth_comp_id")
    if not (names != b"").any() or not (residue_names != b"").any():
        raise FileFormatError("the mmCIF table of atoms has no names of atoms or of residues")
    numbers = _read_column(block, "auth_seq_id", "label_seq_id")
    starts = mark_run_starts(numbers)
    integers = np.array(list(map(_parse_integer, numbers[starts].tolist())))
    suffixes = np.char.lstrip(numbers, b"+-0123456789")
    return AtomTable(
        names=names,
        residue_names=residue_names,
        chains=_read_column(block, "auth_asym_id", "label_asym_id"),
        numbers=integers[np.cumsum(starts) - 1],
        insertions=np.char.add(suffixes, _read_column(block, "pdbx_PDB_ins_code")),
        positions=np.column_stack([_read_floats(block, f"Cartn_{axis}") for axis in "xyz"]),
        b_factors=_read_floats(block, "B_iso_or_equiv"),
        hetero=_read_column(block, "group_PDB") == b"HETATM",
        altlocs=_read_column(block, "label_alt_id"),
        elements=_read_column(block, "type_symbol"),
        occupancies=_read_floats(block, "occupancy"),
        sections=_read_column(block, "label_asym_id"),
        header=header,
    )


def _get_values(block: cif.Block, name: str) -> list[str]:
    column, x = (block.find_values(f"_atom_site.{tag}") for tag in (name, "Cartn_x"))
    if len(column) not in (0, len(x)):
        raise FileFormatError(
            f"bad mmCIF: _atom_site.{name} and _atom_site.Cartn_x are not in one loop "
            f"({len(column):,} and {len(x):,} values)"
        )
    return list(column)


def _read_column(block: cif.Block, *names: str) -> np.ndarray:
    """Return the first non-empty `_atom_site` column of `names`, without quotes or null markers."""
    for name in names:
        if values := _get_values(block, name):
            is_constant = values.count(values[0]) == len(values)  # common, and faster
            # An array has the width of its longest value.
            length = len(values[0]) if is_constant else max(map(len, set(values)))
            if length > _MAX_NAME_LENGTH:
                raise LimitExceededError(
                    f"_atom_site.{name} has a value of {length:,} characters, "
                    f"over the limit of {_MAX_NAME_LENGTH}"
                )
            if is_constant:
                column = np.full(len(values), values[0].encode())
            else:
                column = np.array(values, dtype=f"S{length}")
            first_bytes = column.view(np.uint8)[:: column.itemsize]
            is_quoted = (first_bytes == ord('"')) | (first_bytes == ord("'"))
            for row in np.flatnonzero(is_quoted).tolist():
                column[row] = column[row][1:-1].strip()
            column[(column == b"?") | (column == b".")] = b""
            if (column != b"").any():
                return column
    return np.zeros(len(block.find_values("_atom_site.Cartn_x")), dtype="S1")


def _read_floats(block: cif.Block, name: str) -> np.ndarray:
    if not (values := _get_values(block, name)):
        return np.full(len(block.find_values("_atom_site.Cartn_x")), np.nan)
    try:
        if values[0] == values[-1] and values.count(values[0]) == len(values):
            return np.full(len(values), float(values[0]))
        return np.fromiter(map(float, values), float, len(values))
    except ValueError:  # `?`, or an uncertainty in brackets
        return np.array([cif.as_number(cif.as_string(value)) for value in values])


def _parse_integer(text: bytes) -> int:
    return int(match[0]) if (match := _INTEGER.match(text)) else 0


def _group_model_rows(numbers: np.ndarray) -> list[np.ndarray]:
    _, first_rows, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    rows = np.split(np.argsort(inverse, kind="stable"), np.cumsum(np.bincount(inverse))[:-1])
    return [rows[position] for position in np.argsort(first_rows)]
