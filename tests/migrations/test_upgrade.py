"""`foldgauge upgrade`, on studies that earlier releases stored.

Commit ac2b3b9 stored format 1, and 6576b7e format 2, both under scikit-learn 1.9.1. Each study was
created with `init`, trained on 200 synthetic rows, and has its predictions in expected/. In format
1 the store's paths were changed to /study, and the scorer's arrays were rounded before it was
stored. Format 2 has every default estimator, and exported/; its figures were deleted.
"""

import json
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from compression import zstd
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from dvc.repo import Repo

import foldgauge
from foldgauge.cli import main
from foldgauge.migrations.definitions import plan_definitions
from foldgauge.migrations.merge import merge_yaml
from foldgauge.pipeline.init import MANIFEST_FILE, create_study
from foldgauge.pipeline.params import read_yaml
from foldgauge.pipeline.runner import run_stage
from foldgauge.scorer_training.params import load_scorer_params
from foldgauge.scoring.rank import score_files
from foldgauge.scoring.scorer import Scorer

FIXTURE_DIRECTORY = Path(__file__).parent
PIPELINES = ["dvc.yaml", "pipelines/optimizers/dvc.yaml", "pipelines/scorer/dvc.yaml"]
USER_STAGE = """\
  # Sam's plot
  plot:
    cmd: ./run python src/plot.py
    deps: [src/plot.py, reports/leaderboard.csv]
    outs: [plot.png]

  track:
"""


@pytest.fixture(scope="module")
def extracted_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format1")
    with tarfile.open(FIXTURE_DIRECTORY / "study-format-1.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    subprocess.run(["git", "init", "-q"], cwd=directory, check=True)
    return directory


@pytest.fixture
def old_study(extracted_study, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(extracted_study, tmp_path / "old study é"))
    return Path.cwd()


def run_upgrade(*arguments):
    return CliRunner().invoke(main, ["upgrade", *map(str, arguments)])


def apply_plan(root):
    """Apply only the upgrade of dvc.yaml and params.yaml."""
    plan = plan_definitions(root)
    for path, content in plan.files.items():
        path.write_bytes(content)
    return plan.notes


def read_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(directory): path.read_bytes() for path in files}


def replace_in_file(name, before, after):
    text = Path(name).read_text()
    assert before in text
    Path(name).write_text(text.replace(before, after, 1))


def apply_user_edits():
    replace_in_file("dvc.yaml", "  track:\n", USER_STAGE)
    train = "./run python -m foldgauge.stages.study.train both"
    replace_in_file("dvc.yaml", train, f"nice {train}")
    replace_in_file(
        "dvc.yaml", "      - data/raw/table\n", "      - data/raw/table\n      - notes.txt\n"
    )
    replace_in_file("pipelines/scorer/params.yaml", "folds: 2", "folds: 7 # lucky")


def query_runs():
    with closing(sqlite3.connect("mlflow.db")) as store:
        queries = [
            "run_uuid, name, status, lifecycle_stage FROM runs",
            "* FROM params",
            "* FROM metrics",
            "* FROM tags WHERE key = 'current'",
            "name, run_id FROM model_versions WHERE version = 1",
            "alias, run_id FROM registered_model_aliases JOIN model_versions USING (name, version)",
        ]
        return [sorted(store.execute(f"SELECT {query}")) for query in queries]


def assert_expected_predictions(model_count=7):
    files = sorted(Path("expected").glob("*.*.csv"))
    assert len(files) == model_count
    for file in files:
        column = "predicted_rmsd"
        actual = foldgauge.predict("expected/rows.csv", file.stem)[column]
        assert actual.tolist() == pytest.approx(pd.read_csv(file)[column].tolist(), abs=1e-4), file


def test_upgrade_executes_pickle_only_with_trust(old_study):
    class CreatesDirectory:
        def __reduce__(self):
            return os.mkdir, ("executed",)

    path = Path("data/models/regression/linear/model.pkl.zst")
    path.write_bytes(zstd.compress(pickle.dumps(CreatesDirectory())))
    assert "add --trust" in run_upgrade().stderr
    assert not Path("executed").exists()
    run_upgrade("--trust")
    assert Path("executed").is_dir()


def test_upgrade_keeps_predictions_runs_and_settings_and_is_idempotent(old_study):
    before, stored_runs = read_files(old_study), query_runs()
    assert len(stored_runs[0]) == 10
    assert_expected_predictions()
    result = run_upgrade(old_study / "pipelines")
    assert result.exit_code == 0, result.output
    assert_expected_predictions()
    assert query_runs() == stored_runs
    after = read_files(old_study)
    changed = {path.as_posix() for path in before if after.get(path) != before[path]}
    params_files = [Path("pipelines", name, "params.yaml") for name in ("optimizers", "scorer")]
    assert changed <= {*PIPELINES, *map(Path.as_posix, params_files), "params.yaml", "mlflow.db"}
    assert all(after[file].startswith(before[file]) for file in params_files)

    assert run_upgrade().stderr == "The study is up to date.\n"
    assert read_files(old_study) == after
    run_stage("study", "track")
    assert query_runs()[0] == stored_runs[0]


def test_format_1_scorer_reproduces_stored_scores(old_study):
    scorer = Scorer.load(FIXTURE_DIRECTORY / "scorer-format-1.npz")
    ranking = score_files("expected/model.pdb", scorer=scorer).table
    expected = json.loads(Path("expected/scores.json").read_text())
    assert ranking.iloc[0][list(expected)].to_dict() == pytest.approx(expected, abs=2e-3)


def test_upgrade_of_unedited_pipelines_equals_init(old_study, tmp_path):
    create_study(tmp_path / "new")
    apply_plan(old_study)
    for name in (*PIPELINES, MANIFEST_FILE):
        assert Path(name).read_text() == (tmp_path / "new" / name).read_text()
    assert not list(old_study.rglob("dvc.yaml.before-upgrade"))
    assert plan_definitions(tmp_path / "new").files == {}


def test_upgrade_keeps_user_edits_and_gives_valid_pipelines(old_study):
    apply_user_edits()
    before = Path("dvc.yaml").read_text()
    assert any("keeping your edits" in message for message in apply_plan(old_study))
    assert Path("dvc.yaml.before-upgrade").read_text() == before
    assert "# Sam's plot" in Path("dvc.yaml").read_text()
    assert "folds: 7 # lucky" in Path("pipelines/scorer/params.yaml").read_text()
    assert load_scorer_params().quality.folds == 7

    for pipeline in ("study", "optimizers", "scorer"):
        run_stage(pipeline, "fingerprint")
    with Repo() as repo:
        stages = {stage.addressing: stage for stage in repo.index.stages}
        repo.index.check_graph()
        for stage in stages.values():
            assert "python -m" not in stage.cmd
            for dep in stage.deps:
                assert "fingerprints" not in dep.def_path or dep.exists
                assert not hasattr(dep, "params") or set(dep.params) <= set(dep.read_params())
    assert stages["train_both@neighbors"].cmd.startswith("nice ./run foldgauge stage study train")
    assert stages["plot"].deps[0].def_path == "src/plot.py"
    assert "notes.txt" in [dep.def_path for dep in stages["prepare"].deps]


def test_upgrade_completes_after_interruption_at_any_file(old_study, tmp_path):
    apply_user_edits()
    for name in ("mlartifacts", "reports", "data", ".git"):
        shutil.rmtree(name)
    files, final_states = list(plan_definitions(old_study).files.items()), []
    for written_count in range(len(files) + 1):
        copy = shutil.copytree(old_study, tmp_path / str(written_count))
        for path, content in files[:written_count]:
            (copy / path.relative_to(old_study)).write_bytes(content)
        apply_plan(copy)
        final_states.append(read_files(copy))
    assert len(final_states) > 5
    assert all(state == final_states[0] for state in final_states)


def test_upgrade_rolls_back_if_last_step_fails(old_study, monkeypatch):
    def raise_disk_full(root):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("foldgauge.migrations.study.upgrade_store", raise_disk_full)
    before = read_files(old_study)
    assert "No space left" in run_upgrade().stderr
    assert read_files(old_study) == before


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("pipelines/scorer/dvc.yaml", "stages: [", "fix it"),
        ("dvc.yaml", "", "fix it"),
        ("pipelines/scorer/params.yaml", "- a list", "fix it"),
        (MANIFEST_FILE, '{"format": 99, "files": {}}', "A newer foldgauge"),
        (MANIFEST_FILE, "<<<<<<<", "is damaged"),
    ],
)
def test_upgrade_changes_nothing_if_file_is_invalid(old_study, name, text, cause):
    Path(name).write_text(text)
    before, result = read_files(old_study), run_upgrade()
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
    assert read_files(old_study) == before


def test_upgrade_skips_and_keeps_corrupt_model(old_study):
    damaged = Path("data/models/regression/xgboost/model.pkl.zst")
    damaged.write_bytes(b"half a file")
    result = run_upgrade()
    assert result.exit_code == 0
    assert "xgboost" in result.stderr
    assert damaged.read_bytes() == b"half a file"
    assert "foldgauge stage" in Path("dvc.yaml").read_text()


def test_format_1_stage_command_asks_for_upgrade(old_study):
    for stage in ("version", "prepare"):
        arguments = read_yaml(Path("dvc.yaml"))["stages"][stage]["cmd"].split()[2:]
        process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        assert process.returncode == 1
        assert process.stderr.endswith("run `foldgauge upgrade` in it\n")


@pytest.mark.parametrize(
    ("users", "new", "merged", "lost"),
    [
        ("a: 5 # mine\nb: [x]\n", "a: 1\nb: [y]\n", "a: 5 # mine\nb: [y]\n", []),
        ("a: 1\nb: [x, mine]\n", "a: 2\nb: [y]\n", "a: 2\nb: [y, mine]\n", []),
        ("a: 5\nb: [x]\n", "a: 2\nb: [x]\n", "a: 2\nb: [x]\n", ["a"]),
        ("a: null\nb: [x]\n", "a: 1\nc: 3 # new\nb: [x]\n", "a: null\nc: 3 # new\nb: [x]\n", []),
        ("b: [x]\n", "a: 2\nb: [x]\n", "b: [x]\n", []),
        ("a: 5\nb: [x]\n", "b: [x]\n", "b: [x]\n", ["a"]),
        ("a: 5\nb: [x]\n", "a: {c: 1}\nb: [x]\n", "a: {c: 1}\nb: [x]\n", ["a"]),
    ],
)
def test_merge_yaml_keeps_both_changes_or_reports_conflict(users, new, merged, lost):
    assert merge_yaml("a: 1\nb: [x]\n", users, new) == (merged, lost)


@pytest.fixture
def format_2_study(tmp_path, monkeypatch):
    with tarfile.open(FIXTURE_DIRECTORY / "study-format-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_upgrade_of_format_2_keeps_models_predictions_and_runs(format_2_study):
    data, stored_runs = read_files(format_2_study / "data"), query_runs()
    assert len(stored_runs[0]) > 19
    result = run_upgrade()
    assert result.exit_code == 0, result.output
    assert_expected_predictions(model_count=19)
    assert read_files(format_2_study / "data") == data
    assert query_runs() == stored_runs
    assert run_upgrade().stderr == "The study is up to date.\n"


def test_predict_loads_exported_models_of_format_2_without_trust(format_2_study):
    paths = list(Path("exported").iterdir())
    assert len(paths) == 5
    for path in paths:
        expected = pd.read_csv(f"expected/{path.stem}.csv")["predicted_rmsd"]
        actual = foldgauge.predict("expected/rows.csv", path)["predicted_rmsd"]
        assert actual.tolist() == pytest.approx(expected.tolist(), abs=1e-9), path
