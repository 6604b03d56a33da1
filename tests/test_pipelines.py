"""In every dvc.yaml, a stage's fingerprint covers the inputs of that stage and no others."""

import os
import shutil
from importlib import metadata
from pathlib import Path

import grimp
import pytest
from ruamel.yaml import YAML

from foldgauge.errors import InputError
from foldgauge.experiments.layout import EXPERIMENTS
from foldgauge.migrations.definitions import plan_definitions
from foldgauge.pipeline.runner import get_stage_import_path, run_stage
from foldgauge.staleness import FINGERPRINT_DIRECTORY

ROOT = Path(__file__).parent.parent
DIRECTORIES = {"study": ".", "optimizers": "pipelines/optimizers", "scorer": "pipelines/scorer"}
STAGES = {
    f"{pipeline}/{name}" + "@${key}" * ("do" in stage): stage.get("do", stage)
    for pipeline, directory in DIRECTORIES.items()
    for name, stage in YAML(typ="safe").load(ROOT / directory / "dvc.yaml")["stages"].items()
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "pipelines", tmp_path / "study/pipelines")
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")
    return Path()


def run_fingerprint_stage(pipeline):
    shutil.rmtree(FINGERPRINT_DIRECTORY / pipeline, ignore_errors=True)
    run_stage(pipeline, "fingerprint")
    return {file.name: file.read_text() for file in (FINGERPRINT_DIRECTORY / pipeline).iterdir()}


def find_stages_invalidated_by(pipeline, file, text):
    """Write `text` to `file`, and return the stages whose fingerprint changes."""
    before = run_fingerprint_stage(pipeline)
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(text)
    return {name for name, text in run_fingerprint_stage(pipeline).items() if text != before[name]}


@pytest.mark.parametrize("name", STAGES)
def test_stage_uses_stable_command_and_depends_on_its_fingerprint(name):
    stage = STAGES[name]
    assert stage["cmd"].startswith(f"foldgauge stage {name.split('/')[0]} ")
    assert stage.get("always_changed") or f"{FINGERPRINT_DIRECTORY}/{name}" in stage["deps"]


@pytest.mark.parametrize("pipeline", DIRECTORIES)
def test_fingerprint_includes_every_import_that_grimp_finds(pipeline, project):
    graph = grimp.build_graph("foldgauge", cache_dir=None)
    for name, text in run_fingerprint_stage(pipeline).items():
        command = STAGES[f"{pipeline}/{name.split('@')[0]}" + "@${key}" * ("@" in name)]["cmd"]
        entry = get_stage_import_path(pipeline, command.split()[3]).partition(":")[0]
        listed = {line.split()[1] for line in text.splitlines()}
        imported = {
            module
            for importer in listed & graph.modules
            for module in graph.find_modules_directly_imported_by(importer)
        }
        assert {entry, *imported} - listed <= {"foldgauge"}, name


def test_fingerprint_includes_dynamic_imports_only_for_importing_stage(project):
    study, optimizers = run_fingerprint_stage("study"), run_fingerprint_stage("optimizers")

    def find_importers(stages, module):
        return {name for name, text in stages.items() if f" foldgauge.{module}\n" in text}

    assert find_importers(study, "models.neighbors.training") == {"train_both@neighbors", "report"}
    assert find_importers(study, "models.foba") == {"train_regression@foba", "report"}
    assert find_importers(study, "pipeline.page/page.html") == {"report"}
    assert find_importers(optimizers, "experiments.grde.run") == {"grde"}
    assert find_importers(optimizers, "experiments.grde.report") == {"report"}


@pytest.mark.parametrize(
    ("statement", "helper"),
    [
        ("import helper", "helper.py"),
        ("import os, helper as h", "helper.py"),
        ("from helper import *", "helper.py"),
        (
            "def fit():\n    from tools import (  # (late)\n        helper,\n    )",
            "tools/helper.py",
        ),
        ("from tools import \\\n    helper", "tools/helper.py"),
        ("from . import helper", "mine/helper.py"),
        ("from .deep.helper import k", "mine/deep/helper.py"),
        ("if True: import helper", "helper.py"),
        ("importlib.import_module('helper')", "helper.py"),
        ("x = '#'; import helper", "helper.py"),
        ("from\thelper\timport k", "helper.py"),
        ("from .. import missing\nfrom.helper import k", "mine/helper.py"),
        ("__import__('helper')", "helper.py"),
        ("from importlib import import_module as load\nload(name='helper')", "helper.py"),
        ("import_module('.helper', __package__)", "mine/helper.py"),
        ("import_module('tools.' + name)", "tools/helper.py"),
        ("import_module(f'{__package__}.model_{name}')", "mine/model_a.py"),
        ("from tools import *", "tools/helper.py"),
        ("import größe", "größe.py"),
        ("", "mine/__init__.py"),
        ("", "mine/knn.py"),
    ],
)
def test_fingerprint_tracks_imports_of_user_estimator(statement, helper, project, edit_params):
    nested = {"estimator": {"estimator": "mine.knn.MyKNN"}}
    models = {
        "knn": {"estimator": "mine.knn:MyKNN"},
        "bag": {"estimator": "sklearn.ensemble.BaggingRegressor", "params": nested},
        "linear": {"estimator": "sklearn.linear_model.LinearRegression"},
    }
    edit_params(project, {"models": {"regression": models, "classification": {}, "both": {}}})
    for file, text in {helper: "k = 1", "mine/knn.py": statement}.items():
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(text, "utf-8-sig")
    stale = find_stages_invalidated_by("study", helper, "k = 2")
    assert stale == {"train_regression@knn", "train_regression@bag", "report"}


def test_fingerprint_tracks_parameter_file_that_was_missing(project, edit_params):
    changes = {"data.index": "index.csv", "report.baselines": [None, "later/other.csv"]}
    edit_params(project / DIRECTORIES["scorer"], changes)
    for text in ("appears", "changes"):
        assert find_stages_invalidated_by("scorer", "index.csv", text) == {"collect"}
        assert find_stages_invalidated_by("scorer", "later/other.csv", text) == {"report"}
    assert find_stages_invalidated_by("scorer", "index.csv", "changes") == set()


def test_fingerprint_tracks_parameter_directory_and_file_with_preserved_mtime(project, edit_params):
    changes = {
        "dft.espresso.pseudopotential": "../Ni.UPF",
        "dft.options": {"directory": ".", "title": "~nobody-at-all", "text": "long " * 99},
        "chain.natives": "natives",
    }
    edit_params(project / DIRECTORIES["optimizers"], changes)
    assert find_stages_invalidated_by("optimizers", "natives/deep/1ejg.cif", "new") == {"chain"}
    assert find_stages_invalidated_by("optimizers", "../Ni.UPF", "1" * 50_000) == {"dft"}
    # As after `cp -p`: other content, but the same size and mtime.
    before, status = run_fingerprint_stage("optimizers"), Path("../Ni.UPF").stat()
    Path("../Ni.UPF").write_text("2" * 50_000)
    os.utime("../Ni.UPF", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert run_fingerprint_stage("optimizers")["dft"] != before["dft"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["studies", "train"], "choose from study, optimizers, scorer"),
        (["study", "trian"], "has no stage 'trian'"),
        (["study", "layout"], "has no stage 'layout'"),
        (["study", "train"], "missing a required argument"),
        (["optimizers", "run", "gdre"], "unknown experiment 'gdre'; choose from chain"),
    ],
)
def test_run_stage_rejects_invalid_arguments(arguments, cause, project):
    with pytest.raises(InputError, match=cause):
        run_stage(*arguments)


def test_upgrade_adds_stage_for_new_experiment(project, monkeypatch):
    monkeypatch.setattr("foldgauge.pipeline.init.CHECKOUT", Path.cwd())
    assert plan_definitions(project).files == {}, "run `foldgauge upgrade`"

    monkeypatch.setattr("foldgauge.migrations.definitions.EXPERIMENTS", [*EXPERIMENTS, "budgets"])
    with Path(DIRECTORIES["optimizers"], "params.yaml").open("a") as params:
        params.write("budgets: {runs: 1}\n")
    (text,) = plan_definitions(project).files.values()
    stages = YAML(typ="safe").load(text)["stages"]
    del stages["grde"]["desc"]
    assert str(stages["budgets"]) == str(stages["grde"]).replace("grde", "budgets")


def test_fingerprint_tracks_version_of_estimator_library(project, monkeypatch):
    before, get_version = run_fingerprint_stage("study"), metadata.version
    monkeypatch.setattr(
        metadata, "version", lambda name: "99" if name == "cubist" else get_version(name)
    )
    after = run_fingerprint_stage("study")
    assert {name for name in after if after[name] != before[name]} == {
        "train_regression@cubist",
        "report",
    }
    assert f"{get_version('scikit-learn')} library:sklearn" in after["train_regression@linear"]


def test_fingerprint_rebuilds_truncated_caches(project, edit_params):
    edit_params(project, {"models.regression.linear.estimator": "own_linear.Linear"})
    Path("own_linear.py").write_text("import foldgauge.models.foba")
    expected = run_fingerprint_stage("study")
    assert "foldgauge.models.foba" in expected["train_regression@linear"]
    for cache_file in (".dvc/tmp/foldgauge-checksums.json", next(project.rglob("*.imports"))):
        os.truncate(cache_file, 1)
    assert run_fingerprint_stage("study") == expected
