"""Logs exactly one MLflow run for each distinct record."""

import json
import posixpath
import re
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from html.entities import codepoint2name

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID
from mlflow.utils.validation import MAX_ENTITY_KEY_LENGTH, MAX_PARAM_VAL_LENGTH

from foldgauge.records import Record
from foldgauge.tracking.store import ARTIFACT_ROOT_TAG, Store

_RECORD_TAG, _CHECKOUT_TAG = "record", "checkout"


def open_experiment(
    client: MlflowClient, store: Store, pipeline: str, view: Mapping[str, object]
) -> str:
    """Create or restore the experiment, save the `view` for `foldgauge ui`, and return the ID."""
    name = store.get_experiment_name(pipeline)
    experiment = client.get_experiment_by_name(name)
    if experiment is not None:
        experiment_id = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment_id)
    elif store.server:
        experiment_id = client.create_experiment(name)
    else:
        tags = {ARTIFACT_ROOT_TAG: store.artifacts.as_uri()}
        experiment_id = client.create_experiment(name, (store.artifacts / name).as_uri(), tags)
    client.set_experiment_tag(experiment_id, "mlflow.sharedViewState.board", json.dumps(view))
    return str(experiment_id)


def sync_runs(
    client: MlflowClient,
    experiment_id: str,
    records: Sequence[Record],
    tags: Mapping[str, str],
    checkout: str,
    *,
    mark_current: bool,
) -> dict[str, str]:
    """Log the records that have no run, and return the run IDs by record name.

    With `mark_current`, exactly these runs get the tag `current = true`. A record whose
    `details["parent"]` is the key of an earlier record becomes its child run.

    The caller holds the lock of `checkout`, so an unfinished run from it was killed and is
    deleted. An unfinished run from another checkout may be in progress.
    """
    finished_runs = []
    for run in _list_record_runs(client, experiment_id):
        if run.info.status == "FINISHED":
            finished_runs.append(run)
        elif run.data.tags.get(_CHECKOUT_TAG, "") == checkout:
            client.delete_run(run.info.run_id)
    runs_by_key = {run.data.tags[_RECORD_TAG]: run for run in finished_runs}

    tags = {**tags, _CHECKOUT_TAG: checkout} if checkout else tags
    run_ids = {}
    for record in records:
        if record.key not in runs_by_key:
            runs_by_key[record.key] = _log_record(client, experiment_id, record, tags)
            finished_runs.append(runs_by_key[record.key])
        elif mark_current:
            _update_timings(client, runs_by_key[record.key], record)
        run = runs_by_key[record.key]
        parent = runs_by_key.get(record.details.get("parent", ""))
        if parent and run.data.tags.get(MLFLOW_PARENT_RUN_ID) != parent.info.run_id:
            client.set_tag(run.info.run_id, MLFLOW_PARENT_RUN_ID, parent.info.run_id)
        for plot in record.plots:
            client.log_artifact(run.info.run_id, plot, "plots")
        run_ids[record.name] = run.info.run_id
    if mark_current:
        current_ids = set(run_ids.values())
        for run in finished_runs:
            is_current = str(run.info.run_id in current_ids).lower()
            if run.data.tags.get("current") != is_current:
                client.set_tag(run.info.run_id, "current", is_current)
    return run_ids


def find_run_id(client: MlflowClient, experiment_name: str, record: Record) -> str | None:
    """Return the ID of the finished run of `record`, if there is one."""
    experiment = client.get_experiment_by_name(experiment_name)
    query = f"tags.{_RECORD_TAG} = '{record.key}' AND attributes.status = 'FINISHED'"
    runs = client.search_runs([experiment.experiment_id], query) if experiment else []
    return runs[-1].info.run_id if runs else None


def escape_key(key: str) -> str:
    """Return a parameter or metric key that MLflow accepts.

    >>> escape_key("class_weight.<2 Å")
    'class_weight._lt_2 Å'
    """

    def escape_character(match: re.Match[str]) -> str:
        return f"_{codepoint2name.get(ord(match[0]), hex(ord(match[0])))}_"

    escaped = re.sub(r"[^\w./: -]", escape_character, key)
    # A key must also be a normalised relative path.
    if posixpath.normpath(escaped) != escaped or escaped.startswith((".", "/")):
        escaped = re.sub(r"^\.|/", escape_character, escaped) or "_"
    if len(escaped) > MAX_ENTITY_KEY_LENGTH:
        escaped = f"{escaped[: MAX_ENTITY_KEY_LENGTH - 9]}_{zlib.crc32(key.encode()):08x}"
    return escaped


def _list_record_runs(client: MlflowClient, experiment_id: str) -> list[Run]:
    """Return all runs except those that the user logged."""
    page = client.search_runs([experiment_id])
    runs = list(page)
    while page.token:
        page = client.search_runs([experiment_id], page_token=page.token)
        runs += page
    return [run for run in runs if _RECORD_TAG in run.data.tags]


def _log_record(
    client: MlflowClient, experiment_id: str, record: Record, tags: Mapping[str, str]
) -> Run:
    tags = {**tags, _RECORD_TAG: record.key, "kind": record.kind, "current": "false"}
    end_time = _get_time_ms()
    run = client.create_run(experiment_id, end_time - _get_duration_ms(record), tags, record.name)
    metrics = _build_metrics(record.metrics | _get_timings(record))
    for name, curve in record.curves.items():
        points = zip(curve.values, curve.steps, strict=True)
        metrics += [Metric(escape_key(name), value, end_time, step) for value, step in points]
    values = {escape_key(key): value for key, value in _flatten_params(record.params)}
    params = [Param(key, value[:MAX_PARAM_VAL_LENGTH]) for key, value in values.items()]
    client.log_batch(run.info.run_id, metrics=metrics, params=params)
    client.set_terminated(run.info.run_id, end_time=end_time)
    return run


def _update_timings(client: MlflowClient, run: Run, record: Record) -> None:
    """Log the timings of a repeated run, whose other results are equal."""
    if not _get_timings(record).items() <= run.data.metrics.items():
        client.log_batch(run.info.run_id, metrics=_build_metrics(_get_timings(record)))
    if run.info.end_time != (end_time := run.info.start_time + _get_duration_ms(record)):
        client.set_terminated(run.info.run_id, end_time=end_time)


def _get_duration_ms(record: Record) -> int:
    """Return the computation's duration. By default MLflow would show that of the logging."""
    return round(1000 * sum(record.seconds.values()))


def _get_time_ms() -> int:
    return time.time_ns() // 10**6


def _get_timings(record: Record) -> dict[str, float]:
    return {f"{name}_seconds": seconds for name, seconds in record.seconds.items()}


def _build_metrics(values: Mapping[str, float]) -> list[Metric]:
    return [Metric(escape_key(name), value, _get_time_ms(), 0) for name, value in values.items()]


def _flatten_params(params: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in params.items():
        if isinstance(value, Mapping):
            yield from _flatten_params(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)
