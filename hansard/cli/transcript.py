"""A conversation as text for the terminal, or as Markdown."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from hansard.cli.reading import fitted, local, marks_of
from hansard.terminal import styled
from hansard.wording.answers import in_project
from hansard.wording.text import counted, money, plain, tilde
from memory.archive import LoadedConversation
from memory.index.records import IndexedCall, IndexedConversation, IndexedMessage

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_SPEAKERS = {"prompt": "Prompt", "reply": "Reply", "summary": "Compacted", "note": "Note"}
_COLOURS = {"prompt": "green", "reply": "cyan", "summary": "yellow", "note": "yellow"}
_SHORT_LINES, _SHORT_WIDTH, _SHORT_LIST = 12, 400, 20


def print_text(shown: LoadedConversation, *, full: bool) -> None:
    print(styled(plain(shown.conversation.title), "bold"))
    for name, values in _facts(shown):
        hidden = 0 if full else len(values[_SHORT_LIST:])
        for at, value in enumerate(values[: len(values) - hidden] + [f"… {hidden:,} more"] * bool(hidden)):
            print(f"{styled((name if at == 0 else '').ljust(9), 'dim')} {plain(value)}")
    for message in shown.messages:
        speaker = styled(f"#{message.position + 1} {_SPEAKERS[message.role]}", _COLOURS[message.role])
        print(f"\n{speaker}  {styled(plain(_about(message)), 'dim')}".rstrip())
        for line in _lines(message.reasoning):
            print(styled(f"  ~ {line}", "dim"))
        for line in _lines(message.text):
            print(f"  {line}".rstrip())
        for call in message.calls:
            _print_call(call, shown.conversation, full=full)


def print_markdown(shown: LoadedConversation) -> None:
    print(f"# {_escaped(shown.conversation.title)}\n")
    for name, values in _facts(shown):
        if values:
            print(f"- **{name}:** {'; '.join(map(_escaped, values))}")
    for message in shown.messages:
        blocks = [f"## {message.position + 1}. {_SPEAKERS[message.role]}"]
        blocks += [f"*{_escaped(about)}*"] if (about := _about(message)) else []
        blocks += ["\n".join(f"> {line}" for line in _prose(message.reasoning).split("\n"))] * bool(message.reasoning)
        blocks += [_prose(message.text)] * bool(message.text)
        for call in message.calls:
            blocks += [f"**{_escaped(call.name)}**{' (failed)' * call.failed}"]
            if call.command or not any(edit.diff for edit in call.edits):
                blocks += [_fenced(call.command, "sh") if call.command else _fenced(call.arguments, "json")]
            blocks += [f"{_escaped(edit.path)}\n\n{_fenced(edit.diff, 'diff')}" for edit in call.edits if edit.diff]
            blocks += [_fenced(call.result, "text")] if call.result else []
        print("\n" + "\n\n".join(blocks))


def _facts(shown: LoadedConversation) -> Iterator[tuple[str, list[str]]]:
    one, tokens = shown.conversation, shown.conversation.tokens
    yield "Id", [one.id]
    gone = ["gone: only the store still has it"] * one.gone
    yield "Source", [", ".join(filter(None, [one.source, one.model, *["scheduled"] * one.scheduled, *gone]))]
    yield "Project", [tilde(one.project_here)] if one.project_here else []
    yield "Machines", [", ".join(shown.machines)] if shown.machines else []
    yield "Time", [" to ".join(dict.fromkeys([local(one.started), local(one.updated)]))]
    counts = (
        counted(one.prompts, "prompt"),
        counted(one.replies, "reply", "replies"),
        counted(one.tool_calls, "tool call"),
    )
    yield "Length", [", ".join(counts)]
    parts = {
        "input": tokens.input,
        "cache read": tokens.cache_read,
        "cache write": tokens.cache_write,
        "output": tokens.output,
    }
    spent = [f"{count:,} {name}" for name, count in parts.items() if count] + [money(one.cost)] * bool(one.cost)
    yield "Tokens", [", ".join(spent)] if spent else []
    yield "Parent", [f"{one.parent} (this is its {one.relation or 'child'})"] if one.parent else []
    yield "Children", [f"{child.id} ({', '.join(marks_of(child)) or 'child'})" for child in shown.children]
    yield "Edited", [in_project(file.path, one) for file in shown.files if file.edits]
    yield "Read", [in_project(file.path, one) for file in shown.files if not file.edits]
    yield "Commits", [f"{commit.hash} {commit.subject}" for commit in shown.commits]


def _about(message: IndexedMessage) -> str:
    marks = ["removed from the agent's history"] * message.removed + ["copied from the parent"] * message.copied
    return ", ".join(filter(None, [local(message.time) if message.time else "", message.model, *marks]))


def _print_call(call: IndexedCall, conversation: IndexedConversation, *, full: bool) -> None:
    edited = ", ".join(in_project(edit.path, conversation) for edit in call.edits)
    first, *rest = _shortened(call.command or edited or call.arguments, full=full) or [""]
    failed = styled(" (failed)", "red") if call.failed else ""
    print(f"  {styled('> ' + plain(call.name), 'bold')}{failed} {first}".rstrip())
    for line in rest:
        print(f"    {line}")
    for edit in call.edits:
        for line in _shortened(edit.diff.removeprefix("@@\n"), full=full):
            print(f"    {styled(line, {'+': 'green', '-': 'red'}.get(line[:1], 'dim'))}")
    for line in _shortened(call.result or "", full=full):
        print(styled(f"    | {line}".rstrip(), "dim"))


def _lines(text: str) -> list[str]:
    return plain(text.replace("\r\n", "\n").strip("\n"), keep="\n\t").split("\n") if text.strip() else []


def _shortened(text: str, *, full: bool) -> list[str]:
    lines = _lines(text)
    if full:
        return lines
    if len(lines) > _SHORT_LINES + 1:
        half = _SHORT_LINES // 2
        lines = [*lines[:half], f"… {len(lines) - _SHORT_LINES:,} more lines, which --full shows", *lines[-half:]]
    return [fitted(line, _SHORT_WIDTH) for line in lines]


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>&|#~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", plain(text))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, *_lines(text), fence])


def _prose(text: str) -> str:
    """Messages are Markdown already. One that holds HTML or an image, or would swallow what follows, is fenced."""
    text = "\n".join(_lines(text))
    blocks = _parser().parse(f"{text}\n\n***")
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    is_safe = blocks[-1].type == "hr" and not kinds & {"html_block", "html_inline", "image"}
    return text if is_safe and "javascript:" not in text.lower() else _fenced(text, "text")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt()
