"""The size limits of a table, which are checked before its cells are decoded."""

from foldgauge.errors import LimitExceededError

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 5000
# A file that decodes to more than both of these is not an ordinary table.
_MAX_EXPANSION_RATIO, _MAX_UNCHECKED_BYTES = 1000, 100_000_000


def get_max_decoded_bytes(file_bytes: int, max_bytes: int) -> int:
    """Return the limit on the decoded size of a compressed file of `file_bytes`."""
    return min(max_bytes, max(_MAX_UNCHECKED_BYTES, _MAX_EXPANSION_RATIO * file_bytes))


def check_size(byte_count: float, max_bytes: int, source: str) -> None:
    """Raise LimitExceededError if `byte_count` exceeds `max_bytes`."""
    if byte_count > max_bytes:
        raise LimitExceededError(
            f"{source} is over the limit of {max_bytes / 1e6:,g} MB unpacked; split it, "
            "or remove columns"
        )


def check_column_count(column_count: int, max_columns: int, source: str) -> None:
    """Raise LimitExceededError if `column_count` exceeds `max_columns`."""
    if column_count > max_columns:
        raise LimitExceededError(
            f"{source} has {column_count:,} columns, over the limit of {max_columns:,}"
        )
