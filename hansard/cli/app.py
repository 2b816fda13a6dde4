"""`hansard app`."""

from typing import Annotated

import typer

from hansard.cli import flags
from hansard.cli.common import command_app, examples

app = command_app()


@app.command("app", epilog=examples("hansard app", "hansard app --port 8750 --no-browser"))
def app_command(
    port: Annotated[
        int | None, typer.Option("--port", metavar="N", min=0, max=65535, help="By default, any that is free.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    store: flags.Store = None,
) -> None:
    """Review conversations, memories and backups in a browser.

    It listens on this machine only, until Ctrl-C. The address that it prints holds a token, so keep it private.
    """
    from hansard.web.server import serve

    serve(store, port or 0, open_browser=not no_browser)
