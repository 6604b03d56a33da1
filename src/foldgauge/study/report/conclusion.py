"""The report's conclusion: the best model, its margin, the effect of weighting, and the scope."""

from foldgauge.evaluation.comparisons import SIGNIFICANCE_LEVEL
from foldgauge.pipeline.page import Page
from foldgauge.records import Record
from foldgauge.study.params import WINDOW_SUFFIX
from foldgauge.study.report import feature_sets
from foldgauge.study.report.error_metrics import ERROR_NAMES, ErrorMetric, choose_format, get_error
from foldgauge.study.report.results import StudyResults


def add_section(page: Page, results: StudyResults) -> None:
    """Add the conclusion for each task."""
    page.add_heading("Conclusion")
    for task in results.by_task:
        page.add_text(f"{_describe_best(results, task)} {_describe_margin(results, task)}".strip())
    for paragraph in feature_sets.describe_results(results):
        page.add_text(paragraph)
    page.add_notice(_describe_scope(results))


def _describe_best(results: StudyResults, task: str) -> str:
    record, metric = results.select_best(task), results.list_compared_metrics(task)[0]
    model_type = "regressor" if task == "regression" else "classifier"
    describe_scores = _describe_nominal_scores if results.classes else _describe_numeric_scores
    text = (
        f"The best {model_type} on the validation rows is {record.params['model']}. On the test "
        f"rows {describe_scores(results, record)}."
    )
    if not results.beats_baseline(record, metric):
        text += " It is not significantly better than a constant prediction."
    if not results.folds:
        return text
    error = _format_error(results, task, metric, get_error(record.metrics, metric, "cv_"))
    return f"{text} Over the folds, its mean {ERROR_NAMES[metric]} is {error}."


def _describe_error(
    results: StudyResults, record: Record, metric: ErrorMetric, baseline_name: str
) -> str:
    task = record.params["task"]
    error, low, high = results.get_error_interval(record, metric)
    spec, baseline = (
        results.get_error_format(task, metric),
        results.compute_baseline_error(task, metric),
    )
    return (
        f"its {ERROR_NAMES[metric]} is {_format_error(results, task, metric, error)} (95% interval "
        f"{low:{spec}} to {high:{spec}}), against {baseline:{spec}} for {baseline_name}"
    )


def _describe_numeric_scores(results: StudyResults, record: Record) -> str:
    text = (
        f"{_describe_error(results, record, 'rmse', 'the mean baseline')}, and "
        f"{record.metrics['accuracy']:.1f}% of its predictions are {results.describe_tolerance()}"
    )
    if (in_window := record.metrics.get("class_window_accuracy")) is None or not results.has_decoys:
        return text
    window = int(record.params["evaluation"]["tolerance"])
    return f"{text} ({in_window:.1f}% within ±{window} classes, the published measure)"


def _describe_nominal_scores(results: StudyResults, record: Record) -> str:
    task, metrics = record.params["task"], record.metrics | results.intervals[record.name]
    text = (
        "its accuracy is {accuracy:.1f}% (95% interval {accuracy_low:.1f} to "
        "{accuracy_high:.1f}), against {:.1f}% for the majority-class baseline"
    ).format(100 - results.compute_baseline_error(task, "wrong"), **metrics)
    if "log_loss" in results.list_compared_metrics(task):
        text += f"; {_describe_error(results, record, 'log_loss', 'the class frequencies')}"
    return f"{text}; its AUC is {metrics['auc']:.3f}" if "auc" in metrics else text


def _describe_margin(results: StudyResults, task: str) -> str:
    name, metric = results.select_best(task).params["model"], results.list_compared_metrics(task)[0]
    pairs = results.get_differences_from_best(task, metric)
    same_fit = pairs["model"].str.removesuffix(WINDOW_SUFFIX) == name.removesuffix(WINDOW_SUFFIX)
    if (pairs := pairs[~same_fit]).empty:
        return ""
    runner_up, sample = pairs.iloc[0], "the folds" if results.folds else "the same rows"
    sign = 1 if runner_up["difference"] >= 0 else -1
    low, high = sorted([sign * runner_up["low"], sign * runner_up["high"]])
    spec = choose_format(10 * high)  # two significant digits
    size = f"{abs(runner_up['difference']):{spec}} {results.get_error_unit(task, metric)}".strip()
    text = (
        f"On {sample} the {ERROR_NAMES[metric]} of the closest other model, {runner_up['model']}, "
        f"is {size} {'higher' if sign > 0 else 'lower'} ({low:{spec}} to {high:{spec}})."
    )
    if ties := pairs["model"][pairs["p_value"] >= SIGNIFICANCE_LEVEL].tolist():
        return f"{text} {name} does not differ significantly from {', '.join(ties)}."
    cause = "chance" if results.folds or results.refits else "the choice of test rows"
    return f"{text} That is more than {cause} explains."


def _describe_scope(results: StudyResults) -> str:
    task = next(iter(results.by_task))
    text = f"These results apply to {results.describe_protocol(results.protocol)}."
    text += _describe_inputs(results, results.select_best(task))
    text += _describe_cluster_error(results, results.select_best(task), task)
    if results.folds:
        n_splits = results.study.params.evaluation.n_splits
        return f"{text} Models are compared over {n_splits} folds, with a fresh fit in each."
    seeds = ", and those of differences also the seed variance" if results.refits else ""
    return (
        f"{text} The intervals cover the choice of test rows{seeds}. To cover the choice of "
        "training rows too, set evaluation.folds."
    )


def _describe_inputs(results: StudyResults, record: Record) -> str:
    count, total = len(record.params["features"]), len(results.dataset.features)
    features = "every feature" if count == total else f"{count} of the {total} features"
    scaling = "weighted" if record.params.get("weights") else "unweighted"
    return f" {record.params['model']} gets {features}, {scaling}."


def _describe_cluster_error(results: StudyResults, record: Record, task: str) -> str:
    draws = record.details.get("compared", {}).get("protocols", {}).get("clusters")
    if not draws or results.protocol == "clusters" or results.schema.group:
        return ""
    metric = results.list_compared_metrics(task)[0]
    error = sum(get_error(draw, metric) for draw in draws) / len(draws)
    meaning = ", which approximates new proteins" if results.has_decoys else ""
    return (
        f" With whole clusters of rows held out{meaning}, the {ERROR_NAMES[metric]} of "
        f"{record.params['model']} is {_format_error(results, task, metric, error)}."
    )


def _format_error(results: StudyResults, task: str, metric: ErrorMetric, error: float) -> str:
    number = format(error, results.get_error_format(task, metric))
    if metric == "wrong":
        return f"{number}%"
    return f"{number} {results.get_error_unit(task, metric)}".strip()
