"""An Ising spin glass on any graph: E = −Σ Tᵢⱼ sᵢ sⱼ, with every spin ±1."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from foldgauge.errors import InputError
from foldgauge.landscapes.kernels import kernel

MAX_SPINS = 1_000_000


class Glass(NamedTuple):
    """Symmetric couplings in CSR form: the bonds of spin i are at `starts[i]:starts[i + 1]`."""

    starts: np.ndarray
    neighbors: np.ndarray
    couplings: np.ndarray

    @property
    def size(self) -> int:
        """The number of spins."""
        return len(self.starts) - 1

    @property
    def bonds(self) -> int:
        """The number of bonds."""
        return len(self.neighbors) // 2


def from_bonds(size: int, pairs: NDArray[np.integer], couplings: NDArray[np.number]) -> Glass:
    """Build a glass of `size` spins from (bonds, 2) zero-based `pairs` and their `couplings`.

    A positive coupling favours equal spins. The couplings of a repeated pair are summed.

    >>> from_bonds(3, np.array([[0, 1], [1, 2]]), np.array([1.0, -0.5])).bonds
    2
    """
    directed = coo_array((couplings.astype(float), tuple(pairs.T)), shape=(size, size))
    matrix = (directed + directed.T).tocsr()
    return Glass(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data)


def random_torus(rows: int, columns: int, seed: int | np.random.Generator) -> Glass:
    """Build a periodic grid with random ±1 couplings between nearest neighbours.

    Parameters
    ----------
    rows, columns : int
        The shape of the grid. Spins are numbered in row-major order.
    seed : int or numpy.random.Generator
        Random seed of the couplings.

    Returns
    -------
    Glass
        The input of `ground_state`.

    Raises
    ------
    InputError
        If a side is under 2, or there are over 1,000,000 spins.

    Examples
    --------
    >>> glass = random_torus(4, 5, seed=1)
    >>> glass.size, glass.bonds
    (20, 40)
    """
    if min(rows, columns) < 2 or rows * columns > MAX_SPINS:
        raise InputError(
            f"a torus needs sides of 2 or more and at most {MAX_SPINS:,} spins, "
            f"got {rows}×{columns}"
        )
    grid = np.arange(rows * columns).reshape(rows, columns)
    pairs = np.vstack(
        [np.column_stack([grid.ravel(), np.roll(grid, -1, axis).ravel()]) for axis in (1, 0)]
    )
    return from_bonds(grid.size, pairs, np.random.default_rng(seed).choice([-1, 1], len(pairs)))


def compute_energies(glass: Glass, spins: np.ndarray) -> np.ndarray:
    """Return the energy of each row of `spins`."""
    energies = np.empty(len(spins))
    _sum_bonds(glass, np.ascontiguousarray(spins, np.int8), energies)
    return energies


@kernel
def _sum_bonds(glass: Glass, spins: np.ndarray, energies: np.ndarray) -> None:
    for row in range(len(spins)):
        total = 0.0
        for spin in range(spins.shape[1]):
            field = 0.0
            for bond in range(glass.starts[spin], glass.starts[spin + 1]):
                field += glass.couplings[bond] * spins[row, glass.neighbors[bond]]
            total -= field * spins[row, spin]
        energies[row] = total / 2
