"""Writes copies of models, superposed on their natives."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from foldgauge.atomic_io import write_bytes
from foldgauge.outputs import OutputError, require_writable, validate_outputs
from foldgauge.structures.batch import ModelResult
from foldgauge.structures.serialization import serialize_system
from foldgauge.structures.sources import strip_duplicate_suffix
from foldgauge.structures.structure import Structure
from foldgauge.structures.system import build_system
from foldgauge.structures.targets import get_file_stem

# The first line identifies a copy that a later run may replace.
_FIRST_LINES = {
    ".pdb": b"REMARK  99 FOLDGAUGE: SUPERPOSED ON A NATIVE\n",
    ".cif": b"# FOLDGAUGE: SUPERPOSED ON A NATIVE\n",
}


class SuperposedCopy(NamedTuple):
    """A serialized model. It is compressed, since all are held until their names are known."""

    suffix: str
    compressed: bytes


def validate_output_directory(directory: Path, *inputs: object) -> None:
    """Raise OutputError if copies in `directory` could replace other files, or become inputs."""
    require_writable(directory, is_directory=True)
    for item in inputs:
        for path in item if isinstance(item, list | tuple) else [item]:
            if not (isinstance(path, str | os.PathLike) and Path(path).is_dir()):
                continue
            if directory.resolve().is_relative_to(Path(path).resolve()):
                raise OutputError(f"{directory} is within the input {path}: choose another output")
    existing = [path for path in directory.rglob("*") if path.suffix.lower() in _FIRST_LINES]
    for path in existing:
        if not (path.is_file() and _is_superposed_copy(path)):
            raise OutputError(f"{path} is not a superposed copy: choose another output directory")
    validate_outputs(existing, *inputs, file_type="structure")


def create_copy(model: Structure, rotation: np.ndarray, shift: np.ndarray) -> SuperposedCopy:
    """Serialize all atoms of the moved `model`: as mmCIF if its file is, and otherwise as PDB."""
    suffixes = PurePath(strip_duplicate_suffix(model.origin.file if model.origin else "")).suffixes
    suffix = ".cif" if "cif" in "".join(suffixes[-2:]).lower() else ".pdb"
    system = build_system(model)
    atoms = replace(system.atoms, positions=system.atoms.positions @ rotation + shift)
    content = _FIRST_LINES[suffix] + serialize_system(replace(system, atoms=atoms), suffix)
    return SuperposedCopy(suffix, zlib.compress(content, 1))


def write_copies(copies: Sequence[ModelResult[SuperposedCopy]], directory: Path) -> None:
    """Write one file a model, with paths relative to the inputs' common parent."""
    # After normalization, even an archive member `../../name` is below the common directory.
    parents = [os.path.normpath(Path(copy.file).absolute().parent) for copy in copies]
    common = os.path.commonpath(parents) if parents else ""
    multi_model_files = {copy.file for copy in copies if copy.model > 1}
    used_paths: set[str] = set()
    for (file, number, copy), parent in zip(copies, parents, strict=True):
        stem = get_file_stem(file) + (f"_model_{number}" if file in multi_model_files else "")
        path = directory / os.path.relpath(parent, common) / f"{stem}{copy.suffix}"
        while str(path).lower() in used_paths:
            path = path.with_stem(f"{path.stem}_")
        used_paths.add(str(path).lower())
        write_bytes(path, zlib.decompress(copy.compressed))


def _is_superposed_copy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100) in _FIRST_LINES.values()
