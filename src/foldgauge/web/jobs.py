"""Background jobs, whose results persist across page reloads."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from fastapi import HTTPException

from foldgauge.errors import format_user_error
from foldgauge.web.limits import WebLimits

logger = logging.getLogger(__name__)

_JOB_ID_BYTES = 16
_POLL_TIMEOUT_SECONDS = 0.25  # how long a poll waits for the job to finish
# Cancelling a job terminates the worker pool, so only one job may use it at a time.
_WORKER_POOL_LOCK = threading.Lock()


@contextmanager
def acquire_workers() -> Generator[int | None]:
    """Yield a `workers` argument: None (all cores) if the pool is free, and otherwise 1."""
    if not _WORKER_POOL_LOCK.acquire(blocking=False):
        yield 1
        return
    try:
        yield None
    finally:
        _WORKER_POOL_LOCK.release()


class ProgressReporter(Protocol):
    """A progress callback, which raises once its job is cancelled."""

    def __call__(self, text: str, completed: int = 0, total: int = 0) -> None:
        """Report that `completed` of `total` units of the step `text` are finished."""


def ignore_progress(text: str, completed: int = 0, total: int = 0) -> None:
    """Discard a progress report."""


type Task = Callable[[Any, ProgressReporter], object]
"""Computes a job's next result from its latest one, which is None at first."""


class Upload(Protocol):
    """A job's input."""

    @property
    def size(self) -> int:
        """The size in bytes."""

    def close(self) -> None:
        """Release the upload's storage."""


class _CancelledError(BaseException):
    """A BaseException, so that per-file `except Exception` handlers don't catch it."""


@dataclass
class _TaskState:
    option: str | None
    progress: dict[str, object] = field(default_factory=lambda: {"text": "Reading"})
    finished: threading.Event = field(default_factory=threading.Event)

    def report_progress(self, text: str, completed: int = 0, total: int = 0) -> None:
        if self.finished.is_set():
            raise _CancelledError
        text = f"{text}: {completed:,} of {total:,}" if total else text
        self.progress = {"text": text, "completed": completed, "total": total}


class Job:
    """An upload and its latest result, which is kept if a later task fails or is cancelled."""

    def __init__(self, upload: Upload) -> None:
        self.upload = upload
        self.id = secrets.token_urlsafe(_JOB_ID_BYTES)
        self.last_used = time.monotonic()
        self.latest: tuple[int, object] = 0, None
        """The result's version and value."""
        self._tasks: list[_TaskState] = []
        self._errors: list[str] = []  # since the job was last idle
        self._lock = threading.Lock()

    @property
    def is_running(self) -> bool:
        """Whether a task is in progress."""
        return bool(self._list_unfinished())

    def add_task(self, task: Task, option: str | None = None) -> None:
        """Queue `task` to run in a thread, and cancel earlier tasks that set the same `option`."""
        with self._lock:
            if not self.is_running:
                self._errors = []
            superseded = [state for state in self._tasks if option and state.option == option]
            predecessors, state = self._list_unfinished(), _TaskState(option)
            self._tasks = [*predecessors, state]
            for earlier in superseded:
                earlier.finished.set()
            arguments = [task, state, predecessors]
            threading.Thread(target=self._execute_task, args=arguments, daemon=True).start()

    def cancel_tasks(self) -> None:
        """Drop the queued tasks, and make the running one stop at its next progress report."""
        with self._lock:
            for state in reversed(self._tasks):
                state.finished.set()

    def poll_state(self) -> dict[str, object]:
        """Wait briefly for the running task, and return the progress, error and result version."""
        if unfinished := self._list_unfinished():
            unfinished[0].finished.wait(_POLL_TIMEOUT_SECONDS)
        with self._lock:
            return {
                "progress": next((state.progress for state in self._list_unfinished()), None),
                "error": "; ".join(self._errors) or None,
                "version": self.latest[0],
            }

    def _list_unfinished(self) -> list[_TaskState]:
        return [state for state in self._tasks if not state.finished.is_set()]

    def _execute_task(self, task: Task, state: _TaskState, predecessors: list[_TaskState]) -> None:
        for predecessor in predecessors:
            predecessor.finished.wait()
        result, failure = None, None
        try:
            state.report_progress("Reading")
            result = task(self.latest[1], state.report_progress)
        except _CancelledError:
            return
        except Exception as error:  # noqa: BLE001 (reported through the job's state)
            failure = error
        with self._lock:
            if state.finished.is_set():  # Cancelled: discard the result or error.
                return
            if failure is not None:
                self._errors.append(_format_job_error(failure))
            elif result is not self.latest[1]:
                self.latest = self.latest[0] + 1, result
            self.last_used = time.monotonic()
            state.finished.set()


def _format_job_error(error: Exception) -> str:
    if message := format_user_error(error):
        return message.encode(errors="replace").decode()
    logger.error("A job failed", exc_info=error)
    return "The job failed with an internal error; see the server's log"


class JobStore:
    """The page's jobs, bounded in age, number and total size."""

    def __init__(self, limits: WebLimits) -> None:
        self.limits = limits
        self._jobs: dict[str, Job] = {}
        self._lock = threading.RLock()

    def add_job(self, upload: Upload, task: Task, option: str | None = None) -> Job:
        """Start a job, or raise HTTP 429 if `max_jobs` are running."""
        with self._lock:
            running_count = sum(job.is_running for job in self._jobs.values())
            if running_count >= self.limits.max_jobs:
                upload.close()
                raise HTTPException(429, f"{running_count} jobs are running; try again shortly")
            job = Job(upload)
            self._jobs[job.id] = job
            job.add_task(task, option)
            self.evict_expired()
        return job

    def get_job(self, job_id: str) -> Job:
        """Return a job and mark it as used, or raise HTTP 404."""
        if (job := self._jobs.get(job_id)) is None:
            raise HTTPException(404, "This result has expired or was deleted; send the files again")
        job.last_used = time.monotonic()
        return job

    def delete_job(self, job_id: str) -> None:
        """Cancel a job and close its upload, if it exists."""
        with self._lock:
            if job := self._jobs.pop(job_id, None):
                job.cancel_tasks()
                job.upload.close()

    def evict_expired(self) -> None:
        """Delete expired jobs, and the least recently used while over capacity."""
        with self._lock:
            for job in sorted(self._jobs.values(), key=lambda job: job.last_used):
                size = sum(other.upload.size for other in self._jobs.values())
                is_full = len(self._jobs) > self.limits.max_jobs or size > self.limits.max_job_bytes
                is_expired = time.monotonic() - job.last_used > 3600 * self.limits.job_hours
                if (is_full or is_expired) and not job.is_running:
                    self.delete_job(job.id)

    def close(self) -> None:
        """Delete all jobs."""
        for job_id in list(self._jobs):
            self.delete_job(job_id)
