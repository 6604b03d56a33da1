"""The features that equation 6 and the binary random forest choose, with and without noise.

./run python benchmarks/feature_selection.py

It runs the study's own comparison on the CASP table: `weighting.compare: [forest]`, `noise: 20`.
"""

import contextlib
import tempfile

import pandas as pd
import record
from stages import load_default_params, run_study


def main():
    options = record.create_parser(__doc__).parse_args()
    params = load_default_params()
    params["split"]["compare"] = []
    params["weighting"] |= {"compare": ["forest"], "noise": 20}
    params["models"] = {"regression": {"linear": params["models"]["regression"]["linear"]}}
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        results = run_study(params)
    (comparison,) = results.filter_records("selection")
    subsets = pd.DataFrame(comparison.details["results"])
    subsets["features"] = subsets["features"].map(len)
    searches = [
        {"name": search.name} | search.metrics for search in results.filter_records("weighting")
    ]
    record.report_results(options, "feature_selection", subsets=subsets, searches=searches)


if __name__ == "__main__":
    main()
