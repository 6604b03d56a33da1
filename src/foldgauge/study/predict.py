"""`foldgauge.predict` and `foldgauge.export`, and the loading of a study's models."""

import io
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import pandas as pd

from foldgauge.errors import InputError, InputWarning, UntrustedModelError
from foldgauge.models.inference import predict_table
from foldgauge.models.storage import UnusableModelError, contains_code, load_model, save_model
from foldgauge.models.trained import TrainedModel
from foldgauge.study.layout import Study
from foldgauge.study.params import LeaderboardRow
from foldgauge.study.sources import contains_structures, read_head
from foldgauge.study.trust import is_trusted
from foldgauge.tables.features import is_missing
from foldgauge.tables.read import (
    Table,
    convert_to_cells,
    iterate_chunks,
    join_chunks,
    open_seekable,
)

DIGITS = 6  # significant figures, wherever predictions are written as CSV
_FILE_NAME = re.compile(r"[/\\]|\.(zip|foldgauge)$")  # never matches a model's name

type PredictionSource = pd.DataFrame | Path | str | bytes | Sequence[Path | str]


class PredictionChunk(NamedTuple):
    """Consecutive rows of the result of `predict`, and messages for the user."""

    frame: pd.DataFrame
    notes: Sequence[str] = ()
    """How the reader interpreted the table."""
    problems: Sequence[str] = ()
    """A message for each skipped structure."""


def predict(
    table: PredictionSource,
    model: str | Path | None = None,
    *,
    study: Path | str | None = None,
    explain: bool = False,
    trust: bool = False,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Apply one of a study's trained models to each row of a table.

    Parameters
    ----------
    table
        A frame, a path or a file's content, with the study's features as columns. A model that
        was trained on structures also takes structure files, directories and archives.
    model
        A leaderboard name, such as `random_forest` or `classification.svm`, or a file from
        `export`. The default is the best model on the validation rows.
    study
        The study's directory. The default is the working directory or its nearest parent study.
    explain
        Whether to add each feature's contribution, in the prediction's units.
    trust
        Whether to run code stored in a model that you did not train in this study's directory.
    encoding
        The codec of a text file that is not UTF-8 or UTF-16, such as `cp1252`.

    Returns
    -------
    pandas.DataFrame
        The input's rows and columns (a file's as text), followed by:

        - `predicted_rmsd` in Å, or `predicted_TARGET` in the units of another target;
        - `predicted_class` from a classifier, and `probability_CLASS` for a nominal target;
        - `lower_90` and `upper_90`, if the prediction is the mean of a distribution;
        - `outside_training`, and `outside_reason`, which names the feature and its usual range;
        - with `explain`, `baseline` and `contribution_FEATURE`, which sum to the prediction.

    Raises
    ------
    InputError
        If the table, name or stored model is unusable; `UntrustedModelError` if it needs `trust`.

    Examples
    --------
    `dvc repro` trains a study. These lines train a small synthetic one without DVC:

    >>> from foldgauge.pipeline.runner import run_stage
    >>> Path(".dvc").mkdir()
    >>> _ = Path("params.yaml").write_text('''
    ... data: {source: synthetic, synthetic_rows: 200}
    ... weighting: {max_evaluations: 500, keep: 9}
    ... models: {regression: {linear: {estimator: sklearn.linear_model.LinearRegression}}}
    ... ''')
    >>> for stage in ("download", "prepare", "weigh", "train regression linear"):
    ...     run_stage("study", *stage.split())

    >>> decoys = pd.read_csv("data/raw/table", nrows=2).assign(F8=[50, -30])
    >>> predictions = predict(decoys, "linear")
    >>> list(predictions)[-3:]
    ['predicted_rmsd', 'outside_training', 'outside_reason']
    >>> predictions["outside_reason"][1]
    'F8 is -30 (usually ... to ...)'
    """
    chunks = list(iterate_predictions(resolve_model(model, study, trust), table, explain, encoding))
    frame, _, problems = chunks[0]
    for note in (note for chunk in chunks for note in chunk.notes):
        warnings.warn(note, InputWarning, stacklevel=2)
    if problems:
        message = f"Skipped {len(problems):,} structures; the first is {problems[0]}"
        warnings.warn(message, InputWarning, stacklevel=2)
    if len(chunks) == 1:
        return frame
    return pd.concat([chunk.frame for chunk in chunks], ignore_index=True)


def export(
    file: Path | str,
    model: str | None = None,
    *,
    study: Path | str | None = None,
    trust: bool = False,
) -> bool:
    """Write one of a study's trained models to a file, for `predict(table, model=file)`.

    Parameters
    ----------
    file
        The output path.
    model, study, trust
        As for `predict`, but `model` must be a name from the leaderboard.

    Returns
    -------
    bool
        Whether the file loads without running code. If not, `predict` needs `trust=True`.

    Raises
    ------
    InputError
        If the study or model is missing or unusable; `UntrustedModelError` if it needs `trust`.

    Examples
    --------
    >>> export("best.foldgauge")
    Traceback (most recent call last):
    foldgauge.errors.InputError: No study in or above ...
    """
    resolved_study = Study.find(study)
    trained = load_row_model(resolved_study, resolved_study.find_row(model), trust)
    save_model(trained, Path(file), portable=True)
    return not contains_code(Path(file))


def resolve_model(model: str | Path | None, study: Path | str | None, trust: bool) -> TrainedModel:
    """Load the study's model named `model`, or else the file at that path."""
    if not isinstance(model, Path):
        try:
            resolved_study = Study.find(study)
            row = resolved_study.find_row(model)
        except InputError:
            if not (model and (Path(model).is_file() or _FILE_NAME.search(model))):
                raise
        else:
            trained = load_row_model(resolved_study, row, trust)
            return (
                replace(trained, source="synthetic") if resolved_study.is_synthetic() else trained
            )
    return load_model(Path(str(model)), trust=trust)


def iterate_predictions(
    model: TrainedModel,
    source: PredictionSource | io.BufferedIOBase,
    explain: bool = False,
    encoding: str | None = None,
) -> Iterator[PredictionChunk]:
    """Yield the result of `predict` in chunks, so that memory does not grow with a table file."""
    if isinstance(source, pd.DataFrame):
        yield PredictionChunk(predict_table(model, source, explain=explain))
    elif isinstance(source, bytes | io.BufferedIOBase):
        stream = io.BytesIO(source) if isinstance(source, bytes) else cast("BinaryIO", source)
        with open_seekable(stream, "The input") as file:
            if contains_structures(read_head(file)):
                yield _predict_structures(model, io.BytesIO(file.read()), explain)
            else:
                yield from _predict_file(model, file, "The input", explain, encoding)
    else:
        paths = [Path(source)] if isinstance(source, str | os.PathLike) else list(map(Path, source))
        if any(map(contains_structures, paths)):
            yield _predict_structures(model, paths, explain)
        elif len(paths) != 1:
            raise InputError(f"Expected one table, got {len(paths)}")
        else:
            with paths[0].open("rb") as file:
                yield from _predict_file(model, file, paths[0].name, explain, encoding)


def _predict_file(
    model: TrainedModel, file: BinaryIO, source: str, explain: bool, encoding: str | None
) -> Iterator[PredictionChunk]:
    chunks, notation = iterate_chunks(file, model.features, source, encoding=encoding), None
    # `explain` has a limit on the total number of rows.
    for index, table in enumerate([join_chunks(chunks)] if explain else chunks):
        table.notation, notes = notation, table.notes
        predictions = predict_table(model, table, explain=explain)
        if not index and all(is_missing(table.get_text(name)[:1]) for name in model.features):
            prefix = f"{source}, row {table.cells.index[0]}"
            notes = (
                f"{prefix}: every feature is missing; delete the row if it holds units",
                *notes,
            )
        yield PredictionChunk(predictions, notes)
        notation = table.notation


def _predict_structures(
    model: TrainedModel, inputs: io.BytesIO | list[Path], explain: bool
) -> PredictionChunk:
    frame, table, problems = describe_structures(model.features, inputs)
    predictions = predict_table(model, table, explain=explain, input_frame=frame)
    return PredictionChunk(predictions, problems=problems)


def describe_structures(
    features: Sequence[str], inputs: Any, **options: Any
) -> tuple[pd.DataFrame, Table, list[str]]:
    """Return the descriptors as a frame and as cells, and the skipped structures.

    `features` must be descriptors. `options` are passed to `describe_files`.
    """
    from foldgauge.structures.describe import describe, describe_files  # slow to load
    from foldgauge.structures.example import helices

    descriptors = describe(helices())
    if unknown_features := [name for name in features if name.casefold() not in descriptors]:
        raise InputError(
            f"This model needs {unknown_features[0]}, which can't be computed from a "
            "structure; score it with `foldgauge score` or on the page Structures, or train a "
            "study whose data.source holds structures"
        )
    table, problems = describe_files(inputs, **options)
    if table.empty:
        raise InputError(str(problems[0]) if problems else "No structures were found")
    return table, Table(convert_to_cells(table), "The descriptors"), list(map(str, problems))


def load_row_model(study: Study, row: LeaderboardRow, trust: bool = False) -> TrainedModel:
    """Load the model of a leaderboard row."""
    return replace(load_entry_model(study, row.group, row.entry, trust), point=row.point)


def load_entry_model(study: Study, group: str, entry: str, trust: bool = False) -> TrainedModel:
    """Load the model of an entry of `models`, and cache it until its file changes.

    Stored code runs only with `trust`, or if this user trained the model in this directory.
    """
    path = study.get_model_path(group, entry).absolute()
    command = f"`dvc repro -f -s train_{group}@{entry}`"
    try:
        return _load_cached(path, path.stat().st_mtime_ns, study.root.absolute(), trust)
    except UntrustedModelError:
        raise UntrustedModelError(
            f"{path} would run code, and there is no record that you trained it in this directory; "
            f"if you trust its source, add --trust (trust=True in Python), or run {command}"
        ) from None
    except UnusableModelError as error:
        raise InputError(f"{error} with {command}") from None


@lru_cache(maxsize=32)
def _load_cached(path: Path, mtime_ns: int, root: Path, trust: bool) -> TrainedModel:
    if trust or is_trusted(root, path):
        return load_model(path, source_directory=root, trust=True)
    return load_model(path, trust=False)  # The study's modules stay off the import path.
