"""The nucleotides' heavy atoms, and the tables of `residues` extended to them."""

import numpy as np

from foldgauge.structures import residues

# DockQ's backbone. C3' represents the nucleotide, as in US-align, and so takes the slot of Cα.
_BACKBONE = "P C3' OP1 OP2 O5' C5' C4' O4' O3' C2' O2' C1'"
_BASES = {
    "A": "N9 C8 N7 C5 C6 N6 N1 C2 N3 C4",
    "C": "N1 C2 O2 N3 C4 N4 C5 C6",
    "G": "N9 C8 N7 C5 C6 O6 N1 C2 N2 N3 C4",
    "U": "N1 C2 O2 N3 C4 O4 C5 C6 C7",  # and thymine, whose methyl group is C7
    "N": "",
}
BASE_LETTERS = "".join(_BASES)
BACKBONE_SLOTS = len(_BACKBONE.split())
NUCLEOTIDE_ATOM_NAMES = [f"{_BACKBONE} OP3 {base}".split() for base in _BASES.values()]

FIRST_NUCLEOTIDE = len(residues.LETTERS)
"""Residue types are the amino acids, then `BASE_LETTERS` in RNA, then `BASE_LETTERS` in DNA."""
POLYMER_NAMES = [*residues.NAMES, *BASE_LETTERS, "DA", "DC", "DG", "DT", "DN"]
POLYMER_SLOTS = max(map(len, NUCLEOTIDE_ATOM_NAMES))

# Tables of shape (residue type, slot).
POLYMER_MIRROR_SLOT = np.tile(np.arange(POLYMER_SLOTS), (len(POLYMER_NAMES), 1))
POLYMER_MIRROR_SLOT[:FIRST_NUCLEOTIDE, : residues.SLOTS] = residues.MIRROR_SLOT
IS_COMMON_ATOM = np.zeros(POLYMER_MIRROR_SLOT.shape, dtype=bool)
"""The atoms that a substitution preserves: the backbone, and Cβ where the type has one."""
IS_COMMON_ATOM[:FIRST_NUCLEOTIDE, : residues.CB + 1] = residues.HAS_ATOM[:, : residues.CB + 1]
IS_COMMON_ATOM[FIRST_NUCLEOTIDE:, :BACKBONE_SLOTS] = True


def count_backbone_slots(types: np.ndarray) -> np.ndarray:
    """Return the number of leading slots that are backbone atoms, for each residue type."""
    return np.where(types < FIRST_NUCLEOTIDE, residues.O + 1, BACKBONE_SLOTS)
