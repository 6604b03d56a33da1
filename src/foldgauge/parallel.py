"""Parallel map over local processes, threads or a Dask cluster."""

import logging
import os
import pickle
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import ThreadpoolController

from foldgauge.errors import InputError, WorkerError

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SECONDS = 10
_LOG_INTERVAL_SECONDS = 60
_MAX_PENDING_TASKS = 256  # submitted to a cluster before the oldest result is awaited
_cluster: ContextVar[Client | None] = ContextVar("cluster", default=None)


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    threads: bool = False,
    label: str | None = None,
) -> list[Result]:
    """Apply `function` to every item, and return the results in the items' order.

    Inside `on_cluster` the cluster does the work. Otherwise `workers` local processes do, by
    default one for each core that this process may use; `LOKY_MAX_CPU_COUNT` lowers that.
    `threads` suits code that releases the GIL. Threads share memory, so they are always local.
    With a `label`, a long run shows a progress bar on standard error.
    """
    items = list(items)
    workers = max(1, min(workers or count_cores(), len(items)))
    results = iterate_parallel_map(
        function, items, workers=workers, threads=threads, max_pending=len(items)
    )
    return list(track_progress(results, label, len(items)))


def iterate_parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    threads: bool = False,
    max_pending: int = _MAX_PENDING_TASKS,
    inherited: Sequence[object] | None = None,
) -> Generator[Result]:
    """Run `parallel_map` lazily, for more items than fit in memory.

    A caller that stops early must close the generator, which cancels the remaining tasks.
    With `inherited`, workers are forked if `can_fork`, and receive those objects without pickling.
    """
    workers = workers or count_cores()
    if not threads:
        function = partial(_call_with_one_blas_thread, function)
    if not threads and (client := _cluster.get()):
        yield from _map_on_cluster(client, function, items, max_pending)
    elif workers == 1:
        yield from map(function, items)
    else:
        try:
            if inherited is not None and not threads and can_fork():
                from foldgauge.process_pools import map_with_fork

                yield from map_with_fork(function, items, workers, inherited)
            else:
                from foldgauge.joblib_pool import map_with_joblib

                yield from map_with_joblib(function, items, workers, threads)
        except BrokenExecutor:
            raise WorkerError(
                "A worker process died, perhaps for lack of memory; LOKY_MAX_CPU_COUNT=1 uses less"
            ) from None


def can_fork() -> bool:
    """Return whether workers may be forked: on Linux, with one thread, and outside any worker."""
    multiprocessing = sys.modules.get("multiprocessing")  # Every worker has imported it.
    is_worker = multiprocessing and multiprocessing.parent_process()
    has_threads = threading.active_count() > 1 or "jax" in sys.modules
    return sys.platform == "linux" and not (has_threads or is_worker or _cluster.get())


def track_progress[Item](
    items: Iterable[Item], label: str | None, total: int | None = None
) -> Iterable[Item]:
    """Show a progress bar on a terminal after two seconds; elsewhere log a line each minute."""
    if label is None:
        return items
    if not (sys.stderr and sys.stderr.isatty()):
        return _log_progress(items, label, total)
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # Its monitor thread would prevent forking.
    return tqdm(items, label, total, delay=2, mininterval=0.2, miniters=1, leave=False)


def _log_progress[Item](items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    deadline = time.monotonic() + _LOG_INTERVAL_SECONDS
    for count, item in enumerate(items, start=1):
        yield item
        if time.monotonic() > deadline:
            logger.info("%s: %d%s completed", label, count, f" of {total}" if total else "")
            deadline = time.monotonic() + _LOG_INTERVAL_SECONDS


def count_cores() -> int:
    """Return the number of cores that this process may use, at most `LOKY_MAX_CPU_COUNT`."""
    count = os.process_cpu_count() or 1
    if (limit := os.environ.get("LOKY_MAX_CPU_COUNT", "")).isdecimal():
        count = max(1, min(count, int(limit)))
    if count == 1 or not _has_cpu_quota():
        return count
    import joblib  # slow to import

    return int(joblib.cpu_count())


def _has_cpu_quota() -> bool:
    """Return whether a container limits the CPU time, by cgroups version 2 or 1."""
    for name in ("cpu.max", "cpu/cpu.cfs_quota_us"):
        with suppress(OSError):
            return not Path("/sys/fs/cgroup", name).read_text().startswith(("max", "-1"))
    return False


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Run this block's parallel work on a Dask cluster, with the same results.

    Parameters
    ----------
    address
        The scheduler's address, such as tcp://HOST:8786. None keeps the work on this machine.

    Raises
    ------
    InputError
        If `address` is malformed, or Dask is not installed.
    WorkerError
        If the scheduler is unreachable, or a worker fails.

    Examples
    --------
    >>> with on_cluster(None):
    ...     parallel_map(abs, [-1, -2], workers=1)
    [1, 2]
    """
    if not address:
        yield
        return
    with _connect_client(address) as client:
        if not client.nthreads():
            logger.warning("Waiting for a worker to join %s", address)
        token = _cluster.set(client)
        try:
            yield
        finally:
            _cluster.reset(token)


def _call_with_one_blas_thread[Item, Result](
    function: Callable[[Item], Result], item: Item
) -> Result:
    """Limit BLAS to one thread, since its rounding depends on the thread count."""
    with _get_threadpool_controller(len(sys.modules)).limit(limits=1, user_api="blas"):
        return function(item)


@lru_cache(1)
def _get_threadpool_controller(_module_count: int) -> ThreadpoolController:
    """Scan for thread pools, which takes milliseconds, only after a new import."""
    return ThreadpoolController()


def _connect_client(address: str) -> Client:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A Dask address needs Dask: pip install 'dask[distributed]'") from None
    # Dask logs a lost connection as tracebacks; `_map_on_cluster` reports it in one line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError:
        raise WorkerError(f"No Dask scheduler answers at {address}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{address} is not an address like tcp://HOST:8786: {error}") from None


def _map_on_cluster[Item, Result](
    client: Client, function: Callable[[Item], Result], items: Iterable[Item], max_pending: int
) -> Iterator[Result]:
    from cloudpickle import dumps
    from distributed import KilledWorker

    # Each task carries its inputs, so the scheduler can rerun a lost worker's tasks; scattered
    # data would be lost with it. Pickling stops Dask from interpreting tuples as tasks.
    task = _create_versioned_task(dumps(function))
    pending: deque[Any] = deque()
    try:
        for item in items:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                pending.append(client.submit(task, dumps(item), pure=False))
            if len(pending) > max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except ImportError as error:
        raise WorkerError(f"A Dask worker can't run this: {error}") from None
    except KilledWorker:
        raise WorkerError("Several Dask workers died on one task; they may lack memory") from None
    except CancelledError:
        raise WorkerError("The Dask scheduler disconnected, or cancelled the tasks") from None


def _create_versioned_task(function: bytes) -> Callable[[bytes], Any]:
    """Wrap `function` in a closure, which is pickled by value and so runs without foldgauge."""

    def get_installed_version() -> str:
        from importlib.metadata import distributions

        return next(
            (distribution.version for distribution in distributions(name="foldgauge")), "none"
        )

    required_version = get_installed_version()

    def run_foldgauge_task(item: bytes) -> Any:  # Dask's dashboard shows this name.
        # Pickles refer to code by name. Workers may join at any time, so every task checks.
        if get_installed_version() != required_version:
            raise ImportError(
                f"it needs foldgauge {required_version}, but has {get_installed_version()}"
            )
        return pickle.loads(function)(pickle.loads(item))

    return run_foldgauge_task
