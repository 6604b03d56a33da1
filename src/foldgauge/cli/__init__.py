"""The `foldgauge` command. Each module here that defines `command` is a subcommand.

Commands parse, call and print. Their imports are local, so that `--help` is fast.
"""

import pkgutil
from importlib import import_module
from typing import Any

import click

from foldgauge.errors import format_user_error


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _list_modules() if self.get_command(ctx, name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _list_modules():
            return None
        return getattr(import_module(f"{__name__}.{cmd_name}"), "command", None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently when a reader such as `head` closes the pipe.
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from None  # without the usage text
        except Exception as error:
            if line := format_user_error(error):
                raise click.ClickException(line) from None
            raise


def _list_modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="foldgauge")
def main() -> None:
    """Tell how far a predicted protein structure is from the native one."""
    import logging

    # The library logs; the command line prints its messages on standard error.
    class EchoHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            click.echo(record.getMessage(), err=True)

    logger, handler = logging.getLogger("foldgauge"), EchoHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False

    @click.get_current_context().call_on_close
    def restore_logger() -> None:
        logger.removeHandler(handler)
        logger.propagate = True
