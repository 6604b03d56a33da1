"""`foldgauge ui`."""

import signal
from contextlib import nullcontext, suppress

import click


@click.command()
@click.argument("experiment", default="study")
@click.option("--port", type=click.IntRange(1, 65535), default=5000, show_default=True)
@click.option(
    "--study", type=click.Path(exists=True, file_okay=False), help="The study's directory."
)
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
def command(experiment: str, port: int, study: str | None, no_browser: bool) -> None:
    """Open MLflow on the sorted leaderboard.

    EXPERIMENT is study, optimizers or scorer.
    """
    import webbrowser

    from foldgauge.study.layout import Study
    from foldgauge.tracking.store import Store
    from foldgauge.tracking.ui import get_board_path, serve_ui

    store = Store(Study.find(study).root)
    path = get_board_path(store, experiment)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM stops the server too.
    is_remote = store.uri.startswith(("http:", "https:"))
    server_context = (
        nullcontext((store.uri.rstrip("/"), None)) if is_remote else serve_ui(store.uri, port)
    )
    with suppress(KeyboardInterrupt), server_context as (url, server):
        click.echo(url + path)
        click.echo("Click “Override saved view” once, and MLflow keeps these columns.", err=True)
        if not no_browser:
            webbrowser.open(url + path)
        if server:
            click.echo("Ctrl-C stops the server.", err=True)
            server.wait()
