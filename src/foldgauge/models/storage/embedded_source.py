"""Embeds the source of a user's estimator in its model file, and imports it from there."""

import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from pathlib import Path
from types import ModuleType

from foldgauge.import_graph import find_source_files

_IMPORT_LOCK = threading.RLock()  # sys.modules and sys.path are shared by all threads


def collect_sources(modules: Iterable[str]) -> dict[str, bytes]:
    """Return the source of `modules` and of the user modules that they import, by relative path."""
    sources: dict[str, bytes] = {}
    for module, file in find_source_files(modules).items():
        parts = module.split(".")
        if parts[0] != "foldgauge":
            for depth in range(1, len(parts)):  # A package need not have an __init__.py.
                sources.setdefault("/".join([*parts[:depth], "__init__.py"]), b"")
            suffix = "/__init__.py" if file.name == "__init__.py" else ".py"
            sources["/".join(parts) + suffix] = file.read_bytes()
    return dict(sorted(sources.items()))


@contextmanager
def extend_import_path(directory: Path | None) -> Iterator[None]:
    """Append `directory` to `sys.path` for the duration of the block."""
    if directory is None:
        yield
        return
    with _IMPORT_LOCK:
        sys.path.append(str(directory))
        try:
            yield
        finally:
            del sys.path[-1 - sys.path[::-1].index(str(directory))]


class EmbeddedSource(SourceLoader):
    """A context manager in which `sources` shadow other modules of the same names.

    A model thus keeps the code that trained it, even if the file is edited or another study has one
    of that name. Each module's `__file__` is under `directory`, so it finds data files there.
    """

    def __init__(self, sources: Mapping[str, bytes], directory: Path) -> None:
        self.sources = dict(sources)
        self._contents = {str(directory / path): text for path, text in sources.items()}
        self._files = {_to_module_name(path): str(directory / path) for path in sources}
        self._modules: dict[str, ModuleType] = {}
        self._shadowed_modules: dict[str, ModuleType] = {}

    def __enter__(self) -> None:
        _IMPORT_LOCK.acquire()
        self._shadowed_modules = self._swap_modules(self._modules)
        sys.meta_path.insert(0, self)

    def __exit__(self, *error: object) -> None:
        sys.meta_path.remove(self)
        self._modules = self._swap_modules(self._shadowed_modules)
        _IMPORT_LOCK.release()

    def _swap_modules(self, modules: Mapping[str, ModuleType]) -> dict[str, ModuleType]:
        removed = {name: sys.modules.pop(name) for name in self._files if name in sys.modules}
        sys.modules.update(modules)
        return removed

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Return the spec of an embedded module, as a meta path finder."""
        return spec_from_loader(name, self) if name in self._files else None

    def get_filename(self, name: str) -> str:
        """Return the `__file__` of an embedded module."""
        return self._files[name]

    def get_data(self, path: str) -> bytes:
        """Return the source of the embedded module at `path`."""
        return self._contents[path]


def _to_module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
