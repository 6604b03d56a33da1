"""Compiles functions with Numba, and caches them on disk until their source changes."""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.cpython import hashing  # noqa: F401 (defines the symbols of string hashes)

from foldgauge.import_graph import ImportGraph
from foldgauge.staleness import compute_fingerprint, hash_file, hash_fingerprint

_GRAPH = ImportGraph()
_hash_file_once = cache(hash_file)


class _SelfRepairingCache(FunctionCache):
    """Treats a corrupt index or data file as a cache miss."""

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            # The base method first imports all of the compiler and scipy.linalg, for 0.3 s.
            # Cached code needs only the runtime.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # noqa: BLE001 (unpickling corrupt data can raise any exception)
            self.flush()
            return None


def compile_kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Return `numba.njit(cache=True, **options)`, with a cache that tracks imported source.

    Numba checks only the kernel's own file, although it inlines functions and constants from
    other files. It names cache files by `__qualname__`, so a checksum is appended to that.
    """

    def decorate_function(function: Function) -> Function:
        function.__qualname__ += f"_{_compute_source_checksum(function.__module__)}"
        dispatcher = njit(**options)(function)
        dispatcher._cache = _SelfRepairingCache(function)
        return cast(Function, dispatcher)

    return decorate_function


@cache
def _compute_source_checksum(module: str) -> str:
    fingerprint = compute_fingerprint(
        [module], is_kernel=True, graph=_GRAPH, hash_function=_hash_file_once
    )
    return hash_fingerprint(fingerprint)[:8]
