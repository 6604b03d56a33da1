"""The twenty amino acids and their heavy atoms."""

import numpy as np
from numpy.typing import NDArray

_SIDE_CHAINS = {
    ("A", "ALA"): "CB",
    ("R", "ARG"): "CB CG CD NE CZ NH1 NH2",
    ("N", "ASN"): "CB CG OD1 ND2",
    ("D", "ASP"): "CB CG OD1 OD2",
    ("C", "CYS"): "CB SG",
    ("Q", "GLN"): "CB CG CD OE1 NE2",
    ("E", "GLU"): "CB CG CD OE1 OE2",
    ("G", "GLY"): "",
    ("H", "HIS"): "CB CG ND1 CD2 CE1 NE2",
    ("I", "ILE"): "CB CG1 CG2 CD1",
    ("L", "LEU"): "CB CG CD1 CD2",
    ("K", "LYS"): "CB CG CD CE NZ",
    ("M", "MET"): "CB CG SD CE",
    ("F", "PHE"): "CB CG CD1 CD2 CE1 CE2 CZ",
    ("P", "PRO"): "CB CG CD",
    ("S", "SER"): "CB OG",
    ("T", "THR"): "CB OG1 CG2",
    ("W", "TRP"): "CB CG CD1 CD2 NE1 CE2 CE3 CZ2 CZ3 CH2",
    ("Y", "TYR"): "CB CG CD1 CD2 CE1 CE2 CZ OH",
    ("V", "VAL"): "CB CG1 CG2",
}
LETTERS = "".join(letter for letter, _ in _SIDE_CHAINS)
NAMES = [name for _, name in _SIDE_CHAINS]
ATOM_NAMES = [["N", "CA", "C", "O", *side.split()] for side in _SIDE_CHAINS.values()]

# Each residue has 14 atom slots; the first five are the same for all amino acids.
SLOTS = 14
N, CA, C, O, CB = range(5)  # noqa: E741

# Symmetry-equivalent atoms whose names are interchangeable, as in OpenStructure's lDDT.
_SYMMETRIC_ATOMS = {
    "ARG": [("NH1", "NH2")],
    "ASP": [("OD1", "OD2")],
    "GLU": [("OE1", "OE2")],
    "LEU": [("CD1", "CD2")],
    "PHE": [("CD1", "CD2"), ("CE1", "CE2")],
    "TYR": [("CD1", "CD2"), ("CE1", "CE2")],
    "VAL": [("CG1", "CG2")],
}


def _build_mirror_slots() -> np.ndarray:
    slots = np.tile(np.arange(SLOTS), (len(NAMES), 1))
    for name, pairs in _SYMMETRIC_ATOMS.items():
        residue_type = NAMES.index(name)
        for pair in pairs:
            first, second = map(ATOM_NAMES[residue_type].index, pair)
            slots[residue_type, [first, second]] = second, first
    return slots


def _build_element_table(values: dict[str, float]) -> np.ndarray:
    rows = [[values[atom[0]] for atom in atoms] for atoms in ATOM_NAMES]
    return np.array([row + [0.0] * (SLOTS - len(row)) for row in rows])


# Tables of shape (amino acid, slot).
MIRROR_SLOT = _build_mirror_slots()
RADIUS = _build_element_table({"C": 1.70, "N": 1.55, "O": 1.52, "S": 1.80})  # Å, Bondi 1964
MASS = _build_element_table({"C": 12.011, "N": 14.007, "O": 15.999, "S": 32.06})
NONPOLAR_ATOM = _build_element_table({"C": 1, "N": 0, "O": 0, "S": 1}) > 0
HAS_ATOM = RADIUS > 0

# Tables in the order of LETTERS.
HYDROPATHY = np.array(  # Kyte & Doolittle 1982
    [1.8, -4.5, -3.5, -3.5, 2.5, -3.5, -3.5, -0.4, -3.2, 4.5,
     3.8, -3.9, 1.9, 2.8, -1.6, -0.8, -0.7, -0.9, -1.3, 4.2]
)  # fmt: skip
CHARGE = np.array([(letter in "KR") - (letter in "DE") for letter in LETTERS], dtype=float)


def encode(sequence: str) -> NDArray[np.intp]:
    """Return the index of each one-letter code in `LETTERS`."""
    return np.array([LETTERS.index(letter) for letter in sequence], dtype=np.intp)
