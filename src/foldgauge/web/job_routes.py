"""The routes that start, poll and read the page's jobs."""

from collections.abc import AsyncIterator
from contextlib import closing
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from starlette.datastructures import FormData

from foldgauge.views import content, downloads
from foldgauge.views.reviews import Review
from foldgauge.web import structures
from foldgauge.web.dependencies import LimitsDep, ModelName, StudyDep, create_attachment
from foldgauge.web.features import ServedStudy
from foldgauge.web.jobs import Job, JobStore, ProgressReporter, Task
from foldgauge.web.tables import TablePredictions, TableUpload
from foldgauge.web.uploads import Uploads


def _get_job_store(request: Request) -> JobStore:
    return request.app.state.jobs


JobStoreDep = Annotated[JobStore, Depends(_get_job_store)]


def _get_job(job_id: str, jobs: JobStoreDep) -> Job:
    return jobs.get_job(job_id)


JobDep = Annotated[Job, Depends(_get_job)]


def _get_result[T](job: Job, result_type: type[T], version: str | None) -> T:
    """Return the latest result. Row indices are valid only within a `version`, if one is given."""
    latest, result = job.latest
    if version not in (str(latest), None) or not isinstance(result, result_type):
        raise HTTPException(409, "The result has changed meanwhile; load the page again")
    return result


def _get_review(job: JobDep, request: Request) -> Review:
    return _get_result(job, Review, request.path_params.get("version"))


def _get_predictions(job: JobDep, request: Request) -> TablePredictions:
    return _get_result(job, TablePredictions, request.path_params.get("version"))


async def _parse_large_form(request: Request, limits: LimitsDep) -> AsyncIterator[FormData]:
    """Parse a form with more than FastAPI's default limit of 1,000 files."""
    async with request.form(max_files=limits.structures.files) as form:
        yield form


ReviewDep = Annotated[Review, Depends(_get_review)]
PredictionsDep = Annotated[TablePredictions, Depends(_get_predictions)]

router = APIRouter(prefix="/page/jobs", include_in_schema=False)


@router.post("/structures")
def start_scoring(
    form: Annotated[FormData, Depends(_parse_large_form)], jobs: JobStoreDep, limits: LimitsDep
) -> str:
    """Start ranking the uploaded structures, and return the job's ID."""
    files, directory_files = (
        [file for file in form.getlist(field) if not isinstance(file, str)]
        for field in ("files", "in_folders")
    )
    uploads, consensus = Uploads(files, directory_files), form.get("consensus") == "true"

    def rank_uploads(_previous: None, reporter: ProgressReporter) -> Review:
        models = structures.read_models(uploads.iter_entries(limits.structures), limits, reporter)
        uploads.size += models.size
        return structures.rank_models(models, consensus, reporter)

    return jobs.add_job(uploads, rank_uploads).id


@router.post("/table")
def start_prediction(
    file: UploadFile, jobs: JobStoreDep, study: StudyDep, limits: LimitsDep, model: ModelName = None
) -> str:
    """Start predicting the uploaded table, and return the job's ID."""
    table = TableUpload.read(file, limits)
    return jobs.add_job(table, _create_prediction_task(study, table, model), "model").id


def _create_prediction_task(study: ServedStudy, table: TableUpload, model: str | None) -> Task:
    return lambda _previous, reporter: study.predict_table(table, model, reporter)


@router.get("/{job_id}")
def get_job_state(job: JobDep) -> dict[str, object]:
    """Return the job's progress, error and result version."""
    return job.poll_state()


@router.post("/{job_id}/cancel")
def cancel_job(job: JobDep) -> None:
    """Cancel the job's tasks, and keep the previous result."""
    job.cancel_tasks()


@router.delete("/{job_id}")
def delete_job(job_id: str, jobs: JobStoreDep) -> None:
    """Delete the job and its upload."""
    jobs.delete_job(job_id)


@router.post("/{job_id}/consensus")
def rescore_models(job: JobDep, consensus: Annotated[bool, Form()]) -> None:
    """Rank the job's models again, with or without the consensus."""

    def rerank_models(previous: object, reporter: ProgressReporter) -> object:
        if not isinstance(previous, Review) or ("consensus" in previous.table) == consensus:
            return previous
        review = structures.rank_models(previous.files, consensus, reporter)
        if not previous.truth:
            return review
        return structures.compare_models(review, previous.truth.candidates, reporter)

    job.add_task(rerank_models, "consensus")


@router.post("/{job_id}/natives", dependencies=[Depends(_get_review)])
def add_natives(job: JobDep, files: list[UploadFile], limits: LimitsDep) -> None:
    """Start comparing the job's models with the uploaded natives and the earlier ones."""
    with closing(Uploads(files)) as uploads:
        natives = structures.read_natives(uploads, limits)

    def compare_models(previous: Review, reporter: ProgressReporter) -> Review:
        # The first of equally matching natives is used, so the new ones come first.
        earlier = previous.truth.candidates if previous.truth else []
        return structures.compare_models(previous, [*natives, *earlier], reporter)

    job.add_task(compare_models)


@router.get("/{job_id}/{version}/ranking")
def get_ranking(review: ReviewDep) -> Response:
    """Return the ranking as JSON."""
    return JSONResponse(content.serialize_ranking(review))


@router.get("/{job_id}/{version}/csv")
def download_ranking(review: ReviewDep) -> Response:
    """Return the ranking as CSV."""
    return create_attachment(downloads.export_ranking(review))


@router.get("/{job_id}/{version}/models/{row}")
def get_model(review: ReviewDep, row: int) -> Response:
    """Return the coordinates and per-residue values of `row`."""
    return JSONResponse(content.serialize_model(review, row))


@router.get("/{job_id}/{version}/models/{row}/native")
def get_native(review: ReviewDep, row: int) -> Response:
    """Return the native of the target in `row`."""
    return JSONResponse(content.serialize_native(review, row))


@router.get("/{job_id}/{version}/models/{row}/{export_type}")
def download_model(
    review: ReviewDep, row: int, export_type: Literal["annotated", "trimmed"]
) -> Response:
    """Return the annotated or trimmed model in `row`."""
    return create_attachment(downloads.MODEL_EXPORTERS[export_type](review, row))


@router.post("/{job_id}/model")
def rerun_prediction(job: JobDep, study: StudyDep, model: ModelName = None) -> None:
    """Predict the job's table with another model, instead of any prediction in progress."""
    if not isinstance(job.upload, TableUpload):
        raise HTTPException(409, "This job has no table")
    job.add_task(_create_prediction_task(study, job.upload, model), "model")


@router.get("/{job_id}/{version}/predictions")
def get_predictions(predicted: PredictionsDep) -> Response:
    """Return the predictions as JSON."""
    return JSONResponse(predicted.to_json())


@router.get("/{job_id}/{version}/predictions.csv")
def download_predictions(predicted: PredictionsDep) -> Response:
    """Return the predictions as CSV."""
    return create_attachment(predicted.to_csv())
