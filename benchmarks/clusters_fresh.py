"""Compares the default cluster search with baselines on held-out sizes, at equal CPU time.

    ./run python benchmarks/clusters_fresh.py [--count 6] [--seconds 2] [--development]

The baselines are in clusters_peers.py, and need no extra package.
"""

from clusters_peers import (
    run_basin_hopping,
    run_genetic_algorithm,
    run_greedy_restarts,
    run_scipy_hopping,
)
from equal_time import (
    DEVELOPMENT_SEED,
    TEST_SEED,
    SearchProblem,
    build_comparison_tables,
    create_comparison_parser,
    wrap_generator,
)
from record import report_results

from foldgauge.landscapes.clusters import POTENTIALS, energy_and_gradient, lowest_cluster
from foldgauge.landscapes.clusters.energetics import KNOWN_MINIMA

SIZES = {DEVELOPMENT_SEED: range(89, 151, 12), TEST_SEED: range(84, 151, 12)}


def run_default(instance, seed, budget):
    potential, atoms = instance
    return lowest_cluster(atoms, potential, seed=seed, budget=budget)


SEARCHES = {
    "foldgauge": run_default,
    "genetic algorithm": wrap_generator(run_genetic_algorithm),
    "basin hopping": wrap_generator(run_basin_hopping),
    "SciPy's basinhopping": run_scipy_hopping,
    "greedy restarts": wrap_generator(run_greedy_restarts),
}


def generate_problems(first_seed, count):
    for potential in POTENTIALS:

        def compute_energy(positions, potential=potential):
            return energy_and_gradient(positions, potential)[0]

        for seed, atoms in enumerate(SIZES[first_seed][:count], first_seed):
            known_minimum = KNOWN_MINIMA.get(potential, {}).get(atoms)
            yield SearchProblem(
                potential, atoms, seed, (potential, atoms), compute_energy, known_minimum
            )


if __name__ == "__main__":
    options = create_comparison_parser(__doc__, SEARCHES, count=6, seconds=2).parse_args()
    clusters = list(generate_problems(options.first_seed, options.count))
    report_results(
        options, "clusters_fresh", **build_comparison_tables(clusters, SEARCHES, options)
    )
