"""Generates near-native and incorrect poses of a complex.

Both classes use the same unbound partners and perturbed side chains. Otherwise a network would
learn to recognize the generator, or the native's exactly interlocking side chains.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from foldgauge.scorer_training.datasets.distortions import rotate_side_chains
from foldgauge.scorer_training.datasets.docking import ReceptorGrid
from foldgauge.structures.geometry import normalize_vectors
from foldgauge.structures.structure import Structure

SUM_PREFIX = "sum_"
"""The prefix of the interface terms in the table of poses."""
_CONTACT_CUTOFF = 10.0  # Å between Cα atoms
_SEARCHES_PER_POSE, _REFINEMENT_STEPS = 40, 200
_OVERLAP_WEIGHT_RANGE = (0.2, 0.8)
_FACING_ATOM_COUNT = 600  # The coarse search scores only the atoms that face the receptor.


def select_ligand(native: Structure) -> np.ndarray | None:
    """Merge chains by contact count until two bodies remain, and return a mask of the smaller."""
    bodies = list(native.chain_rows.values())
    while len(bodies) > 1:
        trees = [KDTree(native.ca[rows]) for rows in bodies]
        pairs = list(combinations(range(len(bodies)), 2))
        contacts = [trees[a].count_neighbors(trees[b], _CONTACT_CUTOFF) for a, b in pairs]
        if not max(contacts):
            return None
        if len(bodies) == 2:
            return np.isin(np.arange(len(native)), min(bodies, key=len))
        parent, child = pairs[np.argmax(contacts)]
        bodies[parent] = np.r_[bodies[parent], bodies.pop(child)]
    return None


def generate_poses(
    start: Structure, ligand: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[Structure]:
    """Yield `count` poses. Half of them are initialized near `start`, the correct pose."""
    receptor = ReceptorGrid(
        start.atoms[~ligand][start.present[~ligand]], rng.uniform(*_OVERLAP_WEIGHT_RANGE)
    )
    points = start.atoms[ligand][start.present[ligand]]
    distances = KDTree(start.ca[~ligand]).query(points)[0]
    site = points[distances < distances.min() + 5].mean(axis=0)

    def sample_near_native() -> tuple[np.ndarray, np.ndarray]:
        magnitude = np.exp(rng.uniform(np.log(0.1), np.log(6)))  # Å
        rotation = Rotation.from_rotvec(rng.normal(0, magnitude / 15, 3)).as_matrix()
        return rotation, site - site @ rotation + rng.normal(0, magnitude / 2, 3)

    def sample_random_pose() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rotation, direction = (
            Rotation.random(rng=rng).as_matrix(),
            normalize_vectors(rng.normal(size=3)),
        )
        facing = points[np.argsort(points @ (rotation @ direction))[:_FACING_ATOM_COUNT]]
        return rotation, receptor.find_translation(facing @ rotation, direction), facing

    def refine_pose(
        rotation: np.ndarray, translation: np.ndarray, atoms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        extra_rotation, extra_translation, reward = receptor.refine_pose(
            atoms @ rotation + translation, _REFINEMENT_STEPS, rng
        )
        return rotation @ extra_rotation, translation @ extra_rotation + extra_translation, reward

    for index in range(count):
        if index % 2:
            rotation, translation = (
                sample_near_native()
                if rng.random() < 0.4
                else refine_pose(*sample_near_native(), points)[:2]
            )
        elif index % 8:
            searches = [refine_pose(*sample_random_pose()) for _ in range(_SEARCHES_PER_POSE)]
            rotation, translation, _ = refine_pose(
                *max(searches, key=lambda search: search[2])[:2], points
            )
        else:  # loose or overlapping, like the poses of neural docking methods
            rotation, translation, _ = sample_random_pose()
            inward = normalize_vectors(
                receptor.center - (points @ rotation + translation).mean(axis=0)
            )
            translation += inward * rng.uniform(-3, 6)
        atoms = start.atoms.copy()
        atoms[ligand] = atoms[ligand] @ rotation + translation
        yield replace(start, atoms=atoms)


def perturb_side_chains(structure: Structure, rng: np.random.Generator) -> Structure:
    """Add noise to every χ1 angle, and change the rotamer of a random subset."""
    count = len(structure)
    flipped = rng.random(count) < rng.uniform(0, 0.2)
    angles = rng.normal(0, rng.uniform(0, 0.2), count) + flipped * rng.choice([-2.1, 2.1], count)
    return replace(structure, atoms=rotate_side_chains(structure, angles))
