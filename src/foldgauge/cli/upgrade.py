"""`foldgauge upgrade`."""

from pathlib import Path

import click


@click.command()
@click.argument(
    "directory",
    metavar="[DIR]",
    default=".",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option("--trust", is_flag=True, help="Run the code that the study's models store.")
def command(directory: Path, trust: bool) -> None:
    """Upgrade a study to the installed version.

    Its settings, your edits, its models' predictions and its runs are kept. It is safe to
    interrupt and to repeat.
    """
    from foldgauge.migrations.study import upgrade_study

    for message in upgrade_study(directory, trust) or ["The study is up to date."]:
        click.echo(message, err=True)
