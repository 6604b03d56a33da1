import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
import xgboost

from foldgauge.pipeline.runner import run_stage
from foldgauge.tracking.provenance import collect_provenance_tags

COMMIT, DIRTY = "mlflow.source.git.commit", "mlflow.source.git.dirty"
PIPELINE = """
stages:
  train: {cmd: train, params: [estimator], deps: [data/fingerprints/study/train]}
"""


def commit_all():
    identity = "-c user.name=test -c user.email=test@example.org"
    script = f"git init -q && git add -A && git {identity} commit -qm a && git rev-parse HEAD"
    return subprocess.check_output(script, shell=True, text=True).strip()


def run_and_collect_tags():
    run_stage("study", "fingerprint")
    return collect_provenance_tags(Path.cwd(), "study")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("dvc.yaml").write_text(PIPELINE)
    Path("dvc.lock").write_text("schema: '2.0'")
    Path("params.yaml").write_text("estimator: own_model.Model")
    Path("own_model.py").write_text("import xgboost")
    Path(".gitignore").write_text("data/\n.dvc/\n__pycache__/\n")


def test_tags_name_commit_and_versions_for_committed_source():
    commit = commit_all()
    Path("dvc.lock").write_text("# Every run rewrites this file.")
    tags = run_and_collect_tags()
    assert (tags[COMMIT], tags[DIRTY]) == (commit, "false")
    assert tags["version.foldgauge"] == version("foldgauge")
    assert tags["version.xgboost"] == xgboost.__version__

    Path("params.yaml").write_text("estimator: own_model.Other")
    assert run_and_collect_tags() == tags | {DIRTY: "true"}


def test_tags_omit_commit_for_modified_source():
    commit_all()
    committed_tags = run_and_collect_tags()
    Path("own_model.py").write_text("import cubist")
    tags = run_and_collect_tags()
    assert COMMIT not in tags
    assert tags[DIRTY] == "true"
    assert tags["source_fingerprint"] != committed_tags["source_fingerprint"]


def test_tags_omit_commit_for_ignored_source():
    Path(".gitignore").write_text("data/\nown_model.py\n")
    commit_all()
    assert COMMIT not in run_and_collect_tags()


def test_tags_omit_commit_if_source_changed_after_run():
    run_stage("study", "fingerprint")
    Path("own_model.py").write_text("import cubist")
    commit_all()
    assert COMMIT not in collect_provenance_tags(Path.cwd(), "study")
