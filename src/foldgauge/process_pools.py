"""The back end of `parallel` for forked processes, and the termination of orphaned workers."""

import io
import multiprocessing
import os
import pickle
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from typing import Any

_PARENT_POLL_SECONDS = 0.5
_PENDING_TASKS_PER_WORKER = 8

_inherited_objects: dict[int, object] = {}
"""In a forked worker, the parent's objects that tasks refer to by ID."""


def map_with_fork[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    inherited: Sequence[object],
) -> Iterator[Result]:
    """Map over forked processes, which start without imports, and share `inherited` unpickled."""
    objects = {id(value): value for value in (function, *inherited)}
    context = multiprocessing.get_context("fork")
    executor = ProcessPoolExecutor(workers, context, _initialize_fork, (os.getpid(), objects))
    pending: deque[Future[Result]] = deque()
    try:
        with warnings.catch_warnings():  # The native threads of BLAS and Arrow handle a fork.
            warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
            executor.submit(int)  # forks all workers
        for item in items:
            pickler = _ReferencePickler(message := io.BytesIO(), objects)
            pickler.dump((function, item))
            pending.append(executor.submit(_run_forked_task, message.getvalue()))
            if len(pending) > workers * _PENDING_TASKS_PER_WORKER or pending[0].done():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BaseException:
        for process in list((executor._processes or {}).values()):
            process.kill()
        raise
    finally:
        executor.shutdown()


class _ReferencePickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, objects: dict[int, object]) -> None:
        super().__init__(file)
        self.objects = objects

    def persistent_id(self, obj: object) -> int | None:
        return id(obj) if id(obj) in self.objects else None


class _ReferenceUnpickler(pickle.Unpickler):
    def persistent_load(self, pid: int) -> object:
        return _inherited_objects[pid]


def _initialize_fork(parent: int, objects: dict[int, object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    _inherited_objects.update(objects)
    exit_with_parent(parent)


def _run_forked_task(message: bytes) -> Any:
    function, item = _ReferenceUnpickler(io.BytesIO(message)).load()
    return function(item)


def exit_with_parent(parent: int) -> None:
    """Exit this worker when the process `parent` exits, even after SIGKILL."""

    def poll_parent() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_POLL_SECONDS)
        terminate_children()
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()


def terminate_children() -> None:
    """Terminate all descendants of this process, such as pw.x."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.terminate()
