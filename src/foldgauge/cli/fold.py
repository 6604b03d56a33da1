"""`foldgauge fold`."""

import json
from pathlib import Path
from typing import BinaryIO, Literal

import click

from foldgauge.cli.output import output_option, validate_outputs, write_output
from foldgauge.cli.search import search_options
from foldgauge.text import decode_text

METHODS = ("lshade", "ga", "pso", "de")


def _parse_weights(
    _: click.Context, __: click.Parameter, options: tuple[str, ...]
) -> dict[str, float]:
    try:
        return {
            name.strip(): float(value) for name, value in (option.split("=") for option in options)
        }
    except ValueError:
        raise click.BadParameter("expected TERM=NUMBER, such as total_area=-0.01") from None


@click.command()
@click.argument("fasta", type=click.File("rb"))
@search_options(METHODS)
@click.option(
    "--encoding",
    type=click.Choice(("torsions", "cartesian")),
    default="torsions",
    show_default=True,
)
@click.option("--population", type=click.IntRange(4, 10_000), default=100, show_default=True)
@click.option("--generations", type=click.IntRange(1), default=1400, show_default=True)
@click.option(
    "--weight",
    "weights",
    metavar="TERM=NUMBER",
    multiple=True,
    callback=_parse_weights,
    help="Change a term's weight; a negative one maximises the term.",
)
@click.option("--native", type=click.Path(), help="Also report the Cα RMSD to this structure.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Path of the PNG convergence plot.  [default: next to --output]",
)
@output_option
def command(
    fasta: BinaryIO,
    method: str,
    seed: int,
    seconds: float | None,
    target: float | None,
    as_json: bool,
    encoding: Literal["torsions", "cartesian"],
    population: int,
    generations: int,
    weights: dict[str, float],
    native: str | None,
    plot: Path | None,
    output: Path | None,
) -> None:
    """Fold a chain by its physicochemical properties, and print it as PDB.

    This is a benchmark for optimisers, not competitive with modern structure predictors.
    """
    from foldgauge.landscapes.budget import Budget
    from foldgauge.landscapes.chain.search import fold
    from foldgauge.landscapes.fasta import parse_fasta
    from foldgauge.structures.compare import compute_matched_rmsd
    from foldgauge.structures.read import read_structure
    from foldgauge.structures.write import to_pdb

    if plot is None and output and (output.is_file() or not output.exists()):
        plot = output.with_name(f"{output.stem}.convergence.png")
    inputs = getattr(fasta, "name", None), native
    validate_outputs(output, *inputs, file_type="JSON result" if as_json else "structure")
    validate_outputs(plot, *inputs, output, file_type="picture")
    sequence = parse_fasta(decode_text(fasta.read(), getattr(fasta, "name", "standard input")))
    reference = read_structure(native) if native else None
    folded = fold(
        sequence,
        method=method,
        seed=seed,
        encoding=encoding,
        weights=weights,
        population=population,
        generations=generations,
        budget=Budget(seconds, target=target, interruptible=True),
    )
    text = to_pdb(folded.structure)
    metrics = {"rmsd": compute_matched_rmsd(folded.structure, reference)} if reference else {}
    if as_json:
        result = {"energy": folded.objective, "terms": folded.terms, **metrics}
        text = json.dumps(result | {"method": method, "seed": seed, "pdb": text}) + "\n"
    write_output(text, output)
    if plot:
        from foldgauge.experiments.chain.report import plot_run

        plot_run(folded.history, method, plot)
    summary = f"{method}: objective {folded.objective:.2f}"
    if metrics:
        summary += f", {metrics['rmsd']:.2f} Å from the native"
    if target is not None and folded.objective > target:
        summary += ". The target was not reached."
    click.echo(summary, err=True)
