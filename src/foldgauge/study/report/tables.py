"""The study's tables."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import pandas as pd

from foldgauge.evaluation.comparisons import compute_fold_interval
from foldgauge.evaluation.metrics import METRICS, PRIMARY_METRICS
from foldgauge.records import Record
from foldgauge.study.report.error_metrics import format_interval

# leaderboard.csv has these even where no model does.
_ALWAYS_PRESENT_COLUMNS = ("mae", "pearson", "exact_accuracy", "coverage_90", "width_90", "crps")


def build_leaderboard(
    models: Sequence[Record], intervals: Mapping[str, dict[str, float]], selection_metric: str
) -> pd.DataFrame:
    """Build leaderboard.csv: regression first, and otherwise in the order of `models`."""
    rows = [
        record.metrics
        | intervals[record.name]
        | {key: record.params[key] for key in ("task", "model")}
        | {"approximation": record.details.get("approximation")}
        | {"data": record.params["data"]["source"], "protocol": record.params["split"]["protocol"]}
        for record in models
    ]
    present = {name for record in models for name in record.metrics}
    requested = dict.fromkeys([*METRICS, *models[0].params["evaluation"].get("metrics", [])])
    additional = [
        name
        for name in requested
        if name not in PRIMARY_METRICS and name in {*present, *_ALWAYS_PRESENT_COLUMNS}
    ]
    columns = [
        *("task", "model", *PRIMARY_METRICS),
        *(f"{name}_{end}" for name in PRIMARY_METRICS for end in ("low", "high")),
        *additional,
        *("validation_rmse", "data", "protocol", "approximation"),
        *("validation_r2", "validation_accuracy"),
        *(f"cv_{name}" for name in requested if f"cv_{name}" in present),
        f"validation_{selection_metric}",
        *(name for bounds in intervals.values() for name in bounds),
    ]
    board = pd.DataFrame(rows, columns=list(dict.fromkeys(columns)))
    return board.sort_values("task", ascending=False, kind="stable", ignore_index=True)


def format_leaderboard(board: pd.DataFrame, columns: Mapping[str, tuple[str, str]]) -> pd.DataFrame:
    """Format one task's leaderboard, with each interval next to its value.

    `columns` gives each metric's heading and format spec. Those that no model has are omitted.
    """

    def format_cell(row: pd.Series, name: str, spec: str) -> str | None:
        if pd.isna(value := row.get(name)):
            return None
        if pd.isna(low := row.get(f"{name}_low")):
            return format(value, spec)
        return format_interval(value, low, row[f"{name}_high"], spec)

    cells = {
        heading: [format_cell(row, name, spec) for _, row in board.iterrows()]
        for name, (heading, spec) in columns.items()
    }
    table = pd.DataFrame(
        {"Model": board["model"], **cells, "Approximation": board.get("approximation")}
    )
    return table.dropna(axis="columns", how="all")


def join_published_results(board: pd.DataFrame) -> pd.DataFrame:
    """Pair our metrics with those of Kumar & Rana (2016), for the models that both have.

    Their accuracy is within ±2 Å for a regressor, and within ±2 classes for a classifier.
    """
    rows = []
    for row in board.to_dict("records"):
        if published := PUBLISHED.get(f"{row['task']}.{row['model']}"):
            rmse, r2, accuracy = published
            same_measure = "accuracy" if row["task"] == "regression" else "class_window_accuracy"
            values = row["rmse"], rmse, row["pearson"] ** 2, r2, row.get(same_measure), accuracy
            rows.append((row["model"], row["task"], *values))
    pairs = ["RMSE", "Published RMSE", "r²", "Published R²", "Accuracy, %", "Published accuracy, %"]
    return pd.DataFrame(rows, columns=["Model", "Task", *pairs])


def list_additional_metrics(board: pd.DataFrame) -> list[str]:
    """List the test metrics of leaderboard.csv other than `PRIMARY_METRICS`."""
    return list(board.loc[:, "mae":"validation_rmse"].columns[:-1])


def format_differences(
    pairs_with_best: pd.DataFrame,
    errors: Mapping[str, list[float]],
    folds: int,
    label: str,
    spec: str,
) -> pd.DataFrame:
    """Format each model's difference from the best, and its mean over the folds' `errors`."""
    cells = {
        row.model: {
            f"Difference: {label}": format_interval(row.difference, row.low, row.high, f"+{spec}"),
            "Corrected p-value": "< 0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}",
        }
        for row in pairs_with_best.itertuples()
    }
    means = {
        name: {label: format_interval(fmean(values), *compute_fold_interval(values, folds), spec)}
        for name, values in sorted(errors.items(), key=lambda item: fmean(item[1]))
    }
    rows = [{"Model": name} | means.get(name, {}) | cells.get(name, {}) for name in means or cells]
    return pd.DataFrame(rows)


def build_fold_table(models: Sequence[Record], folds: int) -> pd.DataFrame:
    """Build folds.csv. Repeats and folds are numbered from 1."""
    rows = [
        {key: record.params[key] for key in ("task", "model")}
        | {"repeat": number // folds + 1, "fold": number % folds + 1}
        | metrics
        for record in sorted(models, key=lambda record: record.name)
        for number, metrics in enumerate(record.details.get("folds", []))
    ]
    return pd.DataFrame(rows or None, columns=None if rows else ["task", "model", "repeat", "fold"])


def build_protocol_table(models: Sequence[Record]) -> pd.DataFrame:
    """Build protocols.csv, with each metric averaged over the protocol's draws."""
    rows = [
        {"protocol": protocol, "task": record.params["task"], "model": record.params["model"]}
        | {"draws": len(draws)}
        | pd.DataFrame(draws).mean().to_dict()
        for record in models
        for protocol, draws in record.details.get("compared", {}).get("protocols", {}).items()
    ]
    columns = ["protocol", "task", "model", "draws", *PRIMARY_METRICS, "coverage_90", "width_90"]
    optional = ("class_window_accuracy", "log_loss", "auc")
    columns += [name for name in optional if any(name in row for row in rows)]
    return pd.DataFrame(rows, columns=columns)


def count_rows(data: Record) -> pd.DataFrame:
    """Count the rows that were read, dropped, flagged and used."""
    counts = {name: int(count) for name, count in data.metrics.items()}
    rows = [
        ("Read", counts["rows_read"]),
        *((f"Dropped: {reason}", count) for reason, count in data.details["dropped"].items()),
        *((f"Flagged only: {reason}", count) for reason, count in data.details["flagged"].items()),
        ("Training", counts["rows_training"]),
        ("of which validation", counts["rows_validation"]),
        ("Test", counts["rows_test"]),
    ]
    return pd.DataFrame(rows, columns=["Rows", "Count"])


def build_tolerance_table(models: Sequence[Record]) -> pd.DataFrame:
    """Build tolerance.csv."""
    empty: dict[str, list[float]] = {"tolerance": [], "accuracy": []}  # for a nominal target
    curves = [pd.DataFrame(r.details.get("tolerance", empty)).assign(model=r.name) for r in models]
    return pd.concat(curves, ignore_index=True)


# Tables 15 and 17 of Kumar & Rana (2016): RMSE, R² and % within ±2, as means over CASP5–9.
PUBLISHED = {
    "regression.decision_tree": (3.51, 0.65, 60.13),
    "regression.random_forest": (2.31, 0.86, 78.47),
    "regression.svm": (2.97, 0.73, 69.68),
    "regression.linear": (4.11, 0.49, 44.03),
    "regression.neural_net": (4.10, 0.49, 44.20),
    "regression.m5p": (2.73, 0.79, 72.41),
    "regression.decision_stump": (4.84, 0.26, 28.01),
    "regression.cubist": (2.38, 0.84, 79.11),
    "regression.foba": (4.13, 0.48, 43.66),
    "classification.decision_tree": (5.19, 0.33, 60.31),
    "classification.svm": (3.21, 0.74, 74.05),
    "classification.linear": (4.47, 0.50, 63.66),
    "classification.random_forest": (2.03, 0.91, 82.72),
    "classification.naive_bayes": (8.66, 0.10, 26.70),
}

R2_NOTE = (
    "R² here is 1 − MSE / variance, which is negative for a model that does worse than the mean. "
    "The source's R² looks like r², the square of Pearson's correlation, which ignores bias and "
    "scale: it gives naive Bayes +0.10 at an RMSE of 8.66 Å, though the mean baseline's RMSE "
    "is only 6.1 Å on this table. So compare the published R² with the column r²."
)

PUBLISHED_RESULTS_NOTE = (
    "The published figures are Tables 15 and 17 of Kumar & Rana (2016). They average five runs, "
    "each within one edition of CASP. The public table is shuffled and names no edition, so those "
    "runs can't be repeated, and one model must cover all five editions' proteins at once. The "
    "difference is in the data and not in the learners: on the pooled rows, R's random forest has "
    "an RMSE of 3.58 Å, not 2.31."
)
