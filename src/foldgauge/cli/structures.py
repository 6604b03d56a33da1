"""Options and output shared by the commands that read structure files."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foldgauge.errors import InputError, WorkerError
from foldgauge.outputs import is_device, validate_outputs
from foldgauge.tables.rows import RowTable, convert_to_rows, format_aligned, write_rows
from foldgauge.text import escape_controls

if TYPE_CHECKING:
    import pandas as pd

    from foldgauge.structures.sources import InputProblem

paths_argument = click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False))


def _join_cluster(context: click.Context, _: click.Parameter, scheduler_url: str | None) -> None:
    if scheduler_url:
        from foldgauge.parallel import on_cluster

        context.with_resource(on_cluster(scheduler_url))


dask_option = click.option(
    "--dask",
    metavar="ADDRESS",
    callback=_join_cluster,
    expose_value=False,
    help="Work on this Dask cluster, such as tcp://HOST:8786, not on local processes.",
)


@contextmanager
def resume_run(
    output: Path | None,
    build_table: Callable[[], pd.DataFrame | RowTable],
    *references: str | Path | None,
) -> Iterator[None]:
    """Checkpoint the block's batch, so that the same command resumes it after an interruption.

    After Ctrl-C or a dead worker, `build_table` is called to tabulate the finished models, for
    which the batch is replayed from memory. `references` are other inputs, such as the natives.
    """
    from foldgauge.structures.checkpoint import hash_file_status, open_checkpoint
    from foldgauge.structures.sources import is_archive_name, is_structure_name

    context = click.get_current_context()
    options = {name: value for name, value in context.params.items() if name != "output"}
    files = [
        file
        for path in map(Path, filter(None, references))
        for file in (path.rglob("*") if path.is_dir() else [path])
        if file == path or is_structure_name(file.name) or is_archive_name(file.name)
    ]
    run_key = repr(
        (context.info_name, Path.cwd(), sorted(options.items()), hash_file_status(files))
    )
    partial_path = (
        output.with_suffix(f".partial{output.suffix}") if output and not is_device(output) else None
    )
    with open_checkpoint(run_key) as checkpoint:
        try:
            yield
        except KeyboardInterrupt, WorkerError:
            if checkpoint.completed:
                advice = "; run the same command to resume" if checkpoint.save() else ""
                checkpoint.is_replaying = True
                location = _write_partial_table(build_table, partial_path)
                count = len(checkpoint.completed)
                message = f"Interrupted after {count:,} models{location}{advice}"
                click.echo(escape_controls(message), err=True)
            raise
        if partial_path and checkpoint.path.exists():
            with suppress(InputError, OSError):
                validate_outputs(partial_path)
                partial_path.unlink()


def _write_partial_table(
    build_table: Callable[[], pd.DataFrame | RowTable], path: Path | None
) -> str:
    """Write the finished rows to `path` or to a pipe, and return the location for a message."""
    with suppress(InputError, OSError):
        validate_outputs(path)
        if path or not sys.stdout.isatty():
            write_results(build_table(), path)
            return f", whose rows are in {path or 'the output'}"
    return ""


def write_results(
    table: pd.DataFrame | RowTable, output: Path | None, conclusion: str = ""
) -> None:
    """Write a table to a file, as CSV to a pipe, or aligned to a terminal with `conclusion`."""
    from foldgauge.structures.batch import DECIMALS

    rows, is_terminal = convert_to_rows(table), sys.stdout.isatty()
    if is_terminal and not output:
        click.echo(format_aligned(rows, shutil.get_terminal_size().columns))
    else:
        write_rows(rows, output, DECIMALS)
    if is_terminal and conclusion:
        click.echo(("" if output else "\n") + escape_controls(conclusion))


def print_results(
    table: pd.DataFrame | RowTable,
    problems: Sequence[InputProblem],
    output: Path | None,
    conclusion: str = "",
) -> None:
    """Write the table, report each skipped input, and exit with status 1 if there are any."""
    table = convert_to_rows(table)
    if table.rows:
        write_results(table, output, conclusion)
    report_problems(problems, bool(table.rows))


def report_problems(problems: Sequence[InputProblem], has_rows: bool) -> None:
    """Report each skipped input, and exit with status 1 if there are any, or no rows."""
    for problem in problems:
        click.echo(escape_controls(f"Error: {problem}"), err=True)
    if problems:
        raise SystemExit(1)
    if not has_rows:
        raise click.ClickException("PATHS contain only natives, and no models")
