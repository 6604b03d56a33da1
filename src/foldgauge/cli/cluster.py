"""`foldgauge cluster`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foldgauge.cli.output import output_option, validate_outputs, write_output
from foldgauge.cli.search import search_options, steps_option

if TYPE_CHECKING:
    from foldgauge.landscapes.clusters import ClusterMethod, PotentialName

# Duplicates landscapes.clusters, which is too slow to import for --help. A test compares them.
METHODS = ("hopping", "ga", "de", "pso", "abc")
POTENTIALS = ("sutton-chen", "gupta", "lennard-jones")


@click.command()
@click.argument("atoms", metavar="N", type=int)
@click.option(
    "--potential",
    type=click.Choice(POTENTIALS, case_sensitive=False),
    default=POTENTIALS[0],
    show_default=True,
    help="The first two model nickel, in eV and Å; the last is in ε and σ.",
)
@search_options(METHODS)
@steps_option("local minimisations")
@output_option
def command(
    atoms: int,
    potential: PotentialName,
    method: ClusterMethod,
    seed: int,
    seconds: float | None,
    target: float | None,
    as_json: bool,
    steps: int | None,
    output: Path | None,
) -> None:
    """Find the lowest-energy cluster of N atoms.

    Prints it as extended XYZ. Without --seconds, the search runs for a fixed number of
    minimisations, so the seed determines the result.
    """
    from foldgauge.landscapes.budget import Budget
    from foldgauge.landscapes.clusters import lowest_cluster
    from foldgauge.landscapes.clusters.potentials import format_extended_xyz, get_energy_unit

    validate_outputs(output, file_type="JSON result" if as_json else "cluster")
    budget = Budget(seconds, steps, target, interruptible=True)
    outcome = lowest_cluster(atoms, potential, method=method, seed=seed, budget=budget)
    if as_json:
        result = {
            "energy": outcome.energy,
            "positions": outcome.state.tolist(),
            "potential": potential,
            "method": method,
            "seed": seed,
            "steps": outcome.steps,
            "stopped_by": outcome.stopped_by,
        }
        text = json.dumps(result) + "\n"
    else:
        text = format_extended_xyz(outcome.state, outcome.energy, potential)
    write_output(text, output)
    # The target has a tolerance, so test the stop reason instead of the energy.
    missed_target = None if outcome.stopped_by == "target" else target
    energy = f"{outcome.energy:.6f} {get_energy_unit(potential)}"
    summary = f"{method}: {energy} after {outcome.summary(missed_target)}"
    if atoms > 1 and not outcome.steps:
        summary += " No minimisation finished within the time limit."
    click.echo(summary, err=True)
