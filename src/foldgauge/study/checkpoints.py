"""Stores each finished fold and trial, so that an interrupted or extended stage resumes.

DVC deletes a stage's outputs before it runs the stage, so checkpoints are not declared as outputs.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from foldgauge.atomic_io import write_text
from foldgauge.parallel import iterate_parallel_map, track_progress
from foldgauge.staleness import compute_fingerprint


class Checkpoints:
    """A cache of results in `directory`, keyed by job, `settings` and fingerprint.

    The fingerprint covers `module`, and the modules, libraries and files that `settings` name.

    >>> def square(number):
    ...     print("computing")
    ...     return number**2
    >>> for numbers in ([2], [2, 3]):
    ...     Checkpoints(Path("checkpoints"), "math", settings={}).map(square, numbers)
    computing
    [4]
    computing
    [4, 9]
    """

    def __init__(self, directory: Path, module: str, settings: object) -> None:
        self._directory = directory
        self._prefix = _hash_json([settings, compute_fingerprint([module], settings)])

    def map[Job](
        self,
        function: Callable[[Job], object],
        jobs: Iterable[Job],
        label: str | None = None,
        in_pairs: bool = False,
    ) -> list[Any]:
        """Return each job's result after a JSON round trip, running those without a checkpoint.

        On a Dask cluster the jobs run in parallel. Otherwise they run sequentially, since one fit
        uses every core, or with `in_pairs` in two threads.
        """
        keyed_jobs = [
            (self._directory / f"{self._prefix}-{_hash_json(job)}.json", job) for job in jobs
        ]
        results = {}
        for path, _ in keyed_jobs:
            with suppress(FileNotFoundError, ValueError):  # A corrupt checkpoint is recomputed.
                results[path] = json.loads(path.read_bytes())
        if pending := {path: job for path, job in keyed_jobs if path not in results}:
            workers = min(2, cpu_count()) if in_pairs else 1
            outputs = iterate_parallel_map(
                function, pending.values(), workers=workers, threads=in_pairs
            )
            # BLAS rounding depends on its thread count, which the map limits only in processes.
            with threadpool_limits(1, "blas") if in_pairs else nullcontext(), closing(outputs):
                progress = track_progress(outputs, label, len(pending))
                for path, output in zip(pending, progress, strict=True):
                    write_text(path, text := json.dumps(output))
                    results[path] = json.loads(text)
        return [results[path] for path, _ in keyed_jobs]

    def discard_others(self) -> None:
        """Delete the checkpoints of other settings and fingerprints."""
        for path in self._directory.glob("*.json"):
            if not path.name.startswith(self._prefix):
                path.unlink(missing_ok=True)


def _hash_json(value: object) -> str:
    def encode_object(item: object) -> object:
        if isinstance(item, np.ndarray):
            return hashlib.sha256(item.tobytes()).hexdigest()
        return vars(item)

    text = json.dumps(value, default=encode_object, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
