"""Edge lists in Ye's Gset format: a header `spins bonds`, then one line `i j w` per bond.

Spin indices are one-based, and E = Σ w·sᵢ·sⱼ, so the ground state is the maximum cut.
"""

import math
import re
from pathlib import Path

import numpy as np

from foldgauge.atomic_io import write_text
from foldgauge.errors import FileFormatError
from foldgauge.landscapes.spinglass.glass import MAX_SPINS, Glass, from_bonds
from foldgauge.text import read_text

MAX_BYTES = 100_000_000
MAX_WEIGHT = 1e100

# Normalises the delimiters, quotes and minus signs of spreadsheets and word processors.
_NORMALIZATION_TABLE = str.maketrans(',;"−', "   -")


def read_gset(path: Path) -> Glass:
    """Read an edge list, whose weights are the negated couplings. `#` and `%` start comments."""
    text = re.sub(r"[#%].*", "", read_text(path, MAX_BYTES)).translate(_NORMALIZATION_TABLE)
    lines = enumerate(map(str.split, text.splitlines()), start=1)
    rows = ((number, fields) for number, fields in lines if fields)
    line_number, header = next(rows, (1, []))
    try:
        (size, bond_count), parsed_bonds = _parse_header(header), []
        for line_number, fields in rows:  # noqa: B007 (the handler reports it)
            parsed_bonds.append(_parse_bond(fields, size))
    except FileFormatError as error:
        raise FileFormatError(f"{path}: line {line_number}: {error}") from None
    bonds = np.array(parsed_bonds).reshape(-1, 3)
    if len(bonds) != bond_count:
        raise FileFormatError(
            f"{path}: the header declares {bond_count} bonds, but {len(bonds)} follow"
        )
    pairs = bonds[:, :2].astype(int) - 1
    # A duplicate is ambiguous: one bond listed in both directions, or two bonds to be summed.
    keys, counts = np.unique(pairs.min(axis=1) * size + pairs.max(axis=1), return_counts=True)
    if (counts > 1).any():
        i, j = np.add(divmod(keys[counts.argmax()], size), 1)
        raise FileFormatError(f"{path}: spins {i} and {j} are bonded twice; list each bond once")
    return from_bonds(size, pairs, -bonds[:, 2])


def write_gset(glass: Glass, path: Path) -> None:
    """Write `glass` in the format of `read_gset`."""
    spins = np.repeat(np.arange(glass.size), np.diff(glass.starts))
    bonds = zip(spins.tolist(), glass.neighbors.tolist(), glass.couplings.tolist(), strict=True)
    lines = [f"{i + 1} {j + 1} {-coupling:.17g}\n" for i, j, coupling in bonds if i < j]
    write_text(path, f"{glass.size} {len(lines)}\n" + "".join(lines))


def _parse_header(fields: list[str]) -> tuple[int, int]:
    try:
        size, bonds = map(_parse_integer, fields)
    except ValueError:
        raise _make_syntax_error(fields, "the numbers of spins and bonds, as in 800 1600") from None
    if not 1 <= size <= MAX_SPINS:
        raise FileFormatError(f"there must be 1 to {MAX_SPINS:,} spins, got {size:,}")
    return size, bonds


def _parse_bond(fields: list[str], size: int) -> tuple[int, int, float]:
    try:
        first, second, third = fields
        i, j, weight = _parse_integer(first), _parse_integer(second), float(third)
    except ValueError:
        raise _make_syntax_error(fields, "two spins and a weight, as in 1 2 -0.5") from None
    if not (1 <= i <= size and 1 <= j <= size):
        raise FileFormatError(f"spin indices must be 1 to {size}, found {i} and {j}")
    if i == j:
        raise FileFormatError(f"spin {i} is bonded to itself")
    if math.isnan(weight) or abs(weight) > MAX_WEIGHT:
        raise FileFormatError(f"the weight {third} is not within ±{MAX_WEIGHT:g}")
    return i, j, weight


def _parse_integer(field: str) -> int:
    """Parse an integer, also in the forms 2.0 and 2e+00 that NumPy writes."""
    if not (value := float(field)).is_integer():
        raise ValueError(field)
    return int(value)


def _make_syntax_error(fields: list[str], expected: str) -> FileFormatError:
    excerpt = " ".join(fields)[:40]
    return FileFormatError(f"expected {expected}, found {excerpt!r}")
