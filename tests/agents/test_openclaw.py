"""The real OpenClaw. Each of its runs is slow to start, so one test covers it."""

import sys

from backup.sources.openclaw import SOURCE
from tests.agents.rig import driver
from tests.agents.rig.model.replies import CACHED, FRESH, OUTPUT
from tests.agents.test_more_agents import DUMP_STORE, STORE

NAME, OLD, NEW = "openclaw", "work/app", "src/the shop"


def test_its_conversation_is_counted_and_is_resumed_by_another_user_in_another_folder(ada, grace):
    conversation = ada.agent(NAME, OLD).new("Marmalade first: run `echo one`").id
    assert ada.hansard("import", "--store", STORE).stderr == ""
    (found,) = ada.hansard("conversations", "--store", STORE, "--json").json()
    assert (found["id"], found["prompts"], found["replies"], found["tool_calls"]) == (conversation, 1, 2, 1)
    assert found["tokens"]["total"] == 2 * (FRESH + CACHED + OUTPUT)
    assert driver.KEY not in ada.run(sys.executable, "-c", DUMP_STORE).stdout
    grace.agent(NAME, NEW).new("Her own")  # A restore merges only into a database that the agent made.

    grace.hansard("restore", "--from", STORE, "--map", f"{ada.path / OLD}={grace.path / NEW}")

    assert conversation in grace.agent(NAME, NEW).list()
    run = grace.agent(NAME, NEW).resume(conversation, "Moved: run `pwd`")
    assert run.model_saw("Marmalade first")
    assert str(grace.path / NEW) in run.sent("tool")[-1]
    assert SOURCE.tried == driver.load(NAME).package.version
