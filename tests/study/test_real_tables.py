import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldgauge import export, predict
from foldgauge.cli import main
from foldgauge.errors import InputError
from foldgauge.study.layout import Study
from foldgauge.study.stages import track
from foldgauge.tables.synthetic import generate_synthetic_table
from foldgauge.tracking.store import Store

from ..made_up import make_server_table
from ..proteins import save_decoy_sets

LINEAR = {"linear": {"estimator": "sklearn.linear_model.LinearRegression"}}
LOGISTIC = {"logistic": {"estimator": "sklearn.linear_model.LogisticRegression"}}
SERVERS = {"Rosetta": 0, "I-TASSER": 4, "=Zhang": 9}


def predict_with_mlflow(table):
    import mlflow

    track.main()
    store = Store(Path.cwd())
    version = store.open().get_model_version_by_alias(store.model_name, "best")
    return mlflow.pyfunc.load_model(version.source).predict(table)


@pytest.fixture
def table():
    table = make_server_table(SERVERS)
    table["verdict"] = np.where(table["RMSD"] < 7, "good", "bad")
    table["decoy"] = [f"model_{number}" for number in range(300)]
    table.loc[:9, "size"] = table.loc[10:12, "RMSD"] = np.nan
    return table


def test_study_handles_missing_values_and_categories(new_study, table):
    page = new_study(table, weighting={"keep": 2}, models={"regression": LINEAR})
    roles = Study().schema.roles
    assert (roles["verdict"], roles["decoy"]) == ("derived", "unused")
    assert '<td>Dropped: no target</td><td class="number">3</td>' in page
    assert '<td>size</td><td class="number">10</td>' in page

    written = pd.read_csv("reports/predictions.csv")
    rows = table.iloc[written["row"] - 2]
    assert written["true"].tolist() == pytest.approx(rows["RMSD"].tolist(), rel=1e-5)
    for predictions in (predict(rows)["predicted_rmsd"], predict_with_mlflow(rows)):
        assert predictions.tolist() == pytest.approx(
            written["regression.linear"].tolist(), rel=1e-5
        )

    export("model.zip")
    new = b"size;Server\n2,5;i-tasser\nNA;Rosetta\n2,5;Robetta\n2,5;\n"
    predictions = predict(new, Path("model.zip"))
    assert predictions["size"].tolist() == ["2.5", "NA", "2.5", "2.5"]
    assert predictions["predicted_rmsd"][0] == pytest.approx(6.5, abs=0.15)
    assert predictions["predicted_rmsd"][1] == pytest.approx(3, abs=1)
    assert predictions["outside_training"].tolist() == [False, False, True, True]
    with pytest.raises(InputError, match="row 2, column size: 'big' is not a number"):
        predict(b"size,server\nbig,Rosetta\n")


@pytest.mark.parametrize("names", [["near", "far"], ["near", "none", "far"]])
def test_study_skips_regressors_for_named_classes(new_study, names):
    table = generate_synthetic_table(300, seed=0)
    table["Quality"] = pd.qcut(table.pop("RMSD"), len(names), names)
    page = new_study(
        table,
        data={"source": "table.csv", "target": "quality"},
        evaluation={"folds": 2},
        models={"regression": LINEAR, "classification": LOGISTIC},
    )
    (row,) = pd.read_csv("reports/leaderboard.csv").itertuples()
    written = pd.read_csv("reports/predictions.csv")
    test = table.iloc[written["row"] - 2]
    predictions = predict(test)
    assert predictions["predicted_quality"].tolist() == written["classification.logistic"].tolist()
    assert 100 * (
        predictions["predicted_quality"] == written["true"].to_numpy()
    ).mean() == pytest.approx(row.accuracy, rel=1e-5)
    assert predictions[[f"probability_{name}" for name in names]].sum(axis=1).round(6).eq(1).all()
    assert row.auc > 0.7
    assert ("Binary classification" in page) == (len(names) == 2)


def test_prepare_rejects_feature_that_determines_named_classes(new_study, table):
    with pytest.raises(InputError, match="RMSD is a copy of verdict"):
        new_study(
            table,
            data={"source": "table.csv", "target": "verdict"},
            models={"classification": LOGISTIC},
        )


def test_report_includes_threshold_group_and_custom_metrics(new_study):
    table = generate_synthetic_table(240, seed=0).assign(protein=[f"T{i % 24}" for i in range(240)])
    Path("own_metrics.py").write_text("def worst(y, y_pred):\n    return abs(y - y_pred).max()")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        page = new_study(
            table,
            data={"source": "table.csv", "group": "protein"},
            weighting={"max_evaluations": 60, "compare": ["forest"], "noise": 2},
            evaluation={"threshold": 4.0, "metrics": ["max_error", "own_metrics.worst"]},
            models={"regression": LINEAR},
        )
    board = pd.read_csv("reports/leaderboard.csv").iloc[0]
    written = pd.read_csv("reports/predictions.csv")
    top_ranked = written.loc[written.groupby("group")["regression.linear"].idxmin(), "true"]
    best = written.groupby("group")["true"].min()
    assert board["top1_loss"] == pytest.approx(
        top_ranked.mean() - best.mean(), abs=0.3
    )  # ignores ties
    errors = written["regression.linear.probability"] - (written["true"] < 4)
    assert board["brier"] == pytest.approx((errors**2).mean(), rel=1e-4)
    assert board["max_error"] == board["own_metrics.worst"]
    for text in ("RMSD below 4 Å", "With 2 columns of Gaussian noise", "Top-1 loss (top1_loss)"):
        assert text in page


def test_study_trains_on_structures_and_predicts_from_files(new_study):
    save_decoy_sets(Path("sets"))
    shutil.make_archive("decoys", "zip", "sets")
    ridge = {"ridge": {"estimator": "sklearn.linear_model.Ridge"}}
    page = new_study(None, data={"source": "decoys.zip"}, models={"regression": ridge})
    assert "decoys of 12 targets in 10 groups" in page
    assert "<td>the shipped scorer</td>" in page
    described = pd.read_csv("data/described/table.csv")
    assert set(described.query("related_to_train == 1")["target"]) == {"T0", "T1", "T10", "T11"}

    written = pd.read_csv("reports/predictions.csv")
    tested = described["file"].isin(written["file"])
    assert not set(described["homology_group"][tested]) & set(described["homology_group"][~tested])
    predictions = predict([Path("sets", file) for file in written["file"]])
    assert predictions["predicted_rmsd"].tolist() == pytest.approx(
        written["regression.ridge"].tolist(), rel=1e-4
    )
    Path("empty.pdb").touch()
    result = CliRunner().invoke(main, ["predict", "sets/new/T5/decoy0.pdb", "empty.pdb"])
    assert (result.exit_code, result.stdout.count("\n")) == (1, 2)
    assert "empty.pdb" in result.stderr
