"""Assigns each column a role from its name and cells: feature, group, identifier or unused."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from foldgauge.errors import InputError
from foldgauge.tables import ColumnRole, split_words
from foldgauge.tables.features import MAX_INDICATOR_CATEGORIES, is_missing, is_numeric_column
from foldgauge.tables.read import Table

# id, decoy_id, "Model No." or modelID; but seq_id is a sequence identity, and lipid a word.
_IDENTIFIER_NAME = re.compile(
    r"(?i:^(index|row|serial)$|(^|[\W_])(id|idx|uid|no\.?|nr\.?|#)$)|[a-z](ID|Id)$|^#$"
)
_IDENTITY_NAME = re.compile(r"seq|pct|percent|%", re.IGNORECASE)
_INTEGER = r"[+-]?[0-9]+(?:[.,]0)?"
_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|[a-z]{3})[-/. ]\d{2,4})(?:[ t].*)?"
_MIN_MONOTONIC_FRACTION = 0.95  # below 1, since concatenated tables restart their counters
_MIN_COUNTER_VALUES = 10  # Fewer values can be monotonic by chance.
_MIN_ROWS_PER_CATEGORY, _MIN_ROWS_PER_NAMED_ID = 2, 10  # on average

_LABEL_SUFFIXES = {"id", "idx", "name", "code", "no", "nr", "number", "accession", "acc", "entry"}
_PERSON_NAMES = {"patient", "participant", "subject"}  # Their integers are labels, not amounts.
_ENTITY_NAMES = {"protein", "pdb", "uniprot", "native", "patient", "participant"}
# With few values, these may be features, such as a treatment group.
_AMBIGUOUS_ENTITY_NAMES = {
    *("target", "group", "family", "cluster", "complex", "sequence", "scaffold", "gene"),
    *("subject", "individual", "person", "donor", "animal", "specimen", "speaker"),
    *("user", "customer", "household"),
}
_ENTITY_PREFIXES = {"casp", "homology", "sequence", "protein", "target", "native", "pdb"}
_PROTEIN_ID = (  # of CASP, the PDB or UniProt, in lower case
    r"[thr][01]\d{3}(?:[-_sv].*)?|[1-9](?:[a-z][a-z\d]{2}|\d[a-z][a-z\d]|\d\d[a-z])(?:[_:.]?[a-z])?"
    r"|[opq]\d[a-z\d]{3}\d|[a-nr-z]\d(?:[a-z][a-z\d]{2}\d){1,2}"
)
_MIN_GROUPS, _MIN_AMBIGUOUS_GROUPS = 3, 10
_MAX_GROUP_FRACTION = 0.95  # of the rows; more distinct values identify rows


def assign_roles(
    table: Table,
    target: str,
    features: Sequence[str] | None,
    group: str | Literal[False] | None,
) -> dict[int, ColumnRole]:
    """Return the role of each column index. A `group` of None is detected, and False is none."""
    declared = [name for name in (target, group, *(features or [])) if name]
    indices = list(map(table.get_column_index, declared))
    if len(set(indices)) < len(indices):
        raise InputError("data.features repeats a column, or names the target or the group")
    columns = [cells for _, cells in table.cells.items()]
    roles: dict[int, ColumnRole] = {
        index: "numeric" if is_numeric_column(columns[index]) else "categorical"
        for index in indices
    }
    roles[indices[0]] = "target"
    undeclared = {index: cells for index, cells in enumerate(columns) if index not in roles}
    if group:
        roles[indices[1]] = "group"
        for index in _rank_group_candidates(undeclared):
            # No test row would have a training row's value in a column that subdivides the groups.
            if columns[indices[1]].groupby(columns[index]).nunique().max() == 1:
                roles[index] = "identifier"
    elif group is None:
        candidates = _rank_group_candidates(undeclared)
        roles |= {index: "identifier" if rank else "group" for rank, index in enumerate(candidates)}
    for index, cells in undeclared.items():
        if index not in roles:
            roles[index] = _infer_role(cells) if features is None else "unused"
    return dict(sorted(roles.items()))


def _infer_role(cells: pd.Series) -> ColumnRole:
    name = str(cells.name)
    if not name or name.casefold().startswith("unnamed:"):
        return "unused"
    is_named_id = bool(_IDENTIFIER_NAME.search(name)) and not _IDENTITY_NAME.search(name)
    if is_numeric_column(cells):
        # In a sorted table, a row identifier leaks the target.
        present = cells[~is_missing(cells)].str.strip()
        is_identifier = name.casefold() in ("id", "index") or (
            present.str.fullmatch(_INTEGER).all() and (is_named_id or _is_row_counter(present))
        )
        return "identifier" if is_identifier else "numeric"
    labels = _read_labels(cells)
    values = labels.drop_duplicates()
    if is_named_id and len(labels) < _MIN_ROWS_PER_NAMED_ID * len(values):
        return "identifier"
    if len(values) > MAX_INDICATOR_CATEGORIES and values.str.fullmatch(_DATE).all():
        return "unused"  # New rows have new dates.
    value_count = len(values) + (len(values) == 1 and len(labels) < len(cells))  # "x" or empty
    return "categorical" if 2 <= value_count <= len(labels) / _MIN_ROWS_PER_CATEGORY else "unused"


def _read_labels(cells: pd.Series) -> pd.Series:
    return cells[~is_missing(cells, numeric=False)].str.strip().str.lower()


def _is_row_counter(integers: pd.Series) -> bool:
    """Return whether the values are monotonic, or a permutation of a nearly contiguous range."""
    values = integers.str.replace(",", ".").astype(float).to_numpy()
    if len(values) < _MIN_COUNTER_VALUES:
        return False
    steps = np.diff(values)
    if max((steps > 0).sum(), (steps < 0).sum()) >= _MIN_MONOTONIC_FRACTION * len(steps):
        return True
    # Measured values as dense as this would repeat far more often.
    n_distinct = len(np.unique(values))
    return n_distinct >= _MIN_MONOTONIC_FRACTION * len(values) and np.ptp(values) < 2 * n_distinct


def _rank_group_candidates(columns: dict[int, pd.Series]) -> list[int]:
    """Return the columns that label a protein or a person with several rows, best first.

    The best has no missing label, an unambiguous name, and the fewest groups.
    """
    candidates = []
    for index, cells in columns.items():
        if min_groups := _get_min_group_count(cells):
            labels = _read_labels(cells)
            if min_groups <= (count := labels.nunique()) <= _MAX_GROUP_FRACTION * len(labels):
                candidates.append((len(labels) < len(cells), min_groups, count, index))
    return [index for *_, index in sorted(candidates)]


def _get_min_group_count(cells: pd.Series) -> int | None:
    """Return how many values make a column a group, or None if it labels no entity."""
    words = split_words(re.sub("(?i)uniprot", "uniprot", str(cells.name)))
    has_suffix = len(words) > 1 and words[-1] in _LABEL_SUFFIXES
    *prefixes, noun = (words[:-1] if has_suffix else words) or [""]
    if not set(prefixes) <= _ENTITY_PREFIXES:
        noun = ""
    is_ambiguous = noun in _AMBIGUOUS_ENTITY_NAMES
    if is_numeric_column(cells):  # `protein` may be an amount in grams.
        is_label = (has_suffix and not _IDENTITY_NAME.search(noun)) or noun in _PERSON_NAMES
        if not (is_label and _read_labels(cells).str.fullmatch(_INTEGER).all()):
            return None
    elif _read_labels(cells).str.fullmatch(_PROTEIN_ID).all():
        return _MIN_GROUPS if is_ambiguous or noun in _ENTITY_NAMES else _MIN_AMBIGUOUS_GROUPS
    if noun in _ENTITY_NAMES:
        return _MIN_GROUPS
    return _MIN_AMBIGUOUS_GROUPS if is_ambiguous else None
