"""Finds structure files in directories and archives, within limits and without writing to disk."""

import io
import os
import posixpath
import re
import tarfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from foldgauge.errors import InputError, LimitExceededError
from foldgauge.structures.io import mmcif, pdb
from foldgauge.structures.io.archives import (
    READ_ERRORS,
    format_read_error,
    read_decompressed,
    strip_archive_suffix,
    strip_compression_suffix,
)
from foldgauge.structures.predictors.registry import is_auxiliary, is_template
from foldgauge.structures.side_files import SideFiles
from foldgauge.text import escape_controls

type Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
type DroppedCounts = Counter[tuple[str, str]]
"""The counts of skipped components by (category, name)."""

# In a directory or archive, a file with one of these extensions must be a structure. Any other file
# is one if it contains atoms; files with `_OTHER_SUFFIXES` are not opened.
_STRUCTURE_NAME = re.compile(r"\.(pdb\d*|ent|brk|cif|mmcif|pdbx|bcif)(\.\w+)?$", re.IGNORECASE)
_DUPLICATE_SUFFIX = re.compile(r"( \(\d+\))+$")
_OTHER_SUFFIXES = {
    ".a3m", ".bibtex", ".ckpt", ".csv", ".fa", ".fasta", ".ffdata", ".ffindex", ".hhr", ".html",
    ".jpg", ".json", ".log", ".m8", ".md", ".npy", ".npz", ".parquet", ".pdf", ".pickle", ".pkl",
    ".png", ".pqt", ".pt", ".py", ".sh", ".sto", ".svg", ".trb", ".tsv", ".xlsx", ".yaml", ".yml",
}  # fmt: skip


@dataclass(frozen=True)
class Limits:
    """The input limits of one call. Sizes are in bytes, after decompression.

    Parameters
    ----------
    files, total_bytes : int
        The call raises `LimitExceededError` above this file count or total size.
    file_bytes, model_atoms : int
        A larger file or model is skipped.

    Examples
    --------
    >>> Limits(file_bytes=10**9).files
    1000000
    """

    files: int = 1_000_000
    total_bytes: int = 64 * 10**9
    file_bytes: int = 500 * 10**6
    model_atoms: int = 1_000_000


LIMITS = Limits()


class SourceFile(NamedTuple):
    """A file's content. A member of an archive is named `ARCHIVE/MEMBER`."""

    name: str
    content: bytes


class InputProblem(NamedTuple):
    """The reason why a file, or one of its models, was skipped."""

    file: str
    reason: str
    model: int | None = None

    def __str__(self) -> str:
        model = f", model {self.model}" if self.model else ""
        return escape_controls(f"{self.file}{model}: {self.reason}")


class LocatedFile(NamedTuple):
    """A file with the accessor of its side files."""

    source: SourceFile
    side_files: SideFiles | None = None


type _Located = LocatedFile | InputProblem


class UniqueNames:
    """Disambiguates equal file names, such as those of two archive members.

    Examples
    --------
    >>> names = UniqueNames()
    >>> [names.reserve(name) for name in ("a.pdb", "a.pdb (2)", "a.pdb")]
    ['a.pdb', 'a.pdb (2)', 'a.pdb (3)']
    """

    def __init__(self) -> None:
        self._last_number: dict[str, int] = {}

    def reserve(self, name: str) -> str:
        """Reserve and return the first unused of `name`, `name (2)`, `name (3)`, …."""
        candidate = name
        while candidate in self._last_number:
            self._last_number[name] += 1
            candidate = f"{name} ({self._last_number[name]})"
        self._last_number[candidate] = 1
        return candidate


def strip_duplicate_suffix(name: str) -> str:
    """Remove the suffix that `UniqueNames` added."""
    return _DUPLICATE_SUFFIX.sub("", name)


def find_sources(paths: Paths, limits: Limits = LIMITS) -> Iterator[SourceFile | InputProblem]:
    """Yield each file under `paths`, decompressed, or the reason why it is unreadable."""
    finder = FileFinder(limits)
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        for located in finder.scan_path(Path(path)):
            yield located.source if isinstance(located, LocatedFile) else located


def is_structure_name(name: str) -> bool:
    """Return whether `name` has the extension of a structure file."""
    return bool(_STRUCTURE_NAME.search(name))


def is_archive_name(name: str) -> bool:
    """Return whether `name` has the extension of a zip or tar archive."""
    return strip_archive_suffix(name) != name


def contains_atoms(content: bytes) -> bool:
    """Return whether `content` is PDB or mmCIF text with atom records."""
    return b"\0" not in content[:1000] and (pdb.has_atoms(content) or mmcif.is_mmcif(content))


def _escape_surrogates(name: str) -> str:
    """Escape the lone surrogates of a non-UTF-8 file name, which no output can encode."""
    return name.encode(errors="backslashreplace").decode()


def _create_problem(name: str | Path, reason: str) -> InputProblem:
    return InputProblem(_escape_surrogates(str(name)), reason)


class FileFinder:
    """Reads files under unique names and enforces the limits. `dropped` counts skipped files."""

    def __init__(self, limits: Limits, dropped: DroppedCounts | None = None) -> None:
        self.limits = limits
        self.dropped: DroppedCounts = Counter() if dropped is None else dropped
        self.names = UniqueNames()
        self.files = 0
        self.bytes = 0

    def scan_path(self, path: Path) -> Iterator[_Located]:
        """Yield the structure files of a file, directory or archive."""
        if path.is_dir():
            files = _report_if_empty(self._scan_directory(path), path, "directory")
        else:
            files = self._scan_file(path, is_explicit=True)
        yield from map(self._assign_name, files)

    def scan_stream(self, stream: IO, name: str) -> Iterator[_Located]:
        """Yield the structure files of an open text or binary file, from its current position."""
        return map(self._assign_name, self._read_stream(stream, name))

    def _assign_name(self, located: _Located) -> _Located:
        if isinstance(located, InputProblem):
            return located._replace(file=self.names.reserve(located.file))
        name, content = located.source
        return located._replace(source=SourceFile(self.names.reserve(name), content))

    def _read_stream(self, stream: IO, name: str) -> Iterator[_Located]:
        self._add_usage(files=1)
        try:
            if isinstance(stream.read(0), str):
                text = stream.read(self.limits.file_bytes + 1)
                stream = io.BytesIO(text.encode(errors="replace"))
            content = read_decompressed(stream, self.limits.file_bytes)
            members = self._open_archive(io.BytesIO(content), name, None)
            if members is None or len(content) > self.limits.file_bytes:
                yield self._accept_content(name, content, None)
            else:
                yield from _report_if_empty(members, name, "archive")
        except UnicodeDecodeError:
            yield _create_problem(name, 'not text: open it in binary mode, with "rb"')
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001 - the stream is the caller's object
            yield _create_problem(name, f"can't be read: {error}")

    def _scan_directory(self, directory: Path) -> Iterator[_Located]:
        for path in sorted(directory.rglob("*")):
            # Keep a broken link, so that it is reported. Skip a pipe, which would block.
            is_file = path.is_file() or not path.exists()
            if is_file and self._is_candidate(path.relative_to(directory).as_posix()):
                yield from self._scan_file(path, is_explicit=False)

    def _scan_file(self, path: Path, is_explicit: bool) -> Iterator[_Located]:
        try:
            # A pipe is not seekable, so it is never probed as an archive.
            regular, name, absolute = path.is_file(), str(path), path.absolute()
            side_files = SideFiles(absolute, None, self.limits.file_bytes) if regular else None
            with path.open("rb") as stream:
                members = self._open_archive(stream, name, absolute) if regular else None
                if members is None:
                    self._add_usage(files=1)
                    yield from self._read_file(name, stream, side_files, is_explicit)
                elif is_explicit:
                    yield from _report_if_empty(members, path, "archive")
                else:
                    yield from members
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001 - a corrupt archive header can raise any type
            yield _create_problem(path, format_read_error(error))

    def _open_archive(
        self, stream: IO[bytes], name: str, path: Path | None
    ) -> Iterator[_Located] | None:
        """Iterate over an archive's members; return None if `stream` is not an archive."""
        start = stream.read(512)
        stream.seek(0)
        if start.isascii() and b"\0" not in start and not start.startswith(b"BZh"):
            return None  # plain text
        is_tar = tarfile.is_tarfile(stream)
        is_zip = not is_tar and zipfile.is_zipfile(stream)
        stream.seek(0)
        if is_tar:
            return self._iterate_tar(stream, name, path)
        return self._iterate_zip(stream, name, path) if is_zip else None

    def _iterate_tar(self, file: IO[bytes], name: str, path: Path | None) -> Iterator[_Located]:
        create_side_files = self._create_side_files_factory(path)
        with tarfile.open(fileobj=file) as archive:
            for member in archive:
                side_files = create_side_files(member.name) if member.isfile() else None
                self._add_usage(files=not member.isdir())
                if not (member.isfile() and self._is_candidate(member.name)):
                    self._add_usage(size=member.size)  # Skipping a member also decompresses it.
                elif member.size > self.limits.file_bytes:
                    self._add_usage(size=member.size)
                    yield self._create_size_problem(_format_member_name(name, member.name))
                elif stream := archive.extractfile(member):
                    yield from self._read_member(name, member.name, stream, side_files)

    def _iterate_zip(self, file: IO[bytes], name: str, path: Path | None) -> Iterator[_Located]:
        create_side_files = self._create_side_files_factory(path)
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            self._add_usage(files=len(members))
            for member in members:
                if self._is_candidate(member.filename):
                    side_files = create_side_files(member.filename)
                    try:
                        with archive.open(member) as stream:
                            yield from self._read_member(name, member.filename, stream, side_files)
                    except READ_ERRORS as error:
                        member_name = _format_member_name(name, member.filename)
                        yield _create_problem(member_name, format_read_error(error))

    def _read_member(
        self, archive: str, member: str, stream: IO[bytes], side_files: SideFiles | None
    ) -> Iterator[_Located]:
        name = _format_member_name(archive, member)
        if not is_archive_name(member):
            yield from self._read_file(name, stream, side_files, is_explicit=False)
        elif not is_auxiliary(member):
            yield _create_problem(name, "an archive inside an archive is not opened")

    def _create_side_files_factory(self, archive: Path | None) -> Callable[[str], SideFiles | None]:
        """Return a factory of each member's `SideFiles`, which counts duplicate member names."""
        repeats: defaultdict[str, Iterator[int]] = defaultdict(count)

        def create_side_files(member: str) -> SideFiles | None:
            repeat = next(repeats[posixpath.normpath(member)])
            return SideFiles(archive, member, self.limits.file_bytes, repeat) if archive else None

        return create_side_files

    def _is_candidate(self, name: str) -> bool:
        name = name.replace("\\", "/")  # as some Windows zip tools separate directories
        path = PurePosixPath(strip_compression_suffix(name))
        hidden = any(part != ".." and part.startswith((".", "__MACOSX")) for part in path.parts)
        if hidden or path.suffix.lower() in _OTHER_SUFFIXES:
            return False
        if is_auxiliary(name) and not is_archive_name(name):
            return False
        if is_template(name):
            self.dropped["template", ""] += is_structure_name(name)
            return False
        return True

    def _read_file(
        self, name: str, stream: IO[bytes], side_files: SideFiles | None, is_explicit: bool
    ) -> Iterator[_Located]:
        try:
            content = read_decompressed(stream, self.limits.file_bytes)
            located = self._accept_content(name, content, side_files)
        except READ_ERRORS as error:
            located = _create_problem(name, format_read_error(error))
        expected = is_explicit or is_structure_name(name) or is_archive_name(name)
        if expected or isinstance(located, InputProblem) or contains_atoms(located.source.content):
            yield located
        elif not PurePosixPath(name).suffix:  # CASP models have no extension.
            self.dropped["atomless file", _escape_surrogates(PurePosixPath(name).name)] += 1

    def _accept_content(self, name: str, content: bytes, side_files: SideFiles | None) -> _Located:
        self._add_usage(size=len(content))
        if len(content) > self.limits.file_bytes:
            return self._create_size_problem(name)
        return LocatedFile(SourceFile(_escape_surrogates(name), content), side_files)

    def _create_size_problem(self, name: str) -> InputProblem:
        megabytes = self.limits.file_bytes / 1e6
        return _create_problem(name, f"over the limit of {megabytes:g} MB a file")

    def _add_usage(self, files: int = 0, size: int = 0) -> None:
        self.files += files
        self.bytes += size
        if self.files > self.limits.files:
            raise LimitExceededError(f"over the limit of {self.limits.files:,} files")
        if self.bytes > self.limits.total_bytes:
            megabytes = self.limits.total_bytes / 1e6
            raise LimitExceededError(f"over the limit of {megabytes:,g} MB unpacked")


def _report_if_empty(
    located: Iterator[_Located], name: str | Path, container: str
) -> Iterator[_Located]:
    yield next(located, None) or _create_problem(name, f"the {container} holds no structure files")
    yield from located


def _format_member_name(archive: str, member: str) -> str:
    return f"{archive}/{member.removeprefix('./')}"
