"""Renders the workbench as one HTML file that embeds its scripts, styles and best models."""

import base64
import gzip
import html
import json
import logging
from contextlib import suppress
from pathlib import Path

import jinja2

from foldgauge.errors import InputError
from foldgauge.views.content import serialize_model, serialize_native, serialize_ranking
from foldgauge.views.downloads import MODEL_EXPORTERS, Download, export_ranking
from foldgauge.views.review_data import ReviewData

logger = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
# Budgets for models. Mail servers commonly accept 20 to 25 MB, and notebooks store every output.
_REPORT_BYTES, _NOTEBOOK_BYTES = 12 * 10**6, 2 * 10**6


def render_report(review: ReviewData, max_bytes: int = _REPORT_BYTES) -> str:
    """Render the whole ranking, and each target's best models up to `max_bytes` in total."""
    resources, omitted_count = _encode_resources(review, max_bytes)
    if omitted_count:
        logger.warning(
            "The report ranks all %s models, but omits the structures of %s to stay within %g MB",
            f"{len(review.table):,}",
            f"{omitted_count:,}",
            max_bytes / 1e6,
        )
    return _render_page(resources)


def _render_page(resources: dict[str, str]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("foldgauge.views"), autoescape=True, trim_blocks=True
    )
    return templates.get_template("report.html").render(
        styles=[(_STATIC / name).read_text("utf-8") for name in ("base.css", "workbench.css")],
        viewer=(_STATIC / "3dmol/3Dmol-min.js").read_text("utf-8"),
        licence=(_STATIC / "3dmol/LICENSE").read_text("utf-8"),
        modules={"imports": _build_import_map()},
        resources=resources,
    )


def render_notebook_frame(review: ReviewData) -> str:
    """Render the report in an iframe, isolated from the notebook's scripts and styles."""
    page = html.escape(_render_page(_encode_resources(review, _NOTEBOOK_BYTES)[0]))
    return (
        f'<iframe srcdoc="{page}" sandbox="allow-scripts allow-downloads" title="The models" '
        'style="width: 100%; height: 56rem; border: 0"></iframe>'
    )


def _build_import_map() -> dict[str, str]:
    """Map module names to data URLs, in which relative imports would not resolve."""
    sources = {file.name: file.read_bytes() for file in sorted(_STATIC.glob("*.js"))}
    return {
        name: "data:text/javascript;base64,"
        + _encode_base64(source.replace(b'from "./', b'from "'))
        for name, source in sources.items()
    }


def _encode_resources(review: ReviewData, max_bytes: int) -> tuple[dict[str, str], int]:
    """Return the server's responses, keyed by their paths, and the number of omitted models."""
    resources = {"csv": _encode_download(export_ranking(review))}
    size = 0
    for row in review.table["rank"].to_numpy().argsort(kind="stable").tolist():
        model_resources = _encode_model_resources(review, row)
        if size and size + sum(map(len, model_resources.values())) > max_bytes:
            break
        resources |= model_resources
        size += sum(map(len, model_resources.values()))
    omitted_rows = [row for row in range(len(review.table)) if f"models/{row}" not in resources]
    resources["ranking"] = _encode_json(serialize_ranking(review, omitted_rows))
    return resources, len(omitted_rows)


def _encode_model_resources(review: ReviewData, row: int) -> dict[str, str]:
    resources = {f"models/{row}": _encode_json(serialize_model(review, row))}
    if review.table["rank"].iat[row] == 1 and (native := serialize_native(review, row)):
        resources[f"models/{row}/native"] = _encode_json(native)
    is_ensemble = len(review.ranking.models[review.get_key(row).file]) > 1
    for export_type, export in MODEL_EXPORTERS.items():
        if export_type == "annotated" and is_ensemble:
            continue  # The whole file would be embedded once per model.
        with suppress(InputError):
            resources[f"models/{row}/{export_type}"] = _encode_download(export(review, row))
    return resources


def _encode_download(download: Download) -> str:
    return _encode_json({"name": download.name, "bytes": download.content.decode("latin-1")})


def _encode_json(content: object) -> str:
    return _encode_base64(gzip.compress(json.dumps(content).encode(), compresslevel=6, mtime=0))


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
