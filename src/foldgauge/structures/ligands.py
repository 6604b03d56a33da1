"""Ligands and ions as molecular graphs, and the mapping of their atoms regardless of symmetry."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import gemmi
import numpy as np

from foldgauge.errors import LimitExceededError
from foldgauge.structures.structure import Structure
from foldgauge.structures.system import MoleculeType, build_system

MAX_LIGAND_ATOMS = 500
_BOND_TOLERANCE = 0.4  # Å beyond the sum of the covalent radii, as in the DockQ package
_MIN_COVERAGE = 0.8  # of the larger ligand's atoms, if the names differ
_MAX_SEARCH_STEPS = 200_000


class LigandGraph(NamedTuple):
    """A ligand's heavy atoms and bonds."""

    name: str
    atom_names: tuple[bytes, ...]
    elements: tuple[str, ...]
    neighbors: tuple[frozenset[int], ...]


class Ligand(NamedTuple):
    """One residue that is neither water nor part of a polymer."""

    graph: LigandGraph
    chain: str
    number: int
    positions: np.ndarray
    """(atoms, 3) Å."""


def extract_ligands(structure: Structure) -> list[Ligand]:
    """Return the ligands and ions of the model that `structure` was read from."""
    system = build_system(structure)
    table, is_ligand = system.atoms, system.mark_residues(MoleculeType.LIGAND, MoleculeType.ION)
    selected = np.flatnonzero(is_ligand[system.residue_indices] & system.is_primary)
    selected = selected[np.isfinite(table.positions[selected]).all(axis=1)]
    ligands = []
    for residue in np.unique(system.residue_indices[selected]):
        atoms = selected[system.residue_indices[selected] == residue]
        name = table.residue_names[atoms[0]].decode("latin-1")
        if len(atoms) > MAX_LIGAND_ATOMS:
            raise LimitExceededError(f"{name} is over the limit of {MAX_LIGAND_ATOMS} ligand atoms")
        elements, positions = tuple(system.elements[atoms].tolist()), table.positions[atoms]
        neighbors = _infer_bonds(elements, positions)
        graph = LigandGraph(name, tuple(table.names[atoms].tolist()), elements, neighbors)
        chain, number = str(system.chains[residue]), int(table.numbers[atoms[0]])
        ligands.append(Ligand(graph, chain, number, positions))
    return ligands


def _infer_bonds(elements: tuple[str, ...], positions: np.ndarray) -> tuple[frozenset[int], ...]:
    radii = np.array([gemmi.Element(symbol).covalent_r for symbol in elements])
    distances = np.linalg.norm(positions[:, None] - positions, axis=2)
    is_bonded = distances < radii[:, None] + radii + _BOND_TOLERANCE
    np.fill_diagonal(is_bonded, False)
    return tuple(frozenset(np.flatnonzero(row).tolist()) for row in is_bonded)


@lru_cache(4096)
def are_same_compound(native: LigandGraph, model: LigandGraph) -> bool:
    """Return whether the graphs are equal, apart from atoms that one of them lacks."""
    smaller, larger = sorted((Counter(native.elements), Counter(model.elements)), key=Counter.total)
    is_covered = native.name == model.name or smaller.total() >= _MIN_COVERAGE * larger.total()
    costs = np.zeros((len(native.elements), len(model.elements)))
    return is_covered and smaller <= larger and map_atoms(native, model, costs) is not None


def map_atoms(native: LigandGraph, model: LigandGraph, costs: np.ndarray) -> np.ndarray | None:
    """Return the (n, 2) atom pairs that preserve elements and bonds, at the minimum total cost.

    `costs` has shape (native atoms, model atoms). Return None if no such mapping exists.
    """
    if len(native.elements) > len(model.elements):
        pairs = map_atoms(model, native, costs.T)
        return None if pairs is None else pairs[:, ::-1]
    indices = _search_mappings(native, model, costs)
    if indices is None and (by_name := _transfer_bonds(native, model)):
        indices = _search_mappings(native, by_name, costs)
    return None if indices is None else np.column_stack([np.arange(len(indices)), indices])


def _transfer_bonds(source: LigandGraph, target: LigandGraph) -> LigandGraph | None:
    """Return a distorted `target` with the bonds of `source`, if all their names agree."""
    indices = {name: index for index, name in enumerate(target.atom_names)}
    mapping = [indices.get(name, -1) for name in source.atom_names]
    if source.name != target.name or -1 in mapping or len(set(mapping)) < len(mapping):
        return None
    neighbors = list(target.neighbors)
    for atom, bonded in zip(mapping, source.neighbors, strict=True):
        neighbors[atom] = frozenset(mapping[other] for other in bonded)
    return target._replace(neighbors=tuple(neighbors))


def _search_mappings(
    pattern: LigandGraph, target: LigandGraph, costs: np.ndarray
) -> list[int] | None:
    """Find the cheapest subgraph monomorphism by branch and bound.

    Enumerating all, as graph libraries do, gives 559,872 for inositol hexakisphosphate.
    """
    degrees = [np.array(list(map(len, graph.neighbors))) for graph in (pattern, target)]
    is_allowed = np.array(pattern.elements)[:, None] == np.array(target.elements)
    is_allowed &= degrees[0][:, None] <= degrees[1]
    costs = np.where(is_allowed, costs, np.inf)
    order = _order_atoms(pattern, is_allowed.sum(axis=1))
    lower_bounds = np.r_[np.cumsum(costs.min(axis=1)[order][::-1])[::-1], 0].tolist()
    rows, mapping = costs.tolist(), dict[int, int]()
    best_cost, best, step_count = np.inf, None, 0

    def extend_mapping(cost: float) -> None:
        nonlocal best_cost, best, step_count
        if len(mapping) == len(order):
            best_cost, best = cost - 1e-9, [mapping[atom] for atom in range(len(order))]
            return
        atom, remaining_cost = order[len(mapping)], lower_bounds[len(mapping) + 1]
        options = set(range(len(target.elements))).difference(mapping.values())
        for other in pattern.neighbors[atom].intersection(mapping):
            options &= target.neighbors[mapping[other]]
        for option in sorted(options, key=rows[atom].__getitem__):
            step_count += 1
            total = cost + rows[atom][option]
            if total + remaining_cost >= best_cost or step_count > _MAX_SEARCH_STEPS:
                break
            mapping[atom] = option
            extend_mapping(total)
            del mapping[atom]

    extend_mapping(0.0)
    return best


def _order_atoms(graph: LigandGraph, option_counts: np.ndarray) -> list[int]:
    """Order the atoms so that each is bonded to an earlier one, with the fewest options first."""
    order: list[int] = []
    remaining, frontier = set(range(len(option_counts))), set[int]()
    while remaining:
        order.append(min(frontier or remaining, key=lambda atom: (option_counts[atom], atom)))
        remaining.remove(order[-1])
        frontier = (frontier | graph.neighbors[order[-1]]) & remaining
    return order
