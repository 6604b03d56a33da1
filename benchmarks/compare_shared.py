"""Structures and baseline subprocesses for compare.py and compare_agreement.py."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import record

from foldgauge.structures.structure import Structure
from foldgauge.structures.write import to_pdb

ONE_CORE = dict.fromkeys(["LOKY_MAX_CPU_COUNT", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")


def create_parser(description):
    parser = record.create_parser(description)
    parser.add_argument("--peer", required=True, help="a Python that has DockQ and biotite")
    parser.add_argument("--mirror", type=Path, default="../shared", help="the data directory")
    parser.add_argument("--keep", type=Path, help="a directory that caches the extracted files")
    return parser


def extract_directory(options, name: str) -> Path:
    """Extract a directory such as `complexes/test` from the archive named by its first part."""
    if not (options.keep / name).exists():
        path = options.mirror / f"data/structures/{name.partition('/')[0]}.tar.xz"
        with tarfile.open(path) as archive:
            members = (member for member in archive if member.name.startswith(f"{name}/"))
            archive.extractall(options.keep, members, filter="data")
    return options.keep / name


def run_baseline(peer: str, script: str, payload: object):
    process = subprocess.run(
        [peer, "-c", script],
        input=json.dumps(payload, default=str),
        env=os.environ | ONE_CORE,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(process.stdout)


def list_target_files(target: Path) -> tuple[Path, list[Path]]:
    return next(target.glob("native.*")), sorted((target / "decoys").iterdir())


def write_structures(directory: str, name: str, structures: list[Structure]) -> list[str]:
    paths = [Path(directory, f"{name}-{index}.pdb") for index in range(len(structures))]
    for path, structure in zip(paths, structures, strict=True):
        path.write_text(to_pdb(structure))
    return list(map(str, paths))
