"""Resolves `data.source`, and distinguishes structures from tables."""

import zipfile
from pathlib import Path
from typing import BinaryIO

from foldgauge.staleness import get_project_root

STRUCTURES_MARKER = b"foldgauge: data.source holds structures\n"
"""The prefix of data/raw/table when the `describe` stage must build the table."""

_STRUCTURE_SUFFIXES = (".pdb", ".ent", ".cif", ".mmcif", ".tar", ".tgz", ".tbz2", ".txz")
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
_ATOM_MARKERS = (b"\nATOM  ", b"\n_atom_site.")
_HEADER_BYTES = 2**20  # to get past the header of a structure file


def resolve_source_path(name: str) -> Path:
    """Resolve a path, preferring a queued experiment's copy to the project root's."""
    path = Path(name).expanduser()
    return path if path.exists() else get_project_root() / path


def contains_structures(source: Path | bytes) -> bool:
    """Return whether `source` is a directory, an archive or a structure file.

    >>> contains_structures(b"ATOM      1  CA  GLY A   7"), contains_structures(b"F1,F2")
    (True, False)
    """
    if isinstance(source, bytes):
        head = b"\n" + source[:_HEADER_BYTES]
        return not source.startswith((b"PAR1", b"PK")) and any(s in head for s in _ATOM_MARKERS)
    if not source.is_file():  # A pipe can be read only once, so it is treated as a table.
        return source.is_dir()
    name = source.name.lower()
    if (Path(name).stem if name.endswith(_COMPRESSIONS) else name).endswith(_STRUCTURE_SUFFIXES):
        return True
    if name.endswith(".zip") and zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            return "[Content_Types].xml" not in archive.namelist()  # an Excel workbook
    with source.open("rb") as file:
        return contains_structures(read_head(file))


def read_head(file: BinaryIO) -> bytes:
    """Return the bytes that `contains_structures` needs, and rewind `file`."""
    head = file.read(_HEADER_BYTES)
    file.seek(0)
    return head
