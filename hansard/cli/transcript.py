"""A conversation as text for the terminal."""

from hansard.cli.reading import fitted
from hansard.terminal import styled
from hansard.wording.answers import in_project
from hansard.wording.text import plain
from hansard.wording.transcript import SPEAKERS, about, facts_of, lines_of
from memory.archive import LoadedConversation
from memory.index.records import IndexedCall, IndexedConversation

_COLOURS = {"prompt": "green", "reply": "cyan", "summary": "yellow", "note": "yellow"}
_SHORT_LINES, _SHORT_WIDTH, _SHORT_LIST = 12, 400, 20


def print_text(shown: LoadedConversation, *, full: bool) -> None:
    print(styled(plain(shown.conversation.title), "bold"))
    for name, values in facts_of(shown):
        hidden = 0 if full else len(values[_SHORT_LIST:])
        for at, value in enumerate(values[: len(values) - hidden] + [f"… {hidden:,} more"] * bool(hidden)):
            print(f"{styled((name if at == 0 else '').ljust(9), 'dim')} {plain(value)}")
    for message in shown.messages:
        speaker = styled(f"#{message.position + 1} {SPEAKERS[message.role]}", _COLOURS[message.role])
        print(f"\n{speaker}  {styled(plain(about(message)), 'dim')}".rstrip())
        for line in lines_of(message.reasoning):
            print(styled(f"  ~ {line}", "dim"))
        for line in lines_of(message.text):
            print(f"  {line}".rstrip())
        for call in message.calls:
            _print_call(call, shown.conversation, full=full)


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


def _shortened(text: str, *, full: bool) -> list[str]:
    lines = lines_of(text)
    if full:
        return lines
    if len(lines) > _SHORT_LINES + 1:
        half = _SHORT_LINES // 2
        lines = [*lines[:half], f"… {len(lines) - _SHORT_LINES:,} more lines, which --full shows", *lines[-half:]]
    return [fitted(line, _SHORT_WIDTH) for line in lines]
