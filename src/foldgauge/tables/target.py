"""Resolves the type of a target column, and encodes its values."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldgauge.errors import InputError
from foldgauge.tables import TargetType, split_words

MAX_CLASSES = 100
_MAX_DISCRETE_VALUES = 20  # More integers are a quantity, unless they look like class codes.
_MIN_ROWS_PER_VALUE = 5  # on average
_MIN_PEAKED_VALUES, _MIN_PEAK_RATIO, _MAX_UNIFORM_RATIO = 5, 25, 2
_NOMINAL_WORDS = {
    *("class", "label", "kind", "type", "category", "code", "species", "cluster", "digit"),
    *("letter", "id"),
}
_ORDINAL_WORDS = {
    *("rating", "grade", "quality", "score", "stars", "level", "stage", "rank", "severity"),
    *("count", "n", "num", "number", "age", "years", "days", "hours", "quantity", "total"),
    *("price", "amount", "size", "length", "rmsd", "error"),
}


class ResolvedTarget(NamedTuple):
    """A target's type, the evidence for it, and its encoded values."""

    type: TargetType
    reason: str
    y: NDArray[np.float64]
    classes: list[str]
    """The labels that `y` indexes, if the type is nominal."""


def resolve_numeric_target(
    name: str,
    values: NDArray[np.float64],
    declared_type: Literal["auto", TargetType] = "auto",
    order_reason: str = "",
) -> ResolvedTarget:
    """Infer or validate the type of a numeric target.

    `order_reason`, if not empty, is a setting that implies ordered values.

    >>> codes = np.tile([10.0, 20, 30], 20)
    >>> resolve_numeric_target("y", codes).classes, resolve_numeric_target("grade", codes).type
    (['10', '20', '30'], 'ordinal')
    """
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_integer = bool((levels == np.floor(levels)).all())
    if declared_type != "auto":
        target_type, reason = declared_type, "data.target_type"
    else:
        target_type, reason = _infer_type(name, levels, counts, is_integer)
        if target_type == "nominal" and order_reason:
            is_ordinal = is_integer and len(levels) <= _MAX_DISCRETE_VALUES
            target_type, reason = "ordinal" if is_ordinal else "continuous", order_reason
    if target_type == "ordinal" and not is_integer:
        raise InputError(f"data.target_type is ordinal, but {name} has fractions; use continuous")
    if target_type != "nominal":
        return ResolvedTarget(target_type, reason, values, [])
    if len(levels) > MAX_CLASSES:
        raise InputError(
            f"data.target_type is nominal, but {name} has {len(levels):,} values, "
            f"over the limit of {MAX_CLASSES} classes"
        )
    classes = [np.format_float_positional(level + 0.0, trim="-") for level in levels]
    return ResolvedTarget(target_type, reason, codes.astype(float), classes)


def _infer_type(
    name: str, levels: np.ndarray, counts: np.ndarray, is_integer: bool
) -> tuple[TargetType, str]:
    """Few integers are nominal, which assumes least, unless something shows their order."""
    level_count = len(levels)
    if level_count == 2:
        return "nominal", "2 values"
    if not is_integer or level_count > MAX_CLASSES or counts.mean() < _MIN_ROWS_PER_VALUE:
        return "continuous", f"{level_count:,} values"
    words, description = set(split_words(name)), f"{level_count} integers"
    is_few = level_count <= _MAX_DISCRETE_VALUES
    is_quantity = bool(words & _ORDINAL_WORDS)
    if words & _NOMINAL_WORDS and not is_quantity:
        return "nominal", f"{description}, named as classes"
    if not is_few:
        is_enumeration = levels[0] in (0, 1) and np.ptp(levels) == level_count - 1
        is_uniform = counts.max() <= _MAX_UNIFORM_RATIO * counts.min()
        if is_enumeration and is_uniform and not is_quantity:
            return "nominal", f"{description}, consecutive and equally frequent"
        return "continuous", description
    if is_quantity:
        return "ordinal", f"{description}, named as a quantity"
    if _is_peaked(counts):
        return "ordinal", f"{description}, whose frequencies have one peak"
    return "nominal", f"{description} with no sign of an order"


def _is_peaked(counts: np.ndarray) -> bool:
    """Return whether frequencies fall away from one mode, as those of counts and ratings do."""
    if len(counts) < _MIN_PEAKED_VALUES or counts.max() < _MIN_PEAK_RATIO * counts.min():
        return False
    mode = counts.argmax()
    for tail in (counts[mode:], counts[mode::-1]):
        minima = np.minimum.accumulate(tail)
        if (tail - minima > 3 * np.sqrt(tail + minima)).any():  # three Poisson deviations
            return False
    return True
