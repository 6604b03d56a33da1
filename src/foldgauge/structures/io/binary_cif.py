"""Converts BinaryCIF (Sehnal et al. 2020) to mmCIF text.

biotite also decodes it, but its dependency biotraj needs a C compiler on Python 3.14.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from gemmi import cif

from foldgauge.errors import FileFormatError, InputError, LimitExceededError

# A MessagePack map whose first key is one of the format's three.
_SIGNATURE = re.compile(rb"[\x81-\x8f](?:\xa7encoder|\xa7version|\xaadataBlocks)")
_CATEGORIES = re.compile(r"_?(atom_site|chem_comp|pdbx_struct_mod_residue|exptl|ma_qa_metric\w*)")
_MAX_VALUES = 50_000_000  # Run-length encoding expands a few bytes to any size.
_MAX_TEXT_BYTES = 500 * 10**6
_DTYPES = {1: "i1", 2: "<i2", 3: "<i4", 4: "u1", 5: "<u2", 6: "<u4", 32: "<f4", 33: "<f8"}


def is_binary_cif(content: bytes) -> bool:
    """Return whether `content` starts like a BinaryCIF file."""
    return bool(_SIGNATURE.match(content))


def convert_to_text(content: bytes) -> bytes:
    """Return the atoms and their metadata as mmCIF text. Other formats are returned unchanged."""
    if not is_binary_cif(content):
        return content
    import msgpack

    try:
        blocks = msgpack.unpackb(content)["dataBlocks"]
        categories = [
            [
                category
                for category in block["categories"]
                if _CATEGORIES.fullmatch(category["name"])
            ]
            for block in blocks
        ]
        if sum(_count_values(category) for block in categories for category in block) > _MAX_VALUES:
            raise LimitExceededError(f"over the limit of {_MAX_VALUES:,} values in BinaryCIF")
        with np.errstate(all="raise"):
            return "".join(_iterate_lines(categories)).encode()
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - any field of a corrupt file may have any type
        raise FileFormatError(f"bad BinaryCIF: {error!r:.200}") from None


def _count_values(node: Any) -> int:
    """Return the number of values that the run-length encodings under `node` declare."""
    if isinstance(node, dict) and node.get("kind") == "RunLength":
        return abs(node["srcSize"])
    children = node.values() if isinstance(node, dict) else node
    return sum(map(_count_values, children)) if isinstance(node, dict | list) else 0


def _iterate_lines(blocks: list[list[dict[str, Any]]]) -> Iterator[str]:
    byte_count = 0
    for number, categories in enumerate(blocks, start=1):
        yield f"data_{number}\n"
        for category in categories:
            columns = []
            for encoded in category["columns"]:
                columns.append(_decode_column(encoded))
                byte_count += sum(map(len, columns[-1]))
                if byte_count > _MAX_TEXT_BYTES:
                    raise LimitExceededError("over the limit of 500 MB of text in BinaryCIF")
            prefix = "_" + category["name"].removeprefix("_")
            if category["rowCount"]:
                yield "loop_\n"
                yield from (f"{prefix}.{column['name']}\n" for column in category["columns"])
                for row in zip(*columns, strict=True):
                    yield " ".join(row) + "\n"


def _decode_column(column: dict[str, Any]) -> list[str]:
    """Return the column's mmCIF tokens."""
    values = _decode_array(**column["data"])
    if values.dtype == object:
        tokens = {text: _format_token(text) for text in set(values)}
        values = np.array([tokens[text] for text in values], object)
    else:
        values = values.astype(str).astype(object)
    if mask := column.get("mask"):
        codes = _decode_array(**mask)
        values[codes == 1], values[codes == 2] = ".", "?"
    return values.tolist()


def _decode_array(data: Any, encoding: list[dict[str, Any]]) -> np.ndarray:
    """Invert the steps of `encoding`, last to first."""
    for step in reversed(encoding):
        match step["kind"]:
            case "ByteArray":
                data = np.frombuffer(data, _DTYPES[step["type"]])
            case "FixedPoint":
                data = data / step["factor"]
            case "IntervalQuantization":
                data = step["min"] + data * ((step["max"] - step["min"]) / (step["numSteps"] - 1))
            case "RunLength":
                if data[1::2].sum(dtype=float) != step["srcSize"]:
                    raise ValueError("the run lengths do not sum to srcSize")
                data = np.repeat(data[::2], data[1::2])
            case "Delta":
                data = step["origin"] + data.cumsum(dtype=np.int64)
            case "IntegerPacking":  # An extreme of the packed type continues the value.
                limits = np.iinfo(data.dtype)
                is_last = (data != limits.max) & ((data != limits.min) | (limits.min == 0))
                data = np.diff(data.cumsum(dtype=np.int64)[is_last], prepend=0)
            case "StringArray":
                offsets = _decode_array(step["offsets"], step["offsetEncoding"])
                if (np.diff(offsets.astype(np.int64)) < 0).any() or offsets[0] < 0:
                    raise ValueError("the string offsets are not ascending")
                strings = [step["stringData"][start:stop] for start, stop in pairwise(offsets)]
                # Index −1 is a missing value.
                data = np.array([*strings, "?"], object)[_decode_array(data, step["dataEncoding"])]
            case unknown:
                raise ValueError(f"unknown encoding {unknown!r}")
    return data


def _format_token(text: str) -> str:
    token = text if text in ("?", ".") else cif.quote(text)
    return f"\n{token}" if token.startswith(";") else token  # A text field starts its line.
