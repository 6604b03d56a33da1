"""The name that identifies a study on a shared MLflow server."""

import json
import re
import secrets
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from foldgauge.atomic_io import write_text
from foldgauge.errors import FileFormatError, InputError

# The state of one checkout. The directory has its own .gitignore, so that no clone copies it.
_NAME_FILE = Path(".foldgauge/name.json")
# MLflow rejects / and : in a model's name, and parses @, # and ? in its URI as syntax.
_VALID_NAME = re.compile(r"\w[\w. -]{0,99}")
_MAX_PREFIX_LENGTH = 40


def validate_name(name: object) -> str:
    """Return `name` as a string, or raise ValueError if MLflow can't use it.

    >>> validate_name(2027)
    '2027'
    """
    if isinstance(name, list | dict) or not _VALID_NAME.fullmatch(text := str(name).strip()):
        raise ValueError("should be up to 100 letters, digits, spaces, dots, _ and -")
    return text


StudyName = Annotated[str, BeforeValidator(validate_name)]


def read_configured_name(project_root: Path) -> str | None:
    """Return the `name` in the study's params.yaml, if it is set."""
    path = project_root / "params.yaml"
    try:
        params = YAML(typ="safe").load(path) if path.exists() else None
    except YAMLError as error:
        cause = " ".join(str(error).split())
        raise FileFormatError(f"{path} is not valid YAML: {cause}") from None
    name = params.get("name") if isinstance(params, dict) else None
    try:
        return None if name is None else validate_name(name)
    except ValueError as error:
        raise InputError(f"{path}: name is {name!r}: {error}") from None


def get_checkout_name(project_root: Path) -> str:
    """Return the directory's unique name, such as `kinases-3fa85f64`, generated on first use.

    A moved directory keeps its name. A clone gets a new one, as does a copy whose original exists.
    """
    project_root = project_root.resolve()
    name, previous_root = _read_name_file(project_root)
    if previous_root == str(project_root):
        return name
    if not name or _read_name_file(Path(previous_root))[0] == name:
        prefix = "-".join(re.findall(r"\w+", project_root.name))[:_MAX_PREFIX_LENGTH]
        name = f"{prefix or 'study'}-{secrets.token_hex(4)}"
    path = project_root / _NAME_FILE
    write_text(path.with_name(".gitignore"), "*\n")
    write_text(path, json.dumps({"name": name, "place": str(project_root)}))
    return name


def _read_name_file(project_root: Path) -> tuple[str, str]:
    """Return the stored name and the path where it was last used, or two empty strings."""
    path = project_root / _NAME_FILE
    try:
        content = json.loads(path.read_bytes())
        return content["name"], content["place"]
    except FileNotFoundError, NotADirectoryError, PermissionError:
        return "", ""
    except ValueError, KeyError, TypeError:
        raise FileFormatError(f"{path} is corrupt; delete it to generate a new name") from None
