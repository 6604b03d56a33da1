import hashlib
import io
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from types import SimpleNamespace

import pytest

from foldgauge.errors import InputError
from foldgauge.study.stages import download as stage
from foldgauge.tables import casp
from foldgauge.tables.download import download_verified

TABLE = b"RMSD,F1\n" + b"1,2\n" * 100


def create_zip():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("CASP.csv", TABLE)
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        if self.path == "/slow":
            return time.sleep(1)
        busy = self.path == "/busy" or (
            self.path == "/flaky" and len(self.server.requested_paths) < 3
        )
        bodies = {
            "/zip": create_zip(),
            "/broken-zip": create_zip()[:60],
            "/other": TABLE + b"3,4\n",
        }
        body = bodies.get(self.path, TABLE)
        self.send_response(503 if busy else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        return self.wfile.write(body[:50] if self.path == "/truncated" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requested_paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def download_from(server, *paths, timeout=20):
    urls = [server.url + path for path in paths]
    digest = hashlib.sha256(TABLE).hexdigest()
    return download_verified(urls, "CASP.csv", digest, backoff_seconds=0, timeout=timeout)


@pytest.mark.parametrize("paths", [["/plain"], ["/zip"], ["/flaky"], ["/other", "/plain"]])
def test_download_verified_returns_content_with_matching_digest(server, paths):
    assert download_from(server, *paths) == TABLE


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/truncated", "interrupted"),
        ("/other", "SHA-256"),
        ("/busy", "503"),
        ("/broken-zip", "damaged"),
    ],
)
def test_download_verified_retries_then_reports_cause(server, path, cause):
    with pytest.raises(InputError, match=cause):
        download_from(server, path)
    assert server.requested_paths == [path] * 3


def test_download_verified_uses_next_url_for_any_corrupt_zip_byte(monkeypatch):
    archive, digest = create_zip(), hashlib.sha256(TABLE).hexdigest()

    def get_response(content, timeout):
        return SimpleNamespace(content=content, raise_for_status=lambda: None)

    monkeypatch.setattr("requests.get", get_response)  # Each URL is its own response body.
    for offset, flip in product(range(len(archive)), (0x01, 0xFF)):
        damaged = archive[:offset] + bytes([archive[offset] ^ flip]) + archive[offset + 1 :]
        assert download_verified([damaged, TABLE], "CASP.csv", digest, attempts=1) == TABLE


def test_download_verified_times_out_without_response(server):
    with pytest.raises(InputError, match="no response"):
        download_from(server, "/slow", timeout=0.05)


@pytest.fixture
def casp_study(server, root, tmp_path, monkeypatch, edit_params):
    (tmp_path / "params.yaml").write_bytes((root / "params.yaml").read_bytes())
    edit_params(tmp_path, {"data.mirror": "."})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(casp, "URLS", [server.url + "/busy"])
    monkeypatch.setattr(time, "sleep", lambda _: None)
    return tmp_path


def test_download_stage_reports_url_and_destination_on_failure(casp_study):
    with pytest.raises(InputError, match=r"503\. Get http.*/busy, and unzip it to .*/CASP\.csv"):
        stage.main()
    assert not (casp_study / "data").exists()


def test_download_stage_rejects_mirror_file_with_wrong_digest(casp_study):
    (casp_study / "CASP.csv").write_bytes(TABLE)
    with pytest.raises(InputError, match="not the UCI table"):
        stage.main()
