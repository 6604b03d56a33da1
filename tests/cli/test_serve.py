"""Tests of `foldgauge serve`."""

import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest
import requests
from click.testing import CliRunner

from foldgauge.cli import main

# The real command, with a route whose two workers would take ten minutes.
SERVE = """
import time
from pathlib import Path
from foldgauge.cli import main
from foldgauge.parallel import parallel_map
from foldgauge.web import app

def sleep_in_worker(number):
    Path("working").touch()
    time.sleep(600)

def create_app(root, create=app.create_app, **options):
    application = create(root, **options)
    application.get("/slow")(lambda: parallel_map(sleep_in_worker, range(2), workers=2))
    return application

app.create_app = create_app
main(["serve", "--port", "0"])
"""


@pytest.mark.parametrize(("options", "expected"), [([], False), (["--trust"], True)])
def test_serve_passes_trust_to_application(options, expected, tmp_path, monkeypatch):
    trust_values = []

    def record_trust(server, sockets):
        trust_values.append(server.config.app.state.trust)
        sockets[0].close()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("uvicorn.Server.run", record_trust)
    assert CliRunner().invoke(main, ["serve", "--port", "0", *options]).exit_code == 0
    assert trust_values == [expected]


def test_sigterm_stops_server_and_workers(tmp_path):
    def request_slow_route(url):
        with suppress(requests.ConnectionError):
            requests.get(f"{url}/slow")

    command = [sys.executable, "-c", SERVE]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        client = threading.Thread(
            target=request_slow_route, args=[server.stdout.readline().strip()]
        )
        client.start()
        while not (tmp_path / "working").exists() and client.is_alive():
            time.sleep(0.05)
        children = psutil.Process(server.pid).children(recursive=True)
        server.terminate()
        _, alive = psutil.wait_procs([psutil.Process(server.pid), *children], timeout=30)
        for process in alive:
            process.kill()
        client.join()
    assert len(children) >= 2
    assert alive == []
