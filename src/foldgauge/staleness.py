"""Computes the fingerprints that invalidate DVC stages, checkpoints and compiled kernels."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from foldgauge.import_graph import ImportGraph

type Fingerprint = dict[str, str]

FINGERPRINT_DIRECTORY = Path("data/fingerprints")

# The libraries whose version can change the results of foldgauge's own code.
_NUMERICAL_LIBRARIES = {"jax", "numba", "numpy", "optax", "optuna", "scipy", "sklearn"}
# A shortcut for the default models: `packages_distributions` reads every installed file list.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "xgboost": "xgboost-cpu"}
_IMPORT_PATH = re.compile(r"\w+([.:]\w+)+")


def get_project_root() -> Path:
    """Return the working directory, or the original checkout under `dvc exp run --temp`."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def hash_file(path: Path) -> str:
    """Return a checksum of a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def compute_fingerprint(
    modules: Iterable[str],
    params: object = None,
    *,
    arguments: Iterable[str] = (),
    is_kernel: bool = False,
    graph: ImportGraph | None = None,
    hash_function: Callable[[Path], str] = hash_file,
) -> Fingerprint:
    """Return the checksum or version of each input that determines a result, by name.

    Parameters
    ----------
    modules
        Import paths. Their source files, transitive imports and templates are inputs.
    params
        Nested mappings and lists. Each string that names a module, file or directory is an input.
    arguments
        Candidate module names for dynamic imports; see `ImportGraph.find_closure`.
    is_kernel
        Omit what Numba can't compile into a kernel, or checks itself: parent packages, the
        `jit` module, templates and library versions.
    graph, hash_function
        Let several calls share parsed files and checksums.
    """
    strings = list(_iterate_strings(params))
    closure = (graph or ImportGraph()).find_closure(
        [*modules, *filter(_IMPORT_PATH.fullmatch, strings)],
        arguments,
        parent_packages=not is_kernel,
        exclude=["foldgauge.jit"] if is_kernel else [],
    )
    files, versions = dict(closure.files), {}
    if not is_kernel:
        for module, file in closure.files.items():
            files |= {f"{module}/{path.name}": path for path in _find_templates(file)}
        versions = {
            f"library:{package}": version
            for importer, package in closure.external
            if package in _NUMERICAL_LIBRARIES or not importer.startswith("foldgauge.")
            if (version := _find_library_version(package))
        }
    for string in strings:
        files |= _find_named_files(string)
    checksums = {name: _hash_if_readable(file, hash_function) for name, file in files.items()}
    return dict(sorted((checksums | versions).items()))


def hash_fingerprint(fingerprint: Fingerprint) -> str:
    """Return one digest of a fingerprint's names and values."""
    return hashlib.sha256(ascii(fingerprint).encode()).hexdigest()[:16]


def write_fingerprint(fingerprint: Fingerprint, path: Path) -> None:
    """Write one line for each input: its checksum or version, and its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.fsencode("".join(f"{fingerprint[name]} {name}\n" for name in fingerprint)))


def read_fingerprints(pipeline: str) -> Fingerprint:
    """Return the union of the fingerprints that were last written for the pipeline's stages."""
    fingerprint = {}
    for path in (FINGERPRINT_DIRECTORY / pipeline).glob("[!.]*"):
        for line in os.fsdecode(path.read_bytes()).splitlines():
            value, _, name = line.partition(" ")
            fingerprint[name] = value
    return fingerprint


def _hash_if_readable(file: Path, hash_function: Callable[[Path], str]) -> str:
    try:
        return hash_function(file)
    except OSError:  # The stage reports the error if it needs the file.
        return "unreadable"


def _iterate_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _iterate_strings(item)


@cache
def _find_templates(source: Path) -> list[Path]:
    """Return the files in the sibling directory templates/ whose names occur in `source`."""
    templates = source.with_name("templates").glob("*")
    return [file for file in templates if os.fsencode(file.name) in source.read_bytes()]


def _find_named_files(name: str) -> dict[str, Path]:
    """Return the file `name`, or the files in that directory, searching as the stages do."""
    for root in (Path(), get_project_root()):
        try:
            path = root / Path(name).expanduser()
        except RuntimeError:  # `~user` names no user.
            break
        if path.is_file():
            return {name: path}
        if path.is_dir():
            # A directory that contains the pipeline's outputs, such as ".", is not an input.
            if FINGERPRINT_DIRECTORY.resolve().is_relative_to(path.resolve()):
                break
            return {
                f"{name}/{file.relative_to(path).as_posix()}": file
                for file in path.rglob("*")
                if file.is_file() and "__pycache__" not in file.parts
            }
    return {}


def _find_library_version(package: str) -> str | None:
    """Return the version of the distribution that provides a top-level package, if any does."""
    from importlib import metadata, util

    if package in sys.stdlib_module_names or not package.isidentifier():
        return None
    for distribution in (_DISTRIBUTIONS.get(package, package), package):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(distribution)
    if package not in sys.modules and util.find_spec(package) is None:
        return None
    distributions = metadata.packages_distributions().get(package, [])
    return ",".join(map(metadata.version, sorted(set(distributions)))) or None
