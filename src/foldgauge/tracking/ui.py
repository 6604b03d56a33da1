"""Serves the MLflow UI on loopback, and builds the URL of an experiment's saved view."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress

import psutil

from foldgauge.errors import InputError, require_choice
from foldgauge.tracking.store import Store

_HOST = "127.0.0.1"
_REPRO_COMMANDS = {
    "study": "dvc repro",
    "optimizers": "dvc repro pipelines/optimizers/dvc.yaml",
    "scorer": "dvc repro pipelines/scorer/dvc.yaml",
}


def get_board_path(store: Store, pipeline: str) -> str:
    """Return the URL path of the runs of `pipeline`, or of another experiment with that name."""
    name = store.get_experiment_name(pipeline) if pipeline in _REPRO_COMMANDS else pipeline
    experiment = None
    if store.server or store.database.exists():
        with store.session() as client:
            experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage == "deleted":
        require_choice("experiment", pipeline, _REPRO_COMMANDS)
        raise InputError(
            f"MLflow has no runs of {name} yet; run `{_REPRO_COMMANDS[pipeline]}` first"
        )
    view = "workflowType=machine_learning&viewStateShareKey=board"
    return f"/#/experiments/{experiment.experiment_id}/runs?{view}"


@contextmanager
def serve_ui(uri: str, port: int, *options: str) -> Generator[tuple[str, subprocess.Popen[bytes]]]:
    """Start a server on the store at `uri`, and yield its URL and process once it listens."""
    if _is_listening(port):
        raise InputError(f"Port {port} is in use; choose another with --port")
    # One worker and no job runner start in a sixth of the default's time.
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", *options]
    command += ["--backend-store-uri", uri, "--host", _HOST, "--port", str(port)]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            while not _is_listening(port):
                if server.poll() is not None:
                    log.seek(0)
                    last_line = log.read().strip().rpartition("\n")[2]
                    raise InputError(f"MLflow's server stopped: {last_line}")
                time.sleep(0.1)
            yield f"http://{_HOST}:{port}", server
        finally:
            if server.poll() is None:
                for worker in psutil.Process(server.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        worker.terminate()
                server.terminate()
            server.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((_HOST, port)) == 0
