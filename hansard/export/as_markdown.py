"""A conversation as Markdown, alike in `show` and `export`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from hansard.wording.text import plain
from hansard.wording.transcript import SPEAKERS, about, facts_of, lines_of
from memory.archive import LoadedConversation

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token


def markdown_of(shown: LoadedConversation) -> Iterator[str]:
    """In pieces, each of which ends a line."""
    yield f"# {escaped(shown.conversation.title)}\n\n"
    for name, values in facts_of(shown):
        if values:
            yield f"- **{name}:** {'; '.join(map(escaped, values))}\n"
    for message in shown.messages:
        blocks = [f"## {message.position + 1}. {SPEAKERS[message.role]}"]
        blocks += [f"*{escaped(remarks)}*"] if (remarks := about(message)) else []
        blocks += ["\n".join(f"> {line}" for line in _prose(message.reasoning).split("\n"))] * bool(message.reasoning)
        if message.text:
            blocks += [_as_typed(message.text) if message.role == "prompt" else _prose(message.text)]
        for call in message.calls:
            blocks += [f"**{escaped(call.name)}**{' (failed)' * call.failed}"]
            if call.command or not any(edit.diff for edit in call.edits):
                blocks += [_fenced(call.command, "sh") if call.command else _fenced(call.arguments, "json")]
            blocks += [f"{escaped(edit.path)}\n\n{_fenced(edit.diff, 'diff')}" for edit in call.edits if edit.diff]
            blocks += [_fenced(call.result, "text")] if call.result else []
        yield "\n" + "\n\n".join(blocks) + "\n"


def escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>&|#~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", plain(text))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, *lines_of(text), fence])


def _as_typed(text: str) -> str:
    """A prompt is fenced unless it reads the same as Markdown: lines of plain words and `code`, with no indentation."""
    text = "\n".join(lines_of(text))
    paragraphs = (block.children for block in _parser().parse(text) if block.children)
    rendered = ("".join(map(_unchanged, tokens)) for tokens in paragraphs)
    return text if "\n\n".join(rendered) == text else _fenced(text, "text")


def _unchanged(token: "Token") -> str:
    return {"text": token.content, "code_inline": f"`{token.content}`"}.get(token.type, "")


def _prose(text: str) -> str:
    """Replies are Markdown already. One that holds HTML or an image, or would swallow what follows, is fenced."""
    text = "\n".join(lines_of(text))
    blocks = _parser().parse(f"{text}\n\n***")
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    is_safe = blocks[-1].type == "hr" and not kinds & {"html_block", "html_inline", "image"}
    return text if is_safe and "javascript:" not in text.lower() else _fenced(text, "text")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt()
