"""The entry point of all lattice folding methods."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldgauge.errors import InputError, require_choice
from foldgauge.landscapes.budget import Budget, Outcome, SearchProgress, run_search
from foldgauge.landscapes.lattice.hybrid import run_hybrid_search
from foldgauge.landscapes.lattice.model import compute_lower_bound
from foldgauge.landscapes.lattice.sequences import check_sequence
from foldgauge.landscapes.lattice.unger_moult import (
    ANNEAL_STEPS,
    run_annealing,
    run_genetic_algorithm,
)

METHODS = ("hybrid", "exchange", "anneal", "ga")
MAX_DEFAULT_STEPS = 600_000_000


def fold(
    sequence: str,
    *,
    dim: int = 2,
    method: Literal["hybrid", "exchange", "anneal", "ga"] = "hybrid",
    seed: int = 0,
    budget: Budget | None = None,
) -> Outcome[NDArray[np.int64]]:
    """Search for the conformation of an HP chain with the most H–H contacts.

    Parameters
    ----------
    sequence : str
        1 to 2,000 letters, each H (hydrophobic) or P (polar).
    dim : {2, 3}
        The square or the cubic lattice.
    method : {"hybrid", "exchange", "anneal", "ga"}
        The last two are those of Unger & Moult (1993).
    seed : int
        Random seed.
    budget : Budget, optional
        A step is one attempted move; for `ga`, one energy evaluation.

    Returns
    -------
    Outcome
        The best `energy`, −1 per contact, with coordinates of shape (residues, dim) as `state`.

    Raises
    ------
    InputError
        If `sequence`, `dim` or `method` is invalid.

    Examples
    --------
    >>> outcome = fold("HPPH")
    >>> outcome.energy, outcome.state.shape
    (-1, (4, 2))
    """
    check_sequence(sequence)
    if dim not in (2, 3):
        raise InputError(f"dim must be 2 or 3, got {dim}")
    require_choice("method", method, METHODS)
    budget = budget or Budget()
    bound = compute_lower_bound(sequence, dim)
    search: Iterable[SearchProgress[np.ndarray]]
    if bound == 0:
        straight_chain = np.outer(np.arange(len(sequence)), np.eye(dim, dtype=int)[0])
        search = [SearchProgress(0, straight_chain, 0)]
    elif method == "anneal":
        seconds = None if budget.steps else budget.seconds
        steps = budget.steps or ANNEAL_STEPS
        search = run_annealing(sequence, dim, seed, steps=steps, seconds=seconds)
    elif method == "ga":
        search = run_genetic_algorithm(sequence, dim, seed)
    else:
        search = run_hybrid_search(sequence, dim, seed, exchange_only=method == "exchange")
        budget = budget.or_steps(min(1000 * len(sequence) ** 3, MAX_DEFAULT_STEPS))
    return run_search(_stop_at_bound(bound, search), budget)


def _stop_at_bound(
    bound: int, search: Iterable[SearchProgress[np.ndarray]]
) -> Iterable[SearchProgress[np.ndarray]]:
    for progress in search:
        yield progress
        if progress.energy <= bound:
            return
