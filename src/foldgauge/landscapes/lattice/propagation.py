"""Constraint propagation for the threading problem."""

import numpy as np

from foldgauge.landscapes.kernels import inline_kernel
from foldgauge.landscapes.lattice.constraints import (
    UNASSIGNED,
    WORD_COUNT,
    ResidueMatching,
    ThreadingProblem,
    clear_set,
    contains_value,
    count_bits,
    count_values,
    find_lowest_bit,
)

UNCHANGED, REDUCED, CONFLICT = 0, 1, 2


@inline_kernel
def propagate_constraints(problem: ThreadingProblem, domains: np.ndarray) -> bool:
    """Propagate the constraints to a fixed point, and return False on a conflict."""
    status = REDUCED
    while status == REDUCED:
        if not _propagate_bonds(problem, domains):
            return False
        status = UNCHANGED
        for parity in range(2):
            for word in range(WORD_COUNT):
                status = max(status, _propagate_occupancy(problem, domains, parity, word))
    return status != CONFLICT and _repair_matching(problem, domains)


@inline_kernel
def mark_neighbors_stale(problem: ThreadingProblem, residue: int) -> None:
    """Schedule the residues bonded to `residue` for revision."""
    if residue > 0:
        problem.stale[residue - 1] = True
    if residue + 1 < len(problem.stale):
        problem.stale[residue + 1] = True


@inline_kernel
def _propagate_bonds(problem: ThreadingProblem, domains: np.ndarray) -> bool:
    residue = 0
    while residue < len(domains):
        if not problem.stale[residue]:
            residue += 1
        elif _revise_domain(problem, domains, residue):
            residue = max(0, residue - 1)
        else:
            return False
    return True


@inline_kernel
def _revise_domain(problem: ThreadingProblem, domains: np.ndarray, residue: int) -> bool:
    """Keep the values next to which both bonded residues can take distinct values."""
    last = len(domains) - 1
    previous, following = abs(residue - 1), last - abs(last - residue - 1)  # equal at a terminus
    problem.stale[residue] = False
    problem.check_count[0] += count_values(domains, residue)
    for word in range(WORD_COUNT):
        untested, supported = domains[residue, word], 0
        while untested:
            bit = find_lowest_bit(untested)
            untested &= untested - 1
            neighbors = problem.site_index.neighbors[residue & 1, 64 * word + bit]
            supported |= int(_has_support(neighbors, domains, previous, following)) << bit
        if supported != domains[residue, word]:
            domains[residue, word] = supported
            mark_neighbors_stale(problem, residue)
    if count_values(domains, residue) > 0:
        return True
    problem.conflict_weights[residue] += 1
    problem.conflict_weights[previous] += 0.5
    problem.conflict_weights[following] += 0.5
    return False


@inline_kernel
def _has_support(neighbors: np.ndarray, domains: np.ndarray, previous: int, following: int) -> bool:
    previous_support = next_support = support_count = 0
    for word in range(WORD_COUNT):
        previous_support |= neighbors[word] & domains[previous, word]
        next_support |= neighbors[word] & domains[following, word]
        union = domains[previous, word] | domains[following, word]
        support_count += count_bits(neighbors[word] & union)
    return (previous_support != 0) & (next_support != 0) & (support_count > (previous != following))


@inline_kernel
def _propagate_occupancy(
    problem: ThreadingProblem, domains: np.ndarray, parity: int, word: int
) -> int:
    """Remove assigned values from other domains, and assign core sites with one candidate."""
    covered = shared = assigned = 0
    for residue in range(parity, len(domains), 2):
        bits = domains[residue, word]
        shared |= covered & bits
        covered |= bits
        if bits and count_values(domains, residue) == 1:
            if assigned & bits:
                problem.conflict_weights[residue] += 1
                return CONFLICT
            assigned |= bits
    core_mask = problem.site_index.core_mask[parity, word]
    if core_mask & ~covered:
        return CONFLICT
    status = UNCHANGED
    for residue in range(parity, len(domains), 2):
        forced = domains[residue, word] & core_mask & ~shared
        if not (forced or domains[residue, word] & assigned) or count_values(domains, residue) == 1:
            continue
        if count_bits(forced) > 1:
            problem.conflict_weights[residue] += 1
            return CONFLICT
        if forced:
            clear_set(domains, residue)
        domains[residue, word] = forced | (domains[residue, word] & ~assigned)
        mark_neighbors_stale(problem, residue)
        status = REDUCED
    return status


@inline_kernel
def _repair_matching(problem: ThreadingProblem, domains: np.ndarray) -> bool:
    """Repair the all-different matching. It stays valid on backtracking, as domains only grow."""
    matching = problem.matching
    for residue in range(len(domains)):
        value = matching.value_by_residue[residue]
        if value != UNASSIGNED and not contains_value(domains, residue, value):
            matching.residue_by_value[residue & 1, value] = UNASSIGNED
            matching.value_by_residue[residue] = UNASSIGNED
    for residue in range(len(domains)):
        if matching.value_by_residue[residue] == UNASSIGNED:
            violator_size = _find_augmenting_path(matching, domains, residue)
            for rank in range(violator_size):
                problem.conflict_weights[matching.queue[rank]] += 1 / violator_size
            if violator_size:
                return False
    return True


@inline_kernel
def _find_augmenting_path(matching: ResidueMatching, domains: np.ndarray, unmatched: int) -> int:
    """Search for an augmenting path; return 0, or the size of the queued Hall violator."""
    for word in range(WORD_COUNT):
        matching.seen[word] = 0
    matching.queue[0] = unmatched
    visited, queued = 0, 1
    while visited < queued:
        residue = matching.queue[visited]
        visited += 1
        for word in range(WORD_COUNT):
            unseen = domains[residue, word] & ~matching.seen[word]
            matching.seen[word] |= unseen
            while unseen:
                value = 64 * word + find_lowest_bit(unseen)
                unseen &= unseen - 1
                matched_residue = matching.residue_by_value[residue & 1, value]
                if matched_residue == UNASSIGNED:
                    _augment_matching(matching, residue, value)
                    return 0
                matching.predecessors[matched_residue] = residue
                matching.queue[queued] = matched_residue
                queued += 1
    return queued


@inline_kernel
def _augment_matching(matching: ResidueMatching, residue: int, value: int) -> None:
    while value != UNASSIGNED:
        matching.residue_by_value[residue & 1, value] = residue
        value, matching.value_by_residue[residue] = matching.value_by_residue[residue], value
        residue = matching.predecessors[residue]
