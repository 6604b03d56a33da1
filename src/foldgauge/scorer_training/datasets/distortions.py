"""Augments the training data with errors that are rare in real decoys."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from foldgauge.structures.geometry import build_residue_frames, normalize_vectors
from foldgauge.structures.residues import CA, CB, LETTERS
from foldgauge.structures.structure import Structure

_CLASH_DISTANCE = 3.2  # Å between heavy atoms
# An ideal α-helix (φ = −62°, ψ = −42°): one residue's N, Cα, C and O in Å, and the rotation vector
# in radians and the translation from each residue to the next.
_HELIX_RESIDUE = np.array([[-0.527, 1.36, 0], [0, 0, 0], [1.525, 0, 0], [2.175, -0.777, 0.7]])
_HELIX_ROTATION, _HELIX_TRANSLATION = (1.2167, -0.7024, 1.0279), (3.563, 0.99, -0.891)


def distort_model(model: Structure, rng: np.random.Generator) -> Structure:
    """Apply one random distortion."""
    distortions = (
        bend_hinge,
        bend_hinge,
        shift_register,
        misthread_sequence,
        add_smooth_noise,
        convert_to_helix,
    )
    return distortions[rng.integers(len(distortions))](model, rng)


def bend_hinge(model: Structure, rng: np.random.Generator) -> Structure:
    """Rotate one end of the chain, by the random rotation with the fewest clashes among 12."""
    pivot = int(len(model) * rng.uniform(0.1, 0.9))
    mobile = slice(pivot) if rng.random() < 0.5 else slice(pivot, None)
    candidates = []
    for axis in normalize_vectors(rng.normal(size=(12, 3))):
        atoms, rotation = model.atoms.copy(), Rotation.from_rotvec(axis * rng.uniform(0.3, 2))
        atoms[mobile] = (atoms[mobile] - model.ca[pivot]) @ rotation.as_matrix() + model.ca[pivot]
        candidates.append(replace(model, atoms=atoms))
    return min(candidates, key=lambda candidate: len(KDTree(candidate.ca).query_pairs(4.5)))


def shift_register(model: Structure, rng: np.random.Generator) -> Structure:
    """Shift a segment of the sequence along the backbone, as an alignment error does."""
    indices, start = np.arange(len(model)), rng.integers(len(model) // 2)
    segment = slice(start, start + rng.integers(len(model) // 4, len(model)))
    indices[segment] = np.roll(indices[segment], rng.choice([-4, -3, -2, -1, 1, 2, 3, 4]))
    return _replace_backbone(model, model.atoms[indices])


def misthread_sequence(model: Structure, rng: np.random.Generator) -> Structure:
    """Permute the sequence cyclically along the backbone, which gives a compact, incorrect fold."""
    return _replace_backbone(model, np.roll(model.atoms, rng.integers(5, len(model) - 4), axis=0))


def add_smooth_noise(model: Structure, rng: np.random.Generator) -> Structure:
    """Add displacements that are correlated along the chain, and small independent atomic noise."""
    displacements = gaussian_filter1d(rng.normal(size=(len(model), 3)), rng.uniform(2, 8), axis=0)
    displacements *= rng.uniform(0.3, 1.5) / displacements.std()
    noise = rng.normal(0, rng.uniform(0, 0.1), model.atoms.shape)
    return replace(model, atoms=model.atoms + displacements[:, None] + noise)


def convert_to_helix(model: Structure, rng: np.random.Generator) -> Structure:
    """Replace the backbone by one α-helix, whose local geometry is ideal."""
    backbone = np.empty((len(model), CB, 3))
    backbone[0], rotation = _HELIX_RESIDUE, Rotation.from_rotvec(_HELIX_ROTATION)
    for index in range(1, len(model)):
        backbone[index] = rotation.apply(backbone[index - 1]) + _HELIX_TRANSLATION
    return _replace_backbone(model, backbone)


def rotate_side_chains(structure: Structure, angles: np.ndarray) -> np.ndarray:
    """Return the atoms with each side chain except proline's rotated about Cα–Cβ, in radians."""
    atoms = structure.atoms.copy()
    axes = np.nan_to_num(normalize_vectors(atoms[:, CB] - atoms[:, CA]))
    angles = angles * (structure.types != LETTERS.index("P"))
    rotations = Rotation.from_rotvec(axes * angles[:, None]).as_matrix()
    atoms[:, CB:] = (atoms[:, CB:] - atoms[:, CA, None]) @ rotations + atoms[:, CA, None]
    return atoms


def _replace_backbone(model: Structure, backbone: np.ndarray) -> Structure:
    """Place the side chains on `backbone`, each in the χ1 rotamer with the smallest overlap."""
    local = (model.atoms - model.ca[:, None]) @ build_residue_frames(model.atoms).transpose(0, 2, 1)
    atoms = local @ build_residue_frames(backbone) + backbone[:, CA, None]
    atoms[:, :CB] = backbone[:, :CB]
    atoms[~model.present] = np.nan
    model = replace(model, atoms=atoms)
    rotamers = np.array(
        [rotate_side_chains(model, np.full(len(model), np.pi * k / 3)) for k in (0, 2, 4)]
    )
    residue_indices = np.append(np.nonzero(model.present)[0], -1)
    tree, rows = KDTree(model.atoms[model.present]), np.arange(len(model))
    distances, nearest = tree.query(
        np.nan_to_num(rotamers[:, :, CB + 1 :], nan=1e6), 8, distance_upper_bound=_CLASH_DISTANCE
    )
    overlaps = np.where(
        residue_indices[nearest] == rows[:, None, None], 0, (_CLASH_DISTANCE - distances).clip(0)
    )
    return replace(model, atoms=rotamers[overlaps.sum(axis=(2, 3)).argmin(axis=0), rows])
