"""The JSON API."""

from contextlib import closing
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Response, UploadFile
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse

from foldgauge.views.downloads import Download, export_ranking
from foldgauge.web import schemas, structures
from foldgauge.web.dependencies import (
    LimitsDep,
    ModelName,
    PipelineName,
    StudyDep,
    StudyRootDep,
    create_attachment,
)
from foldgauge.web.example import build_example_archive
from foldgauge.web.tables import TableUpload, encode_csv
from foldgauge.web.uploads import Uploads

_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.ErrorResponse, "description": description}
    for status, description in {
        400: "The body can't be parsed, or has over 1,000 files",
        403: "The request comes from another site's page",
        404: "The report has not been generated",
        409: "No study is trained",
        413: "The upload is too large",
        422: "The input is invalid",
        429: "Too many jobs are running",
    }.items()
}
_CSV_RESPONSE: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}
Format = Annotated[Literal["json", "csv"], Form()]
Flag = Annotated[bool, Form()]

router = APIRouter(prefix="/api", responses=_ERROR_RESPONSES)


@router.post(
    "/score",
    responses=_CSV_RESPONSE,
    response_model=schemas.RankingResponse,
    response_model_exclude_none=True,
)
def score_structures(
    files: list[UploadFile],
    limits: LimitsDep,
    consensus: Flag = False,
    residues: Flag = False,
    format: Format = "json",
) -> schemas.RankingResponse | Response:
    """Rank PDB and mmCIF files, or archives of them, as `foldgauge score` does.

    `residues` adds each model's trace. With CSV, the header X-Left-Out counts the problems.
    """
    with closing(Uploads(files)) as uploads:
        model_files = structures.read_models(uploads.iter_entries(limits.structures), limits)
        review = structures.rank_models(model_files, consensus)
    ranking = review.ranking
    if format == "csv":
        return create_attachment(export_ranking(review), {"X-Left-Out": str(len(ranking.problems))})
    rows = structures.serialize_rows(ranking)
    for row in rows if residues else []:
        row["residues"] = structures.serialize_trace(ranking, row["file"], row["model"])
    return schemas.RankingResponse(
        models=[schemas.ScoredModelResponse(**row) for row in rows],
        problems=list(map(str, ranking.problems)),
        notes=ranking.notes(),
    )


@router.post("/annotate", response_class=PlainTextResponse)
def annotate_structure(
    files: list[UploadFile],
    limits: LimitsDep,
    file: Annotated[str | None, Form(description="As in the ranking.", examples=[""])] = None,
) -> Response:
    """Return an uploaded structure (default: the first) with 100 × predicted lDDT as B-factors."""
    with closing(Uploads(files)) as uploads:
        return create_attachment(structures.annotate_upload(uploads, file, limits))


@router.get("/models", response_model_exclude_none=True)
def list_models(study: StudyDep) -> schemas.ModelsResponse:
    """List the study's trained models and their features."""
    return schemas.ModelsResponse(
        data=study.source,
        target=study.target,
        default=study.default.name,
        classes=study.classes or None,
        test_rmse=None if study.classes else study.scores,
        test_accuracy=study.scores if study.classes else None,
        takes_gaps=study.allows_missing,
        features=[schemas.FeatureResponse(**feature._asdict()) for feature in study.features],
    )


@router.post("/predict", response_model_exclude_none=True)
def predict_rows(
    request: schemas.PredictionRequest, study: StudyDep
) -> list[schemas.PredictionResponse]:
    """Predict the RMSD, or the study's own target, for rows of features."""
    return [
        schemas.PredictionResponse(**prediction)
        for prediction in study.predict_rows(request.rows, request.model)
    ]


@router.post("/predict/table", responses=_CSV_RESPONSE, response_model=schemas.TableResponse)
def predict_table(
    file: UploadFile,
    study: StudyDep,
    limits: LimitsDep,
    model: ModelName = None,
    format: Format = "json",
) -> schemas.TableResponse | Response:
    """Predict each row of a CSV, TSV, Excel or Parquet file, as `foldgauge predict` does.

    Models that were trained on structures also take one, or an archive of them. With CSV, the
    headers X-Left-Out and X-Notes count the problems and the notes.
    """
    predictions = study.predict_table(TableUpload.read(file, limits), model)
    table, problems, notes = predictions.table, predictions.problems, predictions.notes
    if format == "csv":
        headers = {"X-Left-Out": str(len(problems)), "X-Notes": str(len(notes))}
        return create_attachment(predictions.to_csv(), headers)
    data = table.to_numpy(object, na_value=None).tolist()
    return schemas.TableResponse(
        model=predictions.model, columns=list(table), data=data, problems=problems, notes=notes
    )


@router.get("/reports/{pipeline}", response_class=HTMLResponse)
def get_report(pipeline: PipelineName, root: StudyRootDep) -> Response:
    """Return a pipeline's report as a self-contained page."""
    if page := pipeline.find_report(root):
        return FileResponse(page, headers={"Cache-Control": "no-cache"})
    raise HTTPException(404, f"There is no such report yet; run `{pipeline.command}`")


@router.get("/examples/5eep.zip", response_class=Response)
def get_example_structures() -> Response:
    """Return PDB entry 5EEP and three distorted copies of it."""
    return create_attachment(Download("5eep.zip", build_example_archive()))


@router.get("/examples/table.csv", response_class=Response)
def get_example_table(study: StudyDep) -> Response:
    """Return a sample of the study's test rows."""
    return create_attachment(Download("table.csv", encode_csv(study.examples)))
