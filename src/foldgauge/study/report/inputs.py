"""The report's sections on the models' inputs: the features and the rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from foldgauge.pipeline.page import Page
from foldgauge.records import Record
from foldgauge.study.report import figures, tables
from foldgauge.study.report.error_metrics import choose_format
from foldgauge.study.report.glossary import OBJECTIVES, OPTIMIZERS
from foldgauge.study.report.results import StudyResults
from foldgauge.tables import casp

_KEEP_LABELS = {
    "all": "every feature",
    "nonzero": "its own subset",
    "auto": "all, unless fewer are better",
}


def add_features(
    page: Page, results: StudyResults, add_plot: Callable[[Figure, str, str], None]
) -> None:
    """Add the feature weights, the comparison of objectives and the permutation importances."""
    page.add_heading("Features")
    if results.source == "casp":
        page.add_table(pd.DataFrame(casp.FEATURES.items(), columns=["Feature", "Meaning"]))
    for record in results.filter_records("weighting"):
        if "weights" not in record.details:
            page.add_text(f"For {record.params['task']}, the models get every feature, unweighted.")
            continue
        page.add_subheading(f"Weights for {record.params['task']}")
        page.add_text(_summarize_weighting(record))
        caption = (
            "The weights, the error against the features kept, and the search. Extra trees are a "
            "quick forest whose splits are drawn at random."
        )
        add_plot(
            figures.plot_weighting(record, _get_ablation_label(results, record.params["task"])),
            record.name,
            caption,
        )
    for record in results.filter_records("selection"):
        _add_objectives(page, record, _get_ablation_label(results, results.study.get_tasks()[0]))
    if models := [record for record in results.models if "importance" in record.details]:
        page.add_subheading("Permutation importance")
        add_plot(
            figures.plot_importances(
                models,
                [
                    results.get_error_label(r.params["task"], r.details.get("importance_metric"))
                    for r in models
                ],
            ),
            "importance",
            "On up to 2,000 test rows. Shuffling one of several correlated features creates "
            "impossible rows, which overstates its importance.",
        )


def _get_ablation_label(results: StudyResults, task: str) -> str:
    return "√Brier score" if results.classes else results.get_error_label(task)


def _summarize_weighting(record: Record) -> str:
    weights = record.details["weights"]
    metrics = record.metrics
    settings = record.params["weighting"]
    ablation = record.curves["ablation"]
    nonzero = sum(weight > 0 for weight in weights.values())
    text = (
        f"The weights minimise {OBJECTIVES[settings['objective']]}. The search, by "
        f"{OPTIMIZERS[settings['method']]}, reached {metrics['objective']:,.4f}"
    )
    if "optimum" in metrics:
        text += f"; linear programming proves the optimum to be {metrics['optimum']:,.4f}"
    text += f". It gives weight to {nonzero} of the {len(weights)} features."
    errors = dict(zip(ablation.steps, ablation.values, strict=True))
    if nonzero in errors and nonzero < len(weights):
        spec = choose_format(errors[len(weights)])
        text += (
            f" The extra-trees error is {errors[nonzero]:{spec}} with that many, and "
            f"{errors[len(weights)]:{spec}} with all."
        )
    if len(selected := record.details["kept"]) < len(weights):
        return f"{text} The models get {', '.join(selected)}."
    reason = ": no subset was significantly better" if settings["keep"] == "auto" else ""
    return f"{text} The models get every feature{reason}."


def _add_objectives(page: Page, record: Record, label: str) -> None:
    page.add_subheading("Feature selection methods")
    table = pd.DataFrame(record.details["results"])
    page.add_text(
        " ".join(
            f"{name} minimises {OBJECTIVES[name]}." for name in table["objective"].unique()[1:]
        )
        + " Each selection is made on the training rows, and scored by the test error of extra "
        "trees that get only those features."
    )
    for noise, rows in table.groupby("noise"):
        if noise:
            page.add_text(
                f"With {noise} columns of Gaussian noise added, which no other model sees:"
            )
        columns = {
            "Objective": rows["objective"],
            "Keeping": rows["keep"].map(_KEEP_LABELS),
            label: rows["error"],
            "Noise columns kept": rows["noise_kept"] if noise else None,
            "Features kept": rows["features"].map(", ".join),
        }
        page.add_table(
            pd.DataFrame(columns).dropna(axis="columns"),
            {label: choose_format(table["error"].median())},
        )


def add_data(page: Page, results: StudyResults) -> None:
    """Add the schema, the row counts, and the missing values and categories."""
    details = results.data.details
    page.add_heading("Data")
    page.add_definitions(dict(line.split(": ", 1) for line in results.schema.format_lines()))
    if reason := results.schema.skip_reason:
        page.add_text(f"The other task is skipped, because {reason}.")
    page.add_text("To override this schema, set data.target_type, data.features or data.group.")
    page.add_table(tables.count_rows(results.data), {"Count": ","})
    if results.from_structures:
        n_targets = len(np.unique(np.asarray(results.dataset.targets)))
        n_groups = len(np.unique(results.dataset.groups))
        page.add_text(
            f"The rows are decoys of {n_targets:,} targets in {n_groups:,} groups. Their features "
            "are those of foldgauge describe."
        )
    if results.classes:
        counts = np.bincount(results.dataset.y.astype(int))
        page.add_table(pd.DataFrame({"Class": results.classes, "Rows": counts}), {"Rows": ","})
    missing_counts, categories = details.get("gaps", {}), details.get("categories", {})
    if rows := [
        (name, missing_counts.get(name, 0), categories.get(name))
        for name in details["features"]
        if name in missing_counts or name in categories
    ]:
        page.add_text(
            "Each stored model imputes a missing value with the training median and adds a "
            "missing indicator. It one-hot encodes a categorical column, or target-encodes one "
            "with many values."
        )
        table = pd.DataFrame(rows, columns=["Column", "Missing values", "Categories"])
        page.add_table(table, {"Missing values": ",", "Categories": ",.0f"})
    if results.source == "casp":
        page.add_text(
            "Rana, P. (2013), Physicochemical Properties of Protein Tertiary Structure, "
            "UCI Machine Learning Repository, doi:10.24432/C5QW3H, CC BY 4.0."
        )
