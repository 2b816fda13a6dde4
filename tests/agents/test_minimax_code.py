"""The real MiniMax Code, whose model calls every tool from inside a program that it gives to `run_code`."""

import json
import sys

import pytest

from backup.sources.minimax_code import SOURCE
from tests.agents.rig.driver import KEY
from tests.agents.rig.model.replies import CACHED, FRESH, OUTPUT
from tests.agents.rig.model.rules import violations
from tests.agents.test_more_agents import DUMP_STORE, STORE

NAME, OLD, NEW = "minimax-code", "work/app", "src/the shop"
# Neither the edit's text nor the command's output is returned to the model.
PROGRAM = (
    'await tools.edit({file_path: "tax.py", old_string: "1", new_string: String(1 + 1)});'
    'await tools.bash({command: "echo nosmad | rev"})'
)
FIRST = "Marmalade first: write `RATE = 1` to `tax.py` and call `run_code` with "
FIRST += f"`{json.dumps({'description': 'Raise the rate', 'code': PROGRAM})}`"


@pytest.fixture(scope="module")
def backed_up(sealed_home):
    ada = sealed_home("ada")
    ada.sh(f"git init -q {OLD}")
    conversation = ada.agent(NAME, OLD).new(FIRST).id
    ada.hansard("import", "--store", STORE)
    return ada, conversation


def test_the_store_holds_no_key_and_the_declaration_knows_all_that_the_agent_wrote(backed_up):
    ada, _ = backed_up
    stored = ada.run(sys.executable, "-c", DUMP_STORE).stdout

    assert "Marmalade" in stored
    assert KEY not in stored
    assert "not on the allowlist" not in ada.hansard("backup", "--store", STORE, "--explain-skips").stdout
    assert SOURCE.tried in ada.agent(NAME).raw("--version").stdout


def test_the_calls_inside_a_program_are_counted_searched_and_blamed(backed_up):
    ada, conversation = backed_up
    (found,) = ada.hansard("conversations", "--store", STORE, "--json").json()
    (hit,) = ada.hansard("search", "damson", "--store", STORE, "--json").json()
    (blamed,) = ada.hansard("blame", "tax.py:1", "--store", STORE, "--json", cwd=OLD).json()

    assert (found["prompts"], found["replies"], found["tool_calls"]) == (1, 3, 5)
    assert found["tokens"]["total"] == 3 * (FRESH + CACHED + OUTPUT)
    assert hit["conversation"] == blamed["conversation"] == conversation
    assert [(each["link"], each["kind"]) for each in blamed["evidence"]] == [("recorded", "edit")]


def assert_usable(home, conversation):
    agent = home.agent(NAME, NEW)
    assert "Marmalade" in agent.list()
    run = agent.resume(conversation, "Moved: run `pwd`")
    assert run.model_saw("Marmalade first")
    assert str(home.path / NEW) in run.sent("tool")[-1]
    assert [rule for request in run.requests for rule in violations(request["path"], request["body"])] == []


def test_it_lists_and_resumes_the_conversation_for_another_user_in_another_folder(backed_up, sealed_home):
    ada, conversation = backed_up
    grace = sealed_home("grace", shares_with=ada)
    grace.sh(f"git init -q '{NEW}'")
    grace.agent(NAME, "elsewhere").new("Her own")  # A restore merges only into a database that the agent made.

    grace.hansard("restore", "--from", STORE, "--map", f"{ada.path / OLD}={grace.path / NEW}")

    assert_usable(grace, conversation)


def test_it_lists_and_resumes_the_conversation_after_its_project_was_moved(backed_up, sealed_home):
    ada, conversation = backed_up
    later = sealed_home("ada", copy_of=ada)
    later.hansard("backup")
    later.sh(f"mkdir src; mv {OLD} '{NEW}'")

    later.hansard("restore", "--map", f"{later.path / OLD}={later.path / NEW}", "--yes")

    assert_usable(later, conversation)


def test_it_continues_another_agents_conversation(sealed_home):
    ada = sealed_home("ada")
    ada.agent(NAME, "elsewhere").new("Her own")
    theirs = ada.agent("pi", NEW).new("Marmalade first: run `echo one`").id

    assert_usable(ada, ada.agent(NAME).sh(f"hansard resume {theirs} --in {NAME} --no-start --json").json()["id"])
