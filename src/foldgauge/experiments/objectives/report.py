"""Ranks the methods on each user-defined objective."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from foldgauge.experiments.reporting import (
    FUNCTION_COLUMNS,
    describe_methods,
    group_records,
    join_names,
    tabulate_records,
)
from foldgauge.pipeline.figures import create_panels, escape_label, save_figure
from foldgauge.pipeline.page import ColumnFormat, Page
from foldgauge.records import Record
from foldgauge.tables.write import write_table

_COLUMNS = FUNCTION_COLUMNS | {
    "problem": ColumnFormat("Problem"),
    "minimum": ColumnFormat("Known minimum", ".8g"),
    "best": ColumnFormat("Best", ".8g", "The lowest final value over the runs."),
    "median": ColumnFormat("Median", ".8g"),
    "worst": ColumnFormat("Worst", ".8g"),
}


def report(records: list[Record], page: Page, output_directory: Path) -> None:
    """Add this experiment's section to `page`, and write its tables and figures."""
    if not records:
        return
    params, problems = records[0].params, group_records(records, "problem")
    table = tabulate_records(records, "problem", "method", "minimum")
    write_table(table, output_directory / "runs.csv", digits=12)
    page.add_heading("Your objectives")
    page.add_text(
        f"{params['runs']} runs of each method, with {params['max_evaluations']:,} evaluations "
        "each. Lower is better. The file best_points.csv has each problem's best point."
    )
    page.add_definitions(describe_methods(table["method"].unique()))
    page.add_table(table.dropna(axis=1, how="all"), _COLUMNS)
    columns, points = min(3, len(problems)), []
    figure, axes = create_panels(math.ceil(len(problems) / columns), columns, size=(3.6, 3))
    for axis, (name, runs) in zip(axes, problems.items(), strict=False):
        page.conclude(_format_conclusion(name, runs))
        best_point = min(runs, key=lambda run: run.metrics["best"]).details["best_point"]
        points += [(name, index, value) for index, value in enumerate(best_point)]
        for run in runs:
            curve = run.curves["median"]
            axis.step(curve.steps, curve.values, where="post", label=run.params["method"])
        is_positive = all(0 < run.metrics["median"] < np.inf for run in runs)
        axis.set(title=escape_label(name), xscale="log", yscale="log" if is_positive else "linear")
        axis.set(xlabel="evaluations", ylabel="objective")
    for axis in axes[len(problems) :]:
        axis.remove()
    axes[0].legend()
    path = save_figure(figure, output_directory / "convergence.png")
    page.add_figure(path, "The best value so far, as a median over the runs.")
    best_points = pd.DataFrame(points, columns=["problem", "variable", "value"])
    write_table(best_points, output_directory / "best_points.csv", digits=17)


def _format_conclusion(name: str, runs: list[Record]) -> str:
    lowest = min(run.metrics["median"] for run in runs)
    if lowest == np.inf:
        return f"On {name}, no method has a finite median."
    threshold = lowest + runs[0].params["acceptable_error"]
    methods = join_names(run.params["method"] for run in runs if run.metrics["median"] <= threshold)
    return f"On {name}, the lowest median is {lowest:.6g}, reached by {methods}."
