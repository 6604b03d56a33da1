"""Synthetic nucleic acids and ligands, as PDB text beside a protein."""

import io

import numpy as np
from scipy.spatial.transform import Rotation

from foldgauge.structures.read import read_structure

from ..proteins import format_atom_lines

_SUGAR = "P OP1 OP2 O5' C5' C4' O4' C1' C2' C3' O3'"
_BASES = {
    "A": "N9 C8 N7 C5 C6 N6 N1 C2 N3 C4",
    "C": "N1 C2 O2 N3 C4 N4 C5 C6",
    "G": "N9 C8 N7 C5 C6 O6 N1 C2 N2 N3 C4",
    "T": "N1 C2 O2 N3 C4 O4 C5 C7 C6",
    "U": "N1 C2 O2 N3 C4 O4 C5 C6",
}
_HEXAGON = [(1.39 * np.cos(angle), 1.39 * np.sin(angle), 0) for angle in np.arange(6) * np.pi / 3]
BENZOATE = dict(
    zip(
        ["C1", "C2", "C3", "C4", "C5", "C6", "C7", "O1", "O2"],
        np.array([*_HEXAGON, (2.89, 0, 0), (3.52, 1.08, 0), (3.52, -1.08, 0)]),
        strict=True,
    )
)


def format_residue(name, chain, number, atoms, record="HETATM"):
    """Format `atoms`, a mapping from names to positions."""
    return [
        f"{record:6}{1:5} {atom:^4} {name:>3} {chain}{number:4}    {x:8.3f}{y:8.3f}{z:8.3f}"
        f"  1.00  0.00          {atom if atom == name else atom[0]:>2}"
        for atom, (x, y, z) in atoms.items()
    ]


def format_strand(sequence, chain, direction=1, shift=0, noise=0.0, is_dna=True):
    """Format one strand of a helix about the z axis; the atoms of a nucleotide zigzag inwards."""
    rng, lines = np.random.default_rng(ord(chain)), []
    for index, letter in enumerate(sequence):
        names = [*_SUGAR.split(), *["O2'"][is_dna:], *_BASES[letter].split()]
        steps = np.arange(len(names))
        points = np.column_stack([10 - 0.38 * steps, direction * (2 + steps % 2), steps % 3 * 0.6])
        level = index if direction > 0 else len(sequence) - 1 - index
        points = Rotation.from_euler("z", 36 * level, degrees=True).apply(points)
        points += np.add(shift, (0, 0, 3.4 * level)) + rng.normal(0, noise, points.shape)
        atoms = dict(zip(names, points, strict=True))
        lines += format_residue("D" * is_dna + letter, chain, index + 1, atoms, "ATOM")
    return [*lines, "TER"]


def format_duplex(shift=0, noise=0.0, is_dna=True):
    strands = ["GATTACAGCGTC", "GACGCTGTAATC"]
    first, second = (strand if is_dna else strand.replace("T", "U") for strand in strands)
    return [
        *format_strand(first, "X", 1, shift, noise, is_dna),
        *format_strand(second, "Y", -1, shift, noise, is_dna),
    ]


def format_ligand(position, rotation=(0, 0, 0), atoms=BENZOATE, name="BEZ", number=1):
    """Format a ligand in chain L, after a rotation by a vector in degrees."""
    turn = Rotation.from_rotvec(rotation, degrees=True)
    moved = {atom: turn.apply(point) + position for atom, point in atoms.items()}
    return format_residue(name, "L", number, moved)


def format_system(protein, *molecules):
    lines = [] if protein is None else [*format_atom_lines(protein), "TER"]
    return "\n".join([*lines, *(line for molecule in molecules for line in molecule), "END\n"])


def parse_system(protein, *molecules):
    return read_structure(io.StringIO(format_system(protein, *molecules)), require_protein=False)
