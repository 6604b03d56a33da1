"""The last stage of the optimizers and scorer pipelines."""

from pathlib import Path

from foldgauge.records import Record
from foldgauge.staleness import get_project_root
from foldgauge.tracking.sync import sync_records


def main(pipeline: str, *record_files: str) -> None:
    """Synchronise the pipeline's MLflow experiment with `record_files`."""
    records = [Record.read(Path(file)) for file in record_files]
    # MLflow shows only the selected metrics. Interval bounds are omitted to save space.
    metrics = dict.fromkeys(name for record in records for name in record.metrics)
    columns = [f"metrics.`{name}`" for name in metrics if not name.endswith(("_low", "_high"))]
    sync_records(get_project_root(), pipeline, records, {"selectedColumns": columns})
