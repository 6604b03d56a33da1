"""Finds native structures, and assigns each model file to a target ID."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path, PurePath
from typing import NamedTuple

from foldgauge.errors import InputError
from foldgauge.structures.read import InputEntry, Inputs, find_entries, read_structure
from foldgauge.structures.sources import (
    LIMITS,
    DroppedCounts,
    InputProblem,
    Limits,
    strip_duplicate_suffix,
)
from foldgauge.structures.structure import Structure

type NativeInputs = Inputs | Mapping[str, Inputs]

_SEPARATORS = re.compile(r"[\W_]+")


def get_file_stem(file: str) -> str:
    """Return a file's name without its directory and extensions."""
    return PurePath(strip_duplicate_suffix(file).removesuffix(".gz")).stem


def is_native(file: str) -> bool:
    """Return whether a file's stem is `native`."""
    return get_file_stem(file).lower() == "native"


def get_target_id(file: str) -> str:
    """Return TARGET for a native at TARGET/native.pdb or TARGET.pdb, in any format."""
    return (is_native(file) and PurePath(file).parent.name) or get_file_stem(file)


class NativeSet(NamedTuple):
    """Native structures by target ID."""

    by_target: dict[str, Structure]
    files: set[Path]
    """The paths of the natives."""

    def count_dropped(self) -> DroppedCounts:
        """Count the non-protein components of the natives' files."""
        origins = (native.origin for native in self.by_target.values())
        return sum((origin.dropped for origin in origins if origin), Counter())

    def find_target_id(self, file: str) -> str | None:
        """Return the target ID of a model file, or None if the file is a native."""
        if is_native(file) or Path(strip_duplicate_suffix(file)).resolve() in self.files:
            return None
        return infer_target_id(file, self.by_target)


def find_natives(
    paths: NativeInputs, limits: Limits = LIMITS, *, require_protein: bool = True
) -> NativeSet:
    """Read the natives under `paths`. If any file is named `native`, only those files are read."""
    if isinstance(paths, Mapping):
        by_target = {
            str(target_id): read_structure(source, limits, require_protein=require_protein)
            for target_id, source in paths.items()
        }
        return NativeSet(by_target, set())
    named: list[InputEntry | InputProblem] = []
    others: list[InputEntry | InputProblem] = []
    for entry in find_entries(paths, limits):
        if is_native(entry[0]):
            named.append(entry)
        elif not named:
            others.append(entry)
    natives = {}
    for entry in named or others:
        if isinstance(entry, InputProblem):
            raise InputError(str(entry))
        if (target_id := get_target_id(entry.name)) in natives:
            raise InputError(f"{entry.name}: a second native of the target {target_id}")
        natives[target_id] = entry.read_first_structure(limits, require_protein=require_protein)
    if not natives:
        raise InputError("no native was given")
    files = {Path(strip_duplicate_suffix(entry[0])).resolve() for entry in named or others}
    return NativeSet(natives, files if len(natives) > 1 else set())


def read_natives(paths: NativeInputs, limits: Limits = LIMITS) -> dict[str, Structure]:
    """Return the structures of `find_natives` by target ID."""
    return find_natives(paths, limits).by_target


def _join_words(text: str) -> str:
    return f"_{_SEPARATORS.sub('_', text.lower())}_"


def infer_target_id(file: str, target_ids: Collection[str]) -> str:
    """Return the only ID, else the nearest parent directory's, else the longest prefix of the name.

    The fallback is an ID that is a word of the path, ignoring case, as in `fold_1abc_model_0.cif`.
    """
    if len(target_ids) == 1:
        return next(iter(target_ids))
    path = PurePath(file)
    for directory in reversed(path.parent.parts):
        if directory in target_ids:
            return directory
    if prefixes := [target_id for target_id in target_ids if path.name.startswith(target_id)]:
        return max(prefixes, key=len)
    for component in reversed(path.parts):
        if matches := [
            target_id
            for target_id in target_ids
            if _join_words(target_id) in _join_words(component)
        ]:
            return max(matches, key=len)
    raise InputError("no native: neither its name nor a parent directory names a target")
