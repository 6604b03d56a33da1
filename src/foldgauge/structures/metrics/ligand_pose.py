"""Each ligand's RMSD in its superposed pocket, and its protein–ligand lDDT."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foldgauge.structures.geometry import compute_norms
from foldgauge.structures.ligands import Ligand, are_same_compound, extract_ligands, map_atoms
from foldgauge.structures.matching.chain_mapping import solve_assignment
from foldgauge.structures.matching.pairing import Pairing
from foldgauge.structures.metrics.accuracy import mark_scored_atoms
from foldgauge.structures.metrics.capri import CONTACT, INTERFACE
from foldgauge.structures.metrics.lddt import TOLERANCES
from foldgauge.structures.metrics.superposition import fit_superposition
from foldgauge.structures.native import Native
from foldgauge.structures.nucleotides import POLYMER_MIRROR_SLOT
from foldgauge.structures.structure import Structure

_INCLUSION_RADIUS = 6.0  # Å, as in OpenStructure's lDDT-PLI
_MAX_RESIDUE_RADIUS = 10.0  # Å from Cα or C3'
_REMAPPING_PENALTY = (
    1.0  # Å; a pocket uses the mapped chain unless another copy is this much better
)


class LigandSite(NamedTuple):
    """A native ligand and its surroundings."""

    ligand: Ligand
    chain: str
    """The chain with the most contacts; empty if none is within `INTERFACE`."""
    pocket_rows: np.ndarray
    """The residues of `chain` within `INTERFACE`, as in the DockQ package."""
    contact_rows: np.ndarray
    """The residues of all chains within the inclusion radius."""


class LigandScores(NamedTuple):
    """The accuracy of the model's pose of one native ligand."""

    site: LigandSite
    ligand: Ligand | None = None
    """None if the model lacks the ligand or its pocket."""
    rmsd: float = np.nan
    lddt: float = np.nan
    pocket_rmsd: float = np.nan
    matched_atoms: int = 0


class _PocketFit(NamedTuple):
    partners: np.ndarray
    rotation: np.ndarray
    shift: np.ndarray
    rmsd: float
    chain: str | None
    """The model's chain, if it is another copy than the mapped one."""

    def move_points(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation + self.shift


def find_ligand_sites(native: Native) -> list[LigandSite]:
    """Return the site of each ligand and ion of the native."""
    sites = []
    for ligand in extract_ligands(native.structure):
        distances = _measure_residue_distances(native.polymers, ligand)
        chain_rows = native.polymers.chain_rows
        counts = {
            name: ((distances[rows] < CONTACT).sum(), (distances[rows] < INTERFACE).sum())
            for name, rows in chain_rows.items()
        }
        chain = max(counts, key=counts.__getitem__)
        pocket_rows = chain_rows[chain][distances[chain_rows[chain]] < INTERFACE]
        contact_rows = np.flatnonzero(distances < _INCLUSION_RADIUS)
        sites.append(
            LigandSite(ligand, chain if len(pocket_rows) else "", pocket_rows, contact_rows)
        )
    return sites


def score_ligands(
    model: Structure, pairing: Pairing, sites: Sequence[LigandSite]
) -> list[LigandScores]:
    """Assign the model's ligands to `sites` by position, and score each site.

    A site in a surplus copy of a chain is omitted, unless a ligand is assigned to it.
    """
    ligands = extract_ligands(model)
    adjacent_chains = [_find_adjacent_chains(pairing.model, ligand) for ligand in ligands]
    copies = _index_candidates(pairing)
    is_counted = [pairing.counted[site.pocket_rows].all() for site in sites]
    gains, options = np.zeros((len(sites), len(ligands))), {}
    for i, site in enumerate(sites):
        fits = list(_fit_pockets(pairing, site, copies))
        for j, ligand in enumerate(ligands):
            usable = [fit for fit in fits if fit.chain is None or fit.chain in adjacent_chains[j]]
            if usable and are_same_compound(site.ligand.graph, ligand.graph):
                options[i, j] = usable
                is_complete = len(ligand.positions) == len(site.ligand.positions)
                is_same = is_complete or ligand.graph.name == site.ligand.graph.name
                distance = min(_measure_offset(site, ligand, fit) for fit in usable)
                gains[i, j] = 2 * is_same + is_counted[i] + 1 / (1 + distance)
    assigned = dict(zip(*(side.tolist() for side in solve_assignment(gains)), strict=True))
    scores = []
    for i, site in enumerate(sites):
        if (key := (i, assigned.get(i, -1))) in options:
            poses = (_score_pose(pairing, site, ligands[key[1]], fit) for fit in options[key])
            scores.append(min(poses, key=lambda pose: pose.rmsd))
        elif is_counted[i]:
            scores.append(LigandScores(site, lddt=0.0 if len(site.contact_rows) else np.nan))
    return scores


def _measure_residue_distances(polymers: Structure, ligand: Ligand) -> np.ndarray:
    """Return each residue's minimum distance to `ligand`; possibly inf beyond `INTERFACE`."""
    center = ligand.positions.mean(axis=0)
    radius = compute_norms(ligand.positions - center).max() + INTERFACE + _MAX_RESIDUE_RADIUS
    rows = np.flatnonzero(compute_norms(polymers.ca - center) < radius)
    distances, atoms = np.full(len(polymers), np.inf), polymers.atoms[rows]
    for position in ligand.positions:
        nearest = np.fmin.reduce(compute_norms(atoms - position), axis=1)
        distances[rows] = np.minimum(distances[rows], nearest)
    return distances


def _find_adjacent_chains(polymers: Structure, ligand: Ligand) -> set[str]:
    is_adjacent = _measure_residue_distances(polymers, ligand) < _INCLUSION_RADIUS
    return {name for name, rows in polymers.chain_rows.items() if is_adjacent[rows].any()}


def _index_candidates(pairing: Pairing) -> dict[str, list[tuple[int, int]]]:
    """Return the keys of the candidate pairs by native chain."""
    keys = defaultdict(list)
    for i, j in pairing.candidates.pairs:
        keys[pairing.candidates.native[j].name].append((i, j))
    return keys


def _fit_pockets(
    pairing: Pairing, site: LigandSite, copies: dict[str, list[tuple[int, int]]]
) -> Iterator[_PocketFit]:
    """Superpose the mapped chain on the pocket, and then each other copy of that chain."""
    candidates, native = pairing.candidates, pairing.native.polymers
    if fit := _fit_pocket(pairing, site, pairing.partners, None):
        yield fit
    neighbors = [
        name for name, rows in native.chain_rows.items() if np.isin(site.contact_rows, rows).any()
    ]
    for key in copies[site.chain]:
        rows, native_rows = candidates.get_rows(*key).T
        if np.array_equal(pairing.partners[native_rows], rows):
            continue
        partners = np.full(len(native), -1)
        partners[native_rows] = rows
        if not (fit := _fit_pocket(pairing, site, partners, candidates.model[key[0]].name)):
            continue
        for name in neighbors:  # The other chains of the site take their nearest copies.
            if name != site.chain and copies[name]:
                options = [candidates.get_rows(*other).T for other in copies[name]]
                errors = [
                    compute_norms(fit.move_points(pairing.model.ca[a]) - native.ca[b]).mean()
                    for a, b in options
                ]
                rows, native_rows = options[np.argmin(errors)]
                partners[native_rows] = rows
        yield fit


def _fit_pocket(
    pairing: Pairing, site: LigandSite, partners: np.ndarray, chain: str | None
) -> _PocketFit | None:
    rows = site.pocket_rows[partners[site.pocket_rows] >= 0]
    fixed = pairing.native.backbone[rows]
    moving = pairing.model.atoms[partners[rows], : fixed.shape[1]]
    is_shared = ~np.isnan(moving + fixed)[..., 0]
    if is_shared.sum() < 3:
        return None
    rotation, shift = fit_superposition(moving[is_shared], fixed[is_shared])
    errors = compute_norms(moving[is_shared] @ rotation + shift - fixed[is_shared])
    return _PocketFit(partners, rotation, shift, float(np.sqrt((errors**2).mean())), chain)


def _measure_offset(site: LigandSite, ligand: Ligand, fit: _PocketFit) -> float:
    offset = fit.move_points(ligand.positions.mean(axis=0)) - site.ligand.positions.mean(axis=0)
    return float(compute_norms(offset)) + _REMAPPING_PENALTY * (fit.chain is not None)


def _score_pose(
    pairing: Pairing, site: LigandSite, ligand: Ligand, fit: _PocketFit
) -> LigandScores:
    """Score `ligand`. RMSD and lDDT each use the symmetric atom mapping that is best for them."""
    reference, positions = site.ligand.positions, fit.move_points(ligand.positions)
    native_atoms, model_atoms = _collect_contact_atoms(pairing, site, fit)
    model_distances = compute_norms(positions[:, None] - model_atoms)
    passed, total = np.zeros((len(reference), len(positions))), 0
    for atom, distances in enumerate(compute_norms(reference[:, None] - native_atoms)):
        is_included = distances < _INCLUSION_RADIUS
        errors = np.abs(model_distances[:, is_included] - distances[is_included])
        passed[atom] = (errors[..., None] < TOLERANCES).sum(axis=(1, 2))
        total += int(is_included.sum()) * len(TOLERANCES)

    def select_best_costs(costs: np.ndarray) -> np.ndarray:
        pairs = map_atoms(site.ligand.graph, ligand.graph, costs)
        return np.full(1, np.nan) if pairs is None else costs[tuple(pairs.T)]

    squares = select_best_costs(compute_norms(reference[:, None] - positions) ** 2)
    lddt = abs(float(select_best_costs(-passed).sum())) / total if total else np.nan
    return LigandScores(site, ligand, float(np.sqrt(squares.mean())), lddt, fit.rmsd, len(squares))


def _collect_contact_atoms(
    pairing: Pairing, site: LigandSite, fit: _PocketFit
) -> tuple[np.ndarray, np.ndarray]:
    """Return the native's atoms near the ligand, and the superposed model's; NaN if missing."""
    native, partners = pairing.native.polymers, fit.partners
    # A surplus copy of a chain has no counterpart in the model.
    rows = site.contact_rows[(pairing.counted | (partners >= 0))[site.contact_rows]]
    fixed, moving = native.atoms[rows], fit.move_points(pairing.model.atoms[partners[rows]])
    moving[partners[rows] < 0] = np.nan
    slots = POLYMER_MIRROR_SLOT[native.types[rows], : fixed.shape[1]]
    swapped = np.take_along_axis(moving, slots[..., None], axis=1)
    errors = [np.nansum((atoms - fixed) ** 2, axis=(1, 2)) for atoms in (moving, swapped)]
    moving = np.where((errors[1] < errors[0])[:, None, None], swapped, moving)
    is_scored = mark_scored_atoms(pairing._replace(partners=partners))[rows]
    return fixed[is_scored], moving[is_scored]
