"""A command's output options, and their validation."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from foldgauge import outputs as library
from foldgauge.atomic_io import write_text

_BINARY_SUFFIXES = (".xlsx", ".xls", ".parquet")


def _check_suffix(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() in _BINARY_SUFFIXES:
        raise click.UsageError(f"The output is plain text, so it can't be named {path.name}.")
    return path


def create_output_option(
    *names: str, help: str
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Create an option that names an output text file."""
    path = click.Path(dir_okay=False, path_type=Path)
    return click.option(*names, type=path, callback=_check_suffix, help=help)


output_option = create_output_option("-o", "--output", help="Write here, not to standard output.")


def validate_outputs(
    outputs: Path | Sequence[Path | None] | None,
    *inputs: str | Path | None,
    file_type: library.FileType = "table",
) -> None:
    """Run `foldgauge.outputs.validate_outputs`, and report a failure as a usage error."""
    try:
        library.validate_outputs(outputs, *inputs, file_type=file_type)
    except library.OutputError as error:
        raise click.UsageError(str(error)) from None


def write_output(text: str, output: Path | None) -> None:
    """Write the text to `output`, atomically, or print it if `output` is None."""
    if output:
        write_text(output, text)
    else:
        click.echo(text, nl=False)
