"""Builds the study's table from decoys and natives, if `data.source` holds structures."""

from foldgauge.atomic_io import write_text
from foldgauge.study.layout import Study
from foldgauge.study.sources import resolve_source_path


def main() -> None:
    """Write the table, or an empty file if `data.source` is a table."""
    study = Study()
    if not study.has_structures():
        write_text(study.described, "")
        return
    # These imports are slow, and only structures need them.
    from foldgauge.study.decoys import describe_decoys
    from foldgauge.tables.write import write_table

    write_table(describe_decoys(resolve_source_path(study.params.data.source)), study.described)
