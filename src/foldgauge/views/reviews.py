"""The Review class and the functions that create one."""

from __future__ import annotations  # `inspect.signature` must not evaluate lazy imports.

import os
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from foldgauge.atomic_io import write_text
from foldgauge.errors import InputWarning
from foldgauge.structures.batch import log_dropped, require_rows
from foldgauge.structures.read import Inputs, find_entries
from foldgauge.structures.sources import LIMITS, DroppedCounts, Limits
from foldgauge.structures.structure import Structure
from foldgauge.structures.targets import read_natives
from foldgauge.views.files import ModelFiles, ProgressCallback
from foldgauge.views.report import render_notebook_frame, render_report
from foldgauge.views.review_data import ReviewData
from foldgauge.views.segments import find_worst_segments


class Review(ReviewData):
    """Scored models, which a notebook displays as a table, a plot and a structure.

    A method's `row` is a row index of `table`; the default is the best model.
    """

    @classmethod
    def of(cls, files: ModelFiles, **options: Any) -> Review:
        """Score `files`, with the `options` of `score_files`."""
        confidence = options.get("confidence", cls.confidence)
        result = cls(files, files.score_models(**options), confidence)
        if scorer := options.get("scorer"):
            name = Path(scorer).name if isinstance(scorer, str | os.PathLike) else "a given scorer"
            return replace(result, scorer=name)
        return result

    def against(
        self,
        natives: list[Structure],
        watch: ProgressCallback | None = None,
        workers: int | None = None,
    ) -> Review:
        """Return a copy in which each model is compared with the native of its sequence."""
        from foldgauge.views.native_comparison import compare_with_natives  # slow import

        truth = compare_with_natives(self.files, self.ranking.table, natives, watch, workers)
        return replace(self, truth=truth)

    def stretches(self, row: int = 0) -> pd.DataFrame:
        """Return the worst segments by predicted lDDT, with their mean values."""
        return find_worst_segments(self.residues(row)).drop(columns=["start", "stop"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the view as one HTML file, which needs no server and no network."""
        write_text(Path(path), render_report(self))

    def _repr_html_(self) -> str:
        return render_notebook_frame(self)

    def __repr__(self) -> str:
        return repr(self.table)


def review(
    models: Inputs, native: Inputs | None = None, *, limits: Limits = LIMITS, **options: Any
) -> Review:
    """Score models as `foldgauge.score` does, and keep them for display.

    Parameters
    ----------
    models
        A path (file, directory or archive), an open file, a gemmi, Biopython, biotite or
        foldgauge structure, or a list of these.
    native
        One or more natives, as for `foldgauge.compare`. They add the true values.
    limits
        The maximum numbers of bytes and atoms to read.
    **options
        `consensus`, `confidence`, `esm`, `threshold`, `scorer` and `workers`, as for
        `foldgauge.score`.

    Returns
    -------
    Review
        The ranking and its models.

    Raises
    ------
    InputError
        If no model can be scored, or `native` matches no model.

    Examples
    --------
    >>> from importlib.resources import files
    >>> crystal = files("foldgauge") / "web/5eep.pdb.gz"
    >>> result = review(crystal, native=crystal)
    >>> result.table["true_gdt"].tolist(), len(result.residues())
    ([1.0], 140)
    """
    result = review_files(models, native, limits=limits, **options)
    require_rows(result.table, result.ranking.problems)
    if notes := result.ranking.notes():
        warnings.warn("; ".join(notes), InputWarning, stacklevel=2)
    return result


def review_files(
    models: Inputs, native: Inputs | None = None, *, limits: Limits = LIMITS, **options: Any
) -> Review:
    """Create a Review like `review`, without warnings or errors for skipped models."""
    natives = None if native is None else list(read_natives(native, limits).values())
    dropped: DroppedCounts = Counter()
    result = Review.of(ModelFiles(find_entries(models, limits, dropped), limits), **options)
    log_dropped(dropped)
    if not natives or result.table.empty:
        return result
    return result.against(natives, workers=options.get("workers"))
