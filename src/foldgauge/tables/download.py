"""Downloads a file and verifies its SHA-256."""

import hashlib
import io
import time
import zipfile
from collections.abc import Sequence

from foldgauge.errors import InputError

_MAX_BYTES = 100_000_000


def has_digest(content: bytes, sha256: str) -> bool:
    """Return whether the hexadecimal SHA-256 of `content` is `sha256`."""
    return hashlib.sha256(content).hexdigest() == sha256


def download_verified(
    urls: Sequence[str],
    member: str,
    sha256: str,
    *,
    attempts: int = 3,
    timeout: float = 20.0,
    backoff_seconds: float = 1.0,
) -> bytes:
    """Try `urls` in order, `attempts` times. Each serves the file, or a zip with `member`."""
    import requests

    failure = "no URL was given"
    for attempt in range(attempts):
        time.sleep(backoff_seconds * attempt)
        for url in urls:
            try:
                response = requests.get(url, timeout=timeout)
                response.raise_for_status()
                content = _extract_member(response.content, member)
            except requests.HTTPError:
                failure = f"the server returned HTTP {response.status_code}"
            except requests.Timeout:
                failure = f"no response within {timeout:g} s"
            except requests.RequestException:
                failure = "the connection failed or was interrupted"
            except zipfile.BadZipFile:
                failure = f"the archive is damaged or lacks {member}"
            else:
                if has_digest(content, sha256):
                    return content
                failure = "the download has the wrong SHA-256"
    raise InputError(failure)


def _extract_member(content: bytes, member: str) -> bytes:
    if not content.startswith(b"PK"):
        return content
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(member) as file:
            return file.read(_MAX_BYTES)
    except Exception as error:  # The type depends on the decompressor and the corrupt field.
        raise zipfile.BadZipFile from error
