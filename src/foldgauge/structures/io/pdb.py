"""Reads the atoms of PDB text, and replaces their B-factors.

gemmi's parser is not used, because it misreads some inputs without an error. In a sample of 521
PDB files, gemmi 0.7.5 refused none and misread four: a deposited homodimer with a repeated chain
label, two files whose chain names shift the columns, and one with Amber's four-letter terminal
residues. It also reads an overflowed coordinate (`********`) as 0. Replacing B-factors in place
needs each atom's byte offset, which gemmi does not keep.
"""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldgauge.errors import FileFormatError
from foldgauge.structures.io.atom_table import (
    EXPERIMENTAL_METHOD,
    REMARK_PREFIX,
    AtomTable,
    ByteSlice,
    FileHeader,
    LazyModel,
)
from foldgauge.structures.io.nomenclature import identify_residue, is_four_letter_name

_MODEL_BOUNDARY = re.compile(rb"\n(?:MODEL|ENDMDL|END)\b")
# Also matches an indented or garbled line, so that it is reported instead of skipped.
_ATOM_LINE = re.compile(rb"ATOM[^A-Za-z\n]|HETATM|[ \t\x1b][^A-Z\n]{0,9}(?:ATOM|HETATM) *\d")
_ANY_ATOM_LINE = re.compile(rb"\n(?:" + _ATOM_LINE.pattern + rb")")
_MODIFIED = re.compile(rb"\nMODRES.{6}(.{3}).{9}(.{3})")
_METHOD = re.compile(rb"\nEXPDTA(.*)")
_RESOLUTION = re.compile(rb"\nREMARK   2 RESOLUTION\. +0*[1-9.]*[1-9]")
# The format requires REMARK records to precede all of these.
_AFTER_REMARKS = re.compile(
    rb"(?<![^\r\n])(?:DBREF|SEQADV|SEQRES|MODRES|HET|HELIX|SHEET|SSBOND|LINK|CRYST1|MODEL|ATOM)"
)
_NUMBER = re.compile(rb" *-?\d*\.?\d+")

_WIDTH = 88  # the format's 80 columns, plus the maximum shift
_MAX_SHIFT = 8
_MIN_MEAN_LINE_LENGTH = 10  # bytes
_DECIMAL_COLUMNS = (34, 42, 50)  # 0-based columns for x, y and z
_SPACE, _POINT, _MINUS, _ZERO = b" .-0"


class _PdbModel(NamedTuple):
    text: ByteSlice
    header: FileHeader

    def read(self) -> AtomTable:
        return _read_atoms(_normalize_newlines(bytes(self.text)), self.header)


def has_atoms(content: bytes) -> bool:
    """Return whether any line starts like an ATOM or HETATM record."""
    return bool(_ANY_ATOM_LINE.search(_normalize_newlines(content)))


def read_models(content: bytes) -> list[LazyModel]:
    """Return one model for each run of atoms between MODEL, ENDMDL and END records."""
    text = _normalize_newlines(content)
    if not (first := _ANY_ATOM_LINE.search(text)):
        return []
    header = _read_header(text[: first.start()])
    spans = _find_model_spans(text)  # Offsets in `text` are one greater than in `content`.
    return [_PdbModel(ByteSlice(content, start, stop - 1), header) for start, stop in spans]


def replace_b_factors(content: bytes, values: Mapping[int, np.ndarray]) -> bytes:
    """Replace B-factors with per-atom `values`, by model number. NaN keeps the original."""
    text, chunks, offset = _normalize_newlines(content), [], 0
    for number, (start, stop) in enumerate(_find_model_spans(text), start=1):
        if number not in values:
            continue
        lines, columns = _split_lines(text[start:stop])
        starts = start - 1 + np.cumsum([0, *(len(line) + 1 for line in lines)])
        rows = np.flatnonzero(_mark_atom_lines(lines, columns))
        shifts = _detect_shifts(columns[rows]).tolist()
        for row, shift, value in zip(rows.tolist(), shifts, values[number], strict=True):
            if not np.isnan(value):
                line = lines[row]
                before = line[: 60 + shift] if len(line) >= 60 + shift else _append_occupancy(line)
                chunks.append(content[offset : starts[row]])
                chunks.append(before.ljust(60 + shift) + b"%6.2f" % value)
                offset = starts[row] + min(len(line), 66 + shift)
    return b"".join([*chunks, content[offset:]])


def _append_occupancy(line: bytes) -> bytes:
    return line.rstrip() + b"  1.00"  # Other parsers fail on a B-factor after a blank occupancy.


def set_remark(content: bytes, remark: bytes) -> bytes:
    """Insert `remark` as a REMARK record, or replace an earlier foldgauge remark."""
    if not remark or REMARK_PREFIX in content:
        return re.sub(REMARK_PREFIX + rb"[^\r\n]*", remark, content)
    index = match.start() if (match := _AFTER_REMARKS.search(content)) else 0
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    return content[:index] + b"REMARK  99 " + remark + newline + content[index:]


def _normalize_newlines(content: bytes) -> bytes:
    """Precede every line with a newline, which increases all offsets by one."""
    return b"\n" + content.replace(b"\r", b"\n")


def _find_model_spans(text: bytes) -> list[tuple[int, int]]:
    cuts = [0, *(match.start() for match in _MODEL_BOUNDARY.finditer(text)), len(text)]
    return [span for span in pairwise(cuts) if _ANY_ATOM_LINE.search(text, *span)]


def _read_header(text: bytes) -> FileHeader:
    methods = b" ".join(_METHOD.findall(text)).decode("latin-1")
    return FileHeader(
        {name.strip(): parent.strip() for name, parent in _MODIFIED.findall(text)},
        bool(EXPERIMENTAL_METHOD.search(methods) if methods else _RESOLUTION.search(text)),
        REMARK_PREFIX in text,
    )


def _split_lines(text: bytes) -> tuple[list[bytes], np.ndarray]:
    """Return the lines, as a list and as a space-padded byte matrix."""
    lines = text.split(b"\n")
    columns = np.array(lines, dtype=f"S{_WIDTH}").view(np.uint8).reshape(-1, _WIDTH)
    return lines, np.maximum(columns, _SPACE, out=columns)


def _require_long_lines(text: bytes) -> None:
    """Reject text of mostly short lines, since each line is padded to `_WIDTH` bytes in memory."""
    if len(text) > 10**6 and text.count(b"\n") > len(text) // _MIN_MEAN_LINE_LENGTH:
        raise FileFormatError("most of its lines are too short to hold an atom")


def _mark_atom_lines(lines: list[bytes], columns: np.ndarray) -> np.ndarray:
    atom = (_slice_field(columns, 0, 5) == b"ATOM ") | (_slice_field(columns, 0, 6) == b"HETATM")
    unusual = ~atom & ((columns[:, 0] == _SPACE) | (columns[:, 1] == ord("T")))
    for row in np.flatnonzero(unusual).tolist():
        if _ATOM_LINE.match(lines[row]):
            if not lines[row][:11].removeprefix(b"ATOM").isdigit():  # a seven-digit serial number
                raise _create_coordinate_error(columns[row])
            atom[row] = True
    return atom


def _read_atoms(text: bytes, header: FileHeader) -> AtomTable:
    _require_long_lines(text)
    lines, columns = _split_lines(text)
    atom = _mark_atom_lines(lines, columns)
    sections = np.cumsum(_slice_field(columns, 0, 3) == b"TER")[atom]
    columns, chain_prefixes, number_offsets = _remove_shifts(columns.compress(atom, axis=0))
    chain_column = 20 if _has_wide_chain_names(columns) else 21
    chains = _read_names(columns, chain_column, 22)
    return AtomTable(
        names=_read_names(columns, 12, 16),
        residue_names=_read_names(columns, 17, chain_column),
        chains=chains if chain_prefixes is None else np.char.add(chain_prefixes, chains),
        numbers=_read_residue_numbers(columns) + number_offsets,
        insertions=_read_names(columns, 26, 27),
        positions=_read_positions(columns),
        b_factors=_read_hundredths(columns, 60),
        hetero=columns[:, 0] == ord("H"),
        altlocs=_read_names(columns, 16, 17),
        elements=_slice_field(columns, 76, 78),
        occupancies=_read_hundredths(columns, 54),
        sections=sections,
        segments=_slice_field(columns, 72, 76),
        header=header,
    )


def _slice_field(columns: np.ndarray, start: int, stop: int) -> np.ndarray:
    return np.ascontiguousarray(columns[:, start:stop]).view(f"S{stop - start}")[:, 0]


def _read_names(columns: np.ndarray, start: int, stop: int) -> np.ndarray:
    if stop == start + 1:  # faster than stripping
        return (columns[:, start] * (columns[:, start] != _SPACE)).view("S1")
    return np.char.strip(_slice_field(columns, start, stop))


def _detect_shifts(columns: np.ndarray) -> np.ndarray:
    """Return how many columns an overlong name or number shifts each line's coordinates."""
    shifts = np.zeros(len(columns), dtype=np.intp)
    for shift in range(_MAX_SHIFT + 1):
        fits = np.logical_and.reduce(
            [columns[:, index + shift] == _POINT for index in _DECIMAL_COLUMNS]
        )
        if shift == 0 and fits.all():
            break
        # A nine-character coordinate also shifts the decimal points, but has no leading spaces.
        fits &= _slice_field(columns, 27 + shift, 30 + shift) == b"   "
        shifts[fits & (columns[:, 53 + shift] != _SPACE)] = shift
    return shifts


def _remove_shifts(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Restore the standard columns; also return the overflow of chain names and residue numbers."""
    shifts = _detect_shifts(columns)
    number_offsets = np.zeros(len(columns), dtype=np.intp)
    if not shifts.any():
        return columns, None, number_offsets
    chain_prefixes = np.zeros(len(columns), dtype=f"S{_MAX_SHIFT}")
    for shift in np.unique(shifts[shifts > 0]).tolist():
        rows = np.flatnonzero(shifts == shift)
        lines = columns[rows]
        extra = _slice_field(lines, 22, 22 + shift)
        long_serial = lines[:, 10 + shift] - _ZERO <= 9
        long_serial &= (lines[:, 11] != _SPACE) & (lines[:, 11 + shift] == _SPACE)
        long_number = ~long_serial & np.char.isdigit(extra) & (lines[:, 22 + shift] != _SPACE)
        long_chain = ~long_serial & ~long_number
        number_offsets[rows[long_number]] = extra[long_number].astype(np.intp) * 10_000
        chain_prefixes[rows[long_chain]] = _read_names(lines[long_chain], 21, 21 + shift)
        for selected, cut in ((long_serial, 6), (long_chain, 21), (long_number, 22)):
            columns[rows[selected], cut:-shift] = lines[selected, cut + shift :]
    return columns, chain_prefixes, number_offsets


def _has_wide_chain_names(columns: np.ndarray) -> bool:
    """Return whether column 21 starts a two-letter chain name instead of ending a residue name."""
    names = set(_slice_field(columns[columns[:, 20] != _SPACE], 17, 21).tolist())
    unknown = (name for name in names if not is_four_letter_name(name))
    return any(identify_residue(name[:3].strip()).standard for name in unknown)


def _parse_fixed_point(fields: np.ndarray, point: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Parse right-aligned numbers as integers without the decimal point, with a validity mask."""
    characters = np.ascontiguousarray(fields.T)
    digits = characters - _ZERO
    is_digit, minus, space = digits <= 9, characters == _MINUS, characters == _SPACE
    allowed = is_digit | minus | space
    allowed[1:] &= is_digit[1:] | space[:-1]  # Only spaces come before a space or a sign.
    indices = np.arange(len(characters))
    powers = indices[::-1] - (0 if point is None else indices < point)
    if point is not None:
        allowed[point] = characters[point] == _POINT
    # float32 represents integers exactly up to 2**24.
    values = (10.0**powers).astype(np.float32) @ (digits * is_digit).astype(np.float32)
    integers = values.astype(np.intp)
    return np.where(minus.any(axis=0), -integers, integers), allowed.all(axis=0) & is_digit[-1]


def _read_positions(columns: np.ndarray) -> np.ndarray:
    fields = columns[:, 30:54].reshape(-1, 8)
    thousandths, is_valid = _parse_fixed_point(fields, point=4)
    values = thousandths / 1000
    for index in np.flatnonzero(~is_valid).tolist():
        if not _NUMBER.fullmatch(text := fields[index].tobytes()):
            raise _create_coordinate_error(columns[index // 3])
        values[index] = float(text)
    # An overflowing z coordinate puts its last digit in the first occupancy column.
    overrun = ~is_valid[2::3] & (columns[:, 54] != _SPACE)
    if overrun.any():
        raise _create_coordinate_error(columns[overrun.argmax()])
    return values.reshape(-1, 3)


def _create_coordinate_error(line: np.ndarray) -> FileFormatError:
    if "\N{NO-BREAK SPACE}".encode() in line.tobytes():
        return FileFormatError(
            "an atom's line has no-break spaces, as in text copied from a web page"
        )
    text = line[:60].tobytes().rstrip().decode("ascii", "replace")
    return FileFormatError(
        f"no coordinates in columns 31–54, or the columns are shifted, in {text!r}"
    )


def _read_hundredths(columns: np.ndarray, start: int) -> np.ndarray:
    """Parse the six-column field at `start`. A blank or invalid value is NaN."""
    fields = _slice_field(columns, start, start + 6)
    if len(fields) > 1 and fields.tobytes() == fields[:1].tobytes() * len(fields):
        return np.repeat(_read_hundredths(columns[:1], start), len(fields))
    hundredths, is_valid = _parse_fixed_point(columns[:, start : start + 6], point=3)
    values = np.where(is_valid, hundredths / 100, np.nan)
    if not is_valid.all():
        texts, inverse = np.unique(fields[~is_valid], return_inverse=True)
        numbers = [float(text) if _NUMBER.fullmatch(text.rstrip()) else np.nan for text in texts]
        values[~is_valid] = np.array(numbers)[inverse]
    return values


def _read_residue_numbers(columns: np.ndarray) -> np.ndarray:
    numbers, is_valid = _parse_fixed_point(columns[:, 22:26], point=None)
    irregular = _slice_field(columns[~is_valid], 22, 26).tolist()
    numbers[~is_valid] = list(map(_parse_residue_number, irregular))
    return numbers


def _parse_residue_number(text: bytes) -> int:
    try:
        return int(text)
    except ValueError:
        # Hybrid-36 continues after 9999 with A000.
        return int(text, 36) - int("A000", 36) + 10_000 if text.isalnum() else 0
