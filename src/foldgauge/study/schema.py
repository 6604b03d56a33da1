"""What a study's table holds: the target's type and direction, and each column's role.

The `prepare` stage resolves and stores it, and every later step reads `Study.schema`.
"""

import re
import textwrap
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from foldgauge.records import Record
from foldgauge.study.params import TASKS, ModelsParams
from foldgauge.tables import ColumnRole, TargetType, split_words

_SIMILARITY_NAME = re.compile(r"lddt|gdt|dockq|^i?p?tm($|[\W_])|tm.?score|^qs|^cad", re.IGNORECASE)
_SIMILARITY_WORDS = {"accuracy", "quality", "similarity", "fnat", "ipsae"}
_ERROR_WORDS = {
    *("error", "errors", "err", "loss", "deviation", "distance", "dist", "diff", "difference"),
    *("delta", "deficit", "minus", "residual", "rmsd", "rmse", "mae", "mse", "pae", "rank"),
}
_ROLE_LABELS: dict[ColumnRole, str] = {
    "numeric": "Numeric features",
    "categorical": "Categorical features",
    "group": "Group, kept on one side of the split",
    "identifier": "Identifiers, excluded",
    "derived": "Determined by the target, excluded",
    "unused": "Unused",
}
_MAX_LINE_LENGTH = 400


class Schema(BaseModel):
    """The content of data/prepared/schema.json. The field names are stored keys."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    target: str
    target_type: TargetType
    target_type_reason: str = ""
    """The evidence for `target_type`, as a phrase."""
    classes: list[str] = []
    """The labels of a nominal target, which `Dataset.y` indexes. Empty for the other types."""
    lower_is_better: bool = True
    """For a binary target, whether the positive class is `classes[0]`."""
    tasks: tuple[str, ...] = TASKS
    """The applicable tasks. The default model belongs to the first."""
    skip_reason: str = ""
    """Why the task that is missing from `tasks` does not apply."""
    group: str | None = None
    """The column that `data.group` names, or the detected one."""
    roles: dict[str, ColumnRole] = {}
    """The role of each named column, in the table's order."""
    drop_duplicates: bool = True

    @classmethod
    def from_cleaning_record(cls, record: Record) -> Self:
        """Return the schema that a study of format 1 or 2 implied. It has no `roles`."""
        data, classes = record.params["data"], record.details.get("classes") or []
        return cls(
            target=data["target"],
            target_type="nominal" if classes else "continuous",
            classes=classes,
            lower_is_better=infer_lower_is_better(data["target"]),
            tasks=("classification",) if classes else TASKS,
            skip_reason="the target is nominal" if classes else "",
            group=data.get("group"),
        )

    @property
    def is_nominal(self) -> bool:
        """Whether the target's values are unordered classes."""
        return self.target_type == "nominal"

    @property
    def is_binary(self) -> bool:
        """Whether the target is nominal with two classes."""
        return len(self.classes) == 2

    @property
    def positive_class(self) -> str | None:
        """The class that the AUC and the precision of a binary target refer to."""
        return self.classes[not self.lower_is_better] if self.is_binary else None

    def list_columns(self, role: ColumnRole) -> list[str]:
        """List the columns that have `role`."""
        return [name for name, other in self.roles.items() if other == role]

    def list_skipped_entries(self, models: ModelsParams) -> list[str]:
        """List the entries of `models`, as `group.name`, that serve no applicable task."""
        skipped_tasks = [task for task in TASKS if task not in self.tasks]
        return [f"{task}.{name}" for task in skipped_tasks for name in getattr(models, task)]

    def format_lines(self) -> list[str]:
        """Describe the target and the columns' roles, for the log and the report."""
        if self.is_binary:
            detail = f"the positive class is {self.positive_class}"
        elif self.is_nominal:
            detail = f"{len(self.classes)} classes"
        else:
            detail = f"{'lower' if self.lower_is_better else 'higher'} is better"
        reason = f" ({self.target_type_reason})" if self.target_type_reason else ""
        lines = [f"Target: {self.target}, {self.target_type}{reason}; {detail}"]
        lines += [
            f"{label}: {', '.join(names)}"
            for role, label in _ROLE_LABELS.items()
            if (names := self.list_columns(role))
        ]
        lines.append(f"Tasks: {', '.join(self.tasks)}")
        return [textwrap.shorten(line, _MAX_LINE_LENGTH, placeholder=" ...") for line in lines]


def infer_lower_is_better(target: str) -> bool:
    """Return False if `target` names a similarity measure, and not an error of one.

    >>> [infer_lower_is_better(name) for name in ("RMSD", "lddt", "lddt_error", "1-TMscore")]
    [True, False, True, True]
    """
    words = set(split_words(target))
    is_error = bool(words & _ERROR_WORDS or re.match(r"(1|100)\s*[-−]|Δ", target))
    return is_error or not (_SIMILARITY_NAME.search(target) or words & _SIMILARITY_WORDS)
