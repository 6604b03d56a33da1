"""Creates the FastAPI application."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from foldgauge.errors import InputError
from foldgauge.web import api, job_routes, pages
from foldgauge.web.cross_site import CrossSiteMiddleware
from foldgauge.web.features import NoStudyError, open_study
from foldgauge.web.jobs import JobStore
from foldgauge.web.limits import RequestLimitMiddleware, WebLimits
from foldgauge.web.uploads import remove_orphaned_uploads

_EVICTION_INTERVAL_SECONDS = 60


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add an example row with the study's features, which /docs pre-fills."""
        schema = super().openapi()
        with suppress(InputError):
            row = open_study(self.state.root, self.state.trust).example
            schema["components"]["schemas"]["PredictionRequest"]["examples"] = [{"rows": [row]}]
        return schema


def create_app(
    root: Path | None, limits: WebLimits | None = None, *, trust: bool = False
) -> FastAPI:
    """Serve the study in `root`, if any. `trust` allows code stored in another user's study."""
    app = _App(
        title="foldgauge",
        summary="How far is a predicted protein structure from the native one?",
        version=version("foldgauge"),
        docs_url=None,  # FastAPI's own pages load their scripts from the internet.
        redoc_url=None,
        lifespan=_manage_jobs,
    )
    app.state.root, app.state.limits = root, limits or WebLimits()
    app.state.trust = trust
    app.state.jobs = JobStore(app.state.limits)
    app.include_router(api.router)
    app.include_router(job_routes.router)
    app.include_router(pages.router)
    app.add_api_route("/docs", _render_api_docs, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("foldgauge.web", "static")]))
    app.mount("/views", StaticFiles(packages=[("foldgauge.views", "static")]))
    app.mount("/swagger", StaticFiles(packages=[("flask_swagger_ui", "dist")]))
    app.add_exception_handler(InputError, _handle_input_error)
    app.add_exception_handler(RequestValidationError, _handle_input_error)
    app.add_middleware(RequestLimitMiddleware, limits=app.state.limits)
    app.add_middleware(CrossSiteMiddleware)
    # Prevents DNS rebinding, by which another site could read the study.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    return app


@asynccontextmanager
async def _manage_jobs(app: FastAPI) -> AsyncGenerator[None]:
    async def evict_periodically() -> None:
        while True:
            await asyncio.sleep(_EVICTION_INTERVAL_SECONDS)
            await run_in_threadpool(app.state.jobs.evict_expired)

    remove_orphaned_uploads()
    eviction_task = asyncio.create_task(evict_periodically())
    try:
        yield
    finally:
        eviction_task.cancel()
        app.state.jobs.close()


def _render_api_docs() -> Response:
    return get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="foldgauge API",
        swagger_js_url="/swagger/swagger-ui-bundle.js",
        swagger_css_url="/swagger/swagger-ui.css",
        swagger_favicon_url="/static/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )


def _handle_input_error(request: Request, error: Exception) -> Response:
    detail = str(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        detail = f"{'.'.join(map(str, first['loc'][1:])) or 'The request'}: {first['msg']}"
    printable = detail.encode(errors="replace").decode()
    return JSONResponse({"detail": printable}, 409 if isinstance(error, NoStudyError) else 422)
