"""aider: one Markdown log of many sessions. Its times are local ones."""

import hashlib
import re
from collections.abc import Iterator
from itertools import groupby

from memory.readers.base import Bundle, Conversation, Reader, Transcript, Usage, moment, without

_START = "# aider chat started at "
_MODEL = re.compile(r"(?:Main m|M)odel: (\S+)")
_COST = re.compile(r"Cost: \$(\d+\.\d+) message")
_REASONING = "thinking-content-7bbeb8e1441453ad999a0bbba8a46d4b"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.files:
        if file.name == ".aider.input.history":
            continue
        lines = (line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in bundle.lines(file))
        sessions = [_AiderSession(file.path, "")]
        for kind, run in groupby(lines, _kind):
            if kind == "start":
                sessions += (_AiderSession(file.path, line.removeprefix(_START).strip()) for line in run)
            elif kind != "reply" or sessions[-1].conversation.messages:
                sessions[-1].take(kind, list(run))
            elif any(line.startswith("#### ") for line in run):
                bundle.skip(file, "a session whose lines have lost their final spaces", serious=True)
        yield from (session.conversation for session in sessions if session.conversation.messages)


def _kind(line: str) -> str:
    """aider ends its own lines with two spaces, which tells them from a reply's headings and quotations."""
    if line.startswith(_START):
        return "start"
    if line.endswith("  ") and line.startswith(("#### ", "> ")):
        return "prompt" if line[0] == "#" else "notice"
    return "reply"


class _AiderSession(Transcript):
    def __init__(self, path: str, started: str) -> None:
        time = moment(started)  # also its end, since the file's mtime belongs only to the last session
        super().__init__(Conversation(re.sub(r"\D", "", started), path, started=time, updated=time))
        self._model: str | None = None

    def take(self, kind: str, lines: list[str]) -> None:
        conversation = self.conversation
        if kind == "prompt":
            text = "\n".join(line[5:-2] for line in lines)
            if not conversation.messages:  # a session has no id, and two can start within a second
                conversation.id += "-" + hashlib.sha256(text.encode()).hexdigest()[:8]
            self.add("prompt", text.strip())
        elif kind == "notice":
            self._notices([line[2:-2] for line in lines])
        elif text := "\n".join(lines).strip():
            reply = self.reply(model=self._model)
            self.think(reply, text.partition(f"<{_REASONING}>")[2].partition(f"</{_REASONING}>")[0])
            self.say(reply, without(text, _REASONING).strip())

    def _notices(self, lines: list[str]) -> None:
        messages = self.conversation.messages
        for line in lines:
            if model := _MODEL.match(line):
                self._model = model[1]
            elif (cost := _COST.search(line)) and messages and messages[-1].role == "reply":
                messages[-1].usage = Usage(cost=float(cost[1]))  # the token counts beside it are rounded
        # What comes before the first prompt is the banner, with the command line and any key on it.
        if messages and (kept := [line for line in lines if not line.startswith(("Tokens: ", "Cost: "))]):
            self.add("note", "\n".join(kept))


READER = Reader(read, version=2)
