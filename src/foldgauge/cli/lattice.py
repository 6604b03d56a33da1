"""`foldgauge lattice`."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Literal

import click

from foldgauge.cli.output import validate_outputs
from foldgauge.cli.search import search_options, steps_option
from foldgauge.errors import InputError
from foldgauge.text import decode_text, read_text

METHODS = ("hybrid", "exchange", "anneal", "ga")
ALPHABETS = {"hp": "H and P", "bw": "B (as H) and W (as P)", "protein": "amino acids"}


@click.command()
@click.argument("sequence")
@click.option("--dim", type=click.IntRange(2, 3), default=2, show_default=True, help="3 is cubic.")
@click.option(
    "--alphabet",
    type=click.Choice(list(ALPHABETS), case_sensitive=False),
    help="The alphabet of SEQUENCE.  [default: detected]",
)
@search_options(METHODS)
@steps_option("steps")
@click.option(
    "-o",
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draw the fold to this .svg or .png file.",
)
def command(
    sequence: str,
    dim: int,
    alphabet: str | None,
    method: Literal["hybrid", "exchange", "anneal", "ga"],
    seed: int,
    seconds: float | None,
    target: float | None,
    as_json: bool,
    steps: int | None,
    picture: Path | None,
) -> None:
    """Fold an HP protein on the square or cubic lattice.

    SEQUENCE is written in H and P, in B and W, with counts as in 'H2(PH)3', or in amino acids.
    It may also be a FASTA or text file, or - for standard input.
    """
    from foldgauge.landscapes.budget import Budget
    from foldgauge.landscapes.lattice.ascii_art import render_conformation
    from foldgauge.landscapes.lattice.model import compute_lower_bound
    from foldgauge.landscapes.lattice.search import fold

    if picture and picture.suffix.lower() not in (".svg", ".png"):
        raise InputError(f"{picture}: the file name must end in .svg or .png")
    validate_outputs(picture, file_type="picture")
    budget = Budget(seconds, steps, target, interruptible=True)
    chain = _read_chain(sequence, alphabet)
    outcome = fold(chain, dim=dim, method=method, seed=seed, budget=budget)
    is_optimal = outcome.energy == compute_lower_bound(chain, dim)
    click.echo(f"{method}: {outcome.summary(target)}", err=True)
    if as_json:
        result: dict[str, object] = {"sequence": chain, "dim": dim, "method": method, "seed": seed}
        result |= {"energy": outcome.energy, "proven_optimal": is_optimal}
        result |= {"steps": outcome.steps, "stopped_by": outcome.stopped_by}
        click.echo(json.dumps(result | {"coordinates": outcome.state.tolist()}))
    else:
        click.echo(f"{chain}\nenergy {outcome.energy}{' (proven optimal)' if is_optimal else ''}\n")
        click.echo(render_conformation(chain, outcome.state, shutil.get_terminal_size().columns))
    if picture:
        from foldgauge.experiments.lattice.plotting import save_fold

        save_fold(chain, outcome.state, picture)


def _read_chain(argument: str, alphabet: str | None) -> str:
    """Return the HP string, and report its source and alphabet, since both can be ambiguous."""
    from foldgauge.landscapes.fasta import MAX_BYTES
    from foldgauge.landscapes.lattice.sequences import parse_sequence

    # os.path accepts a sequence that exceeds the maximum file name length.
    is_file = os.path.exists(argument) and not os.path.isdir(argument)  # noqa: PTH110, PTH112
    if argument == "-":
        text, source = decode_text(sys.stdin.buffer.read(), "standard input"), "standard input"
    elif is_file:
        text, source = read_text(Path(argument), MAX_BYTES), f"the file {argument}"
    elif set(argument) & set("./") and not argument.startswith(">"):
        raise InputError(f"{argument[:200]} is neither a file nor a sequence")
    else:
        text, source = argument, "the command line"
    chain, alphabet = parse_sequence(text, alphabet)
    description = f"one chain of {len(chain)} residues, written in {ALPHABETS[alphabet]}"
    click.echo(f"Read {description}, from {source}.", err=True)
    return chain
