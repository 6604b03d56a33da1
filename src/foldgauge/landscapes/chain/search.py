"""Global search and local refinement of a conformation, and a random compact baseline."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, cast

import numpy as np
import scipy.optimize
from scipy.optimize import OptimizeResult

from foldgauge.errors import require_choice
from foldgauge.landscapes.budget import Budget, StopCondition, never_stop, start_timer
from foldgauge.landscapes.chain.encodings import ENCODINGS, ChainEncoding, complete_atoms
from foldgauge.landscapes.chain.gradient import compute_gradient
from foldgauge.landscapes.chain.objective import (
    TERMS,
    ChainProperties,
    build_chain_properties,
    compute_terms,
    resolve_weights,
)
from foldgauge.landscapes.fasta import validate_amino_acids
from foldgauge.optimize import MethodName, minimize
from foldgauge.structures.geometry import estimate_globular_radius
from foldgauge.structures.residues import CA, encode
from foldgauge.structures.structure import Structure

POPULATION, GENERATIONS = 100, 1400  # as in Kumar & Rana (2016)
DEFAULT_METHOD = "lshade"
_REFINEMENT_STEPS = 60
_RESIDUES_PER_BATCH = 100_000  # between timeout checks; tens of milliseconds

type Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Maps the six terms to the loss and its derivative with respect to each term."""


class Folded(NamedTuple):
    """The result of `fold`.

    `objective` is the weighted sum of `terms`, and `unrefined` is its value before refinement.
    """

    structure: Structure
    """N, Cα, C, O and Cβ; in the Cartesian encoding, Cα alone."""
    objective: float
    terms: dict[str, float]
    """Unweighted."""
    unrefined: float
    history: np.ndarray
    """Rows of (generation, the best member's objective, its energy term).

    A generation is `population` evaluations, even if the method shrinks its population.
    """


class ChainLandscape(NamedTuple):
    """The objective of one sequence as a function of an encoding's variables."""

    chain: ChainProperties
    encoder: ChainEncoding

    def compute_terms(self, points: np.ndarray) -> np.ndarray:
        """Return the (count, 6) unweighted terms of `points`."""
        traces = np.ascontiguousarray(self.encoder.build_atoms(points)[:, :, CA])
        return compute_terms(traces, self.chain, self.encoder.restrained)

    def compute_objective(
        self, points: np.ndarray, weights: np.ndarray, should_stop: StopCondition
    ) -> np.ndarray:
        """Return the objective of each point; NaN, which ranks last, once `should_stop` is true."""
        term_values = np.full((len(points), len(TERMS)), np.nan)
        batch_size = 1 + _RESIDUES_PER_BATCH // len(self.chain.bead_distance)
        for start in range(0, len(points), batch_size):
            batch = slice(start, start + batch_size)
            term_values[batch] = self.compute_terms(points[batch])
            if should_stop():
                break
        return term_values @ weights

    def compute_gradient(self, point: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the gradient of the objective at `point`."""
        atoms = self.encoder.build_atoms(point[None])[0]
        ca = atoms[:, CA].copy()
        gradient = compute_gradient(ca, self.chain, self.encoder.restrained, weights)
        return self.encoder.transform_gradient(atoms, gradient)


def fold(
    sequence: str,
    *,
    method: str = DEFAULT_METHOD,
    seed: int = 0,
    encoding: Literal["torsions", "cartesian"] = "torsions",
    weights: Mapping[str, float] | None = None,
    population: int = POPULATION,
    generations: int = GENERATIONS,
    budget: Budget | None = None,
) -> Folded:
    """Minimise a chain's objective by a population search, then refine the best conformation.

    Parameters
    ----------
    sequence : str
        5 to 1,000 standard amino acids, in one-letter codes.
    method : str
        Any method of `foldgauge.minimize`.
    seed : int
        Random seed.
    encoding : {"torsions", "cartesian"}
        The variables: φ and ψ of an ideal backbone, or Cα coordinates.
    weights : mapping of str to float, optional
        Overrides the default weight of a term. A negative weight maximises the term.
    population, generations : int
        The search makes at most `population` × (`generations` + 1) evaluations.
    budget : Budget, optional
        Its `seconds` or `target` may stop the search earlier.

    Returns
    -------
    Folded
        The `structure` in Å, its `objective`, and the unweighted `terms`.

    Raises
    ------
    InputError
        If `sequence`, `method`, `encoding` or `weights` is invalid.

    Examples
    --------
    >>> folded = fold("NLYIQWLKDG", population=20, generations=5)
    >>> len(folded.structure), folded.objective <= folded.unrefined
    (10, True)
    """
    require_choice("encoding", encoding, ENCODINGS)
    types, encoder = encode(validate_amino_acids(sequence)), ENCODINGS[encoding]
    term_weights, budget = resolve_weights(weights or {}), budget or Budget()
    landscape = ChainLandscape(build_chain_properties(types), encoder)
    bounds = encoder.bounds(types)
    history: list[tuple[float, float, float]] = []
    # Compile the kernels before the timer starts.
    landscape.compute_terms(bounds[None, :, 0])
    minimize(np.sum, [(0, 1)], method=cast(MethodName, method), seed=0, max_generations=1)

    def compute_loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        return values @ term_weights, term_weights

    with start_timer(budget) as timer:

        def record_progress(state: OptimizeResult) -> bool:
            improved = not history or state.fun < history[-1][1]
            energy = landscape.compute_terms(state.x[None])[0, 0] if improved else history[-1][2]
            history.append((state.nfev / population - 1, state.fun, energy))
            return timer.is_expired()

        result = minimize(
            lambda points: landscape.compute_objective(points, term_weights, timer.is_expired),
            bounds,
            method=cast(MethodName, method),
            seed=seed,
            population=population,
            max_evaluations=population * (generations + 1),
            vectorized=True,
            target=budget.target,
            callback=record_progress,
        )
        record_progress(result)  # The search may have stopped within a generation.
        # The Cartesian bounds are too small for a chain, so the refinement ignores them.
        local_bounds = None if encoder.restrained else bounds
        best = _refine_locally(landscape, compute_loss, result.x, local_bounds, timer.is_expired)
    values = landscape.compute_terms(best[None])[0]
    return Folded(
        _build_structure(types, encoder, best),
        float(values @ term_weights),
        dict(zip(TERMS, values.tolist(), strict=True)),
        result.fun,
        np.array(history),
    )


def sample_compact_chain(sequence: str, seed: int) -> Structure:
    """Return random torsions relaxed to a clash-free, compact, sequence-independent shape."""
    types, encoder = encode(validate_amino_acids(sequence)), ENCODINGS["torsions"]
    landscape = ChainLandscape(build_chain_properties(encode("S" * len(types))), encoder)
    energy_index, size_index = TERMS.index("energy"), TERMS.index("pair_distance")
    compact_size = np.sqrt(2) * estimate_globular_radius(len(types))

    def compute_loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        derivatives = np.zeros(len(TERMS))
        derivatives[[energy_index, size_index]] = 1, 2 * (values[size_index] - compact_size)
        return values[energy_index] + (values[size_index] - compact_size) ** 2, derivatives

    bounds = encoder.bounds(types)
    start = np.random.default_rng(seed).uniform(*bounds.T)
    return _build_structure(types, encoder, _refine_locally(landscape, compute_loss, start, bounds))


def _refine_locally(
    landscape: ChainLandscape,
    compute_loss: Loss,
    start: np.ndarray,
    bounds: np.ndarray | None,
    should_stop: StopCondition = never_stop,
) -> np.ndarray:
    def compute_value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, weights = compute_loss(landscape.compute_terms(point[None])[0])
        return value, landscape.compute_gradient(point, weights)

    def check_timeout(_: np.ndarray) -> None:
        if should_stop():
            raise StopIteration

    if should_stop():
        return start
    return scipy.optimize.minimize(
        compute_value_and_gradient,
        start,
        method="L-BFGS-B",
        jac=True,
        bounds=bounds,
        callback=check_timeout,
        options={"maxiter": _REFINEMENT_STEPS, "maxfun": 2 * _REFINEMENT_STEPS},
    ).x


def _build_structure(types: np.ndarray, encoder: ChainEncoding, point: np.ndarray) -> Structure:
    count = len(types)
    atoms = complete_atoms(types, encoder.build_atoms(point[None])[0])
    return Structure(types, atoms, np.full(count, "A"), np.arange(1, count + 1), np.full(count, ""))
