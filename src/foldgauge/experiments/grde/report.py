"""Compares GRDE with DE by the published rule and by a sign test."""

from pathlib import Path

import numpy as np
import pandas as pd

from foldgauge.experiments.reporting import (
    ERROR_DESCRIPTION,
    FUNCTION_COLUMNS,
    apply_holm_correction,
    compute_sign_test,
    describe_methods,
    join_names,
    tabulate_records,
)
from foldgauge.landscapes.functions import FUNCTIONS
from foldgauge.pipeline.figures import create_panels, save_figure
from foldgauge.pipeline.page import ColumnFormat, Page
from foldgauge.records import Record
from foldgauge.tables.write import write_table

PUBLISHED_WINS = "15 of 23"  # Kumar & Rana 2016, Table 6
ALPHA = 0.05  # significance level
# Runs in the same local minimum differ only by rounding, which must not count as a win.
ERROR_DIGITS = 6
_COMPARISON_COLUMNS = {
    "function": ColumnFormat("Function"),
    "winner": ColumnFormat("Winner", "", "By their rule."),
    "decided_by": ColumnFormat("Decided by", "", "The first of its three criteria that differs."),
    "grde_better": ColumnFormat(
        "GRDE better", "", "Paired runs with a lower error, or else fewer evaluations."
    ),
    "de_better": ColumnFormat("DE better"),
    "p_holm": ColumnFormat(
        "Adjusted p", ".2g", "The sign test's two-sided p-value, after Holm's correction."
    ),
    "significantly_better": ColumnFormat("Significantly better"),
}
_RUN_COLUMNS = FUNCTION_COLUMNS | {
    "mean_error": ColumnFormat("Error", ".2e", f"{ERROR_DESCRIPTION}, as a mean."),
    "sd_error": ColumnFormat("SD of error", ".2e", "The standard deviation over runs."),
    "sd_evaluations": ColumnFormat("SD of evaluations", ",.0f"),
}


def report(records: list[Record], page: Page, output_directory: Path) -> None:
    """Add this experiment's section to `page`, and write its tables and figures."""
    params = records[0].params
    runs = tabulate_records(records, "function", "method")
    runs["function"] = list(map(_format_label, records))
    comparison = compare_methods(records)
    write_table(runs, output_directory / "runs.csv", digits=4)
    write_table(comparison, output_directory / "verdicts.csv", digits=3)

    by_rule, by_test = comparison["winner"], comparison["significantly_better"]
    page.add_heading("GRDE against DE")
    page.add_text(
        f"Kumar & Rana (2016, Table 6) report that guided reproduction beats classic DE on "
        f"{PUBLISHED_WINS} problems, which they don't name. These are the functions of Yao, Liu "
        f"& Lin (1999): {params['runs']} runs each, {params['population']} members, at most "
        f"{params['max_evaluations']:,} evaluations."
    )
    page.add_definitions(describe_methods(["de", "grde"]))
    improved_functions = comparison.loc[by_test == "grde", "function"].str.replace("_", " ")
    page.conclude(
        f"By its authors' rule, GRDE wins on {(by_rule == 'grde').sum()} of {len(comparison)} "
        f"functions and loses on {(by_rule == 'de').sum()}; they report {PUBLISHED_WINS}. Over "
        f"{params['runs']} paired runs it is significantly better on {len(improved_functions)} "
        f"({join_names(improved_functions)}), and significantly worse on {(by_test == 'de').sum()}."
    )
    page.add_text(
        "Their rule compares success rates, then mean errors, then mean evaluations. "
        "Errors below the acceptable error count as equal. The two methods share seeds and "
        "are the same for 500 generations, so a function solved by then is a tie. The test is a "
        "sign test on those pairs of runs, with Holm's correction for the number of functions, at "
        f"{ALPHA:.0%}."
    )
    page.add_table(comparison, _COMPARISON_COLUMNS)
    page.add_figure(
        _plot_comparison(comparison, output_directory / "comparison.png"), "Wins in paired runs."
    )
    page.add_table(runs, _RUN_COLUMNS)


def compare_methods(records: list[Record]) -> pd.DataFrame:
    """Return one row per function, from records that alternate between DE and GRDE."""
    table = pd.DataFrame(map(_compare_pair, records[::2], records[1::2], strict=True))
    table["p_holm"] = apply_holm_correction(table.pop("p").to_numpy())
    direction = np.where(table["grde_better"] > table["de_better"], "grde", "de")
    table["significantly_better"] = np.where(table["p_holm"] < ALPHA, direction, "neither")
    return table


def _compare_pair(de: Record, grde: Record) -> dict[str, object]:
    winner, criterion = _apply_published_rule(de, grde)
    pairs = list(zip(_get_run_scores(de), _get_run_scores(grde), strict=True))
    wins = sum(grde_score < de_score for de_score, grde_score in pairs)
    losses = sum(de_score < grde_score for de_score, grde_score in pairs)
    return {
        "function": _format_label(de),
        "winner": winner,
        "decided_by": criterion,
        "grde_better": wins,
        "de_better": losses,
        "p": compute_sign_test(wins, losses),
    }


def _apply_published_rule(de: Record, grde: Record) -> tuple[str, str]:
    def compute_criteria(run: Record) -> dict[str, float]:
        errors, evaluations = np.mean(_get_run_scores(run), axis=0)
        failure_rate = 1 - run.metrics["success_rate"]
        return {"success rate": failure_rate, "mean error": errors, "evaluations": evaluations}

    de_criteria, grde_criteria = compute_criteria(de), compute_criteria(grde)
    for name in de_criteria:
        if de_criteria[name] != grde_criteria[name]:
            return "grde" if grde_criteria[name] < de_criteria[name] else "de", name
    return "tie", ""


def _get_run_scores(run: Record) -> list[tuple[float, int]]:
    """Return each run's (error, evaluations); lexicographically lower is better."""
    tolerance = run.params["acceptable_error"]
    errors = [float(f"{max(error, tolerance):.{ERROR_DIGITS}g}") for error in run.details["errors"]]
    return list(zip(errors, run.details["evaluations"], strict=True))


def _format_label(run: Record) -> str:
    name = run.params["function"]
    return f"f{list(FUNCTIONS).index(name) + 1} {name}"


def _plot_comparison(comparison: pd.DataFrame, path: Path) -> Path:
    figure, (axis,) = create_panels(size=(6.5, 1 + 0.19 * len(comparison)))
    axis.barh(comparison["function"], comparison["grde_better"], label="GRDE better")
    axis.barh(comparison["function"], -comparison["de_better"], label="DE better")
    axis.axvline(0, color="black", linewidth=0.6)
    axis.invert_yaxis()
    axis.xaxis.set_major_formatter(lambda count, _: f"{abs(count):g}")
    axis.set_xlabel("pairs of runs; the rest are ties")
    axis.legend(loc="lower right")
    return save_figure(figure, path)
