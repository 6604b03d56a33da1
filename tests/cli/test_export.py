import io
import json
import pickle
import shutil
import zipfile
from compression import zstd
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import BaseEstimator

from foldgauge import InputError, export, predict
from foldgauge.cli import main
from foldgauge.models.storage import load_model, save_model
from foldgauge.structures.write import to_pdb
from foldgauge.study.layout import Study

from ..proteins import make_protein


@pytest.fixture
def table(study):
    return pd.read_csv("data/raw/table", nrows=5)


def run_cli(*arguments, text=None):
    return CliRunner().invoke(main, arguments, input=text)


def test_exported_default_models_predict_identically_without_trust(
    table, study, tmp_path, monkeypatch
):
    expected = {row.name: predict(table, row.name) for row in Study().list_rows()}
    assert all(export(tmp_path / name, name) for name in expected)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(study)
    for name, predictions in expected.items():
        pd.testing.assert_frame_equal(predict(table, name), predictions)
    result = run_cli("predict", "--model", "regression.svm", text=table.to_csv())
    assert "synthetic data" in result.stderr


class MarkerFileEstimator(BaseEstimator):
    """Creates a file when it is unpickled."""

    def __reduce__(self):
        return _create_marker_file, ()

    def predict(self, X):
        return X[:, 0]


def _create_marker_file():
    Path("touched").touch()
    return MarkerFileEstimator()


def test_predict_runs_code_in_model_file_only_with_trust(table):
    linear = Path("data/models/regression/linear/model.zip")
    save_model(
        replace(load_model(linear), estimator=MarkerFileEstimator()),
        Path("pickled.zip"),
        portable=True,
    )
    Path("touched").unlink(missing_ok=True)
    Path("old.pkl.zst").write_bytes(zstd.compress(pickle.dumps(MarkerFileEstimator())))
    for file in ("pickled.zip", "old.pkl.zst"):
        result = run_cli("predict", "--model", file, text=table.to_csv())
        assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
        assert "would run code" in result.stderr
    assert not Path("touched").exists()
    assert (
        run_cli("predict", "--model", "pickled.zip", "--trust", text=table.to_csv()).exit_code == 0
    )
    assert Path("touched").exists()


def test_predict_rejects_unknown_class_and_invalid_tree_index(table):
    export("x.zip", "xgboost")
    with zipfile.ZipFile("x.zip") as valid, zipfile.ZipFile("bad.zip", "w") as tampered:
        for name in valid.namelist():
            tampered.writestr(name, valid.read(name).replace(b'"FrozenBoosting"', b'"os.system"'))
    forest = load_model(Path("data/models/regression/random_forest/model.zip"))
    forest.estimator.trees_[0].left[0] = 10**9
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foldgauge.models.storage._create_check", lambda model: None)
        save_model(forest, Path("forest.zip"))
    for file in ("bad.zip", "forest.zip"):
        with pytest.raises(InputError, match="can't be loaded"):
            predict(table, file)


def test_export_overwrites_only_exported_models(table):
    for file in ("params.yaml", "data/models/regression/svm/model.zip"):
        before = Path(file).read_bytes()
        assert run_cli("export", file).exit_code == 2
        assert Path(file).read_bytes() == before
    assert [run_cli("export", "m.zip", "--model", name).exit_code for name in ("svm", "foba")] == [
        0,
        0,
    ]
    assert json.loads(zipfile.ZipFile("m.zip").read("manifest.json"))["target"] == "RMSD"
    assert "also an input" in run_cli("predict", "--model", "m.zip", "-o", "m.zip", text="").stderr


def test_explain_contributions_sum_to_prediction_and_skip_unused_features(table):
    result = run_cli("predict", "--explain", "--model", "svm", text=table.to_csv(index=False))
    predictions = pd.read_csv(io.StringIO(result.stdout))
    total = predictions.filter(regex="^(baseline|contribution_)").sum(axis=1)
    assert total.tolist() == pytest.approx(predictions["predicted_rmsd"].tolist(), abs=1e-3)

    stump = load_model(Path("data/models/regression/decision_stump/model.zip"))
    used = stump.features[stump.estimator.feature[0]]
    contributions = predict(table, "decision_stump", explain=True).filter(like="contribution_")
    assert list(contributions.columns[np.abs(contributions).max() > 1e-9]) == [
        f"contribution_{used}"
    ]


def test_predict_rejects_structure_for_casp_model(study):
    Path("model.pdb").write_text(to_pdb(make_protein()))
    assert "with `foldgauge score`" in run_cli("predict", "model.pdb").stderr
