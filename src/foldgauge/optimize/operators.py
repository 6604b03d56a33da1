"""Compiled operators of differential evolution: donor sampling, mutation, crossover, selection.

`rng_state` is the one-word state of a SplitMix generator.
"""

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.splitmix import STRIDE, mix_bits

# Repair rules for a coordinate that violates its bounds.
CLIP, MIDPOINT, RESAMPLE = range(3)


@compile_kernel()
def _hash_to_uniform(counter: np.uint64) -> float:
    bits = mix_bits(counter)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@compile_kernel(inline="always")
def sample_uniform(rng_state: np.ndarray) -> float:
    """Advance `rng_state` and return a uniform sample in [0, 1)."""
    rng_state[0] += STRIDE
    return _hash_to_uniform(rng_state[0])


@compile_kernel()
def sample_donors(size: int, count: int, archive_size: int, rng_state: np.ndarray) -> np.ndarray:
    """Sample `count` distinct other indices per member, with shape (count, size).

    The last donor may also index one of the `archive_size` points that follow the population.
    """
    donors = np.empty((count, size), dtype=np.int64)
    counter = rng_state[0]
    for member in range(size):
        for donor_index in range(count):
            pool_size = size + archive_size if donor_index == count - 1 else size
            is_distinct = False
            while not is_distinct:
                counter += STRIDE
                donors[donor_index, member] = donor = int(_hash_to_uniform(counter) * pool_size)
                is_distinct = donor != member
                for previous_index in range(donor_index):
                    is_distinct &= donor != donors[previous_index, member]
    rng_state[0] = counter
    return donors


@compile_kernel()
def generate_mutants(pool: np.ndarray, donors: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return the mutants x[d₀] + s₀·(x[d₁] − x[d₂]) + s₁·(x[d₃] − x[d₄]) + …, one per column.

    `donors` has shape (1 + 2k, size) and indexes `pool`; `scales` has shape (k, size).
    """
    difference_count, size = scales.shape
    mutants = np.empty((size, pool.shape[1]))
    for term in range(difference_count):
        for member in range(size):
            base, scale = donors[0, member], scales[term, member]
            minuend, subtrahend = donors[2 * term + 1, member], donors[2 * term + 2, member]
            for axis in range(pool.shape[1]):
                partial_sum = mutants[member, axis] if term else pool[base, axis]
                mutants[member, axis] = partial_sum + scale * (
                    pool[minuend, axis] - pool[subtrahend, axis]
                )
    return mutants


@compile_kernel()
def apply_crossover(
    mutants: np.ndarray, parents: np.ndarray, rates: np.ndarray, rng_state: np.ndarray
) -> None:
    """Apply binomial crossover to `mutants` in place; one coordinate always stays mutated."""
    size, dimension = mutants.shape
    counter = rng_state[0]
    for member in range(size):
        counter += STRIDE
        forced_axis, rate = int(_hash_to_uniform(counter) * dimension), rates[member]
        for axis in range(dimension):
            counter += STRIDE
            mutant_value, parent_value = mutants[member, axis], parents[member, axis]
            use_mutant = (_hash_to_uniform(counter) < rate) | (axis == forced_axis)
            mutants[member, axis] = mutant_value if use_mutant else parent_value
    rng_state[0] = counter


@compile_kernel()
def repair_bounds(
    trials: np.ndarray,
    parents: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    repair_rule: int,
    rng_state: np.ndarray,
) -> None:
    """Move the coordinates that violate their bounds back inside, in place."""
    for member in range(len(trials)):
        trial = trials[member]
        feasible_count = 0
        for axis in range(len(trial)):
            feasible_count += (lower[axis] <= trial[axis]) & (trial[axis] <= upper[axis])
        if feasible_count == len(trial):
            continue
        for axis in range(len(trial)):
            low, high = lower[axis], upper[axis]
            if low <= trial[axis] <= high:
                continue
            bound = low if trial[axis] < low else high
            if repair_rule == CLIP:
                trial[axis] = bound
            elif repair_rule == MIDPOINT:
                trial[axis] = bound + 0.5 * (parents[member, axis] - bound)
            else:
                trial[axis] = min(low + sample_uniform(rng_state) * (high - low), high)


@compile_kernel(inline="always")
def generate_rand_1_bin_trials(
    points: np.ndarray,
    scales: np.ndarray,
    rates: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    repair_rule: int,
    rng_state: np.ndarray,
) -> np.ndarray:
    """Return the feasible trials of DE/rand/1/bin. `scales` has shape (1, size)."""
    trials = generate_mutants(points, sample_donors(len(points), 3, 0, rng_state), scales)
    apply_crossover(trials, points, rates, rng_state)
    repair_bounds(trials, points, lower, upper, repair_rule, rng_state)
    return trials


@compile_kernel()
def select_survivors(
    points: np.ndarray, values: np.ndarray, trials: np.ndarray, trial_values: np.ndarray
) -> np.ndarray:
    """Replace each member whose trial is no worse; return the improvements (negative if worse)."""
    improvements, accepted, count = np.empty(len(values)), np.empty(len(values), dtype=np.uint64), 0
    # Collecting the accepted indices first avoids an unpredictable branch.
    for member in range(len(values)):
        value, trial_value = values[member], trial_values[member]
        # inf - inf is a tie.
        improvements[member] = value - trial_value if value != trial_value else 0.0
        accepted[count] = member
        count += trial_value <= value
    for index in range(count):
        member = accepted[index]
        values[member] = trial_values[member]
        for axis in range(points.shape[1]):
            points[member, axis] = trials[member, axis]
    return improvements
