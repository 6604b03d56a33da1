import numpy as np
import pandas as pd
import pytest

from foldgauge import predict
from foldgauge.errors import InputError
from foldgauge.evaluation.metrics import METRICS
from foldgauge.study import report
from foldgauge.study.layout import Study
from foldgauge.study.report.tables import join_published_results
from foldgauge.study.stages import train
from foldgauge.tables.dataset import Dataset, Split
from foldgauge.tables.synthetic import generate_synthetic_table

LINEAR = {"estimator": "sklearn.linear_model.LinearRegression"}


def read_leaderboard(directory):
    return pd.read_csv(directory / "reports/leaderboard.csv", index_col=["task", "model"])


def test_stored_models_reproduce_leaderboard(study):
    board, layout = read_leaderboard(study), Study()
    assert board.index.get_level_values("task").value_counts().tolist() == [13, 7]
    test = pd.read_csv(layout.raw_table).iloc[Split.load(layout.get_split_path()).test]
    for (task, model), row in board.iterrows():
        predictions = predict(test, f"{task}.{model}")
        errors = predictions["predicted_rmsd"] - test["RMSD"]
        assert 100 * np.mean(errors.abs() <= 2) == pytest.approx(row["accuracy"], rel=1e-4)
        if task == "classification":
            errors = predictions["predicted_class"] - np.floor(test["RMSD"])
            within = 100 * np.mean(errors.abs() <= 2)
            assert within == pytest.approx(row["class_window_accuracy"], rel=1e-4)
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(row["rmse"], rel=1e-4)
        assert row["rmse_low"] < row["rmse"] < row["rmse_high"]


def test_report_labels_synthetic_data(study):
    assert set(read_leaderboard(study)["data"]) == {"synthetic"}
    page = (study / "reports/index.html").read_text()
    assert "come from synthetic data" in page
    assert "Published" not in page


def test_train_ignores_test_rows_for_model_and_validation_score(study):
    layout, new = Study(), generate_synthetic_table(50, seed=9)
    before = predict(new, "svm"), read_leaderboard(study).loc["regression", "svm"]
    dataset, split = Dataset.load(layout.dataset), Split.load(layout.get_split_path())
    dataset.X[split.test] *= 3
    dataset.y[split.test] += 5
    dataset.save(layout.dataset)
    train.main("regression", "svm")
    metrics = next(r for r in layout.read_records() if r.name == "regression.svm").metrics
    pd.testing.assert_frame_equal(predict(new, "svm"), before[0])
    assert metrics["validation_rmse"] == pytest.approx(before[1]["validation_rmse"], rel=1e-5)
    assert metrics["rmse"] > before[1]["rmse"] + 1


def test_study_accepts_special_characters_in_column_names(study, edit_params, run_study):
    table = generate_synthetic_table(200, seed=1)
    table = table.rename(columns={"RMSD": "error", "F1": "y", "F2": "a:b", "F3": "<b>$\\x$"})
    table = table.assign(protein=np.arange(200) % 20, constant=-1.0, note="text")
    table.to_csv("mine.csv", sep=";", decimal=",")
    svm = {"estimator": "foldgauge.models.svm.SupportVectorRegressor", "params": {"max_rows": 99}}
    bagged = {"estimator": "sklearn.ensemble.BaggingRegressor", "params": {"estimator": LINEAR}}
    changes = {
        "data": {"source": "mine.csv", "target": "ERROR", "group": "protein"},
        "weighting": {"keep": 10, "scale": True, "objective": "neighbors", "max_evaluations": 200},
        "models": {
            "regression": {"cubist": {"estimator": "cubist.Cubist"}, "bagged": bagged, "svm": svm}
        },
    }
    edit_params(study, changes)
    run_study(study)
    board = read_leaderboard(study).loc["regression"]
    assert sorted(board.index) == ["bagged", "cubist", "svm"]
    assert board.loc[["bagged", "cubist"], "r2"].min() > 0.3
    assert board["approximation"].dropna().to_dict() == {"svm": "fitted on a random 99 of 140 rows"}
    page = (study / "reports/index.html").read_text()
    assert "&lt;b&gt;" in page
    assert "values of protein that the model has never seen" in page


def test_study_trains_only_classifiers_for_binary_target(study, edit_params, run_study):
    table = generate_synthetic_table(800, seed=0)
    table.assign(RMSD=1 * (table["RMSD"] < 4)).rename(columns={"RMSD": "Near native"}).to_csv(
        "t.csv"
    )
    small = Study().params.models.both["neighbors"].model_dump() | {"importance": False}
    changes = {
        "data": {"source": "t.csv", "target": "Near native"},
        "weighting": {"keep": 9, "max_evaluations": 200},
        "models": {
            "regression": {"constant": {"estimator": "sklearn.dummy.DummyRegressor"}},
            "classification": {"bayes": {"estimator": "sklearn.naive_bayes.GaussianNB"}},
            "both": {"neighbors": small},
        },
    }
    edit_params(study, changes)
    run_study(study)
    board = read_leaderboard(study)
    assert board.index.unique("task").tolist() == ["classification"]
    assert "skipped, because" in (study / "data/models/regression/constant/skipped.txt").read_text()
    assert board.loc[("classification", "neighbors"), "accuracy"] > 90
    assert board[["auc", "log_loss"]].notna().all(axis=None)
    assert board.loc[("classification", "neighbors"), "auc"] > 0.95
    assert Study().find_best_row().name == "classification.neighbors"
    predictions = predict(table.drop(columns="RMSD"))
    assert set(predictions["predicted_near_native"].astype(int)) == {0, 1}
    assert predictions["probability_1"].mean() == pytest.approx(
        np.mean(table["RMSD"] < 4), abs=0.03
    )


def test_new_metrics_entry_reaches_record_and_report(study, monkeypatch):
    monkeypatch.setitem(METRICS, "worst", lambda data: np.abs(data.errors).max())
    train.main("regression", "linear")
    report.main()
    row = read_leaderboard(study).loc["regression", "linear"]
    assert row["worst"] > row["rmse"]
    assert f"{row['worst']:.2f}"[:-1] in (study / "reports/index.html").read_text()
    assert (
        "worst" in next(r for r in Study().read_records() if r.name == "regression.linear").metrics
    )


def test_join_published_results_uses_squared_pearson(study):
    board = pd.read_csv(study / "reports/leaderboard.csv")
    table = join_published_results(board).set_index(["Task", "Model"])
    assert table.loc[("regression", "random_forest"), "Published RMSE"] == 2.31
    r2 = board.set_index(["task", "model"]).loc[table.index, "r2"].to_numpy()
    assert (table["r²"] >= r2 - 1e-5).all()  # r² ignores bias and scale


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        ("svm", {"params": {"c": 1}}, "unknown key params.c; choose from C, epsilon"),
        ("svm", {"params": {"C": -1}}, "'C' parameter .* Got -1"),
        ("xgboost", {"params": {"max_dept": 3}}, "unknown key params.max_dept"),
        ("xgboost", {"params": {"max_depth": -3}}, "max_depth"),
        ("decision_tree", {"params": {"max_depth": "deep"}}, "'max_depth' parameter"),
        ("linear", {"estimator": "sklearn.nothing.Here"}, "can't be imported"),
        ("linear", {"estimator": "sklearn.naive_bayes.GaussianNB"}, "for the other task"),
    ],
)
def test_train_reports_invalid_model_entry_in_one_line(study, edit_params, model, change, message):
    edit_params(study, {f"models.regression.{model}.{key}": value for key, value in change.items()})
    with pytest.raises(InputError, match=rf"^models\.regression\.{model}: .*{message}.*$"):
        train.main("regression", model)


def test_report_starts_with_conclusion_and_writes_svg_figures(study):
    page = (study / "reports/index.html").read_text()
    assert page.index(">Conclusion</h2>") == page.index("</h2>") - len(">Conclusion")
    assert f"on the validation rows is {Study().find_best_row().model}." in page
    figures = list((study / "reports/figures").glob("*.png"))
    assert len(figures) > 19
    assert all(figure.with_suffix(".svg").exists() for figure in figures)
    assert "True RMSD, Å" in (study / "reports/figures/regression.svg").read_text()
    board, pairs = read_leaderboard(study)["rmse"], pd.read_csv(study / "reports/comparisons.csv")
    assert len(pairs) == 18
    for pair in pairs.itertuples():
        expected = board[pair.task, pair.model] - board[pair.task, pair.other]
        assert pair.difference == pytest.approx(expected, abs=1e-4)
