"""What the tests of handoffs share."""

from pathlib import Path

from fixtures.agents import minimax_code, opencode
from tests.support import install_program, path_with_programs

SECRET = "ghp_" + "k3Jd8sLq2mN7vB4xZ9cR1tY6uW5eA0pOiHgF"


def install_targets(home):
    """Every native target has been started once. Returns a PATH that has a stand-in for opencode."""
    minimax_code.first_start(home)
    opencode.first_start(home)
    install_program(home, "opencode", Path(__file__).with_name("opencode_stand_in.py").read_bytes())
    return path_with_programs(home)


def hand_over(hansard, id, target, *options):
    return hansard.json("resume", id, "--in", target, "--no-start", *options)


def spoken(messages):
    """The prompts, summaries and replies of `show --json` as one list, however they are grouped into messages."""
    said = []
    for message in messages:
        if message["removed"] or message["role"] == "note":
            continue
        if text := message["text"].strip():
            if message["role"] == "reply" and said and said[-1][0] == "reply":
                text = f"{said.pop()[1]}\n\n{text}"
            said.append((message["role"], text))
        said += [("call", call["name"], call["arguments"], call["result"]) for call in message["tool_calls"]]
    return said


def awkward_records(project):
    """A Claude Code transcript with all that a provider would refuse as it is."""

    def call(id, name, arguments):
        return {"type": "tool_use", "id": id, "name": name, "input": arguments}

    def result(id, content, failed=False):
        return {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed}

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}}
    long_id = "call.with:odd/characters" * 4
    messages = [
        ("user", "/etc/hosts is wrong, Bilberry"),
        ("assistant", [{"type": "thinking", "thinking": "Private musing", "signature": "x"}]),
        ("assistant", [call(long_id, "my.server/read file", "*** a patch"), call("b", "9" * 80, {"n": 1})]),
        ("user", [result("b", "", failed=True), result(long_id, [image]), result("stray", "Stray output")]),
        ("assistant", [{"type": "text", "text": " \n"}, call("b", "Bash", {"command": f"echo {SECRET}"})]),
        ("user", [result("b", "Second use of an id")]),
        ("assistant", [call("c", "Read", None)]),
        ("user", [{"type": "text", "text": "Look at this"}, image]),
        ("user", "Unanswered at the rate limit"),
    ]
    return [
        {"type": role, "uuid": f"u{number}", "parentUuid": f"u{number - 1}" if number else None, "cwd": str(project)}
        | {"timestamp": f"2026-03-01T12:00:{number:02}Z", "message": {"role": role, "content": content}}
        for number, (role, content) in enumerate(messages)
    ]
