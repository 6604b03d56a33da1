"""The first stage of each pipeline: lists the inputs of every other stage that DVC can't see.

They are the stage's source files and libraries, and the files, directories and modules that its
`params` name. Each stage has its fingerprint file among its `deps`, so a changed input reruns
only the stages that use it.

DVC requires every key in a stage's `params`, so a stage lists its optional keys under `meta`:

- `optional_params`: keys whose values are inputs, except those in `ignored_params`;
- `conditional_params`: further keys, each with the values of other keys that make it an input;
- `param_names`: mappings whose keys are inputs, but not their values.
"""

import copy
import json
import re
import shlex
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from pprint import pformat
from typing import Any

from foldgauge.atomic_io import write_text
from foldgauge.import_graph import ImportGraph
from foldgauge.pipeline.params import read_yaml
from foldgauge.pipeline.runner import get_stage_import_path
from foldgauge.staleness import (
    FINGERPRINT_DIRECTORY,
    compute_fingerprint,
    hash_file,
    hash_fingerprint,
    write_fingerprint,
)

type StageDefinition = dict[str, Any]

_CHECKSUM_CACHE_FILE = Path(".dvc/tmp/foldgauge-checksums.json")
_MIN_CACHED_BYTES = 20_000  # Hashing a smaller file takes no longer than a cache lookup.


def main(pipeline: str) -> None:
    """Write the fingerprint files that the stages of `pipeline` list in their `deps`."""
    directory = Path() if pipeline == "study" else Path("pipelines", pipeline)
    checksums, graph, read_file = _ChecksumCache(), ImportGraph(), cache(read_yaml)
    hash_function = cache(checksums.hash_file)
    for entry in read_file(directory / "dvc.yaml")["stages"].values():
        params = read_file(directory / "params.yaml")
        for stage in _expand_foreach(entry, params):
            for path in map(Path, stage.get("deps", [])):
                if not path.is_relative_to(FINGERPRINT_DIRECTORY / pipeline):
                    continue
                modules, arguments = _parse_command(str(stage["cmd"]))
                optional_values = _read_optional_values(stage, params)
                fingerprint = compute_fingerprint(
                    modules,
                    [_read_param_values(stage, read_file), optional_values],
                    arguments=arguments,
                    graph=graph,
                    hash_function=hash_function,
                )
                optional_values |= _read_param_names(stage, params)
                write_fingerprint(fingerprint | _hash_param_values(optional_values), path)
    checksums.save()


def iterate_param_keys(stage: StageDefinition) -> Iterator[tuple[str, str]]:
    """Yield the file and the dotted key of each parameter that a stage depends on."""
    for entry in stage.get("params", []):
        for file, keys in (entry if isinstance(entry, dict) else {"params.yaml": [entry]}).items():
            yield from ((file, key) for key in keys or [])


def _expand_foreach(entry: StageDefinition, params: object) -> list[StageDefinition]:
    """Return the stages that DVC generates from a `foreach` over a mapping in params.yaml."""
    if not isinstance(entry.get("foreach"), str):
        return [entry]
    template = json.dumps(entry["do"])
    keys = _get_nested_value(params, entry["foreach"].strip("${}"))
    if not isinstance(keys, dict | list):
        return []
    return [json.loads(template.replace("${key}", json.dumps(str(key))[1:-1])) for key in keys]


def _get_nested_value(value: object, dotted_key: str) -> object:
    """Return None for a missing key, which the stage itself reports."""
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _read_param_values(stage: StageDefinition, read_file: Callable[[Path], object]) -> list[object]:
    return [
        _get_nested_value(read_file(Path(file)), key) for file, key in iterate_param_keys(stage)
    ]


def _get_meta(stage: StageDefinition, field: str) -> Any:
    return _get_nested_value(stage, f"meta.{field}") or {}


def _read_optional_values(stage: StageDefinition, params: object) -> dict[str, object]:
    params = copy.deepcopy(params)
    for key in _get_meta(stage, "ignored_params"):
        section_key, _, name = key.rpartition(".")
        if isinstance(section := _get_nested_value(params, section_key), dict):
            section.pop(name, None)
    keys = list(_get_meta(stage, "optional_params"))
    for key, conditions in _get_meta(stage, "conditional_params").items():
        if all(_get_nested_value(params, other) == conditions[other] for other in conditions):
            keys.append(key)
    values = {key: _get_nested_value(params, key) for key in keys}
    return {key: value for key, value in values.items() if value not in (None, {})}


def _read_param_names(stage: StageDefinition, params: object) -> dict[str, object]:
    sections = {key: _get_nested_value(params, key) for key in _get_meta(stage, "param_names")}
    return {key: list(value) for key, value in sections.items() if isinstance(value, dict)}


def _hash_param_values(values: dict[str, object]) -> dict[str, str]:
    """Return a digest for each key. `pformat` sorts mappings, whose order has no effect."""
    return {f"param:{key}": hash_fingerprint({key: pformat(values[key])}) for key in values}


def _parse_command(command: str) -> tuple[list[str], list[str]]:
    """Return the import paths and the arguments of a `foldgauge stage` command."""
    if not (match := re.search(r"foldgauge stage (.*)", command)):
        return [], []
    pipeline, stage, *arguments = shlex.split(match[1])
    return [get_stage_import_path(pipeline, stage)], arguments


class _ChecksumCache:
    """Rehashes a large file only if its size, mtime or ctime has changed."""

    def __init__(self) -> None:
        self._entries: dict[str, list[Any]]
        try:
            self._entries = json.loads(_CHECKSUM_CACHE_FILE.read_bytes())
        except FileNotFoundError, ValueError:  # A missing or truncated cache is rebuilt.
            self._entries = {}

    def hash_file(self, file: Path) -> str:
        status, key = file.stat(), str(file.absolute())
        signature = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        *cached_signature, checksum = self._entries.get(key, [""])
        if cached_signature != signature:
            checksum = hash_file(file)
            if status.st_size >= _MIN_CACHED_BYTES:
                self._entries[key] = [*signature, checksum]
        return checksum

    def save(self) -> None:
        write_text(_CHECKSUM_CACHE_FILE, json.dumps(self._entries))
