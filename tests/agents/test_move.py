"""Conversations that real agents wrote, restored for another user with the projects elsewhere.

Each must pass three checks, since any can pass while another fails: it is listed, its earlier turns reach the
model, and tools run in the new folder.
"""

import functools
import os
import re
import time
from dataclasses import dataclass

import pytest

from backup.sources import claude_code, qwen_code
from tests.agents.rig.home import SealedHome

AGENTS = ["claude-code", "codex", "gemini-cli", "opencode", "pi", "qwen-code"]
BILLING, APP = "billing-api", "my app.v2_数据"
WORDS = {BILLING: "Marmalade", APP: "Quince"}
STORE = "/opt/shared/store"
FACT = "Deploys happen on Tuesdays."
RULE = "Money is never a float."
MEMORIES = {
    "claude-code": f".claude/projects/{claude_code.folder_name('/home/ada/work/billing-api')}/memory/MEMORY.md",
    "qwen-code": f".qwen/projects/{qwen_code.folder_name('/home/ada/work/billing-api')}/memory/MEMORY.md",
    "gemini-cli": ".gemini/tmp/billing-api/memory/MEMORY.md",
}
INSTRUCTIONS = {"claude-code": "CLAUDE.md", "gemini-cli": "GEMINI.md"}


@dataclass
class Old:
    home: SealedHome
    ids: dict


@pytest.fixture(scope="module")
def old_machine(sealed_home):
    """Ada's home after one agent has worked in a repository and in a plain folder, backed up to the shared disk."""

    @functools.cache
    def make(name):
        ada = sealed_home("ada")
        ada.sh(
            f"git init -q work/{BILLING}; cd work/{BILLING}; echo 1 > a.py; git add .;"
            "git -c user.name=Ada -c user.email=ada@example.com commit -qm Start;"
            f"git clone -q --bare . /opt/shared/{BILLING}.git; git remote add origin https://example.com/{BILLING}.git"
        )
        ids = {
            one: ada.agent(name, f"work/{one}").new(f"{word} first: run `echo one`").id for one, word in WORDS.items()
        }
        for project in WORDS:
            ada.outside(f"work/{project}/{INSTRUCTIONS.get(name, 'AGENTS.md')}").write_text(f"{RULE}\n")
        if name in MEMORIES:
            ada.outside(MEMORIES[name]).parent.mkdir(exist_ok=True)
            ada.outside(MEMORIES[name]).write_text(f"- {FACT}\n")
        ada.hansard("backup", "--store", STORE)
        return Old(ada, ids)

    return make


def clone(home, folder):
    origin = f"https://example.com/{BILLING}.git"
    home.sh(f"git clone -q /opt/shared/{BILLING}.git {folder}; git -C {folder} remote set-url origin {origin}")


def check(home, name, project, folder, conversation):
    agent = home.agent(name, folder)
    listing = agent.list()
    assert WORDS[project] in listing or conversation in listing
    run = agent.resume(conversation, "Where now: run `pwd; sleep 1`")  # Qwen Code can miss a quick command's output
    assert any(f"{WORDS[project]} first" in turn for turn in run.sent("user"))
    assert run.sent("assistant")
    assert f"{home.path}/{folder}" in run.sent("tool")[-1]
    assert run.model_saw(RULE)
    if project == BILLING and name in MEMORIES:
        assert run.model_saw(FACT)


@pytest.mark.parametrize("state", ["empty", "used"])
@pytest.mark.parametrize("name", AGENTS)
def test_a_moved_conversation_is_listed_and_resumed_in_its_new_folder(sealed_home, old_machine, name, state):
    old = old_machine(name)
    grace = sealed_home("grace", shares_with=old.home)
    clone(grace, "code/billing")
    grace.outside(f"src/{APP}").mkdir(parents=True)
    if state == "used":
        own = grace.agent(name, "code/billing").new("Damson of my own").id
        grace.agent(name, f"elsewhere/{APP}").new("Another project of the same name")

    grace.hansard("restore", "--from", STORE, "--search", "code", "--map", f"/home/ada/work/{APP}=~/src/{APP}")

    check(grace, name, BILLING, "code/billing", old.ids[BILLING])
    check(grace, name, APP, f"src/{APP}", old.ids[APP])
    if state == "used":
        assert re.search(f"Damson|{own}", grace.agent(name, "code/billing").list())
    assert grace.hansard("restore", "--from", STORE, "--json").json()["steps"] == []


@pytest.mark.parametrize("name", AGENTS)
def test_a_renamed_project_is_mended_with_what_was_never_backed_up(sealed_home, old_machine, name):
    old = old_machine(name)
    ada = sealed_home("ada", copy_of=old.home, shares_with=old.home)
    ada.agent(name, f"work/{BILLING}").resume(old.ids[BILLING], "Sloe after the backup: run `echo two`")
    ada.sh(f"mv work/{BILLING} work/a-much-longer-name")

    ada.hansard("restore", "--store", STORE, "--map", f"~/work/{BILLING}=~/work/a-much-longer-name")

    check(ada, name, BILLING, "work/a-much-longer-name", old.ids[BILLING])
    run = ada.agent(name, "work/a-much-longer-name").resume(old.ids[BILLING], "And again")
    assert run.model_saw("Sloe after the backup")


@pytest.mark.parametrize("name", AGENTS)
def test_an_agents_ordinary_work_raises_no_alarm(sealed_home, old_machine, name):
    old = old_machine(name)
    ada, store = sealed_home("ada", copy_of=old.home), ("--store", "/home/ada/store")

    def assert_nothing_is_found():
        status = ada.hansard("status", "--json", *store).json()
        assert (status["safe"], status["notices"]) == (True, [])

    ada.hansard("backup", *store)
    assert_nothing_is_found()
    ada.agent(name, f"work/{BILLING}").resume(old.ids[BILLING], "Sloe after the backup: run `echo two`")
    ada.agent(name, f"work/{APP}").new("Damson: run `echo three`")
    assert_nothing_is_found()
    ada.hansard("backup", *store)
    assert_nothing_is_found()


@pytest.mark.parametrize("user", ["al", "bartholomew"])
def test_a_codex_fork_keeps_its_parents_turns_whether_paths_shrink_or_grow(sealed_home, ada, user):
    codex = ada.agent("codex", "work/app")
    parent = codex.new("Marmalade first: run `echo one`").id
    codex.resume(parent, "Quince second")
    forked = codex.raw("exec", "--json", "--skip-git-repo-check", "fork", parent, "Damson in the fork")
    fork = re.search(r'"thread_id":"([^"]+)"', forked.stdout)[1]
    ada.hansard("backup", "--store", STORE)
    new = sealed_home(user, shares_with=ada)
    new.sh("mkdir -p work/app")

    new.hansard("restore", "--from", STORE, "--conversation", fork)

    run = new.agent("codex", "work/app").resume(fork, "Where now: run `pwd`")
    assert [turn.split()[0] for turn in run.sent("user")] == ["Marmalade", "Quince", "Damson", "Where"]
    assert sum(turn.startswith("Done") for turn in run.sent("assistant")) == 3
    assert f"/home/{user}/work/app" in run.sent("tool")[-1]


def test_gemini_does_not_sweep_an_old_conversation_that_was_restored(ada, grace):
    ada.agent("gemini-cli", "work/app").new("Marmalade first")
    (chat,) = ada.folder.glob(".gemini/tmp/app/chats/*.jsonl")
    long_ago = time.time() - 120 * 86400
    chat.write_text(re.sub(r"\d{4}-\d\d-\d\dT", time.strftime("%Y-%m-%dT", time.gmtime(long_ago)), chat.read_text()))
    os.utime(chat, (long_ago, long_ago))
    ada.hansard("backup", "--store", STORE)

    grace.hansard("restore", "--from", STORE)

    ada.agent("gemini-cli", "work/app").list()
    assert not chat.exists()
    grace.agent("gemini-cli", "work/app").list()
    assert grace.outside(f".gemini/tmp/app/chats/{chat.name}").exists()
