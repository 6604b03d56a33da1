"""Times a cold run of the default study in a temporary directory, then a no-op run.

    ./run python benchmarks/study.py                    the default study
    ./run python benchmarks/study.py --folds 5          with `evaluation.folds`
    ./run python benchmarks/study.py --release DIR      by the source of an earlier release
    ./run python benchmarks/study.py 1 10               also on ten jittered copies of the rows

Each configuration has its own record. The script exits with 1 if a run needs 8 GB, or breaks one
of `LIMITS`. With `--record`, the limits also apply to the runs that were recorded earlier.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import psutil
import record
from memory import sample_peak_memory
from ruamel.yaml import YAML

MAX_BYTES = 8e9
# (run, baseline run, maximum ratio of their times)
LIMITS = [
    ("study", "study_release", 0.8),
    ("study_5_folds", "study", 4),
    ("study_10_times", "study", 15),
]
JITTER = 0.005  # of each value, so that the copies are no duplicates


def write_table(path, copies):
    import numpy as np
    import pandas as pd
    from casp_table import load_casp

    dataset = load_casp()
    X = np.tile(dataset.X, (copies, 1))
    X[len(dataset.X) :] *= np.random.default_rng(0).normal(1, JITTER, X[len(dataset.X) :].shape)
    table = pd.DataFrame(X.round(5), columns=dataset.features)
    table.assign(RMSD=np.tile(dataset.y, copies)).to_csv(path, index=False)


def create_study(directory, copies, options):
    source, yaml = options.release or Path(), YAML()
    # The copy has no compiled kernels, so the time includes their compilation.
    shutil.copytree(source / "src", directory / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("dvc.yaml", ".dvcignore"):
        shutil.copy(source / name, directory)
    params = yaml.load(options.params or source / "params.yaml")
    if mirror := params["data"].get("mirror"):
        params["data"]["mirror"] = str(Path(mirror).resolve())
    if copies > 1:
        write_table(directory / "table.csv", copies)
        params["data"]["source"] = "table.csv"
    if options.folds:
        params["evaluation"]["folds"] = options.folds
    yaml.dump(params, directory / "params.yaml")
    subprocess.run(["dvc", "init", "-q", "--no-scm"], cwd=directory, check=True)


def measure_repro(directory):
    """Return the run's costs, and each stage's seconds until DVC starts the next."""
    starts = [("DVC's start", time.perf_counter())]
    environment = os.environ | {"PYTHONPATH": str(directory / "src")}
    process = psutil.Popen(
        ["dvc", "repro"], cwd=directory, env=environment, stdout=subprocess.PIPE, text=True
    )

    def read_stage_starts():
        with process.stdout:
            for line in process.stdout:
                if stage := re.match(r"Running stage '(.+)':", line):
                    starts.append((stage[1], time.perf_counter()))
        return *os.wait4(process.pid, 0)[1:], time.perf_counter()

    (status, usage, ended), sampled = sample_peak_memory(process, read_stage_starts)
    if status:
        sys.exit("dvc repro failed")
    costs = {
        "seconds": ended - starts[0][1],
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_bytes": max(sampled, 1024 * usage.ru_maxrss),
    }
    spans = pairwise([*starts, (None, ended)])
    return costs, [{"stage": name, "seconds": end - start} for (name, start), (_, end) in spans]


def run_study(copies, options):
    """Return the name of the run's record, and its costs."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        create_study(directory, copies, options)
        costs, stages = measure_repro(directory)
        costs["stored_bytes"] = sum(file.stat().st_size for file in (directory / "data").rglob("*"))
        costs["idle_seconds"] = measure_repro(directory)[0]["seconds"]
    name = "study_release" if options.release else "study"
    name += f"_{copies}_times" if copies > 1 else ""
    name += f"_{options.folds}_folds" if options.folds else ""
    record.report_results(options, name, costs=[costs], stages=stages)
    return name, costs


def find_limit_violations(measured, options):
    files = record.RECORDS.glob("study*.json") if options.record else []
    runs = {file.stem: json.loads(file.read_text())["tables"]["costs"][0] for file in files}
    runs |= measured
    for name, other, limit in LIMITS:
        if {name, other} <= runs.keys() and {name, other} & measured.keys():
            ratio = runs[name]["seconds"] / runs[other]["seconds"]
            print(f"{name} takes {ratio:.2f} times as long as {other}; the limit is {limit}.")
            if ratio > limit:
                yield f"{name} is too slow."
    for name, costs in measured.items():
        if costs["peak_bytes"] >= MAX_BYTES:
            yield f"{name} needs {MAX_BYTES / 1e9:g} GB or more."


def main():
    parser = record.create_parser(__doc__)
    parser.add_argument("copies", nargs="*", type=int, default=[1], help="copies of the CASP rows")
    parser.add_argument("--folds", type=int)
    parser.add_argument("--release", type=Path, help="a directory with that release's files")
    parser.add_argument("--params", type=Path, help="another params.yaml, for a quick check")
    options = parser.parse_args()
    measured = dict(run_study(copies, options) for copies in options.copies)
    if violations := list(find_limit_violations(measured, options)):
        sys.exit(" ".join(violations))


if __name__ == "__main__":
    main()
