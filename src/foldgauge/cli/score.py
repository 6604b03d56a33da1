"""`foldgauge score`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foldgauge.cli.output import create_output_option, output_option, validate_outputs
from foldgauge.cli.scoring import add_evidence_options, resolve_esm_option
from foldgauge.cli.structures import dask_option, report_problems, resume_run, write_results
from foldgauge.tables.rows import RowTable
from foldgauge.text import escape_controls

if TYPE_CHECKING:
    from foldgauge.scoring.confidence.plddt import ConfidenceMode


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(readable=False), metavar="PATHS...")
@click.option("--consensus", is_flag=True, help="Use the agreement among each target's models.")
@add_evidence_options
@click.option(
    "--threshold",
    type=float,
    default=2.0,
    show_default=True,
    help="The RMSD in Å that probability_below refers to.",
)
@create_output_option(
    "--residues", help="Write each residue's predicted lDDT and error in Å to this table."
)
@create_output_option(
    "--interfaces", help="Write a row for each pair of chains in contact to this table."
)
@click.option(
    "--annotate",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write copies to this directory, with per-residue lDDT (0–100) in the B-factor column.",
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the ranking and a 3D view of the best models as one HTML file.",
)
@click.option(
    "--native",
    type=click.Path(readable=False),
    help="With --report: one or more native structures, to add the true scores.",
)
@dask_option
@output_option
def command(
    paths: tuple[str, ...],
    consensus: bool,
    confidence: ConfidenceMode,
    esm: str | None,
    scorer: Path | None,
    threshold: float,
    residues: Path | None,
    interfaces: Path | None,
    annotate: Path | None,
    report: Path | None,
    native: str | None,
    output: Path | None,
) -> None:
    """Predict RMSD, GDT_TS, lDDT and DockQ without a native, each target's best model first.

    PATHS are PDB or mmCIF files, gzipped or not, directories, and tar or zip archives. A file that
    can't be scored is reported, the others are scored, and the exit status is 1.
    """
    language, paths = resolve_esm_option(esm, paths)
    if native and not report:
        raise click.UsageError("--native is for --report; `foldgauge compare` gives a table.")
    validate_outputs([output, residues, interfaces], scorer, native, report, *paths)
    validate_outputs(report, scorer, native, *paths, file_type="report")
    from foldgauge.scoring.rank import score_files

    if annotate:
        from foldgauge.scoring.annotation import validate_annotation, write_annotated

        validate_annotation(paths, annotate, [output, residues, interfaces, report])
    options: dict[str, Any] = {
        "confidence": confidence,
        "esm": language,
        "threshold": threshold,
        "scorer": scorer,
    }
    with resume_run(output, lambda: score_files(paths, **options).rows, scorer):
        if report:
            from foldgauge.views.reviews import review_files

            review = review_files(paths, native, consensus=consensus, **options)
            ranking = review.ranking
        else:
            ranking = score_files(paths, consensus=consensus, **options)
    for note in ranking.notes():
        click.echo(escape_controls(f"Note: {note}"), err=True)
    if ranking.models:
        tables = (residues, ranking.by_residue), (interfaces, ranking.by_interface)
        try:
            for path, build_table in tables:
                if path:
                    write_results(build_table(), path)
            if report:
                review.save(report)
            if annotate:
                write_annotated(paths, ranking, annotate)
        finally:  # A failure above must not lose the ranking.
            write_results(ranking.rows, output, _format_conclusion(ranking.rows))
    report_problems(ranking.problems, bool(ranking.models))


def _format_conclusion(table: RowTable) -> str:
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
    best = [row for row in rows if row["rank"] == 1]
    if len(best) > 1:
        rmsds = [row["predicted_rmsd"] for row in best]
        return (
            f"{len(rows):,} models of {len(best):,} targets; the targets' best models have "
            f"predicted RMSDs from {min(rmsds):.1f} to {max(rmsds):.1f} Å."
        )
    row = best[0]
    name = row["file"]
    if sum(other["file"] == name for other in rows) > 1:
        name += f", model {row['model']}"
    subject = f"The best of {len(rows):,} models is {name}" if len(rows) > 1 else name
    dockq = row["predicted_dockq"]
    return (
        f"{subject}: predicted RMSD {row['predicted_rmsd']:.1f} Å, lDDT {row['predicted_lddt']:.2f}"
        + (f", DockQ {dockq:.2f}." if dockq is not None and not math.isnan(dockq) else ".")
    )
