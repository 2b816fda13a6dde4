"""`hansard show`."""

from sqlite3 import Connection
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import UsageError
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.reading import answered, conversation_json, tokens_json
from hansard.cli.transcript import print_markdown, print_text
from hansard.terminal import note, print_json
from hansard.wording.answers import arguments_of, omission_remark
from hansard.wording.text import counted, instant
from memory.archive import FilterOptions, LoadedConversation, load_conversation, one_conversation
from memory.index.records import IndexedCall, IndexedMessage

app = command_app()
EXAMPLES = examples(
    "hansard show 5194d168", "hansard show 5194 --from 40 --limit 5", "hansard show 5194 --markdown > chat.md"
)


@app.command(epilog=EXAMPLES)
def show(
    id: Annotated[str, typer.Argument(metavar="ID", help="The conversation's id, or its start.")],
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
        print_json(_json(shown))
    elif markdown:
        print_markdown(shown)
    else:
        print_text(shown, full=full)
    if remark := omission_remark(shown.conversation, shown.skipped):
        note(remark)
    if len(shown.messages) < shown.conversation.messages:
        note(f"Showing {len(shown.messages):,} of {counted(shown.conversation.messages, 'message')}.")


def _json(shown: LoadedConversation) -> dict[str, object]:
    return {
        **conversation_json(shown.conversation),
        "children": [child.id for child in shown.children],
        "files": [file._asdict() for file in shown.files],
        "commits": [{"hash": one.hash, "branch": one.branch, "subject": one.subject} for one in shown.commits],
        "skipped": [{"path": one.path, "reason": one.reason, "count": one.times} for one in shown.skipped],
        "metadata": shown.metadata,
        "messages": list(map(_message_json, shown.messages)),
    }


def _message_json(message: IndexedMessage) -> dict[str, object]:
    return {
        "number": message.position + 1,
        **{name: getattr(message, name) for name in ("id", "role", "text", "reasoning", "model", "removed", "copied")},
        "time": instant(message.time),
        "tokens": message.tokens and tokens_json(message.tokens),
        "cost": message.cost,
        "tool_calls": list(map(_call_json, message.calls)),
    }


def _call_json(call: IndexedCall) -> dict[str, object]:
    return {**call._asdict(), "arguments": arguments_of(call), "edits": [edit._asdict() for edit in call.edits]}
