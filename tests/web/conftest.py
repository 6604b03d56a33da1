import io
import shutil
import socket
import threading
import zipfile
from contextlib import contextmanager

import pytest
import uvicorn

from foldgauge.web import structures
from foldgauge.web.app import create_app
from foldgauge.web.example import build_example_archive

TIMEOUT_MS = 90_000  # The first score may have to compile


@pytest.fixture(scope="session")
def start_server():
    """Return a context manager that runs a server on a free loopback port and yields its URL."""

    @contextmanager
    def run_server(root, limits=None, **options):
        app = create_app(root, limits, **options)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    return run_server


@pytest.fixture(scope="session")
def base_url(start_server, finished_study):
    with start_server(finished_study) as url:
        yield url


@pytest.fixture(scope="session")
def models():
    """Return the example's PDB files by name."""
    with zipfile.ZipFile(io.BytesIO(build_example_archive())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def pause_ranking(monkeypatch):
    """Return a function that blocks each ranking halfway, until its returned event is set."""
    release, rank = threading.Event(), structures.rank_models

    def wait_then_rank(files, consensus, report):
        while not release.wait(0.02):
            report("Scoring", files.count // 2, files.count)
        return rank(files, consensus, report)

    yield lambda: monkeypatch.setattr(structures, "rank_models", wait_then_rank) or release
    release.set()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright  # The API's tests run without it.

    expect.set_options(timeout=TIMEOUT_MS)
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser, base_url):
    """Yield a page, and fail on any script error or request to another host."""
    viewport = {"width": 920, "height": 600}  # Software rendering is slow.
    page, errors = browser.new_page(base_url=base_url, has_touch=True, viewport=viewport), []
    page.set_default_timeout(TIMEOUT_MS)
    allowed_prefixes = (base_url, "data:", "blob:", "file:")
    page.on("pageerror", errors.append)
    page.on(
        "request",
        lambda request: request.url.startswith(allowed_prefixes) or errors.append(request.url),
    )
    yield page
    page.close()
    assert errors == []
