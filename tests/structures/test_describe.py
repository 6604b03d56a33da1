import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from foldgauge.structures.describe import describe, describe_files
from foldgauge.structures.metrics.surface import compute_accessible_area

from ..proteins import build_peptide, make_protein, make_unrelated_protein, move_rigidly, save_pdb


def test_accessible_area_matches_analytic_value_for_two_spheres():
    pair = make_protein()[:2]
    atoms = np.full_like(pair.atoms, np.nan)
    atoms[:, 1] = (0, 0, 0), (1, 2, 2)
    radius = 1.7 + 1.4
    expected = 2 * np.pi * radius * (radius + 3 / 2)
    areas = compute_accessible_area(replace(pair, atoms=atoms))
    assert areas.sum(axis=1) == pytest.approx([expected] * 2, rel=0.02)


def test_describe_is_rotation_invariant_and_avoids_casp_column_names():
    descriptors = describe(make_protein(torsion_noise=10))
    assert describe(move_rigidly(make_protein(torsion_noise=10))) == pytest.approx(
        descriptors, rel=1e-4
    )
    assert not any(re.fullmatch(r"[Ff]\d+", name) for name in descriptors)
    rms = np.sqrt((pdist(make_protein(torsion_noise=10).ca) ** 2).mean())
    assert descriptors["pair_distance"] == pytest.approx(rms)


def test_describe_penalizes_helical_sequence_in_other_conformations():
    helix, strand, mirrored = (
        describe(build_peptide("AEAAEKAMAEAAEKAMAEAA", angles))
        for angles in [(-62, -42), (-120, 130), (62, 42)]
    )
    assert helix["helix_share"] > 0.8 > 0.05 > strand["helix_share"]
    assert strand["strand_share"] > 0.8
    assert helix["hydrogen_bonds_per_residue"] >= 16 / 20
    assert helix["total_area"] < strand["total_area"]
    penalty = "secondary_structure_penalty"
    assert helix[penalty] < 2 < 15 < min(strand[penalty], mirrored[penalty])


def test_describe_files_adds_target_and_rmsd_with_natives(tmp_path):
    for seed in (0, 1):
        save_pdb(make_protein(seed), tmp_path / f"T{seed}/native.pdb")
        save_pdb(
            move_rigidly(make_protein(seed, torsion_noise=20 * seed)),
            tmp_path / f"T{seed}/decoys/a.pdb",
        )
    save_pdb(make_unrelated_protein(), tmp_path / "T1/decoys/stranger.pdb")
    table, (problem,) = describe_files(tmp_path, natives=tmp_path)
    assert table["target"].tolist() == ["T0", "T1"]
    assert table["RMSD"][0] < 0.001 < 1 < table["RMSD"][1]
    assert problem.file.endswith("stranger.pdb")
