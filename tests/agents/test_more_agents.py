"""More real agents: each writes a home, which Hansard backs up, searches and moves to another user's."""

import sys

import pytest

from backup.sources import built_in_sources
from tests.agents.rig.driver import KEY
from tests.agents.rig.model.replies import CACHED, FRESH, OUTPUT, THOUGHT

STORE = "/opt/shared/store"
OLD, NEW = "work/app", "src/the shop"
FIRST = "Marmalade first: run `echo one`"
SECOND = "Quince second: run `echo two` and run `echo three`"

# Where each agent keeps a login. The rig's key is written there, unless the agent has done so itself.
CREDENTIALS = {
    "aider": ".aider/oauth-keys.env",
    "cline": ".cline/data/settings/providers.json",
    "continue": ".continue/auth.json",
    "copilot-cli": ".copilot/mcp-config.json",
    "crush": ".local/share/crush/crush.json",
    "goose": ".config/goose/secrets.yaml",
    "gptme": ".local/share/gptme/credentials.json",
    "hermes": ".hermes/config.yaml",
    "kilo": ".local/share/kilo/auth.json",
    "kimi": ".kimi-code/credentials/kimi-code.json",
    "mistral-vibe": ".vibe/.env",
    "omp": ".omp/agent/models.yml",
    "openhands": ".openhands/agent_settings.json",
}
AGENTS = sorted(CREDENTIALS)
WITHOUT_TOOLS = {"aider"}  # nor has it a list
# Cline does not record reasoning tokens, and Crush keeps only the tokens of its last call.
TOKENS = {"cline": 5 * (FRESH + CACHED + OUTPUT - THOUGHT), "crush": 0}
REPLIES = {"gptme": 9}  # In a headless run it asks its model twice more whether it has finished.
REPLAYS_ITS_SYSTEM_PROMPT = {"gptme", "openhands"}  # It is a message, and those are never rewritten.
LISTED_BY_ID = {"gptme", "kilo", "kimi"}

MAKE_PROJECT = f"""
git init -q {OLD}
git -C {OLD} -c user.name=Ada -c user.email=ada@example.com commit -q --allow-empty -m Start
git clone -q --bare {OLD} /opt/shared/app.git
"""
# Prints every stored byte, decompressed.
DUMP_STORE = f"""
from backup.store import Store
from pathlib import Path
with Store.open(Path("{STORE}")) as store:
    for commit in store.tips().values():
        for stored in store.items(commit):
            print(store.read(stored))
"""


@pytest.fixture(scope="module", params=AGENTS)
def backed_up(request, sealed_home):
    """The agent's name, Ada's home, and the id of the conversation that she had with it."""
    name, ada = request.param, sealed_home("ada")
    ada.sh(MAKE_PROJECT)
    agent = ada.agent(name, cwd=OLD)
    conversation = agent.new(FIRST).id
    agent.resume(conversation, SECOND)
    if not (login := ada.outside(CREDENTIALS[name])).exists():
        login.parent.mkdir(parents=True, exist_ok=True)
        login.write_text(f'{{"key": "{KEY}"}}' if login.suffix != ".env" else f"KEY={KEY}")
    assert KEY in login.read_text()
    ada.hansard("backup", "--store", STORE)
    return name, ada, conversation


def everything_stored(home):
    return home.run(sys.executable, "-c", DUMP_STORE).stdout


def test_the_store_holds_the_conversation_and_no_key(backed_up):
    _, ada, _ = backed_up
    stored = everything_stored(ada)
    assert "Marmalade" in stored
    assert KEY not in stored


def test_the_declaration_names_the_version_that_ran(backed_up):
    name, ada, _ = backed_up
    assert built_in_sources()[name].tried in ada.agent(name).raw("--version").stdout


def test_search_finds_the_conversation_with_its_counts(backed_up):
    name, ada, conversation = backed_up
    hits = ada.hansard("search", "quince", "--store", STORE, "--json").json()
    found = ada.hansard("conversations", "--store", STORE, "--json").json()

    assert [(hit["source"], hit["project"]) for hit in hits] == [(name, str(ada.path / OLD))]
    counts = [(one["prompts"], one["replies"], one["tool_calls"]) for one in found]
    if name in WITHOUT_TOOLS:  # each run is a session
        assert counts == [(1, 1, 0), (1, 1, 0)]
    else:
        replies = REPLIES.get(name, 5)
        assert (hits[0]["conversation"], counts) == (conversation, [(2, replies, 3)])
        assert found[0]["tokens"]["total"] == TOKENS.get(name, replies * (FRESH + CACHED + OUTPUT))


@pytest.mark.parametrize("in_use", [False, True], ids=["empty-home", "home-in-use"])
def test_the_agent_lists_and_resumes_it_for_another_user_in_another_folder(backed_up, sealed_home, in_use):
    name, ada, conversation = backed_up
    grace = sealed_home("grace", shares_with=ada)
    grace.run("git", "clone", "-q", "/opt/shared/app.git", NEW)
    if in_use:
        grace.agent(name, cwd="elsewhere").new("Her own: run `true`")
    mapping = f"{ada.path / OLD}={grace.path / NEW}"
    report = grace.hansard("restore", "--from", STORE, "--map", mapping, "--json").json()
    if in_use and name == "goose":  # it numbers each day's sessions, so hers has the id of Ada's
        (conversation,) = {step["conversation"] for step in report["steps"]} - {None}
        assert grace.agent(name, cwd="elsewhere").new("Her next: run `true`").id != conversation

    assert_usable(sealed_home, grace, name, conversation)


def test_the_agent_lists_and_resumes_it_after_its_project_was_moved(backed_up, sealed_home):
    name, ada, conversation = backed_up
    if name == "gptme":
        pytest.skip("the old folder stays in its config.toml, which may hold keys and is neither stored nor changed")
    later = sealed_home("ada", copy_of=ada)
    later.hansard("backup")
    later.sh(f"mkdir src; mv {OLD} '{NEW}'")
    later.hansard("restore", "--map", f"{later.path / OLD}={later.path / NEW}", "--yes")

    assert_usable(sealed_home, later, name, conversation)


def assert_usable(sealed_home, home, name, conversation):
    """Lists in a copy of the home, since starting the agent there could mend what a resume would stumble on."""
    if name not in WITHOUT_TOOLS:
        listed = sealed_home(home.user, copy_of=home).agent(name, cwd=NEW).list()
        assert (conversation if name in LISTED_BY_ID else "Marmalade") in listed
        assert f"/home/ada/{OLD}" not in listed
    resumed = home.agent(name, cwd=NEW).resume(conversation, "Moved: run `pwd`")
    assert [prompt.strip('" \n') for prompt in resumed.sent("user")][:2] == [FIRST, SECOND]
    assert any("Marmalade" in reply for reply in resumed.sent("assistant"))
    if name not in WITHOUT_TOOLS:
        assert str(home.path / NEW) in resumed.sent("tool")[-1]
    system = [text for request in resumed.requests for role, text in request["turns"] if role == "system"]
    assert any(f"/home/ada/{OLD}" in text for text in system) == (name in REPLAYS_ITS_SYSTEM_PROMPT)
