import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from dvc.repo import Repo
from ruamel.yaml import YAML

from foldgauge.cli import main
from foldgauge.study.layout import Study


def run_init(*arguments):
    return CliRunner().invoke(main, ["init", *map(str, arguments)])


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def load_stages(root):
    with Repo(str(root)) as repo:
        return {
            (os.path.relpath(stage.path, root), stage.name): {
                "cmd": stage.cmd,
                "deps": {dep.def_path: getattr(dep, "params", None) for dep in stage.deps},
                "outs": [out.def_path for out in stage.outs],
            }
            for stage in repo.index.stages
        }


@pytest.fixture(autouse=True)
def isolated_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def study_directory(tmp_path):
    study_directory = tmp_path / "labs" / "l'étude 1"
    assert run_init(study_directory).exit_code == 0
    return study_directory


def test_init_writes_checkout_stages_with_launcher(root, study_directory):
    assert load_stages(study_directory) == {
        name: stage | {"cmd": f"./run {stage['cmd']}"} for name, stage in load_stages(root).items()
    }
    for file in [root / "params.yaml", *root.glob("pipelines/*/params.yaml")]:
        assert (study_directory / file.relative_to(root)).read_bytes() == file.read_bytes()
    assert not list(study_directory.rglob("dvc.lock"))
    assert Study.find(study_directory / "pipelines").root == study_directory
    with Repo(str(study_directory)) as repo:
        assert repo.config["core"]["analytics"] is False


def test_launcher_finds_python_without_active_environment(study_directory):
    command = load_stages(study_directory)["dvc.yaml", "fingerprint"]["cmd"]
    subprocess.run(command, shell=True, cwd=study_directory, env={"PATH": os.defpath}, check=True)
    assert (
        "foldgauge.study.stages.prepare"
        in (study_directory / "data/fingerprints/study/prepare").read_text()
    )


def test_launcher_prefers_environment_on_path(study_directory, tmp_path):
    environment, links = tmp_path / "new env", tmp_path / "links"
    environment.mkdir(), links.mkdir()
    for name in ("foldgauge", "python", "dvc"):
        (environment / name).write_text(f"#!/bin/sh\necho new {name} $1\n")
        (environment / name).chmod(0o755)
    (links / "foldgauge").symlink_to(environment / "foldgauge")  # as pipx installs a command
    for name in ("python", "dvc"):
        variables = {"PATH": f"{links}:{os.defpath}"}
        assert subprocess.check_output(
            [study_directory / "run", name, "x"], env=variables, text=True
        ) == (f"new {name} x\n")
    assert sys.executable in (study_directory / "run").read_text()


@pytest.mark.parametrize("name", ["params.yaml", "run", "pipelines", "pipelines/scorer/dvc.yaml"])
def test_init_changes_nothing_if_file_exists(name, tmp_path):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("existing")
    before = read_tree(tmp_path)
    result = run_init(".")
    assert result.exit_code == 1
    assert name in result.stderr
    assert result.stderr.count("\n") == 1
    assert read_tree(tmp_path) == before


def test_init_keeps_existing_table_and_git_settings():
    for name in ("table.csv", ".gitignore"):
        Path(name).write_text("existing")
    result = run_init(".")
    assert result.exit_code == 0
    assert "Kept your .gitignore" in result.stderr
    assert Path("table.csv").read_text() == Path(".gitignore").read_text() == "existing"


def test_init_uses_enclosing_repository_unless_ignored():
    subprocess.run(["git", "init", "--quiet"], check=True)
    Path(".gitignore").write_text("ignored/\n")
    for name, has_own_repository in {"study": False, "ignored/study": True}.items():
        assert run_init(name).exit_code == 0
        assert Path(name, ".git").exists() == has_own_repository


def test_init_writes_nothing_without_git(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs Git" in run_init("study").stderr
    assert read_tree(tmp_path) == {}


@pytest.mark.parametrize("is_explicit", [True, False])
def test_init_writes_absolute_mirror_path(is_explicit, tmp_path, monkeypatch):
    mirror = tmp_path / 'é: "a" #1' / ("tables" if is_explicit else "shared/data")
    mirror.mkdir(parents=True)
    (checkout := tmp_path / 'é: "a" #1' / "checkout").mkdir()
    monkeypatch.chdir(checkout)
    assert (
        run_init(tmp_path / "study", *(["--mirror", "../tables"] if is_explicit else [])).exit_code
        == 0
    )
    assert Study(tmp_path / "study").params.data.mirror == str(mirror)
    scorer = YAML(typ="safe").load(tmp_path / "study/pipelines/scorer/params.yaml")
    assert scorer["data"]["index"] == str(mirror / "structures/decoys.csv")
