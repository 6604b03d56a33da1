"""CPU seconds and minimisations to reach the published minima, from random starts.

    ./run python benchmarks/clusters.py [--seed-fraction 1]

A search receives the known minimum only as its stop value.
"""

import numpy as np
from clusters_fresh import SEARCHES
from equal_time import time_call, use_cpu_clock
from record import create_parser, report_results

from foldgauge.landscapes.budget import Budget
from foldgauge.landscapes.clusters import TARGET_TOLERANCE, lowest_cluster
from foldgauge.landscapes.clusters.energetics import KNOWN_MINIMA

TIMEOUT_SECONDS = 15  # per cluster; a run that times out counts as a failure


def run_without_symmetry(instance, seed, budget):
    potential, atoms = instance
    return lowest_cluster(atoms, potential, seed=seed, budget=budget, symmetry=False)


RUNS = SEARCHES | {"foldgauge, symmetry=False": run_without_symmetry}
# The potential, the sizes, the search and the number of seeds.
CASES = [
    ("sutton-chen", range(2, 23), "foldgauge", 10),
    ("sutton-chen", range(2, 23), "SciPy's basinhopping", 5),
    ("sutton-chen", range(2, 81), "foldgauge", 3),
    ("lennard-jones", [38], "foldgauge", 60),
    ("lennard-jones", [38], "foldgauge, symmetry=False", 30),
    ("lennard-jones", [75], "foldgauge", 15),
    ("lennard-jones", [98], "foldgauge", 5),
    ("lennard-jones", [102], "foldgauge", 5),
]


def run_once(potential, atoms, search, seed):
    """Return the seconds, the minimisations, and whether the known minimum was reached."""
    budget = Budget(TIMEOUT_SECONDS, target=KNOWN_MINIMA[potential][atoms] + TARGET_TOLERANCE)
    outcome, seconds = time_call(RUNS[search], (potential, atoms), seed, budget)
    return seconds, outcome.steps, outcome.stopped_by == "target"


def measure_case(potential, sizes, search, seeds):
    """Return the mean cost over seeds, each summed over `sizes`."""
    runs = [[run_once(potential, atoms, search, seed) for atoms in sizes] for seed in range(seeds)]
    seconds, steps, reached = np.sum(runs, axis=1).T
    row = {"potential": potential, "smallest": sizes[0], "largest": sizes[-1], "search": search}
    row |= {"seeds": seeds, "runs": seeds * len(sizes), "reached": int(reached.sum())}
    for name, values in (("seconds", seconds), ("minimisations", steps)):
        row |= {name: values.mean(), f"{name}_error": values.std(ddof=1) / np.sqrt(seeds)}
    return row


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--seed-fraction", type=float, default=1, help="of the default seed counts")
    options = parser.parse_args()
    use_cpu_clock()
    for search in ("foldgauge", "SciPy's basinhopping"):
        run_once("sutton-chen", 13, search, 0)  # Compiles.
    cases = [
        measure_case(*case, max(2, round(options.seed_fraction * seeds))) for *case, seeds in CASES
    ]
    report_results(options, "clusters", cases=cases)
