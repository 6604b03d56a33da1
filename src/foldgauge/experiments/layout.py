"""The pipeline's parameters and records. Paths are relative to the project root."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, create_model

from foldgauge.atomic_io import write_text
from foldgauge.errors import InputError
from foldgauge.pipeline.params import Section, load_params, read_yaml
from foldgauge.records import Record

EXPERIMENTS = sorted(file.parent.name for file in Path(__file__).parent.glob("*/run.py"))

PARAMS = Path("pipelines/optimizers/params.yaml")
RECORDS = Path("data/optimizers")
REPORTS = Path("reports/optimizers")
_CURVE_POINTS = 60


class SeededParams(Section):
    """A section whose experiment is repeated with consecutive seeds."""

    seed: NonNegativeInt
    runs: PositiveInt

    @property
    def seeds(self) -> range:
        """The seed of each run."""
        return range(self.seed, self.seed + self.runs)


def require_unique[Item](items: list[Item]) -> list[Item]:
    """Return `items`, or raise ValueError if one is repeated."""
    if len(set(items)) < len(items):
        raise ValueError("an entry is repeated")
    return items


# Not a `type` statement: `load_params` inspects the list annotation to name an invalid index.
_Item = TypeVar("_Item")
UniqueList = Annotated[list[_Item], Field(min_length=1), AfterValidator(require_unique)]


def make_choice_validator(choices: Collection[str]) -> AfterValidator:
    """Return a pydantic validator that accepts only the names in `choices`."""

    def validate_choice(name: str) -> str:
        if name not in choices:
            raise ValueError(f"choose from {', '.join(choices)}")
        return name

    return AfterValidator(validate_choice)


def load_pipeline_params(**schemas: type[Section]) -> Any:
    """Load params.yaml, validating its top-level keys and only the sections in `schemas`."""
    experiment_names = UniqueList[Annotated[str, make_choice_validator(EXPERIMENTS)]]
    fields: dict[str, Any] = {
        "dask": (str | None, None),
        "experiments": (experiment_names | None, None),
        **dict.fromkeys(EXPERIMENTS, (Any, None)),
        **{name: (schema, ...) for name, schema in schemas.items()},
    }
    return load_params(PARAMS, create_model("Pipeline", __base__=Section, **fields))


def list_selected_experiments() -> list[str]:
    """List the sections that `experiments` names, or all if it is unset, in file order."""
    listed = load_pipeline_params().experiments
    sections = [name for name in read_yaml(PARAMS) if name in EXPERIMENTS]
    if listed is None:
        return sections
    if missing := [name for name in listed if name not in sections]:
        raise InputError(f"{PARAMS}: experiments lists {missing[0]}, which has no section")
    if "dft" in listed and "clusters" not in listed:
        raise InputError(f"{PARAMS}: experiments lists dft without clusters, which it relaxes")
    return [name for name in sections if name in listed]


def get_plot_paths(experiment: str, name: str) -> list[str]:
    """Return the `plots` of a record that the report draws in the figure `name`."""
    return [(REPORTS / experiment / f"{name}.png").as_posix()]


def sample_history(histories: Sequence[ArrayLike], last_step: int) -> tuple[list[int], np.ndarray]:
    """Return log-spaced steps, and each run's value at them from its (step, value) rows."""
    runs = [np.array(history).T for history in histories]
    first_step = max(run_steps[0] for run_steps, _ in runs)
    steps = np.unique(np.geomspace(first_step, max(first_step, last_step), _CURVE_POINTS).round())
    samples = [values[run_steps.searchsorted(steps, "right") - 1] for run_steps, values in runs]
    return steps.astype(int).tolist(), np.array(samples)


def write_records(experiment: str, records: Sequence[Record], header: str = "") -> None:
    """Replace the experiment's records and their index, which starts with `header`."""
    paths = [RECORDS / experiment / f"{index:04}.json" for index in range(len(records))]
    for record, path in zip(records, paths, strict=True):
        record.write(path)
    for stale_path in set(_list_record_files(experiment)) - set(paths):
        stale_path.unlink()
    # Maps files to record names, and avoids DVC's empty-output warning for a disabled experiment.
    index_lines = [
        f"{path.name} {record.name}\n" for record, path in zip(records, paths, strict=True)
    ]
    write_text(RECORDS / experiment / "index.txt", header + "".join(index_lines))


def read_records(experiment: str) -> list[Record]:
    """Read the experiment's records in the order in which they were written."""
    if not (RECORDS / experiment).is_dir():
        raise InputError(
            f"{RECORDS / experiment} is missing; run the {experiment} stage. "
            "`foldgauge upgrade` adds the stage of a new experiment"
        )
    return [Record.read(path) for path in _list_record_files(experiment)]


def _list_record_files(experiment: str) -> list[Path]:
    return sorted((RECORDS / experiment).glob("[0-9]*.json"))
