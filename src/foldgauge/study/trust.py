"""Remembers which model files this user trained, so that their stored code may run.

The proof is an empty marker file in the user's state directory, which a study's sender cannot
write. Its name is a digest of the study's path and of the model file's content, so a model that
`dvc pull` or a copy puts into a trusted study is not trusted.
"""

import hashlib
import logging
import os
from pathlib import Path

logger = logging.getLogger(__name__)


def mark_trusted(root: Path, model_file: Path) -> None:
    """Record that this user trained `model_file` for the study in `root`."""
    try:
        marker = _get_marker_path(root, model_file)
        marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        marker.touch()
    except (OSError, RuntimeError) as error:  # The home directory is read-only or undefined.
        logger.warning("%s will need --trust if it stores code: %s", model_file, error)


def is_trusted(root: Path, model_file: Path) -> bool:
    """Return whether `mark_trusted` was called for this study and this file content."""
    try:
        return _get_marker_path(root, model_file).is_file()
    except OSError, RuntimeError:
        return False


def _get_marker_path(root: Path, model_file: Path) -> Path:
    state_directory = Path(os.environ.get("XDG_STATE_HOME", ""))
    if not state_directory.is_absolute():  # A relative path could resolve into the study.
        state_directory = Path.home() / ".local/state"
    with model_file.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(os.fsencode(root.resolve()))
    return state_directory / "foldgauge/trusted_models" / digest.hexdigest()
