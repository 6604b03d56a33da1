"""`foldgauge export`."""

from pathlib import Path

import click

from foldgauge.cli.output import validate_outputs


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--model",
    metavar="NAME",
    help="Such as random_forest or classification.svm.  [default: the best on validation rows]",
)
@click.option(
    "--study", type=click.Path(exists=True, file_okay=False), help="The study's directory."
)
@click.option(
    "--trust", is_flag=True, help="Run code stored in a model that you did not train here."
)
def command(file: Path, model: str | None, study: str | None, trust: bool) -> None:
    """Write a trained model to one file, which works without the study.

    Apply it with `foldgauge predict --model FILE`.
    """
    from foldgauge.study.layout import Study
    from foldgauge.study.predict import export

    resolved_study = Study.find(study)
    row = resolved_study.find_row(model)
    model_files = [
        resolved_study.get_model_path(other.group, other.entry)
        for other in resolved_study.list_rows()
    ]
    validate_outputs(file, *model_files, file_type="model")
    is_code_free = export(file, row.name, study=study, trust=trust)
    click.echo(f"Wrote {row.name} to {file}.", err=True)
    if not is_code_free:
        click.echo("Its estimator is stored with code, so predict will need --trust.", err=True)
