from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from foldgauge.errors import InputError
from foldgauge.structures.compare import compare
from foldgauge.structures.matching.chain_mapping import match_residues
from foldgauge.structures.read import read_structure
from foldgauge.structures.structure import concatenate_structures

from ..proteins import (
    build_peptide,
    join_chains,
    make_protein,
    make_trimer,
    make_unrelated_protein,
    move_rigidly,
    mutate_residues,
    pack_against,
    translate_structure,
)

PERFECT_SCORES = pytest.approx({"rmsd": 0, "gdt_ts": 1, "tm_score": 1, "lddt": 1}, abs=1e-3)


def merge_chains(*chains):
    complete = join_chains(*chains, names="X" * len(chains))
    return replace(complete, numbers=np.arange(len(complete)))


def split_chains(structure):
    return [structure[rows] for rows in structure.chain_rows.values()]


@pytest.mark.parametrize("rows", [np.s_[:1], np.s_[:10], np.s_[-3:], np.s_[::3], np.s_[:]])
@pytest.mark.parametrize("seed", [0, None])
def test_compare_matches_substituted_residues(rows, seed):
    native = make_protein(residues=60)
    result = compare(move_rigidly(mutate_residues(native, rows, seed)), native)
    assert (result.measures(), result.matched) == (PERFECT_SCORES, 60)


@pytest.mark.parametrize("mutation_rate", [0.1, 0.6, 1])
def test_match_residues_pairs_redesign_with_incomplete_native(mutation_rate):
    complete = make_protein(residues=100, torsion_noise=12)
    model = mutate_residues(complete, np.random.default_rng(1).random(100) < mutation_rate)
    rows = np.r_[3:40, 46:98]
    native = replace(complete[rows], numbers=rows + 200)
    assert match_residues(model, native)[:, 0].tolist() == rows.tolist()


def test_compare_accepts_misfolded_design_and_rejects_other_protein():
    extended = build_peptide(make_protein().sequence, (-120, 130))
    assert compare(extended, mutate_residues(make_protein(), np.s_[:], None)).rmsd > 10
    assert compare(extended, mutate_residues(make_protein(), np.s_[::2])).rmsd > 10
    for other in (make_unrelated_protein(), make_unrelated_protein(60)):
        with pytest.raises(InputError, match="does not match"):
            compare(other, make_protein())


def test_compare_rejects_two_residues():
    with pytest.raises(InputError, match="three residues"):
        compare(make_protein()[:2], make_protein())


def test_compare_does_not_match_on_purification_tags():
    tag, first, second = (
        "MGSSHHHHHHSSGLVPRGSH",
        make_protein(1, residues=100),
        make_protein(2, residues=100),
    )
    with pytest.raises(InputError, match="does not match"):
        compare(
            build_peptide(tag + first.sequence, (-62, -42)),
            build_peptide(tag + second.sequence, (-120, 130)),
        )
    model, native = (build_peptide(end + first.sequence, (-62, -42)) for end in (tag, "DYKDDDDK"))
    assert compare(model, native).matched == 100


def test_match_residues_puts_gap_at_chain_break_within_repeat():
    model = build_peptide("MKTWDAAAAAAAAGHCRPLE", (-120, 130))
    rows = np.r_[1:8, 11:19]
    native = replace(model[rows], numbers=np.arange(101, 116))
    assert match_residues(model, native).tolist() == [[row, i] for i, row in enumerate(rows)]


def test_match_residues_uses_numbering_for_isolated_residues():
    model = build_peptide("GKETLQRTDAPKTHMTHHAVSDHEATLRCWALSFYPAEIT", (-120, 130))
    for start in (12, 15):
        rows = np.r_[0:9, start : start + 2, 25:40]
        assert match_residues(model, model[rows])[:, 0].tolist() == rows.tolist()


def test_compare_matches_polyglycine_binder():
    target, binder, _ = split_chains(make_trimer())
    design = join_chains(mutate_residues(binder, np.s_[:], None), target)
    assert compare(join_chains(target, binder), design).measures() == PERFECT_SCORES
    assert compare(merge_chains(target, binder), design).measures() == PERFECT_SCORES
    displaced = compare(join_chains(target, translate_structure(binder, 30)), design)
    assert (displaced.matched, displaced.chains) == (100, "A:B B:A")
    assert displaced.rmsd > 10


def test_compare_locates_fully_redesigned_chains_in_merged_chain():
    a, b, c = split_chains(make_trimer())
    new_a, new_b, new_c = (mutate_residues(chain, np.s_[:]) for chain in (a, b, c))
    for model in (
        merge_chains(new_b, a, c),
        merge_chains(c, new_b, a),
        merge_chains(new_c, new_a, new_b),
    ):
        result = compare(move_rigidly(model), make_trimer())
        assert (result.measures(), result.matched) == (PERFECT_SCORES, 130)
    assert (
        compare(merge_chains(a, translate_structure(new_b, 30)), join_chains(a, b)).docking.fnat
        == 0
    )
    with pytest.raises(InputError, match="does not match"):
        compare(
            merge_chains(
                make_unrelated_protein(60), translate_structure(make_unrelated_protein(), 50)
            ),
            join_chains(a, b),
        )


def test_compare_matches_redesigned_peptide_with_redesigned_partner():
    a, b, _ = split_chains(make_trimer())
    native = join_chains(a, b[:9])
    assert compare(mutate_residues(native, np.s_[:]), native).matched == 69


def test_match_residues_pairs_redesign_numbered_across_gaps():
    native = make_protein(residues=100, torsion_noise=12)[np.r_[:40, 46:100]]
    model = replace(mutate_residues(native, np.s_[:])[4:], numbers=np.arange(90))
    assert match_residues(model, native).tolist() == [[row, row + 4] for row in range(90)]


def test_compare_ignores_chain_order_names_and_boundaries():
    a, b, c = split_chains(make_trimer())
    copy = move_rigidly(a)
    native = join_chains(a, b, c, copy)
    linker = translate_structure(build_peptide("GGGGSGGGGS", (-120, 130)), 300)
    models = [
        join_chains(copy, c, a, b),
        merge_chains(b, copy, c, a),
        merge_chains(c, linker, a, copy, linker, b),
        join_chains(a[:25], copy[25:], b, a[25:], c, copy[:25], names="UVWXYZ"),
        join_chains(a[:25], copy, b, a[25:], c, names="VWXYZ"),
    ]
    for model in models:
        assert compare(move_rigidly(model, 1), native).measures() == PERFECT_SCORES
    assert compare(native, models[1]).measures() == PERFECT_SCORES
    assert compare(merge_chains(b, a), merge_chains(a, b)).measures() == PERFECT_SCORES
    assert compare(merge_chains(b, a), join_chains(a, b)).chains == "X[0-39]:B X[40-99]:A"


def test_compare_splits_merged_gapped_copies_and_merged_backbone():
    chain = make_protein(residues=100)
    first, second = chain[np.r_[:30, 35:60, 64:100]], move_rigidly(chain[np.r_[:30, 32:60, 66:100]])
    third = move_rigidly(chain[np.r_[:30, 35:60, 62:100]], 1)
    native = join_chains(first, second, third)
    assert compare(merge_chains(second, third, first), native).measures() == PERFECT_SCORES
    backbone = mutate_residues(merge_chains(*split_chains(make_trimer())[::-1]), np.s_[:], None)
    assert compare(backbone, make_trimer()).measures() == PERFECT_SCORES


def test_compare_maps_swapped_homologs_by_sequence():
    alpha = make_protein(residues=60)
    beta = mutate_residues(alpha, np.s_[::2])
    model, native = (
        join_chains(translate_structure(alpha, 30), beta),
        join_chains(alpha, translate_structure(beta, 30)),
    )
    assert compare(model, native).chains == "A:A B:B"
    assert (compare(model, native).identity, compare(alpha, beta).identity) == (1, 0.5)


def test_compare_uses_nearest_copy_and_counts_missing_partner_once():
    a, b, _ = split_chains(make_trimer())
    other = make_protein(residues=60, torsion_noise=10)
    crystal = join_chains(translate_structure(other, 100), translate_structure(b, 100), a[2:], b)
    pair = compare(join_chains(a, b), crystal)
    assert (pair.measures(), pair.chains, pair.native_residues) == (PERFECT_SCORES, "A:C B:D", 98)
    monomer = compare(a, crystal)
    assert (monomer.chains, monomer.matched, monomer.native_residues) == ("A:C", 58, 98)
    assert monomer.docking is None


def test_match_residues_maps_sixty_shuffled_copies():
    rng = np.random.default_rng(0)
    chain = pack_against(make_protein(), make_protein(), (0, 0, 1))
    rotations = Rotation.create_group("I").as_matrix()
    shell = [
        replace(chain, atoms=(chain.atoms + np.array([30, 10, 70])) @ rotation)
        for rotation in rotations
    ]
    shell = [translate_structure(copy, rng.normal(0, 0.3, 3)) for copy in shell]
    order = rng.permutation(60)
    pairs = match_residues(
        move_rigidly(concatenate_structures([shell[index] for index in order])),
        concatenate_structures(shell),
    )
    assert (order[pairs[:, 0] // 40] == pairs[:, 1] // 40).sum() == 2400


def test_match_residues_follows_numbering_with_gaps_in_both_chains(root):
    crystal = read_structure(root / "src/foldgauge/web/5eep.pdb.gz")
    rng = np.random.default_rng(0)

    def sample_rows_with_gaps():
        selected = np.ones(len(crystal), bool)
        for start in rng.integers(15, 115, rng.integers(1, 4)):
            selected[start : start + rng.integers(1, 12)] = False
        return np.flatnonzero(selected)

    for _ in range(200):
        model_rows, native_rows = sample_rows_with_gaps(), sample_rows_with_gaps()
        pairs = match_residues(crystal[model_rows], crystal[native_rows])
        expected = np.intersect1d(model_rows, native_rows).tolist()
        assert model_rows[pairs[:, 0]].tolist() == native_rows[pairs[:, 1]].tolist() == expected
