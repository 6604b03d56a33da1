"""The real dvc.yaml, run by DVC on the synthetic table with two quick models."""

import io
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pandas as pd
from dvc.repo import Repo
from mlflow import MlflowClient

from foldgauge.pipeline.init import create_study
from foldgauge.pipeline.runner import get_stage_import_path, run_stage

ALWAYS_CHANGED_STAGES = ["fingerprint", "download", "track"]


def run_shell(command):
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    # DVC's only expected warning is that it released the locks of a killed run.
    assert not re.search("WARNING(?!.*had been killed)", result.stderr), result.stderr
    return result.stdout


def list_executed_stages(command="dvc repro"):
    return [
        name
        for name in re.findall(r"Running stage '(.+)'", run_shell(command))
        if name not in ALWAYS_CHANGED_STAGES
    ]


def test_dvc_resumes_reruns_only_changed_stages_and_applies_experiments(
    root, tmp_path, monkeypatch, edit_params
):
    monkeypatch.chdir(tmp_path)
    create_study(tmp_path)
    # As in a clone of the checkout, one pipeline has a lock file but no cached outputs.
    shutil.copy(root / "pipelines/optimizers/dvc.lock", "pipelines/optimizers")
    models = {
        "linear": {"estimator": "sklearn.linear_model.LinearRegression"},
        "ridge": {"estimator": "sklearn.linear_model.Ridge", "params": {"alpha": 1.0}},
    }
    changes = {
        "data.source": "synthetic",
        "data.synthetic_rows": 200,
        "split.compare": [],
        "models": {"regression": models, "classification": {}, "both": {}},
    }
    edit_params(tmp_path, changes)
    run_shell("git config user.name test && git config user.email test@example.org")

    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(["dvc", "repro"], **options) as run:
        assert any("train regression ridge" in line for line in run.stdout)
        os.killpg(run.pid, signal.SIGKILL)
    assert list_executed_stages() == ["train_regression@ridge", "report"]
    assert list_executed_stages() == []

    run_shell("git add -A && git commit -qm study")
    leaderboard = pd.read_csv("reports/leaderboard.csv", index_col="model")
    command = "dvc exp run --temp -n trial -S models.regression.ridge.params.alpha=50"
    assert list_executed_stages(command) == ["train_regression@ridge", "report"]
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    study = client.get_experiment_by_name("study").experiment_id
    runs = client.search_runs([study], "params.model = 'ridge'")
    current = {run.data.params["params.alpha"]: run.data.tags["current"] for run in runs}
    assert (len(runs), current) == (2, {"1.0": "true", "50": "false"})
    assert f"{leaderboard.loc['ridge', 'rmse']:.3f}"[:-1] in run_shell("dvc metrics show")
    experiments = pd.read_csv(io.StringIO(run_shell("dvc exp show --csv")))
    assert experiments["regression.ridge.validation_rmse"].nunique() == 2

    shutil.rmtree("data/models")
    run_shell("dvc checkout")
    assert Path("data/models/regression/ridge").is_dir()
    run_shell("dvc exp apply trial")
    assert "alpha: 50" in Path("params.yaml").read_text()
    assert list_executed_stages("dvc exp run") == []


def test_dvc_accepts_params_without_optional_keys_and_tracks_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create_study(tmp_path)
    minimal = "models: {regression: {ridge: {estimator: sklearn.linear_model.Ridge}}}\n"

    def read_fingerprints(extra_params):
        Path("params.yaml").write_text(minimal + extra_params)
        run_stage("study", "fingerprint")
        return {(file.name, file.read_text()) for file in Path("data/fingerprints/study").iterdir()}

    def list_changed_stages(extra_params):
        return {name for name, _ in read_fingerprints(extra_params) - defaults}

    defaults = read_fingerprints("")
    with Repo() as repo:
        for dependency in repo.index.params:
            assert set(dependency.params) <= set(dependency.read_params())
    assert list_changed_stages("evaluation: {bootstrap: 50}") == {"report"}
    assert list_changed_stages("evaluation: {metrics: [max_error]}") == {
        "train_regression@ridge",
        "report",
    }
    assert list_changed_stages("data: {target_type: nominal}") == {"prepare"}


def test_always_changed_stages_do_not_import_scikit_learn():
    modules = ", ".join(
        get_stage_import_path("study", name).split(":")[0] for name in ALWAYS_CHANGED_STAGES
    )
    loaded = run_shell(f"python -c 'import sys, {modules}; print(*sys.modules)'").split()
    assert "sklearn" not in loaded
