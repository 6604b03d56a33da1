"""The numeric form of a table, and the row indices of its splits."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from foldgauge.atomic_io import replace_atomically


class ArrayBundle:
    """A dataclass stored as an .npz file, with its non-array fields as JSON."""

    _STORED_KEYS: ClassVar[tuple[str, ...]]

    def save(self, path: Path) -> None:
        """Write the fields in `_STORED_KEYS` to `path` atomically."""
        values = {key: getattr(self, key) for key in self._STORED_KEYS}
        arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
        metadata = {key: value for key, value in values.items() if key not in arrays}
        with replace_atomically(path) as temporary_path:
            np.savez(temporary_path, allow_pickle=False, json=json.dumps(metadata), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file that `save` wrote."""
        with np.load(path) as archive:
            arrays = dict(archive)
        metadata = json.loads(str(arrays.pop("json", "{}")))
        return cls(**arrays, **metadata)


@dataclass(frozen=True)
class Dataset(ArrayBundle):
    """All rows of the source table, including duplicates, which a Split may omit."""

    _STORED_KEYS = (
        *("names", "X", "y", "groups", "categories", "classes", "lines", "targets"),
        *("is_duplicate", "stratified"),
    )

    names: NDArray[np.str_]  # of the features
    X: NDArray[np.float64]  # Missing values are NaN; a category is its index in `categories`.
    y: NDArray[np.float64]  # indices into `classes`, if that is not empty
    groups: NDArray[np.intp]  # the group ID of each row
    categories: dict[str, list[str]] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)  # the labels of a nominal target
    lines: NDArray[np.intp] | None = None  # each row's number in the source file, counted from 1
    targets: NDArray[np.str_] | None = None  # each row's protein name, from the group column
    is_duplicate: NDArray[np.bool_] | None = None  # the rows that a Split omits
    stratified: bool = False  # whether a Split preserves the frequencies of the values of `y`

    @property
    def features(self) -> list[str]:
        """The feature names, in column order."""
        return self.names.tolist()

    def select_columns(self, features: Sequence[str]) -> NDArray[np.float64]:
        """Return the columns of `X` that are named in `features`."""
        return self.X[:, [self.features.index(name) for name in features]]

    def drop_features(self, names: Sequence[str]) -> Self:
        """Return a copy without the features in `names`."""
        indices = np.flatnonzero(~np.isin(self.names, names))
        categories = {key: values for key, values in self.categories.items() if key not in names}
        return replace(
            self, names=self.names[indices], X=self.X.take(indices, axis=1), categories=categories
        )

    def list_used_rows(self) -> NDArray[np.intp]:
        """Return the indices of the rows that are not marked as duplicates."""
        rows = np.arange(len(self.y))
        return rows if self.is_duplicate is None else rows[~self.is_duplicate]

    @property
    def is_complete_numeric(self) -> bool:
        """Whether `X` has no categorical feature and no missing value."""
        return not self.categories and not np.isnan(self.X).any()

    def compute_digest(self) -> str:
        """Return a truncated SHA-256 of `X`, `y` and `groups`."""
        content = b"".join(array.tobytes() for array in (self.X, self.y, self.groups))
        return hashlib.sha256(content).hexdigest()[:16]


@dataclass(frozen=True)
class Split(ArrayBundle):
    """Row indices into a Dataset."""

    _STORED_KEYS = ("fitting", "validation", "test", "test_blocks")

    fitting: NDArray[np.intp]
    validation: NDArray[np.intp]
    test: NDArray[np.intp]
    test_blocks: NDArray[np.intp]  # the ID of each test row's held-out block

    @property
    def training(self) -> NDArray[np.intp]:
        """The sorted union of the fitting and validation indices."""
        return np.sort(np.concatenate([self.fitting, self.validation]))
