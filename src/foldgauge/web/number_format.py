"""Formats numbers of any scale with enough digits to tell them apart."""

import math

import numpy as np

SIGNIFICANT_DIGITS = 3
_RANGE_DIGITS = 2  # the significant digits to which a range's width is resolved
_MIN_DECIMALS, _MAX_DECIMALS = 2, 15
_MIN_POSITIONAL = 1e-6  # Smaller numbers have an exponent, as in JavaScript.


def _get_exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def count_decimals(width: float) -> int:
    """Return the number of decimals that resolves values within a range of `width`.

    Examples
    --------
    >>> count_decimals(20), count_decimals(0.004)
    (2, 4)
    """
    decimals = _RANGE_DIGITS - 1 - _get_exponent(width) if width > 0 else 0
    return min(max(decimals, _MIN_DECIMALS), _MAX_DECIMALS)


def format_significant(value: float, width: float = 0) -> str:
    """Format `value` to three significant digits, or more to resolve a range of `width`.

    Examples
    --------
    >>> [format_significant(*case) for case in ([0.0031234], [2019.04], [1.000312, 0.0004])]
    ['0.00312', '2019', '1.00031']
    """
    if value == 0 or not math.isfinite(value):
        return f"{value + 0:g}"
    exponent = _get_exponent(value)
    range_digits = exponent - _get_exponent(width) + _RANGE_DIGITS if width > 0 else 0
    digits = max(SIGNIFICANT_DIGITS, exponent + 1, range_digits)
    if abs(value) < _MIN_POSITIONAL:
        return f"{value:.{digits}g}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def format_range(low: float, high: float) -> str:
    """Format a range, so that different bounds read differently."""
    return " to ".join(format_significant(bound, high - low) for bound in (low, high))
