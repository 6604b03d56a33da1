"""The speed of `compare`, against the DockQ package and TMscore, in CPU time on one core.

    python -m venv peers && peers/bin/pip install DockQ biotite  # DockQ needs NumPy 1
    ./run python benchmarks/compare.py --peer peers/bin/python

TMscore is in Debian's package tm-align. compare_agreement.py checks the values themselves.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import record
from compare_shared import (
    ONE_CORE,
    create_parser,
    extract_directory,
    list_target_files,
    run_baseline,
    write_structures,
)
from scipy.spatial.transform import Rotation

from foldgauge.structures.compare import compare, compare_files, compute_dockq
from foldgauge.structures.native import Native
from foldgauge.structures.read import read_structure
from foldgauge.structures.structure import concatenate_structures

COMPLEX = "casp15_multimer.H1140"  # the test complex with the most models
FOLDGAUGE = Path(sys.executable).with_name("foldgauge")
MISMATCHES = ["--allowed_mismatches", "100"]  # By default the package refuses any mutant.

# Reads its input as JSON, and prints its CPU time.
DOCKQ_LOOP = """
import json, sys, time
from DockQ.DockQ import load_PDB, run_on_all_native_interfaces
native, models, mapping = json.load(sys.stdin)
start = time.process_time()
native = load_PDB(native)
for model in models:
    run_on_all_native_interfaces(load_PDB(model), native, chain_map=mapping)
print(time.process_time() - start)
"""


def time_command(command: list) -> float:
    """Return the CPU time of a command on one core. Python may cache bytecode, as by default."""
    start = sum(os.times()[2:4])
    environment = os.environ | ONE_CORE | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(command, env=environment, capture_output=True, check=True)
    return sum(os.times()[2:4]) - start


def time_call(function, *arguments, **options) -> float:
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def run_dockq_only(native: Path, models: list[Path]) -> None:
    prepared = Native(read_structure(native))
    for model in models:
        compute_dockq(read_structure(model), prepared)


def benchmark_dockq(options):
    """Time DockQ. The package receives the chain mapping, and reuses its native in Python."""
    native, models = list_target_files(extract_directory(options, f"complexes/test/{COMPLEX}"))
    first = compare(read_structure(models[0]), read_structure(native))
    run_dockq_only(native, models[:1])  # JIT warm-up
    mapping = dict(pair.split(":")[::-1] for pair in first.chains.split())
    peer = [options.peer, "-m", "DockQ", "--short", "--n_cpu", "1", *MISMATCHES]
    # With mismatches allowed, it would also spend time on pairing unlike chains.
    peer += ["--mapping", f"{''.join(mapping.values())}:{''.join(mapping)}"]
    for command in ([FOLDGAUGE, "compare", native, *models], [*peer, models[0], native]):
        time_command(command)  # fills the bytecode caches
    size = {"models": len(models), "residues": first.native_residues}
    for _ in range(options.repeats):
        elapsed = time_command([FOLDGAUGE, "compare", native, *models])
        baseline_elapsed = sum(time_command([*peer, model, native]) for model in models)
        yield {"way": "commands", **size, "ours": elapsed, "theirs": baseline_elapsed}
        baseline_elapsed = run_baseline(options.peer, DOCKQ_LOOP, [native, models, mapping])
        elapsed = time_call(compare_files, native, models, workers=1)
        yield {"way": "python", **size, "ours": elapsed, "theirs": baseline_elapsed}
        elapsed = time_call(run_dockq_only, native, models)
        yield {"way": "dockq alone", **size, "ours": elapsed, "theirs": baseline_elapsed}


def benchmark_tmscore(options):
    """Time `compare_files` against one TMscore process per model."""
    targets = [
        list_target_files(target)
        for target in sorted(extract_directory(options, "decoys/test").iterdir())
    ]
    for native, models in targets:
        elapsed = time_call(compare_files, native, models, workers=1)
        baseline_elapsed = sum(time_command(["TMscore", model, native]) for model in models)
        yield {
            "target": native.parent.name,
            "models": len(models),
            "ours": elapsed,
            "theirs": baseline_elapsed,
        }


def benchmark_homomer(options):
    """Map an icosahedral shell onto a moved copy with shuffled chains."""
    rng = np.random.default_rng(0)
    chain = read_structure(record.HERE.parent / "src/foldgauge/web/5eep.pdb.gz")
    atoms = chain.atoms - chain.ca.mean(axis=0) + np.array([20.0, 11.0, 68.0])
    shell = [atoms @ rotation for rotation in Rotation.create_group("I").as_matrix()]
    shell = [copy + rng.normal(0, 0.5, 3) for copy in shell]  # makes the correct mapping unique
    order, rotation = rng.permutation(len(shell)), Rotation.random(rng=rng).as_matrix()
    native = concatenate_structures([replace(chain, atoms=copy) for copy in shell])
    model = concatenate_structures(
        [replace(chain, atoms=shell[index] @ rotation + 40) for index in order]
    )
    with tempfile.TemporaryDirectory() as directory:
        files = write_structures(directory, "shell", [native, model])
        mapping = compare(*map(read_structure, files[::-1])).native_rows[:: len(chain)] // len(
            chain
        )
        size = {
            "chains": len(shell),
            "residues": len(chain),
            "right": int((mapping == order).sum()),
        }
        for _ in range(options.repeats):
            yield size | {"seconds": time_command([FOLDGAUGE, "compare", *files])}


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        options.keep = options.keep or Path(temporary_directory)
        checks = {
            "dockq": benchmark_dockq,
            "tmscore": benchmark_tmscore,
            "homomer": benchmark_homomer,
        }
        tables = {name: list(check(options)) for name, check in checks.items()}
    record.report_results(options, "compare-speed", **tables)
