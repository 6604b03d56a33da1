"""The links of `foldgauge ui optimizers` and `foldgauge ui scorer`, in MLflow's own interface."""

import re
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from foldgauge.pipeline.runner import run_stage
from foldgauge.records import Record
from foldgauge.tracking.store import Store
from foldgauge.tracking.ui import get_board_path

METRICS = {"optimizers": "success_rate", "scorer": "gdt_pearson"}


@contextmanager
def serve_in_thread(store, monkeypatch):
    """Serve MLflow's WSGI application in this process; `mlflow server` takes 15 s to start."""
    from mlflow.server import app, handlers

    client = store.open()
    monkeypatch.setattr(handlers, "_tracking_store", client._tracking_client.store)
    monkeypatch.setattr(handlers, "_model_registry_store", client._get_registry_client().store)
    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


@pytest.mark.filterwarnings("ignore:starlette.middleware.wsgi is deprecated")  # MLflow's use
def test_board_shows_current_runs_with_metrics_and_durations(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".dvc").mkdir()
    Path("params.yaml").write_text("name: null")
    for pipeline, metric in METRICS.items():
        for name, value in {"earlier": 0.25, "current": 0.875}.items():
            record = Record(kind="a", name=name, metrics={metric: value}, seconds={"fit": 135})
            record.write(Path("record.json"))
            run_stage(pipeline, "track", "record.json")
    store = Store(tmp_path)
    with serve_in_thread(store, monkeypatch) as url:
        page = browser.new_page(viewport={"width": 1500, "height": 700})
        page.route(re.compile(f"^(?!{url})"), lambda route: route.abort())
        for pipeline, metric in METRICS.items():
            page.goto("about:blank")
            page.goto(url + get_board_path(store, pipeline))
            for text in (metric, "0.875", "2.3min"):
                expect(page.get_by_text(text, exact=True)).to_be_visible()
            expect(page.get_by_role("link", name="earlier")).to_have_count(0)
        page.get_by_role("button", name="Override saved view").click()
        page.get_by_role("link", name="current").click()
        page.wait_for_url("**/runs/*")
        page.go_back()
        expect(page.get_by_role("link", name="current")).to_be_visible()
        expect(page.get_by_role("columnheader", name=metric).first).to_be_visible()
        page.close()
