"""Creates a study outside the checkout, from the repository's own pipeline files."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from foldgauge.atomic_io import write_text
from foldgauge.errors import InputError

FORMAT = 3  # of a study directory
MANIFEST_FILE = ".dvc/foldgauge.json"

_PACKAGE = Path(__file__).resolve().parents[1]
# pyproject.toml copies these files into the wheel. An editable install reads the checkout itself.
CHECKOUT = _PACKAGE / "originals" if (_PACKAGE / "originals").is_dir() else _PACKAGE.parents[1]
_PATTERNS = ("dvc.yaml", "params.yaml", "pipelines/*/*.yaml", "pipelines/*/*.csv")
_DVC_SETTINGS = (".dvc/config", ".dvc/.gitignore", ".dvcignore")
_GIT_SETTINGS = (".gitignore", ".gitattributes")
_DEFAULT_MIRROR = "../shared/data"

_LAUNCHER = """\
#!/bin/sh
# Runs its arguments in the environment of the `foldgauge` on the PATH, or else in this one:
python={python}

if executable=$(command -v foldgauge); then
  sibling_python=$(dirname "$(readlink -f "$executable")")/python
  if [ -x "$sibling_python" ]; then python=$sibling_python; fi
fi
[ -x "$python" ] || {{ echo "Activate an environment that has foldgauge." >&2; exit 1; }}

export PATH="${{python%/*}}:$PATH"
if [ "$1" = python ]; then shift; exec "$python" "$@"; fi
exec "${{@:-foldgauge}}"
"""


def create_study(directory: Path, mirror: Path | None = None) -> list[str]:
    """Create a study atomically, and return the names of existing Git settings that it kept."""
    if not shutil.which("git"):
        raise InputError("A study needs Git; install it, then try again")
    texts = _render_study_files(mirror)
    existing = [name for name in _GIT_SETTINGS if os.path.lexists(directory / name)]
    files = {directory / name: text for name, text in texts.items() if name not in existing}
    for path in files:
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and init overwrites nothing; name another directory")

    with ExitStack() as rollback:
        for path, text in files.items():
            for parent in reversed(path.parents):
                if not parent.is_dir():
                    parent.mkdir()
                    rollback.callback(parent.rmdir)
            write_text(path, text)
            rollback.callback(path.unlink)
        (directory / "run").chmod(0o755)
        _initialize_git(directory)
        rollback.pop_all()
    return existing


def _render_study_files(mirror: Path | None) -> dict[str, str]:
    if mirror is None and Path(_DEFAULT_MIRROR).is_dir():
        mirror = Path(_DEFAULT_MIRROR)
    files = read_originals()
    for name, text in files.items():
        if name.endswith("dvc.yaml"):
            files[name] = add_launcher(text, "./run ")
        elif name.endswith("params.yaml") and mirror:
            files[name] = _rewrite_mirror_paths(text, mirror.resolve())
    launcher = _LAUNCHER.format(python=shlex.quote(sys.executable))
    return files | {"run": launcher, MANIFEST_FILE: build_manifest()}


def read_originals() -> dict[str, str]:
    """Return the repository's files that a study is derived from, by relative path."""
    return {
        path.relative_to(CHECKOUT).as_posix(): path.read_text("utf-8")
        for pattern in (*_PATTERNS, *_DVC_SETTINGS, *_GIT_SETTINGS)
        for path in sorted(CHECKOUT.glob(pattern))
    }


def read_original_pipelines() -> dict[str, str]:
    """Return the repository's dvc.yaml files, by relative path."""
    return {name: text for name, text in read_originals().items() if name.endswith("dvc.yaml")}


def build_manifest() -> str:
    """Return the format and the dvc.yaml files, which `upgrade` later uses as its merge base."""
    return json.dumps({"format": FORMAT, "files": read_original_pipelines()}, indent=1) + "\n"


def add_launcher(text: str, launcher: str) -> str:
    """Prefix each command in a dvc.yaml with `launcher`."""
    return re.sub(r"(cmd: (?:[>|]-?\s+)?)(?=foldgauge )", rf"\g<1>{launcher}", text)


def _rewrite_mirror_paths(text: str, mirror: Path) -> str:
    """Rewrite the paths in a params.yaml that are relative to the default data mirror."""

    def rewrite_path(match: re.Match[str]) -> str:
        path = os.path.normpath(mirror / os.path.relpath(match[0], _DEFAULT_MIRROR))
        return json.dumps(path, ensure_ascii=False)  # JSON's quoting is also YAML's.

    return re.sub(r"\.\./shared/\S+", rewrite_path, text)


def _initialize_git(directory: Path) -> None:
    """Run `git init`, unless an enclosing repository would track the study."""

    def run_git(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["git", *arguments], cwd=directory, capture_output=True, text=True)

    is_tracked = (
        run_git("check-ignore", "dvc.yaml").returncode == 1
    )  # 0 if ignored, 128 without Git
    if not is_tracked and (result := run_git("init")).returncode:
        raise InputError(f"`git init` failed in {directory}: {' '.join(result.stderr.split())}")
