"""Writes the seeded inputs of everything.py into a directory.

./run python benchmarks/inputs.py DIRECTORY NAME...
"""

import gzip
import json
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from timing import HERE, UNAVAILABLE

import foldgauge
from foldgauge.atomic_io import replace_atomically
from foldgauge.structures.structure import concatenate_structures
from foldgauge.structures.write import to_pdb
from foldgauge.tables.write import write_table

NATIVE = foldgauge.read_structure(files("foldgauge.web") / "5eep.pdb.gz")
CONTACT_DISTANCE = 3.0  # Å between the nearest atoms of two chains
CIF_TAGS = (
    "group_PDB id type_symbol label_atom_id label_comp_id label_asym_id label_seq_id "
    "Cartn_x Cartn_y Cartn_z occupancy B_iso_or_equiv auth_seq_id auth_asym_id pdbx_PDB_model_num"
)


def write_rows(path, count, rng):
    """Resample the study's rows, with 0.5% multiplicative noise."""
    from foldgauge.study.layout import Study
    from foldgauge.tables.dataset import Dataset

    dataset = Dataset.load(Study.find().dataset)
    X = rng.choice(dataset.X, count) * rng.normal(1, 0.005, (count, dataset.X.shape[1]))
    write_table(pd.DataFrame(X.round(4), columns=dataset.features), path)


def build_linear_assembly(count):
    """Join `count` copies of the native, each in contact with the next."""
    points, step = NATIVE.atoms[NATIVE.present], np.zeros(3)
    tree = KDTree(points)
    while tree.query(points + step)[0].min() < CONTACT_DISTANCE:
        step[0] += 0.5
    return concatenate_structures(
        [replace(NATIVE, atoms=NATIVE.atoms + index * step) for index in range(count)]
    )


def generate_distortions(structure, count, rng, max_step=0.7):
    """Yield coordinates displaced by a random walk along the chain, to an RMSD of 1 to 7 Å.

    Longer steps would stretch the chain so far that `score` refuses it.
    """
    for _ in range(count):
        drift = rng.normal(0, rng.uniform(0.1, max_step), (len(structure), 1, 3)).cumsum(axis=0)
        yield tuple((structure.atoms + drift)[structure.present].ravel().tolist())


def format_atom_lines(structure):
    return [line for line in to_pdb(structure).splitlines() if line.startswith("ATOM")]


def build_pdb_template(structure, plddt=None):
    """Return PDB text with placeholders for the coordinates, which is fast to fill in."""
    values = (np.zeros(len(structure)) if plddt is None else plddt)[structure.present.nonzero()[0]]
    return "".join(
        f"{line[:30]}%8.3f%8.3f%8.3f{line[54:60]}{value:6.2f}{line[66:]}\n"
        for line, value in zip(format_atom_lines(structure), values, strict=True)
    )


def create_zip(path):
    return zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)


def write_models(path, count, rng):
    pattern = build_pdb_template(NATIVE)
    with create_zip(path) as archive:
        for number, coordinates in enumerate(generate_distortions(NATIVE, count, rng)):
            archive.writestr(f"{number}.pdb", pattern % coordinates)


def write_ensemble(path, count, rng):
    """Write the models to one PDB or gzipped mmCIF file."""
    if path.suffix == ".pdb":
        file, pattern = path.open("w"), f"MODEL     {{0:4}}\n{build_pdb_template(NATIVE)}ENDMDL\n"
    else:
        file = gzip.open(path, "wt", compresslevel=1)  # noqa: SIM115
        file.write("data_ensemble\nloop_\n")
        file.writelines(f"_atom_site.{tag}\n" for tag in CIF_TAGS.split())
        pattern = "".join(
            f"ATOM {line[6:11]} {line[77]} {line[12:20]} A {line[22:26]} %8.3f %8.3f %8.3f "
            f"1.00 0.00 {line[22:26]} A {{0}}\n"
            for line in format_atom_lines(NATIVE)
        )
    with file:
        for number, coordinates in enumerate(generate_distortions(NATIVE, count, rng), start=1):
            file.write(pattern.format(number) % coordinates)


def write_complexes(path, count, rng):
    """Write distorted dimers with pLDDT and PAE files, in ColabFold's layout."""
    structure = build_linear_assembly(2)
    plddt = np.convolve(rng.uniform(60, 98, len(structure) + 8), np.ones(9) / 9, "valid")
    errors = rng.uniform(1, 15, (len(structure),) * 2)
    scores = {"plddt": plddt.round(2).tolist(), "pae": errors.round(2).tolist(), "iptm": 0.6}
    pattern, side_file = build_pdb_template(structure, plddt), json.dumps(scores)
    with create_zip(path) as archive:
        for number, coordinates in enumerate(
            generate_distortions(structure, count, rng, max_step=0.3)
        ):
            tag = f"rank_{number + 1:03}_alphafold2_multimer_v3_model_1_seed_{number:03}"
            archive.writestr(f"job_unrelaxed_{tag}.pdb", pattern % coordinates)
            archive.writestr(f"job_scores_{tag}.json", side_file)


def write_assembly(path, count, rng):
    path.write_text(to_pdb(build_linear_assembly(round(count / len(NATIVE)))))


def write_chain(path, count, rng):
    path.write_text(">chain\n" + "".join(rng.choice(list(NATIVE.sequence), count)) + "\n")


def write_hp(path, count, rng):
    path.write_text("".join(rng.choice(["H", "P"], count)))


def write_structural_model(path):
    """Write a model of descriptors, fitted to random numbers since only its speed matters."""
    from foldgauge.models.foba import FoBaRegressor
    from foldgauge.models.storage import save_model
    from foldgauge.models.trained import train_model

    features = list(foldgauge.describe(NATIVE).columns[2:])
    X = np.random.default_rng(0).normal(size=(100, len(features)))
    save_model(train_model(FoBaRegressor(), X, X[:, 0], features), path, portable=True)


def extract_old_study(path):
    """Extract the tests' format 1 study."""
    with tarfile.open(HERE.parent / "tests/migrations/study-format-1.tar.xz") as archive:
        archive.extractall(path, filter="data")
    subprocess.run(["git", "init", "-q", path], check=True)


def link_esm(path):
    from huggingface_hub import try_to_load_from_cache

    from foldgauge.scoring.features.language_model import HUB_MODEL

    if not isinstance(weights := try_to_load_from_cache(HUB_MODEL, "model.safetensors"), str):
        print("ESM-2 is not downloaded; run `foldgauge score --esm` once", file=sys.stderr)
        sys.exit(UNAVAILABLE)
    path.symlink_to(Path(weights).parent)


SINGLE = {
    "native.pdb": lambda path: path.write_text(to_pdb(NATIVE)),
    "dimer.pdb": lambda path: path.write_text(to_pdb(build_linear_assembly(2))),
    "exported.zip": lambda path: foldgauge.export(path, "neighbors"),
    "structural.zip": write_structural_model,
    "old-study": extract_old_study,
    "esm": link_esm,
}
SIZED = {
    "rows": write_rows,
    "models": write_models,
    "ensemble": write_ensemble,
    "complexes": write_complexes,
    "assembly": write_assembly,
    "chain": write_chain,
    "hp": write_hp,
}

if __name__ == "__main__":
    directory, *names = sys.argv[1:]
    for name in names:
        with replace_atomically(Path(directory, name)) as temporary_path:
            if name in SINGLE:
                SINGLE[name](temporary_path)
            else:
                input_type, count = name.partition(".")[0].split("-")
                SIZED[input_type](temporary_path, int(count), np.random.default_rng(0))
