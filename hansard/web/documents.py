"""Exports in each format. The HTML is made of the app's own templates and styles, in one file that loads nothing."""

import base64
import hashlib
import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from backup.files import as_builtins
from hansard.export import ExportFormat
from hansard.export.as_json import transcript_json
from hansard.export.as_markdown import escaped, markdown_of
from hansard.export.preparing import ExportedConversation
from hansard.web import markup
from hansard.web.calls import gist, named_arguments
from hansard.web.rendering import TEMPLATES, shown_safely
from hansard.wording.answers import in_project, omission_remark
from memory.index.records import IndexedConversation

_STYLES = ("base.css", "transcript.css")


def document(
    format: ExportFormat, conversations: Iterable[ExportedConversation], names: Mapping[str, str], *, is_list: bool
) -> Iterator[bytes]:
    """In pieces. `names` has the agents' names by id. Unless `is_list`, there is exactly one conversation."""
    if format is ExportFormat.HTML:
        pieces = _html(conversations, names, is_list)
    else:
        pieces = _json(conversations, is_list) if format is ExportFormat.JSON else _markdown(conversations)
    return (piece.encode(errors="backslashreplace") for piece in pieces)


def file_stem(one: IndexedConversation) -> str:
    """A name that is safe on every system and in a header, whatever the id holds."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", f"{one.source}-{one.id}")[:150]


def _markdown(conversations: Iterable[ExportedConversation]) -> Iterator[str]:
    for number, (shown, removed) in enumerate(conversations):
        yield "\n" * bool(number)
        yield from markdown_of(shown)
        remarks = filter(None, [removed.in_words(), omission_remark(shown.conversation, shown.skipped)])
        yield f"\n---\n\nExported with Hansard. {escaped(' '.join(remarks))}\n"


def _json(conversations: Iterable[ExportedConversation], is_list: bool) -> Iterator[str]:
    yield "[\n" * is_list
    for number, (shown, removed) in enumerate(conversations):
        text = json.dumps(as_builtins(transcript_json(shown) | {"removed": asdict(removed)}), indent=2)
        yield ",\n" * bool(number) + textwrap.indent(text, "  " * is_list)
    yield "\n]\n" if is_list else "\n"


def _html(conversations: Iterable[ExportedConversation], names: Mapping[str, str], is_list: bool) -> Iterator[str]:
    styles = "".join((Path(__file__).parent / "static" / name).read_text("utf-8") for name in _STYLES)
    digest = base64.b64encode(hashlib.sha256(styles.encode()).digest()).decode()
    template = TEMPLATES.get_template("export.html")
    for number, (shown, removed) in enumerate(conversations):
        one = shown.conversation
        page = template.render(
            shown._asdict(),
            is_first=number == 0,
            title="Conversations" if is_list else one.title or "Untitled",
            styles=markup.style_sheet(styles),
            digest=digest,
            one=one,
            agent=names.get(one.source, one.source),
            removed=removed.in_words(),
            omissions=omission_remark(one, shown.skipped),
            anchor=f"c{number + 1}-" * is_list,
            in_project=partial(in_project, conversation=one),
            gist=partial(gist, conversation=one),
            arguments_of=named_arguments,
        )
        yield shown_safely(page) + "\n"
    yield "</main>\n</body>\n</html>\n"
