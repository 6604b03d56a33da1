"""Studies with missing values, categories, named classes or structures, on the page and API."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from click.testing import CliRunner
from playwright.sync_api import expect

from foldgauge import predict
from foldgauge.cli import main
from foldgauge.web.limits import WebLimits

from ..made_up import make_server_table
from ..proteins import create_zip, save_decoy_sets
from .browsing import format_cells, locate_column, upload_files

SERVERS = {"Rosetta": 0, "I-TASSER": 4, "<b>Zhang": 9}
RIDGE = {"ridge": {"estimator": "sklearn.linear_model.Ridge"}}
BOTH_FEATURES = {"max_evaluations": 100, "keep": 2}


@pytest.fixture
def base_url(start_server, tmp_path):
    """Serve the directory in which the test then trains a study."""
    with start_server(tmp_path, WebLimits(models=3)) as url:
        yield url


@pytest.fixture
def table():
    table = make_server_table(SERVERS)
    table.loc[::4, "size"] = np.nan
    return table


def predict_rows(base_url, *rows, model=None):
    return requests.post(f"{base_url}/api/predict", json={"rows": rows, "model": model}).json()


def post_table(base_url, name, content, **fields):
    return requests.post(f"{base_url}/api/predict/table", fields, files={"file": (name, content)})


def run_predict_command(name):
    return CliRunner().invoke(main, ["predict", name]).stdout


def check_examples(base_url):
    """Check the example table against the CLI, and that the example row in /docs is valid."""
    Path("example.csv").write_bytes(
        content := requests.get(f"{base_url}/api/examples/table.csv").content
    )
    assert post_table(base_url, "example.csv", content, format="csv").text == run_predict_command(
        "example.csv"
    )
    schemas = requests.get(f"{base_url}/openapi.json").json()["components"]["schemas"]
    (prediction,) = predict_rows(base_url, *schemas["PredictionRequest"]["examples"][0]["rows"])
    assert not prediction["outside_training"]
    return pd.read_csv("example.csv")


def test_predict_handles_missing_values_and_categories(new_study, table, base_url, page):
    new_study(table, weighting=BOTH_FEATURES, models={"regression": RIDGE})
    size, server = sorted(
        requests.get(f"{base_url}/api/models").json()["features"],
        key=lambda item: "low" not in item,
    )
    assert (size["low"], size["high"]) == pytest.approx((1.2, 4.8), abs=0.15)
    assert set(server["categories"]) == set(SERVERS)
    examples = check_examples(base_url)
    assert examples["size"].isna().any()
    assert set(examples["server"]) <= set(SERVERS)

    rows = [(2.5, "i-tasser"), (None, "Rosetta"), (2.5, "Robetta"), (2.5, None)]
    predictions = predict_rows(
        base_url, *({"size": size, "Server": server} for size, server in rows)
    )
    expected = predict(pd.DataFrame(rows, columns=["size", "server"]))["predicted_rmsd"]
    assert [item["predicted"] for item in predictions] == pytest.approx(expected.tolist())
    assert [item["outside_training"] for item in predictions] == [False, False, True, True]
    for message, row in {
        "Row 1 has no value for size; use null for a missing value": {
            "sise": 2,
            "server": "Rosetta",
        },
        "Row 1: size should be a number": {"size": "big", "server": "Rosetta"},
        "Row 1: server should be text": {"size": 2, "server": 0},
        "rows.0.server: ": {"size": 2, "server": "\ud800"},
    }.items():
        assert predict_rows(base_url, row)["detail"].startswith(message)

    page.goto("/features")
    expect(page.locator("#row")).to_contain_text("<b>Zhang")
    page.get_by_label("server").fill("Rosetta")
    page.get_by_label("server").press("Enter")
    expect(locate_column(page, "answers", 2)).to_have_text(format_cells([expected[1]]))


def test_predict_returns_named_classes(new_study, table, base_url, page):
    table["verdict"] = np.where(table.pop("RMSD") < 7, "good", "bad")
    network_params = {"n_networks": 1, "epochs": 1, "n_neighbors": 8, "width": 8}
    models = {
        "regression": RIDGE,
        "classification": {
            "constant": {"estimator": "sklearn.dummy.DummyClassifier"},
            "logistic": {"estimator": "sklearn.linear_model.LogisticRegression"},
            "ridge": {"estimator": "sklearn.linear_model.RidgeClassifier"},
        },
        "both": {"neighbors": {"estimator": "foldgauge.DecoyRegressor", "params": network_params}},
    }
    new_study(
        table,
        data={"source": "table.csv", "target": "verdict"},
        weighting=BOTH_FEATURES,
        models=models,
    )
    metadata = requests.get(f"{base_url}/api/models").json()
    leaderboard = pd.read_csv("reports/leaderboard.csv")
    assert metadata["classes"] == ["bad", "good"]
    assert sorted(metadata["test_accuracy"].values()) == pytest.approx(
        sorted(leaderboard["accuracy"]), rel=1e-4
    )
    assert set(check_examples(base_url)["verdict"]) == {"bad", "good"}
    row = {"size": 2, "server": "Rosetta"}
    predictions = {item["model"]: item for item in predict_rows(base_url, row, model="*")}
    accuracies = [metadata["test_accuracy"][name] for name in predictions]
    assert accuracies == sorted(metadata["test_accuracy"].values(), reverse=True)
    assert not any("distribution" in item for item in predictions.values())
    logistic = predictions["classification.logistic"]
    assert logistic["predicted"] == logistic["predicted_verdict"] == "good"
    assert logistic["probability_good"] > 0.9

    page.goto("/features")
    page.get_by_label("Model").select_option("*")
    for name, value in row.items():
        page.get_by_label(name).fill(str(value))
    page.get_by_role("button", name="Predict", exact=True).click()
    expect(locate_column(page, "answers", 2)).to_have_text(
        [a["predicted"] for a in predictions.values()]
    )
    expect(locate_column(page, "answers", 4)).to_have_text([f"{item:.1f}" for item in accuracies])
    upload_files(page, {"new.csv": b"size;server\n1,5;Rosetta\nNA;<b>Zhang\n"})
    expect(locate_column(page, "predictions", 2)).to_have_text(["good", "bad"])


def test_predict_returns_probabilities_for_binary_numeric_target(new_study, table, base_url, page):
    table["failed"] = (table.pop("RMSD") > 10).astype(int)
    models = {
        "classification": {"logistic": {"estimator": "sklearn.linear_model.LogisticRegression"}}
    }
    data = {"source": "table.csv", "target": "failed"}
    new_study(table, data=data, weighting=BOTH_FEATURES, models=models)
    check_examples(base_url)
    row = {"size": 2, "server": "<b>Zhang"}
    (actual,), expected = predict_rows(base_url, row), predict(pd.DataFrame([row])).iloc[0]
    assert actual["predicted"] == expected["predicted_failed"] == 1
    assert actual["probability_1"] == pytest.approx(expected["probability_1"])

    page.goto("/features")
    for name, value in row.items():
        page.get_by_label(name).fill(str(value))
    page.get_by_role("button", name="Predict", exact=True).click()
    expect(locate_column(page, "answers", 3)).to_have_text(f"{expected['probability_1']:.2f}")
    expect(page.get_by_role("columnheader", name="Test AUC")).to_be_visible()


def test_predict_table_describes_uploaded_structures(new_study, base_url, page):
    save_decoy_sets(Path("sets"))
    new_study(None, data={"source": "sets"}, models={"regression": RIDGE})
    check_examples(base_url)
    decoys = {path.name: path.read_bytes() for path in sorted(Path("sets/new/T5").iterdir())}
    assert "over the limit of 3 models" in post_table(base_url, "all.zip", create_zip(decoys)).text
    assert post_table(base_url, "a.pdb", b"").json() == {"detail": "a.pdb: the file is empty"}

    Path("two.zip").write_bytes(archive := create_zip(dict([*decoys.items()][:2]) | {"c.pdb": b""}))
    response = post_table(base_url, "two.zip", archive, format="csv")
    assert (response.text, response.headers["X-Left-Out"]) == (run_predict_command("two.zip"), "1")
    page.goto("/features")
    upload_files(page, {"two.zip": archive})
    expected = pd.read_csv(io.StringIO(response.text))["predicted_rmsd"]
    expect(locate_column(page, "predictions", 2)).to_have_text(format_cells(expected))
    expect(page.locator("#left-out")).to_have_text("Left out two.zip/c.pdb: the file is empty")


def test_predict_rejects_code_of_copied_study_unless_trusted(
    new_study, table, start_server, tmp_path_factory, monkeypatch
):
    source = "from sklearn.linear_model import Ridge\n\nclass CustomRidge(Ridge): ...\n"
    Path("served_estimator.py").write_text(source)
    monkeypatch.syspath_prepend(Path.cwd())
    models = {"regression": {"custom": {"estimator": "served_estimator.CustomRidge"}}}
    new_study(table, weighting=BOTH_FEATURES, models=models)
    copy = shutil.copytree(Path.cwd(), tmp_path_factory.mktemp("colleague") / "study")
    row = {"size": 2, "server": "Rosetta"}
    with start_server(copy) as base_url:
        assert "--trust" in predict_rows(base_url, row)["detail"]
    with start_server(copy, trust=True) as base_url:
        (prediction,) = predict_rows(base_url, row)
    with start_server(Path.cwd()) as base_url:
        assert predict_rows(base_url, row) == [prediction]
