"""Compares the default spin-glass search with baselines on planted glasses, at equal CPU time.

    ./run python benchmarks/spinglass_fresh.py [--count 6] [--seconds 1] [--development]

Needs dwave-samplers. The glasses come from planted.py, and the baselines from spinglass_peers.py.
"""

from equal_time import (
    SearchProblem,
    build_comparison_tables,
    create_comparison_parser,
    wrap_generator,
)
from planted import CUBES, SQUARES, generate_planted_glass
from record import report_results
from spinglass_peers import (
    run_annealing,
    run_greedy_restarts,
    run_parallel_tempering,
    run_tabu_search,
)

from foldgauge.landscapes.spinglass import ground_state
from foldgauge.landscapes.spinglass.glass import compute_energies

# C2 and F6 are the hardest classes. A larger cube needs some easier tiles, or no search solves it.
CATEGORIES = {
    "32×32, C2": ((32, 32), ["C2"]),
    "64×64, C2": ((64, 64), ["C2"]),
    "6×8×8, F6": ((6, 8, 8), ["F6"]),
    "8×8×8, F6": ((8, 8, 8), ["F6"]),
    "12×12×12, ¾ F6 and ¼ F22": ((12, 12, 12), ["F6", "F6", "F6", "F22"]),
}
SEARCHES = {
    "foldgauge": lambda instance, seed, budget: ground_state(instance[0], seed=seed, budget=budget),
    "parallel tempering": wrap_generator(run_parallel_tempering),
    "simulated annealing": wrap_generator(run_annealing),
    "tabu search": wrap_generator(run_tabu_search),
    "greedy restarts": wrap_generator(run_greedy_restarts),
}


def check_planting():
    """Check the planted energy against the exact method, on a small glass of every class."""
    for shape, tiles in (((6, 6), SQUARES), ((6, 4, 2), CUBES)):
        for seed, tile in enumerate(tiles):
            glass, min_energy = generate_planted_glass(shape, [tile], seed)
            if ground_state(glass, method="exact").energy != min_energy:
                raise SystemExit(f"The planted state of {tile} is not a ground state")


def generate_problems(first_seed, count):
    for index, (category, (shape, tiles)) in enumerate(CATEGORIES.items()):
        for seed in range(first_seed, first_seed + count):
            glass, min_energy = generate_planted_glass(shape, tiles, [seed, index])

            def compute_energy(spins, glass=glass):
                return compute_energies(glass, spins[None])[0]

            yield SearchProblem(
                category, glass.size, seed, (glass, len(shape)), compute_energy, min_energy
            )


if __name__ == "__main__":
    options = create_comparison_parser(__doc__, SEARCHES, count=6, seconds=1).parse_args()
    check_planting()
    glasses = list(generate_problems(options.first_seed, options.count))
    report_results(
        options, "spinglass_fresh", **build_comparison_tables(glasses, SEARCHES, options)
    )
