"""The options that `score` and `trim` share."""

from collections.abc import Callable
from pathlib import Path

import click

_HUB_SENTINEL = "\0hub"  # the value of a bare --esm; not a valid path


def resolve_esm_option(
    esm: str | None, models: tuple[str, ...]
) -> tuple[bool | str, tuple[str, ...]]:
    """Return `esm` and the models. A bare --esm takes the next argument, which may be a model."""
    if esm is None or esm == _HUB_SENTINEL:
        source: bool | str = esm is not None
    elif Path(esm).is_file() or not (models or Path(esm, "config.json").exists()):
        source, models = True, (esm, *models)
    else:
        source = esm
    if not models:
        raise click.UsageError("Missing argument: a model.")
    return source, models


def add_evidence_options[F: Callable[..., None]](command: F) -> F:
    """Add --confidence, --esm and --scorer to `command`."""
    options = [
        click.option(
            "--confidence",
            type=click.Choice(["auto", "plddt", "none"], case_sensitive=False),
            default="auto",
            show_default=True,
            help="auto: detect the predictor's pLDDT, ipTM and PAE. plddt: read the B-factor "
            "column as pLDDT. none: ignore them.",
        ),
        click.option(
            "--esm",
            metavar="[DIRECTORY]",
            is_flag=False,
            flag_value=_HUB_SENTINEL,
            help="Add the language model ESM-2, from DIRECTORY or the model hub (600 MB).",
        ),
        click.option(
            "--scorer",
            type=click.Path(dir_okay=False, path_type=Path),
            help="A scorer that pipelines/scorer trained, instead of the shipped one.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
