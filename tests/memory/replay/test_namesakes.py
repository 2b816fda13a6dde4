"""Conversations that share a counted or short id stay apart, and the copies of one stay together."""

import os
import re
from datetime import timedelta

import pytest

from fixtures.agents import claude_code, goose, gptme
from fixtures.home import Home
from fixtures.script import START, Delegate, Turn
from tests.memory.archive import answers, found, spent

ID = "20261223_1"
LATER = START + timedelta(minutes=5)


@pytest.fixture
def laptop(tmp_path):
    return Home(tmp_path / "laptop")


@pytest.fixture
def both(hansard, home, laptop, monkeypatch, tmp_path):
    """Runs a command as one of two machines that share a store."""

    def run(machine, *arguments):
        hansard.use(machine)
        monkeypatch.setenv("HANSARD_STORE", str(tmp_path / "store"))
        return hansard(*arguments)

    return run


def begin(home, *prompts, at=START, id=ID, add=goose.add_rows, project="app"):
    return add(home, home.project(project), [Turn(prompt) for prompt in prompts], id=id, at=at)


def listed(hansard):
    """Each one's id, prompts and number of machines, oldest first."""
    conversations = sorted(hansard.json("conversations"), key=lambda one: one["started"])
    return [(one["id"], one["prompts"], len(one["machines"])) for one in conversations]


def go_on(home, id, prompt, at):
    with home.database(goose.DATABASE) as db:
        db.execute(
            "INSERT INTO messages (session_id, role, content_json, created_timestamp) VALUES (?, 'user', ?, ?)",
            [id, f'[{{"type": "text", "text": "{prompt}"}}]', int(at.timestamp())],
        )


@pytest.mark.parametrize("add", [goose.add_rows, gptme.add_conversation])
def test_two_machines_conversations_with_one_id_stay_two(home, laptop, hansard, both, add):
    first = begin(home, "hello", "the narwhal", add=add)
    id = first.id
    both(home, "import")
    assert listed(hansard) == [(id, 2, 1)]
    second = begin(laptop, "hello", at=LATER, add=add)
    both(laptop, "import")

    (older, *counts), (newer, *other_counts) = listed(hansard)
    assert (counts, other_counts, spent(hansard)) == ([2, 1], [1, 1], first.tokens.total + second.tokens.total)
    assert all(re.fullmatch(f"{id}-[0-9a-f]{{6}}", one) for one in (older, newer))
    assert (found(hansard, "narwhal"), set(found(hansard, "hello"))) == ([older], {older, newer})
    assert [hansard.json("show", one)["prompts"] for one in (older, newer)] == [2, 1]
    assert all(one in hansard("show", id, expect=2).err for one in (older, newer))


def test_one_that_was_restored_under_a_suffix_and_continued_stays_one_until_both_go_on(home, laptop, hansard, both):
    first, second = begin(home, "one", "two"), begin(laptop, "hers", at=LATER)
    both(home, "backup")
    both(laptop, "import")
    (older, *_), (newer, *_) = listed(hansard)
    (desktop,) = hansard.json("show", older)["machines"]

    assert f"{ID} is {older} here" in both(laptop, "restore", "--machine", desktop).out
    go_on(laptop, older, "on the laptop", LATER + timedelta(hours=1))
    both(laptop, "import")
    assert listed(hansard) == [(older, 3, 2), (newer, 1, 1)]

    go_on(home, ID, "on the desktop", LATER + timedelta(hours=2))
    both(home, "backup")
    both(laptop, "import")
    (fork,) = [one for one in hansard.json("conversations") if one["relation"] == "fork"]
    assert set(listed(hansard)) == {(older, 3, 1), (fork["id"], 3, 1), (newer, 1, 1)}
    assert (fork["parent"], found(hansard, "desktop")) == (older, [fork["id"]])
    assert spent(hansard) == first.tokens.total + second.tokens.total
    stepwise = answers(hansard)
    hansard("replay", "--rebuild")
    assert answers(hansard) == stepwise


@pytest.mark.parametrize("add", [goose.add_rows, gptme.add_conversation])
def test_one_that_was_restored_under_its_own_id_keeps_it(home, laptop, hansard, both, add):
    id = begin(home, "one", add=add).id
    both(home, "backup")
    laptop.project("app")
    both(laptop, "restore")
    if add is goose.add_rows:
        go_on(laptop, ID, "two", LATER)
    else:
        begin(laptop, "one", "two", add=add)
    both(laptop, "import")
    assert listed(hansard) == [(id, 2, 2)]


def test_two_databases_on_one_machine_keep_their_own(home, laptop, hansard, monkeypatch):
    begin(home, "one", "two")
    begin(laptop, "another", at=LATER)
    monkeypatch.setenv("HANSARD_GOOSE_ROOTS", os.pathsep.join(str(one.path / goose.DATA) for one in (home, laptop)))
    hansard("import")
    assert [prompts for _, prompts, _ in listed(hansard)] == [2, 1]


def test_a_subagent_keeps_its_parent_when_that_gains_a_namesake(home, laptop, hansard, both):
    begin(home, "delegate")
    begin(home, "delegated", id="20261223_2", at=START + timedelta(minutes=1))
    with home.database(goose.DATABASE) as db:
        db.execute("ALTER TABLE sessions ADD parent_session_id TEXT")
        db.execute("UPDATE sessions SET session_type = 'sub_agent', parent_session_id = ? WHERE id <> ?", [ID, ID])
    both(home, "import")
    begin(laptop, "hers", at=START + timedelta(seconds=30))
    both(laptop, "backup")
    both(home, "import")
    assert hansard.json("show", "20261223_2")["parent"] == listed(hansard)[0][0] != ID


def test_subagents_of_different_conversations_with_one_short_id_stay_two(home, hansard):
    parents = []
    for at, task in ((START, "the narwhal"), (LATER, "the walrus")):
        parent = claude_code.add_conversation(
            home, home.project("app"), [Turn("go", calls=[Delegate(Turn(task))])], at=at
        )
        (file,) = home.path.glob(f".claude/projects/*/{parent.id}/subagents/*.jsonl")
        file.rename(file.with_name("agent-a1b2c3d.jsonl"))
        parents.append(parent.id)
        hansard("import")
    children = [one for one in hansard.json("conversations") if one["parent"]]
    assert [one["parent"] for one in children] == parents[::-1]
    assert [hansard.json("show", one["id"])["title"] for one in children] == ["the walrus", "the narwhal"]


def test_forgetting_what_is_old_spares_a_recent_namesake(home, laptop, hansard, both):
    begin(home, "old")
    begin(laptop, "the narwhal", at=LATER)
    both(home, "backup")
    both(laptop, "import")
    assert "shares its id" in hansard("forget", "--before", START + timedelta(minutes=3), "--yes", expect=1).err
    assert len(listed(hansard)) == 2
    hansard("forget", "--before", LATER + timedelta(hours=1), "--yes")
    assert listed(hansard) == []


def test_forgetting_a_project_spares_a_namesake_in_another_and_says_so(home, laptop, hansard, both):
    begin(home, "old")
    begin(home, "alone", id="20261223_2")
    begin(laptop, "the narwhal", at=LATER, project="site")
    both(laptop, "backup")
    both(home, "import")
    (ours,), (theirs,) = found(hansard, "old"), found(hansard, "narwhal")
    said = hansard("forget", "--project", home.project("app"), "--yes").out
    assert f"conversation {ours} goes only with its namesakes" in said and f"--conversation {theirs}" in said
    assert [id for id, *_ in listed(hansard)] == [ours, theirs]


@pytest.mark.parametrize("add", [goose.add_rows, gptme.add_conversation])
def test_namesakes_are_forgotten_only_when_each_is_named(home, laptop, hansard, both, add):
    id = begin(home, "old", add=add).id
    begin(laptop, "the narwhal", at=LATER, add=add)
    both(home, "backup")
    both(laptop, "import")
    ids = sorted(one for one, *_ in listed(hansard))
    each = [word for one in ids for word in ("--conversation", one)]
    assert "any of several" in hansard("forget", "--conversation", id, "--yes", expect=2).err
    assert " ".join(each) in hansard("forget", *each[:2], "--yes", expect=2).err
    assert len(listed(hansard)) == 2
    hansard("forget", *each, "--yes")
    both(home, "import")
    assert listed(hansard) == []


def test_forgetting_namesakes_takes_a_copy_that_was_restored_under_its_suffix(home, laptop, hansard, both):
    begin(home, "one")
    begin(laptop, "hers", at=LATER)
    both(home, "backup")
    both(laptop, "import")
    (older, *_), (newer, *_) = listed(hansard)
    both(laptop, "restore", "--machine", *hansard.json("show", older)["machines"])
    both(laptop, "import")
    hansard("forget", "--conversation", older, "--yes", expect=2)
    hansard("forget", "--conversation", older, "--conversation", newer, "--yes")
    both(laptop, "import")
    assert listed(hansard) == []


def test_restore_takes_the_id_with_its_suffix(home, laptop, hansard, both):
    begin(home, "At the desk")
    begin(laptop, "On the train", at=LATER)
    both(laptop, "backup")
    both(home, "backup")
    (own, *_), (other, *_) = listed(hansard)
    assert not hansard.json("restore", "--conversation", own)["unmatched"]
    hansard("backup")
    assert listed(hansard) == [(own, 1, 1), (other, 1, 1)]
    hansard("restore", "--conversation", other)
    hansard("backup")
    assert listed(hansard) == [(own, 1, 1), (other, 1, 2)]
