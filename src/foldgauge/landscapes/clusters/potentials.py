"""Three interatomic potentials of the form E = Σ_pairs φ(r) − Σ_atoms √(Σ_neighbours ρ(r)).

Kernels take coordinates as `axes`, of shape (3, atoms), so that their loops vectorise.
"""

from typing import Literal, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike, NDArray

from foldgauge.errors import InputError, require_choice
from foldgauge.jit import compile_kernel

type PotentialName = Literal["sutton-chen", "gupta", "lennard-jones"]
POWER_LAW, EXPONENTIAL, PAIR_ONLY = range(3)

# Rows of a pair table. A slope is the derivative with respect to r, divided by r.
SQUARED_DISTANCE, PAIR, DENSITY, PAIR_SLOPE, DENSITY_SLOPE = range(5)

# All fastmath flags except those that assume finite values: coincident atoms must give inf or NaN.
vectorized_kernel = register_jitable(
    fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy", _nrt=False
)
"""Decorates a non-allocating kernel helper whose sums may be reordered for vectorisation."""


class Potential(NamedTuple):
    """With s = r / length: φ = repulsion · f(s) and ρ = attraction² · g(s)."""

    form: int
    length: float
    repulsion: float
    attraction: float
    bond: float
    """Typical nearest-neighbour distance in a small cluster, which scales the search's moves."""


SUTTON_CHEN_EPSILON = 0.015707  # eV
# Gupta's exponents: f = exp(−p (s − 1)) and g = exp(−2q (s − 1)).
GUPTA_P, GUPTA_Q = 16.999, 1.189

POTENTIALS = {
    # Nickel, in eV and Å. Sutton & Chen, Philosophical Magazine Letters 61 (1990): s⁻⁹ and s⁻⁶.
    "sutton-chen": Potential(
        POWER_LAW, 3.52, SUTTON_CHEN_EPSILON, 39.432 * SUTTON_CHEN_EPSILON, 2.4
    ),
    # Nickel, in eV and Å. Cleri & Rosato, Physical Review B 48 (1993). Each pair counts A twice.
    "gupta": Potential(EXPONENTIAL, 2.49, 2 * 0.0376, 1.070, 2.45),
    # In ε and σ: f = s⁻¹² − s⁻⁶.
    "lennard-jones": Potential(PAIR_ONLY, 1.0, 4.0, 0.0, 1.11),
}


def get_energy_unit(potential: str) -> str:
    """Return the symbol of the potential's energy unit."""
    return "ε" if potential == "lennard-jones" else "eV"


def format_extended_xyz(positions: np.ndarray, energy: float, model: str) -> str:
    """Format a cluster whose energy comes from `model`. Lennard-Jones atoms are written as Ar."""
    element = "Ar" if model == "lennard-jones" else "Ni"
    header = f'Properties=species:S:1:pos:R:3 energy={energy:.8f} model={model} pbc="F F F"'
    atoms = (f"{element} {x:z14.8f} {y:z14.8f} {z:z14.8f}" for x, y, z in positions)
    return "\n".join((str(len(positions)), header, *atoms, ""))


def get_potential(name: str) -> Potential:
    """Return the parameters of a potential, or raise InputError if `name` is unknown."""
    require_choice("potential", name, POTENTIALS)
    return POTENTIALS[name]


def energy_and_gradient(
    positions: ArrayLike, potential: PotentialName
) -> tuple[float, NDArray[np.float64]]:
    """Evaluate a potential and its gradient.

    Parameters
    ----------
    positions : array_like of shape (atoms, 3)
        Coordinates in Å, or in σ for `lennard-jones`.
    potential : {"sutton-chen", "gupta", "lennard-jones"}
        The first two model nickel.

    Returns
    -------
    tuple of float and ndarray
        The energy in eV or ε, and its gradient, in the shape of `positions`.

    Raises
    ------
    InputError
        If `positions` has the wrong shape or is not finite, or `potential` is unknown.

    Examples
    --------
    >>> energy, gradient = energy_and_gradient(np.array([[0, 0, 0], [1, 0, 0]]), "lennard-jones")
    >>> energy, gradient[:, 0].tolist()  # The pair energy is zero at one σ.
    (0.0, [24.0, -24.0])
    """
    axes = to_axes(positions)
    gradient = np.empty_like(axes)
    table = allocate_pair_table(axes.shape[1])
    energy = evaluate_potential(get_potential(potential), axes, gradient, table)
    return energy, gradient.T


def compute_energies(flattened: np.ndarray, potential: str) -> np.ndarray:
    """Return the energy of each row x₁ y₁ z₁ x₂ …, as a vectorised objective for `minimize`."""
    clusters = flattened.reshape(len(flattened), -1, 3).transpose(0, 2, 1)
    return _evaluate_batch(get_potential(potential), np.array(clusters, dtype=float, order="C"))


def to_axes(positions: ArrayLike) -> np.ndarray:
    """Validate `positions` (atoms, 3), and return a transposed copy."""
    positions = np.asarray(positions, dtype=float)
    if positions.ndim != 2 or positions.shape[1] != 3 or not len(positions):
        raise InputError(f"positions must have shape (atoms, 3), got {positions.shape}")
    if not np.isfinite(positions).all():
        raise InputError("positions must be finite")
    return positions.T.copy()


@compile_kernel()
def allocate_pair_table(atoms: int) -> np.ndarray:
    """Allocate a column for every pair, in the order (1, 0), (2, 0), (2, 1), (3, 0), …."""
    return np.empty((5, atoms * (atoms - 1) // 2))


@compile_kernel(fastmath={"reassoc"})
def evaluate_potential(
    potential: Potential, axes: np.ndarray, gradient: np.ndarray, table: np.ndarray
) -> float:
    """Return the energy and overwrite `gradient`. `table` is from `allocate_pair_table`."""
    fill_squared_distances(axes, table)
    fill_pair_terms(potential, table)
    energy = 0.0
    for pair in range(table.shape[1]):
        energy += table[PAIR, pair]
    if potential.form != PAIR_ONLY:
        energy += _add_embedding(table, gradient[0])
    _fill_gradient(axes, table, gradient)
    return energy


@compile_kernel()
def _evaluate_batch(potential: Potential, clusters: np.ndarray) -> np.ndarray:
    gradient, table = np.empty(clusters.shape[1:]), allocate_pair_table(clusters.shape[2])
    values = np.empty(len(clusters))
    for index in range(len(clusters)):
        values[index] = evaluate_potential(potential, clusters[index], gradient, table)
    return values


@vectorized_kernel
def get_pair_index(atom: int, earlier: int) -> np.uint64:
    """Return the column of a pair, where `earlier` < `atom`."""
    # Unsigned, because Numba's wraparound check would prevent vectorisation.
    return np.uint64(atom * (atom - 1) // 2 + earlier)


@vectorized_kernel
def fill_squared_distances(axes: np.ndarray, table: np.ndarray) -> None:
    """Fill the `SQUARED_DISTANCE` row of `table`."""
    for atom in range(axes.shape[1]):
        x, y, z = axes[0, atom], axes[1, atom], axes[2, atom]
        for other in range(atom):
            dx, dy, dz = x - axes[0, other], y - axes[1, other], z - axes[2, other]
            table[SQUARED_DISTANCE, get_pair_index(atom, other)] = dx * dx + dy * dy + dz * dz


@vectorized_kernel
def fill_pair_terms(potential: Potential, table: np.ndarray) -> None:
    """Fill the other rows of `table` from the squared distances."""
    length, repulsion, strength = potential.length, potential.repulsion, potential.attraction**2
    if potential.form == POWER_LAW:
        for pair in range(table.shape[1]):
            inverse = 1 / table[SQUARED_DISTANCE, pair]
            cubed = (length * np.sqrt(inverse)) ** 3
            energy, density = repulsion * cubed**3, strength * cubed**2
            table[PAIR, pair], table[PAIR_SLOPE, pair] = energy, -9 * energy * inverse
            table[DENSITY, pair], table[DENSITY_SLOPE, pair] = density, -6 * density * inverse
    elif potential.form == EXPONENTIAL:
        for pair in range(table.shape[1]):
            distance = np.sqrt(table[SQUARED_DISTANCE, pair])
            strain, per_length = distance / length - 1, 1 / (length * distance)
            energy = repulsion * _approximate_exp(-GUPTA_P * strain)
            density = strength * _approximate_exp(-2 * GUPTA_Q * strain)
            table[PAIR, pair], table[PAIR_SLOPE, pair] = energy, -GUPTA_P * energy * per_length
            table[DENSITY, pair] = density
            table[DENSITY_SLOPE, pair] = -2 * GUPTA_Q * density * per_length
    else:
        for pair in range(table.shape[1]):
            inverse = 1 / table[SQUARED_DISTANCE, pair]
            sixth = (length * length * inverse) ** 3
            table[PAIR, pair], table[DENSITY, pair] = repulsion * sixth * (sixth - 1), 0.0
            table[PAIR_SLOPE, pair] = repulsion * sixth * (6 - 12 * sixth) * inverse


@vectorized_kernel
def _approximate_exp(exponent: float) -> float:
    """Approximate exp in vectorisable form: (Taylor series of x/256)²⁵⁶, to 1e-13 for |x| < 20."""
    reduced = max(exponent, -200.0) / 256
    series = 1.0
    for order in range(9, 0, -1):
        series = 1 + series * (reduced * (1 / order))
    return series**256


@vectorized_kernel
def _add_embedding(table: np.ndarray, weights: np.ndarray) -> float:
    """Return −Σ√density and add its derivative to the pair slopes. `weights` is a buffer."""
    for atom in range(len(weights)):
        density = 0.0
        for other in range(atom):
            contribution = table[DENSITY, get_pair_index(atom, other)]
            density += contribution
            weights[other] += contribution
        weights[atom] = density
    energy = 0.0
    for atom in range(len(weights)):
        root = np.sqrt(weights[atom])
        energy -= root
        weights[atom] = -0.5 / root
    for atom in range(len(weights)):
        atom_weight = weights[atom]
        for other in range(atom):
            pair = get_pair_index(atom, other)
            table[PAIR_SLOPE, pair] += (atom_weight + weights[other]) * table[DENSITY_SLOPE, pair]
    return energy


@vectorized_kernel
def _fill_gradient(axes: np.ndarray, table: np.ndarray, gradient: np.ndarray) -> None:
    for atom in range(axes.shape[1]):
        x, y, z = axes[0, atom], axes[1, atom], axes[2, atom]
        sum_x = sum_y = sum_z = 0.0
        for other in range(atom):
            slope = table[PAIR_SLOPE, get_pair_index(atom, other)]
            gradient_x = slope * (x - axes[0, other])
            gradient_y = slope * (y - axes[1, other])
            gradient_z = slope * (z - axes[2, other])
            sum_x, sum_y, sum_z = sum_x + gradient_x, sum_y + gradient_y, sum_z + gradient_z
            gradient[0, other] -= gradient_x
            gradient[1, other] -= gradient_y
            gradient[2, other] -= gradient_z
        gradient[0, atom], gradient[1, atom], gradient[2, atom] = sum_x, sum_y, sum_z
