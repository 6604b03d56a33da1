"""Property tests: file round trips, and the alignment kernel against exhaustive search."""

import io
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldgauge.structures.matching.smith_waterman import IDENTITY_SCORES, run_smith_waterman
from foldgauge.structures.read import read_structure
from foldgauge.structures.residues import CA, HAS_ATOM, LETTERS, SLOTS, encode
from foldgauge.structures.serialization import serialize_system
from foldgauge.structures.structure import Structure
from foldgauge.structures.system import build_system
from foldgauge.structures.write import annotate_b_factors

FILE_NAMES = st.sampled_from(["model.pdb", "model.pdb.gz", "model.cif", "model.cif.gz"])
MATCH, MISMATCH = 4, -1


@st.composite
def generate_structure(draw):
    """Draw chains with missing atoms, insertion codes, and negative or hybrid-36 numbers."""
    # In PDB text, a name such as `AB` is ambiguous for a chain of only HIS: HISA is a residue name.
    chain_names = st.text("KLkl34", min_size=1, max_size=2)
    residue_label = st.tuples(st.integers(-999, 20_000), st.sampled_from(["", "A", "B"]))
    labels = [
        (chain, *label)
        for chain in draw(st.lists(chain_names, min_size=1, max_size=3, unique=True))
        for label in sorted(draw(st.sets(residue_label, min_size=1, max_size=6)))
    ]
    count = len(labels)
    types = encode(draw(st.text(LETTERS, min_size=count, max_size=count)))
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    present = HAS_ATOM[types] & (rng.random((count, SLOTS)) < 0.8)
    present[:, CA] = True
    coordinates = rng.uniform(-999, 9999, (count, SLOTS, 3)).round(2)
    atoms = np.where(present[:, :, None], coordinates, np.nan)
    b_factors = np.where(present, rng.uniform(0, 999, present.shape).round(2), np.nan)
    return Structure(types, atoms, *map(np.array, zip(*labels, strict=True)), b_factors)


def assert_same_residues(actual, expected):
    for name in ("types", "chains", "numbers", "insertions"):
        assert getattr(actual, name).tolist() == getattr(expected, name).tolist()
    np.testing.assert_allclose(actual.atoms, expected.atoms, rtol=0, atol=1e-6)


@settings(max_examples=100, deadline=None)
@given(generate_structure(), FILE_NAMES)
def test_read_structure_inverts_serialize_system(structure, file_name):
    actual = read_structure(io.BytesIO(serialize_system(build_system(structure), file_name)))
    assert_same_residues(actual, structure)
    np.testing.assert_allclose(actual.b_factors, structure.b_factors, rtol=0, atol=1e-3)


@settings(max_examples=50, deadline=None)
@given(generate_structure(), st.sampled_from(["model.pdb", "model.cif"]))
def test_annotate_b_factors_round_trips_values_and_is_idempotent(structure, file_name):
    values = np.arange(len(structure)) + 0.25
    annotated = annotate_b_factors(
        serialize_system(build_system(structure), file_name), {1: values}
    )
    actual = read_structure(io.BytesIO(annotated))
    assert_same_residues(actual, structure)
    expected = np.where(structure.present, values[:, None], np.nan)
    np.testing.assert_array_equal(actual.b_factors, expected)
    assert annotate_b_factors(annotated, {1: values}) == annotated


@st.composite
def generate_chain(draw):
    """Draw residue types, and the (open, extend) penalties of a gap after each residue."""
    types = draw(st.lists(st.integers(0, 2), min_size=1, max_size=6))
    penalty = st.sampled_from([(-14.0, -0.25), (-3.0, -0.005), (-1.5, -0.5)])
    return np.array(types, np.uint8), np.array([draw(penalty) for _ in types])


def score_pairs(pairs, first, second, bonus):
    """Score an alignment directly."""
    (first_types, first_penalties), (second_types, second_penalties) = first, second
    score = sum(MATCH if first_types[i] == second_types[j] else MISMATCH for i, j in pairs)
    score += sum(bonus for i, j in pairs if i == j)
    for (i, j), (next_i, next_j) in pairwise(pairs):
        score += score_gaps(i, j, next_i - 1, next_j - 1, first_penalties, second_penalties)
    return score


def score_gaps(i, j, last_i, last_j, first_penalties, second_penalties):
    """Return the best score of any sequence of gaps that skips from (i, j) to (last_i, last_j)."""
    remainder = last_i, last_j, first_penalties, second_penalties
    scores = [
        second_penalties[j] @ (1, stop - i - 1) + score_gaps(stop, j, *remainder)
        for stop in range(i + 1, last_i + 1)
    ] + [
        first_penalties[i] @ (1, stop - j - 1) + score_gaps(i, stop, *remainder)
        for stop in range(j + 1, last_j + 1)
    ]
    return max(scores, default=0)


@settings(max_examples=100, deadline=None)
@given(generate_chain(), generate_chain(), st.sampled_from([0.0, 1.0]))
def test_smith_waterman_matches_exhaustive_search(first, second, bonus):
    rows, columns = np.arange(len(first[0])), np.arange(len(second[0]))
    expected = max(
        score_pairs(list(zip(row_subset, column_subset, strict=True)), first, second, bonus)
        for size in range(len(rows) + 1)
        for row_subset in combinations(rows, size)
        for column_subset in combinations(columns, size)
    )
    points = rows[:, None] + 0.0, columns[:, None] + 0.0
    scores = IDENTITY_SCORES, np.full_like(IDENTITY_SCORES, bonus)
    score, pairs = run_smith_waterman(first[0], second[0], first[1], second[1], *points, *scores)
    assert score == pytest.approx(expected)
    assert (np.diff(pairs, axis=0) > 0).all()
    assert score_pairs(pairs.tolist(), first, second, bonus) == pytest.approx(expected)
