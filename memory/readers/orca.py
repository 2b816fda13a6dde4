"""Orca: a journal in which each item is written again as it grows."""

from collections.abc import Iterator

from memory.model import Conversation, Edit
from memory.readers.base import Bundle, Chat, Record, UnknownRecord, in_order, loads, text_of

_ROWS = "journal_rows"


def read(bundle: Bundle) -> Iterator[Conversation]:
    items: dict[str, Record] = {}

    def add(row: Record) -> None:
        item = loads(row["row_json"])
        before = items.get(item["itemId"], {"revision": 0, "time": row.get("ts")})
        if item["revision"] >= before["revision"]:
            items[item["itemId"]] = {**item, "time": before["time"]}

    bundle.feed(_ROWS, in_order(in_order(bundle.rows(_ROWS), "seq"), "ts"), add)
    if items:
        session = _OrcaSession(Conversation(bundle.id or ""))
        bundle.feed(_ROWS, items.values(), session.item)
        yield session.conversation


class _OrcaSession(Chat):
    def item(self, item: Record) -> None:
        body, id, time = item["body"], item["itemId"], item["time"]
        if body["kind"] == "tool-call":
            call = self.call(self.step(id=id, time=time), body["name"], body.get("input"))
            call.result = (body.get("output") or {}).get("head")
        elif body["kind"] == "diff":
            edit = Edit(body["path"], body["patch"]["head"])
            self.call(self.step(id=id, time=time), "diff", {"path": edit.path}).edits = [edit]
        elif body["kind"] != "message":
            raise UnknownRecord(body["kind"])
        elif body["role"] == "user":
            self.prompt(text_of(body["blocks"]), id=id, time=time)
        elif body["role"] == "assistant":
            self.open_reply = self.reply(id=id, time=time)
            self.say(self.open_reply, text_of(body["blocks"]))
        for block in body.get("blocks", ()):
            if block.get("kind") == "tool-call":
                self.call(self.step(time=time), block["name"], block.get("input"), id=block.get("toolCallId"))
            elif block.get("kind") == "tool-result":
                self.result(block.get("toolCallId"), block.get("output"))
