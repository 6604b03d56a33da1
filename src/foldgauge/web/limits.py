"""Request limits, and the middleware that enforces them."""

from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldgauge.errors import LimitExceededError
from foldgauge.structures.sources import Limits

_STRUCTURE_LIMITS = Limits(
    files=20_000, total_bytes=2 * 10**9, file_bytes=10**8, model_atoms=200_000
)


@dataclass(frozen=True)
class WebLimits:
    """The server's limits. For scale, a CASP target has about 500 models and 300 MB unpacked."""

    upload_bytes: int = 500 * 10**6
    json_bytes: int = 10 * 10**6
    table_bytes: int = 100 * 10**6
    table_rows: int = 500_000
    models: int = 20_000
    max_concurrent_requests: int = 32  # fewer than the server's 40 threads, so pages still load
    job_hours: float = 12  # since the last access
    max_jobs: int = 32
    max_job_bytes: int = 5 * 10**9  # two uploads of the maximum size
    structures: Limits = _STRUCTURE_LIMITS

    def check_model_count(self, count: int) -> None:
        """Raise LimitExceededError if `count` exceeds `models`."""
        if count > self.models:
            raise LimitExceededError(f"over the limit of {self.models:,} models")


class RequestLimitMiddleware:
    """Rejects oversized POST bodies (413) and excess concurrent requests (429)."""

    def __init__(self, app: ASGIApp, limits: WebLimits) -> None:
        self.app, self.limits, self.active_count = app, limits, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Check the limits, and then pass the request on."""
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        has_files = headers.get("content-type", "").startswith("multipart/")
        max_bytes = self.limits.upload_bytes if has_files else self.limits.json_bytes
        size_message = f"The upload is over the limit of {max_bytes / 1e6:g} MB"
        if int(headers.get("content-length", 0)) > max_bytes:
            return await JSONResponse({"detail": size_message}, 413)(scope, receive, send)
        if self.active_count >= self.limits.max_concurrent_requests:
            busy = {"detail": f"{self.active_count} jobs are running; try again shortly"}
            return await JSONResponse(busy, 429, {"Retry-After": "1"})(scope, receive, send)
        received_bytes = 0

        async def receive_with_limit() -> Message:
            """Count the bytes, since a chunked upload has no Content-Length."""
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > max_bytes:
                raise HTTPException(413, size_message)
            return message

        self.active_count += 1
        try:
            await self.app(scope, receive_with_limit, send)
        finally:
            self.active_count -= 1
