"""Lazy access to the confidence files that predictors write next to their models."""

import io
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from foldgauge.errors import FileFormatError, InputError, LimitExceededError
from foldgauge.structures.io.archives import (
    READ_ERRORS,
    format_read_error,
    read_decompressed,
    strip_compression_suffix,
)

_SUFFIXES = (".json", ".npz", ".npy")
_MAX_CACHED_BYTES = 2 * 10**9  # compressed side files of one tar archive


@dataclass(frozen=True)
class SideFiles:
    """The JSON and NumPy files near one model, in a directory or an archive.

    Names are POSIX paths relative to the model's directory.
    """

    path: Path
    """The model's file, or its archive."""
    member: str | None
    """The model's name in the archive."""
    max_bytes: int
    repeat: int = 0
    """The number of earlier archive members with the model's name."""

    @property
    def model(self) -> str:
        """The name of the model's own file."""
        return posixpath.basename(_normalize_member(self.member)) if self.member else self.path.name

    def list_paths(self, directory: str = ".") -> dict[str, str]:
        """Map the name of each side file in `directory`, without `.gz` or the like, to its path.

        `directory` is relative to the model's, such as `../confidence`.
        """
        try:
            if self.member is not None:
                inner = self._resolve_member(directory)
                return _list_archive_directory(
                    self.path, _get_version(self.path), self.max_bytes, inner, directory
                )
            location = self.path.parent / directory
            if not location.is_dir():
                return {}
            return _list_directory(location, _get_version(location), directory)
        except READ_ERRORS as error:
            raise FileFormatError(format_read_error(error)) from None

    def read(self, name: str) -> bytes:
        """Return the decompressed content of a path from `list_paths`."""
        try:
            content = self._read_content(name)
        except (*READ_ERRORS, KeyError) as error:
            raise FileFormatError(f"{name}: {format_read_error(error)}") from None
        if len(content) > self.max_bytes:
            raise LimitExceededError(
                f"{name}: over the limit of {self.max_bytes / 1e6:g} MB a file"
            )
        return content

    def _read_content(self, name: str) -> bytes:
        if self.member is None:
            with (self.path.parent / name).open("rb") as file:
                return read_decompressed(file, self.max_bytes)
        archive = self._load_archive()
        entries = archive.side_files[self._resolve_member(name)]
        models = archive.counts[self._resolve_member(self.model)]
        # Models and side files with duplicate names are paired in order. For a single model, the
        # last duplicate of a side file applies, as after extraction.
        if models > 1 and len(entries) != models:
            raise InputError(
                f"{name}: the archive has {len(entries)} of it for {models} models of one name"
            )
        entry = entries[self.repeat if models > 1 else -1]
        if isinstance(entry, bytes):
            return read_decompressed(io.BytesIO(zlib.decompress(entry)), self.max_bytes)
        assert archive.zip_file
        with archive.zip_file.open(entry) as stream:
            return read_decompressed(stream, self.max_bytes)

    def _load_archive(self) -> _ArchiveIndex:
        return _read_archive(self.path, _get_version(self.path), self.max_bytes)

    def _resolve_member(self, name: str) -> str:
        directory = posixpath.dirname(_normalize_member(self.member or ""))
        return posixpath.normpath(posixpath.join(directory, name))


def _normalize_member(name: str) -> str:
    """Normalize a member's name. Some Windows zip tools separate directories with backslashes."""
    return posixpath.normpath(name.replace("\\", "/"))


def _get_version(path: Path) -> tuple[int, int, int]:
    """Return a cache key that changes when the file or directory does."""
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


def is_side_file(name: str) -> bool:
    """Return whether `name` is that of a JSON or NumPy file, compressed or not."""
    is_hidden = posixpath.basename(name).startswith(".")
    return strip_compression_suffix(name).lower().endswith(_SUFFIXES) and not is_hidden


# The models of a directory share one listing, which avoids quadratic time.
@lru_cache(8)
def _list_directory(
    location: Path, _version: tuple[int, int, int], directory: str
) -> dict[str, str]:
    with os.scandir(location) as entries:
        names = (item.name for item in entries if is_side_file(item.name) and item.is_file())
        return _build_listing(directory, names)


@lru_cache(8)
def _list_archive_directory(
    path: Path, version: tuple[int, int, int], max_bytes: int, location: str, directory: str
) -> dict[str, str]:
    return _build_listing(
        directory, _read_archive(path, version, max_bytes).directories.get(location, [])
    )


def _build_listing(directory: str, names: Iterable[str]) -> dict[str, str]:
    """Map names to paths. An uncompressed file has priority over its compressed copy."""
    start = f"{posixpath.normpath(directory)}/".removeprefix("./")
    return {strip_compression_suffix(name): start + name for name in sorted(names, reverse=True)}


class _ArchiveIndex(NamedTuple):
    side_files: dict[str, list[bytes | zipfile.ZipInfo]]
    """By name, the zip members, or the compressed contents for a tar, which is not seekable."""
    directories: dict[str, list[str]]
    counts: Counter[str]
    """The number of members with each name."""
    zip_file: zipfile.ZipFile | None


class _ReopeningFile(io.RawIOBase):
    """A file that is reopened for each read, so that a cache does not retain a deleted upload."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._path.open("rb", buffering=0) as file:
            file.seek(self._position)
            self._position = file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._path.open("rb") as file:
            file.seek(self._position)
            size = file.readinto(buffer)
        self._position += size
        return size


@lru_cache(1)
def _read_archive(path: Path, _version: tuple[int, int, int], max_bytes: int) -> _ArchiveIndex:
    """Index an archive once for all of its models, which avoids quadratic time."""
    zip_file = None if tarfile.is_tarfile(path) else zipfile.ZipFile(_ReopeningFile(path))
    members = (
        ((item.filename, item) for item in zip_file.infolist())
        if zip_file
        else _iterate_tar_members(path, max_bytes)
    )
    archive = _ArchiveIndex({}, {}, Counter(), zip_file)
    for name, entry in members:
        normalized = _normalize_member(name)
        archive.counts[normalized] += 1
        if is_side_file(name):
            archive.side_files.setdefault(normalized, []).append(entry)
    for directory, base in map(posixpath.split, sorted(archive.side_files)):
        archive.directories.setdefault(directory or ".", []).append(base)
    return archive


def _iterate_tar_members(path: Path, max_bytes: int) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name, with the compressed content if it is a side file."""
    cached_bytes = 0
    with tarfile.open(path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            compressed = b""
            if is_side_file(member.name) and (stream := archive.extractfile(member)):
                # Its own compression is undone on reading, so that a corrupt file fails alone.
                compressed = zlib.compress(stream.read(min(member.size, max_bytes + 1)), 1)
            if (cached_bytes := cached_bytes + len(compressed)) > _MAX_CACHED_BYTES:
                raise LimitExceededError("the archive's side files are over 2 GB: unpack it first")
            yield member.name, compressed
