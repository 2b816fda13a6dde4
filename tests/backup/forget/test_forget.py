import json
import os
import shutil
import time
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backup.store import Store, tombstones
from backup.store.tombstones import Tombstones
from fixtures import story
from fixtures.agents import CORE, builder, claude_code, codex, pi
from fixtures.script import START, Delegate, Turn
from tests.offsite import LOG, PROJECT, other_home, save, say, tips, transcript
from tests.support import MEMORY, git, stored_files, stored_items

LEAK = "the password is swordfish-0451, do not tell anybody"


@pytest.fixture
def leaked(home, hansard):
    home.write(MEMORY, "Answer briefly.")
    for name, text in (("kept-one", "harmless words"), ("leaky-one", LEAK), ("kept-one", "more harmless words")):
        save(hansard, name, text, push=False)


def forget(hansard, *arguments):
    return hansard.json("forget", *arguments, "--yes")


def holds(hansard, text):
    return text.encode() in hansard.everything_stored()


def conversations(hansard):
    return {stored.item.conversation for stored in stored_items(hansard)} - {None}


@pytest.mark.usefixtures("leaked")
def test_it_goes_from_every_snapshot_and_the_rest_stays_as_it_was(home, hansard):
    def history():
        with hansard.store() as store:
            return [(one.summary, one.time) for tip in store.tips().values() for one in store.snapshots(tip)]

    before = history()
    said = hansard("forget", "--conversation", "leaky", "--yes").out

    assert not holds(hansard, "swordfish") and not holds(hansard, "leaky-one")
    assert all(words in said for words in ("1 line of", "agent's own", "other machines", "rotate"))
    assert history() == before
    kept = b"".join(line for line in home.read(LOG).splitlines(True) if b"leaky" not in line)
    assert stored_files(hansard) == {name: home.read(name) for name in (MEMORY, transcript("kept-one"))} | {LOG: kept}
    hansard("verify")
    git(hansard, "fsck", "--strict")


@pytest.mark.usefixtures("leaked")
def test_no_later_backup_brings_it_back(home, hansard):
    forget(hansard, "--conversation", "leaky-one")
    before = tips(hansard)
    hansard("backup", "--full")
    assert tips(hansard) == before
    say(home, "leaky-one", "swordfish again")
    home.write(".claude/projects/-work-secret-project/leaky-one/tool-results/a.txt", "swordfish")
    save(hansard, "kept-one", "later words", push=False)
    assert b"later words" in stored_files(hansard)[LOG] and not holds(hansard, "swordfish")
    assert "was forgotten" in "".join(vars(hansard("backup", "--explain-skips"))[part] for part in ("out", "err"))

    (hansard.context.machine_dir / "machine.json").unlink()  # as on a machine that has joined the store
    hansard("backup")
    with hansard.store() as store:
        assert [len(tombstones.of_branch(store, tip)) for tip in store.tips().values()] == [1, 1]
    assert not holds(hansard, "swordfish")


@pytest.mark.usefixtures("leaked")
def test_an_idle_backup_does_not_open_a_forgotten_file(home, hansard, monkeypatch):
    os.utime(home.path / transcript("leaky-one"), (1e9, 1e9))
    forget(hansard, "--conversation", "leaky-one")
    monkeypatch.setattr(time, "time_ns", lambda now=time.time_ns: now() + 60 * 10**9)  # its stat can be trusted
    hansard("backup")
    opened, real = [], os.open
    monkeypatch.setattr(os, "open", lambda path, *rest, **named: opened.append(str(path)) or real(path, *rest, **named))
    home.write(MEMORY, "Changed, so that one file must be opened.")
    hansard("backup")
    assert [name for name in ("CLAUDE.md", "leaky-one") if name in "".join(opened)] == ["CLAUDE.md"]


@pytest.mark.usefixtures("leaked")
def test_nothing_goes_without_agreement(hansard, monkeypatch):
    before = tips(hansard)
    assert "leaky-one" in hansard("forget", "--conversation", "leaky-one", "--dry-run").out
    assert "--yes" in hansard("forget", "--conversation", "leaky-one", expect=2).err
    monkeypatch.setattr("hansard.cli.forget.can_ask", lambda: True)
    hansard("forget", "--conversation", "leaky-one", stdin="n\n", expect=1)
    assert tips(hansard) == before
    hansard("forget", "--conversation", "leaky-one", stdin="y\n")
    assert "already" in hansard("forget", "--conversation", "leaky-one").out


@pytest.mark.usefixtures("leaked")
def test_a_request_that_is_unclear_or_matches_nothing_changes_nothing(hansard):
    save(hansard, "kept-two", "words", push=False)
    before = tips(hansard)
    for arguments, code in (
        ((), 2),
        (("--source", "pi", "--before", "30d"), 2),
        (("--conversation", "kept"), 2),
        (("--conversation", ""), 2),
        (("--project", " "), 2),
        (("--before", "01/02/2026"), 2),
        (("--conversation", "leaky-one", "--conversation", "absent"), 1),
        (("--project", PROJECT[:-1]), 1),
        (("--source", "pi"), 1),
        (("--memory", "absent.md"), 1),
        (("--memory", MEMORY, "--conversation", "kept-one"), 2),
        (("--before", "2001-01-01"), 1),
    ):
        hansard("forget", *arguments, "--yes", expect=code)
    assert tips(hansard) == before


@pytest.mark.usefixtures("leaked")
def test_no_ref_kept_pack_or_loose_object_holds_it_back(hansard):
    store = hansard.context.store_path
    git(hansard, "tag", "keepsake", "HEAD")
    git(hansard, "update-ref", "--create-reflog", "refs/stash", "HEAD")
    git(hansard, "hash-object", "-w", "--stdin", input=LEAK.encode())
    git(hansard, "gc", "--quiet", "--no-prune")
    for pack in store.glob("objects/pack/*.pack"):
        pack.with_suffix(".keep").touch()
    forget(hansard, "--conversation", "leaky-one")
    assert not holds(hansard, "swordfish")


@pytest.mark.usefixtures("leaked")
def test_the_index_and_the_undo_copies_go_too(home, hansard):
    home.write(transcript("leaky-one"), json.dumps({"other": LEAK}) + "\n")
    hansard("restore", "--overwrite", "--yes")
    assert "swordfish" in hansard("search", "swordfish").out
    context = hansard.context

    def ours():
        files = ((top, file) for top in (context.cache_dir, context.state_dir) for file in top.rglob("*"))
        return {top for top, file in files if file.is_file() and b"swordfish" in file.read_bytes()}

    assert len(ours()) == 2
    forget(hansard, "--conversation", "leaky-one")
    assert not ours()
    assert "leaky" not in hansard("search", "swordfish", expect=None).out


def test_a_line_goes_from_snapshots_that_hold_it_torn_and_from_earlier_generations(home, hansard):
    say(home, "leaky-one", LEAK)
    say(home, "kept-one", "harmless words")
    whole = home.read(LOG)
    for state in (whole[: whole.index(b"anybody")], whole, b'{"display": "rewritten"}\r\n' + whole[:-5]):
        home.write(LOG, state)
        hansard("backup")
    forget(hansard, "--conversation", "leaky-one")
    assert not holds(hansard, "swordfish")
    assert stored_files(hansard)[LOG] == b'{"display": "rewritten"}\r\n' + whole.splitlines(True)[1][:-5]
    hansard("verify")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text(min_size=1), st.text(), st.booleans(), st.sampled_from([(",", ":"), (", ", ": ")]))
def test_a_line_is_known_by_a_field_however_it_is_spelt(id, text, is_ascii, separators):
    forgotten = Tombstones([tombstones.of_conversation("pi", id)])

    def line(value):
        return json.dumps({"text": text + id + "!", "id": value}, ensure_ascii=is_ascii, separators=separators).encode()

    assert forgotten.cover_line("pi", line(id) + b"\r\n")
    assert not forgotten.cover_line("pi", line(id + "?"))


@pytest.mark.parametrize("source", CORE)
def test_a_conversation_takes_its_side_files_rows_and_subagents_along(home, hansard, source):
    agent, (project, _) = builder(source), story.projects(home)
    kept = agent.add_conversation(home, project, story.big_output("harmless"))
    delegated = [] if source == "pi" else [Delegate(Turn("Look for the swordfish", "The swordfish is there"))]
    turns = [Turn(LEAK, "Noted", calls=delegated), *story.big_output("swordfish")]
    gone = agent.add_conversation(home, project, turns, at=START + timedelta(hours=1))
    hansard("backup")

    named = {remnant["path"] for remnant in forget(hansard, "--conversation", gone.id)["not_removed"]}
    hansard("backup")

    with hansard.store() as store:
        holders = {stored.item.label for stored in stored_items(hansard) if b"swordfish" in store.read(stored)}
    assert holders <= named
    assert {os.path.basename(path) for path in holders} <= {"logs.json", "prompt-history.jsonl"}
    assert holders or not holds(hansard, "swordfish")
    assert conversations(hansard) == {kept.id}


def test_a_paste_goes_and_a_fork_and_a_memory_that_quote_it_are_named(home, hansard):
    project, _ = story.projects(home)
    first = claude_code.add_conversation(home, project, [Turn(LEAK, "Noted")])
    fork = claude_code.add_conversation(home, project, [Turn("Go on", "Yes")], fork_of=first, at=START + timedelta(1))
    home.write(MEMORY, f"Remember: {LEAK}")
    hansard("backup")
    remnants = hansard.json("forget", "--conversation", first.id, "--dry-run")["not_removed"]
    assert {one["conversation"] or one["path"] for one in remnants} == {fork.id, str(home.path / MEMORY)}

    home.write(".claude/paste-cache/1.txt", LEAK + "\n")
    home.write(".claude/paste-cache/2.txt", "something else that was pasted at another time")
    hansard("backup")
    forget(hansard, "--conversation", first.id, "--conversation", fork.id)
    hansard("backup")
    assert [name for name in stored_files(hansard) if "paste" in name] == [".claude/paste-cache/2.txt"]


def test_a_project_goes_whole_and_later_work_there_is_backed_up(home, hansard):
    files = {"AGENTS.md": "swordfish", "sub/AGENTS.md": "swordfish"}
    secret = home.project("work/merger", remote="https://example.com/merger.git", files=files)
    other = home.project("work/merger-unrelated", files={"AGENTS.md": "harmless"})
    memories = f"{claude_code.project_folder(secret)}/memory"
    home.write(f"{memories}/MEMORY.md", "swordfish")
    kept = set()
    for agent in (claude_code, codex, builder("minimax-code")):
        agent.add_conversation(home, secret / "sub", [Turn(LEAK, "Noted")])
        kept.add(agent.add_conversation(home, other, [Turn("harmless", "Yes")], at=START + timedelta(1)).id)
    home.extend_jsonl(LOG, [{"display": "swordfish, in no conversation", "project": str(secret)}])
    hansard("backup")

    assert "hansard exclude add" in hansard("forget", "--project", secret, "--yes").out
    before = tips(hansard)
    hansard("backup")
    hansard("backup", "--full")
    assert tips(hansard) == before and conversations(hansard) == kept
    assert "work/merger-unrelated/AGENTS.md" in stored_files(hansard)
    assert not [text for text in ("swordfish", 'merger"', "merger/", "merger.git") if holds(hansard, text)]

    for agent in (claude_code, builder("minimax-code")):
        kept.add(agent.add_conversation(home, secret, [Turn("later work", "Yes")], at=START + timedelta(2)).id)
    home.write(f"{memories}/new.md", "later work")
    home.write(secret / "AGENTS.md", "edited it")
    hansard("backup")
    assert conversations(hansard) == kept and not holds(hansard, "swordfish")
    assert all(b"later work" in stored_files(hansard)[name] for name in (LOG, f"{memories}/new.md"))
    assert stored_files(hansard)["work/merger/AGENTS.md"] == b"edited it"
    with hansard.store() as store:
        assert store.header(*store.tips().values()).projects[str(secret)].remote == "https://example.com/merger.git"


def test_a_source_goes_whole(home, hansard):
    project, _ = story.projects(home)
    codex.add_conversation(home, project, [Turn(LEAK, "Noted")])
    kept = pi.add_conversation(home, project, [Turn("harmless", "Yes")])
    home.extend_jsonl(".codex/history.jsonl", [{"text": "swordfish, in no conversation"}])
    hansard("backup")
    assert "hansard config sources disable codex" in hansard("forget", "--source", "Codex", "--yes").out
    hansard("backup", "--full")
    assert conversations(hansard) == {kept.id} and not holds(hansard, "codex") and not holds(hansard, "swordfish")
    home.extend_jsonl(".codex/history.jsonl", [{"text": "later"}])
    hansard("backup")
    assert json.loads(stored_files(hansard)[".codex/history.jsonl"]) == {"text": "later"}


@pytest.mark.parametrize(
    ("source", "option"), [*((source, "--source") for source in CORE), ("gemini-cli", "--project")]
)
def test_a_later_conversation_has_all_that_it_would_have_had_without_the_forget(
    home, hansard, tmp_path, source, option
):
    def held(path=hansard.context.store_path):
        with Store.open(path) as store:
            (tip,) = store.tips().values()
            items = [stored.item for stored in store.items(tip) if stored.item.conversation != old.id]
            used = {item.location for item in items if item.part != "schema"}
            return {item.label for item in items if item.source == source and item.location in used}, store.header(tip)

    agent, (project, _) = builder(source), story.projects(home)
    old = agent.add_conversation(home, project, [Turn(LEAK, "Noted")])
    hansard("backup")
    forget(hansard, option, source if option == "--source" else project)
    hansard("backup")
    assert source not in {stored.item.source for stored in stored_items(hansard)}

    agent.add_conversation(home, project, [Turn("later work", "Yes")], at=START + timedelta(1))
    home.write(home.path / "work/billing-api/AGENTS.md", "for the next forget")
    hansard("backup")
    forget(hansard, "--memory", "billing-api/AGENTS.md")  # which applies the earlier tombstones again
    labels, header = held()
    hansard("backup", "--store", tmp_path / "untouched")
    expected, expected_header = held(tmp_path / "untouched")
    assert labels == expected and old.id not in conversations(hansard)
    assert header.projects == expected_header.projects
    assert {root for root in expected_header.roots if root.source == source} <= set(header.roots)


def test_a_database_without_conversations_is_backed_up_again_once_its_rows_change(home, hansard):
    hansard.configure('[custom.notes]\nroots = ["~/.notes"]\n[custom.notes.tables."notes.db"]\nnotes = ""\n')
    with home.database(".notes/notes.db") as db:
        db.executescript("CREATE TABLE notes (id PRIMARY KEY, text); INSERT INTO notes VALUES (1, 'swordfish')")
    hansard("backup")
    forget(hansard, "--source", "notes")
    hansard("backup", "--full")
    assert not stored_items(hansard)
    with home.database(".notes/notes.db") as db:
        db.execute("UPDATE notes SET text = 'harmless'")
    hansard("backup")
    assert {stored.item.part for stored in stored_items(hansard)} == {"schema", "shared"}


def test_every_version_of_a_memory_goes_and_it_is_backed_up_again_once_edited(home, hansard):
    for text in ("Be brief.", "swordfish, first", "swordfish"):
        home.write(MEMORY, text)
        save(hansard, "kept-one", f"{len(text)} words", push=False)
    assert "once it has changed" in hansard("forget", "--memory", "claude.md", "--yes").out
    home.write(MEMORY, "swordfish")  # written again, but not changed
    hansard("backup", "--full")
    assert MEMORY not in stored_files(hansard) and not holds(hansard, "swordfish") and not holds(hansard, "brief")

    home.write(MEMORY, "Be brief.")  # of the same size, and the same as an old version
    hansard("backup")
    forget(hansard, "--conversation", "kept-one")
    assert stored_files(hansard)[MEMORY] == b"Be brief."
    hansard("verify")


def test_before_goes_by_the_last_message_and_keeps_memories(home, hansard):
    project, _ = story.projects(home)
    kept = set()
    for agent in (claude_code, builder("opencode")):
        agent.add_conversation(home, project, [Turn(LEAK, "Noted")], at=START - timedelta(400))
        kept.add(agent.add_conversation(home, project, [Turn("harmless", "Yes")]).id)
    for name, text in ((MEMORY, "an old memory"), (".claude/plans/old.md", "swordfish")):
        os.utime(home.write(name, text), (1e9, 1e9))
    hansard("backup")

    forget(hansard, "--before", "100d")
    hansard("backup")

    assert conversations(hansard) == kept and MEMORY in stored_files(hansard)
    assert not holds(hansard, "swordfish")
    home.write(".claude/plans/old.md", "a new plan under the old name")
    hansard("backup")
    assert ".claude/plans/old.md" in stored_files(hansard)


def test_a_database_still_tells_of_deletions_once_one_of_its_conversations_is_forgotten(home, hansard):
    opencode, (project, _) = builder("opencode"), story.projects(home)
    ids = [
        opencode.add_conversation(home, project, [Turn("a", "b")], at=START + timedelta(hours=n)).id for n in range(3)
    ]
    hansard("backup")
    forget(hansard, "--conversation", ids[0])
    with home.database(opencode.DATABASE) as db:
        db.execute("DELETE FROM session WHERE id = ?", [ids[1]])
    hansard("backup")
    assert [stored.item.conversation for stored in stored_items(hansard) if stored.item.gone] == [ids[1]]


@pytest.mark.usefixtures("leaked")
def test_restoring_from_an_older_copy_does_not_bring_it_into_the_store(hansard, tmp_path):
    copy = shutil.copytree(hansard.context.store_path, tmp_path / "copy")
    forget(hansard, "--conversation", "leaky-one")
    hansard("restore", "--from", copy, "--yes", expect=None)
    assert len(tips(hansard)) == 1 and not holds(hansard, "swordfish")


def test_files_whose_project_only_a_database_knows_stay_out_while_it_is_excluded(home, hansard):
    project, _ = story.projects(home)
    excluded = builder("minimax-code").add_conversation(home, project, [Turn(LEAK, "Noted")])
    hansard.configure(f"[exclude]\nprojects = ['{project}']\n")
    for database in home.path.rglob("*.sqlite*"):
        os.utime(database, (1e9, 1e9))
    hansard("backup")
    hansard("backup")
    assert not holds(hansard, "swordfish")
    hansard.configure("")
    hansard("backup")
    assert excluded.files[0] in stored_files(hansard)


@pytest.mark.usefixtures("leaked")
@pytest.mark.parametrize(
    "again", [(), ("--conversation", "leaky", "--yes")], ids=["as status says", "the same command"]
)
def test_status_tells_of_an_interrupted_one_and_the_next_finishes_it(hansard, monkeypatch, again):
    def advice():
        return [notice["command"] for notice in hansard.json("status")["notices"]]

    def interrupt(store):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("backup.store.purge.purge", interrupt)
        hansard("forget", "--conversation", "leaky", "--yes", expect=130)
    assert holds(hansard, "swordfish")
    assert "hansard forget" in advice()
    assert "interrupted" in hansard("forget", *again).err
    assert not holds(hansard, "swordfish") and "hansard forget" not in advice()


@pytest.mark.parametrize("option", ["--conversation", "--project"])
def test_a_prompt_goes_from_a_log_whose_lines_name_no_conversation(home, hansard, option):
    log, typed = ".local/state/opencode/prompt-history.jsonl", "use ghp_" + "aB3dE6gH9" * 4 + " for the swordfish"
    opencode, (project, other) = builder("opencode"), story.projects(home)
    paste = "a long paste, all about the swordfish " * 200
    gone = opencode.add_conversation(home, project, [Turn(typed, "Noted"), Turn(f"Read this: {paste}", "Done")])
    opencode.add_conversation(
        home, other, [Turn("some harmless words, typed elsewhere", "Yes")], at=START + timedelta(1)
    )
    kept = {"input": "some harmless words, typed elsewhere"}
    pasted = [{"input": "Read this: [Pasted]", "parts": [{"text": paste}]}] if option == "--conversation" else []
    home.write(log, "".join(json.dumps(line) + "\n" for line in [{"input": typed}, kept, *pasted]))
    hansard("backup")

    forget(hansard, option, gone.id if option == "--conversation" else project)
    home.extend_jsonl(log, [{"input": "later"}])
    hansard("backup")

    assert [json.loads(line) for line in stored_files(hansard)[log].splitlines()] == [kept, {"input": "later"}]
    assert not holds(hansard, "swordfish")


def test_a_file_that_is_named_as_staying_can_be_forgotten_by_its_path(home, hansard):
    gemini, (project, _) = builder("gemini-cli"), story.projects(home)
    gone = gemini.add_conversation(home, project, [Turn(LEAK, "Noted")])
    kept = gemini.add_conversation(home, project, [Turn("harmless", "Yes")], at=START + timedelta(1))
    hansard("backup")
    (remnant,) = forget(hansard, "--conversation", gone.id)["not_removed"]
    assert holds(hansard, "swordfish")

    forget(hansard, "--memory", remnant["path"])
    hansard("backup", "--full")
    assert not holds(hansard, "swordfish") and conversations(hansard) == {kept.id}


def test_a_shared_log_is_named_only_if_a_line_of_it_names_no_conversation(home, hansard):
    def staying():
        return [one["path"] for one in hansard.json("forget", "--conversation", "unlogged", "--dry-run")["not_removed"]]

    say(home, "unlogged", LEAK)
    home.wipe(LOG)
    save(hansard, "kept-one", "harmless words", push=False)
    assert staying() == []
    home.extend_jsonl(LOG, [{"display": "swordfish"}])
    hansard("backup")
    assert staying() == [str(home.path / LOG)]

    forget(hansard, "--conversation", "unlogged")
    forget(hansard, "--memory", home.path / LOG)
    save(hansard, "kept-one", "later words", push=False)
    assert b"later words" in stored_files(hansard)[LOG] and not holds(hansard, "swordfish")


def test_the_folder_that_a_project_had_on_the_old_machine_is_named(home, hansard):
    old = home.project("work/merger")
    claude_code.add_conversation(home, old, [Turn(LEAK, "Noted")])
    home.write(f"{claude_code.project_folder(old)}/memory/MEMORY.md", "swordfish")
    hansard("backup")
    store = hansard.context.store_path
    new = other_home(hansard, "grace").project("work/merger")
    hansard("restore", "--from", store, "--yes")
    hansard("backup")

    assert [one["path"] for one in forget(hansard, "--project", new)["not_removed"]] == [str(old)]
    assert holds(hansard, "swordfish")
    assert not forget(hansard, "--project", old)["not_removed"]
    assert not holds(hansard, "swordfish")


def test_no_advice_is_given_to_disable_what_is_not_an_agent(home, hansard):
    pi.add_conversation(home, home.project("work/app", files={"AGENTS.md": "swordfish"}), [Turn("harmless", "Yes")])
    hansard("backup")
    assert "disable" not in hansard("forget", "--source", "project", "--yes").out
    assert not holds(hansard, "swordfish")
