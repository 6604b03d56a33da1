"""How `compare` pairs renumbered trims, different chains by structure, and predicted homodimers.

python -m venv peers && peers/bin/pip install DockQ biotite  # DockQ needs NumPy 1
./run python benchmarks/compare_pairing.py --peer peers/bin/python

TMalign is in Debian's package tm-align.
"""

import os
import re
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import record
from compare_agreement import select_shared_atoms
from compare_shared import (
    create_parser,
    extract_directory,
    list_target_files,
    run_baseline,
    write_structures,
)
from scipy.spatial.transform import Rotation

from foldgauge.errors import InputError
from foldgauge.structures.compare import compare, compute_dockq, find_matched_rows
from foldgauge.structures.read import read_structure

MAX_DOCKQ_DIFFERENCE = 0.05

# Reads (model, native) pairs as JSON, and prints each one's DockQ for both chain mappings.
DOCKQ = """
import json, sys
from DockQ.DockQ import load_PDB, run_on_all_native_interfaces
results = []
for model, native in (map(load_PDB, files) for files in json.load(sys.stdin)):
    names = [chain.id for chain in model]
    mappings = (dict(zip([chain.id for chain in native], order)) for order in (names, names[::-1]))
    scores = (run_on_all_native_interfaces(model, native, mapping)[1] for mapping in mappings)
    results.append(list(scores))
print(json.dumps(results))
"""


def check_trims(options, count=500):
    """Cut up to ten segments from a chain, move and renumber the rest, and pair it again."""
    rng = np.random.default_rng(2)
    files = sorted(extract_directory(options, "natives").rglob("*.pdb"))
    exact_count = 0
    for file in rng.choice(files, count, replace=False):
        native = read_structure(file)
        selected = np.ones(len(native), dtype=bool)
        for start in rng.integers(len(native), size=rng.integers(1, 11)):
            selected[start : start + rng.integers(1, len(native) // 7)] = False
        rows = np.flatnonzero(selected)
        atoms = native.atoms[rows] @ Rotation.random(rng=rng).as_matrix()
        model = replace(native[rows], atoms=atoms.round(3), numbers=np.arange(len(rows)) + 1)
        try:
            model_rows, native_rows = find_matched_rows(model, native)
        except InputError:
            continue
        exact_count += np.array_equal(native_rows, rows) and (np.diff(model_rows) == 1).all()
    return [{"trims": count, "exact": int(exact_count)}]


def check_tm_align(options, count=200):
    """Align random pairs of chains. The CPU times include reading, and TMalign's startup."""
    rng = np.random.default_rng(2)
    files = sorted(extract_directory(options, "natives").rglob("*.pdb"))
    compare(*map(read_structure, files[:2]), alignment="structure")  # JIT warm-up
    for pair in rng.choice(files, (count, 2), replace=False):
        start, baseline_start = time.process_time(), sum(os.times()[2:4])
        actual = compare(*map(read_structure, pair), alignment="structure").tm_score
        seconds = time.process_time() - start
        output = subprocess.check_output(["TMalign", *pair], text=True)
        yield {
            "difference": actual - float(re.findall(r"TM-score= ?([\d.]+)", output)[1]),
            "seconds": seconds,
            "baseline_seconds": sum(os.times()[2:4]) - baseline_start,
        }


def check_homodimers(options):
    """Run the DockQ package where our DockQ differs from that of the ELIXIR benchmark."""
    table = pd.read_csv(options.mirror / "data/confidence/elixir_homodimers.csv.xz")
    published = dict(zip(table["target"], table["dockq"], strict=True))
    rows, files = [], []
    with tempfile.TemporaryDirectory() as directory:
        for target in sorted(
            extract_directory(options, "more_models").glob("*/elixir_homodimer.*")
        ):
            native_file, (model_file,) = list_target_files(target)
            model, native = read_structure(model_file), read_structure(native_file)
            name, docking = target.suffix[1:], compute_dockq(model, native)
            rows.append({"target": name, "published": published[name], "actual": docking.dockq})
            if abs(docking.dockq - published[name]) > MAX_DOCKQ_DIFFERENCE:
                paired = write_structures(directory, name, select_shared_atoms(model, native))
                files += [(model_file, native_file), paired[::-1]]
                rows[-1]["fnat"] = docking.fnat
        results = iter(run_baseline(options.peer, DOCKQ, files))
    for row in rows:
        if "fnat" in row:
            # The matched atoms are written under the native's chain names, which fix the mapping.
            row["package"], row["package_paired"] = max(next(results)), next(results)[0]
    return rows


if __name__ == "__main__":
    options = create_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        options.keep = options.keep or Path(temporary_directory)
        checks = {"trims": check_trims, "tm_align": check_tm_align, "homodimers": check_homodimers}
        tables = {name: list(check(options)) for name, check in checks.items()}
    record.report_results(options, "compare-pairing", **tables)
