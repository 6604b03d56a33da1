"""Compares the default lattice search with baselines on random HP chains, at equal CPU time.

    ./run python benchmarks/lattice_fresh.py [--count 12] [--seconds 2] [--development]

The baselines are in lattice_peers.py, and need no extra package.
"""

from functools import partial

import numpy as np
from equal_time import (
    SearchProblem,
    build_comparison_tables,
    create_comparison_parser,
    wrap_generator,
)
from lattice_peers import run_greedy_restarts, run_perm, run_remc
from record import report_results

from foldgauge.landscapes.lattice.model import compute_energy
from foldgauge.landscapes.lattice.search import fold

MIN_LENGTH, MAX_LENGTH = 50, 150


def run_default(instance, seed, budget):
    sequence, dim = instance
    return fold(sequence, dim=dim, seed=seed, budget=budget)


SEARCHES = {
    "foldgauge": run_default,
    "PERM": wrap_generator(run_perm),
    "REMC": wrap_generator(run_remc),
    "greedy restarts": wrap_generator(run_greedy_restarts),
}


def compute_validated_energy(sequence, coordinates):
    connected = (np.abs(np.diff(coordinates, axis=0)).sum(axis=1) == 1).all()
    self_avoiding = len(np.unique(coordinates, axis=0)) == len(sequence)
    return compute_energy(sequence, coordinates) if connected and self_avoiding else np.inf


def generate_problems(first_seed, count):
    """Yield chains of evenly spaced lengths, with each residue H or P with equal probability."""
    lengths = np.linspace(MIN_LENGTH, MAX_LENGTH, count).round().astype(int).tolist()
    for dim in (2, 3):
        for seed, length in enumerate(lengths, first_seed):
            sequence = "".join(np.random.default_rng([seed, dim]).choice(["H", "P"], length))
            check = partial(compute_validated_energy, sequence)
            yield SearchProblem(f"{dim}-D", length, seed, (sequence, dim), check)


if __name__ == "__main__":
    options = create_comparison_parser(__doc__, SEARCHES, count=12, seconds=2).parse_args()
    chains = list(generate_problems(options.first_seed, options.count))
    report_results(options, "lattice_fresh", **build_comparison_tables(chains, SEARCHES, options))
