"""Dependencies and responses that the page's routes and the API share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Form, Request, Response

from foldgauge.views.downloads import Download
from foldgauge.web.features import ServedStudy, open_study
from foldgauge.web.limits import WebLimits
from foldgauge.web.schemas import MODEL_HELP

# An empty field means the default. /docs would otherwise fill in "string".
ModelName = Annotated[str | None, Form(description=MODEL_HELP, examples=[""])]


def _get_limits(request: Request) -> WebLimits:
    return request.app.state.limits


def _get_root(request: Request) -> Path | None:
    return request.app.state.root


LimitsDep = Annotated[WebLimits, Depends(_get_limits)]
StudyRootDep = Annotated[Path | None, Depends(_get_root)]


def get_study(request: Request) -> ServedStudy:
    """Return the application's study, or raise NoStudyError."""
    return open_study(request.app.state.root, request.app.state.trust)


StudyDep = Annotated[ServedStudy, Depends(get_study)]


class PipelineName(StrEnum):
    """A pipeline that has a report."""

    STUDY = "study"
    OPTIMIZERS = "optimizers"
    SCORER = "scorer"

    @property
    def command(self) -> str:
        """The command that runs the pipeline."""
        return "./run dvc repro" + ("" if self == "study" else f" pipelines/{self}/dvc.yaml")

    def find_report(self, root: Path | None) -> Path | None:
        """Return the path of the pipeline's report, or None if it doesn't exist."""
        page = root and root / "reports" / ("" if self == "study" else self) / "index.html"
        return page if page and page.is_file() else None


def create_attachment(download: Download, headers: dict[str, str] | None = None) -> Response:
    """Return a response that the browser saves as a file."""
    name = quote(download.name, safe="", errors="replace")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}", **(headers or {})}
    media_types = {".csv": "text/csv", ".zip": "application/zip"}
    return Response(
        download.content, 200, headers, media_types.get(download.name[-4:], "text/plain")
    )
