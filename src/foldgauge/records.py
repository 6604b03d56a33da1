"""The record of a run, from which the reports and the MLflow runs are derived."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from foldgauge.atomic_io import write_text
from foldgauge.errors import FileFormatError


class Curve(BaseModel):
    """A value against a step count, such as the best objective against evaluations."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    steps: list[int]
    values: list[float]


class Record(BaseModel):
    """The parameters, results and timings of one run. The field names are stored keys."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="constants")

    format: Literal[1] = 1
    kind: str
    """The type of run, such as `model` or `weighting`."""
    name: str
    """Unique within its pipeline; MLflow's run name."""
    params: dict[str, Any] = {}
    """Every setting that affects the result, possibly nested."""
    metrics: dict[str, float] = {}
    seconds: dict[str, float] = {}
    """All timings. The other fields are deterministic."""
    curves: dict[str, Curve] = {}
    details: dict[str, Any] = {}
    """Other data for the report, as plain JSON values."""
    plots: list[str] = []
    """Figures of this run that the report stage draws, relative to the project's root."""

    @property
    def key(self) -> str:
        """A digest of all fields except the timings."""
        content = json.dumps(self.model_dump(exclude={"seconds"}), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:20]

    def write(self, path: Path) -> None:
        """Write the record as JSON."""
        write_text(path, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def read(cls, path: Path) -> Record:
        """Read a record, or raise FileFormatError if the file is corrupt."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise FileFormatError(
                f"{path} is not a valid record; delete it and run `dvc repro`"
            ) from None
