import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest
from click.testing import CliRunner

from foldgauge.cli import main
from foldgauge.errors import WorkerError
from foldgauge.structures import batch, describe
from foldgauge.structures.checkpoint import open_checkpoint
from foldgauge.structures.sources import LIMITS
from foldgauge.structures.write import to_pdb

from ..proteins import make_protein, save_pdb

FORKED_RUN = """
import os, sys
from foldgauge.parallel import can_fork
from foldgauge.structures import batch, checkpoint, sources

def count_residues(structure):
    if len(structure) == 30 and sys.argv[2] == "kill":
        import time; time.sleep(0.5); os._exit(1)
    return len(structure), os.getpid()

batch._MIN_PARALLEL_BYTES = batch._MIN_SPLIT_BYTES = batch._TASK_BYTES = 12
assert can_fork()
with checkpoint.open_checkpoint("key"):
    results, _ = batch.map_models(count_residues, sys.argv[1], sources.LIMITS, workers=2)
print([result.value[0] for result in results], len({result.value[1] for result in results}))
"""


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache" / name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(batch, "_TASK_BYTES", 1)
    return tmp_path / "cache/foldgauge/checkpoints"


@pytest.fixture
def models(tmp_path):
    for length in range(20, 26):
        save_pdb(make_protein()[:length], tmp_path / "models" / f"{length}.pdb")
    return tmp_path / "models"


def run_batch(paths, interrupt_at=None, key="key"):
    """Return the results, and the lengths of the models that were computed."""
    computed, results = [], []

    def count_residues(structure):
        if len(structure) == interrupt_at:
            raise KeyboardInterrupt
        computed.append(len(structure))
        return len(structure)

    with suppress(KeyboardInterrupt), open_checkpoint(key):
        results, _ = batch.map_models(count_residues, paths, LIMITS)
    return [result.value for result in results], computed


def test_map_models_resumes_in_order_and_deletes_checkpoint(models, cache_directory):
    assert run_batch(models, interrupt_at=23) == ([], [20, 21, 22])
    assert run_batch(models, key="other options")[1] == [20, 21, 22, 23, 24, 25]
    save_pdb(make_protein()[:30], models / "21.pdb")
    assert run_batch(models) == ([20, 30, 22, 23, 24, 25], [30, 23, 24, 25])
    assert not list(cache_directory.iterdir())


def test_map_models_recomputes_after_confidence_file_changes(models):
    run_batch(models, interrupt_at=23)
    (models / "20.json").write_text("{}")
    assert len(run_batch(models)[1]) == 6


def test_map_models_ignores_truncated_record(models, cache_directory):
    run_batch(models, interrupt_at=22)
    run_batch(models, interrupt_at=24)
    (path,) = cache_directory.iterdir()
    path.write_bytes(path.read_bytes()[:-10])
    assert run_batch(models)[1] == [22, 23, 24, 25]


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked only on Linux")
def test_forked_workers_resume_file_after_one_dies(tmp_path):
    path = tmp_path / "models.pdb"
    path.write_text("".join(to_pdb(make_protein()[:length]) for length in range(20, 33)))
    killed, resumed = (
        subprocess.run(
            [sys.executable, "-c", FORKED_RUN, path, mode],
            capture_output=True,
            text=True,
            check=False,
        )
        for mode in ("kill", "finish")
    )
    assert "WorkerError: A worker process died" in killed.stderr
    lengths, process_count = resumed.stdout.rsplit(maxsplit=1)
    assert lengths == str(list(range(20, 33)))
    assert int(process_count) > 2  # Some results are from the first run's workers.


@pytest.mark.parametrize("error", [KeyboardInterrupt, WorkerError])
def test_describe_writes_finished_rows_and_resumes(models, tmp_path, monkeypatch, error):
    computed, run_task = [], batch._run_task

    def run_or_fail(*arguments):
        computed.append(arguments)
        if len(computed) == 4:
            raise error
        return run_task(*arguments)

    monkeypatch.setattr(batch, "_run_task", run_or_fail)
    monkeypatch.setattr(describe, "describe", lambda structure: {"residues": len(structure)})
    command = ["describe", str(models), "-o", str(tmp_path / "out.csv")]
    result = CliRunner().invoke(main, command)
    assert "Interrupted after 3 models, whose rows are in" in result.stderr
    assert pd.read_csv(tmp_path / "out.partial.csv")["residues"].tolist() == [20, 21, 22]
    assert CliRunner().invoke(main, command).exit_code == 0
    assert pd.read_csv(tmp_path / "out.csv")["residues"].tolist() == list(range(20, 26))
    assert len(computed) == 7
    assert not (tmp_path / "out.partial.csv").exists()
