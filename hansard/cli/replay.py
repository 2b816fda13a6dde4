"""`hansard replay`."""

from typing import Annotated

import typer

from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.replay_report import replay_and_report

app = command_app()
EXAMPLES = examples("hansard replay", "hansard replay --rebuild --explain-skips")

ExplainOption = Annotated[bool, typer.Option("--explain-skips", help="Say what is left out, and why.")]


@app.command(epilog=EXAMPLES)
def replay(
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Start afresh. The old index answers meanwhile.")] = False,
    explain_skips: ExplainOption = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Bring the index up to date with the store, reading only what changed.

    The commands that read the index do this by themselves. Exits with 3 if history that it read had to be left out.
    """
    replay_and_report(store, rebuild=rebuild, explain=explain_skips, as_json=as_json)
