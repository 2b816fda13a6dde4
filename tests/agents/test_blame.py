"""Each real agent writes a file, edits it, makes another by a shell command and commits, and blame finds each."""

import json
import shlex

import pytest

from tests.agents.rig import driver

PROJECT = "work/shop"
FILE = f"/home/ada/{PROJECT}/tax.py"
REPLACEMENT = {"file_path": FILE, "old_string": "RATE = 1", "new_string": "RATE = 2"}
PATCH = "*** Begin Patch\n*** Update File: tax.py\n@@\n-RATE = 1\n+RATE = 2\n*** End Patch\n"
EDITS = {
    "claude-code": ("Edit", REPLACEMENT),
    "codex": ("apply_patch", PATCH),
    "gemini-cli": ("replace", REPLACEMENT | {"instruction": "Raise the rate"}),
    "opencode": ("edit", {"filePath": FILE, "oldString": "RATE = 1", "newString": "RATE = 2"}),
    "pi": ("edit", {"path": "tax.py", "edits": [{"oldText": "RATE = 1", "newText": "RATE = 2"}]}),
    "qwen-code": ("edit", REPLACEMENT),
}


@pytest.mark.parametrize("name", EDITS)
def test_blame_finds_what_the_agent_wrote_and_committed(ada, name):
    ada.sh(
        "git config --global user.name Ada; git config --global user.email ada@example.com; git init -q;"
        "echo 'seq 3 > made.txt' > make.sh; git add .; git commit -qm Start",
        cwd=PROJECT,
    )
    tool, arguments = EDITS[name]
    prompt = (
        f"Taxes: write `RATE = 1\\nFLOOR = 0` to `{FILE}` and call `{tool}` with `{json.dumps(arguments)}`"
        " and run `sh make.sh && git add tax.py made.txt && git commit -m 'Add taxes'`"
        " and run `echo quiet > quiet.txt` and run `git add quiet.txt && git commit -qm 'Say less'`"
    )
    program = driver.load(name)
    headless = (
        ["--allowedTools=Bash,Write,Edit", "-p", prompt] if name == "claude-code" else program.arguments(prompt, None)
    )
    ada.agent(name, cwd=PROJECT).sh(f"{shlex.join([program.command, *headless])} </dev/null")
    assert ada.outside(FILE).read_text() == "RATE = 2\nFLOOR = 0\n"
    ada.sh("git mv tax.py moved.py; git commit -qm Move; hansard import", cwd=PROJECT)
    check_blame(ada, name)


def check_blame(ada, name):
    questions = "moved.py:1 moved.py:2 made.txt quiet.txt:1 HEAD~2 HEAD~1 make.sh HEAD"
    script = f"for one in {questions}; do hansard blame $one --json; echo ---; done"
    answers = [json.loads(text) for text in ada.sh(script, cwd=PROJECT).stdout.split("\n---\n")[:-1]]
    *found, by_hand, moved = answers
    assert (by_hand, moved) == ([], [])
    assert all(one["source"] == name and "Taxes: write" in one["prompt"] for (one,) in found)
    links = [sorted(f"{each['link']} {each['kind']}" for each in one["evidence"]) for (one,) in found]
    sees_the_disk = name == "opencode"  # It alone records which files a shell command changed.
    assert links == [
        ["inferred commit", "recorded edit"],
        ["inferred commit", "recorded edit"],
        ["inferred commit", *["recorded command"] * sees_the_disk],
        ["inferred command", "inferred commit"],
        [*["inferred command"] * sees_the_disk, "inferred edit", "inferred edit", "recorded commit"],
        ["inferred command", "inferred commit"],
    ]
    assert found[0][0]["message"] > found[1][0]["message"]
