from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from foldgauge.errors import InputError
from foldgauge.scoring.confidence.plddt import find_plddt
from foldgauge.structures.read import read_structure
from foldgauge.structures.residues import CA, CB

from ..proteins import build_peptide, join_chains, move_rigidly, save_pdb, translate_structure


def build_bundle():
    """Build nine parallel helices as one chain, which has a core and a surface."""
    helix = build_peptide("AEKLLRAFEEMQKLAEEY", (-62.0, -42.0))
    centred = helix.atoms - helix.ca.mean(axis=0)
    helix = replace(helix, atoms=centred @ np.linalg.svd(centred[:, CA])[2].T)
    helices = [
        translate_structure(helix, (0, 9 * row, 9 * column)) for row, column in np.ndindex(3, 3)
    ]
    return replace(join_chains(*helices, names="A" * 9), numbers=np.arange(9 * len(helix)) + 1)


BUNDLE = build_bundle()
PEPTIDE = build_peptide("SIINFEKLA", (-120.0, 130.0))


def make_column(core, surface, side_chains=0.0, structure=BUNDLE):
    """Return noisy values from `core` to `surface`, offset by `side_chains` on side chains."""
    neighbors = (cdist(structure.ca, structure.ca) < 12).sum(axis=1)
    exposure = np.random.default_rng(0).normal(-neighbors, 0.7 * neighbors.std())
    exposure = (exposure - exposure.min()) / np.ptp(exposure)
    values = np.tile((core + (surface - core) * exposure)[:, None], 14)
    values[:, CB + 1 :] += side_chains
    return np.where(structure.present, values.round(2), np.nan)


def set_b_factors(values, structure=BUNDLE, **fields):
    return replace(structure, b_factors=values, **fields)


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize(
    "values",
    [
        make_column(98, 50),
        make_column(50, 20),
        make_column(99, 95),
        make_column(95, 99),
        make_column(90, 50, -8),
    ],
    ids=["usual", "failed", "confident", "confident with inverted burial", "per atom"],
)
def test_find_plddt_detects_both_scales(values, scale):
    np.testing.assert_allclose(find_plddt(set_b_factors(values / scale)), values / 100)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(make_column(15, 60, 5), id="B-factors"),
        pytest.param(make_column(15, 60), id="B-factors by residue"),
        pytest.param(make_column(60, 95, 3), id="high B-factors"),
        pytest.param(make_column(60, 99), id="high B-factors by residue"),
        pytest.param(make_column(140, 50), id="over 100"),
        pytest.param(make_column(80, -5), id="negative"),
        pytest.param(make_column(0.5, 12), id="errors"),
        pytest.param(make_column(0.3, 0.95), id="errors under 1"),
        *(pytest.param(make_column(value, value), id=f"all {value}") for value in (0, 1, 20, 100)),
        pytest.param(make_column(np.nan, np.nan), id="blank"),
        None,
    ],
)
def test_find_plddt_rejects_b_factors_errors_and_constants(values):
    assert find_plddt(set_b_factors(values)) is None


def test_find_plddt_accepts_any_values_on_short_peptide():
    both = join_chains(BUNDLE, translate_structure(PEPTIDE, (20, 0, 0)))
    for peptide in (make_column(25, 40, structure=PEPTIDE), make_column(98, 98, structure=PEPTIDE)):
        assert (
            find_plddt(set_b_factors(np.vstack([make_column(98, 70), peptide]), both)) is not None
        )


@pytest.mark.parametrize("partner", [make_column(90, 90), make_column(80, 70, 5)])
def test_find_plddt_rejects_complex_with_partner_without_plddt(partner):
    both = join_chains(BUNDLE, translate_structure(BUNDLE, (30, 0, 0)))
    assert find_plddt(set_b_factors(np.vstack([make_column(98, 70), partner]), both)) is None


def test_find_plddt_is_invariant_to_rotation_and_numbering():
    rejected = []
    for surface in np.linspace(50, 70, 21):
        structure = set_b_factors(make_column(60, surface))
        other = replace(move_rigidly(structure), numbers=-structure.numbers)
        rejected.append(find_plddt(structure) is None)
        assert (find_plddt(other) is None) == rejected[-1]
    assert set(rejected) == {True, False}


def test_find_plddt_assigns_ca_value_to_rebuilt_atoms():
    values = make_column(98, 50)
    rebuilt = values * (np.arange(14) <= CB)
    np.testing.assert_allclose(find_plddt(set_b_factors(rebuilt)), values / 100)


def test_find_plddt_prefers_table_unless_column_matches():
    by_atom, by_residue = make_column(90, 50, -8), make_column(90, 50)
    table = by_residue[:, CA]
    np.testing.assert_allclose(find_plddt(set_b_factors(by_atom, plddt=table / 100)), by_atom / 100)
    for other in (make_column(15, 60, 5), make_column(0, 0), None):
        np.testing.assert_allclose(find_plddt(set_b_factors(other, plddt=table)), by_residue / 100)


def test_find_plddt_interpolates_missing_table_values():
    table = np.linspace(50, 90, len(BUNDLE))
    plddt = find_plddt(set_b_factors(None, plddt=np.where(BUNDLE.numbers == 7, np.nan, table)))
    np.testing.assert_allclose(plddt[:, CA], table / 100)


@pytest.mark.parametrize("flag", ["experimental", "annotated"])
def test_find_plddt_returns_none_for_experimental_or_annotated_header(flag, tmp_path):
    structure = set_b_factors(
        make_column(98, 50), read_structure(save_pdb(BUNDLE, tmp_path / "model.pdb"))
    )
    assert find_plddt(structure) is not None
    assert find_plddt(replace(structure, origin=replace(structure.origin, **{flag: True}))) is None


def test_find_plddt_mode_overrides_detection():
    np.testing.assert_allclose(
        find_plddt(set_b_factors(make_column(15, 60)), "plddt"), make_column(15, 60) / 100
    )
    assert find_plddt(set_b_factors(make_column(98, 50)), "none") is None
    with pytest.raises(InputError, match="choose from auto, plddt, none"):
        find_plddt(BUNDLE, "yes")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (make_column(20, 140), "range is 20 to 140"),
        (make_column(0, 0), "every value is 0"),
        (None, "missing"),
    ],
)
def test_find_plddt_reports_cause_when_forced_on_invalid_values(values, cause):
    with pytest.raises(InputError, match=cause):
        find_plddt(set_b_factors(values), "plddt")
