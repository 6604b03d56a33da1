"""Trains one entry of `models`, or skips it if it does not apply to the target."""

import logging

from foldgauge.atomic_io import write_text
from foldgauge.study.layout import Study

logger = logging.getLogger(__name__)


def main(group: str, name: str) -> None:
    """Write the entry's model and records, or the reason why it has none."""
    study = Study()
    if rows := [row for row in study.list_rows() if (row.group, row.entry) == (group, name)]:
        from foldgauge.study.training import train_entry  # slow to import

        train_entry(study, rows)
        return
    message = f"models.{group}.{name} is skipped, because {study.schema.skip_reason}"
    write_text(study.get_model_path(group, name).with_name("skipped.txt"), f"{message}\n")
    logger.info(message)
