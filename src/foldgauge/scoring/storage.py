"""Stores a scorer as named plain arrays, so that loading it cannot execute code."""

import zipfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from foldgauge.atomic_io import replace_atomically
from foldgauge.errors import FileFormatError
from foldgauge.scoring.ensemble import FeatureScaler, NetworkEnsemble

FORMAT_VERSION = 2
_LIBRARIES = ("foldgauge", "numpy", "jax")


def write_parts(path: Path, parts: Mapping[str, Any]) -> None:
    """Write nested mappings of arrays, with the format version and the library versions."""
    versions = [f"{name} {version(name)}" for name in _LIBRARIES]
    write_arrays(
        path, dict(_flatten_parts({"format": FORMAT_VERSION, "made_by": versions, **parts}))
    )


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write an NPZ file atomically."""
    with replace_atomically(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def read_parts(path: Path) -> tuple[int, dict[str, Any]]:
    """Return the format version, and the arrays as nested dictionaries."""
    parts: dict[str, Any] = {}
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        for key, array in arrays.items():
            *parents, name = key.split("/")
            branch = parts
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[name] = array
        format_version = int(parts.pop("format"))
        parts["potentials"]
    except ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile:
        raise FileFormatError(f"{path} is not a scorer") from None
    if format_version > FORMAT_VERSION:
        raise FileFormatError(
            f"{path} is a scorer of format {format_version}; upgrade foldgauge to use it"
        )
    return format_version, parts


def serialize_ensemble(ensemble: NetworkEnsemble) -> dict[str, Any]:
    """Convert an ensemble to nested arrays. The keys are part of the file format."""
    members = ensemble.members
    return {
        "inputs": {
            source: {"names": scaler.names, "mean": scaler.mean, "scale": scaler.scale}
            for source, scaler in ensemble.scalers.items()
        },
        "members": {name: np.array([member[name] for member in members]) for name in members[0]},
        "calibration": ensemble.calibration,
    }


def deserialize_ensemble(part: Mapping[str, Any]) -> NetworkEnsemble:
    """Invert `serialize_ensemble`."""
    members = part["members"]
    return NetworkEnsemble(
        {
            source: FeatureScaler(scaler["names"].tolist(), scaler["mean"], scaler["scale"])
            for source, scaler in part["inputs"].items()
        },
        [dict(zip(members, row, strict=True)) for row in zip(*members.values(), strict=True)],
        part.get("calibration", {}),
    )


def _flatten_parts(parts: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, part in parts.items():
        if isinstance(part, Mapping):
            yield from _flatten_parts(part, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}", part
