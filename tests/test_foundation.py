import math
import os
import subprocess
import sys

import pytest

from foldgauge.atomic_io import replace_atomically, write_text
from foldgauge.errors import InputError
from foldgauge.parallel import parallel_map
from foldgauge.records import Curve, Record
from foldgauge.text import decode_text


def test_failed_write_keeps_old_file_and_removes_temporary_file(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")

    def write_half():
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text("ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_write_removes_temporary_files_of_dead_processes_only(tmp_path):
    script = (
        "import os, pathlib; from foldgauge.atomic_io import replace_atomically\n"
        "with replace_atomically(pathlib.Path('a.csv')) as path: path.touch(); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    live_names = {f".{os.getppid()}.partial.b.csv", ".999999999-otherhost.partial.b.csv"}
    for name in live_names:
        (tmp_path / name).touch()
    write_text(tmp_path / "c.csv", "")
    assert {path.name for path in tmp_path.iterdir()} == {*live_names, "c.csv"}


def test_truncated_record_names_file_and_remedy(tmp_path):
    (tmp_path / "record.json").write_text('{"format": 1, "kind": "mo')
    with pytest.raises(InputError, match=r"record\.json is not a valid record; .*dvc repro"):
        Record.read(tmp_path / "record.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_decode_text_reads_unicode_encodings(encoding):
    assert decode_text("id,цена\n".encode(encoding), "t.csv") == "id,цена\n"


def test_decode_text_rejects_legacy_code_page():
    with pytest.raises(InputError, match=r"t\.csv, line 2: .* save it as UTF-8"):
        decode_text("id,name\n1,цена\n".encode("cp1251"), "t.csv")


def test_record_round_trips_and_key_ignores_timings(tmp_path):
    curves = {"best": Curve(steps=[1, 2], values=[math.inf, 0.5])}
    record = Record(
        kind="model", name="a", metrics={"rmse": 1.5}, seconds={"fit": 3}, curves=curves
    )
    record.write(tmp_path / "record.json")
    assert Record.read(tmp_path / "record.json") == record
    assert record.model_copy(update={"seconds": {"fit": 9}}).key == record.key
    assert record.model_copy(update={"metrics": {"rmse": 1.6}}).key != record.key


def test_format_1_record_loads(tmp_path):
    path = tmp_path / "record.json"
    path.write_text(
        '{"format": 1, "kind": "model", "name": "a", "params": {"seed": 0}, "metrics": {"r2": 0.5},'
        '"seconds": {"fit": 1.0}, "curves": {"c": {"steps": [1], "values": [2.0]}},'
        '"details": {"d": [1]}, "plots": ["a.png"]}'
    )
    record = Record.read(path)
    assert (record.metrics["r2"], record.curves["c"].values) == (0.5, [2.0])


@pytest.mark.parametrize(("workers", "threads"), [(1, False), (2, True), (2, False)])
def test_parallel_map_preserves_order(workers, threads):
    assert parallel_map(abs, range(-9, 0), workers=workers, threads=threads) == list(
        range(9, 0, -1)
    )


def test_dead_local_worker_raises_and_pool_recovers():
    with pytest.raises(InputError, match=r"^A worker process died"):
        parallel_map(os._exit, [1, 1], workers=2)
    assert parallel_map(abs, [-1, -2], workers=2) == [1, 2]


def test_workers_and_descendants_exit_with_killed_parent():
    program = "import os, time; print(os.getpid(), os.getppid(), flush=True); time.sleep(60)"
    script = (
        "import subprocess, sys; from foldgauge.parallel import parallel_map;"
        f"parallel_map(subprocess.run, [[sys.executable, '-c', {program!r}]] * 2, workers=2)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        process_ids = parent.stdout.readline().split()
        parent.kill()
        parent.communicate(timeout=30)  # The pipe closes once its last writer has gone.
    assert len(process_ids) == 2  # a program and its worker


def test_kernel_cache_is_invalidated_by_edit_to_imported_module(tmp_path):
    files = {
        "__init__": "",
        "constants": "DEPTH = 1",
        "pair": "import numba\nfrom .constants import DEPTH\nenergy = numba.njit(lambda: DEPTH)",
        "relax": "from foldgauge.jit import compile_kernel\nfrom physics import pair\n"
        "@compile_kernel()\ndef total(): return 10 * pair.energy()",
    }
    (tmp_path / "physics").mkdir()
    for name, text in files.items():
        (tmp_path / f"physics/{name}.py").write_text(text)

    def run_kernel():
        script = "from physics.relax import total; print(total(), len(total.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split()

    assert run_kernel() == [b"10", b"0"]
    assert run_kernel() == [b"10", b"1"]
    (tmp_path / "physics/constants.py").write_text("DEPTH = 22")
    assert run_kernel() == [b"220", b"0"]


def test_only_jit_module_enables_numba_cache(root):
    caching = [file.name for file in root.glob("src/**/*.py") if b"cache=True" in file.read_bytes()]
    assert caching == ["jit.py"]
