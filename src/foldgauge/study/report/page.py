"""Writes reports/index.html and its figures, section by section."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from foldgauge.evaluation.selection import is_higher_better
from foldgauge.pipeline.page import Page
from foldgauge.records import Record
from foldgauge.study.report import (
    conclusion,
    feature_sets,
    figures,
    glossary,
    inputs,
    scorer,
    significance,
    tables,
)
from foldgauge.study.report.glossary import format_params, get_heading
from foldgauge.study.report.results import StudyResults
from foldgauge.study.report.tables import PUBLISHED_RESULTS_NOTE, R2_NOTE

_NOMINAL_METRICS = ("log_loss", "auc", "accuracy", "balanced_accuracy")
_NUMERIC_METRICS = ("rmse", "r2", "accuracy", "class_window_accuracy")
_ROW_TITLES = {"regression": "Regressor", "classification": "Classifier"}
_TARGET_UNIT_METRICS = ("rmse", "mae", "width_90", "crps", "top1_loss")


def write_page(results: StudyResults) -> None:
    """Write reports/index.html and its figures."""
    report = _PageBuilder(results)
    for record in results.models:
        report.save_plot(
            figures.plot_predictions([record], results.unit, results.classes), record.name
        )
    report.add_main_figure()
    conclusion.add_section(report.page, results)
    report.add_leaderboards()
    significance.add_section(report.page, results, report.add_plot)
    feature_sets.add_section(report.page, results, report.add_plot)
    scorer.add_section(report.page, results)
    report.add_protocols()
    report.add_binary_metrics()
    report.add_tuning()
    report.add_errors()
    report.add_intervals()
    inputs.add_features(report.page, results, report.add_plot)
    inputs.add_data(report.page, results)
    glossary.add_section(report.page, results)
    report.page.write(results.study.reports / "index.html")


class _PageBuilder:
    def __init__(self, results: StudyResults) -> None:
        self.results, self.models, source = results, results.models, results.source
        subject = "the UCI table of CASP5–9 decoys" if source == "casp" else source
        self.page = Page(
            "How far is a decoy from the native structure?"
            if results.has_decoys
            else f"How well can {results.target} be predicted?",
            f"Data: {subject}. Target: {results.target} ({results.schema.target_type}). "
            f"Split: {results.protocol}, with "
            + "{rows_training:,.0f} training and {rows_test:,.0f} test rows.".format(
                **results.data.metrics
            ),
        )
        if source == "synthetic":
            self.page.add_notice("These results come from synthetic data, not from proteins.")

    def save_plot(self, figure: Figure, name: str) -> Path:
        """Save the figure under reports/figures, and return the PNG's path."""
        if self.results.source == "synthetic":
            figure.suptitle("Synthetic data", color="firebrick")
        return figures.save_png_and_svg(figure, self.results.study.reports / f"figures/{name}.png")

    def add_plot(self, figure: Figure, name: str, caption: str) -> None:
        self.page.add_figure(self.save_plot(figure, name), caption)

    def add_main_figure(self) -> None:
        results = self.results
        default = results.study.find_best_row()
        task = default.task if default else next(iter(results.by_task))
        metric, best = results.list_compared_metrics(task)[0], results.select_best(task)
        models = results.list_scored_models(task, metric)
        figure = figures.plot_ranking(
            {r.params["model"]: results.get_error_interval(r, metric) for r in models},
            best.params["model"],
            results.compute_baseline_error(task, metric),
            results.get_error_label(task, metric),
            results.get_error_format(task, metric),
        )
        caption = (
            f"Test errors of the {'regressors' if task == 'regression' else 'classifiers'}, with "
            "95% intervals. Orange is the best on the validation rows, and the dashed line is a "
            "constant prediction."
        )
        if omitted := [r.params["model"] for r in results.by_task[task] if r not in models]:
            caption += f" Not shown, for lack of probabilities: {', '.join(omitted)}."
        self.page.set_main_figure(self.save_plot(figure, "ranking"), caption)

    def add_leaderboards(self) -> None:
        page, results = self.page, self.results
        page.add_heading("Leaderboards")
        page.add_text(
            "On the test rows, by ascending error. Accuracy is the percentage of predictions that "
            f"are {results.describe_tolerance()}, and brackets hold 95% intervals. The last "
            "section defines every method and column. Fit and prediction times are in "
            "data/timings.csv and in MLflow."
        )
        if requested := self.models[0].details.get("tolerance_asked"):
            tolerance = self.models[0].params["evaluation"]["tolerance"]
            page.add_notice(
                f"A tolerance of ±{requested:g} does not suit the range of {results.target}, so "
                f"accuracy uses ±{tolerance:,g}. Set evaluation.tolerance to change it."
            )
        names = [*(_NOMINAL_METRICS if results.classes else _NUMERIC_METRICS)]
        for task, board in results.board.groupby("task", sort=False):
            page.add_subheading(task.capitalize())
            self.add_metric_table(board, [*names, f"validation_{results.selection_metric}"])
        if default := results.study.find_best_row():
            page.add_text(
                f"foldgauge predict uses {default.model} by default, and MLflow registers it. It "
                f"has the best validation {results.selection_metric}; see "
                "evaluation.selection_metric."
            )
        if folds := self.models[0].details.get("validation_folds"):
            page.add_text(
                f"There are few validation rows, so validation scores are means over {folds} "
                "folds of the training rows."
            )
        for record in self.select_entry_records("validation_changes"):
            page.add_text(
                f"To save time, the fit of {record.params['model']} that is scored on the "
                f"validation rows has {format_params(record.details['validation_changes'])}."
            )
        self.add_published_results()
        page.add_subheading("Additional metrics")
        additional = [n for n in tables.list_additional_metrics(results.board) if n not in names]
        for _, board in results.board.groupby("task", sort=False):
            self.add_metric_table(board.drop(columns="approximation"), additional)

    def add_published_results(self) -> None:
        published = tables.join_published_results(self.results.board)
        if self.results.source != "casp" or not self.results.has_decoys or published.empty:
            return
        self.page.add_subheading("Comparison with the published results")
        for task, rows in published.groupby("Task", sort=False):
            metric = "accuracy" if task == "regression" else "class_window_accuracy"
            table = rows.drop(columns="Task").rename(
                columns={
                    "Model": _ROW_TITLES[task],
                    "Accuracy, %": get_heading(metric, self.results),
                }
            )
            specs = {name: ".1f" if name.endswith("%") else ".2f" for name in table.columns[1:]}
            self.page.add_table(table, specs)
        self.page.add_text(PUBLISHED_RESULTS_NOTE)
        self.page.add_text(R2_NOTE)

    def add_metric_table(self, rows: pd.DataFrame, metrics: Iterable[str]) -> None:
        """Add a table of one task's `rows`, with the unit and precision that suit each metric."""
        results, task, columns = self.results, rows["task"].iloc[0], {}
        for column in metrics:
            name = column.removeprefix("validation_")
            heading = get_heading(name, results)
            spec = "z.1f" if heading.endswith("%") else "z,.3f"
            if name in _TARGET_UNIT_METRICS and not results.classes:
                unit = results.get_error_unit("regression" if name == "top1_loss" else task)
                heading, spec = f"{heading}, {unit}", results.get_error_format(task)
            columns[column] = (heading if name == column else f"Validation: {heading}", spec)
        table = tables.format_leaderboard(rows, columns)
        self.page.add_table(table.rename(columns={"Model": _ROW_TITLES[task]}))

    def select_entry_records(self, detail: str) -> list[Record]:
        """Return the records that have `detail`, one for each entry of `models`."""
        rows = reversed(self.results.study.list_rows())
        first_rows = {(row.group, row.entry): row.name for row in rows}
        return [r for r in self.models if r.name in first_rows.values() and r.details.get(detail)]

    def add_protocols(self) -> None:
        page, results = self.page, self.results
        if results.protocols.empty:
            return
        if results.has_decoys:
            page.add_heading("Known proteins and new ones")
            text = "Decoys of one protein lie close together, so a model can score well by "
            text += "recognising the protein."
        else:
            page.add_heading("Other splits")
            text = "A model scores better on test rows that resemble its training rows."
        page.add_text(f"{text} Quote the result of the split that matches your use.")
        metrics = ("rmse", "log_loss", "auc", "accuracy", "coverage_90", "width_90")
        for protocol, rows in results.protocols.groupby("protocol", sort=False):
            draws = rows["draws"].max()
            page.add_subheading(protocol + (f", the mean of {draws} draws" if draws > 1 else ""))
            page.add_text(f"Applies to {results.describe_protocol(protocol)}.")
            for task in results.by_task:
                if len(task_rows := rows[rows["task"] == task]):
                    self.add_metric_table(task_rows, metrics)
        changes = [
            f" To save time, {record.params['model']} is refitted with {format_params(overrides)}."
            for record in self.select_entry_records("compared")
            if (overrides := record.details["compared"]["changes"])
        ]
        page.add_text("These fits use every feature, and are not tuned." + "".join(changes))

    def add_binary_metrics(self) -> None:
        if not (models := [record for record in self.models if "near" in record.details]):
            return
        page, results, details = self.page, self.results, models[0].details
        if results.classes:
            positive_class = results.classes[not details["lower_is_better"]]
            page.add_heading("Binary classification")
        else:
            side = "below" if details["lower_is_better"] else "of at least"
            threshold = results.study.params.evaluation.threshold
            positive_class = f"{results.target} {side} {threshold:g} {results.unit}".strip()
            page.add_heading(
                "Near-native classification"
                if results.has_decoys
                else "Classification by threshold"
            )
        page.add_text(
            f"Positive class: {positive_class} ({details['near']['share']:.1%} of test rows). A "
            "model without probabilities ranks the rows by its prediction, and is calibrated by "
            "Platt scaling on the validation rows."
        )
        for task, task_models in results.by_task.items():
            rows = results.board[results.board["task"] == task].drop(columns="approximation")
            self.add_metric_table(
                rows.sort_values("auc", ascending=False), ["auc", "average_precision", "brier"]
            )
            self.add_plot(
                figures.plot_binary_curves(task_models),
                f"near_native.{task}",
                f"{task.capitalize()}. Recall (the true positive rate) is the fraction of "
                "positives that are detected; the false positive rate, the fraction of negatives "
                "that are predicted positive; precision, the fraction of predicted positives that "
                "are correct. Grey is chance or, in the last panel, perfect calibration by decile.",
            )

    def add_tuning(self) -> None:
        if not (models := self.select_entry_records("search")):
            return
        self.page.add_heading("Tuning")
        self.page.add_text(
            "Optuna's tree-structured Parzen estimator proposed each trial, which was scored on "
            "the validation rows. Trial 0 has the untuned values. The best trial's score is "
            "optimistic, so the leaderboard's validation score comes from a nested search."
        )
        for record in models:
            trials = [
                t for t in self.results.filter_records("trial") if t.details["parent"] == record.key
            ]
            search = record.details["search"]
            metric = search.get("metric", self.results.selection_metric)
            scores = [trial.metrics.get(f"validation_{metric}", np.nan) for trial in trials]
            best_scores = (np.fmax if is_higher_better(metric) else np.fmin).accumulate(scores)
            label = get_heading(metric, self.results)
            failure_count = sum(bool(trial.details["failure"]) for trial in trials)
            self.page.add_subheading(record.name)
            self.page.add_text(
                f"Of {len(trials)} trials, {failure_count} failed. The validation score "
                f"({label}) went from {scores[0]:z.4g} to {best_scores[-1]:z.4g}. "
                f"Best values: {format_params(search['chosen']) or 'the untuned ones'}."
            )
            if any(search["in_folds"]):
                self.page.add_text("Each fold ran its own search. A dash is the untuned value.")
                best_params = pd.DataFrame(search["in_folds"], dtype=object)
                self.page.add_table(
                    best_params.set_axis(best_params.index + 1).reset_index(names="Fold")
                )
            figure = figures.plot_trials(scores, best_scores, record.name, label)
            self.add_plot(figure, f"tuning.{record.name}", "Validation score by trial.")

    def add_errors(self) -> None:
        results = self.results
        self.page.add_heading("Errors")
        captions = {
            "regression": "Predicted against true values on the test rows.",
            "classification": "Confusion matrices on the test rows.",
        }
        for task, models in results.by_task.items():
            figure = figures.plot_predictions(models, results.unit, results.classes)
            self.add_plot(figure, task, f"{captions[task]} Darker is more rows, on a log scale.")
        if not results.classes:
            figure = figures.plot_tolerance_curves(results.by_task, results.unit)
            caption = "Accuracy against tolerance. The grey line is the leaderboard's."
            self.add_plot(figure, "tolerance", caption)

    def add_intervals(self) -> None:
        if not (models := [record for record in self.models if "reliability" in record.details]):
            return
        self.page.add_heading("Intervals")
        for record in models:
            self.page.add_text(
                "The 90% intervals of {0} cover {coverage_90:.1f}% of the test rows, "
                "at a mean width of {width_90:.3g} {1}. The CRPS is {crps:.3g} {1}.".format(
                    record.params["model"],
                    self.results.get_error_unit("regression"),
                    **record.metrics,
                )
            )
        caption = "Reliability. Points on the diagonal mean calibrated intervals."
        self.add_plot(figures.plot_reliability(models), "reliability", caption)
