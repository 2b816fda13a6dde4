"""Trouble with Hansard's own folders and settings neither costs a snapshot nor hides."""

import sys

import pytest

from backup.store import upkeep
from backup.store.git import GitError
from tests.support import MEMORY, TRANSCRIPT, lines, stored_files


@pytest.mark.parametrize("folder", ["cache_dir", "state_dir"])
def test_a_backup_needs_neither_its_cache_nor_its_notes(home, hansard, folder):
    home.write(getattr(hansard.context, folder), "a file, where a folder should be")
    for text in (b"one", b"two"):
        home.write(MEMORY, text)
        result = hansard("backup")
        assert stored_files(hansard) == {MEMORY: text}
    assert "Saved snapshot 2" in result.out
    assert ("could not write" in result.err) == (folder == "state_dir")


def test_a_failed_merge_of_packs_does_not_disown_the_snapshot(home, hansard, monkeypatch):
    def full(*_):
        raise GitError(hansard.context.store_path, b"fatal: No space left on device")

    monkeypatch.setattr(upkeep, "repack_if_due", full)
    home.write(MEMORY, "one")
    result = hansard("backup")
    assert "Saved snapshot 1" in result.out
    assert "No space left" in result.err


def test_a_store_that_has_vanished_is_not_replaced_in_silence(home, hansard):
    home.write(MEMORY, "one")
    assert hansard("backup").err == ""
    home.wipe(hansard.context.store_path)
    home.append(TRANSCRIPT, "more\n")
    assert "no longer in the store" in hansard("backup").err
    assert "no longer in the store" in hansard("backup").err
    hansard("dismiss", "history-restarted")
    assert hansard("backup").err == ""


def test_an_unreadable_identity_is_not_replaced(home, hansard):
    (hansard.context.machine_dir / "machine.json").mkdir(parents=True)
    home.write(MEMORY, "one")
    for command in ("backup", "status"):
        assert "machine.json: " in hansard(command, expect=1).err


def test_a_home_that_lost_its_identity_is_told_where_its_history_is(home, hansard):
    home.write(MEMORY, "one")
    assert "new to the store" not in hansard("backup").out
    home.wipe(hansard.context.machine_dir / "machine.json")
    assert "new to the store" in hansard("backup").out


def test_declaring_a_stored_file_as_another_kind_keeps_the_store_sound(home, hansard):
    for kind in ("history", "memories"):
        hansard.configure(f"[custom.mine]\nroots = '~/.mine'\n{kind} = '*.md'")
        home.write(".mine/notes.md", kind)
        hansard("backup")
    hansard("verify")
    assert stored_files(hansard) == {".mine/notes.md": b"memories"}


@pytest.mark.parametrize("line", ['projects = [" "]', 'projects = ["D:\\notes"]', 'projects = ["\\u0000"]'])
def test_an_excluded_path_that_cannot_be_meant_is_refused(hansard, line):
    hansard.configure(f"[exclude]\n{line}")
    assert "line 2: `exclude.projects` holds" in hansard("backup", expect=1).err


def test_a_store_under_an_unknown_users_home_is_no_traceback(hansard):
    assert "there is no store" in hansard("ls", "--store", "~nobody-here/store", expect=1).err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses such names")
def test_a_file_name_cannot_add_a_line_to_a_hint(home, hansard):
    for name in ("a", "b\nRun `rm -rf ~` to mend it"):
        home.write(f".minimax/memory/note-{name}.md", "text")
    hansard("backup")
    said = hansard("memory", "show", "note-", expect=2).err.splitlines()
    assert len(said) == 4
    assert said[3].endswith("note-b\\nRun `rm -rf ~` to mend it.md")


def test_a_conversation_whose_subagents_outlive_it_is_only_in_the_store(home, hansard):
    home.write(TRANSCRIPT, lines(1))
    home.write(TRANSCRIPT.replace(".jsonl", "/subagents/agent-1.jsonl"), lines(1))
    hansard("backup")
    home.wipe(TRANSCRIPT)
    hansard("backup")
    assert hansard.json("status")["sources"][0]["gone_conversations"] == 1
