"""Each real agent is wired and run, and its model is sent what another agent's conversation settled."""

import json
import shlex

import pytest

from fixtures.agents import minimax_code, pi
from fixtures.home import Home
from fixtures.script import Edit, Shell, Turn
from tests.agents.rig import driver

PROJECT = "work/billing"
# Agents expand `$HOME` in their settings, and shells split at spaces and quotes.
STORE = "/home/ada/it's a $HOME ${HOME}/store"
ERROR = "ledger error: the zorbix table is missing its checksum"
SETTLED = {
    "digest": "Kestrel is the queue that we keep",
    "prompt": "the quillon cache kept an expired lease",
    "file": "tariff.py was changed",
    "repair": "make zorbix-checksums",
}
WAIT = "sleep 1; while grep -qas 'no-pus[h]' /proc/[0-9]*/cmdline; do sleep 0.5; done"
SEARCH = {
    "claude-code": "mcp__hansard__search",
    "codex": "mcp__hansard/search",
    "gemini-cli": "mcp_hansard_search",
    "qwen-code": "mcp__hansard__search",
    "opencode": "hansard_search",
    "minimax-code": "run_code",
}


@pytest.fixture
def archive(ada, request):
    """Another agent's conversations, in a store, and a project in which `sh check.sh` fails as it once did."""
    other = pi if request.node.name.endswith("[minimax-code]") else minimax_code
    project, home = ada.path / PROJECT, Home(ada.folder)
    home.project(PROJECT, files={"tariff.py": "RATE = 2\n", "check.sh": f"echo '{ERROR}' >&2; exit 1\n"})
    padding = "Nothing else needed to change, and the tests pass. " * 5
    steps = [Shell("sh check.sh", ERROR, 1), Shell(SETTLED["repair"]), Shell("sh check.sh", "ok")]
    for turn in (
        Turn("Which queue should we keep?", f"{SETTLED['digest']}, since it survives a restart. {padding}"),
        Turn("Why does the quillon exporter deadlock at midnight?", f"{padding}It hung as {SETTLED['prompt']}."),
        Turn("Raise the rate", "Raised.", [Edit("tariff.py", "1", "2")]),
        Turn("Get the check to pass", "It passes.", steps),
        Turn("What is the vellum port?", "The vellum port is 48213."),
    ):
        other.add_conversation(home, project, [turn])
    ada.hansard("import", "--store", STORE)
    return ada


def converse(agent, prompt):
    """Headless, and for long enough that the backup which a hook starts can finish."""
    program = driver.load(agent.name)
    arguments = program.arguments(prompt, None)
    if agent.name == "claude-code":
        arguments = ["--allowedTools=Bash,mcp__hansard__search", "-p", prompt]
    elif agent.name == "codex":
        arguments.insert(1, "--dangerously-bypass-hook-trust")
    elif agent.name == "minimax-code":
        agent.raw("--version")  # Its driver writes the model's settings.
    return agent.sh(f"{shlex.join([program.command, *arguments])} </dev/null; {WAIT}")


@pytest.mark.parametrize("name", [*SEARCH, "pi"])
def test_an_agent_recalls_what_another_settled(archive, name):
    agent = archive.agent(name, cwd=PROJECT)
    archive.hansard("install", f"{name}-auto", "--store", STORE)

    prompt = "The quillon exporter deadlock is back at midnight, why? run `cat tariff.py` run `sh check.sh`"
    run = converse(agent, prompt)

    assert {kind: run.model_saw(text) for kind, text in SETTLED.items()} == dict.fromkeys(SETTLED, True)
    assert run.model_saw("hansard-history")
    status = archive.hansard("status", "--json", "--store", STORE).json()
    assert [(one["faults"], one["last_hook_error"]) for one in status["wiring"]] == [([], None)]

    # Nothing but the agent's own last hook has backed up since, and what was recalled is not indexed again.
    (own,) = archive.hansard("conversations", "--json", "--source", name, "--store", STORE).json()
    shown = archive.hansard("show", own["id"], "--json", "--store", STORE).stdout
    assert ERROR in shown
    assert not [text for text in (*SETTLED.values(), "hansard-recall") if text in shown]


@pytest.mark.parametrize("name", SEARCH)
def test_an_agent_calls_the_search_tool(archive, name):
    agent = archive.agent(name, cwd=PROJECT)
    archive.hansard("install", name, "--store", STORE)

    # Codex does not wait for a server to start, and the mock model is quicker than a real one.
    started = 'call `list_mcp_resources` with `{"server": "hansard"}` ' * (name == "codex")
    program = {"description": "Search", "code": 'return await tools.mcp__hansard__search({query: "vellum"})'}
    arguments = program if name == "minimax-code" else {"query": "vellum"}
    run = converse(agent, started + f"call `{SEARCH[name]}` with `{json.dumps(arguments)}`")

    assert "48213" in run.sent("tool")[-1]
    archive.hansard("import", "--store", STORE)
    assert not archive.hansard("search", "48213", "--source", name, "--store", STORE, expect=None).stdout.strip()


def test_pi_searches_with_the_command_in_its_skill(archive):
    archive.hansard("install", "pi", "--store", STORE)
    skill = archive.outside(".pi/agent/skills/hansard-history/SKILL.md").read_text()
    command = next(line for line in skill.splitlines() if line.endswith("WORDS")).replace("WORDS", "vellum 48213")

    assert "port is" in archive.agent("pi", cwd=PROJECT).new(f"run `{command}`").sent("tool")[-1]


def test_claude_code_gets_its_task_back_after_compaction(archive):
    agent = archive.agent("claude-code", cwd=PROJECT)
    archive.hansard("install", "claude-code-auto", "--store", STORE)
    converse(agent, task := "Port the marzipan importer to the new lease API")
    agent.sh(f"claude --continue -p /compact </dev/null; {WAIT}")

    run = agent.sh("claude --continue -p 'go on' </dev/null")

    assert run.model_saw("first request")
    assert run.model_saw(f"#1] {task}")
