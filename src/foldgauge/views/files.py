"""Caches model files in memory, so that they can be rescored and displayed."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from foldgauge.scoring.rank import Ranking, score_files
from foldgauge.structures.batch import format_failure
from foldgauge.structures.io.atom_table import LazyModel
from foldgauge.structures.read import InputEntry
from foldgauge.structures.sources import InputProblem, Limits
from foldgauge.structures.structure import Structure

type ProgressCallback = Callable[[int], None]
"""Receives the number of completed models, and may raise to cancel."""


class ModelKey(NamedTuple):
    """A model's file name, and its number in that file."""

    file: str
    model: int


class _CachedFile(NamedTuple):
    entry: InputEntry
    """Its content is zstd-compressed if it is bytes."""
    size: int


class ModelFiles:
    """A compressed cache of `entries`, whose names must be unique."""

    def __init__(
        self,
        entries: Iterable[InputEntry | InputProblem],
        limits: Limits,
        progress_callback: ProgressCallback | None = None,
    ) -> None:
        self.limits = limits
        self.problems: list[InputProblem] = []
        self.count = 0
        self._files: dict[str, _CachedFile] = {}
        self._last_parsed: tuple[str, Sequence[LazyModel | Structure]] | None = None
        for entry in entries:
            if isinstance(entry, InputProblem):
                self.problems.append(entry)
            else:
                self._add_entry(entry)
            if progress_callback:
                progress_callback(self.count)

    @property
    def size(self) -> int:
        """The total uncompressed size in bytes."""
        return sum(cached.size for cached in self._files.values())

    def read_content(self, file: str) -> bytes | None:
        """Return a file's decompressed content, or None for an in-memory structure."""
        entry, size = self._files[file]
        if not isinstance(entry.content, bytes):
            return None
        return pa.decompress(entry.content, size, "zstd", asbytes=True)

    def load_model(self, key: ModelKey) -> LazyModel | Structure:
        """Return a model with all of its atoms, including ligands."""
        latest = self._last_parsed  # Another thread may replace it.
        if not latest or latest[0] != key.file:
            models = self._unpack_entry(key.file).load_models(self.limits)
            self._last_parsed = latest = key.file, models
        return latest[1][key.model - 1]

    def create_entry(self, key: ModelKey) -> InputEntry:
        """Return an unparsed entry with only this model, for a worker process."""
        return self._files[key.file].entry._replace(content=[self.load_model(key)])

    def load_structure(self, key: ModelKey) -> Structure:
        """Return the protein of a model."""
        return self._files[key.file].entry.extract_structure(self.load_model(key), self.limits)

    def score_models(self, **options: Any) -> Ranking:
        """Score all models, with the `options` of `score_files`."""
        ranking = score_files(map(self._unpack_entry, self._files), limits=self.limits, **options)
        return Ranking(ranking.rows, self.problems + ranking.problems, ranking.models)

    def _unpack_entry(self, file: str) -> InputEntry:
        entry = self._files[file].entry
        return entry._replace(content=self.read_content(file) or entry.content)

    def _add_entry(self, entry: InputEntry) -> None:
        name = entry.name
        try:
            models = entry.load_models(self.limits)
        except Exception as error:  # noqa: BLE001 (one invalid file must not stop the others)
            self.problems.append(InputProblem(name, format_failure(error)))
            return
        size = 0
        if isinstance(entry.content, bytes):
            size = len(entry.content)
            entry = entry._replace(content=pa.compress(entry.content, "zstd", asbytes=True))
        self._files[name] = _CachedFile(entry, size)
        self._last_parsed = name, models
        self.count += len(models)
