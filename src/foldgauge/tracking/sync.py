"""Synchronises an MLflow experiment with a pipeline's records."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from foldgauge.atomic_io import write_text
from foldgauge.records import Record
from foldgauge.tracking.provenance import collect_provenance_tags
from foldgauge.tracking.store import Store

logger = logging.getLogger(__name__)

CURRENT_RUNS_FILTER = "tags.current = 'true'"


def sync_records(
    project_root: Path,
    pipeline: str,
    records: Sequence[Record],
    view: Mapping[str, object] | None = None,
    best_model: tuple[Record, Path] | None = None,
) -> None:
    """Log a run for each new record, and register `best_model`, a record and its model file.

    `view` is the state of the saved table, in MLflow's format. Outside `project_root`, as under
    `dvc exp run --temp`, runs are added but the `current` tags and the registry are unchanged.
    """
    store = Store(project_root)
    view = {"searchFilter": CURRENT_RUNS_FILTER, **(view or {})}
    in_project_root = Path.cwd().resolve() == project_root
    stamp_file = store.artifacts / f".{pipeline}.stamp"
    with store.lock():
        # Skip the import of MLflow, which takes longer than an up-to-date `dvc repro`.
        has_stamp = not store.server and stamp_file.exists()
        if has_stamp and stamp_file.read_text() == _hash_state(
            store, pipeline, records, best_model
        ):
            return
        from foldgauge.tracking.runs import open_experiment, sync_runs

        tags = collect_provenance_tags(project_root, pipeline)
        message = f"MLflow holds the {len(records)} runs of {store.get_experiment_name(pipeline)}"
        with store.session() as client:
            experiment_id = open_experiment(client, store, pipeline, view)
            run_ids = sync_runs(
                client, experiment_id, records, tags, store.checkout, mark_current=in_project_root
            )
            if best_model and in_project_root:
                from foldgauge.tracking.registry import ALIAS, register_model

                register_model(client, store, run_ids[best_model[0].name], *best_model)
                message += f", and the model models:/{store.model_name}@{ALIAS}"
        if in_project_root and not store.server:
            write_text(stamp_file, _hash_state(store, pipeline, records, best_model))
    logger.info(message)


def _hash_state(
    store: Store, pipeline: str, records: Sequence[Record], best_model: tuple[Record, Path] | None
) -> str:
    """Hash the records, their plots, and the path, size and mtime of the model and store files."""
    digest = hashlib.sha256(version("foldgauge").encode())
    files = [store.database, *sorted((store.artifacts / pipeline).rglob("*"))]
    if best_model:
        files.append(best_model[1])
    for file in filter(Path.is_file, files):
        status = file.stat()
        digest.update(bytes(file) + f" {status.st_size} {status.st_mtime_ns}".encode())
    for record in records:
        digest.update(record.model_dump_json().encode())
        for plot in record.plots:
            digest.update(Path(plot).read_bytes())
    return digest.hexdigest()
