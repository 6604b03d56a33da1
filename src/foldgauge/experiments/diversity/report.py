"""Reports each diversity measure by generation, and its sensitivity to outliers."""

from pathlib import Path

import pandas as pd

from foldgauge.experiments.reporting import (
    ERROR_DESCRIPTION,
    FUNCTION_COLUMNS,
    describe_methods,
    group_records,
    tabulate_records,
)
from foldgauge.landscapes.diversity import Diversity
from foldgauge.pipeline.figures import create_panels, save_figure
from foldgauge.pipeline.page import ColumnFormat, Page
from foldgauge.records import Curve, Record
from foldgauge.tables.write import write_table

MEASURES = list(Diversity._fields)
RATIO_MEASURES = {"normalized_mean_radius", "coherence"}  # the others are lengths
_MONOTONIC_THRESHOLD = -0.9
_MEASURE_DESCRIPTIONS = {
    "diameter": "The largest distance between two members, in the variables' own units.",
    "radius": "The largest distance from the population's centre.",
    "mean radius": "The mean distance from the centre.",
    "geometric mean radius": "The geometric mean of those distances.",
    "normalized mean radius": "The mean radius divided by the diameter.",
    "mean distance": "The mean pairwise distance between members.",
    "coherence": "The mean displacement's norm divided by the mean norm: 1 if all are parallel.",
}
_SUMMARY_COLUMNS = FUNCTION_COLUMNS | {
    "median_error": ColumnFormat("Error", ".1e", f"{ERROR_DESCRIPTION}, as a median.")
}


def report(records: list[Record], page: Page, output_directory: Path) -> None:
    """Add this experiment's section to `page`, and write its tables and figures."""
    params = records[0].params
    page.add_heading("Diversity")
    page.add_text(
        "Seven measures of population diversity, after Rana, Bhattacharya & Shukla (2012). "
        f"{params['runs']} runs of each method, with {params['dimension']} variables and "
        f"{params['population']} members, to the acceptable error or {params['generations']:,} "
        "generations."
    )
    summary = tabulate_records(records, "function", "method")
    write_table(summary, output_directory / "summary.csv", digits=4)
    page.add_definitions(describe_methods(summary["method"].unique()))
    page.add_table(summary, _SUMMARY_COLUMNS)
    page.conclude(_format_best_method(summary, params["runs"]))
    page.add_subheading("The seven measures")
    page.add_definitions(_MEASURE_DESCRIPTIONS)
    for function, runs in group_records(records, "function").items():
        page.add_figure(
            _plot_measures(runs, output_directory / f"{function}.png"),
            f"{function}: medians by generation, until half the runs have finished.",
        )
    _report_trends(records, page, output_directory)
    _report_outliers(records, page, output_directory)


def _format_best_method(summary: pd.DataFrame, runs: int) -> str:
    means = summary.groupby("method")[["success_rate", "mean_evaluations"]].mean()
    means = means.sort_values(["success_rate", "mean_evaluations"], ascending=[False, True])
    best, *others = (
        f"{method} solves {rate:.0%} in {evaluations:,.0f} evaluations on average"
        for method, rate, evaluations in means.itertuples()
    )
    runner_up = f". Next best, {others[0]}" if others else ""
    return f"Of {runs} runs on each function, {best}{runner_up}."


def _label_measures(table: pd.DataFrame) -> pd.DataFrame:
    labels = table["measure"].str.replace("_", " ")
    return table.assign(measure=labels).rename(columns={"measure": "Measure"})


def _plot_measures(runs: list[Record], path: Path) -> Path:
    figure, axes = create_panels(2, 4, size=(2.6, 2.3), sharex=True)
    for axis, name in zip(axes, [*MEASURES, "error"], strict=True):
        for run in runs:
            curve = run.curves[name]
            axis.plot(curve.steps, curve.values, linewidth=1.1, label=run.params["method"])
        axis.set(title=name.replace("_", " "), yscale="linear" if name in RATIO_MEASURES else "log")
    figure.supxlabel("generation", size="medium")
    figure.legend(handles=axes[0].lines, loc="outside upper left", ncols=len(runs))
    return save_figure(figure, path)


def _compute_trend(curve: Curve) -> float:
    return pd.Series(curve.values).corr(pd.Series(curve.steps), method="spearman")


def _report_trends(records: list[Record], page: Page, output_directory: Path) -> None:
    trends = pd.DataFrame(
        {name: _compute_trend(run.curves[name]) for name in MEASURES} for run in records
    )
    table = trends.agg(["min", "median", "max"]).T.reset_index(names="measure")
    write_table(table, output_directory / "trends.csv", digits=3)
    page.add_subheading("Does diversity decrease during the search?")
    page.add_text(
        "The authors found that every measure does. Below is Spearman's correlation of each with "
        "the generation, over the methods and functions: −1 is a monotonic decrease."
    )
    titles = {"min": "Minimum", "median": "Median", "max": "Maximum"}
    page.add_table(
        _label_measures(table), {name: ColumnFormat(title, ".2f") for name, title in titles.items()}
    )
    decreasing_count = (table["median"] < _MONOTONIC_THRESHOLD).sum()
    page.conclude(
        f"{decreasing_count} of the {len(table)} measures decrease steadily during a search (a "
        f"median correlation under {_MONOTONIC_THRESHOLD}), whereas the authors found that all do."
    )


def _report_outliers(records: list[Record], page: Page, output_directory: Path) -> None:
    settings = records[0].params["outliers"]
    page.add_subheading("Outliers")
    ratios = pd.DataFrame(row for run in records for row in run.details["outlier_ratios"])
    if ratios.empty:
        page.add_notice(f"Every run ended before generation {settings['generation']}.")
        return
    medians = ratios.groupby("share").median().rename(lambda value: f"{100 * value:g}% outliers")
    table = medians.T.reset_index(names="measure")
    write_table(table, output_directory / "outliers.csv", digits=3)
    page.add_text(
        f"At generation {settings['generation']}, a fraction of the members is moved "
        f"{settings['radii']:g} radii from the centre. Each entry is the measure's ratio with "
        "and without these outliers, as a median over methods and functions: 1 is no effect."
    )
    page.add_table(_label_measures(table), dict.fromkeys(medians.index, ".2f"))
    first_ratios = medians.iloc[0]
    robust_measure = (first_ratios - 1).abs().idxmin()
    page.conclude(
        f"With {first_ratios.name}, the {robust_measure.replace('_', ' ')} changes least: "
        f"by {abs(first_ratios[robust_measure] - 1):.0%}."
    )
