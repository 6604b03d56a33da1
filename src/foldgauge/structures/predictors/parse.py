"""Parses JSON, NPZ and NPY confidence files, within size limits and without unpickling."""

import io
import json
import re
import warnings
import zipfile
from typing import Any

import numpy as np

from foldgauge.errors import FileFormatError, InputError, LimitExceededError

type Fields = dict[str, Any]

MAX_NPZ_BYTES = 512 * 2**20
"""Bytes in an NPZ file, unpacked: the aligned errors of 11,000 tokens."""
MAX_JSON_FIELD_BYTES = 32 * 2**20
"""Bytes of JSON outside the large numeric arrays. A model of 100,000 atoms has about 2 MB."""

_MIN_LAZY_BYTES = 2**16  # As lists of Python floats, arrays take six times the size of their text.
_ARRAY_START = re.compile(rb'"(\w{1,64})"\s*+:\s*+(?=\[\s*+(\[\s*+)?[-\d])')
_VECTOR_END, _MATRIX_END = re.compile(rb"\]"), re.compile(rb"\]\s*+\]")
_MAX_ROWS = 20_000  # More wouldn't fit in a file of the permitted size.


class _LazyArray:
    """The JSON text of a vector or a matrix, which is parsed only if NumPy converts it."""

    def __init__(self, text: memoryview, is_matrix: bool) -> None:
        self._text, self._is_matrix = text, is_matrix

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        text = bytes(self._text).translate(None, b"[ \t\r\n")
        try:
            if not self._is_matrix:
                return np.fromstring(text, dtype or np.float32, sep=",")
            if all(rows := text.split(b"],", _MAX_ROWS)):
                return np.loadtxt(rows, dtype or np.float32, comments=None, delimiter=",", ndmin=2)
        except ValueError:
            pass
        raise FileFormatError("corrupt: an array is ragged, or has a value that is not a number")


def parse_fields(name: str, content: bytes) -> Fields:
    """Parse a file by the extension of `name`. An NPY file yields the field `array`.

    Examples
    --------
    >>> parse_fields("scores.json", b'[{"iptm": 0.8}]')
    {'iptm': 0.8}
    """
    try:
        if name.endswith(".json"):
            return _parse_json(content)
        with warnings.catch_warnings(action="ignore"):  # NumPy evaluates the header as Python.
            if name.endswith(".npz"):
                return _parse_npz(content)
            return {"array": np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)}
    except InputError:
        raise
    except Exception:  # noqa: BLE001 - zipfile and NumPy raise a dozen types for corrupt input
        file_format = name.rpartition(".")[2].upper()
        raise FileFormatError(f"corrupt, or not plain {file_format} data") from None


def _parse_npz(content: bytes) -> Fields:
    fields = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        # zipfile inflates no more than a member declares; bzip2 and LZMA have no such bound.
        if sum(member.file_size for member in archive.infolist()) > MAX_NPZ_BYTES:
            raise LimitExceededError(f"over the limit of {MAX_NPZ_BYTES >> 20} MB unpacked")
        for member in archive.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("NumPy writes no other compression")
            with archive.open(member) as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            fields[member.filename.removesuffix(".npy")] = array
    return fields


def _parse_json(content: bytes) -> Fields:
    arrays, chunks, copied_end, position = {}, [], 0, 0
    while start := _ARRAY_START.search(content, position):
        is_matrix = start[2] is not None
        if not (end := (_MATRIX_END if is_matrix else _VECTOR_END).search(content, start.end())):
            raise ValueError("an array is truncated")
        position = end.end()
        if position - start.end() >= _MIN_LAZY_BYTES:
            text = memoryview(content)[start.end() : end.start()]
            arrays[start[1].decode()] = _LazyArray(text, is_matrix)
            chunks += [content[copied_end : start.end()], b"null"]
            copied_end = position
    remainder = b"".join([*chunks, content[copied_end:]])
    if len(remainder) > MAX_JSON_FIELD_BYTES:
        raise LimitExceededError(
            f"over the limit of {MAX_JSON_FIELD_BYTES >> 20} MB outside its numeric arrays"
        )
    match json.loads(remainder):
        case dict(fields) | [dict(fields)]:  # AlphaFold 2 wraps its aligned errors in a list.
            return fields | arrays
    raise ValueError("not a JSON object")
