"""Runs every stage except `track` on synthetic decoy sets."""

import shutil
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

from foldgauge import score
from foldgauge.errors import InputError
from foldgauge.scorer_training import params as workspace
from foldgauge.scorer_training.datasets.decoy_sets import assign_folds
from foldgauge.scorer_training.datasets.training_examples import DecoyLabeler
from foldgauge.scorer_training.fitting.cross_validation import train_chains
from foldgauge.scorer_training.stages import collect, dock, learn, probe, report, test, train
from foldgauge.scoring.features import language_model
from foldgauge.scoring.scorer import shipped_scorer
from foldgauge.structures.compare import compare
from foldgauge.structures.serialization import serialize_system
from foldgauge.structures.system import build_system

from ..proteins import join_chains, make_protein, save_pdb, translate_structure
from ..tiny_esm import write_tiny_esm

NOISE_AMPLITUDES = (2, 6, 15, 40)


@pytest.fixture
def project(tmp_path, monkeypatch, root, edit_params):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(language_model, "user_cache_path", lambda name: tmp_path / name)
    workspace.PARAMS.parent.mkdir(parents=True)
    shutil.copy(root / workspace.PARAMS, workspace.PARAMS)
    changes = {
        "data": {"natives": "natives", "decoys": "sets"},
        "potentials.epochs": 4,
        "language": {"model": "esm", "chains": 3},
        "docking.poses": 70,
        "quality": {"folds": 3, "networks": 1, "steps": 80, "eras": {}},
        "interfaces": {"steps": 30, "confidence": "confidence.csv", "confidence_without": ["R"]},
        "report": {"least_decoys": 4, "bootstrap": 50, "baselines": ["other.csv", "absent.csv"]},
    }
    edit_params(workspace.PARAMS.parent, changes)
    for directory, seed in ({f"train/T{seed}": seed for seed in range(7)} | {"test/U": 6}).items():
        save_pdb(make_protein(seed), tmp_path / f"sets/{directory}/native.pdb")
        for noise in NOISE_AMPLITUDES:
            save_predicted(
                make_protein(seed, noise, seed),
                96 - noise,
                tmp_path / f"sets/{directory}/decoys/{noise}.pdb",
            )
    for seed in (0, 10, 11, 12):
        save_pdb(make_protein(seed), tmp_path / f"natives/{seed}.pdb")
    return tmp_path


def save_predicted(model, plddt, path):
    values = plddt - 8 * np.linspace(-1, 1, len(model)) ** 4
    path.parent.mkdir(exist_ok=True)
    model = replace(model, b_factors=np.where(model.present, values[:, None], np.nan))
    path.write_bytes(serialize_system(build_system(model), path.name))


def build_dimer(seed, offset=(0, 0, 11)):
    return join_chains(make_protein(seed), translate_structure(make_protein(seed + 50), offset))


def test_pipeline_trains_scorer_and_excludes_homologues(project):
    write_tiny_esm(project / "esm")
    for directory, seed in (
        {f"train/x.C{seed}": seed for seed in range(30, 34)} | {"test/x.D": 33}
    ).items():
        save_pdb(build_dimer(seed), project / f"sets/{directory}/native.pdb")
        for name, offset in {"right": (0, 0.2, 11), "wrong": (0, 0, -11)}.items():
            save_pdb(build_dimer(seed, offset), project / f"sets/{directory}/decoys/{name}.pdb")
    energies = {
        "target": "U",
        "decoy": [f"{noise}.pdb" for noise in NOISE_AMPLITUDES],
        "energy": NOISE_AMPLITUDES,
    }
    pd.DataFrame(energies).to_csv("other.csv", index=False, sep=";")
    confidence = np.linspace(0.1, 0.95, 20)
    table = pd.DataFrame(
        {
            "target": "E",
            "true_tm_score": confidence + 0.2 * (-1) ** np.arange(20),
            "iptm": confidence,
            "plddt": confidence,
        }
    )
    # The test target and its homologue have inverted ipTM, so the fit must exclude them.
    opposite = [table.assign(target=name, iptm=1 - confidence) for name in "DR"]
    pd.concat([table, *opposite]).to_csv("confidence.csv", index=False)

    for stage in (collect, learn, probe, dock, train, test, report):
        stage.main()

    assert len(joblib.load(workspace.NATIVES)) == 3
    targets = [decoy_set.target_id for decoy_set in joblib.load(workspace.TRAIN_SETS)]
    assert targets == [*(f"T{seed}" for seed in range(6)), "x.C30", "x.C31", "x.C32"]
    ranking = pd.read_csv(workspace.REPORTS / "ranking.csv", index_col=["split", "method"])
    assert ranking.loc[("cross_validation", "foldgauge"), "pearson_gdt"] > 0.7
    assert ranking.loc[("test", "energy"), "pearson_gdt"] > 0.7
    assert ("cross_validation", "energy") not in ranking.index
    assert np.load(workspace.SCORER)["interfaces/calibration/iptm"][0] > 5
    detection = pd.read_csv(workspace.REPORTS / "detection.csv").query("split == 'test'")
    assert detection[["models", "with_plddt"]].to_numpy().tolist() == [["unknown", 4], ["x", 0]]
    models = [make_protein(20, 40), make_protein(20, 2)]
    scores = score(models, scorer=workspace.SCORER, esm="esm")
    assert scores["file"].tolist() == ["structure 2", "structure 1"]
    assert scores["predicted_rmsd"].is_monotonic_increasing
    assert scores["evidence"][0] == "geometry+esm"


def test_train_chains_does_not_leak_labels_into_own_fold(project):
    collect.main()
    sets = joblib.load(workspace.TRAIN_SETS)
    fold_by_group = assign_folds(sets, 3)

    def replace_native(decoy_set):
        native = make_protein(int(decoy_set.target_id[1:]), torsion_noise=1.5, decoy=9)
        decoys = [
            decoy._replace(comparison=compare(decoy.structure, native))
            for decoy in decoy_set.decoys
        ]
        return decoy_set._replace(native=native, decoys=decoys)

    def train_and_predict(sets):
        labeler, eras = (
            DecoyLabeler(shipped_scorer().potentials, {}, None),
            {x.target_id: "one" for x in sets},
        )
        rng = np.random.default_rng(0)
        scorers = train_chains(labeler, sets, fold_by_group, eras, networks=1, steps=10, rng=rng)
        return [scorers[fold].predict(make_protein(20, 6)).get_scores() for fold in (0, 1)]

    before = train_and_predict(sets)
    after = train_and_predict(
        [replace_native(x) if fold_by_group[x.group] == 0 else x for x in sets]
    )
    assert before[0] == after[0]
    assert before[1] != after[1]


def test_collect_reports_missing_decoy_directory(project):
    shutil.rmtree("sets")
    with pytest.raises(InputError, match=r"data\.decoys: sets: No such file"):
        collect.main()
