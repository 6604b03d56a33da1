"""Reads the manual's Markdown: its links, its anchors, and its commands with their outputs."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise, zip_longest
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
_MARKDOWN = MarkdownIt().enable("table")
_DECIMAL = re.compile(r"(-?\d+\.\d+)")
_RELATIVE_TOLERANCE = 0.002  # relative; processors round the networks' float32 sums differently


@cache
def _parse_page(page):
    return _MARKDOWN.parse(page.read_text("utf-8"))


def list_anchors(page):
    """List the anchors that GitHub gives the page's headings."""
    tokens, seen, anchor_names = _parse_page(page), Counter(), set()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            name = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            anchor_names.add(f"{name}-{seen[name]}" if seen[name] else name)
            seen[name] += 1
    return anchor_names


def find_broken_links(page):
    """List the relative links and images whose file or anchor doesn't exist."""
    spans = [child for token in _parse_page(page) for child in token.children or []]
    broken = []
    for link in filter(None, (span.attrGet("href") or span.attrGet("src") for span in spans)):
        scheme, _, path, _, anchor = map(unquote, urlsplit(link))
        file = page.parent / path if path else page
        if not scheme and (not file.exists() or (anchor and anchor not in list_anchors(file))):
            broken.append(link)
    return broken


def list_steps(page):
    """List each `sh` block, with its output if the next block is `text`, or else None."""
    blocks = [token for token in _parse_page(page) if token.type == "fence"]
    return [
        (block.content, after.content if after and after.info == "text" else None)
        for block, after in zip_longest(blocks, blocks[1:])
        if block.info == "sh"
    ]


def matches_output(expected, actual):
    """Return whether a documented output equals the actual one, within rounding.

    With lines of `...` it is a set of excerpts, in any order: DVC's order of stages varies.
    """
    actual_lines = actual.splitlines()
    excerpts = [part.splitlines() for part in re.split(r"(?m)^\.\.\.\n?", expected)]
    if len(excerpts) == 1:
        return _match_lines(excerpts[0], actual_lines)
    return all(
        any(
            _match_lines(lines, actual_lines[start : start + len(lines)])
            for start in range(len(actual_lines))
        )
        for lines in excerpts
    )


def _match_lines(expected, actual):
    return len(expected) == len(actual) and all(map(_match_line, expected, actual, strict=True))


def _match_line(expected, actual):
    expected_parts, actual_parts = (
        _DECIMAL.split(" ".join(line.split())) for line in (expected, actual)
    )
    return expected_parts[::2] == actual_parts[::2] and all(
        map(_match_number, expected_parts[1::2], actual_parts[1::2], strict=True)
    )


def _match_number(expected, actual):
    resolution = 10.0 ** -max(len(number.partition(".")[2]) for number in (expected, actual))
    return abs(float(expected) - float(actual)) <= 1.5 * resolution + _RELATIVE_TOLERANCE * abs(
        float(actual)
    )
