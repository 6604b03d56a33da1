import numpy as np

from foldgauge.landscapes.lattice.ascii_art import render_conformation


def test_render_conformation_shows_bonds_and_contacts_in_2d():
    rendered = render_conformation("HPPH", np.array([[0, 0], [0, 1], [1, 1], [1, 0]]))
    assert rendered.splitlines()[:3] == [" h . H", " |   |", " P---P"]


def test_render_conformation_wraps_layers_in_3d():
    coordinates = np.array([[0, 0, 0], [1, 0, 0], [1, 0, 1], [0, 0, 1]])
    assert render_conformation("HPPH", coordinates).splitlines()[1].split() == ["h---P>", "H--<P"]
    assert "layer 2" in render_conformation("HPPH", coordinates, width=12).splitlines()
