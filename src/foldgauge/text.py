"""Decodes the text files that users supply."""

import json
import re
from pathlib import Path

from foldgauge.errors import FileFormatError, LimitExceededError

# C0 and C1 controls, line separators, bidirectional overrides and lone surrogates.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Replace control characters by their Python escapes, so that `text` prints as one line."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def decode_text(content: bytes, source: str | Path) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. A legacy code page is not declared, so it is rejected."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise FileFormatError(
            f"{source}, line {line_number}: the encoding is not UTF-8 or UTF-16; save it as UTF-8"
        ) from None


def read_text(path: Path, max_bytes: int) -> str:
    """Read and decode a text file of at most `max_bytes`."""
    if path.stat().st_size > max_bytes:
        raise LimitExceededError(f"{path} is over the limit of {max_bytes / 1e6:g} MB")
    return decode_text(path.read_bytes(), path)
