"""Ground states of Ising spin glasses."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldgauge.errors import require_choice
from foldgauge.landscapes.budget import Budget, Outcome, never_stop, run_search, start_timer
from foldgauge.landscapes.spinglass.exact import solve_exactly
from foldgauge.landscapes.spinglass.genetic import run_genetic_algorithm
from foldgauge.landscapes.spinglass.glass import Glass, from_bonds, random_torus
from foldgauge.landscapes.spinglass.gset import read_gset, write_gset
from foldgauge.landscapes.spinglass.renormalization import run_renormalization

__all__ = [
    "METHODS",
    "Glass",
    "from_bonds",
    "ground_state",
    "random_torus",
    "read_gset",
    "write_gset",
]

METHODS = {"renormalize": run_renormalization, "ga": run_genetic_algorithm, "exact": solve_exactly}
DEFAULT_STEPS = 200_000
MAX_DEFAULT_BOND_VISITS = 4 * 10**9
"""Caps the default step count on a large graph, to keep a run under about a minute."""


def ground_state(
    glass: Glass,
    *,
    method: Literal["renormalize", "ga", "exact"] = "renormalize",
    seed: int = 0,
    budget: Budget | None = None,
) -> Outcome[NDArray[np.int8]]:
    """Search for the spin configuration of minimum energy.

    Parameters
    ----------
    glass : Glass
        The couplings, from `random_torus`, `from_bonds` or `read_gset`.
    method : {"renormalize", "ga", "exact"}
        `exact` is limited to graphs no wider than a 12×12 torus.
    seed : int
        Random seed.
    budget : Budget, optional
        A step is one sweep over the spins; for `exact`, one spin.

    Returns
    -------
    Outcome
        The best `state`, ±1 for each spin, and its `energy` in the couplings' unit.

    Raises
    ------
    InputError
        If `method` is unknown, or `glass` is too wide for `exact`.

    Examples
    --------
    >>> triangle = from_bonds(3, np.array([[0, 1], [1, 2], [0, 2]]), np.array([-1, -1, -1]))
    >>> ground_state(triangle, method="exact").energy  # One of the three bonds is frustrated.
    -1.0
    """
    require_choice("method", method, METHODS)
    budget = budget or Budget()
    if method != "exact":
        max_steps = MAX_DEFAULT_BOND_VISITS // (glass.size + glass.bonds)
        budget = budget.or_steps(min(DEFAULT_STEPS, max_steps))
    next(METHODS[method](random_torus(2, 2, 0), 0, never_stop))  # Compile before the timer starts.
    with start_timer(budget) as timer:
        return run_search(METHODS[method](glass, seed, timer.is_expired), budget, timer)
