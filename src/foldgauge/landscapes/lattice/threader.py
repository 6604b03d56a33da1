"""Core threading, based on the constraint method of Backofen & Will (2006).

Monte Carlo moves reshape a compact core slowly. This samples a core with more contacts than the
best conformation, then threads the chain through it by a bounded depth-first search.
"""

import numpy as np

from foldgauge.landscapes.kernels import inline_kernel, kernel, sample_integer
from foldgauge.landscapes.lattice.constraints import (
    MAX_VALUES,
    UNASSIGNED,
    WORD_COUNT,
    ThreadingProblem,
    clear_set,
    count_values,
    create_problem,
    insert_value,
    remove_value,
    reset_problem,
    select_value,
)
from foldgauge.landscapes.lattice.cores import create_core, sample_core
from foldgauge.landscapes.lattice.model import count_bonded_pairs
from foldgauge.landscapes.lattice.propagation import mark_neighbors_stale, propagate_constraints

MAX_BACKTRACKS = 250
"""Per core. A new core is more likely to succeed than a longer search."""
# Work is converted to steps that take about as long as a Monte Carlo move.
MOVES_PER_STEP, CHECKS_PER_STEP, SETUP_STEPS = 2, 5, 500


def can_thread(sequence: str) -> bool:
    """Return whether the sequence has an H residue and is short enough for the bitset domains."""
    return "H" in sequence and len(sequence) <= 1.5 * MAX_VALUES


class Threader:
    """Samples cores for one sequence, and threads the chain through them."""

    def __init__(self, sequence: str, dim: int, rng_state: np.ndarray) -> None:
        self.core = create_core(sequence, dim, rng_state)
        self.problem = create_problem(sequence)
        self.bonded_pair_count = count_bonded_pairs(sequence)

    def try_core(self, energy: int) -> tuple[np.ndarray | None, int]:
        """Try a core with at most this energy; return the sites or None, and the steps used."""
        success, move_count = sample_core(self.core, self.bonded_pair_count - energy)
        if not success:
            return None, move_count // MOVES_PER_STEP
        sites = self.thread_chain()
        check_count = int(self.problem.check_count[0])
        return sites, move_count // MOVES_PER_STEP + SETUP_STEPS + check_count // CHECKS_PER_STEP

    def thread_chain(self, remaining_backtracks: int = MAX_BACKTRACKS) -> np.ndarray | None:
        """Return the sites of a conformation with the current core, or None."""
        sites = np.empty(len(self.problem.is_h), np.int64)
        self.problem.check_count[0] = 0
        reset_problem(self.problem, self.core)
        solved = _solve_problem(self.problem, self.core.rng_state, remaining_backtracks, sites)
        return sites if solved else None


@kernel
def _solve_problem(
    problem: ThreadingProblem, rng_state: np.ndarray, remaining_backtracks: int, sites: np.ndarray
) -> bool:
    depth = 0
    while True:
        domains = problem.domains[depth]
        if propagate_constraints(problem, domains):
            residue = _select_residue(problem, domains)
            if residue == UNASSIGNED:
                break
            rank = sample_integer(rng_state, count_values(domains, residue))
            value = select_value(domains, residue, rank)
            _assign_value(problem, depth, residue, value)
            depth += 1
        elif depth == 0 or remaining_backtracks == 0:
            return False
        else:
            depth -= 1
            remaining_backtracks -= 1
            for residue in range(len(sites)):
                problem.stale[residue] = False
            mark_neighbors_stale(problem, problem.decisions[depth])
    for residue in range(len(sites)):
        sites[residue] = problem.site_index.sites[residue & 1, select_value(domains, residue, 0)]
    return True


@inline_kernel
def _select_residue(problem: ThreadingProblem, domains: np.ndarray) -> int:
    """Return the unassigned residue of minimal dom/wdeg (Boussemart et al. 2004)."""
    selected, min_ratio = UNASSIGNED, np.inf
    for residue in range(len(domains)):
        domain_size = count_values(domains, residue)
        if domain_size > 1 and domain_size / problem.conflict_weights[residue] < min_ratio:
            selected, min_ratio = residue, domain_size / problem.conflict_weights[residue]
    return selected


@inline_kernel
def _assign_value(problem: ThreadingProblem, depth: int, residue: int, value: int) -> None:
    """Assign `value` at depth + 1, and remove it at `depth` for backtracking."""
    domains, child_domains = problem.domains[depth], problem.domains[depth + 1]
    for other in range(len(domains)):
        for word in range(WORD_COUNT):
            child_domains[other, word] = domains[other, word]
    clear_set(child_domains, residue)
    insert_value(child_domains, residue, value)
    remove_value(domains, residue, value)
    problem.decisions[depth] = residue
    mark_neighbors_stale(problem, residue)
