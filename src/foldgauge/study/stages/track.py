"""Synchronises the study's records with MLflow, and registers the default model."""

from pathlib import Path

from foldgauge.errors import InputError
from foldgauge.evaluation.metrics import PRIMARY_METRICS
from foldgauge.records import Record
from foldgauge.staleness import get_project_root
from foldgauge.study.layout import Study
from foldgauge.study.trust import is_trusted
from foldgauge.tracking.store import Store
from foldgauge.tracking.sync import CURRENT_RUNS_FILTER, sync_records

_NOMINAL_METRICS = ("log_loss", "auc", "accuracy")


def main() -> None:
    """Log the new records, and update the `current` tags and the `best` alias."""
    study = Study()
    sync_records(
        get_project_root(),
        "study",
        study.read_records(),
        _build_view(_NOMINAL_METRICS if study.schema.is_nominal else PRIMARY_METRICS),
        _find_best_model(study),
    )


def upgrade_store(root: Path) -> bool:
    """Migrate the study's local MLflow store, and return whether the `best` model changed.

    No run is added. The best model is registered in the current format, which repairs a bad copy.
    """
    study, store = Study(root), Store(root.resolve(), local=True)
    if not store.database.exists():
        return False
    from foldgauge.tracking.registry import register_model
    from foldgauge.tracking.runs import find_run_id

    with store.lock(), store.session() as client:
        is_trained = any(
            study.get_record_path(row).exists() for row in study.params.models.iterate_rows()
        )
        best = _find_best_model(study) if is_trained else None
        if best is None or not _can_load_model(root, best[1]):
            return False  # The next `dvc repro` trains and registers one.
        run_id = find_run_id(client, "study", best[0])
        return run_id is not None and register_model(client, store, run_id, *best)


def _build_view(metrics: tuple[str, ...]) -> dict[str, object]:
    """Return the state of MLflow's table of models, in ascending order of the first metric."""
    columns = [f"metrics.`{name}`" for name in metrics]
    return {
        "searchFilter": f"{CURRENT_RUNS_FILTER} and tags.kind = 'model'",
        "orderByKey": columns[0],
        "orderByAsc": True,
        "selectedColumns": [*columns, "params.`data.source`"],
    }


def _can_load_model(root: Path, model_file: Path) -> bool:
    from foldgauge.models.storage import load_model

    try:
        load_model(model_file, trust=is_trusted(root, model_file))
    except InputError, FileNotFoundError:
        return False
    return True


def _find_best_model(study: Study) -> tuple[Record, Path] | None:
    row = study.find_best_row()
    return (
        (study.read_record(study.get_record_path(row)), study.get_model_path(row.group, row.entry))
        if row
        else None
    )
