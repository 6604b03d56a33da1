"""All atoms of a model, with each residue classified by the type of its molecule."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldgauge.structures.io.atom_table import MAX_COORDINATE, AtomTable, ModelAtoms
from foldgauge.structures.io.connectivity import MAX_BOND_LENGTH
from foldgauge.structures.io.nomenclature import ResidueCategory, get_base_letter
from foldgauge.structures.residues import ATOM_NAMES, CA, NAMES
from foldgauge.structures.structure import Structure, reserve_chain_name

_MAX_PHOSPHORUS_DISTANCE = 8.0  # Å between consecutive nucleotides
_MAX_PEPTIDE_LENGTH = 1.7  # Å; a bond from N to a metal is longer
_ION_ELEMENTS = {"SOD": "Na", "POT": "K", "CLA": "Cl", "CAL": "Ca", "CES": "Cs", "LIT": "Li"}
_LIGAND_ELEMENTS = ("CL", "BR", "FE", "MG", "ZN", "MN", "CU", "SE")


class MoleculeType(IntEnum):
    """The type of molecule that a residue belongs to."""

    PROTEIN = 0
    DNA = 1
    RNA = 2
    LIGAND = 3
    ION = 4
    """A residue of a single heavy atom."""
    WATER = 5


@dataclass(frozen=True, eq=False)
class MolecularSystem:
    """A model's atoms in file order, with hydrogens and alternate locations; no placeholders."""

    atoms: AtomTable
    residue_indices: NDArray[np.intp]
    """(atoms,) each atom's residue."""
    first_atoms: NDArray[np.intp]
    """(m,) each residue's first atom, which has its name, number and insertion code."""
    molecule_types: NDArray[np.intp]
    """(m,) each residue's `MoleculeType`."""
    protein_rows: NDArray[np.intp]
    """(m,) each residue's row in the structure, or −1. A cap such as ACE is protein with −1."""
    chains: NDArray[np.str_]
    """(m,) chain names. A polymer's is unique, as in `Structure.chain_rows`."""

    @cached_property
    def elements(self) -> NDArray[np.str_]:
        """(atoms,) element symbols such as `Mg`, inferred from the names where none is valid."""
        is_polymer = self.molecule_types[self.residue_indices] <= MoleculeType.RNA
        is_single = np.bincount(self.residue_indices)[self.residue_indices] == 1
        columns = self.atoms.elements, self.atoms.names, is_polymer, is_single
        symbols = list(map(_resolve_element, *(column.tolist() for column in columns), strict=True))
        return np.array(symbols, dtype=str)

    @cached_property
    def is_primary(self) -> NDArray[np.bool_]:
        """(atoms,) the mask of heavy atoms at their first alternate location."""
        mask = ~np.isin(self.elements, ("H", "D"))
        alternates = np.flatnonzero(self.atoms.alternate)
        residues, labels = self.residue_indices[alternates], self.atoms.altlocs[alternates]
        _, first, inverse = np.unique(residues, return_index=True, return_inverse=True)
        mask[alternates[labels != labels[first][inverse]]] = False
        return mask

    @cached_property
    def bases(self) -> NDArray[np.str_]:
        """(m,) the one-letter code of each nucleotide or its parent, N if unknown, else empty."""
        bases = np.full(len(self.first_atoms), "")
        residues = np.flatnonzero(self.mark_residues(MoleculeType.DNA, MoleculeType.RNA))
        names = self.atoms.residue_names[self.first_atoms[residues]].tolist()
        parents = self.atoms.header.parents
        bases[residues] = [get_base_letter(name, parents.get(name)) for name in names]
        return bases

    def mark_residues(self, *molecule_types: MoleculeType) -> NDArray[np.bool_]:
        """Return the (m,) mask of the residues of any of `molecule_types`."""
        return np.isin(self.molecule_types, molecule_types)


def build_system(structure: Structure) -> MolecularSystem:
    """Return all atoms of the model that `structure` was read from.

    Protein residues that a slice omits have row −1. A structure that was built or moved in code
    has only its own atoms.

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> system = build_system(helices())
    >>> system.elements[:4].tolist(), system.protein_rows[:3].tolist()
    (['N', 'C', 'C', 'O'], [0, 1, 2])
    """
    model, residues = _locate_residues(structure) or _tabulate_atoms(structure)
    table, first_atoms = model.table, model.first_atoms
    protein_rows = np.full(len(first_atoms), -1)
    protein_rows[residues] = np.arange(len(structure))
    molecule_types, is_linked = _classify_residues(model)
    names = [name.decode("latin-1") or "_" for name in table.chains[first_atoms].tolist()]
    chains = np.array(names, dtype=object)
    for name, rows in structure.chain_rows.items():
        chains[residues[rows]] = name
    is_nucleotide = np.isin(molecule_types, (MoleculeType.DNA, MoleculeType.RNA))
    _name_strands(model, np.flatnonzero(is_nucleotide), is_linked, chains, {*chains[residues]})
    return MolecularSystem(
        table, model.residue_indices, first_atoms, molecule_types, protein_rows, chains.astype(str)
    )


def has_nucleotides(structure: Structure) -> bool:
    """Return whether any residue name of the model is a nucleotide's, without classifying."""
    model = structure.origin.model_atoms if structure.origin else None
    return model is not None and ResidueCategory.NUCLEOTIDE in model.categories


def _locate_residues(structure: Structure) -> tuple[ModelAtoms, np.ndarray] | None:
    """Return the file's atoms and each row's residue among them; None if they are outdated."""
    model = structure.origin.model_atoms if structure.origin else None
    if model is None or structure.places is None:
        return None
    residues = np.flatnonzero(model.categories != ResidueCategory.WATER)[structure.places]
    ca_atoms = np.zeros(len(model.first_atoms), dtype=np.intp)
    ca_atoms[model.residue_indices[model.ca_atoms]] = model.ca_atoms
    is_current = np.array_equal(model.table.positions[ca_atoms[residues]], structure.ca)
    return _drop_missing_atoms(model, residues) if is_current else None


def _drop_missing_atoms(model: ModelAtoms, residues: np.ndarray) -> tuple[ModelAtoms, np.ndarray]:
    """Remove the atoms without valid coordinates, and renumber `residues`."""
    is_valid = ~model.is_placeholder & (np.abs(model.table.positions) < MAX_COORDINATE).all(axis=1)
    if is_valid.all():
        return model, residues
    atoms = np.flatnonzero(is_valid)
    remaining, first_atoms, inverse = np.unique(
        model.residue_indices[atoms], return_index=True, return_inverse=True
    )
    table, ca_atoms = model.table.take(atoms), atoms.searchsorted(model.ca_atoms)
    categories, is_placeholder = model.categories[remaining], model.is_placeholder[atoms]
    reduced = ModelAtoms(table, inverse, first_atoms, categories, ca_atoms, is_placeholder)
    return reduced, remaining.searchsorted(residues)


def _tabulate_atoms(structure: Structure) -> tuple[ModelAtoms, np.ndarray]:
    rows, slots = np.nonzero(structure.present)
    types, blank = structure.types[rows], np.zeros(len(rows), dtype="S1")
    names = [ATOM_NAMES[index][slot] for index, slot in zip(types, slots, strict=True)]
    b_factors = structure.b_factors
    table = AtomTable(
        names=np.array(names, dtype="S"),
        residue_names=np.array(NAMES, dtype="S")[types],
        chains=np.char.encode(structure.chains, "latin-1", "replace")[rows],
        numbers=structure.numbers[rows],
        insertions=np.char.encode(structure.insertions, "latin-1", "replace")[rows],
        positions=structure.atoms[rows, slots],
        b_factors=np.full(len(rows), np.nan) if b_factors is None else b_factors[rows, slots],
        hetero=np.zeros(len(rows), dtype=bool),
        altlocs=blank,
        sections=np.zeros(len(rows), dtype=np.intp),
        elements=blank,
        occupancies=np.ones(len(rows)),
    )
    if origin := structure.origin:
        header = replace(table.header, experimental=origin.experimental, annotated=origin.annotated)
        table = replace(table, header=header)
    residues = np.arange(len(structure))
    categories = np.full(len(structure), ResidueCategory.AMINO_ACID)
    first_atoms = np.searchsorted(rows, residues)
    ca_atoms, is_placeholder = np.flatnonzero(slots == CA), np.zeros(len(rows), dtype=bool)
    return ModelAtoms(table, rows, first_atoms, categories, ca_atoms, is_placeholder), residues


def _classify_residues(model: ModelAtoms) -> tuple[np.ndarray, np.ndarray]:
    """Return each residue's `MoleculeType`, and whether its phosphate binds its predecessor."""
    table, categories = model.table, model.categories
    is_declared_polymer = ~table.hetero[model.first_atoms]
    is_protein = is_declared_polymer & (categories <= ResidueCategory.UNKNOWN)
    is_protein[model.residue_indices[model.ca_atoms]] = True
    is_protein |= _mark_peptide_bonded(model, is_protein)
    lengths = model.measure_links((b"O3'", b"O3*"), (b"P",))
    is_linked = np.where(
        np.isnan(lengths),
        model.measure_links((b"P",), (b"P",)) < _MAX_PHOSPHORUS_DISTANCE,
        lengths < MAX_BOND_LENGTH,
    )
    is_named = categories == ResidueCategory.NUCLEOTIDE
    # A single nucleotide is a ligand, even if it has a standard name.
    is_nucleotide = is_named & is_declared_polymer & (np.roll(is_named, 1) | np.roll(is_named, -1))
    is_bonded = lengths < MAX_BOND_LENGTH
    is_nucleotide |= is_bonded | np.roll(is_bonded, -1)

    molecule_types = np.full(len(categories), MoleculeType.LIGAND)
    molecule_types[np.bincount(model.residue_indices) == 1] = MoleculeType.ION
    molecule_types[categories == ResidueCategory.WATER] = MoleculeType.WATER
    has_hydroxyl = ~np.isnan(model.locate_atoms((b"O2'", b"O2*"))[:, 0])
    is_ribose = has_hydroxyl | np.isin(table.residue_names[model.first_atoms], [b"U", b"URA"])
    if is_nucleotide.any():  # Without sugar atoms, the name decides.
        has_sugar = ~np.isnan(model.locate_atoms((b"C2'", b"C2*"))[:, 0])
        is_ribose |= ~has_sugar & np.isin(
            table.residue_names[model.first_atoms], [b"A", b"C", b"G"]
        )
    molecule_types[is_nucleotide] = np.where(is_ribose, MoleculeType.RNA, MoleculeType.DNA)[
        is_nucleotide
    ]
    molecule_types[is_protein] = MoleculeType.PROTEIN
    return molecule_types, is_linked


def _mark_peptide_bonded(model: ModelAtoms, is_protein: np.ndarray) -> np.ndarray:
    """Mark the residues, such as caps and chromophores, bonded to a neighbour's backbone."""
    is_bonded = np.zeros(len(is_protein), dtype=bool)
    is_candidate = ~is_protein & (model.categories != ResidueCategory.WATER)
    atoms = np.flatnonzero(is_candidate[model.residue_indices])
    residues = model.residue_indices[atoms]
    for name, shift in ((b"C", 1), (b"N", -1)) if len(atoms) else ():
        ends = np.where(is_protein[:, None], model.locate_atoms((name,)), np.nan)
        offsets = model.table.positions[atoms] - np.roll(ends, shift, axis=0)[residues]
        is_bonded[residues[np.linalg.norm(offsets, axis=1) < _MAX_PEPTIDE_LENGTH]] = True
    return is_bonded


def _name_strands(
    model: ModelAtoms,
    residues: np.ndarray,
    is_linked: np.ndarray,
    chains: np.ndarray,
    used_names: set[str],
) -> None:
    """Rename the strands in `chains` that share a name, and that TER or the numbering separates."""
    atoms = model.first_atoms[residues]
    sections, numbers = model.table.sections[atoms], model.table.numbers[atoms]
    latest: dict[str, tuple[str, int]] = {}
    for index, residue in enumerate(residues.tolist()):
        declared = chains[residue]
        name, previous = latest.get(declared, ("", index))
        is_separated = sections[index] != sections[previous] or numbers[index] < numbers[previous]
        if not name or (is_separated and not is_linked[residue]):
            name = reserve_chain_name(declared, used_names)
        chains[residue], latest[declared] = name, (name, index)


@lru_cache(4096)
def _resolve_element(declared: bytes, name: bytes, is_polymer: bool, is_single: bool) -> str:
    symbol = declared.decode("latin-1").strip()
    if symbol.isascii() and symbol.isalpha() and (element := gemmi.Element(symbol)).atomic_number:
        return element.name
    letters = "".join(filter(str.isalpha, name.decode("ascii", "ignore"))).upper()
    if is_single and not is_polymer:
        return _ION_ELEMENTS.get(letters) or gemmi.Element(letters[:2]).name
    is_two_letters = letters == "SE" if is_polymer else letters[:2] in _LIGAND_ELEMENTS
    return gemmi.Element(letters[: 1 + is_two_letters]).name
