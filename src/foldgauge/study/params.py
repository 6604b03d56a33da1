"""The schema of the study's params.yaml. docs/study.md explains each key."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    Field,
    FiniteFloat,
    StrictInt,
    ValidationError,
    field_validator,
    model_validator,
)

from foldgauge.evaluation.selection import validate_selection_metric
from foldgauge.pipeline.params import Section
from foldgauge.tables import TargetType
from foldgauge.tracking.names import StudyName

SplitProtocol = Literal["grouped", "random", "clusters", "tabarena"]
WeightingMethod = Literal[
    "de", "jde", "jade", "sade", "obde", "grde", "ga", "pso", "abc", "lshade", "cmaes", "portfolio"
]
WeightingObjective = Literal["absolute", "neighbors", "forest"]
Count = Annotated[StrictInt, Field(ge=1)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
ModelName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
MetricName = Annotated[str, Field(pattern=r"^\w+(\.\w+)*$")]
TASKS = ("regression", "classification")
WINDOW_SUFFIX = "_window"
# Row limits of a refit with another seed. Seed variance usually grows as the number of rows
# falls, so the limits keep the comparisons conservative.
REFIT_TRAINING_ROWS, REFIT_TEST_ROWS = 2000, 5000


class DataParams(Section):
    """The section `data`."""

    source: str = "casp"
    mirror: str | None = None
    encoding: str | None = None
    target: str = "RMSD"
    target_type: Literal["auto", TargetType] = "auto"
    features: list[str] | None = None
    group: str | Literal[False] | None = None  # None detects a group column; False has none.
    drop_duplicates: Literal["auto"] | bool = "auto"
    synthetic_rows: Annotated[StrictInt, Field(ge=100, le=5_000_000)] = 2000


class SplitParams(Section):
    """The section `split`."""

    protocol: SplitProtocol = "grouped"
    fold: Annotated[StrictInt, Field(ge=0, le=8)] = 0
    test_fraction: Fraction = 0.3
    validation_fraction: Fraction = 0.15
    compare: list[SplitProtocol] = Field(default_factory=list)


class WeightingParams(Section):
    """The section `weighting`."""

    objective: Literal[WeightingObjective, "none"] = "absolute"
    regression: WeightingMethod = "sade"
    classification: WeightingMethod = "obde"
    max_evaluations: Count | None = None
    keep: Literal["auto", "nonzero"] | Count = "auto"
    scale: bool = False
    models: Literal["quick", "all", "none"] = "quick"
    compare: list[WeightingObjective] = Field(default_factory=list)
    noise: Annotated[StrictInt, Field(ge=0, le=200)] = 0


class EvaluationParams(Section):
    """The section `evaluation`."""

    tolerance: Annotated[float, Field(gt=0)] = 2.0
    bootstrap: Annotated[StrictInt, Field(ge=20, le=100_000)] = 1000
    seeds: Annotated[StrictInt, Field(ge=2, le=100)] | None = 3
    folds: Annotated[StrictInt, Field(ge=2, le=100)] | None = None
    repeats: Annotated[StrictInt, Field(ge=1, le=100)] = 1
    threshold: float | None = None
    better: Literal["lower", "higher"] | None = None
    metrics: list[MetricName] = Field(default_factory=list)
    selection_metric: MetricName = "auto"

    @property
    def n_splits(self) -> int:
        """The number of folds over all repeats."""
        return (self.folds or 0) * self.repeats

    @property
    def n_refits(self) -> int:
        """The number of refits with other seeds; 0 with folds, which include seed variance."""
        return 0 if self.folds else self.seeds or 0

    @model_validator(mode="after")
    def _require_folds_for_repeats(self) -> Self:
        if self.repeats > 1 and not self.folds:
            raise ValueError("repeats needs folds")
        return self

    @model_validator(mode="after")
    def _validate_selection_metric(self) -> Self:
        validate_selection_metric(self.selection_metric, self.metrics)
        return self


class SearchRange(Section):
    """A search interval, of integers if both bounds are integers."""

    low: StrictInt | FiniteFloat
    high: StrictInt | FiniteFloat
    log: bool = False


class SearchParams(Section):
    """A model's hyperparameter search."""

    trials: Annotated[StrictInt, Field(ge=2, le=5000)] = 20
    at_once: Annotated[StrictInt, Field(ge=1, le=256)] = 4
    params: Annotated[dict[str, Any], Field(min_length=1)]

    @field_validator("params")
    @classmethod
    def _parse_spaces(cls, params: dict[str, Any]) -> dict[str, SearchRange | list[Any]]:
        return {name: _parse_space(name, value) for name, value in params.items()}


def _parse_space(name: str, value: Any) -> SearchRange | list[Any]:
    if isinstance(value, list) and value:
        return value
    try:
        space = SearchRange.model_validate(value)
    except ValidationError:
        raise ValueError(
            f"{name} should be a list of choices, or a range such as {{low: 1, high: 9, log: true}}"
        ) from None
    if space.low >= space.high or (space.log and space.low <= 0):
        raise ValueError(f"{name} needs low < high, and low > 0 if log is true")
    return space


class ModelEntry(Section):
    """An estimator and its training options."""

    estimator: str
    params: dict[str, Any] = Field(default_factory=dict)
    standardize: Literal["features", "both", "none"] = "features"
    compare: bool | dict[str, Any] = False
    importance: bool = False
    validation: dict[str, Any] = Field(default_factory=dict)
    search: SearchParams | None = None


class LeaderboardRow(NamedTuple):
    """A leaderboard row, and the entry of `models` that produces it."""

    task: str
    model: str
    point: Literal["mean", "window", "class"]
    group: str
    entry: str

    @property
    def name(self) -> str:
        """The unique name, `task.model`."""
        return f"{self.task}.{self.model}"


class ModelsParams(Section):
    """The section `models`."""

    regression: dict[ModelName, ModelEntry] = Field(default_factory=dict)
    classification: dict[ModelName, ModelEntry] = Field(default_factory=dict)
    both: dict[ModelName, ModelEntry] = Field(default_factory=dict)

    def iterate_rows(self) -> Iterator[LeaderboardRow]:
        """Yield one row per entry, and three for an entry of `both`."""
        for name in self.regression:
            yield LeaderboardRow("regression", name, "mean", "regression", name)
        for name in self.classification:
            yield LeaderboardRow("classification", name, "class", "classification", name)
        for name in self.both:
            yield LeaderboardRow("regression", name, "mean", "both", name)
            yield LeaderboardRow("regression", name + WINDOW_SUFFIX, "window", "both", name)
            yield LeaderboardRow("classification", name, "class", "both", name)

    @model_validator(mode="after")
    def _require_distinct_rows(self) -> Self:
        names = [row.name.lower() for row in self.iterate_rows()]  # Some file systems ignore case.
        if not names:
            raise ValueError("should list at least one model")
        if duplicates := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two entries are named {duplicates[0]}")
        return self


class StudyParams(Section):
    """The whole file."""

    name: StudyName | None = None
    seed: Annotated[StrictInt, Field(ge=0, lt=2**31)] = 0
    dask: str | None = None
    data: DataParams = DataParams()
    split: SplitParams = SplitParams()
    weighting: WeightingParams = WeightingParams()
    evaluation: EvaluationParams = EvaluationParams()
    models: ModelsParams
