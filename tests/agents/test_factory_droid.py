"""The real Droid. It starts a conversation without an account, but resumes none."""

import sys

from tests.agents.rig.driver import KEY
from tests.agents.rig.model.replies import CACHED, FRESH, OUTPUT
from tests.agents.test_more_agents import DUMP_STORE, STORE

NAME, OLD, NEW = "factory-droid", "work/app", "src/the shop.v2"


def test_its_conversation_is_counted_and_is_restored_beside_those_of_the_new_folder(ada, grace):
    conversation = ada.agent(NAME, OLD).new("Marmalade first: run `echo one`").id
    grace.agent(NAME, NEW).new("Quince first")
    ada.hansard("import", "--store", STORE)

    grace.hansard("restore", "--from", STORE, "--map", f"{ada.path / OLD}={grace.path / NEW}")

    (found,) = ada.hansard("conversations", "--store", STORE, "--json").json()
    assert (found["id"], found["prompts"], found["replies"], found["tool_calls"]) == (conversation, 1, 2, 1)
    assert found["tokens"]["total"] == 2 * (FRESH + CACHED + OUTPUT)
    assert KEY not in ada.run(sys.executable, "-c", DUMP_STORE).stdout
    listed = grace.agent(NAME, NEW).raw("search", "first", "--json").json()["sessions"]
    assert len(listed) == 2
    assert len({session["jsonlPath"].rpartition("/")[0] for session in listed}) == 1
