"""Agreement of `compare` with DockQ, biotite and published values, and its matching accuracy.

python -m venv peers && peers/bin/pip install DockQ biotite  # DockQ needs NumPy 1
./run python benchmarks/compare_agreement.py --peer peers/bin/python
"""

import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import record
from compare_shared import (
    create_parser,
    extract_directory,
    list_target_files,
    run_baseline,
    write_structures,
)

from foldgauge.errors import InputError
from foldgauge.structures.compare import compare, compare_files, find_matched_rows
from foldgauge.structures.native import Native
from foldgauge.structures.read import read_structure
from foldgauge.structures.residues import CB, MIRROR_SLOT, SLOTS
from foldgauge.structures.structure import Structure

MAX_DOCKQ_DIFFERENCE = 0.005  # A larger DockQ difference is recomputed on the matched atoms only.
SAME_FOLD = 0.45  # TM-score

# Both scripts read and print JSON.
DOCKQ = """
import contextlib, io, json, logging, sys
from DockQ import DockQ
DockQ.progress_map = lambda function, items, **_: list(map(function, items))
logging.disable()
answers = {}
for model, native in json.load(sys.stdin):
    DockQ.print_results = lambda info, *_: answers.update(
        {model: [info["GlobalDockQ"], info["best_mapping"]]}
    )
    sys.argv = ["DockQ", model, native]
    with contextlib.suppress(SystemExit, Exception), contextlib.redirect_stdout(io.StringIO()):
        DockQ.main()
print(json.dumps(answers, default=float))
"""
BIOTITE = """
import json, sys
from biotite.structure import lddt
from biotite.structure.io import load_structure
pairs = ([load_structure(file) for file in files] for files in json.load(sys.stdin))
print(json.dumps([
    [float(lddt(native, model, exclude_same_chain=apart)) for apart in (False, True)]
    for native, model in pairs
]))
"""


def select_shared_atoms(model: Structure, native: Structure) -> list[Structure]:
    """Return (native, model) with only their shared atoms, under the native's labels."""
    rows, native_rows = find_matched_rows(model, native)
    same = model.types[rows] == native.types[native_rows]
    model, native = model[rows[same]], native[native_rows[same]]
    shared = (model.present & native.present)[:, :, None]
    return [
        replace(native, atoms=np.where(shared, structure.atoms, np.nan))
        for structure in (native, model)
    ]


def check_dockq(options):
    targets = [
        list_target_files(target)
        for target in sorted(extract_directory(options, "complexes/test").iterdir())
    ]
    natives = {str(model): str(native) for native, models in targets for model in models}
    baseline_results = run_baseline(options.peer, DOCKQ, list(natives.items()))
    prepared = cache(lambda file: Native(read_structure(file)))
    rows = {}
    for file, native in natives.items():
        result = compare(read_structure(file), prepared(native))
        rows[file] = {"target": Path(native).parent.name, "identity": result.identity}
        if file in baseline_results:
            expected, mapping = baseline_results[file]
            same = set(result.chains.split()) == {f"{a}:{b}" for b, a in mapping.items()}
            rows[file] |= {"gap": abs(result.docking.dockq - expected), "same_chains": int(same)}
    # Without gaps and hydrogens, the package can neither misalign a residue nor count a hydrogen.
    discrepant = [file for file in baseline_results if rows[file]["gap"] > MAX_DOCKQ_DIFFERENCE]
    with tempfile.TemporaryDirectory() as directory:
        copies = {}
        for index, file in enumerate(discrepant):
            pair = select_shared_atoms(read_structure(file), prepared(natives[file]).structure)
            copies[file] = write_structures(directory, str(index), pair)
        repeated = run_baseline(options.peer, DOCKQ, [files[::-1] for files in copies.values()])
        for file, (native, model) in copies.items():
            actual = compare(read_structure(model), read_structure(native)).docking.dockq
            rows[file]["gap_if_paired"] = abs(actual - repeated[model][0])
    return list(rows.values())


def check_lddt(options):
    """Compare lDDT without symmetric atoms, which biotite does not rename."""
    actual, files = [], []
    with tempfile.TemporaryDirectory() as directory:
        for target in sorted(extract_directory(options, "complexes/test").iterdir()):
            native, models = list_target_files(target)
            pair = select_shared_atoms(read_structure(models[0]), read_structure(native))
            pair = select_shared_atoms(*pair[::-1])  # The cut may favour another mapping of copies.
            plain = (MIRROR_SLOT[pair[0].types] == np.arange(SLOTS))[:, :, None]
            pair = [
                replace(structure, atoms=np.where(plain, structure.atoms, np.nan))
                for structure in pair
            ]
            result = compare(*pair[::-1])
            actual.append([result.lddt, result.docking.interface_lddt])
            files.append(write_structures(directory, target.name, pair))
        differences = np.abs(np.array(actual) - run_baseline(options.peer, BIOTITE, files))
    return pd.DataFrame(differences, columns=["gap", "interface_gap"])


def check_published(options):
    """Compare with the CASP12 scores of López-Blanco & Chacón 2019."""
    expected = pd.read_csv(options.mirror / "reference/casp12_scores.csv", index_col="decoy")
    targets = sorted(extract_directory(options, "decoys/test").iterdir())
    actual = pd.concat(
        [compare_files(*list_target_files(target), workers=1).table for target in targets]
    )
    expected = expected.loc[[Path(file).name for file in actual["file"]]]
    for name, published_name in {"rmsd": "rmsd_ca", "tm_score": "tm", "gdt_ts": "gdt_ts"}.items():
        differences = np.abs(actual[name].to_numpy() - expected[published_name].to_numpy())
        yield {
            "measure": name,
            "models": len(differences),
            "mean_gap": differences.mean(),
            "most": differences.max(),
        }


def read_chains(options, stride: int) -> list[Structure]:
    files = sorted(extract_directory(options, "natives").rglob("*.pdb"))[::stride]
    return sorted(map(read_structure, files), key=len)


def check_unrelated(options):
    """Compare each chain with those closest in length, the most likely false positives."""
    chains, counts = read_chains(options, stride=3), Counter(refused=0, same_fold=0, other=0)
    for step in range(1, 6):
        for first, second in zip(chains, chains[step:], strict=False):
            try:
                result = compare(first, second)
            except InputError:
                counts["refused"] += 1
            else:
                counts["same_fold" if result.tm_score >= SAME_FOLD else "other"] += 1
    return [dict(counts)]


def check_redesigned(options):
    """Match a mutated, renumbered, noisy copy of each chain to its truncated original."""
    rng, chains = np.random.default_rng(0), read_chains(options, stride=8)
    for identity in (0.9, 0.5, 0.35, 0.2, 0.0):
        accuracies = []
        for chain in chains:
            size = len(chain)
            types = np.where(rng.random(size) < identity, chain.types, rng.permutation(chain.types))
            atoms = chain.atoms + rng.normal(0, 0.1, (size, 1, 3))
            atoms[:, CB:] = np.nan
            model = replace(chain, types=types, atoms=atoms, numbers=chain.numbers + 100)
            rows = np.r_[3 : size // 2, size // 2 + 5 : size - 2]
            try:
                matched = find_matched_rows(model, chain[rows])
                accuracies.append((matched[0] == rows[matched[1]]).sum() / len(rows))
            except InputError:
                accuracies.append(0)
        yield {
            "kept": identity,
            "chains": len(chains),
            "right": np.mean(accuracies),
            "lost": accuracies.count(0),
        }


if __name__ == "__main__":
    options = create_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        options.keep = options.keep or Path(temporary_directory)
        checks = {
            "published": check_published,
            "unrelated": check_unrelated,
            "redesigned": check_redesigned,
        }
        checks |= {"lddt": check_lddt, "dockq": check_dockq}
        tables = {name: pd.DataFrame(check(options)) for name, check in checks.items()}
    record.report_results(options, "compare-agreement", **tables)
