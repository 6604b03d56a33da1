"""The back end of `parallel` for threads and reusable processes. joblib is slow to import."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import joblib
from joblib.parallel import LokyBackend, get_active_backend

from foldgauge.process_pools import exit_with_parent

_SUBMIT_TIMEOUT_SECONDS = 1  # for a submitted task to reach the workers' queue


def map_with_joblib[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int, threads: bool
) -> Iterator[Result]:
    """Map over threads, or over reusable processes that start a new interpreter."""
    # joblib warns when a caller stops iterating, as after a client disconnects.
    warnings.filterwarnings("ignore", ".*You could benefit from adjusting the input task iterator")
    processes: dict[str, Any] = {"initializer": exit_with_parent, "initargs": (os.getpid(),)}
    if isinstance(get_active_backend()[0], LokyBackend):  # Inside a worker, it is threads.
        processes["backend"] = _AbortableLokyBackend()
    options = {"prefer": "threads"} if threads else processes
    pool = joblib.Parallel(workers, return_as="generator", **options)
    yield from pool(map(joblib.delayed(function), items))


class _AbortableLokyBackend(LokyBackend):
    """A loky backend that can be aborted at any time.

    In joblib 1.6, aborting just after `submit` kills the manager thread with a KeyError, so
    `abort_everything` first waits for the last submitted task to be dispatched.
    """

    def __init__(self) -> None:
        super().__init__()
        self._submit_lock = threading.Lock()
        self._latest_future: Future | None = None
        self._is_stopped = False

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future:
        with self._submit_lock:
            if self._is_stopped:
                return Future()
            self._latest_future = future = super().submit(func)
        if callback:
            future.add_done_callback(callback)
        return future

    def abort_everything(self, ensure_ready: bool = True) -> None:
        with self._submit_lock:
            self._is_stopped = True
        latest, deadline = self._latest_future, time.monotonic() + _SUBMIT_TIMEOUT_SECONDS
        while latest and not (latest.running() or latest.done()) and time.monotonic() < deadline:
            time.sleep(0.001)
        super().abort_everything(ensure_ready)
