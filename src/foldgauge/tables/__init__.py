"""Reads, cleans, splits and writes tables."""

import re
from typing import Literal

TargetType = Literal["continuous", "ordinal", "nominal"]
ColumnRole = Literal["target", "group", "numeric", "categorical", "identifier", "derived", "unused"]
"""`numeric` and `categorical` columns are the features. The target determines a `derived` one."""


def split_words(name: str) -> list[str]:
    """Split a column name into lower-case words.

    >>> split_words("patientID"), split_words("lDDT_error (%)")
    (['patient', 'id'], ['l', 'ddt', 'error'])
    """
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
