import numpy as np
import pytest

from foldgauge.landscapes.clusters.energetics import KNOWN_MINIMA, compute_stability


def test_compute_stability_matches_worked_example():
    # Binding energies are 2, 5, 10 and 12, with an isolated-atom energy of -100.
    table = compute_stability({2: -202, 3: -305, 4: -410, 5: -512}, atom_energy=-100).set_index(
        "atoms"
    )
    assert table["binding_per_atom"].tolist() == pytest.approx([1, 5 / 3, 2.5, 2.4])
    assert table["to_lose_atom"].tolist() == [2, 3, 5, 2]
    assert table["to_lose_dimer"].tolist() == pytest.approx([np.nan, 3, 6, 5], nan_ok=True)
    assert table["easiest_split"].tolist() == [2, 3, 5, 2]
    assert table["second_difference"].tolist() == pytest.approx([-1, -2, 3, np.nan], nan_ok=True)
    assert table["magic"].tolist() == [False, False, True, False]


def test_compute_stability_marks_closed_shells_as_magic():
    table = compute_stability(KNOWN_MINIMA["sutton-chen"])
    assert {13, 19, 38, 55, 75} <= set(table.loc[table["magic"], "atoms"])
    assert not table.set_index("atoms").loc[[12, 14, 54], "magic"].any()
