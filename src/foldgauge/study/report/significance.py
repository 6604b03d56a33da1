"""The report's paired comparisons of each model with the best."""

from collections.abc import Callable

from matplotlib.figure import Figure

from foldgauge.evaluation.comparisons import SIGNIFICANCE_LEVEL
from foldgauge.pipeline.page import Page
from foldgauge.study.params import REFIT_TRAINING_ROWS
from foldgauge.study.report import figures, tables
from foldgauge.study.report.error_metrics import ERROR_NAMES, ErrorMetric
from foldgauge.study.report.results import StudyResults


def add_section(
    page: Page, results: StudyResults, add_plot: Callable[[Figure, str, str], None]
) -> None:
    """Add a table and a figure of the differences, for each task and error."""
    if results.comparisons.empty and not results.folds:
        return
    page.add_heading("Significance of differences")
    page.add_text(_describe_test(results))
    page.add_text(
        "A difference is a model's error minus the best model's. Its p-value is the "
        "probability of so large a difference between equally good models. The p-value and the "
        "95% interval are Bonferroni-corrected. comparisons.csv lists the pairs."
    )
    for task in results.by_task:
        for index, metric in enumerate(results.list_compared_metrics(task)):
            differences = results.get_differences_from_best(task, metric)
            if differences.empty and not results.folds:
                continue
            page.add_subheading(
                f"By {ERROR_NAMES[metric]}" if results.classes else task.capitalize()
            )
            errors = results.get_fold_errors(task, metric) if results.folds else {}
            label = results.get_error_label(task, metric)
            spec = results.get_error_format(task, metric)
            page.add_table(
                tables.format_differences(differences, errors, results.folds, label, spec)
            )
            if not differences.empty:
                figure, caption = _plot_differences(results, task, metric)
                add_plot(figure, f"comparisons.{task}" + (f".{metric}" if index else ""), caption)


def _plot_differences(results: StudyResults, task: str, metric: ErrorMetric) -> tuple[Figure, str]:
    """Return the figure, and a caption that names only the marks that it has."""
    label = results.get_error_label(task, metric)
    pairs = results.comparisons.query("task == @task and metric == @metric")
    if results.folds:
        figure = figures.plot_fold_errors(results.get_fold_errors(task, metric), pairs, label)
        with_ties = "An orange square marks a pair whose corrected p-value is 0.05 or more."
        without_ties = "Every pair differs significantly."
    else:
        differences = results.get_differences_from_best(task, metric)
        best = results.select_best(task).params["model"]
        figure = figures.plot_differences(differences, best, label)
        with_ties = "Models with an orange square do not differ significantly from the best."
        without_ties = "Every model differs significantly from the best."
    return figure, with_ties if (pairs["p_value"] >= SIGNIFICANCE_LEVEL).any() else without_ties


def _describe_test(results: StudyResults) -> str:
    if results.folds:
        repeats = results.study.params.evaluation.repeats
        return (
            f"All rows were split into {results.folds} folds"
            + (f", with {repeats} repeats" if repeats > 1 else "")
            + ", by the split's protocol. Each fold was predicted by models whose features, "
            "hyperparameters and preprocessing came from the other folds. Intervals and "
            "p-values are from the t-test of Nadeau & Bengio, which corrects for overlapping "
            "training sets."
        )
    return (
        "Each model is compared with the best on the same test rows, by a paired bootstrap "
        f"of whole groups or clusters. {_describe_refits(results)} To include the "
        "variance of the training rows, set evaluation.folds."
    )


def _describe_refits(results: StudyResults) -> str:
    if not results.refits:
        return "No model was refitted with other seeds, so this compares fits, not methods."
    is_sampled = len(results.split.training) > REFIT_TRAINING_ROWS
    sample = f" to {REFIT_TRAINING_ROWS:,} of the training rows" if is_sampled else ""
    return (
        f"Each model that takes a seed was also fitted{sample} with {results.refits} other seeds, "
        "and the variance of those errors widens its intervals."
    )
