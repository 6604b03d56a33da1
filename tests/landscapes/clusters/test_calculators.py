import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from foldgauge.errors import InputError
from foldgauge.landscapes.clusters.calculators import (
    RelaxationError,
    create_espresso_calculator,
    import_calculator,
    relax_with_calculator,
)

DIMER = np.array([[0, 0, 0], [0, 2.05, 0]])
PSEUDOPOTENTIAL = os.environ.get("FOLDGAUGE_PSEUDOPOTENTIAL")


def create_lennard_jones_calculator():
    return import_calculator("ase.calculators.lj.LennardJones", {"sigma": 2.0, "rc": 100})


def test_relax_with_calculator_reaches_dimer_minimum():
    relaxed = relax_with_calculator(create_lennard_jones_calculator(), DIMER, max_force=1e-5)
    assert relaxed.energy == pytest.approx(-1)
    assert pdist(relaxed.positions) == pytest.approx([2 * 2 ** (1 / 6)], abs=1e-5)


def test_relax_with_calculator_raises_when_unconverged():
    with pytest.raises(RelaxationError, match="after 1 steps"):
        relax_with_calculator(create_lennard_jones_calculator(), DIMER, max_force=1e-5, max_steps=1)


@pytest.mark.parametrize("name", ["no.such.Calculator", "collections.Counter"])
def test_import_calculator_rejects_invalid_name(name):
    with pytest.raises(InputError, match=name):
        import_calculator(name, {})


@pytest.mark.skipif(not PSEUDOPOTENTIAL, reason="set FOLDGAUGE_PSEUDOPOTENTIAL to run pw.x")
def test_espresso_relaxes_dimer_to_experimental_bond_length(tmp_path):
    assert shutil.which("pw.x"), "pw.x must be on PATH"
    keywords = {"ecutwfc": 25, "ecutrho": 200, "occupations": "smearing", "degauss": 0.02}
    keywords |= {"tot_magnetization": 2, "mixing_beta": 0.4, "conv_thr": 1e-4}
    calculator = create_espresso_calculator("pw.x", Path(PSEUDOPOTENTIAL), keywords, tmp_path)
    relaxed = relax_with_calculator(calculator, DIMER, vacuum=6.5)
    assert pdist(relaxed.positions) == pytest.approx([2.154], abs=0.06)
