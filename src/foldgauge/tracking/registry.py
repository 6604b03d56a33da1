"""Registers a stored model, so that `mlflow.pyfunc.load_model` can load it."""

import hashlib
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
import pandas as pd
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from foldgauge.errors import InputError, UntrustedModelError
from foldgauge.models.inference import predict_table
from foldgauge.models.storage import load_model, read_library_versions
from foldgauge.models.trained import Point, TrainedModel
from foldgauge.records import Record
from foldgauge.staleness import hash_file
from foldgauge.tracking.store import Store

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*Any type hint")  # about MLflow's own classes
    import mlflow.pyfunc as pyfunc

ALIAS = "best"
_REQUIRED_LIBRARIES = [
    "foldgauge",
    "mlflow",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "scikit-learn",
    "scipy",
]
_FORMAT_1_ARTIFACT_PATH = "model"  # Format 1 uploaded a model there without verifying the copy.


def register_model(
    client: MlflowClient, store: Store, run_id: str, record: Record, model_file: Path
) -> bool:
    """Point the alias at this run's model, and return whether the store changed.

    The artifact path contains a hash of the model, and the alias moves only after the upload is
    complete. An interrupted upload therefore damages no registered version, and is repeated.
    """
    name = store.model_name
    with tempfile.TemporaryDirectory() as directory:
        package = Path(directory, "model")
        artifact_path = f"model-{_write_package(record, model_file, package)}"
        was_uploaded = _upload_package(client, run_id, package, artifact_path)

        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        versions = client.search_model_versions(f"name = '{name}' AND run_id = '{run_id}'")
        matches = (entry for entry in versions if str(entry.source).endswith(f"/{artifact_path}"))
        if (model_version := next(matches, None)) is None:
            # A server's artifacts may belong to other users.
            if not store.server and any(map(_is_corrupt_format_1_model, versions)):
                client.log_artifacts(run_id, str(package), _FORMAT_1_ARTIFACT_PATH)
            source = f"{client.get_run(run_id).info.artifact_uri}/{artifact_path}"
            model_version = client.create_model_version(name, source, run_id)
    if str(client.get_registered_model(name).aliases.get(ALIAS)) == str(model_version.version):
        return was_uploaded
    client.set_registered_model_alias(name, ALIAS, model_version.version)
    return True


def _write_package(record: Record, model_file: Path, directory: Path) -> str:
    """Write the model to `directory` in MLflow's format, and return a hash of its inputs."""
    model = load_model(model_file, trust=True)  # The pipeline runs the study's code in any case.
    # Pin the installed versions, which just loaded the model. Older ones may have stored it.
    requirements = []
    for name in sorted({*_REQUIRED_LIBRARIES, *read_library_versions(model_file)}):
        with suppress(PackageNotFoundError):
            requirements.append(f"{name}=={version(name)}")
    signature = ModelSignature(
        # MLflow rejects int64 for a double, and the dtype that pandas infers depends on the rows.
        Schema([ColSpec(AnyType(), name) for name in record.params["features"]]),
        Schema([ColSpec("string" if model.class_names else "double", model.column)]),
        ParamSchema([ParamSpec("details", "boolean", False)]),
    )
    with warnings.catch_warnings():
        # An example would make MLflow load the model, and store a row of the user's data.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        warnings.filterwarnings("ignore", r"codecs\.open\(\) is deprecated")  # MLflow calls it.
        pyfunc.save_model(
            str(directory),
            loader_module=__name__,
            data_path=str(model_file),
            signature=signature,
            pip_requirements=requirements,
            model_config={"point": record.params["point"]},
        )
    return hashlib.sha256(f"{hash_file(model_file)} {requirements}".encode()).hexdigest()[:12]


def _upload_package(client: MlflowClient, run_id: str, package: Path, artifact_path: str) -> bool:
    """Upload `package` unless a complete copy exists, and return whether it was uploaded."""
    sizes = {
        (f"{artifact_path}/{file.relative_to(package).as_posix()}", file.stat().st_size)
        for file in filter(Path.is_file, package.rglob("*"))
    }
    if sizes <= set(_list_artifact_sizes(client, run_id, artifact_path)):
        return False
    try:
        client.log_artifacts(run_id, str(package), artifact_path)
    except OSError as error:
        raise InputError(f"The best model could not be copied to MLflow: {error}") from None
    if not sizes <= set(_list_artifact_sizes(client, run_id, artifact_path)):
        raise InputError("MLflow stored only part of the best model; check its free disk space")
    return True


def _list_artifact_sizes(client: MlflowClient, run_id: str, path: str) -> Iterator[tuple[str, int]]:
    for entry in client.list_artifacts(run_id, path):
        if entry.is_dir:
            yield from _list_artifact_sizes(client, run_id, entry.path)
        else:
            yield entry.path, entry.file_size or 0


def _is_corrupt_format_1_model(model_version: ModelVersion) -> bool:
    if not (source := str(model_version.source)).endswith(f"/{_FORMAT_1_ARTIFACT_PATH}"):
        return False
    try:
        package = Path(download_artifacts(source))
        load_model(package / Model.load(str(package)).flavors[pyfunc.FLAVOR_NAME]["data"])
    except UntrustedModelError:  # It was read up to its first stored code.
        return False
    except Exception:  # noqa: BLE001 (each reader has its own exception for a truncated file)
        return True
    return False


@dataclass
class _PyfuncModel:
    model: TrainedModel

    def predict(
        self, table: pd.DataFrame, params: Mapping[str, bool] | None = None
    ) -> np.ndarray | pd.DataFrame:
        """Return the predictions, or with `params["details"]` every column that `predict` adds."""
        predictions = predict_table(self.model, table, include_input=False)
        if params and params.get("details"):
            return predictions
        return predictions[self.model.column].to_numpy()


def _load_pyfunc(path: str, model_config: Mapping[str, Point]) -> _PyfuncModel:
    """Load a registered model, which stores this function's name and module."""
    # MLflow's own format names code to import, so whoever loads a model trusts it already.
    return _PyfuncModel(load_model(Path(path), model_config["point"], trust=True))
