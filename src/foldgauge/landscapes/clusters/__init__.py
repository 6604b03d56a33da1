"""Global minimum search for atomic clusters."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldgauge.errors import InputError, require_choice
from foldgauge.landscapes.budget import Budget, Outcome, SearchProgress, run_search, start_timer
from foldgauge.landscapes.clusters.evolution import run_optimizer, run_restarts
from foldgauge.landscapes.clusters.hopping import BasinHopping
from foldgauge.landscapes.clusters.potentials import (
    POTENTIALS,
    PotentialName,
    energy_and_gradient,
    get_potential,
)
from foldgauge.landscapes.clusters.relax import align_principal_axes, minimize_locally, relax

__all__ = ["METHODS", "POTENTIALS", "energy_and_gradient", "lowest_cluster", "relax"]

type ClusterMethod = Literal["hopping", "ga", "de", "pso", "abc"]
METHODS = ("hopping", "ga", "de", "pso", "abc")
MAX_ATOMS = 1000
TARGET_TOLERANCE = 5e-5
"""Makes a target that was rounded to four decimals reachable."""
DEFAULT_STEPS_PER_ATOM = 100
MAX_DEFAULT_PAIR_VISITS = 10**8
"""Caps the default step count for a large cluster, to keep a run under about a minute."""


def lowest_cluster(
    atoms: int,
    potential: PotentialName = "sutton-chen",
    *,
    method: ClusterMethod = "hopping",
    seed: int = 0,
    budget: Budget | None = None,
    symmetry: bool = True,
) -> Outcome[NDArray[np.float64]]:
    """Search for the geometry of minimum energy of a cluster.

    Parameters
    ----------
    atoms : int
        Number of atoms, 1 to 1,000.
    potential : {"sutton-chen", "gupta", "lennard-jones"}
        The first two model nickel, in eV and Å; the last is in ε and σ.
    method : {"hopping", "ga", "de", "pso", "abc"}
        Basin hopping, or one of the four published methods.
    seed : int
        Random seed.
    budget : Budget, optional
        A step is one local minimisation.
    symmetry : bool
        Whether `hopping` uses symmetric initial geometries and moves.

    Returns
    -------
    Outcome
        The lowest minimum, with positions of shape (atoms, 3) as its `state`. If `steps` is 0, the
        first minimisation timed out and `state` is its last iterate.

    Raises
    ------
    InputError
        If `atoms` is out of range, or `potential` or `method` is unknown.

    Examples
    --------
    >>> outcome = lowest_cluster(13, "lennard-jones", budget=Budget(steps=50))
    >>> round(outcome.energy, 4), outcome.state.shape
    (-44.3268, (13, 3))
    """
    parameters = get_potential(potential)
    require_choice("method", method, METHODS)
    if not isinstance(atoms, int | np.integer) or not 1 <= atoms <= MAX_ATOMS:
        raise InputError(f"atoms must be an integer from 1 to {MAX_ATOMS:,}, got {atoms!r}")
    budget = budget or Budget()
    if budget.target is not None:
        budget = replace(budget, target=budget.target + TARGET_TOLERANCE)

    if atoms == 1:
        outcome = run_search([SearchProgress(0.0, np.zeros((1, 3)), 0)], budget)
    elif method == "hopping":
        max_steps = MAX_DEFAULT_PAIR_VISITS // atoms**2
        budget = budget.or_steps(min(DEFAULT_STEPS_PER_ATOM * atoms, max_steps))
        hopping = BasinHopping(parameters, atoms, seed, symmetry)
        with start_timer(budget) as timer:
            hopping.should_stop = timer.is_expired
            outcome = run_search(hopping, budget, timer)
    else:
        budget = budget.or_steps(1)
        # Compile before the timer starts.
        dimer = run_optimizer(2, potential, method, seed, generations=1)
        minimize_locally(parameters, dimer.positions)
        with start_timer(budget) as timer:
            outcome = run_search(run_restarts(atoms, potential, method, seed, timer), budget, timer)
    return replace(outcome, state=align_principal_axes(outcome.state))
