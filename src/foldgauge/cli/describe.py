"""`foldgauge describe`."""

from pathlib import Path

import click

from foldgauge.cli.output import output_option, validate_outputs
from foldgauge.cli.structures import dask_option, paths_argument, print_results, resume_run


@click.command()
@paths_argument
@click.option(
    "--native",
    "--natives",
    type=click.Path(),
    help="Add `target` and `RMSD`, from one native, or from a directory or archive with "
    "TARGET/native.pdb or TARGET.pdb for each target.",
)
@dask_option
@output_option
def command(paths: tuple[str, ...], native: str | None, output: Path | None) -> None:
    """Tabulate physicochemical descriptors of structure files.

    PATHS are PDB or mmCIF files, directories or archives. These descriptors are not F1–F9 of the
    CASP table, and a model trained on that table can't use them.
    """
    validate_outputs(output, native, *paths)
    from foldgauge.structures.describe import describe_files

    with resume_run(output, lambda: describe_files(paths, native).table, native):
        table, problems = describe_files(paths, native)
    conclusion = f"Described {len(table):,} of {len(table) + len(problems):,} models."
    print_results(table, problems, output, conclusion)
