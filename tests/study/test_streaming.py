"""`predict` on a table that spans several chunks."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LinearRegression, LogisticRegression

from foldgauge import predict
from foldgauge.cli import main
from foldgauge.errors import InputWarning
from foldgauge.models.storage import save_model
from foldgauge.models.trained import train_model
from foldgauge.study.predict import iterate_predictions, resolve_model

TABLE = pd.DataFrame({"name": "sample", "x": np.arange(100) / 4})


@pytest.fixture(autouse=True)
def model_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("foldgauge.tables.read._CHUNK_BYTES", 200)
    X = TABLE[["x"]].to_numpy()
    y = 1.0 * (X[:, 0] > 12)
    model = train_model(LogisticRegression(), X, y, ["x"], classify=True, target_name="failed")
    save_model(replace(model, class_names=["0", "1"]), Path("model.zip"))


def run_predict(content, *arguments):
    return CliRunner().invoke(main, ["predict", "--model", "model.zip", *arguments], input=content)


def test_predict_gives_same_classes_and_probabilities_in_chunks():
    expected, text = predict(TABLE, "model.zip"), TABLE.to_csv(sep=";", decimal=",", index=False)
    assert expected["predicted_failed"].tolist() == (expected["probability_1"] > 0.5).tolist()
    actual = pd.read_csv(io.StringIO(run_predict(text).stdout), keep_default_na=False)
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-5, check_dtype=False)
    run_predict(text, "-o", "out.json")
    rows = json.loads(Path("out.json").read_text())
    assert [row["predicted_class"] for row in rows] == expected["predicted_class"].tolist()


def test_iterate_predictions_yields_rows_before_reading_later_chunks():
    content = (TABLE.to_csv(index=False) + "ragged,1,2\n").encode()
    first = next(iterate_predictions(resolve_model("model.zip", None, False), content))
    assert 0 < len(first.frame) < 30


def test_predict_prints_no_rows_if_last_chunk_is_invalid():
    result = run_predict(TABLE.to_csv(index=False) + "last,oops\n")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "row 102, column x: 'oops' is not a number" in result.stderr


def test_predict_reports_last_row_named_total():
    text = TABLE.to_csv(index=False)
    result = run_predict(f"{text}Total,{TABLE['x'].sum()}\n")
    assert (result.exit_code, result.stdout.count("\n")) == (0, 101)
    assert "row 102: dropped 'Total'" in result.stderr
    with pytest.warns(InputWarning, match="row 102: kept 'total'"):
        assert len(predict(f"{text}total,3\n".encode(), "model.zip")) == 101


def test_predict_decodes_declared_encoding():
    result = run_predict("name,x\nЁж,1\n".encode("cp1251"), "--encoding", "cp1251")
    assert result.stdout.splitlines()[1].startswith("Ёж,1,0,")


def test_predict_warns_of_first_row_without_features():
    X = TABLE[["x"]].to_numpy()
    model = train_model(LinearRegression(), X, X[:, 0], ["x"], categories={})
    save_model(model, Path("imputing.zip"))
    with pytest.warns(InputWarning, match="row 2: every feature is missing"):
        predict(b"x,price\n-,EUR\n1,2\n", "imputing.zip")
