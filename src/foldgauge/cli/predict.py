"""`foldgauge predict`."""

import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, cast

import click

from foldgauge.cli.output import output_option, validate_outputs

if TYPE_CHECKING:
    from io import BufferedIOBase

    import pandas as pd

    from foldgauge.study.predict import PredictionChunk

_SPOOL_BYTES = 2**22


@click.command()
@click.argument(
    "inputs", metavar="[TABLE | STRUCTURES...]", nargs=-1, type=click.Path(allow_dash=True)
)
@click.option(
    "--model",
    metavar="NAME|FILE",
    help="Such as random_forest or classification.svm, or a file from `foldgauge export`.  "
    "[default: the best on validation rows]",
)
@click.option(
    "--study", type=click.Path(exists=True, file_okay=False), help="The study's directory."
)
@click.option("--explain", is_flag=True, help="Add each feature's contribution to each prediction.")
@click.option(
    "--trust", is_flag=True, help="Run code stored in a model that you did not train here."
)
@click.option("--encoding", metavar="NAME", help="Of a table that is not Unicode, such as cp1252.")
@output_option
def command(
    inputs: tuple[str, ...],
    model: str | None,
    study: str | None,
    explain: bool,
    trust: bool,
    encoding: str | None,
    output: Path | None,
) -> None:
    """Predict the RMSD, or the study's own target, for each row of a table.

    TABLE is CSV, TSV, Excel or Parquet, or - for standard input. A model that was trained on
    structures takes STRUCTURES too: files, directories or archives. The output is CSV.
    """
    is_piped = inputs in ((), ("-",))
    if is_piped and sys.stdin.isatty():
        raise click.UsageError("Name a table, or pipe one in.")
    validate_outputs(output, *(inputs or ["-"]), model)
    from foldgauge.parallel import track_progress
    from foldgauge.study.predict import DIGITS, iterate_predictions, resolve_model
    from foldgauge.tables.write import write_chunks

    trained = resolve_model(model, study, trust)  # imports the model's libraries
    source = cast("BufferedIOBase", sys.stdin.buffer) if is_piped else inputs
    chunks = iterate_predictions(trained, source, explain, encoding)
    summary = _PredictionSummary()
    frames = map(summary.add_chunk, track_progress(chunks, "predicting"))
    if output:
        write_chunks(frames, output, DIGITS)
    else:
        # A bad cell in a later chunk must not leave a partial table in a pipe.
        from tempfile import SpooledTemporaryFile

        with SpooledTemporaryFile(_SPOOL_BYTES, "w+", encoding="utf-8", newline="") as spool:
            write_chunks(frames, cast("TextIO", spool), DIGITS)
            spool.seek(0)
            shutil.copyfileobj(spool, sys.stdout)
    if trained.source == "synthetic":
        click.echo(
            "This model was trained on synthetic data, and says nothing of proteins.", err=True
        )
    for message in summary.list_messages():
        click.echo(message, err=True)
    if summary.problems:
        sys.exit(1)


@dataclass
class _PredictionSummary:
    row_count: int = 0
    outside_count: int = 0
    first_reason: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def add_chunk(self, chunk: PredictionChunk) -> pd.DataFrame:
        reasons = chunk.frame["outside_reason"][chunk.frame["outside_training"]]
        self.row_count += len(chunk.frame)
        self.outside_count += len(reasons)
        self.first_reason = self.first_reason or next(iter(reasons), "")
        self.notes += chunk.notes
        self.problems += chunk.problems
        return chunk.frame

    def list_messages(self) -> list[str]:
        outside = (
            f"{self.outside_count:,} of {self.row_count:,} rows lie far outside the training data; "
            f"see outside_reason. In the first, {self.first_reason}."
        )
        skipped = [f"Skipped {problem}" for problem in self.problems]
        return [*self.notes, *([outside] if self.outside_count else []), *skipped]
