"""Upgrades a study's pipeline definitions, models and MLflow store."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from foldgauge.atomic_io import write_bytes
from foldgauge.errors import InputError
from foldgauge.migrations.definitions import plan_definitions
from foldgauge.models.storage import save_model
from foldgauge.models.storage.embedded_source import extend_import_path
from foldgauge.study.layout import FORMAT1_MODEL_FILE, MODEL_FILE, Study
from foldgauge.study.predict import load_entry_model
from foldgauge.study.stages.track import upgrade_store
from foldgauge.study.trust import mark_trusted

logger = logging.getLogger(__name__)


def upgrade_study(directory: Path, trust: bool = False) -> list[str]:
    """Upgrade the study that contains `directory`, and return one message for each change.

    An exception rolls back every step. If the process is killed, each step is atomic, the models
    predict as before, and the next call completes the upgrade. Only with `trust` does a model of
    format 1 execute its pickle, which a default estimator does not need.
    """
    study = Study.find(directory)
    plan = plan_definitions(study.root)
    messages = plan.notes.copy()
    with ExitStack() as rollback:
        model_count = 0
        for path in _migrate_models(study, trust):
            rollback.callback(path.unlink)
            model_count += 1
        for path, content in plan.files.items():
            previous_content = path.read_bytes() if path.exists() else None
            write_bytes(path, content)
            rollback.callback(_restore_file, path, previous_content)
        store_changed = upgrade_store(study.root)  # last, because it cannot be rolled back
        rollback.pop_all()
    if model_count:
        messages.append(
            f"Stored {model_count} models in the current format, with equal predictions."
        )
    if store_changed:
        messages.append("Updated the MLflow store; it has the same runs.")
    return messages


def _migrate_models(study: Study, trust: bool) -> Iterator[Path]:
    """Write a model.zip beside each model of format 1, and yield its path.

    Format 2 loads as it is, and rewriting it would invalidate dvc.lock. A model that cannot be
    loaded is logged and left for the next `dvc repro` to train.
    """
    rows = study.params.models.iterate_rows()
    for group, entry in dict.fromkeys((row.group, row.entry) for row in rows):
        if (old_path := study.get_model_path(group, entry)).name != FORMAT1_MODEL_FILE:
            continue
        try:
            model = load_entry_model(study, group, entry, trust)
        except InputError as error:
            logger.warning("%s", error)
            continue
        with extend_import_path(study.root.resolve()):
            save_model(model, old_path.with_name(MODEL_FILE))
        if trust:
            mark_trusted(study.root, old_path.with_name(MODEL_FILE))
        yield old_path.with_name(MODEL_FILE)


def _restore_file(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink()
    else:
        write_bytes(path, content)
