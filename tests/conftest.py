import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import settings
from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent

# The tests run side by side already, and must never reach a user's own store.
os.environ["OMP_WAIT_POLICY"] = "passive"
for variable in ("MLFLOW_TRACKING_URI", "DVC_ROOT", "DVC_EXP_NAME"):
    os.environ.pop(variable, None)

# Numba compiles inside the first example, so there is no deadline.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_state_directory(tmp_path_factory):
    """Keep trust markers out of the user's home directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def isolated_import_path(monkeypatch):
    """Restore sys.path, to which a stage adds its study directory."""
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture(autouse=True)
def empty_artifact_cache():
    """MLflow caches artifact locations by run ID, which the copies of a study share."""
    if module := sys.modules.get("mlflow.tracking._tracking_service.utils"):
        module._artifact_repos_cache.clear()


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared_directory():
    directory = ROOT.parent / "shared"
    if not (directory / "data/CASP.csv").exists():
        pytest.skip("needs the offline mirror")
    return directory


@pytest.fixture(scope="session")
def edit_params():
    """Set dotted keys in a directory's params.yaml. `...` deletes a key."""

    def edit_file(directory, changes):
        yaml = YAML(typ="safe")
        params = yaml.load(directory / "params.yaml")
        for dotted, value in changes.items():
            *parents, last = dotted.split(".")
            block = params
            for key in parents:
                block = block[key]
            if value is ...:
                del block[last]
            else:
                block[last] = value
        yaml.dump(params, directory / "params.yaml")

    return edit_file


@pytest.fixture(scope="session")
def run_study():
    """Run every stage but `track` in this process, as DVC would run them."""
    from foldgauge.study import report
    from foldgauge.study.layout import Study
    from foldgauge.study.stages import describe, download, folds, prepare, train, weigh

    def run_stages(directory):
        with chdir(directory):
            download.main()
            describe.main()
            prepare.main()
            weigh.main()
            folds.main()
            for entry in dict.fromkeys(
                (r.group, r.entry) for r in Study().params.models.iterate_rows()
            ):
                train.main(*entry)
            report.main()

    return run_stages


@pytest.fixture(scope="session")
def finished_study(tmp_path_factory, edit_params, run_study):
    """Run the default params.yaml on the synthetic table, with the slowest models made small."""
    directory = tmp_path_factory.mktemp("study")
    (directory / ".dvc").mkdir()
    shutil.copy(ROOT / "params.yaml", directory)
    small = {"n_networks": 1, "epochs": 5, "n_neighbors": 16, "width": 16}
    changes = {
        "data.source": "synthetic",
        "data.synthetic_rows": 800,
        "split.compare": ["clusters"],
        "models.both.neighbors.params": small,
        "models.both.neighbors.compare": False,
    }
    for task in ("regression", "classification"):
        for model in ("random_forest", "xgboost"):
            changes[f"models.{task}.{model}.params.n_estimators"] = 20
    edit_params(directory, changes)
    run_study(directory)
    return directory


@pytest.fixture
def study(finished_study, tmp_path, monkeypatch):
    """Copy the finished study, and make it the working directory."""
    directory = shutil.copytree(finished_study, tmp_path / "my study é 100%")
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def new_study(tmp_path, monkeypatch, run_study):
    """Run a small study of a table and params sections, in an empty working directory."""
    from foldgauge.study.report import figures

    monkeypatch.chdir(tmp_path)
    (tmp_path / ".dvc").mkdir()

    def run_new_study(table, render_figures=False, **sections):
        if table is not None:
            table.to_csv("table.csv", index=False)
        params = {"data": {"source": "table.csv"}, "weighting": {"max_evaluations": 100, "keep": 9}}
        YAML(typ="safe").dump(params | sections, tmp_path / "params.yaml")
        with monkeypatch.context() as patch:
            if not render_figures:  # Rendering takes most of such a study's time.
                patch.setattr(figures, "save_png_and_svg", _write_empty_figure)
            run_study(tmp_path)
        return (tmp_path / "reports/index.html").read_text()

    return run_new_study


def _write_empty_figure(figure, path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"")
    return path


@pytest.fixture
def small_tasks(monkeypatch):
    """Make each structure file a task, and start workers for a few files."""
    monkeypatch.setattr("foldgauge.structures.batch._TASK_BYTES", 1)
    monkeypatch.setattr("foldgauge.structures.batch._MIN_PARALLEL_BYTES", 30_000)
