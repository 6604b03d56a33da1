"""The paths and records of a study on disk."""

import json
import logging
import shutil
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from foldgauge.atomic_io import write_text
from foldgauge.errors import FileFormatError, InputError
from foldgauge.evaluation.selection import select_default_row
from foldgauge.pipeline.params import load_params
from foldgauge.records import Record
from foldgauge.study.params import TASKS, LeaderboardRow, SplitProtocol, StudyParams
from foldgauge.study.schema import Schema
from foldgauge.study.sources import STRUCTURES_MARKER

MODEL_FILE, FORMAT1_MODEL_FILE = "model.zip", "model.pkl.zst"
LABEL_COLUMNS = (
    "file",
    "model",
    "target",
    "homology_group",
    "RMSD",
    "scorer_rmsd",
    "related_to_train",
)
"""The columns of a table of described decoys that are not features."""
_CLUSTER_DRAWS = 3  # One draw of clusters is too noisy to compare models by.

logger = logging.getLogger(__name__)


def read_derived_file[T](load: Callable[[Path], T], path: Path) -> T:
    """Return `load(path)` for a stage's output, or raise FileFormatError if it is corrupt."""
    try:
        if path.suffix == ".npz":  # np.load leaks its file handle if the archive is truncated.
            zipfile.ZipFile(path).close()
        return load(path)
    except ValueError, EOFError, KeyError, zipfile.BadZipFile:
        raise FileFormatError(f"{path} is corrupt; delete it and run `dvc repro`") from None


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object that a stage wrote."""
    return read_derived_file(lambda file: json.loads(file.read_bytes()), path)


class Study:
    """The files of the study whose params.yaml is in `root`."""

    def __init__(self, root: Path = Path()) -> None:
        self.root = root
        self.raw_table = root / "data/raw/table"
        self.described = root / "data/described/table.csv"
        self.dataset = root / "data/prepared/dataset.npz"
        self.cleaning = root / "data/prepared/cleaning.json"
        self.schema_file = root / "data/prepared/schema.json"
        self.selection = root / "data/weighting/selection.json"
        self.objectives = root / "data/weighting/objectives.json"
        self.feature_sets = root / "data/feature_sets"
        self.checkpoints = root / "data/checkpoints"
        self.intervals = root / "data/intervals.json"
        self.timings = root / "data/timings"
        self.reports = root / "reports"

    @classmethod
    def find(cls, start: Path | str | None = None) -> Study:
        """Find the study that contains `start`, by default the working directory."""
        start = Path(start or ".").resolve(strict=True)
        for directory in (start, *start.parents):
            if (directory / "params.yaml").is_file() and (directory / ".dvc").is_dir():
                return cls(directory)
        raise InputError(f"No study in or above {start}; go to one, or name it with --study")

    @cached_property
    def params(self) -> StudyParams:
        """The validated params.yaml."""
        return load_params(self.root / "params.yaml", StudyParams)

    @property
    def schema(self) -> Schema:
        """The schema that `prepare` stored, or the one that an earlier format implies."""
        if not self.schema_file.exists():
            return Schema.from_cleaning_record(Record.read(self.cleaning))
        return read_derived_file(
            lambda file: Schema.model_validate_json(file.read_bytes()), self.schema_file
        )

    def get_split_path(self, protocol: str | None = None, draw: int = 0) -> Path:
        """Return the path of the main split, or of a split of `split.compare`."""
        return self.dataset.with_name(f"split-{protocol}-{draw}.npz" if protocol else "split.npz")

    def list_compared_splits(self) -> list[tuple[SplitProtocol, int]]:
        """List the protocol and draw index of each split of `split.compare`."""
        return [
            (protocol, draw)
            for protocol in dict.fromkeys(self.params.split.compare)
            for draw in range(_CLUSTER_DRAWS if protocol == "clusters" else 1)
        ]

    def get_fold_path(self, index: int) -> Path:
        """Return the path of a cross-validation split. `index` runs through all repeats."""
        return self.root / f"data/folds/split-{index}.npz"

    def get_fold_selection_path(self, index: int) -> Path:
        """Return the path of a fold's feature selection."""
        return self.get_fold_path(index).with_name(f"selection-{index}.json")

    def get_tasks(self) -> tuple[str, ...]:
        """Return the applicable tasks, or all tasks before `prepare` has run."""
        return self.schema.tasks if self.cleaning.exists() else TASKS

    def list_rows(self) -> list[LeaderboardRow]:
        """List the leaderboard rows of the applicable tasks."""
        tasks = self.get_tasks()
        return [row for row in self.params.models.iterate_rows() if row.task in tasks]

    def get_weighting_path(self, task: str) -> Path:
        """Return the path of a task's weighting record."""
        return self.selection.with_name(f"{task}.json")

    def get_model_path(self, group: str, entry: str) -> Path:
        """Return the path of an entry's stored model, which may have format 1."""
        path = self.root / "data/models" / group / entry / MODEL_FILE
        format1 = path.with_name(FORMAT1_MODEL_FILE)
        return format1 if format1.exists() and not path.exists() else path

    def get_record_path(self, row: LeaderboardRow) -> Path:
        """Return the path of a row's record."""
        return self.get_model_path(row.group, row.entry).with_name(f"{row.name}.json")

    def get_predictions_path(self, row: LeaderboardRow) -> Path:
        """Return the path of a row's test predictions."""
        return self.get_record_path(row).with_suffix(".npz")

    def get_trials_directory(self, row: LeaderboardRow) -> Path:
        """Return the directory of a row's trial records."""
        return self.get_record_path(row).with_suffix(".trials")

    def write_record(self, record: Record, path: Path) -> None:
        """Write `record` to `path`, and its timings to a file that DVC does not hash."""
        if record.seconds:
            write_text(self.timings / f"{record.key}.json", json.dumps(record.seconds))
        record.model_copy(update={"seconds": {}}).write(path)

    def read_record(self, path: Path) -> Record:
        """Read a record with its timings and bootstrap intervals, where those exist."""
        record = Record.read(path)
        key = record.key
        with suppress(FileNotFoundError, ValueError):  # Timings are local and optional.
            record.seconds = json.loads((self.timings / f"{key}.json").read_bytes())
        if self.intervals.exists() and (entry := read_json(self.intervals).get(key)):
            record.metrics |= entry["metrics"]
            record.params["evaluation"]["bootstrap"] = entry["bootstrap"]
        return record

    def read_records(self) -> list[Record]:
        """Read the records of the data, the weighting, and each model of params.yaml."""
        paths = [self.cleaning, *map(self.get_weighting_path, self.get_tasks())]
        paths += [self.objectives] if self.objectives.exists() else []
        paths += sorted(self.feature_sets.glob("*.json"))
        records = list(map(self.read_record, paths))
        for row in self.list_rows():
            records.append(parent := self.read_record(self.get_record_path(row)))
            for path in sorted(self.get_trials_directory(row).glob("[0-9]*.json")):
                records.append(trial := self.read_record(path))
                trial.details["parent"] = parent.key  # The intervals are a part of the key.
        return records

    def write_timings_table(self) -> None:
        """Write data/timings.csv, with a row for each model that was fitted on this machine."""
        lines = ["task,model,fit_seconds,predict_seconds\n"]
        for row in self.list_rows():
            with suppress(FileNotFoundError, FileFormatError):  # Its own stage is still to run.
                if seconds := self.read_record(self.get_record_path(row)).seconds:
                    fit, predict = seconds["fit"], seconds["predict"]
                    lines.append(f"{row.task},{row.model},{fit:.3f},{predict:.3f}\n")
        write_text(self.timings.with_suffix(".csv"), "".join(lines))

    def delete_removed_models(self) -> None:
        """Delete the outputs of entries that are no longer in `models`; DVC's cache keeps them."""
        for group in type(self.params.models).model_fields:
            for directory in (self.root / "data/models" / group).glob("*/"):
                is_removed = directory.name not in getattr(self.params.models, group)
                if is_removed and not directory.is_symlink():
                    logger.info("Deleting %s, which is not in params.yaml", directory)
                    shutil.rmtree(directory)

    def has_structures(self) -> bool:
        """Return whether `data.source` held structures in the last run."""
        with self.raw_table.open("rb") as file:
            return file.read(len(STRUCTURES_MARKER)) == STRUCTURES_MARKER

    def is_synthetic(self) -> bool:
        """Return whether the last run used synthetic data."""
        return bool(Record.read(self.cleaning).params["data"]["source"] == "synthetic")

    def get_modification_times(self) -> tuple[int, ...]:
        """Return a value that changes with params.yaml or any trained model."""
        files = [self.root / "params.yaml", *sorted(self.root.glob("data/models/*/*/*.json"))]
        return tuple(file.stat().st_mtime_ns for file in files)

    def list_trained_rows(self) -> list[LeaderboardRow]:
        """List the rows that have a record, or raise InputError if there are none."""
        rows = [row for row in self.list_rows() if self.get_record_path(row).exists()]
        if not rows:
            raise InputError(f"No model is trained in {self.root}; run `dvc repro` there")
        return rows

    def find_best_row(self) -> LeaderboardRow | None:
        """Find the row with the best validation value of `evaluation.selection_metric`."""
        metrics = {
            row: Record.read(self.get_record_path(row)).metrics for row in self.list_trained_rows()
        }
        selection_metric = self.params.evaluation.selection_metric
        if selection_metric == "auto" and not self.schema_file.exists():  # as in formats 1 and 2
            selection_metric = "accuracy" if self.schema.is_nominal else "rmse"
        return select_default_row(metrics, self.get_tasks()[0], selection_metric)

    def find_row(self, name: str | None = None) -> LeaderboardRow:
        """Find a row by `task.model`, or by model name with regressors first."""
        if name is None and (best := self.find_best_row()):
            return best
        rows = sorted(self.list_trained_rows(), key=lambda row: TASKS.index(row.task))
        for row in rows:
            if name is not None and name.lower() in (row.name.lower(), row.model.lower()):
                return row
        choices = ", ".join(row.name.removeprefix("regression.") for row in rows)
        raise InputError(f"No trained model is named {name or 'by default'}; choose from {choices}")
