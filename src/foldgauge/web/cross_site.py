"""Rejects requests that another site's page makes the user's browser send."""

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def is_cross_site(headers: Headers) -> bool:
    """Return whether a browser declares another origin. Other clients send neither header."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


class CrossSiteMiddleware:
    """Responds with 403, before reading the body. Other sites may still link to the pages."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Check the request's origin, and then pass it on."""
        handler = self.app
        if scope["type"] == "http" and is_cross_site(Headers(scope=scope)):
            is_link = scope["method"] in ("GET", "HEAD") and not scope["path"].startswith("/page/")
            if not is_link:
                handler = JSONResponse({"detail": "Requests from other sites are refused"}, 403)
        await handler(scope, receive, send)
