"""Crush: rows of messages, each a JSON list of parts.

A session's token columns describe only its last model call, so only its cost is taken.
"""

from collections import defaultdict
from collections.abc import Iterator

from memory.model import Charge, Conversation, Usage
from memory.readers.base import Bundle, Record, Transcript, UnknownRecord, count, loads, moment, without


def read(bundle: Bundle) -> Iterator[Conversation]:
    messages = defaultdict(list)
    for row in sorted(bundle.rows("messages"), key=lambda row: count(row.get("created_at"))):
        messages[row.get("session_id")].append(row)
    for row in bundle.rows("sessions"):
        conversation = Conversation(row["id"], title=row.get("title"), started=moment(row.get("created_at")))
        if parent := row.get("parent_session_id"):
            conversation.parent, conversation.relation = parent, "subagent"
        elif row.get("cost"):  # which includes its subagents'
            conversation.charges = [Charge(Usage(cost=row["cost"]))]
        bundle.feed("messages", messages[row["id"]], _CrushSession(conversation).message)
        yield conversation


class _CrushSession(Transcript):
    def message(self, row: Record) -> None:
        id, time = row["id"], row.get("created_at")
        parts = defaultdict(list)
        for part in loads(row["parts"]):
            parts[part["type"]].append(part["data"])
        text = "\n".join(part["text"] for part in parts["text"])

        if row.get("is_summary_message"):
            self.add("summary", text, id=id, time=time)
        elif row["role"] == "user":
            self.prompt(text, id=id, time=time)
        elif row["role"] == "assistant":
            reply = self.reply(id=id, time=time, model=row.get("model"))
            self.say(reply, text)
            for part in parts["reasoning"]:
                self.think(reply, part["thinking"])
            for part in parts["tool_call"]:
                call = self.call(reply, part["name"], part.get("input"), id=part["id"])
                if call.name == "agent":
                    call.child = f"{id}$${call.id}"
        elif row["role"] == "tool":
            for part in parts["tool_result"]:
                output = without(part["content"], "cwd").rstrip()
                failed = part.get("is_error") or output.rpartition("\n")[2].startswith("Exit code ")
                self.result(part["tool_call_id"], output, failed=bool(failed))
        else:
            raise UnknownRecord(row["role"])
