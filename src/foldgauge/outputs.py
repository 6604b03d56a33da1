"""Validates output paths before any work starts, so that no input and no result is lost."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from foldgauge.errors import InputError

type PathLike = str | os.PathLike[str]

_SNIFF_BYTES = 2**20  # longer than the header of a structure file
_MAX_NAME_BYTES = 255 - 30  # The temporary file of an atomic write has a prefix.

type FileType = Literal[
    "table", "structure", "cluster", "JSON result", "picture", "spin glass", "model", "report"
]

# The signature of each text format that foldgauge writes. The first match wins.
_SIGNATURES: dict[FileType, re.Pattern[bytes]] = {
    "table": re.compile(
        rb"\A(?:file[,\t]model[,\t]|(?:[^\n]*[,\t])?predicted_\w+[,\t\r\n]"
        rb'|\[\n\{(?:"file": |[^\n]*"predicted_\w+": )|\[\n\]\n\Z)'
    ),
    "JSON result": re.compile(rb'\A\{.*"method": .*"seed": '),
    "report": re.compile(rb'\A<!doctype html>.{0,99}content="foldgauge report"', re.DOTALL),
    "structure": re.compile(rb"(?:\A|[\r\n])(?:ATOM +\d|HETATM|HEADER  |data_|_atom_site\.)"),
    "picture": re.compile(rb"\A(?:<\?xml[^>]*>\s*(?:<!DOCTYPE svg[^>]*>\s*)?)?<svg"),
    "cluster": re.compile(rb"\A\s*\d+\s*\n.*\n\s*[A-Za-z]+(?:\s+-?\d\S*){3}"),
    "spin glass": re.compile(rb"\A\d+ \d+ *\r?\n\d+ \d+ -?\d"),
}


class OutputError(InputError):
    """An output path is not writable, or writing it would destroy another file."""


def validate_outputs(
    outputs: PathLike | Sequence[PathLike | None] | None,
    *inputs: object,
    file_type: FileType = "table",
) -> None:
    """Raise OutputError unless each output is writable, and new or a file of `file_type`.

    No output may be one of `inputs`, or the same file as another output. An input is a path, an
    open file, a structure that was read from a file, or a collection of these; others are ignored.
    """
    requested = [outputs] if isinstance(outputs, str | os.PathLike | None) else outputs
    paths = [Path(path) for path in requested if path and not is_device(Path(path))]
    sources = list(_iterate_input_paths(inputs))
    resolved: set[Path] = set()
    for path in paths:
        require_writable(path)
        if path.resolve() in resolved:
            raise OutputError(f"{path} is named for two outputs: choose another for one")
        resolved.add(path.resolve())
        if any(_is_input(path, source, file_type) for source in sources):
            raise OutputError(f"{path} is also an input: choose another output")
        existing_type = _detect_file_type(path) if path.is_file() else file_type
        if existing_type not in (file_type, "empty file"):
            description = f"a {existing_type}" if existing_type else "a file of another kind"
            raise OutputError(
                f"{path} is {description}, and won't be replaced by a {file_type}:"
                " choose another output"
            )
    for path in paths:
        if parents := resolved.intersection(path.resolve().parents):
            raise OutputError(f"{parents.pop()} is named for an output and for a directory")


def is_device(path: Path) -> bool:
    """Return whether `path` is a device or pipe, which is written to and not replaced."""
    is_special = os.path.exists(path) and not (path.is_file() or path.is_dir())  # noqa: PTH110
    return is_special or path.is_relative_to("/dev/fd") or path.parent == Path("/dev")


def require_writable(path: Path, is_directory: bool = False) -> None:
    """Raise OutputError unless the file or directory `path` can be created or replaced."""
    if "\0" in str(path) or any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in path.parts):
        raise OutputError(f"{str(path)[:80]!r} can't be written: the name is invalid or too long")
    if not is_directory and path.is_dir():
        raise OutputError(f"{path} is a directory; expected the path of a file")
    resolved = path.resolve()
    candidates = [resolved, *resolved.parents] if is_directory else resolved.parents
    ancestor = next(parent for parent in candidates if parent.exists())
    if not ancestor.is_dir():
        raise OutputError(f"{path} can't be written: {ancestor} is not a directory")
    if not os.access(ancestor, os.W_OK | os.X_OK):
        raise OutputError(f"{path} can't be written: no permission to write in {ancestor}")
    if resolved.is_file() and not os.access(resolved, os.W_OK):
        raise OutputError(f"{path} can't be written: the file is read-only")


def _iterate_input_paths(inputs: Iterable[object]) -> Iterator[str]:
    for item in inputs:
        if isinstance(item, list | tuple | set | Mapping):
            yield from _iterate_input_paths(item.values() if isinstance(item, Mapping) else item)
            continue
        origin_file = getattr(getattr(item, "origin", None), "file", None)
        name = getattr(item, "name", None) if hasattr(item, "read") else origin_file or item
        if isinstance(name, str | os.PathLike) and name and "\0" not in os.fspath(name):
            yield os.fspath(name)


def _is_input(path: Path, source: str, file_type: FileType) -> bool:
    if not path.is_file():
        return path.resolve() == Path(source).resolve()
    try:
        status = os.fstat(0) if source in ("-", "<stdin>") else Path(source).stat()
    except OSError:
        return False
    # The structures in an input directory are inputs; an earlier result table there is not.
    inside = file_type == "structure" and path.resolve().is_relative_to(Path(source).resolve())
    return inside or os.path.samestat(status, path.stat())


def _detect_file_type(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(_SNIFF_BYTES)
    if head.startswith(b"\x1f\x8b"):  # Only structure outputs are gzipped.
        with suppress(zlib.error):
            head = zlib.decompressobj(wbits=31).decompress(head, _SNIFF_BYTES)
        if not _SIGNATURES["structure"].search(head):
            return None
    if not head.strip():
        return "empty file"
    if head.startswith((b"\x89PNG", b"%PDF")):
        return "picture"
    import zipfile  # a tenth of the time of `--help`

    if head.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "model" if {"manifest.json", "model.json"} <= set(archive.namelist()) else None
    if b"\0" in head:
        return None
    if file_type := next(
        (file_type for file_type, signature in _SIGNATURES.items() if signature.search(head)), None
    ):
        return file_type
    return "table" if path.suffix.lower() in (".csv", ".tsv") else None
