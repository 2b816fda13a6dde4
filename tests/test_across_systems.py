"""Moves between Linux and Windows, from stores that were really made there, and what Windows' disks do differently."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from backup.store import Kind
from backup.system import ignores_case
from fixtures import agents
from fixtures.from_windows.make import FROM_LINUX, HERE, TURN, prepare, unpack
from fixtures.home import Home
from tests.restore.helpers import actions, agents_files, forge, item
from tests.support import MEMORY, TRANSCRIPT, lines, stored_files, stored_items, windows_only

FROM_WINDOWS = HERE / "store.tar.gz"
SOURCES = [f"--source={source}" for source in agents.CORE]


def arrive(hansard, home, archive, machine):
    """Restore a store here. Returns where a backup then finds each conversation's project, from the home."""
    prepare(home)
    store = unpack(archive, home.path.with_name(f"{home.path.name}-disk"))
    restore = ("restore", "--from", store, "--machine", machine, *SOURCES)
    assert "write" in actions(hansard.use(home).json(*restore))
    assert hansard.json(*restore)["steps"] == []
    hansard("backup")
    with hansard.store() as opened:
        (tip,) = (tip for tip in opened.tips().values() if opened.header(tip).home == str(home.path))
        items = [stored.item for stored in opened.items(tip) if stored.item.conversation and stored.item.project]
    assert all(one.project == os.path.normpath(one.project) for one in items)
    return {(one.source, one.conversation): home.relative(one.project) for one in items}


def test_a_home_that_went_from_linux_to_windows_arrives_as_if_it_had_come_straight_here(hansard, home):
    straight = arrive(hansard, home, FROM_LINUX, "laptop")
    files = agents_files(home)
    home.path.rename(home.path.with_name("straight"))

    by_way_of_windows = arrive(hansard, Home(home.path), FROM_WINDOWS, "tower")

    added = json.loads((HERE / "expected.json").read_bytes())["added"]
    project = home.relative(prepare(home))
    assert {source for source, _ in straight} == set(agents.CORE)
    assert by_way_of_windows == straight | dict.fromkeys(added.items(), project)
    came_back = agents_files(home)
    transcripts = [name for name in files if name.endswith(".jsonl")]
    # Shared logs have grown. A difference anywhere else would be a path that was not spelt back as it had been.
    assert transcripts and [name for name in transcripts if not came_back[name].startswith(files[name])] == []
    found = hansard.json("search", TURN.answer.split()[-1], "--limit=50")
    assert {(hit["source"], hit["conversation"]) for hit in found} == set(added.items())


@contextmanager
def held_open(path, mode):
    """By another program, which on Windows lets others read and write it, but neither replace nor delete it."""
    code = "import sys; file = open(*sys.argv[1:]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-I", "-S", "-c", code, path, mode]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        yield


def test_a_transcript_that_its_agent_has_open_is_backed_up_and_is_restored_only_afterwards(home, hansard):
    path = home.write(TRANSCRIPT, lines(3))
    with held_open(path, "ab"):
        hansard("backup")
        home.write(TRANSCRIPT, lines(2))
        assert actions(hansard.json("restore", expect=3)) == {"wait"}
    assert actions(hansard.json("restore")) == {"extend"}
    assert path.read_bytes() == lines(3)


@windows_only
def test_a_file_that_another_program_reads_stays_whole_until_a_repeat_replaces_it(home, hansard):
    path = home.write(MEMORY, "stored")
    hansard("backup")
    home.write(MEMORY, "edited")
    with held_open(path, "rb"):
        assert "could not restore ~/.claude/CLAUDE.md" in hansard("restore", "--overwrite", expect=None).err
        assert home.files(".claude") == {MEMORY: b"edited"}
    hansard("restore", "--overwrite")
    assert path.read_bytes() == b"stored"
    with held_open(path, "rb"):
        assert hansard("restore", "--undo", expect=None).code
    hansard("restore", "--undo")
    assert home.files(".claude") == {MEMORY: b"edited"}


@windows_only
def test_a_file_that_another_program_shares_with_nobody_is_reported_and_not_taken_for_gone(home, hansard):
    import _winapi

    home.write(TRANSCRIPT, lines(2))
    hansard("backup")
    path = home.append(TRANSCRIPT, lines(1))
    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_WRITE, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        assert TRANSCRIPT in hansard("backup", expect=3).err
    finally:
        _winapi.CloseHandle(handle)
    assert len(hansard.json("snapshots")) == 1
    hansard("backup")
    assert stored_files(hansard) == {TRANSCRIPT: lines(2) + lines(1)}


@windows_only
def test_a_project_that_agents_spell_in_several_ways_is_stored_once(home, hansard):
    project = home.project("Work/App", files={"AGENTS.md": "Be brief."})
    for number, spelling in enumerate((str(project), str(project).lower(), project.as_posix())):
        home.write_jsonl(f".claude/projects/app/{number}.jsonl", [{"type": "user", "cwd": spelling}])
    hansard("backup")
    assert [one.item.root for one in stored_items(hansard) if one.item.path == "AGENTS.md"] == [str(project)]


@pytest.mark.parametrize("folder", ["plans", "rules"], ids=["history", "instructions"])
def test_of_names_that_differ_only_in_case_the_newer_is_restored_where_they_are_one_file(
    home, hansard, tmp_path, monkeypatch, folder
):
    if not ignores_case(str(home.path)):
        monkeypatch.setattr("restore.plan.tasks.ignores_case", lambda path: True)
    kind, root = {"plans": Kind.HISTORY, "rules": Kind.INSTRUCTIONS}[folder], "/home/mallory/.claude"
    texts = {"Notes.md": b"older\n", "notes.md": b"newer\n", "NOTES.md": b"oldest\n"}
    contents = [
        (item("claude-code", root, f"{folder}/{name}", kind=kind, mtime_ns=day * 86400 * 10**9), text)
        for (name, text), day in zip(texts.items(), (20_001, 20_002, 20_000), strict=True)
    ]
    store = forge(tmp_path / "store", contents)
    for options in ((), (), ("--overwrite",)):
        said = hansard("restore", "--from", store, *options, expect=3)
        assert home.files(".claude") == {f".claude/{folder}/notes.md": b"newer\n"}
        assert (said.out + said.err).count("this disk ignores letter case") == 2


def test_a_disk_is_asked_whether_it_ignores_case(tmp_path):
    (tmp_path / "one").touch()
    assert ignores_case(str(tmp_path / "not/there/yet")) == (tmp_path / "ONE").exists()
