"""Atomic file writes: the destination is replaced completely or not at all."""

import os
import platform
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

# A process ID is meaningful on one host only, and a directory may be on a shared file system.
_HOST_ID = f"{zlib.crc32(platform.node().encode()):x}"
_TEMPORARY_NAME = re.compile(rf"\.(\d{{1,9}})(?:-{_HOST_ID})?\.partial\.")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds.

    The temporary name keeps the suffix, from which many writers infer the format.
    """
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path  # A device or a pipe, such as /dev/null, must be written to, not replaced.
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_orphaned_files(path.parent)
    temporary_path = path.with_name(f".{os.getpid()}-{_HOST_ID}.partial.{path.name}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    write_bytes(path, text.encode())


@lru_cache  # One scan for each directory, so that writing n files to it takes linear time.
def _remove_orphaned_files(directory: Path) -> None:
    """Delete the temporary files of processes that were killed while writing."""
    for path in directory.glob(".*.partial.*"):
        if match := _TEMPORARY_NAME.match(path.name):
            from psutil import pid_exists

            if not pid_exists(int(match[1])):
                with suppress(OSError):
                    path.unlink()
