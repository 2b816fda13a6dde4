"""Naming a conversation: `last`, the picker, and the ids that only the index knows."""

import asyncio
import os
import select
import subprocess
from contextlib import contextmanager
from datetime import timedelta

import pytest
from mcp import Client

from backup.files import remove_tree
from fixtures.agents import build_all, names
from fixtures.home import Home
from fixtures.script import START, Delegate, Turn
from hansard.mcp_server import build_server
from tests.memory.archive import talk
from tests.support import posix_only

DELEGATING = Turn("Audit the ledger", "Done.", [Delegate(Turn("Count the wombats", "Three."))])


@pytest.fixture
def ids(home, hansard):
    """Two projects. The shop's conversation is the newest of all."""
    made = {
        "old": talk(home, "An old idea", at=START - timedelta(3), source="codex"),
        "app": talk(home, DELEGATING, at=START - timedelta(2)),
        "shop": talk(home, "Price the basket", at=START - timedelta(1), project="work/shop"),
    }
    hansard("backup")
    return {name: conversation.id for name, conversation in made.items()}


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@b", *arguments], check=True)


def test_last_is_this_projects_newest_and_only_outside_a_project_anyones(home, hansard, ids, monkeypatch):
    (home.path / "work/app/src").mkdir()
    for folder, expected in (("work/app", "app"), ("work/app/src", "app"), ("work", "shop"), ("", "shop")):
        monkeypatch.chdir(home.path / folder)
        assert hansard.json("show", "last")["id"] == ids[expected], folder
    monkeypatch.chdir(home.path / "work/app")
    assert hansard.json("show", " Last", "--source", "codex")["id"] == ids["old"]
    assert hansard.json("resume", "last")["id"] == hansard.json("resume", "last", "--in", "pi")["parent"] == ids["app"]
    assert {hit["conversation"] for hit in hansard.json("search", "ledger", "--in", "last")} == {ids["app"]}
    assert {item["conversation"] for item in hansard.json("ls", "--conversation", "last")} == {ids["app"]}
    home.wipe(".claude/projects")
    hansard("restore", "--conversation", "last")
    assert [path.stem for path in home.path.glob(".claude/projects/*/*.jsonl")] == [ids["app"]]

    assert "does not take `last`" in hansard("forget", "--conversation", "last", "--yes", expect=2).err
    git(home.path, "init", "-q", "work/new")
    monkeypatch.chdir(home.path / "work/new")
    assert "no conversation in the project" in hansard("show", "last", expect=1).err


def test_last_is_found_from_another_worktree_and_resume_sees_what_no_backup_has(home, hansard, monkeypatch):
    git(home.path, "init", "-q", "work/app")
    git(home.path / "work/app", "commit", "-q", "--allow-empty", "-m", "Begin")
    git(home.path / "work/app", "worktree", "add", "-q", "../fix")
    earlier = talk(home, "Earlier", at=START - timedelta(2))
    talk(home, "Elsewhere", project="work/shop")
    hansard("backup")
    later = talk(home, "Later", at=START - timedelta(1))
    monkeypatch.chdir(home.path / "work/fix")
    assert hansard.json("resume", "last")["id"] == earlier.id
    assert hansard.json("resume", "last", "--no-start")["id"] == later.id


def test_an_agent_can_list_recent_conversations_and_carry_on_from_one(home, hansard, ids, monkeypatch):
    async def call(tool, **arguments):
        async with Client(build_server(hansard.context)) as client:
            return (await client.call_tool(tool, arguments)).content[0].text

    def listed(**arguments):
        text = asyncio.run(call("recent_conversations", **arguments))
        assert "wombats" not in text
        return sorted((name for name in ids if ids[name] in text), key=lambda name: text.index(ids[name]))

    monkeypatch.setattr("hansard.mcp_server._CATCH_UP", 60)
    monkeypatch.chdir(home.path / "work/app")
    assert (listed(), listed(project="all")) == (["app", "old"], ["shop", "app", "old"])
    key = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    talk(home, Turn(f"Migrate the tariffs with {key}", "Half of them are done."), at=START - timedelta(hours=1))
    talk(home, "Carry on from where Claude stopped", source="codex")
    briefing = asyncio.run(call("briefing", source="claude-code"))
    assert [text in briefing for text in ("Migrate the tariffs", "Half of them", key)] == [True, True, False]
    assert "An old idea" in asyncio.run(call("briefing", id=ids["old"]))


@contextmanager
def on_terminal(command, folder):
    """Yields the process, and a function that types some keys and then waits for a text to be drawn."""
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}

    def press(keys, until=""):
        os.write(ours, keys.encode())
        drawn = b""
        while until.encode() not in drawn:
            assert select.select([ours], [], [], 60)[0], drawn
            drawn += os.read(ours, 65536)
        return drawn.decode(errors="replace")

    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, cwd=folder, env=env) as process:
        try:
            yield process, press
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@posix_only
@pytest.mark.parametrize(("keys", "chosen"), [("\x1b[B\r", "old"), ("zz\r\x15SHOP bask\r", "shop"), ("\x1b", None)])
def test_a_bare_resume_opens_a_picker_with_this_project_first(home, hansard, ids, keys, chosen):
    with on_terminal(hansard.command("resume", "--print"), home.path / "work/app") as (process, press):
        drawn = press("", until="leaves")
        assert (drawn.index("Audit") < drawn.index("An old") < drawn.index("Price"), "wombats" in drawn) == (
            True,
            False,
        )
        press(keys)
        printed = process.communicate(timeout=60)[0].decode()
    assert (process.returncode, printed.split()[-1:]) == ((0, [ids[chosen]]) if chosen else (130, []))


def test_without_a_terminal_resume_needs_an_id(hansard):
    assert "Give its id, or `last`" in hansard("resume", expect=2).err


def printed_ids(hansard):
    return [line.split()[0] for line in hansard("conversations", "--limit", "0").out.splitlines()[1:]]


@pytest.mark.parametrize("source", ["claude-code", "gemini-cli", "qwen-code"])
def test_a_subagent_in_its_parents_folder_is_restored_and_forgotten_by_its_own_id(home, hansard, source):
    parent = talk(home, DELEGATING, source=source)
    (child,), other = parent.subagents, talk(home, "Something else", source=source)
    hansard("backup")
    (id,) = (id for id in printed_ids(hansard) if child.id.startswith(id))
    before = home.files()
    own = [path for path in before if child.id in path]
    home.wipe(*own, other.files[0])
    remove_tree(home.path / "work/app")
    hansard("backup")
    hansard("restore", "--conversation", id)
    assert own and [home.read(path) for path in own] == [before[path] for path in own]
    assert not (home.path / other.files[0]).exists()

    lost = hansard.json("forget", "--conversation", id, "--yes")
    assert sorted(item["path"] for item in lost["items"]) == sorted(str(home.path / path) for path in own)
    assert [one["conversation"] for one in lost["not_removed"]][:1] == [parent.id]
    hansard("backup")
    assert {one["id"] for one in hansard.json("conversations")} == {parent.id, other.id}
    assert not any(before[path] in hansard.everything_stored() for path in own if path.endswith(".jsonl"))


def test_a_chat_in_a_shared_log_is_restored_with_the_log_and_forgotten_with_its_neighbours(home, hansard):
    build_all(home, ["aider"])
    hansard("backup")
    chats = [one["id"] for one in hansard.json("conversations", "--project", home.path / "work/billing-api")]
    (alone,) = {one["id"] for one in hansard.json("conversations")} - set(chats)
    log = home.path / "work/billing-api/.aider.chat.history.md"
    text = log.read_bytes()
    log.unlink()
    hansard("restore", "--conversation", chats[0])
    assert log.read_bytes() == text

    advice = hansard("forget", "--conversation", chats[0], "--yes", expect=2).err
    hansard("forget", *advice.partition("To remove them all: ")[2].split(), "--yes")
    assert [one["id"] for one in hansard.json("conversations")] == [alone]
    hansard("forget", "--conversation", alone, "--yes")
    hansard("backup")
    assert hansard.json("conversations") == []


def test_another_machines_conversation_is_restored_by_its_id_alone(home, hansard, ids, tmp_path):
    store, laptop = hansard.context.store_path, Home(tmp_path / "laptop")
    theirs, unwanted = talk(laptop, "From the laptop"), talk(laptop, "Not this one")
    hansard.use(laptop)("backup", "--store", store)
    hansard.use(home)("restore", "--conversation", theirs.id[:8])
    here = {path.stem for path in home.path.glob(".claude/projects/*/*.jsonl")}
    assert (theirs.id in here, unwanted.id in here) == (True, False)


def test_every_printed_id_of_every_agent_is_taken_by_restore(home, hansard):
    build_all(home, names())
    hansard("backup")
    flags = [word for id in printed_ids(hansard) for word in ("--conversation", id)]
    assert len(flags) > 200
    assert hansard.json("restore", *flags, "--dry-run")["unmatched"] == []
