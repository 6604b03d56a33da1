"""Parallel maps against a real `dask scheduler` and two `dask worker` processes, on loopback."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import joblib
import pytest
from click.testing import CliRunner
from joblib.parallel import LokyBackend
from ruamel.yaml import YAML
from threadpoolctl import threadpool_info, threadpool_limits

from foldgauge import parallel
from foldgauge.cli import main
from foldgauge.errors import InputError
from foldgauge.experiments.layout import PARAMS, read_records
from foldgauge.parallel import count_cores, iterate_parallel_map, on_cluster, parallel_map
from foldgauge.pipeline.runner import run_stage
from foldgauge.study.layout import Study
from foldgauge.study.stages import download, prepare, train, weigh

from .proteins import make_protein, save_pdb

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Start workers in another directory, so that relative paths do not resolve."""
    directory = tmp_path_factory.mktemp("dask")
    shared = [*LOOPBACK, "--scheduler-file", directory / "scheduler.json"]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", directory]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *shared], cwd=directory)
        for command in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        options = {"scheduler_file": shared[-1], "timeout": 120, "set_as_default": False}
        with distributed.Client(**options) as client:
            client.wait_for_workers(2, timeout=120)
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(autouse=True)
def _one_worker_in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(sys, "argv", ["stage"])


@contextmanager
def expect_tasks(client, count):
    def count_executed_tasks():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = count_executed_tasks()
    yield
    assert count_executed_tasks() - before == count


def test_parallel_map_uses_cluster_for_processes_but_not_threads(client):
    def get_process_id(_):
        return os.getpid()

    with on_cluster(client.scheduler.address):
        assert set(parallel_map(get_process_id, range(20))) == set(client.run(os.getpid).values())
        assert set(parallel_map(get_process_id, range(4), workers=2, threads=True)) == {os.getpid()}
        # Dask would run a tuple like this one as a task of its own.
        assert parallel_map(len, [(abs, -1), "abc"]) == [2, 3]
        assert parallel_map(len, []) == []
    assert parallel_map(get_process_id, [0]) == [os.getpid()]


def test_blas_has_one_thread_in_every_task(client):
    def get_blas_thread_counts(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        assert parallel_map(get_blas_thread_counts, [0]) == [{1}]
    with on_cluster(client.scheduler.address):
        assert parallel_map(get_blas_thread_counts, [0]) == [{1}]


def test_worker_input_error_keeps_message(client):
    def raise_input_error(item):
        raise InputError(f"{item} is bad")

    with on_cluster(client.scheduler.address), pytest.raises(InputError, match=r"^this is bad$"):
        parallel_map(raise_input_error, ["this"])


def test_worker_with_other_version_is_rejected(client, tmp_path, monkeypatch):
    (metadata := tmp_path / "foldgauge-99.dist-info/METADATA").parent.mkdir()
    metadata.write_text("Name: foldgauge\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    refusal = pytest.raises(InputError, match="it needs foldgauge 99, but has")
    with refusal, on_cluster(client.scheduler.address):
        parallel_map(abs, [0])


@pytest.mark.parametrize("location", ["here", "on cores", "on the cluster"])
def test_lazy_map_consumes_bounded_prefix(client, location):
    counter = itertools.count()
    with on_cluster(client.scheduler.address if location == "on the cluster" else None):
        results = iterate_parallel_map(
            abs, counter, workers=1 if location == "here" else 2, max_pending=4
        )
        assert list(itertools.islice(results, 5)) == [0, 1, 2, 3, 4]
        results.close()
    assert next(counter) < 100_000


def test_close_during_submit_raises_no_thread_exception(monkeypatch):
    submit, submitted, errors = LokyBackend.submit, threading.Event(), []

    def submit_with_delay(*arguments, **options):
        future = submit(*arguments, **options)
        if threading.current_thread() is not threading.main_thread():
            submitted.set()
            time.sleep(0.1)
        return future

    monkeypatch.setattr(LokyBackend, "submit", submit_with_delay)
    monkeypatch.setattr(threading, "excepthook", errors.append)
    results = iterate_parallel_map(abs, itertools.count(), workers=2)
    next(results)
    submitted.clear()
    assert submitted.wait(60)
    results.close()
    assert errors == []


def test_score_output_is_equal_on_cluster(client, small_tasks):
    for index in range(5):
        save_pdb(make_protein(torsion_noise=5 * index), Path(f"models/{index}.pdb"))
    Path("models/broken.pdb").write_text("404")
    local = CliRunner().invoke(main, ["score", "models"])
    with expect_tasks(client, 6):
        remote = CliRunner().invoke(main, ["score", "models", "--dask", client.scheduler.address])
    assert len(local.stdout.splitlines()) == 6
    assert remote.stdout == local.stdout
    assert "broken.pdb" in remote.stderr


def test_experiment_records_are_equal_on_cluster(client, root):
    small = {"runs": 3, "functions": ["sphere", "branin"], "max_evaluations": 1000}
    section = YAML(typ="safe").load(root / PARAMS)["grde"] | small
    PARAMS.parent.mkdir(parents=True)

    def compute_record_keys(address):
        YAML().dump({"dask": address, "grde": section}, PARAMS)
        run_stage("optimizers", "run", "grde")
        return [record.key for record in read_records("grde")]

    local = compute_record_keys(None)
    with expect_tasks(client, len(local)):
        assert compute_record_keys(client.scheduler.address) == local


def test_study_records_are_equal_on_cluster(client, root, tmp_path, edit_params):
    shutil.copy(root / "params.yaml", tmp_path)
    tree = {"estimator": "sklearn.tree.ExtraTreeRegressor", "compare": True}
    changes = {"data.source": "synthetic", "data.synthetic_rows": 200}
    changes |= {"weighting.max_evaluations": 200, "evaluation.bootstrap": 20}
    edit_params(tmp_path, changes | {"models": {"regression": {"tree": tree}}})
    for stage in (download, prepare, weigh):
        stage.main()
    train.main("regression", "tree")
    local = Study().read_records()[-1]
    shutil.rmtree(Study().checkpoints)  # With them, nothing would be left to do.
    edit_params(tmp_path, {"dask": client.scheduler.address})
    # The study's own fit takes every feature, and so serves for its own protocol.
    with expect_tasks(client, len(Study().list_compared_splits()) - 1):
        train.main("regression", "tree")
    assert Study().read_records()[-1].key == local.key
    assert Study().read_records()[-1].details["compared"] == local.details["compared"]


def test_stages_do_not_depend_on_dask_address(root):
    for pipeline in [root / "dvc.yaml", *root.glob("pipelines/*/dvc.yaml")]:
        assert "dask" in YAML(typ="safe").load(pipeline.with_name("params.yaml"))
        assert "dask" not in str(YAML(typ="safe").load(pipeline))


def test_bad_address_or_missing_dask_gives_one_line(monkeypatch):
    def get_error_line(address):
        result = CliRunner().invoke(main, ["score", "models", "--dask", address])
        assert result.exit_code == 1
        (line,) = result.stderr.splitlines()
        return line

    monkeypatch.setattr(parallel, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        host_and_port = f"127.0.0.1:{unused_socket.getsockname()[1]}"
        assert f"No Dask scheduler answers at tcp://{host_and_port}" in get_error_line(
            f"tcp://{host_and_port}"
        )
        assert "is not an address like" in get_error_line(f"http://{host_and_port}")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "dask[distributed]" in get_error_line(f"tcp://{host_and_port}")


# Last, since it leaves the cluster with one worker.
def test_killed_worker_loses_no_results(client, tmp_path):
    victim, survivor = client.run(os.getpid).values()

    def compute_square(number):
        time.sleep(0.02)
        if os.getpid() == victim:
            if len(list(tmp_path.iterdir())) == 2:
                os.kill(victim, signal.SIGKILL)
            (tmp_path / str(number)).touch()
        return number**2

    with on_cluster(client.scheduler.address):
        assert parallel_map(compute_square, range(40)) == [number**2 for number in range(40)]
    assert len(list(tmp_path.iterdir())) == 2
    assert list(client.run(os.getpid).values()) == [survivor]


@pytest.mark.parametrize("limit", ["1", "1000"])
def test_count_cores_matches_joblib(monkeypatch, limit):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", limit)
    assert count_cores() == joblib.cpu_count()
