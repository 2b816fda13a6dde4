"""`hansard show`."""

from sqlite3 import Connection
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import UsageError
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.reading import answered
from hansard.cli.transcript import print_text
from hansard.export.as_json import transcript_json
from hansard.export.as_markdown import markdown_of
from hansard.terminal import note, print_json
from hansard.wording.answers import omission_remark
from hansard.wording.text import counted
from memory.archive import FilterOptions, LoadedConversation, load_conversation, one_conversation

app = command_app()
EXAMPLES = examples(
    "hansard show 5194d168", "hansard show 5194 --from 40 --limit 5", "hansard show 5194 --markdown > chat.md"
)


@app.command(epilog=EXAMPLES)
def show(
    id: Annotated[str, typer.Argument(metavar="ID", help="The conversation's id, its start, or `last`.")],
    start: Annotated[int, typer.Option("--from", metavar="N", min=1, help="Begin at this message.")] = 1,
    limit: flags.Limit = 0,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten tool output and diffs.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    source: flags.Source = None,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Print one conversation, with its tool calls, files and commits. Credentials are left out."""
    if markdown and as_json:
        raise UsageError("--markdown and --json cannot be used together", "Choose one.")
    context = Context.load(store)

    def ask(db: Connection) -> LoadedConversation:
        one = one_conversation(db, id, FilterOptions(source).parse(context, db))
        return load_conversation(db, one, start - 1, limit or None)

    shown = answered(context, ask)
    if as_json:
        print_json(transcript_json(shown))
    elif markdown:
        print("".join(markdown_of(shown)), end="")
    else:
        print_text(shown, full=full)
    if remark := omission_remark(shown.conversation, shown.skipped):
        note(remark)
    if len(shown.messages) < shown.conversation.messages:
        note(f"Showing {len(shown.messages):,} of {counted(shown.conversation.messages, 'message')}.")
