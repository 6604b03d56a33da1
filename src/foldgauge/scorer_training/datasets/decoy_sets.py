"""Decoy sets with their true quality, and their assignment to folds by homology."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldgauge.errors import InputError
from foldgauge.structures.compare import Comparison
from foldgauge.structures.structure import Structure


class Decoy(NamedTuple):
    """A model, with its comparison to the native."""

    name: str
    structure: Structure
    comparison: Comparison


class DecoySet(NamedTuple):
    """A protein's native structure and decoys."""

    target_id: str
    group: str
    """The homology group, which no split divides."""
    source: str
    native: Structure
    decoys: list[Decoy]
    unbound: Structure | None = None
    """The separately solved chains of a complex."""

    @property
    def is_complex(self) -> bool:
        """Whether the models have several chains."""
        return len((self.decoys[0].structure if self.decoys else self.native).chain_rows) > 1


def assign_folds(sets: Sequence[DecoySet], fold_count: int) -> dict[str, int]:
    """Assign each homology group, in descending order of size, to the smallest fold."""
    sizes: dict[str, float] = {}
    for decoy_set in sets:
        sizes[decoy_set.group] = (
            sizes.get(decoy_set.group, 0) + max(len(decoy_set.decoys), 1) ** 0.5
        )
    if len(sizes) < fold_count:
        raise InputError(
            f"{fold_count} folds need as many homology groups, but there are {len(sizes)}"
        )
    totals, fold_by_group = np.zeros(fold_count), {}
    for group in sorted(sizes, key=lambda group: -sizes[group]):
        fold_by_group[group] = int(totals.argmin())
        totals[fold_by_group[group]] += sizes[group]
    return fold_by_group
