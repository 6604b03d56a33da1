"""DE, jDE, JADE and SaDE against the tables of their papers.

    ./run python benchmarks/de_papers.py [--runs 25]

A mean final error matches within a factor of 100, or if both are under 1e-20. A mean count of
evaluations matches within 30%.
"""

import numpy as np
import record

from foldgauge.landscapes.functions import FUNCTIONS, make_cube_bounds
from foldgauge.optimize import minimize
from foldgauge.parallel import parallel_map

# Brest et al. 2006, Table 2: generations, jDE, DE. D = 30, NP = 100, 50 runs.
BREST = {
    "sphere": (1500, 1.1e-28, 8.2e-14),
    "schwefel_2_22": (2000, 1.0e-23, 1.5e-9),
    "schwefel_1_2": (5000, 3.1e-14, 6.8e-11),
    "schwefel_2_21": (5000, 0, 0),
    "rosenbrock": (20000, 0, 0),
    "step": (1500, 0, 0),
    "noisy_quartic": (3000, 3.15e-3, 4.63e-3),
    "schwefel_2_26": (9000, 0, 12569.5 - 11080.1),
    "rastrigin": (5000, 0, 69.2),
    "ackley": (1500, 7.7e-15, 9.7e-8),
    "griewank": (2000, 0, 0),
    "penalized_1": (1500, 6.6e-30, 7.9e-15),
    "penalized_2": (1500, 5.0e-29, 5.1e-14),
}
# Zhang & Sanderson 2009, Table IV, JADE with archive, at the shorter of its two run lengths.
ZHANG = {
    "sphere": (1500, 1.3e-54),
    "schwefel_2_22": (2000, 3.9e-22),
    "schwefel_1_2": (5000, 6.0e-87),
    "schwefel_2_21": (5000, 4.3e-66),
    "rosenbrock": (3000, 0.32),
    "step": (100, 5.6),
    "noisy_quartic": (3000, 6.8e-4),
    "schwefel_2_26": (1000, 7.1),
    "rastrigin": (1000, 1.4e-4),
    "ackley": (500, 3.0e-9),
    "griewank": (500, 2.0e-4),
    "penalized_1": (500, 3.8e-16),
    "penalized_2": (500, 1.2e-15),
}
# Qin, Huang & Suganthan 2009, Table VI: evaluations to an error of 1e-5, NP = 50.
QIN = {
    ("sphere", 10): 8375,
    ("schwefel_1_2", 10): 14867,
    ("rosenbrock", 10): 42446,
    ("ackley", 10): 12123,
    ("griewank", 10): 35393,
    ("rastrigin", 10): 23799,
    ("schwefel_2_26", 10): 16663,
    ("sphere", 30): 20184,
    ("schwefel_1_2", 30): 118743,
    ("ackley", 30): 26953,
    ("rastrigin", 30): 58723,
    ("schwefel_2_26", 30): 44283,
    ("schwefel_2_22", 30): 25137,
    ("schwefel_2_21", 30): 88934,
    ("penalized_1", 30): 18742,
    ("penalized_2", 30): 19390,
}
# The paper shifts these optima. Its offsets are unavailable, so random ones are used.
SHIFTED = {"sphere", "schwefel_1_2", "ackley", "griewank", "rastrigin"}


def measure_final_error(case):
    method, name, generations, published, runs = case
    function = FUNCTIONS[name]
    # Schwefel 2.26 is a sum near -12569.5, whose last bits are rounding.
    resolution = 1e-14 * abs(function.minimum)
    errors = np.array(
        [
            minimize(
                function.make_objective(seed),
                function.bounds,
                method=method,
                seed=seed,
                population=100,
                max_evaluations=100 * (generations + 1),
                target=function.minimum + resolution,
                vectorized=True,
            ).fun
            - function.minimum
            for seed in range(runs)
        ]
    )
    errors[errors <= resolution] = 0
    mean = errors.mean()
    matched = max(mean, published) < 1e-20 or published / 100 <= mean <= published * 100
    return {
        "method": method,
        "function": name,
        "runs": runs,
        "mean": mean,
        "median": np.median(errors),
        "worst": errors.max(),
        "paper": float(published),
        "matched": bool(matched),
    }


def count_evaluations(case):
    name, dimension, published, runs = case
    function = FUNCTIONS[name]
    half_width = function.bounds[0][1]
    counts = []
    for seed in range(runs):
        shift = np.random.default_rng([seed, 1]).uniform(-0.8, 0.8, dimension) * half_width
        shift *= name in SHIFTED
        result = minimize(
            lambda x, shift=shift: function.formula(x - shift),
            make_cube_bounds(half_width, dimension),
            method="sade",
            seed=seed,
            target=function.minimum * dimension / len(function.bounds) + 1e-5,
            vectorized=True,
        )
        if result.success:
            counts.append(result.nfev)
    mean = np.mean(counts) if counts else np.inf
    return {
        "method": "sade",
        "function": name,
        "dimension": dimension,
        "runs": runs,
        "solved": len(counts),
        "mean": mean,
        "paper": published,
        "matched": bool(abs(mean / published - 1) <= 0.3),
    }


def main():
    parser = record.create_parser(__doc__)
    parser.add_argument("--runs", type=int, default=25, help="of each method on each function")
    options = parser.parse_args()
    runs = options.runs
    cases = [("de", name, generations, de, runs) for name, (generations, _, de) in BREST.items()]
    cases += [
        ("jde", name, generations, jde, runs) for name, (generations, jde, _) in BREST.items()
    ]
    cases += [("jade", name, *row, runs) for name, row in ZHANG.items()]
    errors = parallel_map(measure_final_error, cases, label="errors")
    evaluations = parallel_map(
        count_evaluations, [(*key, count, runs) for key, count in QIN.items()]
    )
    record.report_results(options, "de_papers", errors=errors, evaluations=evaluations)


if __name__ == "__main__":
    main()
