"""DockQ (Basu & Wallner 2016), its components, and the chain mapping that maximises it."""

from itertools import permutations
from math import isnan, perm, prod
from typing import NamedTuple

import numpy as np

from foldgauge.structures.matching.candidates import ChainCandidates
from foldgauge.structures.matching.chain_mapping import ChainMapping
from foldgauge.structures.metrics.capri import compute_capri_measures
from foldgauge.structures.metrics.contacts import collect_heavy_atoms
from foldgauge.structures.metrics.lddt import LddtCounts
from foldgauge.structures.native import Native, NativeInterface
from foldgauge.structures.structure import Structure

DOCKING_METRICS = ("dockq", "fnat", "interface_rmsd", "ligand_rmsd", "interface_lddt")

_INTERFACE_SCALE, _LIGAND_SCALE = 1.5, 8.5  # Å, DockQ's constants
_MAX_MAPPINGS = 50_000  # Eight copies of a chain have 40,320.


class InterfaceScores(NamedTuple):
    """The scores of two chains, or chain groups, in contact in the native. RMSDs are in Å."""

    model_chains: tuple[str, str]
    native_chains: tuple[str, str]
    """The names of a group are joined by `+`."""
    dockq: float
    fnat: float
    """The fraction of the native's residue contacts that the model reproduces."""
    interface_rmsd: float
    """Over the backbone of the residues within 10 Å of the other side in the native."""
    ligand_rmsd: float
    """Over the smaller side's backbone, after superposing the larger's."""
    interface_lddt: float
    """lDDT over the distances between the two sides."""


class DockingScores(NamedTuple):
    """Means over `interfaces`, except `interface_lddt`, which pools all inter-chain distances."""

    dockq: float
    fnat: float
    interface_rmsd: float
    ligand_rmsd: float
    interface_lddt: float
    interfaces: list[InterfaceScores]


def score_docking(
    model: Structure, native: Native, partners: np.ndarray, counts: LddtCounts
) -> DockingScores | None:
    """Score each native interface. `partners` holds the model row of each native row, or −1."""
    if not native.sites:
        return None
    atoms = collect_heavy_atoms(model)
    model_chains = np.empty(len(model), dtype=object)
    for name, rows in model.chain_rows.items():
        model_chains[rows] = name
    sides = native.side_of[counts.pairs]
    between = np.flatnonzero(sides[:, 0] != sides[:, 1])
    lower, upper = np.sort(sides[between], axis=1).T
    keys = lower * len(native.sides) + upper
    keys, inverse = np.unique(keys, return_inverse=True)
    passed = np.bincount(inverse, counts.passed[between])
    total = np.bincount(inverse, counts.total[between])
    lddts = dict(zip(keys.tolist(), (passed / np.maximum(total, 1)).tolist(), strict=True))
    interfaces = []
    for site in native.sites:
        if (scores := _score_interface(atoms, native, site, partners)) is not None:
            first, second = (
                "+".join(dict.fromkeys(model_chains[rows[rows >= 0]].tolist()))
                for rows in (partners[site.rows[0]], partners[site.rows[1]])
            )
            a, b = site.sides
            names = "+".join(native.sides[a]), "+".join(native.sides[b])
            lddt = lddts.get(a * len(native.sides) + b, 0.0)
            interfaces.append(InterfaceScores((first, second), names, *scores, lddt))
    if not interfaces:
        return None
    means = [
        [getattr(interface, name) for interface in interfaces] for name in DOCKING_METRICS[:-1]
    ]
    dockq, fnat, interface_rmsd, ligand_rmsd = map(_average_defined, means)
    lddt = float(passed.sum() / max(total.sum(), 1))
    return DockingScores(dockq, fnat, interface_rmsd, ligand_rmsd, lddt, interfaces)


def _average_defined(values: list[float]) -> float:
    defined = [value for value in values if not isnan(value)]
    return sum(defined) / len(defined) if defined else np.nan


def optimize_chain_mapping(
    model: Structure, native: Native, candidates: ChainCandidates, initial: ChainMapping
) -> ChainMapping:
    """Return the mapping with the maximum total DockQ, or `initial` above `_MAX_MAPPINGS`."""
    components = candidates.find_components()
    count = prod(_count_mappings(*component) for component in components)
    is_unsplit = len(candidates.native) == len(native.chains)
    if not (1 < count <= _MAX_MAPPINGS and len(initial) > 1 and is_unsplit and native.chain_sites):
        return initial
    mappings = _enumerate_mappings(candidates, components, initial)
    atoms, partners = collect_heavy_atoms(model), np.full(len(native.polymers), -1)
    rows = {key: candidates.get_rows(*key).T for key in candidates.pairs}
    # A grouped chain has priority over any other copy, regardless of its score.
    is_grouped = np.array([segment.name in native.grouped for segment in candidates.native])
    totals = ((mappings >= 0) @ is_grouped.astype(float)) * len(native.chain_sites)
    for site in native.chain_sites:
        selected = mappings[:, site.sides]
        keys, inverse = np.unique(
            (selected + 1) @ np.array([len(candidates.model) + 1, 1]), return_inverse=True
        )
        scores = np.zeros(len(keys))
        for index, key in enumerate(keys.tolist()):
            if 0 not in (model_indices := divmod(key, len(candidates.model) + 1)):
                for i, j, side in zip(model_indices, site.sides, site.rows, strict=True):
                    partners[side] = -1
                    partners[rows[i - 1, j][1]] = rows[i - 1, j][0]
                result = _score_interface(atoms, native, site, partners)
                scores[index] = result[0] if result else 0
        totals += scores[inverse]
    best = mappings[(totals > totals.max() - 1e-6).argmax()]
    return [(i, j) for j, i in enumerate(best.tolist()) if i >= 0]


def _count_mappings(first: list[int], second: list[int]) -> int:
    return perm(max(len(first), len(second)), min(len(first), len(second)))


def _enumerate_mappings(
    candidates: ChainCandidates,
    components: list[tuple[list[int], list[int]]],
    initial: ChainMapping,
) -> np.ndarray:
    """Return (mappings, native segments) model indices, or −1. Row 0 is `initial`."""
    size = len(candidates.native)
    mappings = np.full((1, size), -1)
    for model_indices, native_indices in components:
        options = np.full((_count_mappings(model_indices, native_indices), size), -1)
        if len(model_indices) >= len(native_indices):
            options[:, native_indices] = list(permutations(model_indices, len(native_indices)))
        else:
            columns = np.array(list(permutations(native_indices, len(model_indices))))
            np.put_along_axis(options, columns, model_indices, axis=1)
        mappings = np.maximum(mappings[:, None], options).reshape(-1, size)
    allowed = np.zeros((len(candidates.model) + 1, size), dtype=bool)
    allowed[-1] = allowed[tuple(np.array(list(candidates.pairs)).T)] = True
    start = np.full(size, -1)
    start[[j for _, j in initial]] = [i for i, _ in initial]
    return np.vstack([start, mappings[allowed[mappings, np.arange(size)].all(axis=1)]])


def _score_interface(
    atoms: np.ndarray, native: Native, site: NativeInterface, partners: np.ndarray
) -> tuple[float, float, float, float] | None:
    """Return DockQ, fnat, interface RMSD and ligand RMSD; None if the model lacks a whole side."""
    # As in the DockQ package, the second of two equally long chains is the receptor.
    receptor, ligand = site.rows if len(site.rows[0]) > len(site.rows[1]) else site.rows[::-1]

    fnat, interface_rmsd, ligand_rmsd = compute_capri_measures(
        atoms, native.backbone, partners, receptor, ligand, site.contacts, site.near
    )
    if isnan(ligand_rmsd):
        return None
    # The interface RMSD is NaN, and contributes 0, if the model lacks the interface residues.
    scaled = interface_rmsd / _INTERFACE_SCALE, ligand_rmsd / _LIGAND_SCALE
    dockq = (fnat + sum(1 / (1 + ratio**2) for ratio in scaled if not isnan(ratio))) / 3
    return dockq, fnat, interface_rmsd, ligand_rmsd
