"""Builds a Dataset from a Table, and finds its leaks, duplicate rows and suspect rows."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from foldgauge.errors import InputError, LimitExceededError
from foldgauge.tables import ColumnRole, TargetType, casp, leaks
from foldgauge.tables.dataset import Dataset
from foldgauge.tables.features import is_missing, is_numeric_column, list_categories, read_features
from foldgauge.tables.read import Table
from foldgauge.tables.roles import assign_roles
from foldgauge.tables.target import MAX_CLASSES, ResolvedTarget, resolve_numeric_target

MIN_ROWS = 40
MAX_FEATURES = 1000
_MAX_CHANCE_FRACTION = 0.1  # of the repeated rows, for them to count as copies
_COLLISION_COLUMNS = 3  # More columns would rarely be independent.
_LEAK_ADVICE = "which would leak the target; list the columns to use in data.features"

logger = logging.getLogger(__name__)


class CleaningOptions(NamedTuple):
    """The keys of `data` that say how to interpret a table."""

    target: str
    features: Sequence[str] | None = None
    group: str | Literal[False] | None = None
    target_type: Literal["auto", TargetType] = "auto"
    drop_duplicates: Literal["auto"] | bool = "auto"
    order_reason: str = ""
    """A setting that implies an ordered target, if there is one."""


class CleanedTable(NamedTuple):
    """A Dataset, and the decisions that produced it."""

    dataset: Dataset
    target: ResolvedTarget
    roles: dict[str, ColumnRole]
    drop_duplicates: bool


def clean_table(table: Table, options: CleaningOptions) -> CleanedTable:
    """Resolve the columns' roles, and convert the rows that have a target to a Dataset."""
    declared = [options.target, options.group, *(options.features or [])]
    table.require_columns(name for name in declared if name)
    _require_feature_count(len(options.features or [None]), table.source)
    target_cells = table.get_text(options.target)
    is_numeric = is_numeric_column(target_cells)
    table = replace(table, cells=table.cells[~is_missing(target_cells, is_numeric)].copy())
    _require_row_count(len(table.cells), table.source)

    titles = list(table.cells.columns)
    roles = assign_roles(table, options.target, options.features, options.group)
    features = options.features or [
        titles[index] for index, role in roles.items() if role in ("numeric", "categorical")
    ]
    _require_feature_count(len(features), table.source)
    categories = {
        name: list_categories(table.get_text(name))
        for name in features
        if roles[table.get_column_index(name)] == "categorical"
    }
    if empty := [name for name, values in categories.items() if not values]:
        raise InputError(f"{table.source}: the column {empty[0]} is empty")
    X, target = _read_values(table, features, categories, options, is_numeric)
    dataset = Dataset(
        np.array(features),
        X,
        target.y,
        np.arange(len(X)),
        categories=categories,
        classes=target.classes,
        lines=table.cells.index.to_numpy(int),
        stratified=target.type != "continuous",
    )
    derived = _find_derived_features(dataset, options, is_numeric, table.source)
    roles |= dict.fromkeys(map(table.get_column_index, derived), "derived")
    dataset = dataset.drop_features(derived)
    _require_feature_count(len(dataset.features), table.source)
    if not target.classes:
        _reject_target_formula(dataset, options, table.source)

    dataset, drop_duplicates = _mark_duplicates(dataset, table, roles, options.drop_duplicates)
    _require_row_count(len(dataset.list_used_rows()), table.source)
    group = next((titles[index] for index, role in roles.items() if role == "group"), None)
    dataset = _assign_groups(dataset, table, group, options)
    named_roles = {titles[index]: role for index, role in roles.items() if titles[index]}
    return CleanedTable(dataset, target, named_roles, drop_duplicates)


def _require_row_count(row_count: int, source: str) -> None:
    if row_count < MIN_ROWS:
        raise InputError(f"{source} needs at least {MIN_ROWS} different rows")


def _require_feature_count(feature_count: int, source: str) -> None:
    if not 1 <= feature_count <= MAX_FEATURES:
        error = LimitExceededError if feature_count else InputError
        raise error(f"{source} has {feature_count:,} features, not 1 to {MAX_FEATURES:,}")


def _read_values(
    table: Table,
    features: Sequence[str],
    categories: dict[str, list[str]],
    options: CleaningOptions,
    is_numeric: bool,
) -> tuple[np.ndarray, ResolvedTarget]:
    """Parse the target with the features, so that they share one decimal mark."""
    name = options.target
    labels = {} if is_numeric else {name: _list_text_classes(table, options)}
    numbers = read_features(table, [name, *features], categories | labels)
    X, y = np.ascontiguousarray(numbers[:, 1:]), numbers[:, 0]
    if np.ptp(y) == 0:
        raise InputError(f"{table.source}: {name} is the same in every row")
    if labels:
        return X, ResolvedTarget("nominal", "text", y, labels[name])
    return X, resolve_numeric_target(name, y, options.target_type, options.order_reason)


def _list_text_classes(table: Table, options: CleaningOptions) -> list[str]:
    classes = list_categories(table.get_text(options.target))
    if options.target_type not in ("auto", "nominal"):
        raise InputError(
            f"data.target_type is {options.target_type}, but {options.target} holds text, such as "
            f"{classes[0][:40]!r}; replace it by numbers, or use nominal"
        )
    if len(classes) > min(MAX_CLASSES, len(table.cells) / 2):
        raise InputError(
            f"{table.source}: {options.target} holds {len(classes):,} different texts, such as "
            f"{classes[0][:40]!r}; it should hold numbers, or up to {MAX_CLASSES} classes"
        )
    return classes


def _find_derived_features(
    dataset: Dataset, options: CleaningOptions, is_numeric: bool, source: str
) -> list[str]:
    """Return the unlisted categorical features that copy the target, and reject other copies."""
    is_listed, derived = bool(options.features), []
    for name, values in zip(dataset.features, dataset.X.T, strict=True):
        column, y = values[~np.isnan(values)], dataset.y[~np.isnan(values)]
        if len(y) < MIN_ROWS / 2 or np.ptp(y) == 0:
            continue
        is_copy = bool(dataset.classes) and leaks.is_relabelling(column, y)
        if name in dataset.categories:
            column = pd.Series(y).groupby(column).transform("mean").to_numpy()
        is_copy = is_copy or leaks.is_target_copy(column, y, linear_only=is_listed)
        if dataset.classes and not (is_copy or is_listed):
            is_copy = leaks.separates_classes(column, y, adjacent_only=is_numeric)
        if is_copy and (is_listed or name not in dataset.categories):
            raise InputError(
                f"{source}: {name} is a copy of {options.target}, or is computed from it, "
                + _LEAK_ADVICE
            )
        derived += [name] * is_copy
    return derived


def _reject_target_formula(dataset: Dataset, options: CleaningOptions, source: str) -> None:
    """Reject an arithmetic formula of unlisted features, and warn of any other exact one."""
    names = [name for name in dataset.features if name not in dataset.categories]
    if formula := leaks.find_target_formula(names, dataset.select_columns(names), dataset.y):
        message = f"{options.target} is {formula.operation} of {', '.join(formula.columns)}"
        if formula.is_arithmetic and not options.features:
            raise InputError(f"{source}: {message}, {_LEAK_ADVICE}")
        logger.warning("%s, so the models' errors will be near zero", message)


def _mark_duplicates(
    dataset: Dataset, table: Table, roles: dict[int, ColumnRole], setting: Literal["auto"] | bool
) -> tuple[Dataset, bool]:
    """Mark the rows that equal an earlier row in every column, identifiers included."""
    columns = [dataset.y, *dataset.X.T]
    columns += [
        pd.factorize(table.cells.iloc[:, index].str.strip())[0]
        for index, role in roles.items()
        if role not in ("target", "numeric", "categorical")
    ]
    values = pd.DataFrame(np.column_stack(columns))
    is_repeat = values.duplicated().to_numpy()
    drop = _has_copies(values, is_repeat.sum()) if setting == "auto" else setting
    if is_repeat.any() and setting == "auto" and not drop:
        logger.info(
            "Kept %d repeated rows, which chance explains; see data.drop_duplicates",
            is_repeat.sum(),
        )
    return replace(dataset, is_duplicate=is_repeat & drop), drop


def _has_copies(values: pd.DataFrame, repeat_count: int) -> bool:
    """Return whether rows repeat far more often than independent observations would."""
    if not repeat_count:
        return False
    collision_probabilities = sorted(
        (column.value_counts(normalize=True, dropna=False) ** 2).sum()
        for _, column in values.items()
    )
    expected_pairs = len(values) ** 2 / 2 * np.prod(collision_probabilities[:_COLLISION_COLUMNS])
    return bool(expected_pairs < _MAX_CHANCE_FRACTION * repeat_count)


def _assign_groups(
    dataset: Dataset, table: Table, group: str | None, options: CleaningOptions
) -> Dataset:
    """Group by the `group` column, by CASP's backbone, or else each row with its copies."""
    if group:
        labels = table.get_text(group)
        is_empty = (labels == "").to_numpy(bool)
        if is_empty.any() and options.group:
            row = labels.index[is_empty][0]
            raise InputError(f"{table.source}, row {row}, column {group}: the cell is empty")
        groups = _factorize_groups(labels.to_numpy(str), is_empty)
        return replace(dataset, groups=groups, targets=labels.to_numpy(str))
    if (backbone := _get_casp_column(dataset, options.target, casp.BACKBONE_FEATURE)) is not None:
        return replace(dataset, groups=_factorize_groups(backbone, np.isnan(backbone)))
    values = pd.DataFrame(np.column_stack([dataset.X, dataset.y]))
    if not _has_copies(values, values.duplicated().sum()):
        return dataset
    hashes = pd.util.hash_pandas_object(values, index=False)
    return replace(dataset, groups=pd.factorize(hashes)[0])


def _factorize_groups(labels: np.ndarray, is_missing_label: np.ndarray) -> np.ndarray:
    """Return consecutive group IDs. A row without a label is a group of its own."""
    own_ids = len(labels) + np.arange(len(labels))
    return pd.factorize(np.where(is_missing_label, own_ids, pd.factorize(labels)[0]))[0]


def count_suspect_rows(dataset: Dataset, target: str) -> dict[str, int]:
    """Count suspect rows by reason. They are not dropped, since new data has such rows too."""
    masks = {}
    if "rmsd" in target.casefold() and not dataset.stratified:
        masks["target is 0, probably the native itself"] = dataset.y == 0
    f7, f9 = (_get_casp_column(dataset, target, name) for name in ("F7", "F9"))
    if f7 is not None and f9 is not None:
        repeats = pd.DataFrame({"F7": f7, "target": dataset.y}).duplicated() & ~np.isnan(f7)
        is_too_large = f7 > casp.MAX_VALID_F7
        masks |= {
            "F7 and target repeat an earlier row's": repeats.to_numpy(),
            "F7 is 0, a failed computation": f7 == 0,
            f"F7 is over {casp.MAX_VALID_F7:,}, a failed computation": is_too_large,
            f"F9 is {casp.FAILED_F9}, a failed computation": f9 == casp.FAILED_F9,
        }
    return {reason: int(rows.sum()) for reason, rows in masks.items()}


def _get_casp_column(dataset: Dataset, target: str, name: str) -> np.ndarray | None:
    """Return column `name` if the features are a subset or superset of the CASP table's.

    Many tables name their columns f1 to f9, so the target must be an RMSD, or F3 equal F2 / F1.
    """
    columns = dict(zip(map(str.upper, dataset.features), dataset.X.T, strict=True))
    if not (columns.keys() <= casp.FEATURES.keys() or columns.keys() >= casp.FEATURES.keys()):
        return None
    f1, f2, f3 = (columns.get(key, np.array([np.nan])) for key in ("F1", "F2", "F3"))
    has_casp_ratio = (np.isclose(f1 * f3, f2, rtol=1e-3) & (f3 > 0) & (f3 < 1)).mean() > 0.5
    return columns.get(name) if has_casp_ratio or "rmsd" in target.casefold() else None
