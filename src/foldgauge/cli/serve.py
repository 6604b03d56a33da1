"""`foldgauge serve`."""

import click

_SHUTDOWN_SECONDS = 2  # the grace period for active requests after Ctrl-C or SIGTERM


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--study", type=click.Path(exists=True, file_okay=False), help="The study directory.")
@click.option(
    "--trust", is_flag=True, help="Run code stored in a study that you didn't train here."
)
def command(port: int, study: str | None, trust: bool) -> None:
    """Serve the web page and its JSON API, to this machine only.

    Port 0 selects a free port.
    """
    import socket
    from contextlib import suppress

    import uvicorn

    from foldgauge.errors import InputError
    from foldgauge.study.layout import Study
    from foldgauge.web.app import create_app

    try:
        root = Study.find(study).root
    except InputError:
        if study:
            raise
        root = None  # Structures are scored without a study.
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Port {port}: {error.strerror}; choose another with --port") from None
    # Accepted connections inherit this. Without it, a response body waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        create_app(root, trust=trust),
        log_level="warning",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    click.echo(f"http://127.0.0.1:{listener.getsockname()[1]}")
    click.echo("Ctrl-C stops the server.", err=True)
    with suppress(KeyboardInterrupt):
        server.run([listener])
