"""CPU seconds to the best-known energy of each published HP sequence, once compiled.

    ./run python benchmarks/lattice.py [NAME...] [--seeds 5] [--method hybrid] [--seconds 40]

REMC's times are the published means, from a 2.4 GHz Pentium 4.
"""

import numpy as np
from equal_time import measure_time_to_target, summarize_times, use_cpu_clock
from record import create_parser, report_results

from foldgauge.landscapes.budget import Budget
from foldgauge.landscapes.lattice.benchmarks import BENCHMARKS
from foldgauge.landscapes.lattice.search import METHODS, fold


def measure_sequence(name, options):
    case = BENCHMARKS[name]
    budget = Budget(seconds=options.seconds, target=case.best_energy)
    settings = {"dim": case.dim, "method": options.method, "budget": budget}
    times = [
        measure_time_to_target(fold, case.sequence, seed=seed, **settings)
        for seed in range(options.seeds)
    ]
    row = {"sequence": name, "energy": case.best_energy} | summarize_times(times)
    return row | {"published_remc": case.remc_seconds or np.nan}


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("names", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--method", choices=METHODS, default=METHODS[0])
    parser.add_argument("--seconds", type=float, default=40, help="timeout per run")
    options = parser.parse_args()
    use_cpu_clock()
    fold(BENCHMARKS["2D20"].sequence, method=options.method, budget=Budget(steps=1))  # Compiles.
    sequences = [measure_sequence(name, options) for name in options.names]
    report_results(options, "lattice", settings=[{"seconds": options.seconds}], sequences=sequences)
