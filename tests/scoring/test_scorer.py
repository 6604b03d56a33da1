import lzma
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from foldgauge import score
from foldgauge.errors import InputError
from foldgauge.scorer_training.datasets import distortions
from foldgauge.scoring import storage
from foldgauge.scoring.features import geometry
from foldgauge.scoring.scorer import SHIPPED_SCORER_PATH, Scorer, shipped_scorer
from foldgauge.structures.structure import concatenate_structures
from foldgauge.structures.write import to_pdb

from ..proteins import (
    build_peptide,
    join_chains,
    make_protein,
    move_rigidly,
    parse_structures,
    translate_structure,
)


def predict(structure, confidence="auto"):
    return shipped_scorer().predict(structure, confidence)


def set_plddt(structure, by_residue):
    values = np.where(structure.present, np.asarray(by_residue)[:, None], np.nan)
    return replace(structure, b_factors=values, origin=None)


def set_high_plddt(structure, level=95.0):
    return set_plddt(structure, level + np.random.default_rng(0).normal(0, 1, len(structure)))


def test_shipped_scorer_reproduces_recorded_scores(crystal):
    """Detect drift between the feature code and scorer.npz. Only retraining may change these."""
    assert SHIPPED_SCORER_PATH.stat().st_size < 10e6
    for model, expected in [
        (crystal, [0.932, 0.151, 6.477, 0.895, 0.797]),
        (set_high_plddt(crystal), [0.681, 0.327, 2.187, 0.967, 0.909]),
    ]:
        assert list(predict(model).get_scores().values()) == pytest.approx(expected, abs=2e-3)


@pytest.fixture
def format2_path(tmp_path):
    """Unpack a scorer that 6576b7e stored, with rounded weights and one member per ensemble."""
    compressed = Path(__file__).with_name("scorer-format-2.npz.xz").read_bytes()
    (path := tmp_path / "scorer.npz").write_bytes(lzma.decompress(compressed))
    return path


def test_format2_scorer_reproduces_output_of_its_release(crystal, format2_path):
    models = [crystal, crystal[5:], concatenate_structures([crystal[:68], crystal[71:]])]
    table = score(models, scorer=format2_path, consensus=True).sort_values("file")
    expected = [
        [1.1093, 0.2031, 7.8908, 0.8797, 0.7909, 0.9699],
        [1.2373, 0.2288, 10.9979, 0.8566, 0.7792, 0.9492],
        [1.3136, 0.0014, 11.9136, 0.8367, 0.7673, 0.8762],
    ]
    actual = table.loc[:, "predicted_rmsd":"consensus"].to_numpy()
    assert actual == pytest.approx(np.array(expected), abs=1e-3)


def test_save_writes_format2_keys_and_arrays(format2_path, tmp_path):
    Scorer.load(format2_path).save(tmp_path / "copy.npz")
    with np.load(format2_path) as expected, np.load(tmp_path / "copy.npz") as actual:
        assert set(actual) == set(expected)
        for key in set(expected) - {"made_by"}:
            np.testing.assert_array_equal(actual[key], expected[key])


def test_predict_selects_features_by_name(crystal, monkeypatch):
    before, extract_features = predict(crystal).get_scores(), geometry._extract_shape_features
    monkeypatch.setattr(
        geometry,
        "_extract_shape_features",
        lambda *arguments: dict(reversed(extract_features(*arguments).items())),
    )
    assert predict(crystal).get_scores() == before
    monkeypatch.setattr(geometry, "_extract_shape_features", lambda *arguments: {})
    with pytest.raises(InputError, match="needs the feature helix"):
        predict(crystal)


def test_load_round_trips_and_rejects_other_files(crystal, tmp_path, monkeypatch):
    shipped_scorer().save(path := tmp_path / "copy.npz")
    assert Scorer.load(path).predict(crystal).get_scores() == predict(crystal).get_scores()
    monkeypatch.setattr(storage, "FORMAT_VERSION", 1)
    with pytest.raises(InputError, match="format 2; upgrade foldgauge"):
        Scorer.load(path)
    path.write_bytes(pickle.dumps({"format": 1}))
    with pytest.raises(InputError, match="not a scorer"):
        Scorer.load(path)


@pytest.mark.parametrize("seed", range(4))
def test_predict_is_invariant_to_rotation_rounding_and_numbering(seed):
    model = make_protein(seed, torsion_noise=10 * seed)
    renumbered = replace(move_rigidly(model, seed), numbers=900 - 7 * model.numbers)
    result = predict(parse_structures(to_pdb(renumbered))[0])
    assert result.get_scores() == pytest.approx(predict(model).get_scores(), rel=3e-3, abs=1e-3)
    assert 0 <= result.lower_90 < result.predicted_rmsd < result.upper_90


def test_probability_below_matches_quantiles(crystal):
    result = predict(set_high_plddt(crystal))
    quantiles = result.lower_90, result.predicted_rmsd, result.upper_90
    assert [result.probability_below(quantile) for quantile in quantiles] == pytest.approx(
        [0.05, 0.5, 0.95]
    )
    assert (result.probability_below(1e-3), result.probability_below(1e4)) == (0, 1)


def test_predict_localizes_noise_to_perturbed_residues(crystal):
    atoms = crystal.atoms.copy()
    atoms[70:] += np.random.default_rng(0).normal(0, 0.25, atoms[70:].shape)
    intact, perturbed = predict(crystal), predict(replace(crystal, atoms=atoms))
    loss = intact.residue_lddt - perturbed.residue_lddt
    assert perturbed.predicted_gdt < intact.predicted_gdt
    assert loss[75:].mean() > max(loss[:65].mean(), 0)
    assert perturbed.residue_error[75:].mean() > intact.residue_error[75:].mean()


def test_predict_uses_plddt_unless_disabled(crystal):
    model = set_plddt(crystal, np.where(np.arange(len(crystal)) // 20 == 3, 40, 95.0))
    result = predict(model, "plddt")
    assert result.evidence == ("geometry", "plddt")
    assert result.residue_lddt[62:78].mean() < predict(crystal).residue_lddt[62:78].mean() - 0.1
    assert predict(model, "none").get_scores() == predict(crystal).get_scores()
    assert predict(crystal).evidence == ("geometry",)  # Its column holds real B-factors.


@pytest.mark.parametrize("distort", [distortions.misthread_sequence, distortions.convert_to_helix])
def test_predict_gives_low_gdt_for_distorted_model_with_high_plddt(crystal, distort):
    result = predict(set_high_plddt(distort(crystal, np.random.default_rng(1))), "plddt")
    assert result.predicted_gdt < 0.5
    assert result.probability_below(2) < 0.1


@pytest.mark.parametrize("factors", [(0.98,) * 3, (0.95,) * 3, (1.05,) * 3, (0.9, 1, 1)])
def test_predict_penalizes_scaled_coordinates(crystal, factors):
    scaled = predict(replace(crystal, atoms=crystal.atoms * factors))
    assert scaled.predicted_gdt < predict(crystal).predicted_gdt
    assert scaled.predicted_lddt < predict(crystal).predicted_lddt


def test_predict_rejects_impossible_structures(crystal):
    def select_atoms(slots):
        selected = np.isin(np.arange(14), slots)[:, None]
        return replace(crystal, atoms=np.where(selected, crystal.atoms, np.nan))

    for cause, model in {
        "Cα-only": select_atoms([1]),
        "side chains are missing": select_atoms(range(5)),
        "too short": crystal[:6],
        "1.90 × ideal": replace(crystal, atoms=crystal.atoms * 1.9),
        "mirror image": replace(crystal, atoms=-crystal.atoms),
        "100% ALA": build_peptide("A" * 40, (-62, -42)),
        "most residues overlap": concatenate_structures(
            [crystal, translate_structure(crystal, 0.3)]
        ),
    }.items():
        with pytest.raises(InputError, match=cause):
            predict(model)


def test_predict_gives_low_scores_for_interpenetrating_chains(crystal):
    result = predict(concatenate_structures([crystal, translate_structure(crystal, 4.0)]))
    assert result.predicted_gdt < 0.3
    assert result.predicted_dockq < 0.23


def test_predict_is_finite_with_breaks_missing_atoms_and_several_chains():
    atoms = make_protein().atoms.copy()
    atoms[3, [0, 2]] = atoms[9, 3:] = np.nan
    gapped = replace(make_protein(), atoms=atoms)[np.r_[:12, 15:40]]
    result = predict(
        join_chains(
            gapped,
            translate_structure(make_protein(1), 300),
            translate_structure(make_protein(2)[:1], -99),
        )
    )
    assert np.isfinite([*result.get_scores().values(), *result.residue_lddt]).all()
