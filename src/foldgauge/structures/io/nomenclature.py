"""Residue and atom names of the PDB and of common force fields."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import gemmi

from foldgauge.structures.residues import ATOM_NAMES, LETTERS, NAMES

HYDROGEN, TERMINAL_OXYGEN, OTHER_ATOM = -3, -2, -1
"""The codes that `get_atom_slots` returns for an atom without a slot."""

# Protonation and bonding states, as Amber, CHARMM, GROMACS and Rosetta name them.
_STATES = {
    "H": "HID HIE HIP HSD HSE HSP HISA HISB HISD HISE HISH HISP HIS1 HIS2",
    "C": "CYX CYM CYN CYD CYS1 CYS2 CYSH SEC CSE",
    "N": "ASN1",
    "D": "ASH ASPH ASPP AS4",
    "E": "GLH GLUH GLUP GL4",
    "K": "LYN LSN LYP LYSH LYSN PYL",
    "R": "ARN ARGN",
    "Y": "TYM",
}
# Phosphorylated and glycosylated residues, as Amber, GLYCAM and CHARMM's port to GROMACS name them.
_ADDUCTS = {
    "S": "S1P S2P SP1 SP2 OLS",
    "T": "T1P T2P THP1 THP2 OLT",
    "Y": "Y1P Y2P TP1 TP2",
    "H": "H1D H2D H1E H2E",
    "N": "NLN",
    "P": "OLP",
}
_STANDARD = dict(zip(NAMES, LETTERS, strict=True))
_ALIASES = _STANDARD | {
    name: letter
    for letter, names in (*_STATES.items(), *_ADDUCTS.items())
    for name in names.split()
}
# Amber marks a chain's first and last residue with a fourth letter.
_ALIASES |= {end + name: _ALIASES[name] for end in "NC" for name in _ALIASES if len(name) == 3}
_WATERS = {"HOH", "DOD", "WAT", "H2O", "SOL", "TIP", "TIP3", "TIP4", "TIP5", "SPC", "SPCE", "T3P"}
_NUCLEOTIDES = {"A", "C", "G", "U", "N", "DA", "DC", "DG", "DT", "DN"}
# Amber's and GROMACS's names, with their 5' and 3' terminal forms, and CHARMM's.
_NUCLEOTIDE_ALIASES = {"ADE": "A", "CYT": "C", "GUA": "G", "THY": "T", "URA": "U"} | {
    sugar + base + end: base
    for sugar, bases in (("D", "ACGT"), ("R", "ACGU"), ("", "ACGU"))
    for base in bases
    for end in ("", "3", "5")
}
_D_AMINO_ACIDS = dict(
    zip(
        "DAL DAR DSG DAS DCY DGN DGL DHI DIL DLE DLY MED DPN DPR DSN DTH DTR DTY DVA".split(),  # noqa: SIM905
        LETTERS.replace("G", ""),
        strict=True,
    )
)
_ATOM_ALIASES = {"SE": ("SD", "SG"), "CD": ("CD1",), "OT1": ("O",), "OC1": ("O",), "O1": ("O",)}
_TERMINAL_OXYGENS = {"OXT", "OT2", "OC2", "O2"}


class ResidueCategory(IntEnum):
    """The chemical category of a residue."""

    AMINO_ACID = 0
    UNKNOWN = 1
    """An amino acid, with no parent among the twenty."""
    NUCLEOTIDE = 2
    WATER = 3
    LIGAND = 4


class ResidueIdentity(NamedTuple):
    """The interpretation of a residue name."""

    category: ResidueCategory
    type: int = -1
    """The index in `LETTERS` of the amino acid or its parent."""
    standard: bool = False
    """Whether it is a standard amino acid or nucleotide."""
    d_amino: bool = False


@lru_cache(4096)
def identify_residue(name: bytes, parent: bytes | None = None) -> ResidueIdentity:
    """Interpret a residue name. A `parent` that the file declares has priority."""
    text = name.decode("ascii", "replace").upper()
    if text in _D_AMINO_ACIDS:
        index = LETTERS.index(_D_AMINO_ACIDS[text])
        return ResidueIdentity(ResidueCategory.AMINO_ACID, index, d_amino=True)
    if parent and text not in _STANDARD and (declared := identify_residue(parent)).type >= 0:
        return declared._replace(standard=False)
    if text in _ALIASES:
        index = LETTERS.index(_ALIASES[text])
        return ResidueIdentity(ResidueCategory.AMINO_ACID, index, text in _STANDARD)
    if text in _WATERS:
        return ResidueIdentity(ResidueCategory.WATER)
    info = gemmi.find_tabulated_residue(text)
    if text in _NUCLEOTIDES or text in _NUCLEOTIDE_ALIASES or info.is_nucleic_acid():
        return ResidueIdentity(ResidueCategory.NUCLEOTIDE, standard=text in _NUCLEOTIDES)
    if info.is_amino_acid() and (letter := info.one_letter_code.upper()) in LETTERS:
        return ResidueIdentity(ResidueCategory.AMINO_ACID, LETTERS.index(letter))
    if info.is_amino_acid() or parent == b"":
        return ResidueIdentity(ResidueCategory.UNKNOWN, standard=text == "UNK")
    return ResidueIdentity(ResidueCategory.LIGAND)


def get_base_letter(name: bytes, parent: bytes | None = None) -> str:
    """Return the one-letter code of a nucleotide or of its `parent`, or N if it is unknown."""
    text = (parent or name).decode("ascii", "replace").upper()
    info = gemmi.find_tabulated_residue(text)
    letter = info.one_letter_code.upper() if info.is_nucleic_acid() else "N"
    return _NUCLEOTIDE_ALIASES.get(text, letter if letter in "ACGTU" else "N")


def is_four_letter_name(name: bytes) -> bool:
    """Return whether `name` is a force field's residue name that extends into column 21."""
    text = name.decode("latin-1").upper()
    return text in _ALIASES or text in _WATERS


@lru_cache(4096)
def infer_parent_type(names: frozenset[bytes]) -> int:
    """Return the type of the largest amino acid whose side chain is in `names`."""
    atom_names = {name.decode("latin-1").upper() for name in names} | {"N", "CA", "C", "O"}
    candidates = [index for index, atoms in enumerate(ATOM_NAMES) if atom_names.issuperset(atoms)]
    # Proline's atom names are a prefix of those of any unbranched side chain.
    proline = LETTERS.index("P")
    if len(atom_names) > len(ATOM_NAMES[proline]) + 1 and proline in candidates:
        candidates.remove(proline)
    return max(candidates, key=lambda index: len(ATOM_NAMES[index]))


@lru_cache(4096)
def get_atom_slots(name: bytes) -> list[int]:
    """Return the atom's slot in each amino acid. The last entry is for other residues."""
    text = name.decode("latin-1").upper()
    if text.lstrip("0123456789").startswith(("H", "D")):
        return [HYDROGEN] * (len(ATOM_NAMES) + 1)
    spellings = (text, *_ATOM_ALIASES.get(text, ()))
    default = TERMINAL_OXYGEN if text in _TERMINAL_OXYGENS else OTHER_ATOM
    return [
        next((atoms.index(spelling) for spelling in spellings if spelling in atoms), default)
        for atoms in [*ATOM_NAMES, []]
    ]
