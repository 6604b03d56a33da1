import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from foldgauge.errors import InputError
from foldgauge.landscapes.budget import Budget
from foldgauge.landscapes.chain.encodings import ENCODINGS
from foldgauge.landscapes.chain.objective import TERMS, build_chain_properties
from foldgauge.landscapes.chain.search import ChainLandscape, fold, sample_compact_chain
from foldgauge.landscapes.fasta import parse_fasta
from foldgauge.structures.describe import describe
from foldgauge.structures.geometry import (
    compute_backbone_torsions,
    compute_dihedral,
    compute_gyration_radius,
    compute_norms,
    estimate_globular_radius,
    normalize_vectors,
)
from foldgauge.structures.residues import encode

from ...proteins import build_peptide

SEQUENCE = "MSEEAKLLAEALKGNPDAAELLRKALEA"
SMALL_SEARCH = {"population": 20, "generations": 40}


def test_build_backbones_reproduces_torsions_and_l_chirality():
    torsions = np.random.default_rng(0).uniform(-179, 179, (12, 2))
    chain = build_peptide("A" * 12, torsions)
    actual = np.degrees(compute_backbone_torsions(chain))[1:-1]
    np.testing.assert_allclose(actual[:, :2], torsions[1:-1], atol=0.2)
    np.testing.assert_allclose(abs(actual[:, 2]), 180, atol=0.2)
    np.testing.assert_allclose(compute_norms(np.diff(chain.ca, axis=0)), 3.8, atol=0.01)
    n, ca, c, o, cb = chain.atoms[:, :5].transpose(1, 0, 2)
    np.testing.assert_allclose(np.degrees(compute_dihedral(n, c, ca, cb)), 122.7, atol=2)
    np.testing.assert_allclose(compute_norms(o[:-1] - n[1:]), 2.25, atol=0.03)


def test_build_backbones_gives_helix_rise_of_1_5_angstroms():
    helix = build_peptide("A" * 19, (-57, -47))
    assert compute_norms(helix.ca[18] - helix.ca[0]) / 18 == pytest.approx(1.5, abs=0.07)


@pytest.mark.parametrize("method", ["ga", "pso", "de", "lshade"])
def test_fold_decreases_objective_reproducibly(method):
    folded = fold(SEQUENCE, method=method, seed=1, **SMALL_SEARCH)
    best = folded.history[:, 1]
    assert (np.diff(best) <= 0).all()
    assert folded.objective <= folded.unrefined == best[-1] < best[0]
    assert folded.history[-1, 0] == 40
    assert fold(SEQUENCE, method=method, seed=1, **SMALL_SEARCH).objective == folded.objective
    assert pdist(folded.structure.ca).min() > 3.5


def test_compute_terms_is_independent_of_kernel_cache_state(tmp_path):
    code = (
        "import numpy as np\n"
        "from foldgauge.landscapes.chain.objective import build_chain_properties, compute_terms\n"
        "traces = np.random.default_rng(0).normal(0, 8, (100, 50, 3))\n"
        "values = compute_terms(traces, build_chain_properties(np.arange(50) % 20), True)\n"
        "print(values.tolist())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    def run_subprocess():
        return subprocess.check_output([sys.executable, "-c", code], env=environment)

    compiled, cached = run_subprocess(), run_subprocess()
    # Simulate a cache that another worker is still filling: it holds only the callees.
    callers = list(tmp_path.rglob("objective.*"))
    assert callers
    for file in callers:
        file.unlink()
    assert len({compiled, cached, run_subprocess()}) == 1


def test_fold_terms_match_structure_descriptors():
    folded = fold(SEQUENCE, **SMALL_SEARCH)
    torsions = np.nan_to_num(np.degrees(compute_backbone_torsions(folded.structure)[:, :2]))
    descriptors = describe(build_peptide(SEQUENCE, torsions))
    for name in TERMS[3:]:
        assert folded.terms[name] == pytest.approx(descriptors[name], abs=0.01)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("term", range(len(TERMS)))
def test_compute_gradient_matches_finite_differences(encoding, term):
    types, rng = encode(SEQUENCE), np.random.default_rng(term)
    landscape = ChainLandscape(build_chain_properties(types), ENCODINGS[encoding])
    point = rng.uniform(*ENCODINGS[encoding].bounds(types).T)
    steps = 2e-3 * np.eye(len(point))
    expected = (landscape.compute_terms(point + steps) - landscape.compute_terms(point - steps))[
        :, term
    ] / 4e-3
    actual = landscape.compute_gradient(point, np.eye(len(TERMS))[term])
    assert abs(expected).max() > 0.01
    assert np.linalg.norm(actual - expected) < 0.02 * np.linalg.norm(expected)


def test_compute_terms_matches_all_pairs_reference_for_long_chain():
    types = encode(SEQUENCE * 11)
    chain, encoder = build_chain_properties(types), ENCODINGS["torsions"]
    point = np.random.default_rng(0).uniform(*encoder.bounds(types).T)
    ca = encoder.build_atoms(point[None])[0, :, 1]
    bends = 2 * ca - ca[np.r_[0, : len(ca) - 1]] - ca[np.r_[1 : len(ca), -1]]
    beads = ca + chain.bead_distance[:, None] * normalize_vectors(bends)

    def evaluate_switch(first, second, cutoff):
        return np.maximum(1 - cdist(first, second, "sqeuclidean") / cutoff**2, 0) ** 2

    clashes = (
        evaluate_switch(ca, ca, 4.8)
        + evaluate_switch(beads, beads, 3.8)
        + 2 * evaluate_switch(ca, beads, 3.6)
    )
    affinity = np.outer(chain.charge, chain.charge) - np.outer(
        chain.hydrophobicity, chain.hydrophobicity
    )
    pairs = 20 * clashes + affinity * np.minimum(4 * evaluate_switch(beads, beads, 8), 1)
    energy = (np.triu(pairs, 3).sum() + np.tril(pairs, -3).sum()) / 2
    area = (
        chain.area / (1 + ((evaluate_switch(beads, beads, 11).sum(axis=1) - 1) / 2.4) ** 2)
    ).sum()
    actual = ChainLandscape(chain, encoder).compute_terms(point[None])[0]
    assert actual[:2] == pytest.approx([energy, area], rel=1e-4)


def test_fold_maximizes_term_with_negative_weight():
    extended = fold(SEQUENCE, weights={"total_area": -0.1}, **SMALL_SEARCH)
    assert extended.terms["total_area"] > 1.2 * fold(SEQUENCE, **SMALL_SEARCH).terms["total_area"]
    with pytest.raises(InputError, match="choose from energy"):
        fold(SEQUENCE, weights={"area": 1})


def test_fold_restrains_bond_lengths_in_cartesian_encoding():
    folded = fold(SEQUENCE, encoding="cartesian", **SMALL_SEARCH)
    np.testing.assert_allclose(compute_norms(np.diff(folded.structure.ca, axis=0)), 3.8, atol=0.3)


def test_fold_stops_at_target_or_timeout():
    assert len(fold(SEQUENCE, budget=Budget(target=1e6)).history) <= 2
    assert len(fold(SEQUENCE, budget=Budget(seconds=1e-9)).history) <= 2


def test_sample_compact_chain_is_compact_and_clash_free():
    chains = [sample_compact_chain(SEQUENCE, seed).ca for seed in range(5)]
    assert np.mean([*map(compute_gyration_radius, chains)]) == pytest.approx(
        estimate_globular_radius(28), rel=0.1
    )
    assert min(pdist(chain).min() for chain in chains) > 3.5


@pytest.mark.parametrize("text", ["ACDEFG", ">x y\r\nacd\r\n\r\nefg*\r\n", "title\n>x\n1 ACD EFG"])
def test_parse_fasta_accepts_format_variants(text):
    assert parse_fasta(text) == "ACDEFG"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "got 0"),
        ("ACDEF\n>a\nGHIKL", "another sequence"),
        ("ACDXFG", "'X' at position 4"),
        (">a\nAAAAA\n>b\nAAAAA", "2 sequences"),
    ],
)
def test_parse_fasta_rejects_invalid_text(text, message):
    with pytest.raises(InputError, match=message):
        parse_fasta(text)
