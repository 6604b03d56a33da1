import io

import numpy as np
import pytest

import foldgauge
from foldgauge.structures.ligands import extract_ligands, map_atoms

from ..proteins import join_chains, make_protein, translate_structure
from .molecules import BENZOATE, format_ligand, format_system, parse_system

SITE = make_protein().ca[8] + (-7, 0, 0)
# The LRMSD of DockQ 2.1.3 with --small_molecule, by (torsion noise, rotation vector).
EXPECTED_RMSD = {(0, (160, 0, 0)): 0.616, (4, (0, 40, 0)): 3.220, (8, (0, 0, 180)): 6.914}


def build_pose_pair(noise, rotation):
    model = format_system(make_protein(torsion_noise=noise), format_ligand(SITE + 0.3, rotation))
    return format_system(make_protein(), format_ligand(SITE)), model


def compare_ligands(native, model):
    return foldgauge.compare(io.StringIO(native), io.StringIO(model), ligands=True)


def compare_with_benzoate(*ligands):
    native = format_system(make_protein(), format_ligand(SITE))
    (row,) = compare_ligands(native, format_system(make_protein(), *ligands)).itertuples()
    return row


@pytest.mark.parametrize("key", EXPECTED_RMSD)
def test_ligand_rmsd_matches_dockq_package(key):
    table = compare_ligands(*build_pose_pair(*key))
    assert table["rmsd"].tolist() == pytest.approx([EXPECTED_RMSD[key]], abs=2e-3)


def test_ligand_scores_ignore_symmetry_names_and_atom_order():
    atoms = {f"{name[0]}{20 - i}": point for i, (name, point) in enumerate(BENZOATE.items())}
    row = compare_with_benzoate(
        format_ligand(SITE, (180, 0, 0), dict(sorted(atoms.items())), "LIG")
    )
    assert (row.rmsd, row.lddt_pli) == pytest.approx((0, 1), abs=2e-3)
    assert (row.ligand, row.native_ligand, row.pocket_chain) == ("LIG", "BEZ", "A")


def test_ligand_lddt_equals_direct_count():
    protein, offset = make_protein(), np.array([-1.1, 0, 0.4])
    atoms, points = protein.atoms[protein.present], np.array(list(BENZOATE.values())) + SITE
    native, model = (np.linalg.norm(p[:, None] - atoms, axis=2) for p in (points, points + offset))
    errors = np.abs(native - model)[native < 6]
    expected = np.mean([errors < tolerance for tolerance in (0.5, 1, 2, 4)])
    row = compare_with_benzoate(format_ligand(SITE + offset))
    assert (row.rmsd, row.lddt_pli) == pytest.approx((np.linalg.norm(offset), expected), abs=5e-3)


def test_displaced_missing_and_different_ligands_score_zero():
    displaced = compare_with_benzoate(format_ligand(SITE - (100, 0, 0)))
    assert (displaced.rmsd, displaced.lddt_pli) == pytest.approx((100, 0), abs=2e-3)
    amide = {name.replace("O2", "N2"): point for name, point in BENZOATE.items()}
    for row in (compare_with_benzoate(), compare_with_benzoate(format_ligand(SITE, atoms=amide))):
        assert np.isnan(row.rmsd)
        assert (row.lddt_pli, row.matched_atoms, row.native_atoms) == (0, 0, 9)


def test_incomplete_and_distorted_ligands_are_matched():
    incomplete = format_ligand(SITE, atoms=dict(list(BENZOATE.items())[:7]))
    native, model = (format_system(make_protein(), x) for x in (incomplete, format_ligand(SITE)))
    row = compare_ligands(native, model).iloc[0]
    assert (row.rmsd, row.matched_atoms) == pytest.approx((0, 7), abs=2e-3)
    stretched = BENZOATE | {"O1": BENZOATE["O1"] + (0, 1.5, 0)}
    row = compare_with_benzoate(format_ligand(SITE, atoms=stretched))
    assert row.rmsd == pytest.approx(1.5 / 3, abs=2e-3)


def test_ions_are_assigned_by_position():
    def format_ions(*offsets):
        ions = (
            format_ligand(SITE + offset, atoms={"ZN": np.zeros(3)}, name="ZN", number=number)
            for number, offset in enumerate(np.outer(offsets, (0, 0, 1)), start=1)
        )
        return format_system(make_protein(), *ions)

    table = compare_ligands(format_ions(0, 5), format_ions(5.5, 30, 0))
    assert table["number"].tolist() == [3, 1]
    assert table["rmsd"].tolist() == pytest.approx([0, 0.5], abs=2e-3)


def test_ligand_may_bind_either_copy_of_a_chain():
    dimer = join_chains(make_protein(), translate_structure(make_protein(), (0, 60, 0)))
    native, model = (format_system(dimer, format_ligand(np.add(SITE, (0, y, 0)))) for y in (0, 60))
    row = compare_ligands(native, model).iloc[0]
    assert (row.rmsd, row.lddt_pli) == pytest.approx((0, 1), abs=2e-3)


def test_map_atoms_finds_optimum_among_many_automorphisms():
    """Twelve isopropyl-like branches give 2¹² × 2 automorphisms."""
    atoms = {}
    for index in range(12):
        side = (-1) ** index
        atoms[f"C{index}"] = (1.3 * index, 0.4 * side, 0)
        atoms[f"N{index}"] = (1.3 * index, 1.9 * side, 0)
        atoms |= {f"O{index}{z + 1}": (1.3 * index, 2.7 * side, 1.1 * z) for z in (-1, 1)}
    (ligand,) = extract_ligands(parse_system(make_protein(), format_ligand(SITE, atoms=atoms)))
    mirrored = (ligand.positions - SITE) * (1, 1, -1) + SITE
    costs = ((ligand.positions[:, None] - mirrored) ** 2).sum(axis=2)
    pairs = map_atoms(ligand.graph, ligand.graph, costs)
    assert costs.trace() > 100
    assert costs[tuple(pairs.T)].sum() == pytest.approx(0, abs=1e-3)
