"""Devin CLI: a forest of OpenAI's messages, since it builds the chain again whenever its system prompt changes."""

from collections.abc import Iterator, Mapping
from typing import Any

from memory.readers.base import Bundle, Chat, Conversation, Record, in_order, loads, moment, picked, text_of, tokens

_NODES = "message_nodes"
_COUNTERS = "input_tokens output_tokens cache_read_tokens cache_creation_tokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    if not (nodes := in_order(bundle.rows(_NODES), "node_id")):
        return
    row = next(iter(bundle.rows("sessions")), {})
    conversation = Conversation(bundle.id or "", project=row.get("working_directory"), title=row.get("title"))
    conversation.started, conversation.metadata = moment(row.get("created_at")), picked(row, "agent_mode", "hidden")
    parents = {node.get("node_id"): node.get("parent_node_id") for node in nodes}
    chain, delegated = _chain(parents, row.get("main_chain_id")), set()
    for head in bundle.rows("subagent_heads"):
        own = _chain(parents, head.get("chain_node_id")) - chain
        delegated |= own
        child = Conversation(f"{conversation.id}:{head.get('agent_id')}", project=conversation.project)
        child.parent, child.relation = conversation.id, "subagent"
        yield _filled(bundle, child, [node for node in nodes if node.get("node_id") in own], own, None)
    rest = [node for node in nodes if node.get("node_id") not in delegated]
    yield _filled(bundle, conversation, rest, chain, row.get("model"))


def _chain(parents: Mapping[Any, Any], head: Any) -> set[Any]:
    chain = set()
    while head in parents and head not in chain:
        chain.add(head)
        head = parents[head]
    return chain


def _filled(
    bundle: Bundle, conversation: Conversation, nodes: list[Record], chain: set[Any], model: str | None
) -> Conversation:
    """Each message once, in the place of its first copy. Those with no copy in the chain were removed."""
    messages: dict[Any, Record] = {}

    def add(node: Record) -> None:
        message = loads(node["chat_message"])
        first = messages.get(key := message.get("message_id") or node["node_id"], {})
        live = first.get("live") or not chain or node["node_id"] in chain
        messages[key] = {**message, "live": live, "time": first.get("time") or node.get("created_at")}

    bundle.feed(_NODES, nodes, add)
    session = _DevinCliSession(conversation)
    bundle.feed(_NODES, messages.values(), lambda message: session.message(message, model))
    return conversation


class _DevinCliSession(Chat):
    def message(self, message: Record, model: str | None) -> None:
        with self.marking(removed=not message["live"]):
            self._add(message, message.get("metadata") or {}, model)

    def _add(self, message: Record, details: Record, model: str | None) -> None:
        id, time, extensions = message.get("message_id"), message["time"], details.get("extensions") or {}
        if "devin-rs/summary" in extensions:
            self.add("summary", text_of(message["content"]), id=id, time=time)
        elif message["role"] == "user" and details.get("is_user_input") is False:
            return
        elif reply := self.openai(message, id=id, time=time):
            reply.model, reply.usage = model, tokens(details.get("metrics"), _COUNTERS)
        elif call := self.calls.get(message.get("tool_call_id") or ""):
            call.failed = bool((extensions.get("chisel/terminal_output", {}).get("exit") or {}).get("exit_code"))
