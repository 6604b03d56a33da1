"""Renders a conformation as text, layer by layer if it is 3-D."""

import itertools

import numpy as np

from foldgauge.landscapes.lattice.model import find_contacts

COLUMN_SPACING, ROW_SPACING = 4, 2
"""Characters between adjacent sites, in a ratio that makes the lattice look square."""
MAX_SITES = 100_000
LEGEND = "Lower case marks the first residue, and dots the contacts."
LAYER_LEGEND = (
    "> is a bond to the next layer, < to the previous. Contacts between layers are hidden."
)


def render_conformation(sequence: str, coordinates: np.ndarray, width: int = 100) -> str:
    """Return the drawing and its legend. Layers wrap at `width` characters."""
    is_3d = coordinates.shape[1] == 3
    points = np.pad(coordinates - coordinates.min(axis=0), [(0, 0), (0, 0 if is_3d else 1)])
    if np.prod(points.max(axis=0) + 1) > MAX_SITES:
        return "The fold is too large to draw as text."
    layers = [["".join(row) for row in layer] for layer in _draw_canvas(sequence, points)]
    if not is_3d:
        return "\n".join([*(row.rstrip() for row in layers[0]), "", LEGEND])
    layer_width = max(len(layers[0][0]), len("layer 10")) + 4
    titled = [[f"layer {number}", *layer] for number, layer in enumerate(layers, start=1)]
    layers_per_row = max(1, width // layer_width)
    lines = []
    for first in range(0, len(titled), layers_per_row):
        for rows in zip(*titled[first : first + layers_per_row], strict=True):
            lines.append("".join(row.ljust(layer_width) for row in rows).rstrip())
        lines.append("")
    return "\n".join([*lines, LEGEND, LAYER_LEGEND])


def _draw_canvas(sequence: str, points: np.ndarray) -> np.ndarray:
    """Return characters by (layer, row, column), with a margin for the interlayer bond marks."""
    cells = points[:, ::-1] * [1, ROW_SPACING, COLUMN_SPACING] + [0, 0, 1]
    canvas = np.full(cells.max(axis=0) + np.array([1, 1, 2]), " ")
    for first, second in find_contacts(sequence, points):
        if cells[first, 0] == cells[second, 0]:
            canvas[tuple((cells[first] + cells[second]) // 2)] = "."
    bonds = [sorted(pair) for pair in itertools.pairwise(cells.tolist())]
    for (layer, row, column), (end_layer, _, end_column) in bonds:
        if end_column > column:
            canvas[layer, row, column + 1 : end_column] = "-"
        elif end_layer == layer:
            canvas[layer, row + 1, column] = "|"
    for (layer, row, column), (end_layer, _, _) in bonds:
        if end_layer > layer:
            canvas[layer, row, column + 1], canvas[end_layer, row, column - 1] = ">", "<"
    canvas[tuple(cells.T)] = [sequence[0].lower(), *sequence[1:]]
    return canvas
