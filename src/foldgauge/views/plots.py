"""Matplotlib plots of a review."""

from __future__ import annotations  # `inspect.signature` must not evaluate lazy imports.

from typing import TYPE_CHECKING, Literal

import numpy as np

from foldgauge.errors import InputError, require_choice
from foldgauge.views.content import shorten_model_names
from foldgauge.views.reviews import Review

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PREDICTED_COLOUR, _TRUE_COLOUR, _PLDDT_COLOUR = "#0072B2", "#000000", "#E69F00"  # Okabe & Ito
_AXIS_LABELS = {"lddt": "lDDT", "error": "Cα error (Å)"}
_FIGURE_WIDTH = 7.5  # inches


def plot_ranking(review: Review, target: int = 1, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Plot the predicted RMSD, its 90% interval and any true RMSD of a target's best models.

    Parameters
    ----------
    review
        The result of `foldgauge.views.review`.
    target
        A value of the column `target` in `review.table`.
    top
        The maximum number of models, with the best at the top.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes of the plot.

    Raises
    ------
    InputError
        If `target` is not in the table.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from matplotlib.figure import Figure
    >>> from foldgauge.views import review
    >>> result = review(files("foldgauge") / "web/5eep.pdb.gz")
    >>> plot_ranking(result, ax=Figure().subplots()).get_xlabel()
    'Cα RMSD (Å)'
    """
    table = review.table.assign(name=shorten_model_names(review.table))
    table = table[table["target"] == target].head(top)
    if table.empty:
        raise InputError(f"there is no target {target}")
    ax = ax or _create_axes(1.1 + 0.28 * len(table))
    positions = np.arange(len(table))
    bounds = table["lower_90"], table["upper_90"]
    ax.hlines(
        positions, *bounds, color=_PREDICTED_COLOUR, alpha=0.3, linewidth=6, label="90% interval"
    )
    ax.plot(table["predicted_rmsd"], positions, "o", color=_PREDICTED_COLOUR, label="predicted")
    if "true_rmsd" in table:
        ax.plot(table["true_rmsd"], positions, "x", color=_TRUE_COLOUR, label="true", clip_on=False)
    ax.set_yticks(positions, table["name"], parse_math=False)
    ax.set(xlabel="Cα RMSD (Å)", xlim=(0, None), ylim=(len(table) - 0.5, -0.5))
    _add_legend(ax)
    return ax


def plot_residues(
    review: Review,
    row: int = 0,
    *,
    measure: Literal["lddt", "error"] = "lddt",
    ax: Axes | None = None,
) -> Axes:
    """Plot one model's per-residue predictions, with its pLDDT and any true values.

    Parameters
    ----------
    review
        The result of `foldgauge.views.review`.
    row
        The model's row index in `review.table`.
    measure
        "lddt", or "error" for each Cα atom's distance in Å from its true position.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes of the plot.

    Raises
    ------
    InputError
        If `row` is out of range or `measure` is unknown.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from matplotlib.figure import Figure
    >>> from foldgauge.views import review
    >>> result = review(files("foldgauge") / "web/5eep.pdb.gz")
    >>> plot_residues(result, measure="error", ax=Figure().subplots()).get_ylabel()
    'Cα error (Å)'
    """
    require_choice("measure", measure, _AXIS_LABELS)
    table = review.residues(row)
    ax = ax or _create_axes(2.8)
    ax.plot(table[f"predicted_{measure}"], color=_PREDICTED_COLOUR, label="predicted")
    if f"true_{measure}" in table:
        ax.plot(table[f"true_{measure}"], color=_TRUE_COLOUR, linewidth=0.9, label="true")
    if measure == "lddt" and "plddt" in table:
        ax.plot(table["plddt"] / 100, color=_PLDDT_COLOUR, linewidth=0.9, label="pLDDT / 100")

    starts = np.flatnonzero(table["chain"] != table["chain"].shift())
    for start in starts[1:]:
        ax.axvline(start - 0.5, color="0.5", linewidth=0.8, linestyle=":")
    labels = table["number"].astype(str) + table["insertion"]
    if len(starts) > 1:
        labels = table["chain"].str.replace("$", r"\$") + ":" + labels
    ax.xaxis.set_major_formatter(lambda position, _: labels.get(round(position), ""))
    ax.set(xlabel="residue", xlim=(0, len(table) - 1), ylabel=_AXIS_LABELS[measure])
    ax.set_ylim(0, 1.02 if measure == "lddt" else None)
    _add_legend(ax)
    return ax


def _create_axes(height: float) -> Axes:
    from matplotlib import pyplot  # Notebooks display only pyplot's figures.

    return pyplot.subplots(figsize=(_FIGURE_WIDTH, height), layout="constrained")[1]


def _add_legend(ax: Axes) -> None:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0)
