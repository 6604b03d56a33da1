"""The workbench in headless Chromium: on the page, as a report, and in a notebook's frame."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import foldgauge
from foldgauge.cli import main
from foldgauge.structures.write import to_pdb
from foldgauge.views import review

from ..proteins import make_trimer, move_rigidly
from .browsing import (
    PHONE,
    download_file,
    drop_directory,
    fits_phone_width,
    locate_column,
    upload_files,
)

SCENE = "document.querySelector('#viewer canvas')._3dmol_viewer"
POSITION, ZOOM, ROTATION = slice(3), slice(3, 4), slice(4, 8)


@pytest.fixture(scope="module")
def base_url(start_server):
    with start_server(None) as address:
        yield address


@pytest.fixture
def models_directory(models, tmp_path, monkeypatch):
    """Write the example, and a complex with a ligand and a side file."""
    monkeypatch.chdir(tmp_path)
    zinc = "HETATM 9999 ZN    ZN A 900      30.000  30.000  30.000  1.00 20.00          ZN\nEND"
    files = models | {
        "boltz/job_model_0.pdb": to_pdb(make_trimer()).replace("END", zinc).encode(),
        "boltz/confidence_job_model_0.json": b'{"iptm": 0.625}',
        "notes.txt": b"not a model",
    }
    for name, content in files.items():
        Path("run", name).parent.mkdir(parents=True, exist_ok=True)
        Path("run", name).write_bytes(content)
    return tmp_path / "run"


def select_model(page, name):
    page.locator("#ranking").get_by_role("button", name=name).press("Enter")
    expect(page.locator("#shown")).to_contain_text(name)


def list_camera_changes(page, action):
    """Return the camera components that `action` changes."""
    before = page.evaluate(f"{SCENE}.getView()")
    action()
    after = page.evaluate(f"{SCENE}.getView()")
    components = {"position": POSITION, "zoom": ZOOM, "rotation": ROTATION}
    return [
        name
        for name, component in components.items()
        if before[component] != pytest.approx(after[component])
    ]


def count_styled_atoms(page, style):
    """Count the model's atoms that have `style`."""
    atoms = f"{SCENE}.selectedAtoms({{model: 0}})"
    return page.evaluate(f"{atoms}.filter(atom => atom.style.{style}).length")


def test_dropped_directory_matches_cli_results(page, models_directory):
    cli_output = CliRunner().invoke(main, ["score", "run", "--annotate", "out"]).stdout
    annotated = Path("out/bent_half.pdb").read_text()
    trimmed = foldgauge.trim("run/crystal.pdb", "core.pdb").structure
    page.goto("/")
    drop_directory(page, models_directory)
    groups = ["Target 1: 140 residues, 4 models", "Target 2: 130 residues, 1 model"]
    expect(page.locator("#ranking .group")).to_have_text(groups)
    expect(page.locator("#verdict")).to_contain_text("Recommended for target 1: crystal.pdb")
    shutil.rmtree(models_directory)

    assert download_file(page, "Download the CSV") == ("ranking.csv", cli_output)
    assert download_file(page, "trimmed") == ("crystal.trimmed.pdb", Path("core.pdb").read_text())
    page.get_by_label("Trusted part only").check()
    assert count_styled_atoms(page, "cartoon") == trimmed.present.sum()
    select_model(page, "bent_half")
    assert download_file(page, "B-factors") == ("bent_half.lddt.pdb", annotated)

    select_model(page, "job_model_0")
    assert sorted(locate_column(page, "interfaces", 1).all_inner_texts()) == ["A–B", "A–C"]
    expect(page.locator("#interfaces tbody tr").first).to_contain_text("0.63")
    expect(page.locator("#empty-view")).to_be_visible()  # The complex has no trusted part.
    assert count_styled_atoms(page, "sphere") == 0
    page.get_by_label("Trusted part only").uncheck()
    assert count_styled_atoms(page, "sphere") == 1
    page.get_by_label("Colour").select_option("Chain")
    expect(page.locator("#legend span")).to_have_text(["A", "B", "C"])
    page.get_by_role("button", name="A–C").click()
    assert page.locator("#sequence p:has(.selected) b").all_inner_texts() == ["A", "C"]


def test_workbench_links_selection_and_superposes_native(page, models, tmp_path):
    for name in ("crystal.pdb", "bent_tail.pdb"):
        (tmp_path / name).write_bytes(models[name])
    native = move_rigidly(foldgauge.read_structure(tmp_path / "crystal.pdb"))[5:]
    (metrics,) = foldgauge.compare(native, tmp_path / "bent_tail.pdb").itertuples()
    page.goto("/")
    page.get_by_role("button", name="Try an example").press("Enter")
    select_model(page, "bent_tail")
    upload_files(page, {"native.pdb": to_pdb(native).encode()}, "#native")
    expect(page.locator("#ranking [aria-current] td").nth(3)).to_have_text(f"{metrics.gdt_ts:.2f}")
    page.get_by_label("Superpose").select_option("The native")
    expect(page.locator("#fit")).to_contain_text(f"RMSD {metrics.rmsd:.1f} Å over 135 residues")
    # Only the tail is bent, so the superposed core must coincide with the native's.
    actual, expected = (
        page.evaluate(f"(({{x, y, z}}) => [x, y, z])({SCENE}.selectedAtoms({atoms})[0])")
        for atoms in ("{model: 0, b: 25}", "{model: 1, b: 20}")
    )
    assert actual == pytest.approx(expected, abs=0.05)

    segment = page.locator("#stretches td button").first
    assert list_camera_changes(page, segment.click) == ["position", "zoom"]
    first, last = map(int, segment.inner_text().removeprefix("A:").split("–"))
    expect(page.locator("#sequence .selected")).to_have_count(last - first + 1)
    page.locator("#sequence i").first.click()
    page.mouse.move(0, 0)
    page.locator("#profile").press("ArrowRight")
    expect(page.locator("#residue")).to_contain_text("A:9 H · Predicted lDDT")
    assert page.evaluate(f"{SCENE}.getModel().selectedAtoms({{}}).map(a => a.b)") == [1] * 10
    page.get_by_role("button", name="Reset").click()
    page.locator("#viewer").press("Escape")
    expect(page.locator("#sequence .selected")).to_have_count(0)
    atom = f"{SCENE}.modelToScreen({SCENE}.selectedAtoms({{model: 0, b: 64, atom: 'CA'}})[0])"
    page.mouse.click(*page.evaluate(f"(({{x, y}}) => [x, y - scrollY])({atom})"))
    expect(page.locator("#sequence .selected")).to_have_count(1)


def test_viewer_handles_touch_mouse_and_keys_on_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("/")
    page.get_by_label("Consensus").tap()
    page.locator("#example").tap()
    expect(page.get_by_role("columnheader", name="Consensus")).to_be_in_viewport(ratio=1)
    expect(page.locator("#shown")).not_to_be_empty()
    assert fits_phone_width(page)
    viewer, screen = page.locator("#viewer"), page.context.new_cdp_session(page)
    viewer.scroll_into_view_if_needed()
    y = viewer.bounding_box()["y"] + 120

    def swipe_fingers(starts, ends):
        for event_type, positions in (("Start", starts), ("Move", ends), ("End", [])):
            points = [{"x": x, "y": y, "id": finger} for finger, x in enumerate(positions)]
            screen.send(
                "Input.dispatchTouchEvent", {"type": f"touch{event_type}", "touchPoints": points}
            )

    def drag_mouse():
        page.mouse.move(100, y)
        page.mouse.down()
        page.mouse.move(150, y)
        page.mouse.up()

    start = page.evaluate(f"{SCENE}.getView()")
    assert list_camera_changes(page, lambda: swipe_fingers([100], [180])) == ["rotation"]
    assert list_camera_changes(page, lambda: swipe_fingers([150, 200], [100, 250])) == ["zoom"]
    assert list_camera_changes(page, lambda: swipe_fingers([80, 130, 180], [120, 170, 220])) == [
        "position"
    ]
    assert list_camera_changes(page, drag_mouse) == ["rotation"]
    for key, component in {
        "ArrowLeft": "rotation",
        "Shift+ArrowUp": "position",
        "+": "zoom",
    }.items():
        assert list_camera_changes(page, lambda key=key: viewer.press(key)) == [component]
    page.get_by_role("button", name="Reset").tap()
    assert page.evaluate(f"{SCENE}.getView()") == pytest.approx(start)


def test_job_survives_reload_and_cancellation_until_deleted(page, pause_ranking):
    release = pause_ranking()
    page.goto("/")
    page.locator("#example").click()
    expect(page.get_by_role("status")).to_contain_text("Scoring: 2 of 4")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("Scoring: 2 of 4")
    release.set()
    select_model(page, "bent_half")
    page.reload()
    expect(page.locator("#shown")).to_have_text("bent_half.pdb")

    release.clear()
    page.get_by_label("Consensus").check()
    expect(page.get_by_role("status")).to_contain_text("Scoring")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_label("Consensus")).not_to_be_checked()
    select_model(page, "crystal")

    address = page.url
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#result")).to_be_hidden()
    page.goto(address)
    expect(page.get_by_role("alert")).to_contain_text("expired or was deleted")


def test_page_reports_errors_and_escapes_file_names(page, models):
    page.goto("/")
    name = "<img src=x onerror=fail()>.pdb"
    upload_files(page, {name: models["crystal.pdb"], "<b>empty": b""})
    expect(page.locator("#shown")).to_have_text(name)
    expect(page.locator("#problems li")).to_have_text("<b>empty: the file is empty")
    upload_files(page, empty := {f"{number}.pdb": b"" for number in range(8)})
    for file_name in empty:
        expect(page.get_by_role("alert")).to_contain_text(f"{file_name}: the file is empty")
    expect(page.locator("#shown")).to_be_visible()
    page.context.set_offline(True)
    page.locator("#example").click()
    expect(page.get_by_role("alert")).to_contain_text("The server did not answer")


def test_report_and_notebook_frame_work_offline(page, models_directory):
    Path("run/crystal.pdb").rename("run/<!--<script>.pdb")
    options = ["--report", "report.html", "--native", "run/bent_tail.pdb", "--annotate", "out"]
    assert CliRunner().invoke(main, ["score", "run", *options]).exit_code == 0
    page.context.set_offline(True)
    page.goto(Path("report.html").absolute().as_uri())
    expect(page.locator("#shown")).to_have_text("<!--<script>.pdb")
    select_model(page, "bent_tail")
    page.get_by_label("Superpose").select_option("The native")
    expect(page.locator("#fit")).to_contain_text("RMSD 0.0 Å")
    assert download_file(page, "B-factors")[1] == Path("out/bent_tail.pdb").read_text()

    Path("cell.html").write_text(review("run/bent_half.pdb")._repr_html_(), "utf-8-sig")
    page.goto(Path("cell.html").absolute().as_uri())
    expect(page.frame_locator("iframe").locator("#sequence i")).to_have_count(140)
    assert count_styled_atoms(page.frames[1], "cartoon") > 1000
