"""The pages that need a study, in headless Chromium."""

import io

import pandas as pd
import requests
from playwright.sync_api import expect

from .browsing import (
    PHONE,
    download_file,
    fits_phone_width,
    format_cells,
    locate_column,
    upload_files,
)


def test_row_form_updates_prediction_and_persists_across_pages(page, base_url):
    page.goto("/features")
    model, area = page.get_by_label("Model"), page.get_by_label("total surface area")
    recommended = requests.get(f"{base_url}/api/models").json()["default"]
    expect(model.locator("option", has_text="recommended")).to_have_attribute("value", recommended)
    model.select_option("regression.neighbors")
    page.locator("#example-row").click()
    expect(page.locator("#distribution")).to_be_visible()

    area.fill(edited := str(1.5 * float(area.input_value())))
    row = {f"F{n}": float(page.get_by_label(f"F{n} ").input_value()) for n in range(1, 10)}
    predictions = requests.post(
        f"{base_url}/api/predict", json={"rows": [row], "model": "*"}
    ).json()
    expected = format_cells(prediction["predicted_rmsd"] for prediction in predictions)
    model.press("End")
    expect(locate_column(page, "answers", 2)).to_have_text(expected)
    model.press("ArrowUp")
    expect(locate_column(page, "answers", 2)).to_have_text(expected[-1:])
    expect(model).to_be_focused()

    page.get_by_role("link", name="Results").click()
    expect(page.frame_locator("iframe").get_by_role("heading", name="Leaderboards")).to_be_visible()
    page.go_back()
    expect(area).to_have_value(edited)
    expect(locate_column(page, "answers", 2)).to_have_text(expected[-1:])


def test_row_form_shows_error_and_field_in_phone_viewport(page):
    page.set_viewport_size(PHONE)
    page.goto("/features")
    page.locator("#example-row").tap()
    area = page.get_by_label("total surface area")
    area.fill("large")
    page.get_by_role("button", name="Predict", exact=True).tap()
    expect(page.get_by_role("alert")).to_contain_text("F1: 'large' is not a number")
    expect(area).to_have_attribute("aria-invalid", "true")
    for locator in (page.get_by_role("alert"), area):
        expect(locator).to_be_in_viewport(ratio=1)
    area.fill("1e9")
    area.press("Enter")
    expect(page.locator("#row-result")).to_contain_text("far outside the training data")
    assert fits_phone_width(page)


def test_table_upload_predicts_sorts_and_persists_workbook(page, base_url):
    example = pd.read_csv(io.StringIO(requests.get(f"{base_url}/api/examples/table.csv").text))
    table = pd.concat([example] * 25, ignore_index=True)
    table["F1"] += table.index
    table["@<i>x"] = [f"decoy {number}" for number in table.index]
    workbook = io.BytesIO()
    table.to_excel(workbook, index=False, startrow=1)
    files = {"file": ("mine.xlsx", workbook.getvalue())}
    response = requests.post(f"{base_url}/api/predict/table", {"model": "*"}, files=files).json()
    scores = requests.get(f"{base_url}/api/models").json()["test_rmse"]
    best = min((name for name in scores if name.startswith("regression")), key=scores.get)

    page.set_viewport_size(PHONE)
    page.goto("/features")
    page.get_by_label("Model").select_option(best)
    upload_files(page, dict(files.values()))
    expect(page.locator("#made-by")).to_have_text(f"Predictions for mine.xlsx, by {best}")
    name, text = download_file(page, "Download the CSV")
    assert name == f"predictions.{best}.csv"
    assert ",'@<i>x," in text

    for key in ("ArrowDown", "ArrowDown", "End"):  # faster than the server responds
        page.locator("#model").press(key)
    expect(page.locator("#made-by")).to_contain_text("every model")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("#model")).to_be_focused()
    page.reload()
    headers = page.get_by_role("columnheader")
    expect(headers.nth(0)).to_have_text("@<i>x")
    expect(headers.nth(1)).to_have_text(best)
    for _ in range(2):
        page.get_by_role("button", name=best, exact=True).click()
    highest = pd.DataFrame(response["data"], columns=response["columns"])[best].nlargest(50)
    expect(locate_column(page, "predictions", 2)).to_have_text(format_cells(highest))
    assert highest.index.max() > 200
    assert fits_phone_width(page)

    upload_files(page, {"mine.csv": example.rename(columns={"F4": "G4"}).to_csv().encode()})
    expect(page.get_by_role("alert")).to_contain_text("mine.csv has no column F4")
    expect(page.locator("#made-by")).to_contain_text("mine.xlsx")


def test_api_docs_execute_prefilled_requests_offline(page, base_url, models):
    table = requests.get(f"{base_url}/api/examples/table.csv").content
    structure = {"a.pdb": models["crystal.pdb"]}
    uploads = {"score": structure, "annotate": structure, "predict": {}}
    page.goto("/docs")
    for route, files in (uploads | {"predict/table": {"a.csv": table}}).items():
        block = page.locator(f".opblock:has([data-path='/api/{route}'])")
        block.locator(".opblock-summary-control").click()
        block.get_by_role("button", name="Try it out").click()
        if files:
            upload_files(block, files, "[type=file]")
        with page.expect_response(f"**/api/{route}") as response:
            block.get_by_role("button", name="Execute").click()
        assert response.value.status == 200, response.value.text()
        block.locator(".opblock-summary-control").click()
