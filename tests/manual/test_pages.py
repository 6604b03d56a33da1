"""The manual's links lead somewhere, and its generated and copied parts are current."""

import inspect
import re
import runpy
from importlib import import_module

import pytest

import foldgauge

from .pages import PAGES, ROOT, find_broken_links, matches_output


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(ROOT / "docs/make_api.py"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    assert find_broken_links(page) == []


def test_find_broken_links_reports_missing_files_and_anchors(tmp_path):
    (tmp_path / "b.md").write_text("# `trim`, at 2 Å\n## Speed\n## Speed\n```sh\n# comment\n```\n")
    good = ["b.md", "b.md#trim-at-2-å", "b.md#speed-1", "#here", "https://example.org/c.md"]
    bad = ["c.md", "b.md#speed-2", "b.md#comment", "#speed"]
    rows = "".join(f"| [link]({link}) |\n" for link in good + bad)
    (tmp_path / "a.md").write_text(f"# Here\n| Links |\n|---|\n{rows}\n![picture](d.png)")
    assert find_broken_links(tmp_path / "a.md") == [*bad, "d.png"]


def test_readme_links_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)}" not in readme] == []


@pytest.mark.parametrize(
    ("documented", "expected"),
    [
        ("a,1,0.9444\nb,2,7.0\nc", True),
        ("a,1,0.9445\n...", True),
        ("...\nb,2,6.9999\n...", True),
        ("a,1,0.96\n...", False),
        ("a,2,0.9444\n...", False),
        ("a,1,0.9444\nc", False),
        ("a,1,0.9444\nb,2,7.0", False),
        ("...\nc\n...\nb,2,7.0\n...", True),
        ("...\nc\n...\nd\n...", False),
    ],
)
def test_matches_output_allows_rounding_and_ellipses(documented, expected):
    assert matches_output(documented, "a,1,0.9444\nb,2,7.0\nc\n") == expected


def test_api_reference_is_current(generator):
    committed = (ROOT / "docs/api.md").read_text("utf-8")
    assert committed == generator["render_page"](), "run `./run python docs/make_api.py`"


def test_documented_functions_support_inspect_signature(generator):
    for paths in generator["SECTIONS"].values():
        for function in filter(inspect.isfunction, map(generator["import_object"], paths)):
            assert inspect.signature(function).return_annotation is not inspect.Signature.empty


def test_api_reference_has_every_name_that_the_manual_imports(generator):
    covered = [
        generator["import_object"](path)
        for paths in generator["SECTIONS"].values()
        for path in paths
    ]
    text = "".join(page.read_text("utf-8") for page in PAGES if page.name != "api.md")
    imports = re.findall(r"^from (foldgauge[\w.]*) import ([\w, ]+\w)", text, re.MULTILINE)
    imports.append(("foldgauge", ", ".join(foldgauge.__all__)))
    missing = [
        f"{module}.{name}"
        for module, names in imports
        for name in names.split(", ")
        if getattr(import_module(module), name) not in covered
    ]
    assert missing == [], "list them in docs/make_api.py"
