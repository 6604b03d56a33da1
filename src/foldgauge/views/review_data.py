"""The state of a review, from which the workbench and the report are rendered."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from foldgauge.errors import InputError
from foldgauge.scoring.confidence.plddt import ConfidenceMode, find_plddt
from foldgauge.scoring.rank import Ranking
from foldgauge.structures.residues import CA
from foldgauge.structures.structure import Structure
from foldgauge.views.files import ModelFiles, ModelKey

if TYPE_CHECKING:
    from foldgauge.structures.compare import Comparison
    from foldgauge.views.native_comparison import NativeComparison


@dataclass(frozen=True, eq=False, repr=False)
class ReviewData:
    """A ranking, with access to the structure and the per-residue values of each row."""

    files: ModelFiles
    """The model files, compressed."""
    ranking: Ranking
    """The scores and the skipped files."""
    confidence: ConfidenceMode = "auto"
    """The `confidence` option that was used for scoring."""
    scorer: str = "the shipped scorer"
    """The scorer's display name."""
    truth: NativeComparison | None = None
    """The natives and the true values, if a native was given."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table of `foldgauge.score`. A native adds `true_rmsd`, `true_gdt` and so on."""
        return self.ranking.table.join(self.truth.table) if self.truth else self.ranking.table

    def get_key(self, row: int = 0) -> ModelKey:
        """Return the file name and model number of `row`."""
        if not 0 <= row < len(self.table):
            raise InputError(f"row must be from 0 to {len(self.table) - 1}, got {row}")
        return ModelKey(self.table["file"].iat[row], int(self.table["model"].iat[row]))

    def structure(self, row: int = 0) -> Structure:
        """Return the model, as input for `foldgauge.trim` or `foldgauge.compare`."""
        return self.files.load_structure(self.get_key(row))

    def comparison(self, row: int = 0) -> Comparison | None:
        """Compare the model with its native, or return None if it has none."""
        if self.truth and (native := self.truth.natives.get(self.table["target"].iat[row])):
            from foldgauge.structures.compare import compare

            with suppress(InputError):
                return compare(self.structure(row), native)
        return None

    def residues(self, row: int = 0) -> pd.DataFrame:
        """Return each residue's predicted lDDT and error in Å.

        If known, also `plddt` from 0 to 100, `true_lddt` and `true_error`.
        """
        table, structure = self.ranking.residues(*self.get_key(row)), self.structure(row)
        chains = np.empty(len(table), object)
        for name, rows in structure.chain_rows.items():  # as the interfaces name them
            chains[rows] = name
        table["chain"] = chains
        if (plddt := find_plddt(structure, self.confidence)) is not None:
            table["plddt"] = 100 * plddt[:, CA].astype(float)
        if comparison := self.comparison(row):
            table["true_lddt"] = comparison.residue_lddt
            table["true_error"] = comparison.residue_distance
        return table
