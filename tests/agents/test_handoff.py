"""Each real agent continues each other's conversation, in a home that all six have used.

A handoff must be listed, its turns must reach the model, and tools must run in the project. The mock accepts any
request, so each is also checked against its provider's rules.
"""

import functools
import json
from itertools import permutations

import pytest

from backup.sources import built_in_source
from backup.sources.claude_code import folder_name
from fixtures.home import json_lines
from tests.agents.rig.drivers import opencode
from tests.agents.rig.model.rules import violations
from tests.hansard.handoff.support import SECRET, awkward_records

WORDS = {
    "claude-code": "Marmalade",
    "codex": "Quince",
    "gemini-cli": "Damson",
    "opencode": "Sloe",
    "pi": "Medlar",
    "qwen-code": "Loquat",
}
FOLDER = "work/my app.v2_数据"
WHERE = "Where now: run `pwd; sleep 1`"  # Qwen Code can miss a quick command's output.


def hand_over(home, id, target, *options):
    """From the home folder, so that only Hansard can have found the project."""
    command = " ".join(["hansard resume", id, "--in", target, "--no-start --json", *options])
    return home.agent(target).sh(command).json()["id"]


def continued(home, target, id):
    run = home.agent(target, FOLDER).resume(id, WHERE)
    assert f"{home.path}/{FOLDER}" in run.sent("tool")[-1]
    assert [rule for request in run.requests for rule in violations(request["path"], request["body"])] == []
    return run


@pytest.fixture(scope="module")
def used_home(sealed_home):
    """The home, and a function that gives an agent's own conversation in it."""
    home = sealed_home("ada")

    @functools.cache
    def own(name):
        return home.agent(name, FOLDER).new(f"{WORDS[name]} first: run `sleep 1; echo {name} | tr a-z A-Z`").id

    return home, own


@pytest.fixture(scope="module")
def handoffs_to(used_home):
    """For a target, its handoffs by source, and what it lists before it has opened any."""
    home, own = used_home

    @functools.cache
    def make(target):
        own(target)
        ids = {source: hand_over(home, own(source), target) for source in WORDS if source != target}
        return ids, home.agent(target, FOLDER).list()

    return make


@pytest.mark.parametrize(("target", "source"), list(permutations(WORDS, 2)))
def test_a_handoff_is_listed_and_continued(used_home, handoffs_to, source, target):
    (home, own), (ids, listing) = used_home, handoffs_to(target)

    assert WORDS[source] in listing
    assert WORDS[target] in listing or own(target) in listing
    run = continued(home, target, ids[source])
    assert [turn.strip('"').split()[0] for turn in run.sent("user")] == [WORDS[source], "Where"]
    assert source.upper() in run.sent("tool")[0]
    assert run.sent("assistant")[1].startswith(f"Done: {WORDS[source]} first")

    home.hansard("backup")
    shown = home.hansard("show", ids[source], "--json").json()
    assert (shown["relation"], shown["parent"], shown["prompts"]) == ("handoff", own(source), 2)
    assert [message["copied"] for message in shown["messages"]] == [True] * 3 + [False] * 3


@pytest.mark.parametrize("target", WORDS)
def test_an_awkward_and_long_conversation_makes_a_valid_request(ada, target):
    project = f"{ada.path}/{FOLDER}"
    old = [{"type": "user", "cwd": project, "message": {"content": f"Old {n} " + "word " * 200}} for n in range(40)]
    transcript = ada.outside(f".claude/projects/{folder_name(project)}/awkward.jsonl")
    for folder in (ada.outside(FOLDER), transcript.parent):
        folder.mkdir(parents=True)
    records = awkward_records(project)
    records[0].pop("parentUuid")
    transcript.write_bytes(json_lines([*old, *records]))

    run = continued(ada, target, hand_over(ada, "awkward", target, "--budget 4000"))

    sent = ["## Goal\nOld 0", "Old 39", "/etc/hosts is wrong", "Second use of an id", "Unanswered at the rate limit"]
    request = json.dumps(run.requests[-1]["body"])
    places = [request.index(json.dumps(text)[1:-1]) for text in sent]
    assert places == sorted(places) and len(run.sent("tool")) == 5
    assert not any(map(run.model_saw, ("Old 5 ", "Private musing", SECRET)))


@pytest.mark.parametrize("target", ["codex", "opencode"])
def test_an_agent_with_a_database_no_longer_lists_a_handoff_that_was_opened_and_undone(ada, target):
    agent = ada.agent(target, FOLDER)
    agent.new("Quince of my own")
    id = hand_over(ada, ada.agent("pi", FOLDER).new("Medlar first").id, target)
    assert "Medlar" in agent.list()
    agent.tui("wait:Done: Medlar", args=[built_in_source(target).resume[1], id])

    ada.hansard("restore", "--undo")

    listing = agent.list()
    assert "Quince" in listing and "Medlar" not in listing


def test_opencode_without_a_configured_model_gets_one_that_it_offers(ada):
    settings = {name: value for name, value in opencode.SETTINGS.items() if name != "model"}
    agent = ada.agent("opencode", FOLDER, env={"OPENCODE_CONFIG_CONTENT": json.dumps(settings)})
    original = ada.agent("pi", FOLDER).new("Medlar first").id

    id = agent.sh(f"hansard resume {original} --in opencode --no-start --json").json()["id"]

    assert agent.resume(id, "Go on").model_saw("Medlar first")
