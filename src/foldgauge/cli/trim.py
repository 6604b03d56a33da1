"""`foldgauge trim`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from foldgauge.cli.scoring import add_evidence_options, resolve_esm_option
from foldgauge.cli.structures import print_results

if TYPE_CHECKING:
    from foldgauge.scoring.confidence.plddt import ConfidenceMode


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(readable=False), metavar="PATHS...")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(readable=False),
    help="The PDB or mmCIF file to write, or a directory for many models.",
)
@click.option(
    "--max-error", type=float, help="The maximal predicted error to keep, in Å.  [default: 1.5]"
)
@click.option("--keep", type=float, help="Or the fraction of residues to keep, in (0, 1].")
@click.option(
    "--b-factors/--no-b-factors",
    default=True,
    show_default=True,
    help="Write B-factors in Å² from the predicted errors, or keep the input's column.",
)
@click.option("--split-domains", is_flag=True, help="Write each rigid domain as one chain.")
@add_evidence_options
def command(
    paths: tuple[str, ...],
    output: str,
    max_error: float | None,
    keep: float | None,
    b_factors: bool,
    split_domains: bool,
    confidence: ConfidenceMode,
    esm: str | None,
    scorer: Path | None,
) -> None:
    """Write the reliable part of models, for docking or molecular replacement.

    PATHS are as in `score`. Ligands, ions and nucleic acids that touch the reliable residues are
    written too. The table on standard output lists the selected ranges and rigid domains, with
    predicted RMSD, and what was removed.
    """
    from foldgauge.outputs import OutputError
    from foldgauge.scoring.trim import trim_files
    from foldgauge.text import escape_controls

    language, paths = resolve_esm_option(esm, paths)
    try:
        result = trim_files(
            paths,
            output,
            max_error=max_error,
            keep=keep,
            b_factors=b_factors,
            split_domains=split_domains,
            confidence=confidence,
            esm=language,
            scorer=scorer,
        )
    except OutputError as error:
        raise click.UsageError(str(error)) from None
    for note in result.notes:
        click.echo(escape_controls(f"Note: {note}"), err=True)
    count = int((result.parts["part"] == "all").sum()) if result.models else 0
    conclusion = f"Wrote {count:,} trimmed model{'s' * (count != 1)} to {output}"
    print_results(result.parts, result.problems, None, conclusion)
