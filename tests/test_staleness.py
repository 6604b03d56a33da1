"""Invalidation and repair of checkpoints and compiled kernels."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from foldgauge.staleness import compute_fingerprint
from foldgauge.study.checkpoints import Checkpoints


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("parameter", "file"),
    [("weights", "weights/nested/a.txt"), ("größe.txt", "größe.txt"), ("a" * 210, "a" * 210)],
    ids=["directory", "non-ascii", "long"],
)
def test_checkpoints_are_invalidated_by_file_in_settings(parameter, file):
    def read_checkpointed():
        checkpoints = Checkpoints(Path("checkpoints"), "math", {"params": {"path": parameter}})
        return checkpoints.map(lambda _: Path(file).read_text(), [0])

    Path(file).parent.mkdir(parents=True, exist_ok=True)
    for text in ("old", "new"):
        Path(file).write_text(text)
        assert read_checkpointed() == [text]


def test_checkpoints_recompute_only_empty_file():
    checkpoints = Checkpoints(Path("checkpoints"), "math", {})
    checkpoints.map(lambda job: "old", [1, 2])
    os.truncate(next(Path("checkpoints").iterdir()), 0)
    assert sorted(checkpoints.map(lambda job: "new", [1, 2])) == ["new", "old"]


def test_kernel_fingerprint_omits_parent_package_and_compiler(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("solvers").mkdir()
    Path("solvers/__init__.py").write_text("from . import unrelated")
    Path("solvers/kernel.py").write_text("import foldgauge.jit\nfrom .constants import DEPTH")
    for name in ("unrelated", "constants"):
        Path(f"solvers/{name}.py").touch()
    fingerprint = compute_fingerprint(["solvers.kernel"], is_kernel=True)
    assert list(fingerprint) == ["solvers.constants", "solvers.kernel"]


def test_kernel_is_recompiled_when_cache_file_is_truncated():
    source = "from foldgauge.jit import compile_kernel\n@compile_kernel()\ndef one(): return 1"
    Path("kernel.py").write_text(source)

    def run_kernel():
        script = "from kernel import one; print(one(), len(one.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": "cache"}
        return subprocess.check_output([sys.executable, "-c", script], env=environment).split()

    run_kernel()
    for pattern in ("*.nbi", "*.nbc"):
        os.truncate(next(Path("cache").rglob(pattern)), 40)
        assert run_kernel() == [b"1", b"0"]
    assert run_kernel() == [b"1", b"1"]
