"""CPU seconds to the best-known energy of the Gset tori, with two baselines.

    ./run python benchmarks/spinglass.py DIRECTORY_WITH_G11.txt_ETC [--seeds 5] [--seconds 1]

Needs dwave-samplers. Times exclude file reading and compilation.
"""

from pathlib import Path

from equal_time import measure_time_to_target, summarize_times, use_cpu_clock
from record import create_parser, report_results
from spinglass_fresh import SEARCHES

from foldgauge.landscapes.budget import Budget
from foldgauge.landscapes.spinglass import read_gset

BEST_KNOWN = {"G11": -1094, "G12": -1116, "G13": -1130, "G32": -2798, "G33": -2794, "G34": -2816}


def measure_instance(name, search, options):
    glass, run = read_gset(options.directory / f"{name}.txt"), SEARCHES[search]
    run((glass, 2), 0, Budget(steps=1))  # Compiles.
    budget = Budget(seconds=options.seconds, target=BEST_KNOWN[name])
    times = [measure_time_to_target(run, (glass, 2), seed, budget) for seed in range(options.seeds)]
    row = {"instance": name, "spins": glass.size, "energy": BEST_KNOWN[name], "search": search}
    return row | summarize_times(times)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="timeout per run")
    options = parser.parse_args()
    use_cpu_clock()
    searches = ("foldgauge", "parallel tempering", "simulated annealing")
    tori = [measure_instance(name, search, options) for name in BEST_KNOWN for search in searches]
    report_results(options, "spinglass", settings=[{"seconds": options.seconds}], tori=tori)
