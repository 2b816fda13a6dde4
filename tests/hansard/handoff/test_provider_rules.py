"""The checker that judges real agents' requests must itself notice each kind of fault."""

import pytest

from tests.agents.rig.model.rules import violations


def anthropic(id, name, arguments, text, answered):
    call, result = {"type": "tool_use", "id": id, "name": name, "input": arguments}, {"tool_use_id": answered}
    asked = [{"role": "user", "content": text}, {"role": "assistant", "content": [call]}]
    return "/v1/messages", "messages", [*asked, {"role": "user", "content": [{"type": "tool_result", **result}]}]


def chat(id, name, arguments, text, answered):
    call = {"id": id, "function": {"name": name, "arguments": repr(arguments)}}
    asked = [{"role": "user", "content": text}, {"role": "assistant", "tool_calls": [call]}]
    return "/v1/chat/completions", "messages", [*asked, {"role": "tool", "tool_call_id": answered, "content": "ok"}]


def responses(id, name, arguments, text, answered):
    call = {"type": "function_call", "call_id": id, "name": name, "arguments": repr(arguments)}
    prompt = {"role": "user", "content": [{"type": "input_text", "text": text}]}
    return "/v1/responses", "input", [prompt, call, {"type": "function_call_output", "call_id": answered}]


def gemini(id, name, arguments, text, answered):
    call = {"functionCall": {"id": id, "name": name, "args": arguments}, "thoughtSignature": "x"}
    result = {"functionResponse": {"id": answered, "name": name, "response": {}}}
    parts = [("user", {"text": text}), ("model", call), ("user", result)]
    return "/m:generateContent", "contents", [{"role": role, "parts": [part]} for role, part in parts]


def judged(api, change=lambda messages: messages, **faults):
    path, key, messages = api(**{"id": "a", "name": "run", "arguments": {}, "text": "Hi", "answered": "a"} | faults)
    return " ".join(violations(path, {key: change(messages)}))


@pytest.mark.parametrize("api", [anthropic, chat, responses, gemini])
def test_each_fault_is_noticed(api):
    assert judged(api) == ""
    assert "name" in judged(api, name="read file")
    assert "object" in judged(api, arguments=[])
    assert "paired" in judged(api, answered="b")
    assert "paired" in judged(api, lambda messages: [*messages[:2], messages[0]])
    assert judged(api, text="")
    if api is not gemini:
        assert "id is not valid" in judged(api, id="a." * 40, answered="a." * 40)
        assert "twice" in judged(api, lambda messages: messages + messages[1:])
    if api is not responses:
        assert judged(api, lambda messages: messages[1:])
