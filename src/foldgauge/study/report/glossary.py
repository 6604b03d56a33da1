"""Definitions of the report's methods, metrics and columns."""

from foldgauge.pipeline.page import Page
from foldgauge.records import Record
from foldgauge.study.report.results import StudyResults

_ESTIMATORS = {
    "DecisionTreeRegressor": "A regression tree (CART), which predicts the mean of a leaf.",
    "PrunedTreeClassifier": "One tree, split by entropy and pruned as in C4.5.",
    "ForestRegressor": "A random forest: the mean of trees grown on resampled rows.",
    "ForestClassifier": "A random forest: the vote of trees grown on resampled rows.",
    "SupportVectorRegressor": "Support vector regression with a Gaussian kernel.",
    "SupportVectorClassifier": "Support vector machines with a Gaussian kernel, voting in pairs.",
    "LinearRegression": "Least squares.",
    "LogisticRegression": "Multinomial logistic regression.",
    "MLPRegressor": "A multilayer perceptron.",
    "M5PRegressor": "An M5′ model tree, with a smoothed linear model in each leaf.",
    "Cubist": "Quinlan's Cubist: rules, each with a linear model.",
    "FoBaRegressor": "Ridge regression on features chosen by greedy forward and backward steps.",
    "XGBRegressor": "Gradient-boosted trees.",
    "XGBClassifier": "Gradient-boosted trees.",
    "KNeighborsRegressor": "The mean of the nearest rows, by default five.",
    "KNeighborsClassifier": "The vote of the nearest rows, by default five.",
    "GaussianNB": "Naive Bayes, with independent Gaussian features in each class.",
    "DecoyRegressor": "Attention networks that predict a distribution from the nearest rows.",
}
_POINTS = {
    "window": "It predicts the value most likely to be within the tolerance, not the mean.",
    "class": "It predicts the class most likely to be within the tolerance.",
}
OPTIMIZERS = {
    "de": "differential evolution (DE)",
    "jde": "jDE, a self-adapting differential evolution",
    "jade": "JADE, an adaptive differential evolution",
    "sade": "self-adaptive differential evolution (SaDE)",
    "obde": "opposition-based differential evolution (OBDE)",
    "grde": "GRDE, the differential evolution of Kumar & Rana",
    "ga": "a genetic algorithm",
    "pso": "a particle swarm",
    "abc": "an artificial bee colony",
    "lshade": "L-SHADE, a differential evolution with a shrinking population",
    "cmaes": "CMA-ES",
    "portfolio": "a portfolio of optimisers",
}
OBJECTIVES = {
    "absolute": "the sum of absolute errors of a weighted sum of the features, all scaled to run "
    "from 0 to 1 (equation 6 of Kumar & Rana, 2016)",
    "neighbors": "the leave-one-out error of predicting each row from its five nearest rows",
    "forest": "the validation error of a small random forest on a subset of the features (a "
    "binary random forest)",
}

# The heading and definition of each column of leaderboard.csv. `add_section` fills the fields.
_METRIC_DEFINITIONS = {
    "rmse": ("RMSE", "The root mean squared error, in {unit}. Lower is better."),
    "r2": ("R²", "1 − mean squared error / variance. 1 is perfect; predicting the mean gives 0."),
    "accuracy": ("Accuracy, %", "Predictions that are {tolerance}."),
    "class_window_accuracy": (
        "Class-window accuracy, %",
        "Rows whose predicted class is within the tolerance of the true class: the measure that "
        "Kumar & Rana (2016) publish for classifiers. ±2 classes span 5 units, not 4, so it "
        "exceeds the accuracy.",
    ),
    "mae": ("MAE", "The mean absolute error, in {unit}."),
    "pearson": ("Pearson r", "The correlation of predicted with true values, over all rows."),
    "exact_accuracy": ("Exact, %", "Rows predicted in the correct class."),
    "coverage_90": ("90% interval coverage, %", "Rows whose true value is in the 90% interval."),
    "width_90": ("Interval width", "The mean width of the 90% intervals, in {unit}."),
    "crps": (
        "CRPS",
        "The continuous ranked probability score: the MAE generalised to distributions, in {unit}.",
    ),
    "balanced_accuracy": ("Balanced accuracy, %", "The mean recall over the classes."),
    "macro_f1": ("Macro F1", "The harmonic mean of precision and recall, averaged over classes."),
    "log_loss": ("Log loss", "The mean of −ln(probability of the true class). Lower is better."),
    "auc": (
        "AUC",
        "The area under the ROC curve: the probability that a positive row is ranked above a "
        "negative one. Chance gives 0.5. For more than two classes, the one-vs-rest mean.",
    ),
    "average_precision": (
        "Average precision",
        "The area under the precision-recall curve. Chance gives the fraction of positive rows.",
    ),
    "brier": ("Brier score", "The mean squared error of the probability. Lower is better."),
    "target_pearson": (
        "Pearson, per group",
        "The correlation within one {group}'s test rows, averaged over {group}s with at least 3.",
    ),
    "target_spearman": ("Spearman, per group", "The same for ranks."),
    "top1_loss": (
        "Top-1 loss",
        "The true difference between the top-ranked row and the {group}'s best row, in {unit}, "
        "averaged over the same {group}s.",
    ),
}
_TERMS = {
    "Training, validation and test rows": "Models are fitted to the training rows. A subset of "
    "those, the validation rows, is first held out to select features, hyperparameters and the "
    "best model. Test rows affect no selection.",
    "Validation score": "Of a fit to the other training rows, on the validation rows.",
    "Brackets": "95% intervals. On test rows they come from a bootstrap of groups or clusters.",
}


def get_heading(metric: str, results: StudyResults) -> str:
    """Return a metric's column heading."""
    if metric == "accuracy" and not results.classes:
        return f"Accuracy ({results.describe_tolerance()}), %"
    return _METRIC_DEFINITIONS[metric][0] if metric in _METRIC_DEFINITIONS else metric


def add_section(page: Page, results: StudyResults) -> None:
    """Add the definitions of the methods and metrics that the study uses."""
    page.add_heading("Definitions")
    page.add_subheading("Methods")
    for record in sorted(results.models, key=lambda record: record.name):
        page.add_text(
            f"{record.params['model']} ({record.params['task']}): {_describe_method(record)}"
        )
    page.add_subheading("Metrics and columns")
    if results.has_decoys:
        page.add_text(
            "RMSD: the root mean square distance, in ångströms (Å), between the atoms of a decoy, "
            "which is a predicted structure, and those of the native, which is the measured one."
        )
    if not results.is_integer and "classification" in results.by_task:
        page.add_text(
            "Class: the target rounded down. A classifier's RMSE and MAE compare class numbers. "
            "Its accuracy compares the midpoint of the predicted class with the true value."
        )
    fields = {
        "unit": results.get_error_unit("regression"),
        "tolerance": results.describe_tolerance(),
        "group": "protein" if results.has_decoys else "group",
    }
    for name, (heading, meaning) in _METRIC_DEFINITIONS.items():
        if name in results.board and results.board[name].notna().any():
            page.add_text(f"{heading} ({name}): {meaning.format(**fields)}")
    for name in results.study.params.evaluation.metrics:
        if name not in _METRIC_DEFINITIONS:
            origin = (
                "your own function" if "." in name and "sklearn" not in name else "scikit-learn"
            )
            page.add_text(f"{name}: as {origin} defines it.")
    for term, meaning in _TERMS.items():
        page.add_text(f"{term}: {meaning}")


def _describe_method(record: Record) -> str:
    path, point = record.params["estimator"], record.params["point"]
    text = describe_estimator(path, record.params["params"])
    has_point = path.endswith("DecoyRegressor") and point in _POINTS
    return f"{text} {_POINTS[point]}" if has_point else text


def describe_estimator(path: str, params: dict[str, object]) -> str:
    """Describe the estimator at an import `path`, with its parameters."""
    text = _ESTIMATORS.get(path.rpartition(".")[2], f"The estimator {path}.")
    return f"{text} Settings: {format_params(params)}." if params else text


def format_params(values: dict[str, object]) -> str:
    """Format parameters as `name = value` pairs."""
    return ", ".join(f"{name} = {value}" for name, value in values.items())
