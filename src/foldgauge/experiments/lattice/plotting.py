"""Plots of a lattice fold."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from foldgauge.atomic_io import replace_atomically
from foldgauge.landscapes.lattice.model import compute_energy, find_contacts
from foldgauge.pipeline.figures import COLORS

SIDE_INCHES = 6.0


def save_fold(sequence: str, coordinates: np.ndarray, path: Path) -> None:
    """Save the fold as SVG or PNG, according to the suffix of `path`."""
    figure = Figure(figsize=(SIDE_INCHES, SIDE_INCHES), layout="constrained")
    axis = figure.add_subplot(projection="3d" if coordinates.shape[1] == 3 else None)
    draw_fold(axis, sequence, coordinates, SIDE_INCHES)
    axis.set_title(f"{len(sequence)} residues, energy {compute_energy(sequence, coordinates)}")
    legend = figure.legend(loc="outside lower center", ncols=4)
    for handle in legend.legend_handles:
        if isinstance(handle, mpl.collections.PathCollection):
            handle.set_sizes([60])
    # A fixed salt and no date make the output byte-reproducible.
    with replace_atomically(path) as temporary_path, mpl.rc_context({"svg.hashsalt": "foldgauge"}):
        figure.savefig(temporary_path, format=path.suffix[1:], dpi=150, metadata={"Date": None})


def draw_fold(axis: Any, sequence: str, coordinates: np.ndarray, inches: float) -> None:
    """Draw the fold on a 2-D or 3-D axis that is about `inches` wide."""
    is_3d = coordinates.shape[1] == 3
    side = max(np.ptp(coordinates, axis=0).max() + 1, 4)
    bead_diameter = 72 * inches / side * (0.17 if is_3d else 0.42)  # in points
    axis.plot(*coordinates.T, color="0.35", linewidth=bead_diameter / 7, zorder=1)
    for index, pair in enumerate(find_contacts(sequence, coordinates)):
        label = None if index else "contact"
        endpoints = coordinates[list(pair)].T
        axis.plot(
            *endpoints, ":", color=COLORS[1], linewidth=bead_diameter / 10, zorder=0, label=label
        )
    is_h = np.array(list(sequence)) == "H"
    bead_style = {
        "s": bead_diameter**2,
        "edgecolors": "0.2",
        "linewidths": bead_diameter / 20,
        "zorder": 2,
    }
    if is_3d:
        bead_style["depthshade"] = False
    axis.scatter(*coordinates[is_h].T, c=COLORS[0], label="H", **bead_style)
    axis.scatter(*coordinates[~is_h].T, c="white", label="P", **bead_style)
    marker = bead_style | {"s": bead_diameter**2 / 4, "linewidths": 0, "zorder": 3}
    axis.scatter(*coordinates[:1].T, c=COLORS[4], label="first residue", **marker)
    center = (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    for name, midpoint in zip("xyz", center, strict=False):
        axis.set(**{f"{name}lim": (midpoint - side / 2, midpoint + side / 2)})
    if is_3d:
        axis.computed_zorder = False
        axis.view_init(elev=17, azim=-68)
        axis.set_box_aspect((1, 1, 1), zoom=1.3)
    else:
        axis.set_aspect("equal")
    axis.set_axis_off()
