"""Size-limited decompression, and the errors of corrupt archives."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from typing import IO

# zipfile raises RuntimeError for an encrypted member and for an unknown compression.
READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)

_COMPRESSION_SUFFIX = re.compile(r"\.(gz|zst|bz2|xz)$", re.IGNORECASE)
_ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.\w+)$", re.IGNORECASE)
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[io.BytesIO], io.BufferedIOBase]] = {
    (b"\x1f\x8b",): lambda stream: gzip.GzipFile(fileobj=stream),
    (b"\x28\xb5\x2f\xfd",): zstd.ZstdFile,
    (b"\xfd7zXZ\x00",): lzma.LZMAFile,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.BZ2File,
}
"""By the signatures with which a file can start."""


def strip_compression_suffix(name: str) -> str:
    """Remove `.gz`, `.zst`, `.bz2` or `.xz` from a file name."""
    return _COMPRESSION_SUFFIX.sub("", name)


def strip_archive_suffix(name: str) -> str:
    """Remove the extensions of a zip or tar archive from a file name."""
    return _ARCHIVE_SUFFIX.sub("", name)


def format_read_error(error: Exception) -> str:
    """Format one of `READ_ERRORS` as the reason in an error message."""
    return getattr(error, "strerror", None) or f"can't be unpacked: {error}"


def read_decompressed(stream: IO[bytes], max_bytes: int) -> bytes:
    """Read and decompress `stream`. Return `max_bytes` + 1 bytes if it exceeds the limit."""
    content = _read_limited(stream, max_bytes)
    for signatures, open_decompressor in _DECOMPRESSORS.items():
        if content.startswith(signatures) and len(content) <= max_bytes:
            return _read_limited(open_decompressor(io.BytesIO(content)), max_bytes)
    return content


def _read_limited(stream: IO[bytes] | io.BufferedIOBase, max_bytes: int) -> bytes:
    """Read in chunks, because a single read would allocate `max_bytes`."""
    content = io.BytesIO()
    while chunk := stream.read(min(2**20, max_bytes + 1 - content.tell())):
        content.write(chunk)
    return content.getvalue()
