"""The MLflow store: the study's own SQLite file, or the server in MLFLOW_TRACKING_URI."""

import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from filelock import FileLock

from foldgauge.atomic_io import replace_atomically
from foldgauge.errors import FileFormatError, InputError
from foldgauge.tracking.names import get_checkout_name, read_configured_name

if TYPE_CHECKING:
    from mlflow import MlflowClient

ARTIFACT_ROOT_TAG = "foldgauge.artifacts"
# This study's experiments and model have no prefix. A local store contains only this study.
_DEFAULT_NAME = "foldgauge"
_URI_VARIABLE = "MLFLOW_TRACKING_URI"
_SQLITE_SCHEME = "sqlite:///"
_CORRUPTION_MESSAGE = re.compile("malformed|not a database|no such table")
_PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
    "experiment_tags": ["value"],
}


class Store:
    """The MLflow store of the study at `project_root`, and the study's names in it.

    With `local`, it is the study's own file, regardless of MLFLOW_TRACKING_URI.
    """

    def __init__(self, project_root: Path, *, local: bool = False) -> None:
        self.project_root = project_root
        self.database = project_root / "mlflow.db"
        self.artifacts = project_root / "mlartifacts"
        uri = os.environ.get(_URI_VARIABLE, "")
        file = Path(unquote(uri.removeprefix(_SQLITE_SCHEME)))
        is_own_file = uri.startswith(_SQLITE_SCHEME) and file.resolve() == self.database.resolve()
        self.server = None if local or is_own_file else uri or None

    @cached_property
    def uri(self) -> str:
        """The tracking and registry URI."""
        return self.server or _build_sqlite_uri(self.database)

    @cached_property
    def checkout(self) -> str:
        """Distinguishes this directory's runs from those of others with the same study name."""
        return get_checkout_name(self.project_root) if self.server else ""

    @cached_property
    def name(self) -> str:
        """The study's name in the store."""
        if not self.server:
            return _DEFAULT_NAME
        return read_configured_name(self.project_root) or self.checkout

    @property
    def model_name(self) -> str:
        """The name of the study's registered model."""
        return _DEFAULT_NAME if self.name == _DEFAULT_NAME else f"{_DEFAULT_NAME}-{self.name}"

    def get_experiment_name(self, pipeline: str) -> str:
        """Return the name of the pipeline's MLflow experiment."""
        return pipeline if self.name == _DEFAULT_NAME else f"{self.name}/{pipeline}"

    def lock(self) -> FileLock:
        """Return the write lock. Queued DVC experiments can finish concurrently."""
        self.artifacts.mkdir(exist_ok=True)
        return FileLock(self.artifacts / ".lock")

    def open(self) -> MlflowClient:
        """Return a client, after creating or migrating a local database if necessary."""
        from mlflow import MlflowClient

        if not self.server:
            if not self.database.exists() or not self.database.stat().st_size:
                self._create_database()
            elif not self._has_current_schema():
                self._migrate_database()
            self._rewrite_artifact_paths()
        return MlflowClient(self.uri, self.uri)

    @contextmanager
    def session(self) -> Generator[MlflowClient]:
        """Yield a client, and convert the store's exceptions to InputError."""
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        # Some client methods also open MLflow's default store, and create it if it is missing.
        uri, previous_uri = self.uri, os.environ.get(_URI_VARIABLE)
        os.environ[_URI_VARIABLE] = uri
        try:
            yield self.open()
        except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
            cause = str(error).strip().partition("\n")[0]
            if not self.server and _CORRUPTION_MESSAGE.search(cause):
                raise FileFormatError(
                    f"{self.database} is corrupt ({cause}); restore it, or delete it and run "
                    "`dvc repro` to log the current runs again"
                ) from None
            location = _URI_VARIABLE if self.server else self.database
            raise InputError(f"MLflow at {location}: {cause}") from None
        finally:
            os.environ.pop(_URI_VARIABLE, None)
            if previous_uri is not None:
                os.environ[_URI_VARIABLE] = previous_uri

    def _rewrite_artifact_paths(self) -> None:
        """Update the absolute paths that MLflow stores, if the study was moved."""
        new_root = self.artifacts.as_uri()
        with closing(sqlite3.connect(self.database)) as database, database:
            query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
            for (old_root,) in database.execute(query, (ARTIFACT_ROOT_TAG, new_root)).fetchall():
                for table, columns in _PATH_COLUMNS.items():
                    for column in columns:
                        database.execute(
                            f"UPDATE {table} SET {column} = :new || substr({column}, :length + 1) "
                            f"WHERE substr({column} || '/', 1, :length + 1) = :old || '/'",
                            {"new": new_root, "old": old_root, "length": len(old_root)},
                        )

    def _create_database(self) -> None:
        """Create the database atomically: MLflow can't open a partially created one."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        with replace_atomically(self.database) as temporary_path:
            uri = _build_sqlite_uri(temporary_path)
            SqlAlchemyStore(uri, self.artifacts.as_uri()).engine.dispose()

    def _has_current_schema(self) -> bool:
        from mlflow.store.db.utils import _get_latest_schema_revision

        with closing(sqlite3.connect(self.database)) as database:
            revisions = database.execute("SELECT version_num FROM alembic_version").fetchall()
        return revisions == [(_get_latest_schema_revision(),)]

    def _migrate_database(self) -> None:
        """Upgrade an older MLflow's schema on a copy, since its migrations are not atomic."""
        with tempfile.TemporaryDirectory() as directory:
            copy = Path(directory, self.database.name)
            _copy_database(self.database, copy)
            command = [sys.executable, "-m", "mlflow", "db", "upgrade", _build_sqlite_uri(copy)]
            if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
                cause = result.stderr.strip().rpartition("\n")[2]
                raise InputError(
                    f"This MLflow can't migrate {self.database}; if a newer one wrote it, "
                    f"run `pip install --upgrade mlflow` ({cause})"
                )
            _copy_database(copy, self.database)


def _copy_database(source: Path, destination: Path) -> None:
    """Copy in one transaction, which is visible to open connections to `destination`."""
    with (
        closing(sqlite3.connect(source)) as reader,
        closing(sqlite3.connect(destination)) as writer,
    ):
        reader.backup(writer)


def _build_sqlite_uri(path: Path) -> str:
    """Percent-encode the path only if necessary: MLflow creates its parent without decoding."""
    from sqlalchemy import URL, make_url

    unescaped_uri = _SQLITE_SCHEME + path.as_posix()
    if make_url(unescaped_uri).database == path.as_posix():
        return unescaped_uri
    return URL.create("sqlite", database=path.as_posix()).render_as_string()
