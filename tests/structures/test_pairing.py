"""Coordinates resolve ambiguous pairings, and never hide a register error."""

from dataclasses import replace

import numpy as np
import pytest

from foldgauge.errors import InputError
from foldgauge.structures.compare import compare, find_matched_rows
from foldgauge.structures.read import read_structure
from foldgauge.structures.residues import CB, HAS_ATOM, encode

from ..proteins import build_peptide, join_chains, make_protein, move_rigidly, mutate_residues


@pytest.fixture(scope="module")
def crystal(root):
    return read_structure(root / "src/foldgauge/web/5eep.pdb.gz").drop_model_atoms()


def renumber_residues(structure):
    return replace(structure, numbers=np.arange(1, len(structure) + 1))


def thread_sequence(structure, types):
    """Replace the sequence, and keep the backbone."""
    is_kept = HAS_ATOM[types] & (np.arange(HAS_ATOM.shape[1]) <= CB)
    return replace(
        structure, types=types, atoms=np.where(is_kept[..., None], structure.atoms, np.nan)
    )


def test_renumbered_trims_pair_exactly(crystal):
    rng = np.random.default_rng(0)
    for trial in range(100):
        selected = np.zeros(len(crystal), dtype=bool)
        for start in rng.integers(len(crystal) - 12, size=rng.integers(4, 14)):
            selected[start : start + rng.integers(1, 13)] = True
        rows = np.flatnonzero(selected)
        trimmed = move_rigidly(renumber_residues(crystal[rows]))
        pairs = (
            find_matched_rows(trimmed, crystal)
            if trial % 2
            else find_matched_rows(crystal, trimmed)[::-1]
        )
        assert (pairs[0].tolist(), pairs[1].tolist()) == (list(range(len(rows))), rows.tolist())


@pytest.mark.parametrize("rows", [np.s_[:], np.r_[5:30, 41:47, 60:100, 110:130]])
@pytest.mark.parametrize("shift", [1, 4])
@pytest.mark.parametrize("mutation_rate", [0, 0.5])
def test_register_error_is_penalized(crystal, rows, shift, mutation_rate):
    native = crystal[:-shift]
    design = mutate_residues(native, np.random.default_rng(0).random(len(native)) < mutation_rate)
    model = renumber_residues(thread_sequence(crystal[shift:], design.types)[rows])
    model_rows, native_rows = find_matched_rows(model, native)
    assert (np.arange(len(native))[rows][model_rows] == native_rows).mean() > 0.9
    assert compare(model, native).rmsd > 3


def test_misplaced_fragment_stays_paired(crystal):
    model = renumber_residues(crystal[np.r_[:60, 70:76, 90:140]])
    model.atoms[60:66] += 20
    result = compare(model, crystal)
    assert (result.matched, result.residue_distance[60:66].min()) == (
        116,
        pytest.approx(20 * 3**0.5),
    )


def test_domains_as_chains_pair_exactly(crystal):
    model = join_chains(crystal[np.r_[:45, 95:140]], crystal[45:95])
    result = compare(move_rigidly(model), crystal)
    assert (result.matched, result.rmsd) == (140, pytest.approx(0, abs=1e-6))


@pytest.fixture(scope="module")
def repeats(crystal):
    return renumber_residues(thread_sequence(crystal[:120], np.tile(crystal.types[:30], 4)))


@pytest.mark.parametrize("rows", [np.s_[60:], np.s_[37:101], np.r_[33:50, 62:110]])
@pytest.mark.parametrize("transform", [renumber_residues, move_rigidly])
def test_tandem_repeats_pair_exactly(repeats, rows, transform):
    fragment, expected = transform(repeats[rows]), np.arange(120)[rows].tolist()
    assert find_matched_rows(repeats, fragment)[0].tolist() == expected
    assert find_matched_rows(fragment, repeats)[1].tolist() == expected


def test_numbering_of_repeats_outweighs_coordinates(repeats):
    shifted = replace(repeats[:60], numbers=repeats.numbers[60:])
    assert find_matched_rows(shifted, repeats)[1].tolist() == list(range(60, 120))


def build_ring(sequence):
    """Build a flat ring whose consecutive Cα atoms are 3.8 Å apart, with an irregular pucker."""
    peptide = build_peptide(sequence, (-120, 130))
    steps = np.arange(len(sequence))[:, None] + np.array([-0.33, 0, 0.33])
    angles, radius = 2 * np.pi * steps / len(sequence), 3.7 * len(sequence) / (2 * np.pi)
    heights = np.broadcast_to(np.random.default_rng(0).uniform(0, 1, (len(steps), 1)), steps.shape)
    atoms = np.full_like(peptide.atoms, np.nan)
    atoms[:, :3] = np.stack([radius * np.cos(angles), radius * np.sin(angles), heights], axis=-1)
    return replace(peptide, atoms=atoms)


@pytest.mark.parametrize("sequence", ["AALNNSIGVLGVAP", "FPVKLFPVKL", "GAWDK"])
def test_cyclic_peptide_pairs_from_any_start(sequence):
    ring = build_ring(sequence)
    for start in range(len(ring)):
        result = compare(renumber_residues(ring[np.roll(np.arange(len(ring)), start)]), ring)
        assert (result.matched, result.rmsd) == (len(ring), pytest.approx(0, abs=1e-6))


def test_cyclic_peptide_out_of_register_is_penalized():
    ring = build_ring("AALNNSIGVLGVAP")
    model = replace(ring, types=np.roll(ring.types, 3))
    assert find_matched_rows(model, ring)[0].tolist() == np.roll(np.arange(14), -3).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_indels_of_homolog_follow_coordinates(crystal, seed):
    rows = np.r_[:48, 51:95, 97:140]
    homolog = mutate_residues(crystal, np.random.default_rng(seed).random(140) < 0.55, seed)[rows]
    model_rows, native_rows = find_matched_rows(renumber_residues(homolog), crystal)
    assert (rows[model_rows] == native_rows).sum() >= len(rows) - 4


# TM-align 20190822's TM-score, normalized by the second structure, and the tolerance. For
# unrelated folds, the search may end in another local optimum.
EXPECTED_TM_ALIGN = {
    "halves": (0.3615, 0.001),
    "noisy": (0.7410, 0.001),
    "helices": (0.1692, 0.015),
    "reversed": (0.4014, 0.015),
}


def build_structure_pair(crystal, name):
    noise = np.random.default_rng(0).normal(0, 1, (140, 1, 3))
    return {
        "halves": (crystal[:70], crystal[70:]),
        "helices": (make_protein(residues=60, torsion_noise=8), crystal),
        "reversed": (renumber_residues(crystal[::-1]), crystal),
        "noisy": (replace(crystal, atoms=crystal.atoms + noise)[np.r_[9:50, 62:140]], crystal),
    }[name]


@pytest.mark.parametrize("name", EXPECTED_TM_ALIGN)
def test_structural_alignment_matches_tm_align(crystal, name):
    result = compare(*build_structure_pair(crystal, name), alignment="structure")
    expected, tolerance = EXPECTED_TM_ALIGN[name]
    assert result.tm_score == pytest.approx(expected, abs=tolerance)


def test_structural_alignment_ignores_sequence_and_chain_order(crystal):
    other = move_rigidly(make_protein(residues=60))
    model = join_chains(other, thread_sequence(crystal, np.roll(crystal.types, 7)))
    result = compare(move_rigidly(model, 1), join_chains(crystal, other), alignment="structure")
    assert (result.chains, result.matched) == ("A:B B:A", 200)
    assert result.tm_score == pytest.approx(1)


@pytest.mark.parametrize("length", [3, 4, 5, 9])
def test_structural_alignment_accepts_short_peptides(crystal, length):
    peptide = thread_sequence(crystal[60 : 60 + length], encode("G" * length))
    assert compare(peptide, crystal[60 : 60 + length], alignment="structure").rmsd < 1e-3
    assert compare(peptide, crystal, alignment="structure").matched == length


def test_compare_rejects_unknown_alignment(crystal):
    with pytest.raises(InputError, match="unknown alignment 'shape'"):
        compare(crystal, crystal, alignment="shape")
