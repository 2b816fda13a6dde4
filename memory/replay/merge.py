"""Makes one conversation of its copies: on other machines, at other paths, and from before a rewrite."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from memory.model import Conversation, Message


class Copy(NamedTuple):
    conversation: Conversation
    machine: str
    place: object  # the copies in one place are states of one conversation
    path: str
    mtime: float
    gone: bool
    earlier: bool  # a state that the agent has since rewritten
    stored_project: str | None = None


class Merged(NamedTuple):
    conversation: Conversation
    machines: list[str]
    path: str
    mtime: float
    gone: bool
    places: dict[str, str | None]  # by machine, best first, the project that its copy is stored under


def merged(copies: list[Copy]) -> Merged:
    """The best copy, with what only the others have put in its place."""
    copies = [copy for copy in copies if not copy.conversation.fallback] or copies
    # The sort is stable, so earlier states stay newest first.
    best, *others = sorted(copies, key=_standing) if len(copies) > 1 else copies
    whole = best.conversation
    for other in others:
        lost = other.earlier or (other.gone and not best.gone and other.machine == best.machine)
        whole.messages = _woven(whole.messages, other.conversation.messages, removed=lost)
        charged = {charge.id for charge in whole.charges}
        whole.charges += [charge for charge in other.conversation.charges if charge.id and charge.id not in charged]
        whole.title = whole.title or other.conversation.title
        whole.project = whole.project or other.conversation.project
        if not whole.parent:
            whole.parent, whole.relation = other.conversation.parent, other.conversation.relation
    places: dict[str, str | None] = {}
    for copy in (best, *others):
        places.setdefault(copy.machine, copy.stored_project)
    return Merged(whole, sorted(places), best.path, best.mtime, best.gone, places)


def _standing(copy: Copy) -> tuple[bool, bool, float, int, float]:
    messages = [] if copy.earlier else copy.conversation.messages
    latest = max((message.time or 0 for message in messages), default=0)
    return copy.earlier, copy.gone, -latest, -len(messages), -copy.mtime


def _woven(ours: list[Message], theirs: list[Message], *, removed: bool) -> list[Message]:
    by_id: dict[tuple[str, str], list[int]] = {}
    for at, message in enumerate(ours):
        if message.id:
            by_id.setdefault((message.role, message.id), []).append(at)
    by_content = {content: at for at, content in enumerate(_contents(ours))}
    extras: dict[int, list[Message]] = {}  # by the position of ours that they follow
    after = -1
    for message, content in zip(theirs, _contents(theirs), strict=True):
        same_id = by_id.get((message.role, message.id or ""), [])
        same = by_content.get(content)
        if same is None:
            same = next((at for at in same_id[:20] if ours[at].text.startswith(message.text)), None)
        if same is not None:
            _keep_longer_results(ours[same], message)
            after = same
            continue
        message.removed = message.removed or removed
        if same_id and ours[same_id[0]].time == message.time:  # an edit of the text, and no second model call
            message.usage = None
        extras.setdefault(after, []).append(message)
    woven = extras.get(-1, [])
    for at, message in enumerate(ours):
        woven += [message, *extras.get(at, ())]
    return woven


def _contents(messages: list[Message]) -> Iterator[object]:
    """What tells messages apart when ids do not. A repeat, such as a second "yes" without a time, is numbered."""
    seen: Counter[object] = Counter()
    for message in messages:
        content = message.role, message.time, message.text
        seen[content] += 1
        yield content, seen[content]


def _keep_longer_results(kept: Message, other: Message) -> None:
    """Agents shorten old tool output to make room."""
    for call, twin in zip(kept.calls, other.calls, strict=False):
        if call.id == twin.id and len(twin.result or "") > len(call.result or ""):
            call.result = twin.result
