import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldgauge import predict
from foldgauge.cli import main
from foldgauge.tables.synthetic import generate_synthetic_table
from foldgauge.web.features import open_study


@pytest.fixture
def table(study):
    rows = pd.read_csv("data/raw/table", nrows=12)
    return rows.assign(label=[f"{number:03}" for number in range(12, 0, -1)])


def run_predict(*arguments, text=None):
    return CliRunner().invoke(main, ["predict", *arguments], input=text)


def parse_output(result):
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout), dtype={"label": str}, keep_default_na=False)


def test_predict_repeats_input_and_matches_python_api(table):
    table = table[table.columns[::-1]].rename(columns=str.lower)
    output = parse_output(run_predict("--model", "neighbors", text=table.to_csv(index=False)))
    added = ["predicted_rmsd", "lower_90", "upper_90", "outside_training", "outside_reason"]
    assert list(output) == [*table, *added]
    pd.testing.assert_frame_equal(output, predict(table, "neighbors"), rtol=1e-5, check_dtype=False)


def test_predict_defaults_to_lowest_validation_rmse(table):
    board = pd.read_csv("reports/leaderboard.csv").query("task == 'regression'")
    best = board.loc[board["validation_rmse"].idxmin(), "model"]
    pd.testing.assert_frame_equal(predict(table), predict(table, best))


def test_predict_reads_utf16_with_decimal_commas(table):
    Path("a.csv").write_text(
        "Decoys\r\n" + table.to_csv(sep=";", decimal=",", index=False), "utf-16"
    )
    assert run_predict("a.csv").stdout == run_predict(text=table.to_csv(index=False)).stdout != ""


def test_predict_flags_rows_outside_training_domain(table):
    table.loc[3, "F1"] *= 100
    table.loc[5, ["F1", "F5"]] = (
        table["F1"].min(),
        table["F5"].max(),
    )  # an unusual combination of usual values
    result = run_predict("--model", "linear", text=table.to_csv(index=False))
    assert parse_output(result).query("outside_training").index.tolist() == [3, 5]
    assert "2 of 12 rows lie far outside" in result.stderr
    assert "In the first, F1 is " in result.stderr
    assert "synthetic data" in result.stderr


def test_predict_adds_interval_only_for_distribution_mean(study):
    rows = pd.read_csv("data/raw/table")
    assert predict(rows, "neighbors").eval("lower_90 <= predicted_rmsd <= upper_90").all()
    for model in ("neighbors_window", "classification.neighbors"):
        assert "lower_90" not in predict(rows, model)
    board = pd.read_csv("reports/leaderboard.csv").dropna(subset="coverage_90")
    assert board[["task", "model"]].to_numpy().tolist() == [["regression", "neighbors"]]


def test_web_predictions_include_intervals_and_outside_reasons(table, study):
    row = table.drop(columns="label").iloc[0].to_dict() | {"F8": -30}
    predictions = open_study(study).predict_rows([row], "*")
    assert [entry["model"] for entry in predictions if "lower_90" in entry] == [
        "regression.neighbors"
    ]
    assert all(entry["outside_reason"].startswith("F8 is -30 (usually ") for entry in predictions)


def test_predict_clips_rmsd_at_zero(study):
    rows = pd.read_csv("data/raw/table", nrows=100)
    rows *= np.random.default_rng(0).uniform(0.3, 3, rows.shape)
    board = pd.read_csv("reports/leaderboard.csv").query("task == 'regression'")
    minima = {model: predict(rows, model)["predicted_rmsd"].min() for model in board["model"]}
    assert min(minima.values()) == minima["linear"] == 0


def test_predict_names_stage_to_rerun_for_corrupt_model(table):
    Path("data/models/regression/svm/model.zip").write_bytes(b"PK")
    result = run_predict("--model", "svm", text=table.to_csv())
    assert result.exit_code == 1
    assert result.stderr.endswith("train it again with `dvc repro -f -s train_regression@svm`\n")


def test_predict_renames_conflicting_input_columns(table):
    first = predict(table, "linear")
    assert predict(first, "svm")["input_predicted_rmsd"].equals(first["predicted_rmsd"])


def test_predict_keeps_output_file_on_invalid_input(table):
    Path("out.csv").write_text("earlier")
    table.loc[4, "F3"] = None
    result = run_predict("-o", "out.csv", text=table.to_csv(index=False))
    assert result.exit_code == 1
    assert result.stderr == "Error: The input, row 6, column F3: the cell is empty\n"
    assert Path("out.csv").read_text() == "earlier"


def test_predict_rejects_input_path_and_xlsx_as_output(table):
    Path("in").write_bytes(content := table.to_parquet())
    assert "also an input" in run_predict("in", "-o", "./in").stderr
    assert "The output is plain text" in run_predict("in", "-o", "out.xlsx").stderr
    assert Path("in").read_bytes() == content


def test_predict_lists_choices_for_unknown_model(table):
    result = run_predict("--model", "forest", text=table.to_csv())
    assert "named forest; choose from" in result.stderr
    assert "classification.svm" in result.stderr


def test_predict_reports_missing_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        "No study in or above" in run_predict(text=generate_synthetic_table(5, 0).to_csv()).stderr
    )
