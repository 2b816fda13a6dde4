"""The checker that judges real agents' requests must itself notice each kind of fault."""

import pytest

from tests.agents.rig.model.rules import violations


def anthropic(id, name, arguments, text, answered):
    call, result = {"type": "tool_use", "id": id, "name": name, "input": arguments}, {"tool_use_id": answered}
    asked = [{"role": "user", "content": text}, {"role": "assistant", "content": [call]}]
    return "/v1/messages", "messages", [*asked, {"role": "user", "content": [{"type": "tool_result", **result}]}]


def chat(id, name, arguments, text, answered):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": repr(arguments)}}
    asked = [{"role": "user", "content": text}, {"role": "assistant", "tool_calls": [call]}]
    return "/v1/chat/completions", "messages", [*asked, {"role": "tool", "tool_call_id": answered, "content": "ok"}]


def responses(id, name, arguments, text, answered):
    call = {"type": "function_call", "call_id": id, "name": name, "arguments": repr(arguments)}
    prompt = {"role": "user", "content": [{"type": "input_text", "text": text}]}
    return "/v1/responses", "input", [prompt, call, {"type": "function_call_output", "call_id": answered, "output": ""}]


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


def result_of(content, failed=False):
    return {"content": [{"type": "tool_result", "tool_use_id": "a", "content": content, "is_error": failed}]}


@pytest.mark.parametrize(
    ("api", "place", "fields", "said"),
    [
        (anthropic, 2, result_of("", failed=True), "an error is empty"),
        (anthropic, 2, result_of([{"type": "image"}], failed=True), "an error is not text"),
        (anthropic, 2, result_of([{"type": "text", "text": ""}]), "a text is empty"),
        (chat, 1, {"tool_calls": [{"id": "a", "function": {"name": "run", "arguments": "{}"}}]}, "a call has no type"),
        (responses, 2, {"output": None}, "no content"),
        (gemini, 1, {"role": "assistant"}, "a role is unknown"),
        (gemini, 1, {"parts": [{"functionCall": {"id": "a", "name": "run"}}]}, "not signed"),
        (gemini, 2, {"role": "model"}, "a result is not the user's"),
    ],
)
def test_each_providers_own_rules_are_checked(api, place, fields, said):
    assert said in judged(api, lambda messages: [*messages[:place], messages[place] | fields, *messages[place + 1 :]])
