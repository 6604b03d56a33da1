from dataclasses import replace
from itertools import islice
from pathlib import PurePath

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from foldgauge.structures.compare import compare
from foldgauge.structures.residues import MIRROR_SLOT
from foldgauge.structures.sources import find_sources

from ..proteins import (
    join_chains,
    make_protein,
    move_rigidly,
    parse_structures,
    translate_structure,
)

PERFECT_SCORES = pytest.approx({"rmsd": 0, "gdt_ts": 1, "tm_score": 1, "lddt": 1}, abs=1e-6)


def test_compare_gives_perfect_scores_for_moved_copy_with_swapped_atoms():
    native = make_protein()
    flipped = np.take_along_axis(native.atoms, MIRROR_SLOT[native.types][:, :, None], axis=1)
    assert (
        compare(move_rigidly(replace(native, atoms=flipped)), native).measures() == PERFECT_SCORES
    )


@pytest.mark.parametrize("mirror", [1, -1])
def test_compare_rmsd_matches_scipy(mirror):
    model, native = make_protein(torsion_noise=15), make_protein()
    model = replace(model, atoms=model.atoms * mirror)
    _, root = Rotation.align_vectors(
        *(structure.ca - structure.ca.mean(0) for structure in (native, model))
    )
    assert compare(model, native).rmsd == pytest.approx(root / np.sqrt(40))


def test_compare_scores_three_quarters_when_one_quarter_is_displaced():
    native = make_protein()
    model = join_chains(native[:30], translate_structure(native[30:], 500), names="AA")
    result = compare(move_rigidly(model), native)
    assert (result.gdt_ts, result.tm_score) == pytest.approx((0.75, 0.75), abs=1e-4)


def test_compare_lddt_matches_brute_force_with_missing_residues():
    native, model = make_protein(), make_protein(torsion_noise=15)
    asymmetric = (np.arange(14) == MIRROR_SLOT[native.types])[:, :, None]
    native = replace(native, atoms=np.where(asymmetric, native.atoms, np.nan))
    residue_indices = np.nonzero(native.present)[0]
    reference, predicted = (
        cdist(*2 * [structure.atoms[native.present]]) for structure in (native, model)
    )
    tested = (reference < 15) & (residue_indices[:, None] != residue_indices)
    preserved = np.mean(
        [abs(reference - predicted) < tolerance for tolerance in (0.5, 1, 2, 4)], axis=0
    )
    preserved *= np.outer(residue_indices >= 5, residue_indices >= 5)
    result = compare(model[5:], native)
    assert result.lddt == pytest.approx(preserved[tested].mean(), abs=1e-4)
    assert result.residue_lddt[2] == pytest.approx(
        preserved[residue_indices == 7][tested[residue_indices == 7]].mean(), 1e-3
    )


def test_compare_returns_native_row_and_deviation_per_residue():
    model, native = make_protein(torsion_noise=15), make_protein()[5:]
    result = compare(model, native)
    assert result.native_rows.tolist() == [-1] * 5 + list(range(35))
    assert np.sqrt(np.nanmean(result.residue_deviation**2)) == pytest.approx(result.rmsd)


def test_compare_lddt_ignores_swapped_leucine_and_valine_methyls():
    native, model = make_protein(), make_protein(torsion_noise=3)
    atoms = model.atoms.copy()
    for letter, slots in (("L", [6, 7]), ("V", [5, 6])):
        for row in np.flatnonzero(np.array(list(model.sequence)) == letter):
            atoms[row, slots] = atoms[row, slots[::-1]]
    assert compare(replace(model, atoms=atoms), native).lddt == compare(model, native).lddt


def test_compare_matches_published_casp12_scores(shared_directory):
    published = pd.read_csv(shared_directory / "reference/casp12_scores.csv", index_col="decoy")
    sources = find_sources(shared_directory / "data/structures/decoys.tar.xz")
    files = {
        PurePath(name): parse_structures(content.decode())[0]
        for name, content in islice((source for source in sources if "/test/" in source.name), 60)
    }
    actual = pd.DataFrame(
        {
            path.name: compare(model, files[native]).measures()
            for path, model in files.items()
            if (native := path.parent.with_name("native.pdb")) in files
        }
    ).T
    expected = published.loc[actual.index]
    assert len(actual) > 30
    assert (actual["rmsd"] - expected["rmsd_ca"]).abs().max() < 0.01
    assert (actual["gdt_ts"] - expected["gdt_ts"]).abs().mean() < 0.01
    assert (actual["tm_score"] - expected["tm"]).abs().mean() < 0.01
