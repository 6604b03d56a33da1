"""The stages' outputs, as DVC hashes them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from foldgauge.errors import FileFormatError
from foldgauge.pipeline.runner import run_stage
from foldgauge.study import report
from foldgauge.study.layout import Study
from foldgauge.study.params import EvaluationParams
from foldgauge.study.stages import download, train
from foldgauge.tables.synthetic import generate_synthetic_table

TABLE = generate_synthetic_table(100, seed=0)
RIDGE = {"estimator": "sklearn.linear_model.Ridge"}
TUNED = RIDGE | {"search": {"trials": 2, "params": {"alpha": [0.1]}}}
MODELS = {"regression": {"ridge": RIDGE | {"validation": {"alpha": 3.0}}, "tuned": TUNED}}


def read_files(*directories):
    paths = (path for directory in directories for path in Path(directory).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


def read_model_record(name):
    return next(record for record in Study().read_records() if record.name == name)


def test_rerun_changes_only_unhashed_timings(new_study):
    runs = []
    for _ in range(2):
        new_study(TABLE, models=MODELS)
        outputs = read_files("data/prepared", "data/weighting", "data/models", "reports")
        runs.append((outputs, Study().intervals.read_bytes()))
    assert runs[0] == runs[1]
    timings = pd.read_csv("data/timings.csv", index_col="model")
    seconds = read_model_record("regression.ridge").seconds
    assert seconds["fit"] > 0
    assert timings.loc["ridge", "fit_seconds"] == pytest.approx(seconds["fit"], abs=1e-3)


def test_bootstrap_changes_intervals_but_no_training_output(new_study):
    new_study(TABLE, models=MODELS)
    outputs, before = read_files("data/models"), read_model_record("regression.ridge")
    new_study(TABLE, models=MODELS, evaluation={"bootstrap": 20})
    after = read_model_record("regression.ridge")
    assert read_files("data/models") == outputs
    assert after.params["evaluation"]["bootstrap"] == 20
    assert after.metrics["rmse_low"] != before.metrics["rmse_low"]
    board = pd.read_csv("reports/leaderboard.csv", index_col="model")
    assert board.loc["ridge", "rmse_low"] == pytest.approx(after.metrics["rmse_low"], rel=1e-5)


def test_train_stages_depend_on_every_evaluation_key_except_bootstrap(
    root, tmp_path, monkeypatch, edit_params
):
    monkeypatch.chdir(tmp_path)
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(root / name, name)
    edit_params(tmp_path, {"models": MODELS})

    def read_fingerprints():
        run_stage("study", "fingerprint")
        return [file.read_text() for file in sorted(Path("data/fingerprints/study").glob("train*"))]

    previous = read_fingerprints()
    for key in EvaluationParams.model_fields:
        edit_params(tmp_path, {f"evaluation.{key}": 7})
        current = read_fingerprints()
        changed = {old != new for old, new in zip(previous, current, strict=True)}
        assert changed == {key != "bootstrap"}, key
        previous = current


def test_record_includes_validation_overrides(new_study):
    new_study(TABLE, models=MODELS)
    assert read_model_record("regression.ridge").params["validation"] == {"alpha": 3.0}


def test_download_deletes_outputs_of_removed_model_only(new_study, edit_params):
    new_study(TABLE, models=MODELS)
    expected = read_files("data/models/regression/ridge")
    edit_params(Path(), {"models.regression.tuned": ...})
    download.main()
    assert read_files("data/models") == expected


def test_truncated_output_is_reported_with_path_and_remedy(new_study):
    new_study(TABLE, models=MODELS)
    stages = {
        "data/prepared/dataset.npz": report.main,
        "data/prepared/split.npz": report.main,
        "data/intervals.json": Study().read_records,
        "data/models/regression/ridge/regression.ridge.npz": report.main,
        "data/weighting/selection.json": lambda: train.main("regression", "ridge"),
    }
    for name, read_file in stages.items():
        content = Path(name).read_bytes()
        for length in (0, len(content) // 2):
            Path(name).write_bytes(content[:length])
            with pytest.raises(FileFormatError, match=f"^{name} .*dvc repro"):
                read_file()
        Path(name).write_bytes(content)
