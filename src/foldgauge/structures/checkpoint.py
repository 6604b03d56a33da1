"""Saves the finished results of a batch, so that an interrupted run resumes where it stopped."""

import hashlib
import os
import pickle
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from foldgauge.structures.read import InputEntry
from foldgauge.structures.side_files import is_side_file

_SAVE_INTERVAL_SECONDS = 5.0  # A shorter run writes nothing, unless it is interrupted.
_MAX_AGE_SECONDS = 30 * 24 * 3600
_PACKAGE_DIRECTORY = Path(__file__).parents[1]

_active: ContextVar[Checkpoint | None] = ContextVar("checkpoint", default=None)

type ResultKey = tuple[str, int | None, str]
"""The file name, the model number within a large file, and a hash of the file's inputs."""


class Checkpoint:
    """An append-only file of pickled results. A cache that can't be written is ignored."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_claimed = False
        self.is_replaying = False
        """If set, a batch returns `completed` and reads no input."""
        self.completed: list[Any] = []
        """The results of this run so far, including the restored ones."""
        self._saved: dict[ResultKey, Any] = {}
        self._pending: list[tuple[ResultKey, Any]] = []
        self._signatures: dict[Path, str] = {}
        self._deadline = time.monotonic() + _SAVE_INTERVAL_SECONDS
        with suppress(OSError):
            self._load_results()

    def hash_entry(self, entry: InputEntry) -> str:
        """Hash a file's content, and the sizes and times of the confidence files near it."""
        assert isinstance(entry.content, bytes)
        signature = ""
        if side_files := entry.side_files:
            location = side_files.path.parent if side_files.member is None else side_files.path
            if location not in self._signatures:
                self._signatures[location] = hash_file_status(_list_side_files(location))
            signature = self._signatures[location]
        return f"{len(entry.content)} {zlib.crc32(entry.content)} {signature}"

    def get_result(self, key: ResultKey) -> Any:
        """Return the result that an earlier run saved, or None."""
        return self._saved.get(key)

    def add_result(self, key: ResultKey, result: object) -> None:
        """Queue `result`, and save the queue every few seconds."""
        self._pending.append((key, result))
        if time.monotonic() > self._deadline:
            self.save()

    def save(self) -> bool:
        """Append the queued results to the file, and return whether that succeeded."""
        self._deadline = time.monotonic() + _SAVE_INTERVAL_SECONDS
        try:
            if self._pending:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                header = b"" if self.path.exists() else pickle.dumps(_hash_package())
                record = pickle.dumps(self._pending)
                with self.path.open("ab") as file:
                    file.write(header + record)
        except OSError:
            return False
        self._pending.clear()
        return True

    def _load_results(self) -> None:
        for path in self.path.parent.glob("*.pickle"):
            if path.stat().st_mtime < time.time() - _MAX_AGE_SECONDS:
                path.unlink()
        with self.path.open("r+b") as file:
            valid_size = 0
            with suppress(Exception):  # The end of the file, or a record that a kill truncated.
                is_current = pickle.load(file) == _hash_package()
                while is_current:
                    self._saved.update(pickle.load(file))
                    valid_size = file.tell()
            file.truncate(valid_size)
        if not valid_size:
            self.path.unlink()


@contextmanager
def open_checkpoint(run_key: str) -> Iterator[Checkpoint]:
    """Checkpoint the block's first batch. The file is deleted unless the block raises.

    `run_key` must identify everything but the models that the results depend on.
    """
    from platformdirs import user_cache_path

    name = hashlib.sha256(os.fsencode(run_key)).hexdigest()[:32]
    checkpoint = Checkpoint(user_cache_path("foldgauge") / "checkpoints" / f"{name}.pickle")
    token = _active.set(checkpoint)
    try:
        yield checkpoint
    except BaseException:
        checkpoint.save()
        raise
    finally:
        _active.reset(token)
    with suppress(OSError):
        checkpoint.path.unlink()


def claim_checkpoint() -> Checkpoint | None:
    """Return the open checkpoint to the first batch that asks, and to a replay."""
    checkpoint = _active.get()
    if checkpoint is None or (checkpoint.is_claimed and not checkpoint.is_replaying):
        return None
    checkpoint.is_claimed = True
    return checkpoint


def hash_file_status(paths: Iterable[Path]) -> str:
    """Hash the names, sizes and modification times of files."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        with suppress(OSError):
            status = path.stat()
            digest.update(repr((str(path), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:32]


def _list_side_files(location: Path) -> list[Path]:
    """Return an archive itself, or the files that may hold the confidence of a directory."""
    if not location.is_dir():
        return [location]
    return [
        path
        for directory in (location, location / "confidence", location.parent / "confidence")
        for path in directory.glob("*")
        if is_side_file(path.name) and ".partial." not in path.name
    ]


def _hash_package() -> str:
    """Identify the installed code and scorer, because saved results are valid only for those."""
    return hash_file_status([*_PACKAGE_DIRECTORY.rglob("*.py"), *_PACKAGE_DIRECTORY.glob("*.npz")])
