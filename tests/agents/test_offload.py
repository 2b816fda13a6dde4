"""After an offload each real agent starts and lists nothing broken, and `hansard resume` reopens what was offloaded."""

import re

import pytest

from tests.agents.rig import driver

FOLDER = "work/app"


def offload(home, *ids):
    home.hansard("remote", "add", "nas", "/opt/shared/nas")
    home.hansard("key", "export")
    return home.hansard("offload", *(f"--conversation={id}" for id in ids), "--yes", "--json").json()


def resumed_by_hansard(home, name, id, prompt):
    """From the home folder, Hansard starts the agent's own interface, in which the prompt is typed."""
    steps = ["wait:Done: Marmalade", "sleep:2", prompt, driver.answer_to(prompt)]
    return home.call("tui_of", ["hansard", "resume", id], steps, agent=name)


def assert_no_alarm(home):
    home.sh("hansard backup; hansard push")
    status = home.hansard("status", "--json").json()
    assert (status["safe"], status["notices"]) == (True, [])


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini-cli", "pi", "qwen-code"])
def test_an_offloaded_conversation_is_not_listed_until_hansard_resumes_it(ada, name):
    agent = ada.agent(name, FOLDER)
    kept, old = agent.new("Quince first").id, agent.new("Marmalade first: run `echo one`").id

    report = offload(ada, old)

    assert [one["id"] for one in report["offloaded"]] == [old] and report["freed_bytes"] > 0
    listing = agent.list()
    assert re.search(f"Quince|{kept}", listing) and not re.search(f"Marmalade|{old}", listing)
    assert agent.resume(kept, "Sloe next").model_saw("Quince first")
    assert_no_alarm(ada)

    run = resumed_by_hansard(ada, name, old, "Damson again")
    assert run.model_saw("Marmalade first") and not run.model_saw("Quince first")
    assert re.search(f"Marmalade|Damson|{old}", agent.list())  # Codex names it after the newest prompt


@pytest.mark.parametrize("name", ["opencode", "minimax-code"])
def test_a_conversation_that_is_listed_from_a_database_stays_and_the_reason_is_given(ada, name):
    agent = ada.agent(name, FOLDER)
    old = agent.new("Marmalade first").id

    report = offload(ada, old)

    assert [(one["id"], one["reason"]) for one in report["left"]] == [(old, "in-database")] and not report["offloaded"]
    assert re.search(f"Marmalade|{old}", agent.list())
    assert_no_alarm(ada)
    assert agent.resume(old, "Damson again").model_saw("Marmalade first")


def test_codex_goes_on_with_the_last_thread_that_it_has_and_a_fork_gets_its_turns_back(ada):
    codex = ada.agent("codex", FOLDER)
    codex.new("Quince first")
    original = codex.new("Marmalade first").id
    forked = codex.raw("exec", "--json", "--skip-git-repo-check", "fork", original, "Medlar in the fork")
    fork = re.search(r'"thread_id":"([^"]+)"', forked.stdout)[1]
    assert [one["reason"] for one in offload(ada, original)["left"]] == ["needed-by-fork"]

    ada.hansard("offload", "--conversation", original, "--conversation", fork, "--yes")

    assert codex.raw("exec", "--skip-git-repo-check", "resume", "--last", "Sloe next").model_saw("Quince first")
    ada.hansard("resume", fork, "--no-start")
    assert [turn.split()[0] for turn in codex.resume(fork, "Damson").sent("user")] == ["Marmalade", "Medlar", "Damson"]
