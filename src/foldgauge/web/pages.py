"""The HTML pages, and the prediction for the single-row form."""

from typing import Any

import jinja2
import numpy as np
import pandas as pd
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from foldgauge.errors import InputError
from foldgauge.tables.read import Table
from foldgauge.views.columns import DisplayColumn, serialize_table
from foldgauge.web.dependencies import (
    LimitsDep,
    PipelineName,
    StudyDep,
    StudyRootDep,
    get_study,
)
from foldgauge.web.features import ServedStudy
from foldgauge.web.number_format import SIGNIFICANT_DIGITS, format_range, format_significant
from foldgauge.web.schemas import RowFormRequest

_CSP_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:"}
_POINT_MASS_WIDTH = 0.01  # of the plot, for a tied target value, whose bin has no width

router = APIRouter(include_in_schema=False)
_templates = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader("foldgauge.web"), jinja2.PackageLoader("foldgauge.views")]
    ),
    autoescape=True,
    trim_blocks=True,
)
_templates.filters |= {"significant": format_significant, "range_to": format_range}


def _render_template(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(**values)


def _render_page(name: str, **values: object) -> Response:
    return HTMLResponse(_render_template(name, page=name, **values), headers=_CSP_HEADERS)


@router.get("/")
def show_structures_page(limits: LimitsDep) -> Response:
    """Render the page that ranks structures."""
    return _render_page("structures", limits=limits)


@router.get("/features")
def show_features_page(request: Request, limits: LimitsDep) -> Response:
    """Render the page that predicts from features, or the reason why it is unavailable."""
    try:
        return _render_page("features", study=get_study(request), limits=limits)
    except InputError as error:
        return _render_page("features", reason=str(error))


@router.get("/results")
def show_results_page(root: StudyRootDep, of: PipelineName = PipelineName.STUDY) -> Response:
    """Render the page that embeds the report of pipeline `of`."""
    return _render_page(
        "results", pipelines=list(PipelineName), selected=of, report_path=of.find_report(root)
    )


@router.post("/page/row")
def predict_row(form: RowFormRequest, study: StudyDep) -> Response:
    """Predict the form's row. An error response has the name of the invalid field."""
    names = [feature.name for feature in study.features]
    if missing := [name for name in names if name not in form.values]:
        raise InputError(
            f"The study was retrained, and now needs {', '.join(missing)}; load the page again"
        )
    cells = pd.DataFrame([[form.values[name].strip() for name in names]], [1], names, "string")
    try:
        predictions = study.predict_rows(Table(cells, "The form"), form.model)
    except InputError as error:
        detail = str(error).removeprefix("The form, row 1, column ")
        field = next((name for name in names if detail.startswith(f"{name}: ")), None)
        return JSONResponse({"detail": detail, "field": field}, 422)
    with_distribution = [prediction for prediction in predictions if "distribution" in prediction]
    plotted = max(with_distribution, key=lambda prediction: "lower_90" in prediction, default=None)
    html = _render_template(
        "predictions",
        predictions=predictions,
        chart=plotted and _layout_histogram(plotted),
        study=study,
    )
    return JSONResponse({"html": html, "table": _tabulate_predictions(predictions, study)})


def _tabulate_predictions(predictions: list[dict[str, Any]], study: ServedStudy) -> dict[str, Any]:
    labels = {study.default.name: f"{study.default.name} (recommended)"}
    rows = [
        {
            "model": labels.get(prediction["model"], prediction["model"]),
            "predicted": prediction["predicted"],
            "interval": _format_interval(prediction),
            "probability": prediction.get(f"probability_{prediction['predicted']}"),
            study.metric: study.scores[prediction["model"]],
            "auc": study.test_aucs[prediction["model"]],
        }
        for prediction in predictions
    ]
    columns = [
        DisplayColumn("model", "Model"),
        DisplayColumn(
            "predicted",
            study.quantity,
            None if study.classes else study.decimals,
            significant=SIGNIFICANT_DIGITS,
        ),
        DisplayColumn("interval", "90% interval"),
        DisplayColumn("probability", "Probability", 2),
        DisplayColumn("rmse", "Test RMSE", 2, significant=SIGNIFICANT_DIGITS),
        DisplayColumn("accuracy", "Test accuracy, %", 1),
        DisplayColumn("auc", "Test AUC", 2),
    ]
    return serialize_table(pd.DataFrame(rows), columns)


def _format_interval(prediction: dict[str, Any]) -> str | None:
    if "lower_90" not in prediction:
        return None
    return format_range(prediction["lower_90"], prediction["upper_90"])


def _layout_histogram(prediction: dict[str, Any]) -> dict[str, Any]:
    """Lay out a predicted distribution, with positions and heights as fractions of the plot."""
    edges = np.array(prediction["distribution"]["edges"])
    positions = (edges - edges[0]) / (np.ptp(edges) or 1)
    widths = np.diff(positions)
    widths[widths == 0] = _POINT_MASS_WIDTH
    density = prediction["distribution"]["probabilities"] / widths
    markers = [marker for marker in ("lower_90", "predicted", "upper_90") if marker in prediction]
    return {
        "model": prediction["model"],
        "width": np.ptp(edges),
        "bars": zip(positions, widths, density / density.max(), strict=False),
        "ticks": zip(np.linspace(0, 1, 4), np.linspace(edges[0], edges[-1], 4), strict=True),
        **{marker: np.interp(prediction[marker], edges, positions) for marker in markers},
    }
