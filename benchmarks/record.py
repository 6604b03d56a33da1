"""Prints a benchmark's results and, with `--record`, keeps them for docs/figures.md.

A record is `records/NAME.json`: the command, its date, commit and machine, and tables of rows.
"""

import argparse
import datetime
import json
import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent.resolve()
RECORDS = HERE / "records"
DIGITS = 6  # significant digits


def create_parser(description):
    """Create an argument parser with the option `--record`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--record", action="store_true", help="keep the results in records/")
    return parser


def report_results(options, name, **tables):
    """Print each table, a DataFrame or a list of dictionaries, and record them if asked."""
    import pandas as pd  # Late, since a child process's peak memory starts at its parent's.

    frames = {key: pd.DataFrame(rows) for key, rows in tables.items()}
    for key, frame in frames.items():
        print(f"\n{key}\n{frame.to_string(index=False)}", flush=True)
    if not options.record:
        return
    arguments = [
        _strip_absolute_path(argument) for argument in sys.argv[1:] if argument != "--record"
    ]
    head = {
        "command": shlex.join([f"benchmarks/{Path(sys.argv[0]).name}", *arguments]),
        "date": datetime.date.today().isoformat(),
        "commit": _run_git("rev-parse", "--short", "HEAD"),
        "machine": describe_machine(),
    }
    body = ",\n".join(f'"{key}": [\n{_format_rows(frame)}\n]' for key, frame in frames.items())
    (RECORDS / f"{name}.json").write_text(f'{json.dumps(head)[:-1]}, "tables": {{\n{body}\n}}}}\n')


def describe_machine():
    """Return a description such as "AMD EPYC, 2 cores"."""
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    return f"{processor}, {os.cpu_count()} cores"


def _format_rows(frame):
    """Format one row per line, for readable diffs."""
    rows = [
        {key: _round_value(value) for key, value in row.items()} for row in frame.to_dict("records")
    ]
    return ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows)


def _round_value(value):
    if not isinstance(value, float):
        return value
    return float(f"{value:.{DIGITS}g}") if math.isfinite(value) else None


def _strip_absolute_path(argument):
    """Reduce an absolute path, which is specific to a machine, to its last component."""
    return Path(argument).name if Path(argument).is_absolute() else argument


def _run_git(*arguments):
    return subprocess.check_output(["git", "-C", HERE, *arguments], text=True).strip()
