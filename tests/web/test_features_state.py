"""Overlapping actions, retraining and number formats on the Features page, in headless Chromium."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from foldgauge import predict
from foldgauge.web.number_format import format_range

from .browsing import delay_requests, format_cells, locate_column, upload_files

MODELS = {
    "regression": {
        "linear": {"estimator": "sklearn.linear_model.LinearRegression"},
        "mean": {"estimator": "sklearn.dummy.DummyRegressor"},
    }
}
SECTIONS = {
    "data": {"source": "table.csv", "target": "rate"},
    "weighting": {"objective": "none"},
    "models": MODELS,
}


@pytest.fixture
def base_url(start_server, tmp_path):
    with start_server(tmp_path) as url:
        yield url


@pytest.fixture
def table(new_study):
    """Train a study whose target is near 0.003, with a column of years."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"year": rng.integers(2016, 2025, 200), "dose": rng.uniform(1, 5, 200)})
    table["rate"] = (table["dose"] + (table["year"] - 2020) / 10 + rng.normal(0, 0.3, 200)) / 1000
    new_study(table, **SECTIONS)
    return table


def test_table_result_follows_model_during_upload_and_history(table, page):
    def check_result(name, rows, model):
        expect(page.locator("#made-by")).to_have_text(f"Predictions for {name}, by {model}")
        expect(page.get_by_label("Model")).to_have_value(model)
        expected = format_cells(predict(rows, model)["predicted_rate"])
        expect(locate_column(page, "predictions", 2)).to_have_text(expected)
        expect(page.get_by_role("status")).to_be_hidden()

    def upload_table(name, rows):
        upload_files(page, {name: rows[["year", "dose"]].to_csv(index=False).encode()})

    page.goto("/features")
    upload_table("old.csv", old := table[:2])
    check_result("old.csv", old, "regression.linear")
    with delay_requests(page, "**/jobs/table"):
        upload_table("new.csv", new := table[2:5])
        page.get_by_label("Model").select_option("regression.mean")
    check_result("new.csv", new, "regression.mean")
    page.get_by_label("Model").select_option("regression.linear")
    check_result("new.csv", new, "regression.linear")
    page.go_back()
    check_result("old.csv", old, "regression.mean")
    page.go_forward()
    check_result("new.csv", new, "regression.linear")

    upload_files(page, {"sum.csv": b"name,year,dose\na,2020,1\nb,2021,2\nTotal,4041,3\n"})
    expect(page.locator("#table-notes")).to_contain_text("Total")


def test_row_is_marked_stale_and_matched_by_name_after_retraining(table, new_study, page):
    def check_prediction(**row):
        page.get_by_role("button", name="Predict", exact=True).click()
        expected = format_cells(predict(pd.DataFrame([row]))["predicted_rate"])
        assert expected[0].startswith("0.00")
        expect(locate_column(page, "answers", 2)).to_have_text(expected)
        expect(page.locator("#stale")).to_be_hidden()

    page.goto("/features")
    expect(page.locator("#row")).to_contain_text("90% lie from 2016 to 2024")
    page.get_by_label("year").fill("2020")
    page.get_by_label("dose").fill("3")
    check_prediction(year=2020, dose=3)
    page.get_by_label("dose").fill("4")
    expect(page.locator("#stale")).to_be_visible()

    new_study(table[["dose", "year", "rate"]], **SECTIONS)
    check_prediction(year=2020, dose=4)
    page.reload()
    expect(page.locator("#row input").first).to_have_value("4")
    new_study(table.rename(columns={"dose": "mass"}), **SECTIONS)
    page.get_by_role("button", name="Predict", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("now needs mass; load the page again")


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (2016.0, 2024.0, "2016 to 2024"),
        (0.0012345, 0.0048, "0.00123 to 0.0048"),
        (-73.9912, -73.9581, "-73.991 to -73.958"),
        (-0.0, 1234567.8, "0 to 1234568"),
        (1.234e-9, 5e-8, "1.23e-09 to 5e-08"),
    ],
)
def test_format_range_resolves_bounds_at_any_scale(low, high, expected):
    assert format_range(low, high) == expected
