"""`foldgauge stage`."""

import signal
import sys

import click


@click.command()
@click.argument("pipeline")
@click.argument("stage")
@click.argument("arguments", nargs=-1)
def command(pipeline: str, stage: str, arguments: tuple[str, ...]) -> None:
    """Run one stage of a pipeline, as dvc.yaml does.

    PIPELINE is study, optimizers or scorer. Run it in the study's directory.
    """
    from foldgauge.pipeline.runner import run_stage

    signal.signal(signal.SIGTERM, _handle_sigterm)
    run_stage(pipeline, stage, *arguments)


def _handle_sigterm(signal_number: int, _frame: object) -> None:
    from foldgauge.process_pools import terminate_children

    terminate_children()
    sys.exit(128 + signal_number)
