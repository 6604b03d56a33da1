"""RMSD, GDT_TS and TM-score against the TMscore program, for distortions of PDB entry 5EEP."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from foldgauge.structures.compare import compare
from foldgauge.structures.read import read_structure

# (RMSD, GDT_TS, TM-score) from `TMscore model.pdb native.pdb`, version 2019-08-22 (Debian's
# tm-align 20190822+dfsg-2; Zhang & Skolnick 2004). `to_pdb` wrote both files.
EXPECTED = {
    "small hinge": (2.844, 0.7536, 0.7704),
    "large hinge": (11.868, 0.6554, 0.66),
    "two hinges": (10.695, 0.4393, 0.4473),
    "small wave": (1.216, 0.8393, 0.93),
    "medium wave": (3.647, 0.5054, 0.617),
    "large wave": (7.294, 0.275, 0.3251),
    "expanded": (2.096, 0.6554, 0.8232),
    "truncated": (2.452, 0.4964, 0.6066),
}


def bend_hinge(native, start, degrees):
    atoms, pivot = native.atoms.copy(), native.ca[start]
    rotation = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    atoms[start:] = (atoms[start:] - pivot) @ rotation + pivot
    return replace(native, atoms=atoms)


def displace_sinusoidally(native, amplitude):
    phases = np.outer(np.arange(len(native)), [0.11, 0.23, 0.37])
    return replace(native, atoms=native.atoms + amplitude * np.sin(phases)[:, None])


DISTORTIONS = {
    "small hinge": lambda native: bend_hinge(native, 70, 20),
    "large hinge": lambda native: bend_hinge(native, 50, 90),
    "two hinges": lambda native: bend_hinge(bend_hinge(native, 40, 60), 95, -100),
    "small wave": lambda native: displace_sinusoidally(native, 1),
    "medium wave": lambda native: displace_sinusoidally(native, 3),
    "large wave": lambda native: displace_sinusoidally(native, 6),
    "expanded": lambda native: replace(native, atoms=native.atoms * 1.15),
    "truncated": lambda native: displace_sinusoidally(native, 2)[30:],
}


@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_compare_matches_tmscore_program(root, distortion):
    native = read_structure(root / "src/foldgauge/web/5eep.pdb.gz")
    actual = compare(DISTORTIONS[distortion](native), native)
    rmsd, gdt_ts, tm_score = EXPECTED[distortion]
    assert actual.rmsd == pytest.approx(rmsd, abs=1e-3)
    # Both programs search superpositions heuristically, from different seed fragments.
    assert actual.gdt_ts == pytest.approx(gdt_ts, abs=0.01)
    assert actual.tm_score == pytest.approx(tm_score, abs=0.002)
