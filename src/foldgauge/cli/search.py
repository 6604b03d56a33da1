"""Options that the search commands share."""

from collections.abc import Callable, Sequence

import click

type Callback = Callable[..., None]


def search_options(methods: Sequence[str]) -> Callable[[Callback], Callback]:
    """Add `method`, `seed`, `seconds`, `target` and `as_json`. The first method is the default."""
    options = [
        click.option(
            "--method",
            type=click.Choice(methods, case_sensitive=False),
            default=methods[0],
            show_default=True,
        ),
        click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True),
        click.option(
            "--seconds",
            type=click.FloatRange(0, min_open=True),
            help="Time limit. Ctrl-C stops earlier, with the best result so far.",
        ),
        click.option("--target", type=float, help="Stop on reaching this energy."),
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
    ]

    def apply_options(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return apply_options


def steps_option(unit: str) -> Callable[[Callback], Callback]:
    """Add `steps`, whose help text names `unit`."""
    help_text = f"Stop after this many {unit}; reproducible, unlike --seconds."
    return click.option("--steps", type=click.IntRange(1), help=help_text)
