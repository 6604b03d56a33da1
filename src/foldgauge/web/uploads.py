"""Stores uploaded structure files under numeric names, so that no client name becomes a path."""

import fcntl
import os
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from starlette.datastructures import UploadFile

from foldgauge.structures.read import InputEntry, find_entries
from foldgauge.structures.side_files import SideFiles, is_side_file
from foldgauge.structures.sources import InputProblem, Limits, UniqueNames, is_archive_name

_SIDE_FILE_ARCHIVE = "0"
_PREFIX = "foldgauge-upload-"


class Uploads:
    """A temporary directory of uploaded files.

    The `directory_files` of each top-level directory share one zip archive, which is read as that
    directory is on the command line. All side files share another, where they keep the names by
    which they are matched to models.
    """

    def __init__(
        self, files: Sequence[UploadFile], directory_files: Sequence[UploadFile] = ()
    ) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
        self._directory = Path(self._temporary.name)
        # The operating system releases this lock when the process dies.
        descriptor = os.open(self._directory, os.O_RDONLY)
        self._unlock = weakref.finalize(self, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        self._names: list[str] = []  # The stored file N has the name at index N - 1.
        self._directory_numbers: set[int] = set()
        self.size = sum(file.size or 0 for file in [*files, *directory_files])
        with ExitStack() as stack:
            self._store_files(files, directory_files, stack)

    def _store_files(
        self, files: Sequence[UploadFile], directory_files: Sequence[UploadFile], stack: ExitStack
    ) -> None:
        def create_archive(path: Path) -> zipfile.ZipFile:
            return stack.enter_context(zipfile.ZipFile(path, "w"))

        side_archive = create_archive(self._directory / _SIDE_FILE_ARCHIVE)
        directory_archives: dict[str, zipfile.ZipFile] = {}
        names = UniqueNames()
        in_path_order = sorted(directory_files, key=lambda file: (file.filename or "").split("/"))
        for index, file in enumerate([*files, *in_path_order]):
            original_name = file.filename or "upload"
            name = names.reserve(original_name)
            root, _, member = name.partition("/")
            if is_side_file(original_name):
                destination = side_archive.open(name, "w")
            elif index < len(files) or not member or is_archive_name(original_name.lower()):
                destination = self._reserve_path(name).open("wb")
            else:
                if root not in directory_archives:
                    directory_archives[root] = create_archive(self._reserve_path(root))
                    self._directory_numbers.add(len(self._names))
                destination = directory_archives[root].open(member, "w")
            with destination:
                shutil.copyfileobj(file.file, destination)

    def _reserve_path(self, name: str) -> Path:
        self._names.append(name)
        return self._directory / str(len(self._names))

    def iter_entries(self, limits: Limits) -> Iterator[InputEntry | InputProblem]:
        """Yield the uploaded entries under their original names."""
        paths = [self._directory / str(index + 1) for index in range(len(self._names))]
        names = UniqueNames()  # A directory and an archive may have the same name.
        for entry in find_entries(paths, limits):
            number, slash, member = entry[0][len(str(self._directory)) + 1 :].partition("/")
            is_directory = int(number) in self._directory_numbers
            name = names.reserve(self._names[int(number) - 1] + slash + member)
            if isinstance(entry, InputProblem):
                # A directory without models may hold the archives or side files of the upload.
                if member or not is_directory:
                    yield entry._replace(file=name)
            elif member and not is_directory:
                yield entry._replace(name=name)
            else:
                side_archive = self._directory / _SIDE_FILE_ARCHIVE
                side_files = SideFiles(side_archive, name, limits.file_bytes)
                yield entry._replace(name=name, side_files=side_files)

    def close(self) -> None:
        """Delete the directory."""
        self._temporary.cleanup()
        self._unlock()


def remove_orphaned_uploads() -> None:
    """Delete this user's upload directories that no running process has locked."""
    # The archive is created after the lock is taken, so a directory being set up doesn't match.
    for archive in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_SIDE_FILE_ARCHIVE}"):
        with suppress(OSError), ExitStack() as stack:  # A locked directory raises BlockingIOError.
            descriptor = os.open(archive.parent, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, descriptor)
            if os.fstat(descriptor).st_uid == os.getuid():
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(archive.parent)
