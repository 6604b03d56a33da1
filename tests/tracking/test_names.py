import shutil
import subprocess

import pytest

from foldgauge.errors import InputError
from foldgauge.tracking.store import Store


@pytest.fixture
def project_root(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/never-opened.db")
    (directory := tmp_path / "a" / "my study").mkdir(parents=True)
    (directory / "params.yaml").write_text("name: null\n")
    return directory


def test_checkout_name_survives_move_but_not_clone_or_copy(project_root, tmp_path):
    name = Store(project_root).name
    assert name.startswith("my-study-")
    assert Store(project_root).name == name

    identity = "-c user.name=a -c user.email=a@example.org"
    script = f"git init -q && git add -A && git {identity} commit -qm a && git clone -q . ../clone"
    subprocess.run(script, shell=True, cwd=project_root, check=True)
    assert not (project_root.parent / "clone/.foldgauge").exists()
    copy = shutil.copytree(project_root, tmp_path / "b" / project_root.name)
    assert len({name, Store(project_root.parent / "clone").name, Store(copy).name}) == 3

    assert Store(project_root.rename(tmp_path / "moved")).name == name


@pytest.mark.parametrize(
    ("name", "experiment", "model"),
    [
        ("Kinases é 2", "Kinases é 2/scorer", "foldgauge-Kinases é 2"),
        ("2027", "2027/scorer", "foldgauge-2027"),
        ("foldgauge", "scorer", "foldgauge"),
    ],
)
def test_configured_name_applies_only_to_server(project_root, name, experiment, model):
    (project_root / "params.yaml").write_text(f"name: {name}\n", "utf-8")
    shared, local = Store(project_root), Store(project_root, local=True)
    assert (shared.get_experiment_name("scorer"), shared.model_name) == (experiment, model)
    assert (local.get_experiment_name("scorer"), local.model_name) == ("scorer", "foldgauge")


@pytest.mark.parametrize("name", ["a/b", "a@best", "Ann's", "''", "[a]"])
def test_store_rejects_name_that_mlflow_cannot_parse(project_root, name):
    (project_root / "params.yaml").write_text(f"name: {name}\n")
    with pytest.raises(InputError, match=r"name is .*letters, digits"):
        Store(project_root).get_experiment_name("study")
