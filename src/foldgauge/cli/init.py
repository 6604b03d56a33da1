"""`foldgauge init`."""

import shlex
from pathlib import Path

import click


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--mirror",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A directory that contains CASP.csv, to work offline.",
)
def command(directory: Path, mirror: Path | None) -> None:
    """Start a study in your own directory.

    It gets all three pipelines, under Git and DVC. Nothing is overwritten.
    """
    from foldgauge.pipeline.init import create_study

    for name in create_study(directory, mirror):
        click.echo(f"Kept your {name}.", err=True)
        if name == ".gitignore":
            click.echo("Add /data/, /mlflow.db* and /mlartifacts/ to it.", err=True)
    click.echo("Wrote a study. Its settings are in params.yaml. To run it:", err=True)
    click.echo(f"  cd {shlex.quote(str(directory))} && ./run dvc repro", err=True)
