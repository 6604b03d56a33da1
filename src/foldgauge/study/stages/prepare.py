"""Resolves the schema, and checks, cleans and splits the table."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldgauge.atomic_io import write_text
from foldgauge.errors import InputError
from foldgauge.records import Record
from foldgauge.study.layout import LABEL_COLUMNS, Study
from foldgauge.study.params import TASKS, StudyParams
from foldgauge.study.schema import Schema, infer_lower_is_better
from foldgauge.tables.clean import (
    MAX_FEATURES,
    CleanedTable,
    CleaningOptions,
    clean_table,
    count_suspect_rows,
)
from foldgauge.tables.dataset import Dataset, Split
from foldgauge.tables.limits import MAX_COLUMNS
from foldgauge.tables.read import Table, read_file
from foldgauge.tables.split import check_split_sizes, split_rows
from foldgauge.tables.target import MAX_CLASSES, ResolvedTarget

# Classifiers are slow and uninformative on a target that spans more classes of width 1.
_MAX_SPAN, _MAX_NATURAL_SPAN = 50, 1000
_MAX_NON_FEATURE_COLUMNS = 100
_POSITIVE_LABELS = ("yes", "y", "true", "positive")

logger = logging.getLogger(__name__)


def main() -> None:
    """Write the schema, the dataset, its splits and the record of its cleaning."""
    study = Study()
    params, from_structures = study.params, study.has_structures()
    table = _read_source_table(study)
    options = _get_cleaning_options(params)
    cleaned = (_clean_descriptors if from_structures else clean_table)(table, options)
    schema, dataset = _resolve_schema(cleaned, params), cleaned.dataset
    _log_schema(schema, params)
    splits = _create_splits(study, dataset)
    split = splits[study.get_split_path()]
    _validate_threshold(params.evaluation.threshold, schema, dataset.y[split.training])
    record = _build_record(params, schema, table, dataset, split)
    record.details["from_structures"] = from_structures
    if from_structures:
        unused = record.details["unused_columns"]
        record.details["unused_columns"] = [name for name in unused if name not in LABEL_COLUMNS]
    for reason, count in record.details["dropped"].items():
        if count:
            logger.warning("Dropped %d rows: %s", count, reason)

    dataset.save(study.dataset)
    for path, split in splits.items():
        split.save(path)
    write_text(study.schema_file, schema.model_dump_json(indent=1) + "\n")
    record.write(study.cleaning)


def _read_source_table(study: Study) -> Table:
    data = study.params.data
    expected = [name for name in (data.target, data.group, *(data.features or [])) if name]
    if study.has_structures():
        return read_file(study.described, expected, data.source)
    max_columns = MAX_COLUMNS if data.features else MAX_FEATURES + _MAX_NON_FEATURE_COLUMNS
    table = read_file(
        study.raw_table, expected, data.source, encoding=data.encoding, max_columns=max_columns
    )
    for note in table.notes:
        logger.warning("%s", note)
    return table


def _get_cleaning_options(params: StudyParams) -> CleaningOptions:
    data, order_reason = params.data, ""
    if params.evaluation.threshold is not None:
        order_reason = "evaluation.threshold is set"
    elif not (params.models.classification or params.models.both):
        order_reason = "models lists no classifier"
    return CleaningOptions(
        data.target, data.features, data.group, data.target_type, data.drop_duplicates, order_reason
    )


def _clean_descriptors(table: Table, options: CleaningOptions) -> CleanedTable:
    """Use only descriptors as features, since `predict` computes them from a structure."""
    descriptors = [name for name in table.cells if name not in LABEL_COLUMNS]
    unknown = {name.casefold() for name in options.features or []} - set(descriptors)
    if unknown or options.target.casefold() != "rmsd":
        raise InputError(
            "With structures, data.target is RMSD, and data.features are among "
            + ", ".join(descriptors)
        )
    group = "homology_group" if options.group is None else options.group
    options = options._replace(features=options.features or descriptors, group=group)
    # A copy of a decoy under another file name is a duplicate.
    cells = table.cells.drop(columns=[name for name in ("file", "model") if name != group])
    cleaned = clean_table(replace(table, cells=cells), options)
    proteins = table.get_text("target").to_numpy(str)
    return cleaned._replace(dataset=replace(cleaned.dataset, targets=proteins))


def _resolve_schema(cleaned: CleanedTable, params: StudyParams) -> Schema:
    """Return the schema, or raise InputError if no entry of `models` applies to it."""
    target, name = cleaned.target, params.data.target
    tasks, skip_reason = _select_tasks(name, target)
    if not any(row.task in tasks for row in params.models.iterate_rows()):
        raise InputError(
            f"models.{tasks[0]} is empty, and no other entry applies: {skip_reason}; "
            "add an entry, or set data.target_type"
        )
    if better := params.evaluation.better:
        lower_is_better = better == "lower"
    elif len(target.classes) == 2:
        lower_is_better = _find_positive_index(target) == 0
    else:
        lower_is_better = infer_lower_is_better(name)
    return Schema(
        target=name,
        target_type=target.type,
        target_type_reason=target.reason,
        classes=target.classes,
        lower_is_better=lower_is_better,
        tasks=tasks,
        skip_reason=skip_reason,
        group=next((column for column, role in cleaned.roles.items() if role == "group"), None),
        roles=cleaned.roles,
        drop_duplicates=cleaned.drop_duplicates,
    )


def _select_tasks(name: str, target: ResolvedTarget) -> tuple[tuple[str, ...], str]:
    """Return the applicable tasks, and why the other one does not apply."""
    if target.type == "nominal":
        return ("classification",), f"{name} is nominal"
    classes = np.unique(np.floor(target.y))
    span, is_fraction = int(np.ptp(classes)) + 1, 0 <= target.y.min() < target.y.max() <= 1
    if span == 1 or (is_fraction and target.type == "continuous"):
        return ("regression",), f"{name} lies within one class of width 1"
    # The published method classifies an RMSD by whole Å.
    has_natural_classes = target.type == "ordinal" or "rmsd" in name.casefold()
    max_span = _MAX_NATURAL_SPAN if has_natural_classes else _MAX_SPAN
    if span > max_span or len(classes) > MAX_CLASSES:
        return ("regression",), f"{name} spans {span:,} classes of width 1"
    return TASKS, ""


def _find_positive_index(target: ResolvedTarget) -> int:
    """Return the index of the class `yes`, of the larger number, or else of the rarer class."""
    labels = [label.casefold() for label in target.classes]
    if indices := [index for index, label in enumerate(labels) if label in _POSITIVE_LABELS]:
        return indices[0]
    return int(target.reason != "text" or target.y.mean() <= 0.5)


def _log_schema(schema: Schema, params: StudyParams) -> None:
    for line in schema.format_lines():
        logger.info("%s", line)
    if skipped := schema.list_skipped_entries(params.models):
        logger.info("Skipped, because %s: %s", schema.skip_reason, ", ".join(skipped))
    logger.info("To override: data.target_type, data.features, data.group, evaluation.better")
    if schema.group and params.split.protocol in ("random", "tabarena"):
        logger.warning(
            "split.protocol is %s, so rows with the same %s lie on both sides; use grouped",
            params.split.protocol,
            schema.group,
        )


def _create_splits(study: Study, dataset: Dataset) -> dict[Path, Split]:
    """Return the main split and those of `split.compare`, by path."""
    seed, params = study.params.seed, study.params.split
    options = params.model_dump(exclude={"protocol", "compare"})
    split = split_rows(dataset, params.protocol, seed, **options)
    check_split_sizes(
        split, dataset, params.protocol, params.test_fraction, params.validation_fraction
    )
    return {study.get_split_path(): split} | {
        study.get_split_path(protocol, draw): split_rows(dataset, protocol, seed + draw, **options)
        for protocol, draw in study.list_compared_splits()
    }


def _validate_threshold(threshold: float | None, schema: Schema, y: np.ndarray) -> None:
    if threshold is None:
        return
    if schema.is_nominal:
        raise InputError("evaluation.threshold needs a numeric target; set it to null")
    if not y.min() < threshold <= y.max():
        raise InputError(
            f"evaluation.threshold is {threshold:g}, but the training targets "
            f"range from {y.min():g} to {y.max():g}"
        )


def _build_record(
    params: StudyParams, schema: Schema, table: Table, dataset: Dataset, split: Split
) -> Record:
    data = params.data
    dropped = {"exact duplicate": len(dataset.y) - len(split.training) - len(split.test)}
    if unlabelled := len(table.cells) - len(dataset.y):
        dropped["no target"] = unlabelled
    missing_counts = zip(dataset.features, np.isnan(dataset.X).sum(axis=0).tolist(), strict=True)
    unused_roles = ("identifier", "derived", "unused")
    return Record(
        kind="data",
        name="data",
        params={
            "seed": params.seed,
            "data": {
                "source": Path(data.source).name,
                "digest": dataset.compute_digest(),
                "target": data.target,
                "target_type": schema.target_type,
                "features": data.features,
                "group": schema.group,
                "drop_duplicates": schema.drop_duplicates,
            },
            "split": params.split.model_dump(exclude={"compare"}),
        },
        metrics={
            "rows_read": len(table.cells),
            "rows_training": len(split.training),
            "rows_validation": len(split.validation),
            "rows_test": len(split.test),
        },
        details={
            "features": dataset.features,
            "unused_columns": [name for name, role in schema.roles.items() if role in unused_roles],
            "identifiers": schema.list_columns("identifier"),
            "dropped": dropped,
            "flagged": count_suspect_rows(dataset, data.target),
            "gaps": {name: count for name, count in missing_counts if count},
            "categories": {name: len(values) for name, values in dataset.categories.items()},
            "classes": dataset.classes,
        },
    )
