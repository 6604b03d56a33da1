"""Matplotlib helpers for the reports. Importing this module sets their common style."""

import io
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from foldgauge.atomic_io import write_bytes

# Okabe & Ito's palette, which is safe for colour-blind readers.
COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]

mpl.rcParams.update(
    {
        "axes.prop_cycle": cycler(color=COLORS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "font.size": 9,
        "legend.frameon": False,
    }
)


def create_panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.6, 3.2), **options: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure and a flat list of its axes. `size` is that of one panel, in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def escape_label(text: str) -> str:
    """Escape dollar signs, which Matplotlib would parse as delimiters of mathtext."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path) -> Path:
    """Write a reproducible PNG, without version metadata, and return its path."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    write_bytes(path, buffer.getvalue())
    return path
