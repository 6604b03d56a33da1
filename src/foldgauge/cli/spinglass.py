"""`foldgauge spinglass`."""

import json
from pathlib import Path
from typing import Literal

import click

from foldgauge.cli.output import validate_outputs
from foldgauge.cli.search import search_options, steps_option
from foldgauge.errors import InputError

METHODS = ("renormalize", "ga", "exact")


@click.command()
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--size", type=int, metavar="L", help="Use a random ±1 torus of L×L spins.")
@click.option(
    "--instance", type=click.IntRange(0), help="The seed of that torus.  [default: --seed]"
)
@click.option(
    "--save-instance",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write that torus to an edge list.",
)
@search_options(METHODS)
@steps_option("steps")
def command(
    file: Path | None,
    size: int | None,
    instance: int | None,
    save_instance: Path | None,
    method: Literal["renormalize", "ga", "exact"],
    seed: int,
    seconds: float | None,
    target: float | None,
    as_json: bool,
    steps: int | None,
) -> None:
    """Find the ground state of a spin glass.

    FILE is an edge list in Gset's format: a line `spins bonds`, then `i j w` for each bond,
    counting spins from 1. The energy is the sum of w·s(i)·s(j).
    """
    from foldgauge.landscapes.budget import Budget
    from foldgauge.landscapes.spinglass import ground_state, random_torus, read_gset, write_gset

    validate_outputs(save_instance, file_type="spin glass")
    budget = Budget(seconds, steps, target, interruptible=True)
    if file is not None and size is None:
        if instance is not None or save_instance:
            raise InputError("--instance and --save-instance require --size instead of a file")
        glass = read_gset(file)
    elif size is not None and file is None:
        glass = random_torus(size, size, seed if instance is None else instance)
    else:
        raise InputError("specify either an edge-list file or --size L")
    if save_instance:
        write_gset(glass, save_instance)
    outcome = ground_state(glass, method=method, seed=seed, budget=budget)
    energy = int(outcome.energy) if outcome.energy.is_integer() else outcome.energy
    is_optimal = method == "exact" and outcome.steps == glass.size
    click.echo(f"{method}: {outcome.summary(target)}", err=True)
    if as_json:
        result: dict[str, object] = {"method": method, "seed": seed, "energy": energy}
        result |= {"energy_per_spin": energy / glass.size, "proven_optimal": is_optimal}
        result |= {"steps": outcome.steps, "stopped_by": outcome.stopped_by}
        click.echo(json.dumps(result | {"spins": outcome.state.tolist()}))
        return
    click.echo(f"energy {energy:.12g}{' (proven optimal)' if is_optimal else ''}")
    click.echo(
        f"{energy / glass.size:.6g} per spin, for {glass.size} spins and {glass.bonds} bonds\n"
    )
    signs = "".join("+" if spin > 0 else "-" for spin in outcome.state)
    row_length = size or 80
    click.echo(
        "\n".join(signs[start : start + row_length] for start in range(0, len(signs), row_length))
    )
