"""XGBoost on TabArena's first split, with the search that params.yaml has in a comment.

./run python benchmarks/tuned_xgboost.py
"""

import contextlib
import re
import tempfile
import time

import record
from stages import load_default_params, run_study


def uncomment_search(text):
    return re.sub(r"(?m)^      # (?=search:|  )", "      ", text)


def main():
    options = record.create_parser(__doc__).parse_args()
    params = load_default_params(uncomment_search)
    params["split"] = {"protocol": "tabarena", "fold": 0}
    params["models"] = {"regression": {"xgboost": params["models"]["regression"]["xgboost"]}}
    start_time = time.process_time()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        results = run_study(params)
    seconds, (model,) = time.process_time() - start_time, results.models
    trials = [
        {"validation_rmse": trial.metrics["validation_rmse"]} | trial.params["params"]
        for trial in results.filter_records("trial")
    ]
    errors = results.board.loc[0, ["rmse", "rmse_low", "rmse_high"]].to_dict()
    tuned = errors | {"cpu_seconds": seconds} | model.details["search"]["chosen"]
    record.report_results(options, "tuned_xgboost", trials=trials, tuned=[tuned])


if __name__ == "__main__":
    main()
