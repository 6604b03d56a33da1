"""Generates poses of the training complexes, and tabulates their interface terms."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import joblib
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from foldgauge.atomic_io import replace_atomically
from foldgauge.errors import InputError
from foldgauge.networks.layers import Weights
from foldgauge.parallel import on_cluster, parallel_map
from foldgauge.scorer_training import params as workspace
from foldgauge.scorer_training.datasets.decoy_sets import DecoySet
from foldgauge.scorer_training.datasets.poses import (
    SUM_PREFIX,
    generate_poses,
    perturb_side_chains,
    select_ligand,
)
from foldgauge.scoring.features.backbone import get_chain_indices
from foldgauge.scoring.features.geometry import ModelGeometry
from foldgauge.scoring.features.interfaces import estimate_max_displacement, sum_interface_terms
from foldgauge.structures.compare import compare, compute_dockq
from foldgauge.structures.metrics.superposition import compute_rmsd
from foldgauge.structures.native import Native
from foldgauge.structures.structure import Structure

logger = logging.getLogger(__name__)

_MAX_RESIDUES = 1500  # Larger complexes are slow, and add little information.
_INTERFACE_CUTOFF = (
    19.0  # Å from the other body's Cα atoms; farther residues don't change the features
)
_FULL_COMPARISON_PERIOD = 5  # GDT_TS and lDDT are computed for two poses in each period.


def main() -> None:
    """Write the table of generated and external poses."""
    params = workspace.load_scorer_params()
    sets = [decoy_set for decoy_set in joblib.load(workspace.TRAIN_SETS) if decoy_set.is_complex]
    tasks = zip(sets, np.random.default_rng(params.seed).spawn(len(sets)), strict=True)
    tabulate = partial(tabulate_poses, dict(np.load(workspace.POTENTIALS)), params.docking.poses)
    with on_cluster(params.dask):
        table = pd.DataFrame(
            row for rows in parallel_map(tabulate, tasks, label="Poses") for row in rows
        )
    with replace_atomically(workspace.POSES) as scratch:
        table.to_parquet(scratch)
    logger.info("%d poses of %d complexes.", len(table), len(sets))


def tabulate_poses(
    potentials: Weights, count: int, task: tuple[DecoySet, np.random.Generator]
) -> list[Mapping[str, object]]:
    """Return a row of labels and interface terms for each pose of one complex."""
    decoy_set, rng = task
    native = decoy_set.native
    if len(native) > _MAX_RESIDUES or (ligand := select_ligand(native)) is None:
        return []
    bodies = [
        [name for name, rows in native.chain_rows.items() if is_ligand[rows[0]]]
        for is_ligand in (~ligand, ligand)
    ]
    prepared = Native(
        native, groups=[body for body in bodies if len(body) > 1], nucleic_acids=False
    )
    rows: list[Mapping[str, object]] = []

    def add_row(origin: str, pose: Structure, is_ligand: np.ndarray, **effects: float) -> None:
        if (docking := compute_dockq(pose, prepared)) and (
            sums := _sum_pose_terms(potentials, pose, is_ligand)
        ):
            labels = {"target": decoy_set.target_id, "maker": origin, "dockq": docking.dockq}
            rows.append(labels | effects | sums)

    for _, pose, comparison in decoy_set.decoys:
        if (is_ligand := _map_ligand(pose, comparison.native_rows, ligand)) is not None:
            max_displacement = estimate_max_displacement(
                pose.ca[is_ligand], pose.ca[~is_ligand], len(pose)
            )
            add_row(
                "given", pose, is_ligand, displacement=comparison.rmsd, leverage=max_displacement
            )

    starts = [("bound", native, ligand), ("disturbed", perturb_side_chains(native, rng), ligand)]
    if decoy_set.unbound:
        with suppress(InputError):
            unbound = decoy_set.unbound
            if (
                is_ligand := _map_ligand(unbound, compare(unbound, native).native_rows, ligand)
            ) is not None:
                starts.append(("unbound", unbound, is_ligand))
    for origin, start, is_ligand in starts:
        for index, pose in enumerate(generate_poses(start, is_ligand, count // len(starts), rng)):
            effects = {
                "displacement": compute_rmsd(pose.ca, start.ca),
                "leverage": estimate_max_displacement(
                    pose.ca[is_ligand], pose.ca[~is_ligand], len(pose)
                ),
            }
            if origin == "bound" and index % _FULL_COMPARISON_PERIOD < 2:
                full_comparison = compare(pose, prepared)
                effects["gdt_loss"] = (1 - full_comparison.gdt_ts) / is_ligand.mean()
                effects["lddt_loss"] = (1 - full_comparison.lddt) / is_ligand.mean()
            add_row(origin, pose, is_ligand, **effects)
    return rows


def _map_ligand(model: Structure, native_rows: np.ndarray, ligand: np.ndarray) -> np.ndarray | None:
    """Return a mask of the chains that match the native's ligand, or None if a body is missing."""
    chains = get_chain_indices(model)
    is_ligand = np.isin(chains, chains[(native_rows >= 0) & ligand[native_rows]])
    return is_ligand if 0 < is_ligand.sum() < len(is_ligand) else None


def _sum_pose_terms(
    potentials: Weights, pose: Structure, ligand: np.ndarray
) -> dict[str, float] | None:
    """Return the interface terms between the two bodies, or None if they have no contact."""
    near = np.empty(len(pose), dtype=bool)
    for is_ligand in (ligand, ~ligand):
        near[is_ligand] = (
            KDTree(pose.ca[~is_ligand]).query(pose.ca[is_ligand])[0] < _INTERFACE_CUTOFF
        )
    if not near.any():
        return None
    two_chains = replace(pose, chains=np.where(ligand, "L", "R"), numbers=np.arange(len(pose)))
    rows = np.r_[np.flatnonzero(near & ligand), np.flatnonzero(near & ~ligand)]
    try:
        contacts = sum_interface_terms(potentials, ModelGeometry(potentials, two_chains[rows]))
    except InputError:  # One body lies inside the other.
        return None
    if not contacts.list_contact_pairs():
        return None
    return dict(
        zip([SUM_PREFIX + name for name in contacts.names], contacts.sums[0, 1], strict=True)
    )
