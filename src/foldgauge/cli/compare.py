"""`foldgauge compare`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from foldgauge.cli.output import create_output_option, output_option, validate_outputs
from foldgauge.cli.structures import (
    dask_option,
    paths_argument,
    print_results,
    resume_run,
    write_results,
)

if TYPE_CHECKING:
    from foldgauge.structures.matching.pairing import AlignmentMode
    from foldgauge.tables.rows import RowTable


@click.command()
@click.argument("native", type=click.Path())
@paths_argument
@click.option(
    "--alignment",
    type=click.Choice(["sequence", "structure"]),
    default="sequence",
    show_default=True,
    help="Pair residues by sequence, or by their coordinates alone, as TM-align does.",
)
@create_output_option(
    "--interfaces", help="Also write one row for each interface of each model here."
)
@create_output_option(
    "--residues", help="Also write each residue's native residue, distance in Å and lDDT here."
)
@create_output_option(
    "--ligands",
    help="Also write each native ligand's symmetry-corrected RMSD in its superposed pocket, "
    "and its protein–ligand lDDT, here.",
)
@click.option(
    "--superposed",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the models to this directory, superposed on their natives.",
)
@click.option(
    "--group",
    "groups",
    metavar="CHAINS",
    multiple=True,
    help="Count these chains of the native as one body in DockQ, such as H,L for an antibody. "
    "May be repeated.",
)
@dask_option
@output_option
def command(
    native: str,
    paths: tuple[str, ...],
    alignment: AlignmentMode,
    interfaces: Path | None,
    residues: Path | None,
    ligands: Path | None,
    superposed: Path | None,
    groups: tuple[str, ...],
    output: Path | None,
) -> None:
    """Measure true Cα RMSD, GDT_TS, TM-score, lDDT and DockQ against a native.

    NATIVE is one file, or a directory or archive with TARGET/native.pdb or TARGET.pdb for each
    target. PATHS are PDB or mmCIF files, directories or archives. Residues and chains are matched
    by sequence and position, regardless of their names and numbers. DNA and RNA count in lDDT and
    DockQ.

    The column ligand_rmsd is DockQ's term for the smaller chain of an interface. For small
    molecules and ions, use --ligands.
    """
    details = {"interfaces": interfaces, "residues": residues, "ligands": ligands}
    outputs = [output, *details.values()]
    validate_outputs(outputs, native, *paths)
    if superposed and superposed.resolve() in [path.resolve() for path in outputs if path]:
        raise click.UsageError(f"{superposed} is named for two outputs: choose another for one")
    from foldgauge.structures.comparison_tables import ComparisonOptions, compare_all

    options = ComparisonOptions(groups, alignment, bool(residues), bool(ligands), superposed)
    with resume_run(output, lambda: compare_all(native, paths, options).models, native):
        tables = compare_all(native, paths, options)
    for name, path in details.items():
        if path and tables.models.rows:
            write_results(getattr(tables, name), path)
    if ligands and tables.models.rows and not tables.ligands.rows:
        click.echo(
            f"Note: the compared chains have no native ligands; {ligands} has no rows", err=True
        )
    print_results(tables.models, tables.problems, output, _format_conclusion(tables.models))


def _format_conclusion(table: RowTable) -> str:
    """Name the best model of a single target, by DockQ if it has one and else by TM-score."""
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
    if (target_count := len({row["target"] for row in rows})) != 1:
        return f"Compared {len(rows):,} models of {target_count:,} targets."
    docked = [row for row in rows if row["dockq"] >= 0]
    best = max(docked or rows, key=lambda row: row["dockq" if docked else "tm_score"])
    is_multi_model = any(row["file"] == best["file"] and row["model"] > 1 for row in rows)
    name = best["file"] + (f", model {best['model']}" if is_multi_model else "")
    return (
        (f"Best of {len(rows):,}: {name}, with " if len(rows) > 1 else f"{name}: ")
        + (f"DockQ {best['dockq']:.2f}, " if docked else "")
        + f"TM-score {best['tm_score']:.2f}, lDDT {best['lddt']:.2f} and RMSD {best['rmsd']:.2f} Å."
    )
