"""The index follows the store, and from the store alone."""

import contextlib
import dataclasses
import random
import sqlite3
from datetime import timedelta

import pytest
import zstandard

from backup.store.lock import locked
from fixtures.agents import CORE, build_all
from fixtures.home import Home
from fixtures.script import START, Shell, Turn
from hansard.cli import reading
from memory.index.conversations import count_conversations
from memory.readers import pi, reader_for
from memory.readers.base import Reader
from memory.replay import bundles, index_folder, workers
from memory.replay.coercion import coerce
from tests.memory.archive import answers, found, index_file, opened, spent, talk

ID = "5194d168-839f-4c17-8f6b-c6719ed8bdb1"


@pytest.fixture
def pi_reader(monkeypatch):
    def change(**fields):
        monkeypatch.setattr(pi, "READER", dataclasses.replace(pi.READER, **fields))
        reader_for.cache_clear()

    yield change
    reader_for.cache_clear()


def test_the_store_alone_gives_every_agents_conversations(home, hansard):
    built = build_all(home)
    hansard("backup")
    for one in built.values():
        home.wipe(*one.folders)

    listed = {(one["source"], one["id"]): one for one in hansard.json("conversations")}
    wanted = {(source, one.id): one for source in CORE for one in built[source].conversations}
    assert listed.keys() == wanted.keys()
    for key, one in wanted.items():
        facts = [listed[key][name] for name in ("prompts", "replies", "tool_calls", "project", "parent")]
        project = one.project and str(one.project)
        assert facts == [one.prompts, one.replies, one.tool_calls, project, one.parent or one.forked_from], key
    totals = {row["source"]: row["tokens"]["total"] for row in hansard.json("usage", "--by", "source")}
    assert totals == {source: sum(one.tokens.total for one in built[source].conversations) for source in CORE}
    for source in CORE:
        hits = set(found(hansard, built[source].marker, "--limit", "0")) - {None}
        assert hits == {one.id for one in built[source].conversations}
        shown = hansard.json("show", built[source].conversations[0].id)
        calls = [call for message in shown["messages"] for call in message["tool_calls"]]
        assert [call["failed"] for call in calls if call["command"] == "pytest -q"] == [True, False], source
        assert "+    return sum(lines).quantize(CENT)" in calls[1]["edits"][0]["diff"], source
        edited = [home.relative(file["path"]) for file in shown["files"] if file["edits"]]
        assert edited == ["work/billing-api/invoice.py", "work/billing-api/docs/rounding.md"], source
        assert shown["commits"] == [{"hash": "4f2a9c1", "branch": "main", "subject": "Quantize totals"}]
    assert [skip["path"][-16:] for skip in hansard.json("replay")["skipped"]] == ["cmp-orphan.jsonl"]


def test_a_replay_reads_only_what_changed(home, hansard, pi_reader):
    read, original = [], pi.READER.read
    pi_reader(read=lambda bundle: (read.append(bundle.id), original(bundle))[1])
    talk(home, "left alone", source="pi")
    talk(home, "one", source="pi", id=ID)
    hansard("import")
    read.clear()

    talk(home, "one", "two", source="pi", id=ID)
    report = hansard.json("import")["replay"]
    assert (report["rebuilt"], report["new"], report["changed"], read) == (False, 0, 1, [ID])
    assert "up to date, with 2 conversations" in hansard("import").out
    assert read == [ID]


def test_a_readers_new_version_reads_its_source_again(home, hansard, pi_reader):
    talk(home, "hello", source="pi")
    talk(home, "hello")
    hansard("import")
    pi_reader(read=lambda bundle: ())
    assert len(hansard.json("conversations")) == 2
    pi_reader(version=pi.READER.version + 1)
    assert {hit["source"]: hit["not_understood"] for hit in hansard.json("search", "hello")} == {
        "claude-code": False,
        "pi": True,
    }


def test_a_new_version_of_the_reader_that_one_builds_on_reads_its_source_again(home, hansard, pi_reader):
    talk(home, "hello", source="pi")
    pi_reader(builds_on=Reader(pi.read))
    hansard("import")
    pi_reader(read=lambda bundle: (), builds_on=Reader(pi.read, version=2))
    assert [one["not_understood"] for one in hansard.json("conversations")] == [True]


def test_a_reader_that_crashes_costs_only_its_conversation(home, hansard, pi_reader):
    pi_reader(read=lambda bundle: 1 / 0)
    talk(home, "lost", source="pi")
    kept = talk(home, "kept")
    assert "the reader failed with ZeroDivisionError" in hansard("import", expect=3).err
    assert [one["id"] for one in hansard.json("conversations") if not one["not_understood"]] == [kept.id]
    assert [hit["not_understood"] for hit in hansard.json("search", "lost")] == [True]


def test_a_deleted_conversation_stays_and_is_marked(home, hansard):
    gone, _ = talk(home, "the narwhal"), talk(home, "another")
    hansard("import")
    home.wipe(gone.files[0])
    hansard("backup")
    assert [one["id"] for one in hansard.json("conversations") if one["gone"]] == [gone.id]
    assert "[gone]" in hansard("search", "narwhal").out


def test_text_that_a_rewrite_removed_stays_and_is_marked(home, hansard):
    talk(home, "first", "the narwhal", id=ID)
    hansard("import")
    talk(home, "first", id=ID)
    hansard("backup")
    prompts = [(m["text"], m["removed"]) for m in hansard.json("show", ID)["messages"] if m["role"] == "prompt"]
    assert prompts == [("first", False), ("the narwhal", True)]
    assert hansard.json("search", "narwhal")[0]["removed"]
    assert spent(hansard) == 300


def test_compactions_that_keep_a_snapshot_cost_no_second_reading(home, hansard, monkeypatch):
    turns = [Turn("first")]
    for number in range(3):
        one = talk(home, *turns, source="minimax-code", id=ID)
        hansard("backup")
        turns.append(Turn(f"prompt {number}", summary="So far."))
    readings = []
    monkeypatch.setattr(bundles, "coerce", lambda found: (readings.append(found), coerce(found))[1])
    assert (hansard.json("show", ID)["prompts"], len(readings)) == (one.prompts, 1)


def test_tool_output_that_a_rewrite_shortened_stays_whole(home, hansard):
    for output in ("a narwhal in the log", "cut"):
        talk(home, Turn("look", calls=[Shell("cat log", output)]), id=ID)
        hansard("import")
    assert found(hansard, "narwhal") == [ID]


def test_rows_that_the_agent_deleted_stay_and_are_marked(home, hansard):
    one = talk(home, "first", "the narwhal", source="opencode")
    hansard("import")
    with home.database(".local/share/opencode/opencode.db") as db:
        db.execute("DELETE FROM message WHERE id IN (SELECT message_id FROM part WHERE data LIKE '%narwhal%')")
    hansard("backup")
    assert [(hit["conversation"], hit["removed"], hit["gone"]) for hit in hansard.json("search", "narwhal")] == [
        (one.id, True, False)
    ]


def test_a_moved_and_compressed_file_is_still_one_conversation(home, hansard):
    one = talk(home, "the narwhal", source="codex")
    hansard("import")
    name = one.files[0].rpartition("/")[2]
    home.write(f".codex/archived_sessions/{name}.zst", zstandard.compress(home.read(one.files[0])))
    home.wipe(one.files[0])
    hansard("backup")
    assert [(it["id"], it["gone"], it["prompts"]) for it in hansard.json("conversations")] == [(one.id, False, 1)]
    assert (spent(hansard), found(hansard, "narwhal")) == (150, [one.id])


@pytest.mark.parametrize("source", ["claude-code", "pi"])
def test_a_fork_shows_its_copies_but_they_count_once_whichever_comes_first(home, hansard, source):
    parent = talk(home, "the narwhal", source=source)
    fork = talk(home, "another way", source=source, fork_of=parent, at=START + timedelta(hours=1))
    original = home.read(parent.files[0])
    home.wipe(parent.files[0])
    hansard("import")
    assert (found(hansard, "narwhal"), spent(hansard)) == ([fork.id], 300)

    home.write(parent.files[0], original)
    hansard("import")
    assert (found(hansard, "narwhal"), spent(hansard)) == ([parent.id], 300)
    shown = hansard.json("show", fork.id)
    assert (shown["parent"], shown["relation"], shown["tokens"]["total"]) == (parent.id, "fork", 300)
    assert [message["copied"] for message in shown["messages"]] == [True, True, False, False]


def test_a_conversation_on_two_machines_is_one_with_both_their_turns(home, hansard, tmp_path):
    store = ("--store", tmp_path / "store")
    talk(home, "shared", "on the desktop", id=ID)
    hansard("backup", *store)
    laptop = Home(tmp_path / "laptop")
    talk(laptop, "shared", id=ID)
    own = talk(laptop, "only on the laptop")
    hansard.use(laptop)("backup", *store)

    listed = {one["id"]: one for one in hansard.json("conversations", *store)}
    assert (len(listed[ID]["machines"]), listed[ID]["prompts"], spent(hansard, *store)) == (2, 2, 450)
    (desktop,) = set(listed[ID]["machines"]) - set(listed[own.id]["machines"])
    assert [one["id"] for one in hansard.json("conversations", "--machine", desktop, *store)] == [ID]


def test_a_name_in_a_shared_list_is_the_title(home, hansard):
    one = talk(home, "hello", source="codex")
    for name in ("first-name", "second-name"):
        home.extend_jsonl(".codex/session_index.jsonl", [{"id": one.id, "thread_name": name}])
        hansard("import")
        assert (hansard.json("conversations")[0]["title"], found(hansard, name)) == (name, [one.id])
    assert found(hansard, "first-name") == []


def test_catching_up_step_by_step_gives_what_a_rebuild_gives(home, hansard):
    chance, known = random.Random(5), []
    for step in range(14):
        action = chance.choice(["new", "fork", "grow", "cut", "delete", "remember"]) if step > 1 else "new"
        turn = Turn(f"step{step} fixCamelCase 数据", calls=[Shell("make", f"out{step}")])
        at = START + timedelta(hours=step)
        if action in ("new", "fork"):
            alive = [one for one, *_ in known if (home.path / one.files[0]).exists()]
            options = {"at": at, "fork_of": chance.choice(alive) if action == "fork" and alive else None}
            known.append((talk(home, turn, **options), [turn], at))
        elif action == "remember":
            home.write(".claude/CLAUDE.md", f"rule{step}")
        elif action == "delete":
            home.wipe(chance.choice(known)[0].files[0])
        else:
            one, turns, began = chance.choice(known)
            turns[:] = [*turns, turn] if action == "grow" else [turn]
            talk(home, *turns, id=one.id, at=began, title=f"title{step}")
        hansard("import")
    stepwise = answers(hansard)
    assert hansard.json("replay", "--rebuild")["rebuilt"]
    assert answers(hansard) == stepwise


def test_other_processes_build_the_same_index(home, hansard, monkeypatch):
    build_all(home, ["codex"])
    hansard("import")
    alone = answers(hansard)
    monkeypatch.setattr(workers, "PARALLEL_FROM", 0)
    monkeypatch.chdir(home.write("work/trap/signal.py", "raise SystemExit('imported from a project')").parent)
    hansard("replay", "--rebuild")
    assert answers(hansard) == alone


def overwrite_pages(path):
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 4] + b"\xa5" * (len(data) - len(data) // 4))


def run_sql(statement):
    def damage(path):
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.execute(statement)

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda path: path.unlink(), id="deleted"),
        pytest.param(lambda path: path.write_bytes(b""), id="emptied"),
        pytest.param(lambda path: path.write_bytes(b"not a database" * 999), id="replaced"),
        pytest.param(lambda path: path.write_bytes(path.read_bytes()[:50_000]), id="cut short"),
        pytest.param(overwrite_pages, id="overwritten inside"),
        pytest.param(run_sql("DROP TABLE texts"), id="table lost"),
        pytest.param(run_sql("PRAGMA user_version = 9999"), id="of another release"),
    ],
)
def test_a_damaged_index_is_rebuilt(home, hansard, damage):
    one = talk(home, "the narwhal")
    hansard("import")
    damage(index_file(hansard))
    assert found(hansard, "narwhal") == [one.id]


def test_the_old_index_answers_until_the_new_one_is_whole(home, hansard, pi_reader):
    talk(home, "hello", source="pi")
    hansard("import")
    seen = []

    def interrupted(bundle):
        with opened(hansard) as db:
            seen.append(count_conversations(db).total)
        raise KeyboardInterrupt

    pi_reader(read=interrupted, version=pi.READER.version + 1)
    hansard("replay", "--rebuild", expect=130)
    hansard("replay", expect=130)
    with opened(hansard) as db:
        assert (seen, count_conversations(db).total) == ([1, 1], 1)


def test_a_search_does_not_wait_for_a_long_replay(home, hansard, monkeypatch):
    one = talk(home, "the narwhal")
    hansard("import")
    talk(home, "a newer narwhal")
    hansard("backup")
    monkeypatch.setattr(reading, "_SHORT_WAIT", 0)
    with locked(index_folder(hansard.context) / "replay.lock", "replay", 0):
        result = hansard("search", "narwhal", "--json")
    assert [hit["conversation"] for hit in result.json] == [one.id]
    assert "Another replay is running" in result.err


def test_a_store_made_anew_in_the_same_place_leaves_nothing_of_the_old(home, hansard):
    old = talk(home, "the narwhal")
    hansard("import")
    home.wipe(home.relative(hansard.context.store_path), old.files[0])
    talk(home, "hello")
    hansard("backup")
    assert found(hansard, "narwhal") == []
    assert b"narwhal" not in b"".join(home.files(index_folder(hansard.context)).values())
