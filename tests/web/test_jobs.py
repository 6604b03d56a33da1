"""Expiry, eviction and cleanup of the page's jobs."""

import subprocess
import sys
import tempfile
import time

import pytest
import requests

from foldgauge.web import app
from foldgauge.web.limits import WebLimits

CREATE_UPLOAD = """
import sys
from foldgauge.web.uploads import Uploads
uploads = Uploads([])
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def start_job(base_url, content):
    response = requests.post(
        f"{base_url}/page/jobs/structures", files={"files": ("a.pdb", content)}
    )
    return f"{base_url}/page/jobs/{response.json()}" if response.ok else response


def wait_for_job(job):
    while (state := requests.get(job).json())["progress"]:
        pass
    assert (state["error"], state["version"]) == (None, 1)
    return job


@pytest.mark.parametrize("limits", [WebLimits(max_jobs=2), WebLimits(max_job_bytes=400_000)])
def test_job_store_evicts_least_recently_used_job(
    start_server, models, temporary_directory, limits
):
    """The model has 86 kB, which count once as uploaded and once as unpacked."""
    with start_server(None, limits) as base_url:
        first, second = (wait_for_job(start_job(base_url, models["crystal.pdb"])) for _ in range(2))
        requests.get(first)
        third = wait_for_job(start_job(base_url, models["crystal.pdb"]))
        assert [requests.get(job).status_code for job in (first, second, third)] == [200, 404, 200]
        assert len(third.rpartition("/")[2]) >= 22  # 128 bits
        requests.delete(first)
        assert len(list(temporary_directory.iterdir())) == 1
    assert list(temporary_directory.iterdir()) == []


def test_startup_removes_upload_directory_only_after_its_process_is_killed(
    start_server, temporary_directory, monkeypatch
):
    def count_directories_after_startup():
        with start_server(None) as base_url:
            assert requests.get(base_url).ok
            return len(list(temporary_directory.glob("foldgauge-upload-*")))

    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    command = [sys.executable, "-c", CREATE_UPLOAD]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert count_directories_after_startup() == 1
        process.kill()
    assert count_directories_after_startup() == 0


def test_job_expires_without_requests(start_server, models, temporary_directory, monkeypatch):
    monkeypatch.setattr(app, "_EVICTION_INTERVAL_SECONDS", 0.05)
    with start_server(None, WebLimits(job_hours=1 / 3600)) as base_url:
        job, deadline = (
            wait_for_job(start_job(base_url, models["crystal.pdb"])),
            time.monotonic() + 60,
        )
        while list(temporary_directory.iterdir()) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert requests.get(job).status_code == 404


def test_job_routes_reject_excess_job_cross_site_request_and_stale_version(
    start_server, models, pause_ranking
):
    release = pause_ranking()
    with start_server(None, WebLimits(max_jobs=1)) as base_url:
        job = start_job(base_url, models["crystal.pdb"])
        assert start_job(base_url, models["crystal.pdb"]).status_code == 429
        assert requests.get(job, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        release.set()
        assert requests.get(f"{wait_for_job(job)}/1/models/0").ok
        assert requests.get(f"{job}/1/models/1").status_code == 422
        assert requests.get(f"{job}/0/models/0").status_code == 409


def test_scoring_job_accepts_directory_of_over_1000_files(start_server, models):
    files = [("in_folders", (f"run/{number}.log", b"")) for number in range(1001)]
    files.append(("in_folders", ("run/a.pdb", models["crystal.pdb"])))
    with start_server(None) as base_url:
        job_id = requests.post(f"{base_url}/page/jobs/structures", files=files).json()
        ranking = requests.get(wait_for_job(f"{base_url}/page/jobs/{job_id}") + "/1/ranking").json()
    assert [row["file"] for row in ranking["table"]["rows"]] == ["run/a.pdb"]
    assert ranking["problems"] == []
