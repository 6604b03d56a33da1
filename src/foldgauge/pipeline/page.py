"""A self-contained HTML page, built block by block. All text is escaped."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from foldgauge.atomic_io import write_text

# Below this scale a figure's 9-point text is illegible, so narrow screens scroll instead.
_MIN_SCALE = 0.8
_PNG_WIDTH = slice(16, 20)  # byte range in the header
_NEGATIVE_ZERO = re.compile(r"-0(\.0*)?%?")


class ColumnFormat(NamedTuple):
    """A column's title, format spec, and definition, which is listed under the table."""

    title: str
    spec: str = ""
    definition: str = ""


class Page:
    """A report, as a list of blocks for the template page.html."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title = title
        self.subtitle = subtitle
        self.blocks: list[dict[str, Any]] = []
        self.main_figure: dict[str, Any] | None = None

    def add_heading(self, text: str) -> None:
        """Start a section, and list it in the table of contents."""
        self.blocks.append({"type": "heading", "text": text})

    def conclude(self, text: str) -> None:
        """Append to the current section's conclusion, which also appears at the top of the page."""
        section = next(block for block in reversed(self.blocks) if block["type"] == "heading")
        section["conclusion"] = f"{section.get('conclusion', '')} {text}".strip()

    def add_definitions(self, definitions: Mapping[str, str]) -> None:
        """Add a definition list of methods or metrics."""
        self.blocks.append({"type": "definitions", "definitions": dict(definitions)})

    def add_subheading(self, text: str) -> None:
        """Add a heading within the current section."""
        self.blocks.append({"type": "subheading", "text": text})

    def add_text(self, text: str) -> None:
        """Add a paragraph."""
        self.blocks.append({"type": "text", "text": text})

    def add_notice(self, text: str) -> None:
        """Add a highlighted paragraph."""
        self.blocks.append({"type": "notice", "text": text})

    def add_table(
        self, table: pd.DataFrame, formats: Mapping[str, str | ColumnFormat] | None = None
    ) -> None:
        """Add a table without its index. `formats` gives a `ColumnFormat` or spec by column."""
        columns = []
        for name in table.columns:
            column = (formats or {}).get(name, "")
            columns.append(ColumnFormat(name, column) if isinstance(column, str) else column)
        specs = [column.spec for column in columns]
        rows = [
            [_format_cell(value, spec) for value, spec in zip(row, specs, strict=True)]
            for row in table.itertuples(index=False)
        ]
        numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
        titles = [column.title for column in columns]
        self.blocks.append({"type": "table", "columns": titles, "rows": rows, "numeric": numeric})
        if definitions := {
            column.title: column.definition for column in columns if column.definition
        }:
            self.add_definitions(definitions)

    def add_figure(self, path: Path, caption: str) -> None:
        """Embed a PNG file."""
        self.blocks.append(_build_figure(path, caption))

    def set_main_figure(self, path: Path, caption: str) -> None:
        """Embed a PNG file on the first screen, directly under the title."""
        self.main_figure = _build_figure(path, caption)

    def write(self, path: Path) -> None:
        """Render the page to an HTML file."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("foldgauge.pipeline"),
            autoescape=True,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        write_text(path, templates.get_template("page.html").render(page=self))


def _build_figure(path: Path, caption: str) -> dict[str, Any]:
    image = path.read_bytes()
    return {
        "type": "figure",
        "content": base64.b64encode(image).decode(),
        "min_width": round(_MIN_SCALE * int.from_bytes(image[_PNG_WIDTH])),
        "text": caption,
    }


def _format_cell(value: Any, spec: str | None) -> str:
    """Format a table cell. A number that rounds to zero has no minus sign.

    >>> [_format_cell(value, "+.3f") for value in (-0.0001, -0.001)]
    ['+0.000', '-0.001']
    """
    if pd.isna(value):
        return "–"
    spec = spec or (".4g" if isinstance(value, float) else "")
    text = format(value, spec)
    is_negative_zero = not isinstance(value, str) and _NEGATIVE_ZERO.fullmatch(text)
    return format(0.0, spec) if is_negative_zero else text
