"""The neighbours model on TabArena's nine splits, or beside the forest under another protocol.

./run python benchmarks/tabarena.py [--protocol tabarena] [--neighbors 64] [SPLIT ...]
"""

import time

import pandas as pd
from casp_table import fit_entry, load_casp
from record import create_parser, report_results

from foldgauge.evaluation.assess import score_model
from foldgauge.tables.split import split_rows

SPLIT_COUNTS = {"tabarena": 9, "grouped": 1, "random": 1, "clusters": 3}


def measure_split(dataset, protocol, split_index, overrides):
    is_tabarena = protocol == "tabarena"
    split = split_rows(dataset, protocol, seed=split_index, fold=split_index if is_tabarena else 0)
    test = dataset.X[split.test], dataset.y[split.test]
    start_time = time.perf_counter()
    model = fit_entry("both", "neighbors", dataset, split.training, **overrides)
    seconds = time.perf_counter() - start_time
    scores = score_model(model, *test, ["mean", "window", "class"])
    row = {name: scores["mean"][name] for name in ("rmse", "coverage_90", "width_90", "crps")}
    row["window_accuracy"] = scores["window"]["accuracy"]
    row["class_accuracy"] = scores["class"]["class_window_accuracy"]
    row["constant_rmse"] = ((test[1] - dataset.y[split.training].mean()) ** 2).mean() ** 0.5
    if not is_tabarena:
        forest = fit_entry("regression", "random_forest", dataset, split.training)
        row["forest_rmse"] = score_model(forest, *test, ["mean"])["mean"]["rmse"]
    print(f"split {split_index}: RMSE {row['rmse']:.4f}", flush=True)
    return {"split": split_index, **row, "fit_seconds": seconds}


def main():
    parser = create_parser(__doc__)
    parser.add_argument("splits", nargs="*", type=int)
    parser.add_argument("--protocol", choices=SPLIT_COUNTS, default="tabarena")
    parser.add_argument("--neighbors", type=int, help="overrides params.yaml's n_neighbors")
    options = parser.parse_args()
    overrides = {"n_neighbors": options.neighbors} if options.neighbors else {}
    dataset, split_indices = load_casp(), options.splits or range(SPLIT_COUNTS[options.protocol])
    splits = pd.DataFrame(
        [measure_split(dataset, options.protocol, index, overrides) for index in split_indices]
    )
    name = "tabarena" if options.protocol == "tabarena" else f"tabarena_{options.protocol}"
    if overrides:
        name += f"_{options.neighbors}"
    report_results(options, name, splits=splits, mean=[splits.drop(columns="split").mean()])


if __name__ == "__main__":
    main()
