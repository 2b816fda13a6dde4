"""A conversation that is continued on several machines before they have synced."""

import json
from datetime import timedelta

import pytest

from fixtures.agents import codex, goose, minimax_code, opencode
from fixtures.home import Conversation
from fixtures.script import START, Delegate, Turn
from restore import apply
from restore.undo.journal import Journal
from tests.sync.talk import FORKING, Talk, prompts_by_id, share_one


@pytest.fixture
def diverged(fleet, laptop, desktop):
    """Gives an agent on the laptop and on the desktop, which continued later, and their conversation's id."""

    def diverge(source, **turn):
        id = share_one(fleet, source)
        first, later = Talk(laptop, source), Talk(desktop, source)
        first.go_on(id, "laptop", 1)
        later.go_on(id, "desktop", 2, **turn)
        return first, later, id

    return diverge


def fork_in(machine, original):
    (fork,) = [one for one in machine.json("conversations") if one["relation"] == "fork"]
    assert fork["parent"] == original
    return fork["id"]


@pytest.mark.parametrize("source", FORKING)
def test_both_sides_end_on_both_machines_under_the_ids_that_the_index_gave(fleet, diverged, source):
    first, later, id = diverged(source)
    first.machine.sync()
    later.machine("backup")
    later.machine("pull")
    fork = fork_in(later.machine, id)
    expected = {id: ["one", "laptop"], fork: ["one", "desktop"]}
    assert prompts_by_id(later.machine) == expected
    assert "`hansard sync` gives it" in later.machine("resume", fork, "--print", expect=1).err
    usage = later.machine.json("usage")

    assert f"{id} was continued on two machines. The later side is now the fork {fork}" in later.machine("sync").out
    fleet.sync()

    fleet.assert_at_rest()
    assert first.held() == later.held() == prompts_by_id(first.machine) == expected
    assert first.machine.json("show", fork)["title"] == "one (fork)"
    assert (fork_in(first.machine, id), later.machine.json("usage")) == (fork, usage)


@pytest.mark.parametrize("source", ["codex", "opencode"])
def test_each_side_may_go_on_again_before_the_other_has_synced(fleet, diverged, source):
    first, later, id = diverged(source)
    later.machine("backup")
    later.machine("push")
    first.machine.sync()
    fork = fork_in(first.machine, id)
    first.go_on(id, "laptop again", 3)
    later.go_on(id, "desktop again", 4)

    fleet.sync()
    first.go_on(fork, "the fork on the laptop", 5)
    fleet.sync()

    fleet.assert_at_rest()
    forked = ["one", "desktop", "desktop again", "the fork on the laptop"]
    assert first.held() == later.held() == {id: ["one", "laptop", "laptop again"], fork: forked}


@pytest.mark.parametrize("source", ["claude-code", "opencode"])
def test_a_fork_that_both_continue_forks_again(fleet, diverged, source):
    first, later, id = diverged(source)
    later.machine("backup")
    later.machine("push")
    first.machine.sync()
    fork = fork_in(first.machine, id)
    later.go_on(id, "unaware", 3)
    first.go_on(fork, "aware", 4)

    fleet.sync()

    fleet.assert_at_rest()
    held = first.held()
    assert held == later.held()
    assert (held.pop(id), held.pop(fork)) == (["one", "laptop"], ["one", "desktop", "unaware"])
    assert list(held.values()) == [["one", "desktop", "aware"]]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)], ids=str)
def test_three_machines_agree_in_any_order(fleet, laptop, desktop, order):
    source = ["pi", "opencode"][order[1] > order[2]]
    fleet.add("server", "root")
    id = share_one(fleet, source)
    sides = [Talk(machine, source) for machine in fleet.machines]
    for hour, side in enumerate(sides, 1):
        side.go_on(id, side.machine.label, hour)

    for place in (*order[:2], *order, *order[:2]):
        sides[place].machine.sync()

    fleet.assert_at_rest()
    held = sides[0].held()
    assert held == sides[1].held() == sides[2].held()
    assert held.pop(id) == ["one", "laptop"]
    assert sorted(held.values()) == [["one", "desktop"], ["one", "server"]]


def test_a_subagent_goes_with_the_side_that_started_it(fleet, diverged):
    first, later, id = diverged("claude-code", calls=(Delegate(Turn("look around")),))

    fleet.sync()

    for side in (first, later):
        (subagent,) = side.home.path.glob(".claude/projects/*/*/subagents/*.jsonl")
        assert subagent.parents[1].name == fork_in(side.machine, id)


def test_opencodes_rows_refer_to_each_other_within_their_own_side(fleet, diverged):
    first, later, _ = diverged("opencode")

    fleet.sync()

    for side in (first, later):
        with side.home.database(opencode.DATABASE) as db:
            owner = dict(db.execute("SELECT id, session_id FROM message"))
            asked = "SELECT data ->> 'parentID', session_id FROM message WHERE data ->> 'role' = 'assistant'"
            links = db.execute(f"SELECT message_id, session_id FROM part UNION ALL {asked}").fetchall()
        assert len(owner) == 8
        assert all(owner[message] == session for message, session in links)


def test_minimax_finds_each_side_by_its_row_and_shows_only_its_turns(fleet, diverged):
    first, later, id = diverged("minimax-code")
    before = later.transcript(id).read_bytes()

    fleet.sync()

    fork = fork_in(later.machine, id)
    for side in (first, later):
        with side.home.database(minimax_code.database(minimax_code.ROOT)) as db:
            folders = dict(db.execute("SELECT session_id, history_relative_dir FROM local_runtime_sessions"))
            query = "SELECT session_id, data_json ->> 'msg_content' FROM local_runtime_message_rows WHERE role = 'user'"
            shown = set(map(tuple, db.execute(query)))
        folder = side.home.path / minimax_code.ROOT / "v2/sessions" / folders[fork]
        assert [minimax_code.check(side.home, one) for one in (id, fork)] == [minimax_code.Verdict(True, True)] * 2
        assert (folder / "messages.jsonl").read_bytes() == before
        assert shown == {(id, "one"), (id, "laptop"), (fork, "one"), (fork, "desktop")}


def test_a_rollout_stays_while_a_codex_fork_reads_its_own_turns_from_it(fleet, diverged):
    first, later, id = diverged("codex")
    parent = Conversation(id, files=(later.home.relative(later.transcript(id)),))
    codex.add_conversation(later.home, later.project, [Turn("aside")], at=START + timedelta(hours=3), fork_of=parent)
    before = later.transcript(id).read_bytes()
    first.machine.sync()

    assert "continued differently on laptop" in later.machine("sync", expect=3).err
    assert later.transcript(id).read_bytes() == before


def test_an_agent_that_cannot_hold_a_fork_keeps_its_own_side(fleet, laptop, desktop):
    def say(machine, prompt, hour):
        with machine.home.database(goose.DATABASE) as db:
            query = "INSERT INTO messages (session_id, role, content_json, created_timestamp) VALUES (?, 'user', ?, ?)"
            time = (START + timedelta(hours=hour)).timestamp()
            db.execute(query, [id, json.dumps([{"type": "text", "text": prompt}]), int(time)])

    sides = Talk(laptop, "goose"), Talk(desktop, "goose")
    id = goose.add_rows(laptop.home, sides[0].project, [Turn("one")], id="20261223_1", at=START).id
    goose.add_rows(desktop.home, sides[1].project, [Turn("one")], id=id, at=START)
    fleet.sync()
    say(laptop, "laptop", 1)
    say(desktop, "desktop", 2)

    laptop.sync()
    assert "continued differently on laptop" in desktop("sync", expect=3).err
    laptop.sync(expect=3)

    fleet.assert_at_rest()
    assert [side.held() for side in sides] == [{id: ["one", "laptop"]}, {id: ["one", "desktop"]}]
    assert prompts_by_id(laptop) == {id: ["one", "laptop"], fork_in(laptop, id): ["one", "desktop"]}


@pytest.mark.parametrize("source", ["codex", "opencode"])
def test_a_fork_is_undone_whole_and_made_again(fleet, diverged, source):
    first, later, id = diverged(source)
    first.machine.sync()
    later.machine.sync()
    expected = later.held()

    later.machine("sync", "--undo")
    assert later.held() == {id: ["one", "desktop"]}
    later.machine("backup")
    later.machine("push")
    fleet.sync()

    assert first.held() == later.held() == expected


def test_the_turns_here_are_not_replaced_until_their_fork_is_written(fleet, diverged, monkeypatch):
    first, later, id = diverged("codex")
    first.machine.sync()
    publish = Journal.publish

    def full_disk(journal, entry, *arguments, **options):
        if entry.item.conversation not in (id, None):
            raise OSError(28, "No space left on device")
        publish(journal, entry, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "publish", full_disk)
        later.machine.sync(expect=3)
    assert later.held() == {id: ["one", "desktop"]}

    later.machine.sync()
    assert sorted(later.held().values()) == [["one", "desktop"], ["one", "laptop"]]


@pytest.mark.parametrize("source", ["pi", "opencode"])
def test_a_turn_that_is_typed_while_the_sync_runs_is_not_lost(fleet, diverged, monkeypatch, source):
    first, later, id = diverged(source)
    first.machine.sync()
    apply_restore = apply.apply_restore

    def after_a_turn(*arguments):
        later.go_on(id, "just now", 3)
        return apply_restore(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(apply, "apply_restore", after_a_turn)
        later.machine.sync()
    assert later.held()[id] == ["one", "desktop", "just now"]

    fleet.sync()
    assert sorted(first.held().values()) == [["one", "desktop", "just now"], ["one", "laptop"]]


def test_forgetting_a_conversation_takes_its_forks_even_one_not_seen_yet(fleet, diverged):
    first, later, id = diverged("claude-code")
    first.machine.sync()
    later.machine.sync()
    kept = first.begin("another", hour=5)

    first.machine("backup")
    first.machine("forget", "--conversation", id, "--yes")
    first.machine("push")
    later.machine("pull", "--yes")
    fleet.sync()

    assert set(prompts_by_id(first.machine)) == set(prompts_by_id(later.machine)) == {kept}
    assert set(first.held()) == {id, kept}


def test_a_fork_that_was_forgotten_is_not_made_again(fleet, diverged):
    first, later, id = diverged("pi")
    later.machine("backup")
    later.machine("push")
    first.machine.sync()
    fork = fork_in(first.machine, id)
    first.transcript(fork).unlink()
    first.machine("forget", "--conversation", fork, "--yes")
    first.machine("push")
    later.machine("pull", "--yes")

    later.machine.sync(expect=3)

    assert (first.held(), later.held()) == ({id: ["one", "laptop"]}, {id: ["one", "desktop"]})


def test_forgetting_by_age_spares_a_conversation_whose_fork_is_in_use(fleet, diverged):
    first, later, id = diverged("pi")
    first.begin("as old", hour=-3)
    first.machine.sync()
    later.machine.sync()
    fork = fork_in(later.machine, id)
    later.go_on(fork, "much later", 60)
    later.machine("backup")

    later.machine("forget", "--before", f"{START + timedelta(hours=30):%F}", "--yes")

    assert set(prompts_by_id(later.machine)) == {id, fork}
