"""The tags that identify the user, code and libraries that produced a run."""

import getpass
import os
import platform
import subprocess
from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from foldgauge.import_graph import find_source_files, is_installed
from foldgauge.staleness import hash_file, hash_fingerprint, read_fingerprints

# Every run rewrites these tracked outputs, so they don't make the working tree dirty.
_OUTPUT_PATHSPECS = (":(exclude,glob)**/dvc.lock", ":(exclude)reports")


def collect_provenance_tags(project_root: Path, pipeline: str) -> dict[str, str]:
    """Return the tags of a new run, from the fingerprints that the pipeline ran with.

    The commit is omitted unless it contains every source file in those fingerprints. foldgauge's
    own files are exempt if they lie outside the project or in site-packages, like a library's.
    """
    fingerprint = read_fingerprints(pipeline)
    files = {
        name: file for name, file in find_source_files(fingerprint).items() if name in fingerprint
    }
    project_files = [
        file
        for module, file in files.items()
        if not module.startswith("foldgauge.")
        or (file.is_relative_to(project_root) and not is_installed(file))
    ]
    is_unchanged = all(hash_file(file) == fingerprint[module] for module, file in files.items())
    tags = {
        "mlflow.user": _get_user_name(),
        "dvc_experiment": os.environ.get("DVC_EXP_NAME", ""),
        "version.python": platform.python_version(),
        **{f"version.{name}": version(name) for name in ("foldgauge", "numpy", "pandas")},
        **{
            name.replace("library:", "version."): number
            for name, number in fingerprint.items()
            if name.startswith("library:")
        },
    }
    if files:
        tags["source_fingerprint"] = hash_fingerprint(
            {name: fingerprint[name] for name in sorted(files)}
        )
    if commit := _run_git("rev-parse", "--quiet", "--verify", "HEAD"):
        is_committed = is_unchanged and _are_in_commit(project_files, commit)
        changes = _run_git("status", "--porcelain", "-uno", "--", ".", *_OUTPUT_PATHSPECS)
        tags["mlflow.source.git.dirty"] = str(bool(changes) or not is_committed).lower()
        if files and is_committed:
            tags["mlflow.source.git.commit"] = commit
    return {key: value for key, value in tags.items() if value}


def _are_in_commit(files: Collection[Path], commit: str) -> bool:
    """Compare by content, since `dvc exp run --temp` imports files from two working trees."""
    blobs = _run_git("hash-object", "--", *map(str, files)).split()
    tree = _run_git("ls-tree", "-r", "--full-tree", commit).split()
    return len(blobs) == len(files) and set(blobs) <= set(tree)


def _run_git(*arguments: str) -> str:
    """Return Git's standard output, which is empty without Git or a repository."""
    try:
        result = subprocess.run(["git", *arguments], capture_output=True)
    except FileNotFoundError:
        return ""
    return os.fsdecode(result.stdout).strip()


def _get_user_name() -> str:
    with suppress(OSError):  # A container's user may have no name.
        return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    return ""
