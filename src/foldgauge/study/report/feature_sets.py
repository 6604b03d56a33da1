"""The report's comparison of all, the selected and the weighted features."""

from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure

from foldgauge.evaluation.comparisons import SIGNIFICANCE_LEVEL
from foldgauge.pipeline.page import Page
from foldgauge.records import Record
from foldgauge.study.report import figures
from foldgauge.study.report.error_metrics import ERROR_NAMES, choose_format, format_interval
from foldgauge.study.report.glossary import OBJECTIVES, OPTIMIZERS, describe_estimator
from foldgauge.study.report.results import StudyResults

_COLUMNS = [
    *("task", "model", "features", "feature_count", "metric", "error"),
    *("difference", "low", "high", "p_value"),
]
_MAX_NAMES = 4  # in a sentence; longer lists are counted


def build_table(results: StudyResults) -> pd.DataFrame:
    """Build weighting.csv, with a row for each compared model and feature set."""
    rows = [
        row | {"task": record.params["task"], "metric": record.details["metric"]}
        for record in _list_records(results)
        for row in record.details["results"]
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def describe_results(results: StudyResults) -> list[str]:
    """State the effects of selection and weighting, in one paragraph for each task."""
    paragraphs = []
    for record in _list_records(results):
        task, weights = record.params["task"], record.details["weights"]["absolute"]
        selected = [name for name, weight in weights.items() if weight]
        if 0 < len(selected) < len(weights):
            names = f": {', '.join(selected)}" if len(selected) <= _MAX_NAMES else ""
            text = (
                f"keeping only the selection of equation 6 ({len(selected)} of {len(weights)} "
                f"features{names}) {_describe_effects(results, record, 'selected')}"
            )
        else:
            text = f"equation 6 weights {'every' if selected else 'no'} feature, so it drops none"
        paragraphs.append(
            f"Feature weighting for {task}: {text}. Weighting by the neighbors objective "
            f"{_describe_effects(results, record, 'weighted')}."
        )
    return paragraphs


def add_section(
    page: Page, results: StudyResults, add_plot: Callable[[Figure, str, str], None]
) -> None:
    """Add each task's errors and weights, if the comparison was run."""
    if not (records := _list_records(results)):
        return
    page.add_heading("Effect of feature weighting")
    page.add_text(
        "Each model is fitted to the training rows with three feature sets, without tuning. A "
        "change is its test error minus that with all features. Brackets hold paired 95% "
        "intervals, corrected for each model's two comparisons. weighting.csv has these results."
    )
    page.add_definitions(
        {
            "All": "Every feature, unweighted.",
            "Selected": "The features whose weight is not 0 at the minimum of "
            f"{OBJECTIVES['absolute']}.",
            "Weighted": "The standardised features times the weights that minimise "
            f"{OBJECTIVES['neighbors']}, rescaled to a mean square of 1. Trees are invariant to "
            "any weight but 0.",
        }
    )
    if results.classes:
        page.add_text(
            "For equation 6, the target is each class's position along the main axis of the class "
            "centroids, and the classes count equally. The Brier score is half the squared error "
            "of the class probabilities; a model without any is scored on its predicted class."
        )
    for record in records:
        _add_task(page, results, record, add_plot)
    if results.study.params.weighting.models != "all":
        page.add_text("To compare the leaderboard's models too, set weighting.models to all.")


def _add_task(
    page: Page, results: StudyResults, record: Record, add_plot: Callable[[Figure, str, str], None]
) -> None:
    task, rows = record.params["task"], _get_rows(record)
    label, spec = results.get_error_label(task, record.details["metric"]), _get_format(record)
    page.add_subheading(task.capitalize())
    add_plot(
        figures.plot_feature_sets(rows, label),
        record.name,
        "Left of the vertical line, the model is better than with all features.",
    )
    cells: dict[str, dict[str, str]] = {model: {} for model in rows["model"]}
    for row in rows.dropna(subset="error").itertuples():
        title = row.features.capitalize()
        cells[row.model][f"{title}: {label}"] = format(row.error, spec)
        if not pd.isna(row.difference):
            change = format_interval(row.difference, row.low, row.high, f"+{spec}")
            cells[row.model][f"{title}: change"] = change
    page.add_table(pd.DataFrame([{"Model": model} | values for model, values in cells.items()]))
    for row in rows.dropna(subset="failure").itertuples():
        page.add_text(
            f"{row.model} could not be fitted with {row.features} features: {row.failure}"
        )
    page.add_definitions(
        {
            name: describe_estimator(entry["estimator"], entry.get("params", {}))
            for name, entry in record.details["quick_models"].items()
        }
    )
    method = OPTIMIZERS[record.params["weighting"]["method"]]
    add_plot(
        figures.plot_objective_weights(record.details["weights"]),
        f"weights.{task}",
        f"The weights of each objective, searched on the training rows by {method}.",
    )


def _describe_effects(results: StudyResults, record: Record, feature_set: str) -> str:
    """Describe the models whose error falls, rises or doesn't change, going by the intervals."""
    rows = _get_rows(record).query("features == @feature_set").dropna(subset="difference")
    metric, spec = record.details["metric"], _get_format(record)
    unit = results.get_error_unit(record.params["task"], metric)
    is_significant, clauses = rows["p_value"] < SIGNIFICANCE_LEVEL, []

    def format_models(subset: pd.DataFrame, quantifier: str = "all") -> str:
        if len(subset) == len(rows) > 1:
            return f"{quantifier} {len(rows)} compared models"
        return ", ".join(subset["model"]) if len(subset) <= _MAX_NAMES else f"{len(subset)} models"

    for verb, sign in (("lowers", -1), ("raises", 1)):
        if len(subset := rows[is_significant & (sign * rows["difference"] > 0)]):
            sizes = subset["difference"].abs()
            size = " to ".join(dict.fromkeys(format(v, spec) for v in (sizes.min(), sizes.max())))
            clause = f"{verb} the {ERROR_NAMES[metric]} of {format_models(subset)} by {size} {unit}"
            clauses.append(clause.strip())
    if len(subset := rows[~is_significant]):
        clauses.append(f"has no significant effect on {format_models(subset, 'any of the')}")
    *others, last = clauses or ["could not be tested"]
    return f"{', '.join(others)}, and {last}" if others else last


def _list_records(results: StudyResults) -> list[Record]:
    records = {record.params["task"]: record for record in results.filter_records("feature_sets")}
    return [records[task] for task in results.schema.tasks if task in records]


def _get_rows(record: Record) -> pd.DataFrame:
    return pd.DataFrame(record.details["results"], columns=[*_COLUMNS, "failure"])


def _get_format(record: Record) -> str:
    return choose_format(_get_rows(record)["error"].median())
