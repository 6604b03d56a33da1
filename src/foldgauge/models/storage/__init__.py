"""Stores a trained model in one self-contained file. docs/models.md describes the format."""

import json
import platform
import warnings
import zipfile
from contextlib import nullcontext
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from foldgauge.atomic_io import replace_atomically
from foldgauge.errors import UntrustedModelError
from foldgauge.models.storage import versions
from foldgauge.models.storage.embedded_source import (
    EmbeddedSource,
    collect_sources,
    extend_import_path,
)
from foldgauge.models.storage.serialization import ModelReader, ModelWriter
from foldgauge.models.storage.versions import UnusableModelError
from foldgauge.models.trained import Point, TrainedModel

__all__ = [
    "FORMAT",
    "UnusableModelError",
    "contains_code",
    "load_model",
    "read_library_versions",
    "save_model",
]

FORMAT = 3
_MANIFEST, _MODEL = "manifest.json", "model.json"
_FORMAT1_MAGIC = b"\x28\xb5\x2f\xfd"  # Zstandard's
_CHECK_ROW_COUNT = 256
# Tolerances, relative to the largest prediction.
_LOAD_TOLERANCE = 1e-3  # Other processors and library releases round differently.
_CONVERSION_TOLERANCE = 1e-5  # XGBoost and Cubist compute in float32.


def save_model(model: TrainedModel, path: Path, portable: bool = False) -> None:
    """Write `model` to `path` atomically. With `portable`, prefer skops to pickle.

    Examples
    --------
    >>> from foldgauge.models.foba import FoBaRegressor
    >>> from foldgauge.models.trained import train_model
    >>> X = np.arange(10.0)[:, None]
    >>> save_model(train_model(FoBaRegressor(), X, 2 * X[:, 0], ["F1"]), Path("model.zip"))
    >>> load_model(Path("model.zip")).predict(np.array([[4.0]])).values.round(6).tolist()
    [8.0]
    """
    estimator_module, source = type(model.estimator).__module__, model.embedded_source
    model = _freeze_model(model)
    with (
        replace_atomically(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w") as archive,
    ):
        writer = ModelWriter(archive, portable)
        with source or nullcontext():
            content = {"model": writer.encode(replace(model, embedded_source=None))}
            libraries = versions.find_distributions({estimator_module, *writer.modules})
            installed = {"foldgauge", *libraries}
            user_modules = [m for m in writer.modules if m.partition(".")[0] not in installed]
            sources = source.sources if isinstance(source, EmbeddedSource) else None
            content["sources"] = writer.encode(sources or collect_sources(sorted(user_modules)))
        if writer.modules:
            content["check"] = writer.encode(_create_check(model))
        manifest = {
            "format": FORMAT,
            "foldgauge": version("foldgauge"),
            "python": platform.python_version(),
            "libraries": dict(sorted(libraries.values())),
            "target": model.target_name,
            "features": model.features,
        }
        writer.write_member(_MANIFEST, json.dumps(manifest, indent=1).encode())
        writer.write_member(_MODEL, json.dumps(content).encode())


def load_model(
    path: Path,
    point: Point | None = None,
    source_directory: Path | None = None,
    trust: bool = False,
) -> TrainedModel:
    """Load a stored model of any format.

    Parameters
    ----------
    path
        The model file.
    point
        The point estimate to return, if the model predicts a distribution.
    source_directory
        The directory of the user's own modules. It is ignored without `trust`.
    trust
        Whether to execute the pickles and the Python source that the file contains.

    Raises
    ------
    UntrustedModelError
        If loading would execute stored code, and `trust` is False.
    UnusableModelError
        If the file is corrupt, or the installed libraries cannot reproduce its predictions.
    """
    try:
        with warnings.catch_warnings(), extend_import_path(source_directory if trust else None):
            warnings.simplefilter("ignore")  # Libraries warn about versions, which we check.
            if not _is_format1(path):
                model = _load_archive(path, source_directory, trust)
            else:
                from foldgauge.migrations.format1.model import load_pickled_model

                model = load_pickled_model(path, trust)
    except UntrustedModelError:
        raise UntrustedModelError(
            f"{path} would run code on this computer; ask for a file from `foldgauge export`, or, "
            "if you trust its author, add --trust (trust=True in Python)"
        ) from None
    has_distribution = hasattr(model.estimator, "predict_distribution")
    return replace(model, point=point) if point and has_distribution else model


def contains_code(path: Path) -> bool:
    """Return whether a file from `save_model` needs `trust` to load."""
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith(".pkl.zst") for name in archive.namelist())


def read_library_versions(path: Path) -> dict[str, str]:
    """Return the versions of the libraries that trained a stored model, by distribution name."""
    return {} if _is_format1(path) else _read_manifest(path)["libraries"]


def _is_format1(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_FORMAT1_MAGIC)) == _FORMAT1_MAGIC


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = dict(json.loads(archive.read(_MANIFEST)))
        is_newer = manifest["format"] > FORMAT
        manifest["libraries"] = dict(manifest.get("libraries", {}))
    except Exception:  # noqa: BLE001 - the zip, JSON and manifest layers raise different types
        raise UnusableModelError(path, "is damaged, or is not a foldgauge model") from None
    if is_newer:
        problem = f"has format {manifest['format']}, and this foldgauge reads up to {FORMAT}"
        raise UnusableModelError(path, problem, f"foldgauge>={manifest['foldgauge']}")
    return manifest


def _load_archive(path: Path, source_directory: Path | None, trust: bool) -> TrainedModel:
    manifest = _read_manifest(path)
    migrate = None
    if manifest["format"] == 2:
        from foldgauge.migrations.format2 import migrate_estimator

        migrate = migrate_estimator
    try:
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith(".ubj.zst") for name in archive.namelist()):
                versions.check_xgboost_version(path, manifest["libraries"])
            content, reader = json.loads(archive.read(_MODEL)), ModelReader(archive, trust, migrate)
            sources = reader.decode(content["sources"])
            if sources and not trust:
                raise UntrustedModelError("the model contains Python source")
            source = EmbeddedSource(sources, source_directory or path) if sources else None
            with source or nullcontext():
                model = replace(reader.decode(content["model"]), embedded_source=source)
            check = reader.decode(content.get("check"))
        if check is None or _is_close(model.predict(check["rows"]).values, check["answers"]):
            return model
        problem = "no longer gives the predictions that it gave when it was stored"
    except UntrustedModelError, UnusableModelError:
        raise
    except zipfile.BadZipFile:
        raise UnusableModelError(path, "is damaged") from None
    except Exception as error:  # noqa: BLE001 - a pickle from other versions can raise anything
        problem = versions.format_load_error(error)
    raise UnusableModelError(path, problem, *versions.list_requirements(manifest["libraries"]))


def _freeze_model(model: TrainedModel) -> TrainedModel:
    """Replace the estimator with its plain-array equivalent, if one exists and predicts equally."""
    from foldgauge.models.storage.conversion import freeze_estimator  # imports Numba

    cls = type(model.estimator)
    if not (estimator := freeze_estimator(cls.__module__, cls.__name__, model.estimator)):
        return model
    frozen, rows = (
        replace(model, estimator=estimator, column_names=None),
        model.sample_synthetic_rows(_CHECK_ROW_COUNT),
    )
    actual, expected = frozen.predict(rows).values, model.predict(rows).values
    return frozen if _is_close(actual, expected, _CONVERSION_TOLERANCE) else model


def _create_check(model: TrainedModel) -> dict[str, np.ndarray] | None:
    """Predict synthetic rows, with which loading detects a library that misreads the model."""
    rows = model.sample_synthetic_rows(_CHECK_ROW_COUNT)
    try:
        expected, repeated = (model.predict(rows).values for _ in range(2))
    except ValueError, LookupError:  # such as an encoder that rejects unknown categories
        return None
    return {"rows": rows, "answers": expected} if _is_close(repeated, expected) else None


def _is_close(actual: np.ndarray, expected: np.ndarray, tolerance: float = _LOAD_TOLERANCE) -> bool:
    return np.allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
