"""Measures the peak memory of `foldgauge predict` with a linear model, by table size and format.

    ./run python benchmarks/predict_memory.py
    ./run python benchmarks/predict_memory.py FILE...    also on tables that it may refuse

The script exits with 1 if ten times the rows need over 1.5 times the memory.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import record

ROW_COUNTS = 45_730, 457_300
FORMATS = "csv", "parquet"
MAX_RATIO = 1.5


def write_inputs(directory):
    from sklearn.linear_model import LinearRegression

    from foldgauge.models.storage import save_model
    from foldgauge.models.trained import train_model
    from foldgauge.tables.synthetic import generate_synthetic_table
    from foldgauge.tables.write import write_table

    for row_count in ROW_COUNTS:
        table = generate_synthetic_table(row_count, seed=0)
        write_table(table, directory / f"{row_count}.csv")
        table.to_parquet(directory / f"{row_count}.parquet")
    y = table.pop("RMSD").to_numpy()
    model = train_model(LinearRegression(), table.to_numpy(), y, list(table))
    save_model(model, directory / "model.zip")


def measure_predict(directory, table):
    start_time = time.perf_counter()
    command = ["foldgauge", "predict", "--model", directory / "model.zip", table]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    return {
        "peak_bytes": 1024 * usage.ru_maxrss,
        "seconds": time.perf_counter() - start_time,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "refused": bool(status),
    }


def main():
    parser = record.create_parser(__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts at its parent's.
            pool.submit(write_inputs, directory).result()
        runs = [
            {"format": suffix, "rows": row_count}
            | measure_predict(directory, directory / f"{row_count}.{suffix}")
            for suffix in FORMATS
            for row_count in ROW_COUNTS
        ]
        files = [{"file": file.name} | measure_predict(directory, file) for file in options.files]
    record.report_results(options, "predict_memory", runs=runs, files=files)
    for small, large in zip(runs[::2], runs[1::2], strict=True):
        if large["refused"] or large["peak_bytes"] > MAX_RATIO * small["peak_bytes"]:
            sys.exit(f"The larger {large['format']} table fails, or needs too much memory.")


if __name__ == "__main__":
    main()
