"""Synthetic all-atom proteins, and their files and archives."""

import io
import tarfile
import zipfile
from dataclasses import replace
from functools import cache

import gemmi
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from foldgauge.landscapes.chain.encodings import ENCODINGS, complete_atoms
from foldgauge.structures.geometry import IDEAL_CB, build_residue_frames
from foldgauge.structures.io.extraction import extract_protein
from foldgauge.structures.read import parse_models
from foldgauge.structures.residues import CA, CB, HAS_ATOM, LETTERS, SLOTS, encode
from foldgauge.structures.structure import Structure
from foldgauge.structures.write import to_pdb


def build_peptide(sequence, torsions):
    """Build an ideal backbone from (φ, ψ) in degrees, with zigzag side chains."""
    types, count = encode(sequence), len(sequence)
    angles = np.radians(np.broadcast_to(torsions, (count, 2))).reshape(1, -1)
    atoms = complete_atoms(types, ENCODINGS["torsions"].build_atoms(angles)[0])
    steps = np.arange(1, SLOTS - CB)
    side = np.outer(1 + 0.4 * steps, IDEAL_CB) + np.outer(steps % 2, [1.2, 0, -0.5])
    atoms[:, CB + 1 :] = atoms[:, CA, None] + side @ build_residue_frames(atoms)
    atoms[~HAS_ATOM[types]] = np.nan
    labels = np.full(count, "A"), np.arange(1, count + 1), np.full(count, "")
    return Structure(types, atoms.round(3), *labels)


@cache
def make_protein(seed=0, torsion_noise=0.0, decoy=0, residues=40):
    """Build two helices and a loop. `torsion_noise` is a standard deviation in degrees."""
    rng = np.random.default_rng(seed)
    sequence = "".join(rng.permutation(list(LETTERS * (residues // 20))))
    torsions = np.tile([-62.0, -42.0], (residues, 1))
    torsions[18:22] = (-90, 0), (70, 35), (-100, 130), (-70, 150)
    return build_peptide(
        sequence, torsions + np.random.default_rng(decoy).normal(0, torsion_noise, (residues, 2))
    )


def make_unrelated_protein(residues=40):
    """Build a protein with another sequence and fold."""
    return build_peptide(make_protein(9, residues=residues).sequence, (-120, 130))


def mutate_residues(structure, rows, seed=0):
    """Mutate `rows` at random, or to glycine if `seed` is None, and truncate them at Cβ."""
    types, atoms = structure.types.copy(), structure.atoms.copy()
    steps = np.random.default_rng(seed).integers(1, 20, len(types))
    types[rows] = LETTERS.index("G") if seed is None else (types + steps)[rows] % 20
    atoms[rows, CB + 1 :] = np.nan
    atoms[~HAS_ATOM[types]] = np.nan
    missing_cb = np.isnan(atoms[:, CB, 0]) & HAS_ATOM[types, CB]
    atoms[missing_cb, CB] = (atoms[:, CA] + IDEAL_CB @ build_residue_frames(atoms))[missing_cb]
    return replace(structure, types=types, atoms=atoms)


def pack_against(structure, other, direction):
    """Translate `other` along `direction` until it does not clash with `structure`."""
    tree = KDTree(structure.atoms[structure.present])
    while tree.query(other.atoms[other.present])[0].min() < 3:
        other = translate_structure(other, np.array(direction) / 2)
    return other


@cache
def make_trimer():
    """Build three different chains, of which A is in contact with B and C."""
    a = make_protein(residues=60)
    b = pack_against(a, make_protein(1), (1, 0, 0))
    return join_chains(a, b, pack_against(a, make_protein(2)[:30], (-1, 0, 0)))


def move_rigidly(structure, seed=0):
    rotation = Rotation.random(rng=seed).as_matrix()
    return replace(structure, atoms=structure.atoms @ rotation + (30, -70, 110))


def translate_structure(structure, offset):
    return replace(structure, atoms=structure.atoms + offset)


def join_chains(*chains, names="ABCD"):
    columns = [
        np.concatenate([getattr(chain, field) for chain in chains])
        for field in ("types", "atoms", "chains", "numbers", "insertions")
    ]
    columns[2] = np.repeat(list(names[: len(chains)]), [len(chain) for chain in chains])
    return Structure(*columns)


def format_atom_lines(structure):
    return [line for line in to_pdb(structure).splitlines() if line.startswith("ATOM")]


def to_mmcif(structure):
    converted = gemmi.read_pdb_string(to_pdb(structure))
    converted.setup_entities()
    return converted.make_mmcif_document().as_string()


def parse_structures(text):
    text = text if isinstance(text, str) else "\n".join(text)
    return [extract_protein(model)[0] for model in parse_models(text.encode())]


def save_pdb(structure, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(to_pdb(structure))
    return path


def save_decoy_sets(root):
    """Write twelve targets, each with a native and four decoys."""
    for target in range(12):
        directory = root / ("train" if target < 2 else "new") / f"T{target}"
        family = target % 10  # T10 and T11 duplicate T0 and T1.
        save_pdb(make_protein(family), directory / "native.pdb")
        for decoy in range(4):
            save_pdb(
                make_protein(family, 2 + 3 * decoy, 4 * target + decoy),
                directory / f"decoy{decoy}.pdb",
            )


def create_tar(members):
    """Create a tar archive of (name, content) pairs, whose names may repeat."""
    archive = io.BytesIO()
    with tarfile.open(
        fileobj=archive, mode="w", format=tarfile.GNU_FORMAT, encoding="latin-1"
    ) as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def create_zip(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()
