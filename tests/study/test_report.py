"""The comparison of feature sets, and the report for each target type."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from foldgauge.pipeline.page import Page
from foldgauge.study import report
from foldgauge.study.layout import Study
from foldgauge.study.report import figures
from foldgauge.study.stages import feature_sets
from foldgauge.tables.dataset import Split
from foldgauge.tables.synthetic import generate_synthetic_table

LINEAR = {"linear": {"estimator": "sklearn.linear_model.LinearRegression", "compare": True}}
LOGISTIC = {"logistic": {"estimator": "sklearn.linear_model.LogisticRegression"}}
CONSTANT = {"constant": {"estimator": "sklearn.dummy.DummyClassifier"}}


@pytest.fixture
def add_feature_sets(monkeypatch):
    """Run the comparison in a finished study, and return the new page."""

    def run_stages():
        monkeypatch.setattr(figures, "save_png_and_svg", lambda *_: Path("params.yaml"))
        feature_sets.main()
        report.main()
        return Path("reports/index.html").read_text()

    return run_stages


def create_table(row_count, **targets):
    X = np.random.default_rng(0).normal(size=(row_count, 4))
    noise = np.random.default_rng(1).normal(size=row_count)
    table = pd.DataFrame(X, columns=list("abcd"))
    return table.assign(**{name: function(table, noise) for name, function in targets.items()})


def assert_generic_wording(page):
    text = re.sub(r'base64,[^"]*', "", page)
    assert not re.findall(r"(?i)decoy|native|protein|Å|\bnan\b|-0\.0+\b", text)


def test_feature_sets_match_independent_fits_and_reach_conclusion(new_study, add_feature_sets):
    table = create_table(400, price=lambda t, noise: 1e5 * (9 + t.a + 2 * abs(t.b) + noise / 9))
    needs_four = {"estimator": "sklearn.cross_decomposition.PLSRegression"}
    page = new_study(
        table,
        data={"source": "table.csv", "target": "price"},
        split={"compare": ["clusters"]},
        weighting={"max_evaluations": 1000, "models": "all", "keep": 4},
        models={"regression": LINEAR | {"pls": needs_four | {"params": {"n_components": 4}}}},
    )
    assert "Feature weighting for" not in page
    page = add_feature_sets()
    rows = pd.read_csv("reports/weighting.csv", index_col=["model", "features"])
    (record,) = (r for r in Study().read_records() if r.kind == "feature_sets")
    weights = np.array([record.metrics[f"weight.{name}"] for name in "abcd"])
    assert weights[:2].min() > 2 * weights[2:].max()

    split, y = Split.load(Study().get_split_path()), table["price"].to_numpy()
    X = table[list("abcd")].to_numpy()
    X = StandardScaler().fit(X[split.training]).transform(X)
    selected = np.array(list(record.details["weights"]["absolute"].values())) > 0
    for name, factors in {"all": 1, "selected": selected, "weighted": weights}.items():
        model = KNeighborsRegressor().fit((X * factors)[split.training], y[split.training])
        expected = root_mean_squared_error(y[split.test], model.predict((X * factors)[split.test]))
        assert rows.loc[("quick_knn", name), "error"] == pytest.approx(expected, rel=1e-4)
    assert rows.loc[("quick_knn", "weighted"), "high"] < 0
    board = pd.read_csv("reports/leaderboard.csv", index_col="model")
    assert rows.loc[("linear", "all"), "error"] == pytest.approx(board.loc["linear", "rmse"])
    assert ("pls could not be fitted with selected" in page) == (not selected.all())
    assert "neighbors objective lowers the RMSE of quick_knn" in page.split(">Leaderboards</h2>")[0]
    assert f"its RMSE is {board.loc['linear', 'rmse']:,.0f}"[:-2] in page
    assert page.index('<figure class="main">') < page.index("<h2")
    assert_generic_wording(page)


def test_objective_none_skips_weighting_and_comparison(new_study, add_feature_sets):
    table = create_table(150, rating=lambda t, noise: (3 + t.a + noise / 2).round().clip(1, 5))
    new_study(
        table,
        data={"source": "table.csv", "target": "rating", "target_type": "ordinal"},
        weighting={"objective": "none"},
        models={"regression": LINEAR, "classification": LOGISTIC | CONSTANT},
    )
    page = add_feature_sets()
    assert pd.read_csv("reports/weighting.csv").empty
    assert "the models get every feature, unweighted" in page
    assert "<dd>rating, ordinal" in page
    assert "Accuracy (correct after rounding), %" in page
    assert "Every model differs significantly" in page
    assert "orange square" not in page
    assert_generic_wording(page)


@pytest.mark.parametrize("quantiles", [[0, 0.92, 1], [0, 0.5, 0.8, 1]])
def test_nominal_report_compares_by_log_loss(new_study, add_feature_sets, quantiles):
    names = ["ok", "bad", "worse"][: len(quantiles) - 1]
    table = create_table(900, state=lambda t, noise: pd.qcut(t.a + noise, quantiles, names))
    svm = {"svm": {"estimator": "sklearn.svm.LinearSVC"}}
    new_study(
        table,
        data={"source": "table.csv", "target": "state"},
        weighting={"max_evaluations": 300},
        models={"classification": CONSTANT | LOGISTIC | svm},
    )
    page = add_feature_sets()
    assert "best classifier on the validation rows is logistic" in page
    assert "not significantly better than a constant" not in page
    assert "for lack of probabilities: svm" in page
    assert set(pd.read_csv("reports/weighting.csv")["metric"]) == {"brier"}
    board = pd.read_csv("reports/leaderboard.csv", index_col="model")
    (pair,) = pd.read_csv("reports/comparisons.csv").query("metric == 'log_loss'").itertuples()
    losses = board["log_loss"]
    assert pair.difference == pytest.approx(losses["constant"] - losses["logistic"], abs=1e-4)
    assert (board["log_loss_low"] < losses)["logistic"]
    if len(names) > 2:
        written = pd.read_csv("reports/predictions.csv")
        columns = [f"classification.logistic.probability_{name}" for name in sorted(names)]
        probabilities = written[columns].div(written[columns].sum(axis=1), axis=0)
        assert log_loss(written["true"], probabilities) == pytest.approx(losses["logistic"], 1e-4)
    assert_generic_wording(page)


def test_report_names_both_accuracies_of_rmsd_classifier(new_study):
    models = {"classification": {"bayes": {"estimator": "sklearn.naive_bayes.GaussianNB"}}}
    page = new_study(generate_synthetic_table(300, seed=0), models=models)
    written = pd.read_csv("reports/predictions.csv")
    classes, y_true = written["classification.bayes"], written["true"]
    in_angstroms = 100 * ((classes + 0.5 - y_true).abs() <= 2).mean()
    in_classes = 100 * ((classes - np.floor(y_true)).abs() <= 2).mean()
    assert in_angstroms < in_classes
    assert (
        f"{in_angstroms:.1f}% of its predictions are within ±2 Å ({in_classes:.1f}% within ±2 "
        "classes, the published measure)"
    ) in page


def test_page_formats_negative_zero_without_sign_and_keeps_text(tmp_path):
    page = Page("Title")
    page.add_table(pd.DataFrame({"name": ["-0.0"], "value": [-1e-5]}), {"value": ".3f"})
    page.write(tmp_path / "page.html")
    assert '<td>-0.0</td><td class="number">0.000</td>' in (tmp_path / "page.html").read_text()
