"""A backup under bad conditions never damages the store, and never blocks the next one."""

import json
import os
import subprocess

import pytest

from backup.capture import file_items
from backup.store import Summary
from backup.store.writer import SnapshotWriter
from tests.support import MEMORY, TRANSCRIPT, git, lines, posix_only, stored_files, stored_item


@pytest.fixture
def backed_up(home, hansard):
    home.write(TRANSCRIPT, lines(5))
    home.write(MEMORY, "one")
    hansard("backup")


def deny(monkeypatch, function, ending):
    """Permissions do not stop root, as whom CI runs."""
    real = getattr(os, function)

    def denying(path, *arguments, **options):
        if str(path).rstrip("/\\").endswith(ending):
            raise PermissionError(13, "Permission denied", path)
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, function, denying)


@pytest.mark.parametrize(
    ("function", "ending"), [("open", "s1.jsonl"), ("scandir", "projects"), ("scandir", ".claude")]
)
def test_what_is_unreadable_is_named_and_not_gone(home, hansard, backed_up, monkeypatch, function, ending):
    home.append(TRANSCRIPT, lines(1))
    home.write(".codex/AGENTS.md", "the rest")
    with monkeypatch.context() as patch:
        deny(patch, function, ending)
        result = hansard("backup", expect=3)
    assert ending in result.err
    assert "permission denied" in result.err
    assert stored_files(hansard)[".codex/AGENTS.md"] == b"the rest"
    assert stored_item(hansard, TRANSCRIPT).item.gone is None
    assert "permission denied" in hansard("status").out
    hansard("backup")
    assert stored_files(hansard)[TRANSCRIPT] == home.read(TRANSCRIPT)
    assert "permission denied" not in hansard("status").out


def test_an_unreadable_project_is_named_once(home, hansard, monkeypatch):
    home.project("app", files={"AGENTS.md": "text"})
    hansard.configure("projects = ['~/app']")
    hansard("backup")
    for function, ending in (("listdir", "app"), ("scandir", "app"), ("stat", "AGENTS.md")):
        deny(monkeypatch, function, ending)
    assert [home.relative(problem["path"]) for problem in hansard.json("backup", expect=3)["problems"]] == ["app"]


def while_reading(monkeypatch, *actions):
    """Run each action once, between the two passes that a backup makes over a changed file."""
    real, waiting = file_items.fill_gaps, list(actions)

    def interrupted(*arguments):
        if waiting:
            waiting.pop(0)()
        return real(*arguments)

    monkeypatch.setattr(file_items, "fill_gaps", interrupted)


@pytest.mark.parametrize("rewritten", [lines(9, seed=1), b"short"], ids=["longer", "shorter"])
def test_a_file_rewritten_mid_read_is_never_stored_as_a_mixture(home, hansard, backed_up, monkeypatch, rewritten):
    home.append(TRANSCRIPT, lines(1))
    while_reading(monkeypatch, lambda: home.write(TRANSCRIPT, rewritten))
    hansard("backup")
    assert stored_files(hansard)[TRANSCRIPT] == rewritten


def test_an_append_mid_read_waits_for_the_next_run(home, hansard, backed_up, monkeypatch):
    expected = home.append(TRANSCRIPT, lines(1)).read_bytes()
    while_reading(monkeypatch, lambda: home.append(TRANSCRIPT, b"late\n"))
    hansard("backup")
    assert stored_files(hansard)[TRANSCRIPT] == expected
    hansard("backup")
    assert stored_files(hansard)[TRANSCRIPT] == expected + b"late\n"


def test_a_file_that_vanishes_after_listing_is_gone(home, hansard, backed_up, monkeypatch):
    home.write(".claude/history.jsonl", lines(1))
    home.append(TRANSCRIPT, lines(1))
    while_reading(monkeypatch, lambda: home.wipe(TRANSCRIPT))
    hansard("backup")
    assert stored_item(hansard, TRANSCRIPT).item.gone


@posix_only
def test_a_full_disk_leaves_the_store_as_it_was(home, hansard, backed_up):
    import resource

    home.append(TRANSCRIPT, lines(20_000))
    full = hansard.process(
        "backup", expect=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
    )
    assert "Earlier snapshots are unchanged" in full.err
    assert not list(hansard.context.store_path.glob("objects/pack/tmp*"))
    assert hansard.json("verify")["snapshots"] == 1
    hansard("backup")
    assert stored_files(hansard)[TRANSCRIPT] == home.read(TRANSCRIPT)


def test_a_second_backup_is_refused_while_one_runs(hansard, backed_up):
    from backup.capture import BackupOptions, back_up
    from backup.store.lock import StoreBusy

    with hansard.store() as store, store.locked("backup"), pytest.raises(StoreBusy, match=f"pid {os.getpid()}"):
        back_up(hansard.context, BackupOptions(wait=0))
    hansard("backup")


def test_what_a_killed_run_leaves_is_swept(home, hansard, backed_up):
    store = hansard.context.store_path
    (branch,) = (store / "refs/heads/machines").iterdir()
    left = [
        f"{branch}.lock",
        store / "packed-refs.lock",
        store / "objects/pack/tmp_pack_x",
        store / "objects/pack/p.keep",
    ]
    paths = [home.write(path, "") for path in left]
    home.write(MEMORY, "two")
    hansard("backup")
    assert not any(path.exists() for path in paths)


@pytest.mark.parametrize("cache", [b"", b"garbage" * 1000])
def test_a_damaged_cache_costs_only_time(home, hansard, backed_up, cache):
    for file in hansard.context.cache_dir.glob("catalog*"):
        file.write_bytes(cache)
    home.wipe(MEMORY)
    assert hansard.json("backup")["sources"]["claude-code"] == {"new": 0, "changed": 0, "unchanged": 1, "gone": 1}


def test_a_cache_that_is_ahead_of_the_store_hides_nothing(home, hansard, backed_up):
    home.write(MEMORY, "two")
    hansard("backup")
    branch = git(hansard, "symbolic-ref", "HEAD").decode().strip()
    git(hansard, "update-ref", branch, f"{branch}^")
    hansard("backup")
    assert stored_files(hansard)[MEMORY] == b"two"
    home.wipe(hansard.context.store_path)
    assert hansard.json("backup")["sources"]["claude-code"]["new"] == 2


@posix_only
def test_a_hostile_git_configuration_has_no_effect(home, hansard):
    home.write("hooks/reference-transaction", "#!/bin/sh\nexit 1\n").chmod(0o755)
    settings = f"[core]\nhooksPath={home.path}/hooks\nautocrlf=true\nignorecase=true\n[safe]\nbareRepository=explicit\n"
    home.write(".gitconfig", settings + "[commit]\ngpgSign=true\n[init]\ndefaultObjectFormat=sha256\n")
    home.write(MEMORY, "a\r\nb\n")
    (home.path / "objects").mkdir()
    hostile = {"GIT_OBJECT_DIRECTORY": str(home.path / "objects"), "GIT_DIR": "/", "GIT_DEFAULT_HASH": "sha256"}
    hansard.process("backup", env=home.env() | hostile)
    assert (stored_files(hansard), home.files("objects")) == ({MEMORY: b"a\r\nb\n"}, {})


def test_a_store_of_a_newer_format_is_refused(home, hansard, backed_up):
    from datetime import UTC, datetime

    from msgspec.structs import replace

    with hansard.store() as store, store.locked("test"):
        ((machine, tip),) = store.tips().items()
        SnapshotWriter(store, machine, tip).commit(replace(store.header(tip), format=2), Summary(2), datetime.now(UTC))
    for command in ("backup", "status", "verify", "ls"):
        assert "newer than this Hansard" in hansard(command, expect=1).err


def test_a_folder_that_is_something_else_is_not_made_a_store(home, hansard):
    home.write("photos/cat.jpg", "meow")
    assert "not empty" in hansard("backup", "--store", home.path / "photos", expect=1).err
    project = home.project("app", git=True)
    assert "not a Hansard store" in hansard("backup", "--store", project / ".git", expect=1).err


def test_a_missing_git_is_named(home, hansard):
    home.write(MEMORY, "one")
    assert "Install git" in hansard.process("backup", expect=1, env=home.env() | {"PATH": str(home.path)}).err


@posix_only
def test_the_store_is_private_and_survives_a_copy_that_drops_empty_folders(home, hansard, backed_up):
    assert hansard.context.store_path.stat().st_mode & 0o777 == 0o700
    git(hansard, "pack-refs", "--all")
    home.wipe(hansard.context.store_path / "refs")
    home.write(MEMORY, "two")
    assert hansard.json("backup")["snapshot"]["number"] == 2


@posix_only
def test_a_closed_pipe_is_no_traceback(home, hansard):
    for number in range(600):
        home.write(f".minimax/memory/{number}.md", "text")
    hansard("backup")
    with subprocess.Popen(hansard.command("ls", "--json"), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline() + b"]") == []
        process.stdout.close()
        assert process.stderr.read() == b""
