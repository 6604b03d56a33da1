"""Ball-and-stick plots of clusters."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from foldgauge.pipeline.figures import create_panels, save_figure

MAX_COLUMNS = 7
BOND_CUTOFF = 1.2  # relative to the median nearest-neighbour distance
ATOM_RADIUS = 0.17  # relative to the same distance
# Not aligned with a principal axis, which minimises occlusion.
VIEW_ROTATION = Rotation.from_euler("xy", (-22, 14), degrees=True)


def plot_clusters(clusters: Mapping[str, np.ndarray], path: Path) -> Path:
    """Plot one panel per (title, positions) item, at a common scale."""
    columns = min(MAX_COLUMNS, len(clusters))
    figure, axes = create_panels(math.ceil(len(clusters) / columns), columns, size=(1.45, 1.55))
    extent = max(
        np.linalg.norm(positions, axis=1).max()
        + 1.5 * ATOM_RADIUS * _compute_neighbor_distance(KDTree(positions))
        for positions in clusters.values()
    )
    for axis in axes:
        axis.set(xlim=(-extent, extent), ylim=(-extent, extent), aspect="equal")
        axis.set_axis_off()
    for axis, (title, positions) in zip(axes, clusters.items(), strict=False):
        _draw_cluster(axis, VIEW_ROTATION.apply(positions), extent)
        axis.set_title(title, pad=0)
    return save_figure(figure, path)


def find_bonds(positions: np.ndarray) -> np.ndarray:
    """Return the index pairs of neighbouring atoms, with shape (bond count, 2)."""
    tree = KDTree(positions)
    return tree.query_pairs(BOND_CUTOFF * _compute_neighbor_distance(tree), output_type="ndarray")


def _compute_neighbor_distance(tree: KDTree) -> float:
    return float(np.median(tree.query(tree.data, k=2)[0][:, 1]))


def _draw_cluster(axis: Axes, positions: np.ndarray, extent: float) -> None:
    """Draw in depth order; nearer atoms are darker."""
    radius = ATOM_RADIUS * _compute_neighbor_distance(KDTree(positions))
    for endpoints in positions[find_bonds(positions)]:
        axis.plot(
            *endpoints.T[:2], color="0.55", linewidth=0.9, zorder=endpoints[:, 2].min() - 1e-6
        )
    for x, y, depth in positions:
        color = colormaps["Blues"](0.6 + 0.45 * depth / extent)
        axis.add_patch(Circle((x, y), radius, fc=color, ec="0.15", lw=0.5, zorder=depth))
