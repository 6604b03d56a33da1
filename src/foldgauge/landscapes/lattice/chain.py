"""The representation of a self-avoiding chain in the compiled searches.

A site is the integer x + ROW·y + PLANE·z modulo SITE_COUNT, so the grid has no boundary. Two points
collide only if they are over 2,000 steps apart on the square lattice, or over 250 on the cubic one.
Reported energies are recomputed from the true coordinates.
"""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from foldgauge.landscapes.kernels import accept_metropolis, create_rng_state, inline_kernel

SITE_COUNT = 1 << 22
SITE_MASK = SITE_COUNT - 1
ROW = 2039
PLANE = 313625
# Direction d ^ 1 is the opposite of d, and the square lattice uses the first four.
STRIDES = np.array([1, -1, ROW, -ROW, PLANE, -PLANE])
VECTORS = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]])
VACANT = -1


class LatticeChain(NamedTuple):
    """A conformation, its occupancy grid, and the random state of its moves."""

    sites: np.ndarray
    trial: np.ndarray  # The sites of the proposed move.
    tags: np.ndarray  # 2·(residue + 1) + is hydrophobic, so that a vacant site is a polar 0.
    grid: np.ndarray  # The tag at each site.
    rotations: np.ndarray  # (rotation, direction) → direction. The identity comes first.
    directions: int
    rng_state: np.ndarray


def create_chain(sequence: str, dim: int, seed: int | np.random.Generator) -> LatticeChain:
    """Return a straight chain with an empty grid."""
    residues = np.arange(len(sequence))
    tags = (2 * (residues + 1) + mask_hydrophobic(sequence)).astype(np.int16)
    grid = np.zeros(SITE_COUNT, np.int16)
    rotations, rng_state = _enumerate_rotations(dim), create_rng_state(seed)
    return LatticeChain(residues, residues.copy(), tags, grid, rotations, 2 * dim, rng_state)


def mask_hydrophobic(sequence: str) -> np.ndarray:
    """Return a mask of the H residues."""
    return np.array(list(sequence)) == "H"


def decode_sites(sites: np.ndarray, dim: int) -> np.ndarray:
    """Return coordinates of shape (residues, dim), starting at the origin."""
    bonds = (np.diff(sites)[:, None] & SITE_MASK) == (STRIDES & SITE_MASK)
    return np.cumsum(np.vstack([[0, 0, 0], bonds @ VECTORS]), axis=0)[:, :dim]


@cache
def _enumerate_rotations(dim: int) -> np.ndarray:
    vectors = VECTORS[: 2 * dim, :dim]
    matrices = (
        np.eye(dim)[list(axes)] * signs
        for axes in itertools.permutations(range(dim))
        for signs in itertools.product([1, -1], repeat=dim)
    )
    proper = (matrix for matrix in matrices if np.linalg.det(matrix) > 0)
    return np.array([(vectors @ matrix @ vectors.T).argmax(axis=1) for matrix in proper])


@inline_kernel
def get_neighbor(site: int, direction: int) -> int:
    """Return the adjacent site in `direction`."""
    return (site + STRIDES[direction]) & SITE_MASK


@inline_kernel
def get_direction(site: int, neighbor: int) -> int:
    """Return the direction from `site` to an adjacent site."""
    stride = ((neighbor - site + SITE_COUNT // 2) & SITE_MASK) - SITE_COUNT // 2
    return 2 * (abs(stride) == ROW) + 4 * (abs(stride) == PLANE) + (stride < 0)


@inline_kernel
def are_adjacent(site: int, other: int) -> bool:
    """Return whether two sites are lattice neighbours."""
    stride = abs(((other - site + SITE_COUNT // 2) & SITE_MASK) - SITE_COUNT // 2)
    return (stride == 1) | (stride == ROW) | (stride == PLANE)


@inline_kernel
def get_residue(chain: LatticeChain, site: int) -> int:
    """Return the index of the residue at `site`, or VACANT."""
    return (chain.grid[site & SITE_MASK] >> 1) - 1


@inline_kernel
def _count_hydrophobic_neighbors(chain: LatticeChain, site: int) -> int:
    grid = chain.grid
    count = (grid[(site + 1) & SITE_MASK] & 1) + (grid[(site - 1) & SITE_MASK] & 1)
    count += (grid[(site + ROW) & SITE_MASK] & 1) + (grid[(site - ROW) & SITE_MASK] & 1)
    if chain.directions == 6:
        count += (grid[(site + PLANE) & SITE_MASK] & 1) + (grid[(site - PLANE) & SITE_MASK] & 1)
    return count


@inline_kernel
def add_residues(chain: LatticeChain, sites: np.ndarray, start: int, stop: int) -> int:
    """Add residues to the grid, and return the adjacent H pairs gained, including bonded ones."""
    pair_count = 0
    for residue in range(start, stop):
        if chain.tags[residue] & 1:
            pair_count += _count_hydrophobic_neighbors(chain, sites[residue])
        chain.grid[sites[residue] & SITE_MASK] = chain.tags[residue]
    return pair_count


@inline_kernel
def remove_residues(chain: LatticeChain, start: int, stop: int) -> int:
    """Remove residues from the grid, and return the adjacent H pairs lost."""
    pair_count = 0
    for residue in range(start, stop):
        chain.grid[chain.sites[residue] & SITE_MASK] = 0
        if chain.tags[residue] & 1:
            pair_count += _count_hydrophobic_neighbors(chain, chain.sites[residue])
    return pair_count


@inline_kernel
def copy_sites(source: np.ndarray, destination: np.ndarray, start: int, stop: int) -> None:
    """Copy the range `start:stop` without allocating."""
    for residue in range(start, stop):
        destination[residue] = source[residue]


@inline_kernel
def load_sites(chain: LatticeChain, sites: np.ndarray) -> None:
    """Load a stored conformation onto the empty grid."""
    for residue in range(len(sites)):
        chain.sites[residue] = sites[residue]
        chain.grid[sites[residue] & SITE_MASK] = chain.tags[residue]


@inline_kernel
def unload_sites(chain: LatticeChain, sites: np.ndarray) -> None:
    """Store the conformation in `sites`, and clear the grid."""
    for residue in range(len(sites)):
        sites[residue] = chain.sites[residue]
        chain.grid[sites[residue] & SITE_MASK] = 0


@inline_kernel
def resolve_move(chain: LatticeChain, start: int, stop: int, temperature: float) -> int:
    """Accept or revert the proposed move by the Metropolis criterion; return the energy change."""
    lost_pairs = remove_residues(chain, start, stop)
    energy_change = lost_pairs - add_residues(chain, chain.trial, start, stop)
    if accept_metropolis(chain.rng_state, energy_change, temperature):
        copy_sites(chain.trial, chain.sites, start, stop)
        return energy_change
    for residue in range(start, stop):
        chain.grid[chain.trial[residue] & SITE_MASK] = 0
    for residue in range(start, stop):
        chain.grid[chain.sites[residue] & SITE_MASK] = chain.tags[residue]
    return 0
