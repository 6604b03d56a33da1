"""Reads and validates a params.yaml."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from foldgauge.errors import FileFormatError, InputError


class Section(BaseModel):
    """A block of params.yaml. Unknown keys are rejected."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_yaml(path: Path) -> Any:
    """Parse a file as DVC does. An empty file gives an empty mapping."""
    try:
        # DVC reads YAML 1.2, where 1e-5 is a number and `no` is text. PyYAML disagrees on both.
        return YAML(typ="safe").load(path) or {}
    except YAMLError as error:
        cause = " ".join(str(error).split())
        raise FileFormatError(f"{path} is not valid YAML: {cause}") from None


def load_params[Params: Section](path: Path, schema: type[Params]) -> Params:
    """Validate a file against `schema`, or raise InputError that names the first invalid key."""
    try:
        return schema.model_validate(read_yaml(path))
    except ValidationError as error:
        raise InputError(f"{path}: {_format_validation_error(error, schema)}") from None


def _format_validation_error(error: ValidationError, schema: type[Section]) -> str:
    # A misspelt key also causes a `missing` error, so report unknown keys first.
    details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    first = details[0]
    keys, choices = _resolve_location(first["loc"], schema)
    key = ".".join(keys)
    if first["type"] == "extra_forbidden":
        return f"unknown key {key}; choose from {', '.join(choices)}"
    if first["type"] == "missing":
        return f"{key} is missing"
    # A value of a union type has one error for each member.
    reasons = dict.fromkeys(
        detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
        for detail in details
        if _resolve_location(detail["loc"], schema)[0] == keys
    )
    subject = key if isinstance(first["input"], dict) else f"{key} is {first['input']!r}"
    return f"{subject}: {', or '.join(reasons)}".removeprefix(": ")


def _resolve_location(
    location: tuple[int | str, ...], schema: type[Section]
) -> tuple[list[str], list[str]]:
    """Return an error's key path, without pydantic's union labels, and the valid sibling keys."""
    keys: list[str] = []
    siblings: list[str] = []
    annotation: Any = schema
    for part in map(str, location):
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            siblings = list(annotation.model_fields)
            field = annotation.model_fields.get(part)
            annotation = field.annotation if field else None
        elif container := next(_iterate_container_types(annotation), None):
            annotation = get_args(container)[-1]
        else:
            break
        if part != "[key]":
            keys.append(part)
    return keys, siblings


def _iterate_container_types(annotation: Any) -> Iterator[Any]:
    for member in (annotation, *get_args(annotation)):
        if getattr(member, "__origin__", None) in (dict, list):
            yield member
