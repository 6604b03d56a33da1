"""The 23 benchmark functions of Yao, Liu & Lin. Each takes points of shape (count, D).

"Evolutionary programming made faster", IEEE Transactions on Evolutionary Computation 3 (1999).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

type Formula = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class BenchmarkFunction:
    """A vectorised formula with its search bounds and global minimum."""

    formula: Formula
    bounds: list[tuple[float, float]]
    minimum: float = 0.0
    noisy: bool = False

    def make_objective(self, seed: int) -> Formula:
        """Return the formula, plus seeded uniform noise in [0, 1) if `noisy` is set."""
        if not self.noisy:
            return self.formula
        # Spawn a child generator, so that the noise is independent of a search with this seed.
        (rng,) = np.random.default_rng(seed).spawn(1)
        return lambda x: self.formula(x) + rng.random(len(x))


def make_cube_bounds(half_width: float, dimension: int = 30) -> list[tuple[float, float]]:
    """Return the bounds of a hypercube centred on the origin."""
    return [(-half_width, half_width)] * dimension


def sphere(x: np.ndarray) -> np.ndarray:
    """Evaluate f1, Σ xᵢ²."""
    return np.einsum("ij,ij->i", x, x)


def _evaluate_schwefel_2_22(x: np.ndarray) -> np.ndarray:
    return np.abs(x).sum(axis=1) + np.abs(x).prod(axis=1)


def _evaluate_rosenbrock(x: np.ndarray) -> np.ndarray:
    return 100 * sphere(x[:, 1:] - x[:, :-1] ** 2) + sphere(x[:, :-1] - 1)


def _evaluate_quartic(x: np.ndarray) -> np.ndarray:
    return np.square(x * x) @ np.arange(1.0, x.shape[1] + 1)


def _evaluate_schwefel_2_26(x: np.ndarray) -> np.ndarray:
    return -(x * np.sin(np.sqrt(np.abs(x)))).sum(axis=1)


def rastrigin(x: np.ndarray) -> np.ndarray:
    """Evaluate f9, Σ (xᵢ² − 10 cos 2πxᵢ + 10)."""
    return (x * x - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=1)


def _evaluate_ackley(x: np.ndarray) -> np.ndarray:
    radial_term = np.exp(-0.2 * np.sqrt(sphere(x) / x.shape[1]))
    return -20 * radial_term - np.exp(np.cos(2 * np.pi * x).mean(axis=1)) + 20 + np.e


def _evaluate_griewank(x: np.ndarray) -> np.ndarray:
    return sphere(x) / 4000 - np.cos(x / np.sqrt(np.arange(1, x.shape[1] + 1))).prod(axis=1) + 1


def _compute_boundary_penalty(x: np.ndarray, threshold: float) -> np.ndarray:
    return 100 * sphere(np.maximum(np.abs(x) - threshold, 0) ** 2)


def _evaluate_penalized_1(x: np.ndarray) -> np.ndarray:
    y = 1 + (x + 1) / 4
    oscillations = 10 * np.sin(np.pi * y) ** 2
    coupled_terms = ((y[:, :-1] - 1) ** 2 * (1 + oscillations[:, 1:])).sum(axis=1)
    total = oscillations[:, 0] + coupled_terms + (y[:, -1] - 1) ** 2
    return np.pi / x.shape[1] * total + _compute_boundary_penalty(x, 10)


def _evaluate_penalized_2(x: np.ndarray) -> np.ndarray:
    oscillations = np.sin(3 * np.pi * x) ** 2
    coupled_terms = ((x[:, :-1] - 1) ** 2 * (1 + oscillations[:, 1:])).sum(axis=1)
    last_term = (x[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * x[:, -1]) ** 2)
    return 0.1 * (oscillations[:, 0] + coupled_terms + last_term) + _compute_boundary_penalty(x, 5)


_FOXHOLES = np.array([(a, b) for b in range(-32, 33, 16) for a in range(-32, 33, 16)])


def _evaluate_foxholes(x: np.ndarray) -> np.ndarray:
    squares = (x[:, np.newaxis] - _FOXHOLES) ** 2
    depths = np.arange(1, 26) + (squares * squares * squares).sum(axis=2)
    return 1 / (1 / 500 + (1 / depths).sum(axis=1))


_KOWALIK_RATES = np.array(
    [0.1957, 0.1947, 0.1735, 0.16, 0.0844, 0.0627, 0.0456, 0.0342, 0.0323, 0.0235, 0.0246]
)
_KOWALIK_CONCENTRATIONS = 1 / np.array([0.25, 0.5, 1, 2, 4, 6, 8, 10, 12, 14, 16])


def _evaluate_kowalik(x: np.ndarray) -> np.ndarray:
    b, (x1, x2, x3, x4) = _KOWALIK_CONCENTRATIONS, x.T[:, :, np.newaxis]
    with np.errstate(divide="ignore", invalid="ignore"):  # The bounds contain poles.
        return sphere(_KOWALIK_RATES - x1 * (b * b + b * x2) / (b * b + b * x3 + x4))


def _evaluate_six_hump_camel(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    return 4 * a**2 - 2.1 * a**4 + a**6 / 3 + a * b - 4 * b**2 + 4 * b**4


def _evaluate_branin(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    quadratic_term = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return quadratic_term**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def _evaluate_goldstein_price(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    first = (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    second = (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2)
    return (1 + first) * (30 + second)


def _make_hartmann(exponents: list[list[float]], centres: list[list[float]]) -> Formula:
    a, p, depths = np.array(exponents), np.array(centres), np.array([1, 1.2, 3, 3.2])
    return lambda x: -np.exp(-(a * (x[:, np.newaxis] - p) ** 2).sum(axis=2)) @ depths


_evaluate_hartmann_3 = _make_hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [
        [0.3689, 0.1170, 0.2673],
        [0.4699, 0.4387, 0.7470],
        [0.1091, 0.8732, 0.5547],
        [0.03815, 0.5743, 0.8828],
    ],
)
_evaluate_hartmann_6 = _make_hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
        [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
        [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650],
        [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
    ],
)

_SHEKEL_CENTRES = np.array(
    [
        [4, 1, 8, 6, 3, 2, 5, 8, 6, 7],
        [4, 1, 8, 6, 7, 9, 5, 1, 2, 3.6],
        [4, 1, 8, 6, 3, 2, 3, 8, 6, 7],
        [4, 1, 8, 6, 7, 9, 3, 1, 2, 3.6],
    ]
).T
_SHEKEL_WIDTHS = np.array([0.1, 0.2, 0.2, 0.4, 0.4, 0.6, 0.3, 0.7, 0.5, 0.5])


def _make_shekel(minimum_count: int) -> Formula:
    centres, widths = _SHEKEL_CENTRES[:minimum_count], _SHEKEL_WIDTHS[:minimum_count]
    return lambda x: -(1 / (((x[:, np.newaxis] - centres) ** 2).sum(axis=2) + widths)).sum(axis=1)


# In the paper's order, f1 to f23.
FUNCTIONS = {
    "sphere": BenchmarkFunction(sphere, make_cube_bounds(100)),
    "schwefel_2_22": BenchmarkFunction(_evaluate_schwefel_2_22, make_cube_bounds(10)),
    "schwefel_1_2": BenchmarkFunction(lambda x: sphere(x.cumsum(axis=1)), make_cube_bounds(100)),
    "schwefel_2_21": BenchmarkFunction(lambda x: np.abs(x).max(axis=1), make_cube_bounds(100)),
    "rosenbrock": BenchmarkFunction(_evaluate_rosenbrock, make_cube_bounds(30)),
    "step": BenchmarkFunction(lambda x: sphere(np.floor(x + 0.5)), make_cube_bounds(100)),
    "noisy_quartic": BenchmarkFunction(_evaluate_quartic, make_cube_bounds(1.28), noisy=True),
    "schwefel_2_26": BenchmarkFunction(
        _evaluate_schwefel_2_26, make_cube_bounds(500), -418.9828872724338 * 30
    ),
    "rastrigin": BenchmarkFunction(rastrigin, make_cube_bounds(5.12)),
    "ackley": BenchmarkFunction(_evaluate_ackley, make_cube_bounds(32)),
    "griewank": BenchmarkFunction(_evaluate_griewank, make_cube_bounds(600)),
    "penalized_1": BenchmarkFunction(_evaluate_penalized_1, make_cube_bounds(50)),
    "penalized_2": BenchmarkFunction(_evaluate_penalized_2, make_cube_bounds(50)),
    "foxholes": BenchmarkFunction(
        _evaluate_foxholes, make_cube_bounds(65.536, 2), 0.99800383779445
    ),
    "kowalik": BenchmarkFunction(_evaluate_kowalik, make_cube_bounds(5, 4), 3.0748598780561e-4),
    "six_hump_camel": BenchmarkFunction(
        _evaluate_six_hump_camel, make_cube_bounds(5, 2), -1.0316284534898774
    ),
    "branin": BenchmarkFunction(_evaluate_branin, [(-5, 10), (0, 15)], 5 / (4 * np.pi)),
    "goldstein_price": BenchmarkFunction(_evaluate_goldstein_price, make_cube_bounds(2, 2), 3.0),
    "hartmann_3": BenchmarkFunction(_evaluate_hartmann_3, [(0, 1)] * 3, -3.86278214782076),
    "hartmann_6": BenchmarkFunction(_evaluate_hartmann_6, [(0, 1)] * 6, -3.32236801141551),
    "shekel_5": BenchmarkFunction(_make_shekel(5), [(0, 10)] * 4, -10.1531996790582),
    "shekel_7": BenchmarkFunction(_make_shekel(7), [(0, 10)] * 4, -10.4029405668187),
    "shekel_10": BenchmarkFunction(_make_shekel(10), [(0, 10)] * 4, -10.5364098166920),
}
