import errno
import os
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from foldgauge import predict
from foldgauge.errors import FileFormatError, InputError
from foldgauge.pipeline.runner import run_stage
from foldgauge.records import Record
from foldgauge.study.layout import Study
from foldgauge.study.stages import track, train
from foldgauge.tables.synthetic import generate_synthetic_table
from foldgauge.tracking.store import Store
from foldgauge.tracking.sync import sync_records
from foldgauge.tracking.ui import get_board_path, serve_ui


@pytest.fixture
def study(study, edit_params):
    """Keep few models, since logging a run is slow."""
    selected = ("linear", "svm")
    dropped = [name for name in Study().params.models.regression if name not in selected]
    edit_params(study, {f"models.regression.{name}": ... for name in dropped})
    edit_params(study, {"models.classification": {}})
    return study


def list_runs():
    store = Store(Path.cwd())
    client = store.open()
    experiment = client.get_experiment_by_name(store.get_experiment_name("study"))
    return client.search_runs([experiment.experiment_id])


def track_and_check(run_count):
    """Check that the current runs equal the records, and that the best regressor is served."""
    track.main()
    runs, records = list_runs(), {record.name: record for record in Study().read_records()}
    assert len(runs) == run_count
    current = [run for run in runs if run.data.tags["current"] == "true"]
    assert sorted(run.info.run_name for run in current) == sorted(records)
    store = Store(Path.cwd())
    client = store.open()
    for run in current:
        record = records[run.info.run_name]
        timings = {f"{name}_seconds": value for name, value in record.seconds.items()}
        assert (record.metrics | timings).items() <= run.data.metrics.items()
        duration = (run.info.end_time - run.info.start_time) / 1000
        assert duration == pytest.approx(sum(record.seconds.values()), abs=1e-3)
        assert run.data.params["data.digest"] == record.params["data"]["digest"]
        assert len(client.list_artifacts(run.info.run_id, "plots")) == len(record.plots)
        for name, curve in record.curves.items():
            assert len(client.get_metric_history(run.info.run_id, name)) == len(curve.steps)

    assert_registry_serves_best_model()


def assert_registry_serves_best_model(version="@best"):
    """Predict with F8 as int64, as pandas reads the CASP table, and with reordered floats."""
    store = Store(Path.cwd())
    with patch.dict(os.environ, MLFLOW_TRACKING_URI=store.uri):
        model = mlflow.pyfunc.load_model(f"models:/{store.model_name}{version}")
    table = generate_synthetic_table(20, seed=5).astype({"F8": "int64"})
    for rows in (table, table.astype(float).iloc[::-1, :0:-1]):
        np.testing.assert_array_equal(model.predict(rows), predict(rows)["predicted_rmsd"])


def test_track_syncs_store_after_edits_moves_and_deletions(study, edit_params, monkeypatch):
    track_and_check(8)

    for cost, run_count in ((3.0, 9), (1.0, 9), (1.0, 9)):  # edit, revert, and run again by force
        edit_params(study, {"models.regression.svm.params.C": cost})
        train.main("regression", "svm")
        track_and_check(run_count)

    edit_params(study, {"models.both": {}})
    track_and_check(9)

    client = Store(study).open()
    killed = next(run.info for run in list_runs() if run.info.run_name == "regression.linear")
    client.update_run(killed.run_id, status="RUNNING")
    track_and_check(9)

    client.delete_experiment(killed.experiment_id)
    track_and_check(9)

    moved = Path(shutil.move(study, study.with_name("moved")))
    monkeypatch.chdir(moved)
    _artifact_repos_cache.clear()  # A real run starts in a new process.
    track_and_check(9)

    shutil.rmtree("mlartifacts")
    track_and_check(9)


def test_track_recreates_deleted_or_empty_database(study):
    with pytest.raises(InputError, match="run `dvc repro` first"):
        get_board_path(Store(study), "study")
    track_in_subprocess()
    for damage_database in (Path.unlink, lambda path: path.write_bytes(b"")):
        damage_database(Path("mlflow.db"))
        track_in_subprocess()
    assert len(list_runs()) == 8
    assert "viewStateShareKey=board" in get_board_path(Store(study), "study")


def track_in_subprocess():
    """In this process, MLflow would keep its connection to the deleted file."""
    subprocess.run(["foldgauge", "stage", "study", "track"], check=True)


def test_track_keeps_best_model_after_interrupted_upload(study, edit_params):
    track.main()
    edit_params(study, {"models.both": {}})
    assert Study().find_best_row().model == "svm"

    def upload_truncated(client, run, package, directory):
        log_artifacts(client, run, package, directory)
        newest = max(Path("mlartifacts").rglob("model.zip"), key=os.path.getmtime)
        os.truncate(newest, 100)
        if failure:
            raise failure

    log_artifacts = mlflow.MlflowClient.log_artifacts
    with patch.object(mlflow.MlflowClient, "log_artifacts", upload_truncated):
        for failure in (OSError(errno.ENOSPC, "No space left on device"), None):
            with pytest.raises(InputError, match="No space left" if failure else "only part"):
                track.main()
    (registered,) = Store(study).open().search_model_versions()
    assert (
        len(
            mlflow.pyfunc.load_model(registered.source).predict(generate_synthetic_table(3, seed=1))
        )
        == 3
    )

    track.main()
    assert_registry_serves_best_model()
    for file in Path("mlartifacts").rglob("model.zip"):  # Later corruption is repaired too.
        os.truncate(file, 100)
    track.main()
    assert_registry_serves_best_model()

    pins = set(next(Path("mlartifacts").rglob("requirements.txt")).read_text().split())
    names = {pin.partition("==")[0] for pin in pins}
    assert {"foldgauge", "numpy", "pandas", "scikit-learn"} <= names
    assert pins == {f"{name}=={version(name)}" for name in names}


def test_upgrade_store_repairs_corrupt_format_1_model(study):
    assert not track.upgrade_store(study)
    assert not Path("mlflow.db").exists()
    with patch("foldgauge.tracking.registry.register_model"):
        track.main()
    client, runs = Store(study).open(), list_runs()
    (best,) = (run.info for run in runs if run.info.run_name == Study().find_best_row().name)
    client.log_text(best.run_id, "cut short", "model/data/model.pkl.zst")
    client.create_registered_model("foldgauge")
    client.create_model_version("foldgauge", f"{best.artifact_uri}/model", best.run_id)
    client.set_registered_model_alias("foldgauge", "best", "1")

    assert [track.upgrade_store(study) for _ in range(2)] == [True, False]
    assert_registry_serves_best_model()
    assert_registry_serves_best_model("/1")
    assert [run.to_dictionary() for run in list_runs()] == [run.to_dictionary() for run in runs]


@pytest.mark.parametrize("pipeline", ["optimizers", "scorer"])
def test_get_board_path_suggests_repro_command_without_runs(tmp_path, root, pipeline):
    assert (root / f"pipelines/{pipeline}/dvc.yaml").exists()
    with pytest.raises(InputError, match=f"`dvc repro pipelines/{pipeline}/dvc.yaml`"):
        get_board_path(Store(tmp_path), pipeline)
    with pytest.raises(InputError, match="choose from study, optimizers, scorer"):
        get_board_path(Store(tmp_path), "optimisers")


def test_open_leaves_database_of_newer_mlflow_unchanged(tmp_path):
    store = Store(tmp_path)
    with closing(sqlite3.connect(store.database)) as database, database:
        database.execute("CREATE TABLE alembic_version AS SELECT 'future' AS version_num")
    before = store.database.read_bytes()
    with pytest.raises(InputError, match="upgrade mlflow"):
        store.open()
    assert store.database.read_bytes() == before


def test_store_treats_own_database_uri_as_local(study, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    assert Store(study).model_name == "foldgauge"


def test_upgrade_store_writes_only_inside_study_with_space_in_path(study, monkeypatch):
    track.main()
    shutil.rmtree("mlartifacts")
    monkeypatch.chdir(study.parent)
    assert track.upgrade_store(study)
    assert list(study.parent.iterdir()) == [study]


def test_track_separates_two_users_on_shared_server(study, tmp_path, edit_params, monkeypatch):
    other = shutil.copytree(study, tmp_path / "bob" / study.name)
    edit_params(other, {"models.both": {}})

    def switch_user(user, directory):
        monkeypatch.chdir(directory)
        monkeypatch.setenv("LOGNAME", user)

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    options = ["--artifacts-destination", str(tmp_path / "artifacts")]
    with serve_ui(f"sqlite:///{tmp_path}/server.db", port, *options) as (url, _):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        switch_user("ann", study)
        track.main()
        client, ann_runs = Store(study).open(), list_runs()
        active_run = client.create_run(
            ann_runs[0].info.experiment_id, tags=ann_runs[0].data.tags
        ).info

        switch_user("bob", other)
        track_and_check(5)
        assert {run.info.user_id for run in list_runs()} == {"bob"}
        run_stage("optimizers", "track", str(Study().cleaning))
        assert client.get_experiment_by_name(f"{Store(other).name}/optimizers")
        assert get_board_path(Store(other), "study") != get_board_path(Store(study), "study")

        switch_user("ann", study)
        assert_registry_serves_best_model()
        finished = [run.to_dictionary() for run in list_runs() if run.info.status == "FINISHED"]
        assert finished == [run.to_dictionary() for run in ann_runs]

        # One name makes them one study, in which Bob adds no run and keeps the active one.
        switch_user("bob", other)
        edit_params(other, {"name": Store(study).name})
        track.main()
        assert len(list_runs()) == 9
        assert client.get_run(active_run.run_id).info.lifecycle_stage == "active"

        switch_user("ann", study)  # Her checkout's unfinished run was killed.
        track_and_check(8)
        assert {run.info.user_id for run in list_runs()} == {"ann"}
    assert not Path("mlflow.db").exists()


def test_registered_model_validates_input_and_returns_details_on_request(study):
    track.main()
    (registered,) = Store(study).open().search_model_versions()
    model = mlflow.pyfunc.load_model(registered.source)
    table = generate_synthetic_table(5, seed=5)
    details = model.predict(table, params={"details": True})
    assert {"lower_90", "upper_90", "outside_training"} <= set(details)
    pd.testing.assert_frame_equal(details, predict(table)[details.columns])

    feature = model.metadata.get_input_schema().input_names()[0]
    table.loc[2, feature] = None
    with pytest.raises(InputError) as expected:
        predict(table)
    with pytest.raises(InputError, match=feature) as actual:
        model.predict(table)
    assert str(actual.value) == str(expected.value)


def test_sync_escapes_keys_that_mlflow_rejects(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = ["<2 Å", ">2 Å", "a/../b", "a//b", "x" * 300, "x" * 301]
    weights = {label: index for index, label in enumerate(labels)}
    params = {"class_weight": weights, "..": "dots", "": "empty"}
    sync_records(tmp_path, "study", [Record(kind="a", name="a", params=params, metrics=weights)])
    (run,) = list_runs()
    assert run.data.params["class_weight._lt_2 Å"] == "0"
    assert sorted(run.data.params.values()) == [*"012345", "dots", "empty"]
    assert sorted(run.data.metrics.values()) == list(weights.values())


def test_session_names_corrupt_database_and_remedy(tmp_path):
    store = Store(tmp_path)
    store.database.write_bytes(b"SQLite format 3")
    with pytest.raises(FileFormatError, match=r"mlflow\.db is corrupt.*delete it"), store.session():
        pass
    assert "MLFLOW_TRACKING_URI" not in os.environ
