"""Overlapping actions and edge cases of the workbench, in headless Chromium."""

from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from foldgauge.cli import main
from foldgauge.structures.write import to_pdb
from foldgauge.views import report, reviews

from ..proteins import make_protein, make_unrelated_protein, save_pdb
from .browsing import delay_requests, download_file, drop_directory, locate_column, upload_files

FIRST, SECOND = (
    to_pdb(make(residues=40)).encode() for make in (make_protein, make_unrelated_protein)
)
DECOY = to_pdb(make_protein(torsion_noise=20, decoy=1)).encode()


@pytest.fixture(scope="module")
def base_url(start_server):
    with start_server(None) as url:
        yield url


def test_upload_continues_during_actions_on_shown_result(page, pause_ranking):
    page.goto("/")
    upload_files(page, {"old.pdb": FIRST})
    expect(page.locator("#shown")).to_have_text("old.pdb")
    release = pause_ranking()
    with delay_requests(page, "**/jobs/structures"):
        upload_files(page, {"new.pdb": FIRST, "decoy.pdb": DECOY})
        page.once("dialog", lambda dialog: dialog.dismiss())
        with page.expect_event("dialog") as warning:
            page.evaluate("setTimeout(() => location.reload())")
        assert warning.value.type == "beforeunload"
    expect(page.get_by_role("status")).to_contain_text("Scoring: 1 of 2")
    upload_files(page, {"native.pdb": FIRST}, "#native")
    expect(page.locator("#natives li")).to_have_text("native.pdb (target 1)")
    page.get_by_label("Consensus").check()
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#result")).to_be_hidden()
    expect(page.get_by_role("status")).to_contain_text("Scoring: 1 of 2")

    release.set()
    expect(page.get_by_role("columnheader", name="Consensus")).to_be_visible()
    expect(page.get_by_role("status")).to_be_hidden()
    assert sorted(locate_column(page, "ranking", 2).all_inner_texts()) == ["decoy.pdb", "new.pdb"]
    expect(page.get_by_label("Consensus")).to_be_checked()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_natives_accumulate_during_consensus_and_keep_filter_and_sort(page, pause_ranking):
    page.goto("/")
    upload_files(page, {"a.pdb": FIRST, "b.pdb": DECOY, "c.pdb": SECOND})
    page.locator("#targets select").select_option("1")
    for _ in range(2):
        page.get_by_role("button", name="Model", exact=True).click()
    upload_files(page, {"first.pdb": FIRST}, "#native")
    expect(page.locator("#natives li")).to_have_text(["first.pdb (target 1)"])
    release = pause_ranking()
    page.get_by_label("Consensus").check()
    upload_files(page, {"empty.pdb": b""}, "#native")
    expect(page.get_by_role("alert")).to_contain_text("empty.pdb: the file is empty")
    with page.expect_response("**/natives"):
        upload_files(page, {"second.pdb": SECOND}, "#native")

    release.set()
    names = ["second.pdb (target 2)", "first.pdb (target 1)"]
    expect(page.locator("#natives li")).to_have_text(names)
    expect(page.get_by_role("columnheader", name="Consensus")).to_be_visible()
    expect(page.locator("#targets select")).to_have_value("1")
    expect(locate_column(page, "ranking", 2)).to_have_text(["b.pdb", "a.pdb"])
    page.locator("#targets select").select_option("2")
    expect(page.locator("#overlay option")).to_have_text(["Nothing", "The native"])


def test_directory_named_templates_matches_cli_when_chosen_or_dropped(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for decoy, name in enumerate(["b.pdb", "a/c.pdb", "a.pdb", "templates/hit.pdb", ".git/d.pdb"]):
        save_pdb(make_protein(torsion_noise=10, decoy=decoy), Path("templates", name))
    expected = CliRunner().invoke(main, ["score", "templates"]).stdout
    page.goto("/")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a folder").click()
    chooser.value.set_files("templates")
    expect(locate_column(page, "ranking", 2)).to_have_count(3)
    assert download_file(page, "Download the CSV")[1] == expected
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#result")).to_be_hidden()
    drop_directory(page, tmp_path / "templates")
    assert download_file(page, "Download the CSV")[1] == expected


def test_report_marks_omitted_models_and_explains_empty_trusted_view(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reviews, "render_report", partial(report.render_report, max_bytes=1))
    for decoy in (1, 2):
        save_pdb(make_protein(torsion_noise=90, decoy=decoy), Path(f"run/a{decoy}.pdb"))
    Path("run/b.pdb").write_bytes(SECOND)
    result = CliRunner().invoke(main, ["score", "run", "--report", "report.html"])
    assert "ranks all 3 models, but omits the structures of 2" in result.stderr
    page.goto(Path("report.html").absolute().as_uri())
    expect(page.locator("#trusted")).to_contain_text("No part of this model")
    expect(page.locator("#omitted")).to_contain_text("2 models are left out")
    expect(page.locator("#ranking td button")).to_have_count(1)
    expect(page.locator("#overlay option")).to_have_text(["Nothing"])
    page.get_by_text("b.pdb (left out)").click()
    page.locator("#targets select").select_option("2")
    expect(page.locator("#verdict")).to_contain_text("b.pdb")
    expect(page.get_by_role("alert")).to_be_hidden()

    atoms = "document.querySelector('#viewer canvas')._3dmol_viewer.selectedAtoms({})"
    has_cartoon = f"{atoms}.some(atom => atom.style.cartoon)"
    assert page.evaluate(has_cartoon)
    page.get_by_label("Trusted part only").check()
    expect(page.locator("#empty-view")).to_be_visible()
    assert not page.evaluate(has_cartoon)


def test_api_refuses_post_from_page_of_other_origin(browser, base_url, start_server):
    with start_server(None) as other_url, browser.new_page() as page:
        page.goto(f"{other_url}/static/icon.svg")  # It has no Content-Security-Policy.
        with page.expect_response("**/api/score") as response:
            script = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: new FormData()})"
            page.evaluate(script, f"{base_url}/api/score")
        assert response.value.status == 403
