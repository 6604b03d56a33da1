"""The atoms of a trimmed model: its selected residues, and the molecules in contact with them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from foldgauge.structures.io.atom_table import ERROR_REMARK
from foldgauge.structures.serialization import generate_chain_names, serialize_system, sort_residues
from foldgauge.structures.structure import Structure
from foldgauge.structures.system import MolecularSystem, MoleculeType, build_system

_CONTACT_CUTOFF = 5.0  # Å between heavy atoms
_LINK_CUTOFF = 3.2  # Å; includes covalent bonds, metal coordination and base pairs
_BOND_CUTOFF = 2.0  # Å
_B_FACTOR_PER_SQUARED_ERROR = 8 * np.pi**2 / 3  # for a displacement in three dimensions
_NUMBERING_STEP = 100
_NUCLEIC_ACIDS = MoleculeType.DNA, MoleculeType.RNA
_SMALL_MOLECULES = MoleculeType.LIGAND, MoleculeType.ION


class TrimmedSystem(NamedTuple):
    """All atoms of a model, with the selection to write."""

    system: MolecularSystem
    anchors: np.ndarray
    """(m,) the row of the selected protein residue that each residue is or binds; −1 if removed."""

    def assign_b_factors(self, errors: np.ndarray, has_plddt: bool) -> TrimmedSystem:
        """Convert `errors`, in Å by protein row, to B-factors.

        Other atoms get their anchor's error, or a higher one from the pLDDT in their own B-factor
        column, if `has_plddt`.
        """
        system, column = self.system, self.system.atoms.b_factors
        atom_errors = errors[self.anchors][system.residue_indices]
        is_protein = system.mark_residues(MoleculeType.PROTEIN)[system.residue_indices]
        if has_plddt:
            scale = 100 if np.fmax.reduce(column[is_protein]) > 1 else 1
            plddt = np.where(is_protein | (column <= 0), np.nan, column / scale)
            # The conversion of process_predicted_model (Oeffner et al. 2022).
            atom_errors = np.fmax(atom_errors, 1.5 * np.exp(4 * (0.7 - plddt)))
        atoms = replace(system.atoms, b_factors=_B_FACTOR_PER_SQUARED_ERROR * atom_errors**2)
        return self._replace(system=replace(system, atoms=atoms))

    def list_domain_chains(self, domain_count: int) -> list[str]:
        """Return a chain name for each domain. Nucleic acids keep theirs."""
        is_reserved = self.system.mark_residues(*_NUCLEIC_ACIDS) & (self.anchors >= 0)
        names = generate_chain_names(set(self.system.chains[is_reserved].tolist()))
        return [next(names) for _ in range(domain_count)]

    def split_domains(self, domains: Sequence[np.ndarray]) -> TrimmedSystem:
        """Make one chain of each domain's protein rows, with the ligands and ions that bind it."""
        system, anchors = self
        is_protein, is_small = (
            system.mark_residues(MoleculeType.PROTEIN),
            system.mark_residues(*_SMALL_MOLECULES),
        )
        numbers = system.atoms.numbers[system.first_atoms]
        parts = []
        for name, domain in zip(self.list_domain_chains(len(domains)), domains, strict=True):
            in_domain = np.isin(anchors, domain)
            # The omitted residues between a domain's segments stay in its entity's sequence.
            molecules = [
                _fill_gaps(np.flatnonzero(is_protein & (system.chains == chain)), in_domain)
                for chain in dict.fromkeys(system.chains[is_protein & in_domain])
            ]
            molecules += list(np.flatnonzero(is_small & in_domain)[:, None])
            residues = np.concatenate(molecules)
            parts.append(
                (
                    residues,
                    np.full(len(residues), name),
                    _renumber_molecules([numbers[indices] for indices in molecules]),
                    np.where(in_domain, anchors, -1)[residues],
                )
            )
        strands = np.flatnonzero(system.mark_residues(*_NUCLEIC_ACIDS))
        strands = strands[anchors[strands] >= 0]
        parts.append((strands, system.chains[strands], numbers[strands], anchors[strands]))
        residues, chains, numbers, anchors = map(np.concatenate, zip(*parts, strict=True))
        return TrimmedSystem(_take_residues(system, residues, chains, numbers), anchors)

    def serialize(self, file_name: str, b_factors: bool) -> bytes:
        """Serialize the selection. `b_factors` adds the remark that they are predicted errors."""
        remark = ERROR_REMARK if b_factors else b""
        return serialize_system(self.system, file_name, self.anchors >= 0, remark)

    def format_rows(self, rows: np.ndarray) -> str:
        """Format the protein residues at `rows` as ranges, such as `A:1-9 B:30-44`."""
        return _format_ranges(self.system, np.flatnonzero(np.isin(self.system.protein_rows, rows)))

    def describe_removed(self) -> str:
        """List the removed residue ranges, nucleic acids, ligands and ions, and count the water."""
        system, removed = self.system, self.anchors < 0
        groups = {}
        for label, types in (("protein", [MoleculeType.PROTEIN]), ("nucleic acid", _NUCLEIC_ACIDS)):
            residues = np.flatnonzero(removed & system.mark_residues(*types))
            groups[label] = _format_ranges(system, residues)
        for label, molecule_type in zip(("ligands", "ions"), _SMALL_MOLECULES, strict=True):
            atoms = system.first_atoms[removed & system.mark_residues(molecule_type)]
            groups[label] = " ".join(
                name.decode("latin-1") + (f"({count})" if count > 1 else "")
                for name, count in Counter(system.atoms.residue_names[atoms].tolist()).items()
            )
        groups["waters"] = str(system.mark_residues(MoleculeType.WATER).sum() or "")
        return "; ".join(f"{label} {text}" for label, text in groups.items() if text)


def select_molecules(structure: Structure, selected: np.ndarray) -> TrimmedSystem:
    """Select the protein rows in the mask `selected`, and all molecules but water that touch them.

    Linked molecules, such as the strands of a duplex or ATP and its Mg, are selected together.
    """
    system = build_system(structure)
    if (np.diff(order := sort_residues(system)) < 0).any():
        numbers = system.atoms.numbers[system.first_atoms]
        system = _take_residues(system, order, system.chains[order], numbers[order])
    rows, residue_indices = system.protein_rows, system.residue_indices
    anchors = np.where(np.append(selected, False)[rows], rows, -1)
    is_protein = system.mark_residues(MoleculeType.PROTEIN)
    is_other = system.mark_residues(*_NUCLEIC_ACIDS, *_SMALL_MOLECULES)
    lacks_ca = np.bincount(residue_indices, system.atoms.names == b"CA") == 0
    is_candidate = is_other | (is_protein & (rows < 0) & lacks_ca)
    atoms = np.flatnonzero(is_candidate[residue_indices] & system.is_primary)
    if not len(atoms):
        return TrimmedSystem(system, anchors)
    targets = np.flatnonzero((anchors[residue_indices] >= 0) & system.is_primary)
    positions = system.atoms.positions
    distances, nearest = KDTree(positions[targets]).query(positions[atoms])
    residues, nearest_rows = residue_indices[atoms], rows[residue_indices[targets[nearest]]]
    # A cap, or a residue without a Cα atom, stays only if it is bonded to a selected residue.
    is_contact = distances < np.where(is_other[residues], _CONTACT_CUTOFF, _BOND_CUTOFF)
    labels = _label_molecules(system, atoms[is_other[residues]])
    order = np.flatnonzero(np.isin(labels[residues], labels[residues[is_contact]]))
    order = order[np.argsort(distances[order], kind="stable")]
    bound_residues, closest = np.unique(residues[order], return_index=True)
    anchors[bound_residues] = nearest_rows[order[closest]]
    return TrimmedSystem(system, anchors)


def _format_ranges(system: MolecularSystem, residues: np.ndarray) -> str:
    if not len(residues):
        return ""

    def format_residue(index: int) -> str:
        atom = system.first_atoms[index]
        return f"{system.atoms.numbers[atom]}{system.atoms.insertions[atom].decode('latin-1')}"

    chains = system.chains[residues]
    starts = np.flatnonzero((np.diff(residues) != 1) | (chains[1:] != chains[:-1])) + 1
    return " ".join(
        f"{system.chains[segment[0]]}:{format_residue(segment[0])}-{format_residue(segment[-1])}"
        for segment in np.split(residues, starts)
    )


def _label_molecules(system: MolecularSystem, atoms: np.ndarray) -> np.ndarray:
    """Label each residue by its connected component, over links between `atoms` and strands."""
    pairs = KDTree(system.atoms.positions[atoms]).query_pairs(_LINK_CUTOFF, output_type="ndarray")
    nucleotides = np.flatnonzero(system.mark_residues(*_NUCLEIC_ACIDS))
    _, starts, strands = np.unique(
        system.chains[nucleotides], return_index=True, return_inverse=True
    )
    first, second = np.hstack(
        [system.residue_indices[atoms[pairs]].T, [nucleotides, nucleotides[starts[strands]]]]
    )
    graph = sparse.coo_array((np.ones(len(first)), (first, second)), (len(system.chains),) * 2)
    return connected_components(graph, directed=False)[1]


def _fill_gaps(chain: np.ndarray, selected: np.ndarray) -> np.ndarray:
    """Return the residues of `chain` from its first selected one to its last."""
    indices = np.flatnonzero(selected[chain])
    return chain[indices[0] : indices[-1] + 1]


def _renumber_molecules(molecules: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate residue numbers, offset by multiples of `_NUMBERING_STEP` where they overlap."""
    renumbered = [molecules[0]]
    for numbers in molecules[1:]:
        last_number = renumbered[-1].max()
        if numbers.min() > last_number:
            renumbered.append(numbers)
        elif len(numbers) == 1 == len(renumbered[-1]):  # consecutive ligands
            renumbered.append(np.array([last_number + 1]))
        else:
            steps = (last_number + 1 - numbers.min()) // _NUMBERING_STEP + 1
            renumbered.append(numbers + steps * _NUMBERING_STEP)
    return np.concatenate(renumbered)


def _take_residues(
    system: MolecularSystem, residues: np.ndarray, chains: np.ndarray, numbers: np.ndarray
) -> MolecularSystem:
    """Return the residues at the indices `residues`, which may repeat, under new labels."""
    sizes = np.bincount(system.residue_indices)
    by_residue = np.split(np.argsort(system.residue_indices, kind="stable"), sizes.cumsum()[:-1])
    atoms = np.concatenate([by_residue[index] for index in residues.tolist()])
    indices = np.repeat(np.arange(len(residues)), sizes[residues])
    return MolecularSystem(
        replace(system.atoms.take(atoms), numbers=numbers[indices]),
        indices,
        np.searchsorted(indices, np.arange(len(residues))),
        system.molecule_types[residues],
        system.protein_rows[residues],
        chains,
    )
