"""Two parameterisations of a conformation as a bounded real vector."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.landscapes.kernels import Vector, combine_vectors
from foldgauge.structures.geometry import IDEAL_CB, build_residue_frames, normalize_vectors
from foldgauge.structures.residues import CA, CB, HAS_ATOM, LETTERS, SLOTS, C, N, O

# Ideal peptide geometry (Engh & Huber 1991): lengths in Å of the bonds that end at N, Cα and C,
# and the supplement of the bond angle at each of those atoms.
_BOND_LENGTHS = (1.329, 1.458, 1.525)
_BEND_ANGLES = np.radians(180 - np.array([121.7, 111.2, 116.2]))
_BEND_COSINES, _BEND_SINES = np.cos(_BEND_ANGLES), np.sin(_BEND_ANGLES)
_CARBONYL_LENGTH = 1.231

_PHI_RANGES = {"P": (-85, -50), "G": (-180, 120), "N": (-170, 80), "D": (-170, 80)}
_DEFAULT_PHI_RANGE, _PSI_RANGE = (-170, -50), (-70, 180)
_BOX_UNIT = 2.0591  # Å, Kumar & Rana's ω


class ChainEncoding(NamedTuple):
    """The mapping between the optimiser's variables and atom coordinates."""

    bounds: Callable[[np.ndarray], np.ndarray]
    """Maps residue types to bounds of shape (variables, 2)."""
    build_atoms: Callable[[np.ndarray], np.ndarray]
    """Maps (count, variables) points to (count, residues, slots, 3) coordinates that include Cα."""
    transform_gradient: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Maps one chain's atoms and its Cα gradient to the gradient with respect to the variables."""
    restrained: bool
    """Whether bond lengths are variable, so that the objective must restrain them."""


def _get_torsion_bounds(types: np.ndarray) -> np.ndarray:
    phi_ranges = [_PHI_RANGES.get(LETTERS[code], _DEFAULT_PHI_RANGE) for code in types]
    limits = [(phi_range, _PSI_RANGE) for phi_range in phi_ranges]
    return np.radians(limits).reshape(-1, 2)


@compile_kernel(fastmath=True, inline="always")
def _rotate_axes(u: Vector, v: Vector, cosine: float, sine: float) -> tuple[Vector, Vector]:
    return combine_vectors(cosine, u, sine, v), combine_vectors(cosine, v, -sine, u)


def _build_backbones(torsions: np.ndarray) -> np.ndarray:
    angles = torsions.astype(np.float32)  # NumPy vectorises trigonometry in single precision.
    backbones = np.empty((len(torsions), torsions.shape[1] // 2, 3, 3))
    _fill_backbones(np.cos(angles), np.sin(angles), backbones)
    return backbones


@compile_kernel(fastmath=True)
def _fill_backbones(cosines: np.ndarray, sines: np.ndarray, backbones: np.ndarray) -> None:
    """Fill `backbones` by propagating a local frame: translate, apply the torsion, then bend."""
    for chain in range(len(backbones)):
        position = (0.0, 0.0, 0.0)
        tangent, normal, binormal = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
        for residue in range(backbones.shape[1]):
            for atom in range(3):
                position = combine_vectors(1.0, position, _BOND_LENGTHS[atom], tangent)
                for axis in range(3):
                    backbones[chain, residue, atom, axis] = position[axis]
                # The torsions of the bonds that end at N, Cα and C are ω = 180°, φ and ψ.
                cosine, sine = -1.0, 0.0
                if atom != N:
                    torsion = 2 * residue + atom - 1
                    cosine, sine = cosines[chain, torsion], sines[chain, torsion]
                normal, binormal = _rotate_axes(normal, binormal, cosine, sine)
                cosine, sine = _BEND_COSINES[atom], _BEND_SINES[atom]
                tangent, normal = _rotate_axes(tangent, normal, cosine, sine)


def _compute_torsion_gradient(backbone: np.ndarray, ca_gradient: np.ndarray) -> np.ndarray:
    """Return the torque about each bond of the following residues, which rotate as a rigid body."""
    ca = backbone[:, CA]
    force = np.cumsum(ca_gradient[::-1], axis=0)[::-1]
    torque = np.cumsum(np.cross(ca, ca_gradient)[::-1], axis=0)[::-1]
    bonds = normalize_vectors(np.diff(backbone, axis=1))
    return np.einsum("rbk,rk->rb", bonds, torque - np.cross(ca, force)).ravel()


def _get_cartesian_bounds(types: np.ndarray) -> np.ndarray:
    return np.tile((0, _BOX_UNIT * np.cbrt(6 * len(types))), (3 * len(types), 1))


def _build_traces(points: np.ndarray) -> np.ndarray:
    traces = np.full((len(points), points.shape[1] // 3, CA + 1, 3), np.nan)
    traces[:, :, CA] = points.reshape(len(points), -1, 3)
    return traces


ENCODINGS = {
    "torsions": ChainEncoding(
        _get_torsion_bounds, _build_backbones, _compute_torsion_gradient, restrained=False
    ),
    "cartesian": ChainEncoding(
        _get_cartesian_bounds, _build_traces, lambda _, gradient: gradient.ravel(), restrained=True
    ),
}


def complete_atoms(types: np.ndarray, backbone: np.ndarray) -> np.ndarray:
    """Return (residues, 14, 3) centred coordinates, adding O and Cβ where a backbone exists."""
    atoms = np.full((len(types), SLOTS, 3), np.nan)
    atoms[:, : backbone.shape[1]] = backbone
    axes = build_residue_frames(atoms)
    atoms[:, CB] = atoms[:, CA] + IDEAL_CB @ axes
    # The last residue has no next N, so use a typical C–N direction.
    last_bond = np.array([0.44, -0.9, 0]) @ axes[-1]
    peptide_bonds = np.vstack([normalize_vectors(atoms[1:, N] - atoms[:-1, C]), last_bond])
    atoms[:, O] = atoms[:, C] + _CARBONYL_LENGTH * normalize_vectors(axes[:, 0] - peptide_bonds)
    atoms[~HAS_ATOM[types]] = np.nan
    return atoms - atoms[:, CA].mean(axis=0)
