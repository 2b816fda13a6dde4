"""`hansard mcp`."""

from backup.context import Context
from hansard.cli import flags
from hansard.cli.common import command_app, examples

app = command_app()


@app.command(epilog=examples("hansard mcp"))
def mcp(store: flags.Store = None) -> None:
    """Serve the archive to an agent, over stdio. The tools only read.

    `hansard install` tells an agent to start this. Any other MCP client can start it too.
    """
    from hansard.mcp_server import build_server

    build_server(Context.load(store)).run()
