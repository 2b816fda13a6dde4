"""What each provider's documentation says that it refuses in a conversation. The mock itself accepts anything.

`violations(path, body)` names each broken rule: of ids and names, of pairing, of the order of roles, of empty content.

The rules come from the providers' API references and SDKs, and from their error messages as users have quoted them.
Where those differ, the strictest counts:

- Names have at most 64 characters, although Anthropic now takes 200 and Gemini 128.
- Every Gemini call is signed, although Gemini checks only the current turn.
- Every conversation begins and ends with the user, ids are unique, and no text is empty, also for OpenAI.

Where Anthropic's `system` messages may stand is not checked, since only an agent writes those.
"""

import json
import re
from collections import Counter
from itertools import pairwise

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
GEMINI_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,63}")


def violations(path, body):
    (check,) = (check for ending, check in APIS.items() if path.endswith(ending))
    return [rule for holds, rule in check(body) if not holds]


def anthropic(body):
    """Messages of one role in a row count as one. A `system` message may stand between the others."""
    messages = []
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        yield blocks or message["role"] == "system", "a message has no content"
        if message["role"] == "system":
            continue
        if messages and messages[-1][0] == message["role"]:
            messages[-1][1].extend(blocks)
        else:
            messages.append((message["role"], list(blocks)))
    yield messages[0][0] == messages[-1][0] == "user", "the first and last messages are not the user's"
    yield from _unique(block["id"] for _, blocks in messages for block in blocks if block["type"] == "tool_use")
    for (_, before), (role, blocks) in pairwise([(None, []), *messages]):
        asked = [block["id"] for block in before if block["type"] == "tool_use"]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        yield sorted(asked) == sorted(answered), "calls and results are not paired"
        yield all(one["type"] == "tool_result" for one in blocks[: len(answered)]), "results do not come first"
        for block in blocks:
            yield from _anthropic_block(role, block)


def _anthropic_block(role, block):
    if block["type"] == "text":
        yield block["text"].strip(), "a text is empty"
    elif block["type"] == "thinking":
        yield block.get("signature"), "thinking is not signed"
    elif block["type"] == "tool_use":
        yield role == "assistant", "a call is not the assistant's"
        yield re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]), "an id is not valid"
        yield NAME.fullmatch(block["name"]), "a name is not valid"
        yield isinstance(block["input"], dict), "arguments are not an object"
    elif block["type"] == "tool_result":
        yield role == "user", "a result is not the user's"
        yield block.get("content") or not block.get("is_error"), "an error is empty"
        for inner in block["content"] if isinstance(block.get("content"), list) else ():
            yield inner["type"] == "text" or not block.get("is_error"), "an error is not text"
            yield inner["type"] != "text" or inner["text"].strip(), "a text is empty"


def openai_chat(body):
    messages = [message for message in body["messages"] if message["role"] not in ("system", "developer")]
    yield messages[0]["role"] == "user" and messages[-1]["role"] != "assistant", "roles are out of order"
    yield from _unique(call["id"] for message in messages for call in message.get("tool_calls") or ())
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            yield message["tool_call_id"] in waiting, "calls and results are not paired"
            yield message.get("content") is not None, "a message has no content"
            waiting.discard(message["tool_call_id"])
            continue
        yield not waiting, "calls and results are not paired"
        yield message.get("content") or message.get("tool_calls"), "a message has no content"
        yield message.get("tool_calls") != [], "a list of calls is empty"
        waiting = {call["id"] for call in message.get("tool_calls") or ()}
        for call in message.get("tool_calls") or ():
            yield call.get("type") == "function", "a call has no type"
            yield from _openai_call(call["id"], 40, call["function"])
    yield not waiting, "calls and results are not paired"


def openai_responses(body):
    items = body["input"]
    yield from _unique(item["call_id"] for item in items if item.get("type", "").endswith("_call"))
    waiting = set()
    for item in items:
        kind = item.get("type", "message")
        if kind == "message":
            wanted = "output_text" if item["role"] == "assistant" else "input_text"
            yield item["content"], "a message has no content"
            for part in item["content"] if isinstance(item["content"], list) else ():
                yield "text" not in part or part["type"] == wanted, "a text has the other role's type"
                yield "text" not in part or part["text"].strip(), "a text is empty"
        elif kind.endswith("_call"):
            waiting.add(item["call_id"])
            yield from _openai_call(item["call_id"], 64, item) if kind == "function_call" else ()
        elif kind.endswith("_call_output"):
            yield item["call_id"] in waiting, "calls and results are not paired"
            yield isinstance(item.get("output"), str | list), "a message has no content"
            waiting.discard(item["call_id"])
    yield not waiting, "calls and results are not paired"


def _openai_call(id, longest, function):
    yield 0 < len(id) <= longest, "an id is not valid"
    yield NAME.fullmatch(function["name"]), "a name is not valid"
    try:
        arguments = json.loads(function["arguments"])
    except (TypeError, ValueError):
        arguments = None
    yield isinstance(arguments, dict), "arguments are not an object"


def gemini(body):
    contents = body["contents"]
    yield contents[0]["role"] == contents[-1]["role"] == "user", "the first and last messages are not the user's"
    for before, content in pairwise([{"role": None, "parts": []}, *contents]):
        parts = content["parts"]
        yield content["role"] in ("user", "model"), "a role is unknown"
        yield parts, "a message has no content"
        yield all(part.get("text") != "" or part.get("thoughtSignature") for part in parts), "a text is empty"
        asked = [_named(part["functionCall"]) for part in before["parts"] if "functionCall" in part]
        responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
        yield asked == list(map(_named, responses)), "calls and results are not paired"
        yield all(isinstance(one["response"], dict) for one in responses), "a result is not an object"
        yield not responses or content["role"] == "user", "a result is not the user's"
        if calls := [part for part in parts if "functionCall" in part]:
            yield (before["role"], content["role"]) == ("user", "model"), "a call does not follow a user's turn"
            yield calls[0].get("thoughtSignature"), "a call is not signed"
        for call in (part["functionCall"] for part in calls):
            yield GEMINI_NAME.fullmatch(call["name"]), "a name is not valid"
            yield isinstance(call.get("args", {}), dict), "arguments are not an object"


def _named(function):
    return function.get("id"), function["name"]


def _unique(ids):
    yield all(times == 1 for times in Counter(ids).values()), "an id is used twice"


APIS = {
    "/messages": anthropic,
    "/responses": openai_responses,
    "/chat/completions": openai_chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}
