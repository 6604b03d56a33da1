"""Times every feature through each of its interfaces, small and large, and then the peers.

    ./run python benchmarks/everything.py [CASE...] [--size small] [--via command] [--record]

Run it in the trained study. `timed` stands for all cases but `load`, `study` and `peers`, which are
scripts of their own. With --record, a run replaces only the rows that it measured. It exits with 1
if a case fails or misses a limit. cases.py lists the cases, and timing.py runs them.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import record
import requests
from cases import CASES, INTERFACES, SCRIPTS, SIZES
from timing import HERE, Runner, SkippedError

RECORD = record.RECORDS / "everything.json"
MAX_HELP_SECONDS = 0.3
MIN_SPEEDUP = 1.7  # of `score` by all workers, with their start


def time_case(runner, name, options, failures):
    case = CASES[name]
    for size, via in product(options.size or SIZES, options.via or INTERFACES):
        if not (n := case.get_size(size, via)):
            continue
        n = max(round(n * options.scale), case.small or 2) if size == "large" else n
        label = f"{name:20} {n:>9,} {via:10}"
        try:
            cost = runner.measure_case(case, n, via, options.repeats if size == "small" else 1)
        except SkippedError as reason:
            print(f"{name:20} skipped: {reason}", flush=True)
            return
        except (RuntimeError, requests.RequestException) as error:
            failures.append(f"{label} failed: {error}")
            continue
        seconds = statistics.median(cost.seconds)
        print(f"{label} {seconds:9.3f} s {cost.megabytes:6.0f} MB", flush=True)
        if cost.compiled:
            failures.append(f"{label} compiled on a second run")
        yield {
            **{"case": name, "size": size, "via": via, "title": case.title},
            **{"n": n, "unit": case.unit, "seconds": seconds},
            **{"fastest": min(cost.seconds), "slowest": max(cost.seconds)},
            **{"megabytes": cost.megabytes, "compiled": cost.compiled},
        }


def index_rows(rows):
    return {(row["case"], row["size"], row["via"]): row for row in rows}


def find_missed_limits(rows, scale):
    seconds = {key: row["seconds"] for key, row in index_rows(rows).items()}
    if seconds.get(("help", "small", "command"), 0) >= MAX_HELP_SECONDS:
        yield "--help is slow"
    serial_seconds, parallel_seconds = (
        seconds.get(("score-one-file", "large", via)) for via in ("one_worker", "command")
    )
    if (
        scale >= 1
        and serial_seconds
        and parallel_seconds
        and serial_seconds / parallel_seconds < MIN_SPEEDUP
    ):
        yield f"all workers give under {MIN_SPEEDUP} times one"


def record_rows(options, rows):
    """Merge `rows` into the existing record, in the order of the cases."""
    earlier = json.loads(RECORD.read_text())["tables"]["times"] if RECORD.exists() else []
    known = index_rows([*earlier, *rows])
    keys = (key for key in product(CASES, SIZES, INTERFACES) if CASES[key[0]].get_size(*key[1:]))
    sys.argv[1:] = ["timed"]  # The record names the command that makes all of it.
    record.report_results(options, RECORD.stem, times=[known[key] for key in keys if key in known])


def run_scripts(name, options, failures):
    one_core = {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1"} if name == "peers" else {}
    for line in SCRIPTS[name]:
        print(f"\n== {line}", flush=True)
        script, *arguments = shlex.split(line.format(mirror=shlex.quote(options.mirror)))
        command = [sys.executable, HERE / script, *arguments, *["--record"] * options.record]
        if subprocess.run(command, env=os.environ | one_core).returncode:
            failures.append(f"{script} failed; its docstring says what it needs")


def parse_options():
    names = [*CASES, "timed", *SCRIPTS]
    parser = record.create_parser(__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(names))
    parser.add_argument("--size", choices=SIZES, action="append")
    parser.add_argument("--via", choices=INTERFACES, action="append")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the large sizes")
    parser.add_argument("--repeats", type=int, default=3, help="of each small case")
    parser.add_argument("--keep", type=Path, help="a directory that keeps the inputs for next time")
    parser.add_argument("--mirror", default="../shared/data", help="holds the peers' inputs")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"no case is named {unknown.pop()}; choose from {', '.join(names)}")
    return options


def main():
    options, failures, rows = parse_options(), [], []
    selected = options.cases or ["timed", *SCRIPTS]
    with tempfile.TemporaryDirectory() as temporary_directory:
        runner = Runner(Path(options.keep or temporary_directory).resolve())
        runner.directory.mkdir(exist_ok=True)
        if not runner.measure_process(
            [sys.executable, "-c", "import numba; numba.njit(lambda: 1)()"]
        ).compiled:
            failures.append("compilation is not detected with this version of Numba")
        for name in CASES:
            if name in selected or "timed" in selected:
                rows += time_case(runner, name, options, failures)
    if rows and options.record:
        record_rows(options, rows)
    for name in SCRIPTS:
        if name in selected:
            run_scripts(name, options, failures)
    sys.exit("\n".join([*failures, *find_missed_limits(rows, options.scale)]) or 0)


if __name__ == "__main__":
    main()
