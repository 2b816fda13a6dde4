import os
import queue
import signal
import subprocess
import threading
import time
from datetime import timedelta
from functools import partial

import pytest
from freezegun import freeze_time

from backup.context import Context
from backup.files import remove_tree
from backup.schedule import job, watched
from backup.schedule.watched import Watched
from backup.schedule.watcher import RunTimer, runs
from fixtures.agents import build_all
from tests.support import TRANSCRIPT, lines, posix_only, stored_files

DEBOUNCE = 0.1


class Watcher:
    """The real watcher, with each run's backup made in this process."""

    def __init__(self, hansard):
        self._hansard, self._deadline = hansard, 0
        self._runs = runs(Context.load, DEBOUNCE, lambda: time.monotonic() > self._deadline)

    def until_stored(self, path, data):
        self._deadline = time.monotonic() + 30
        for _ in self._runs:
            assert time.monotonic() < self._deadline, "no run came"
            self._hansard("backup")
            if stored_files(self._hansard).get(path) == data:
                return

    def runs_within(self, seconds):
        """How many come before the last one, which stopping causes. A slow machine can only see fewer."""
        count, self._deadline = -1, time.monotonic() + 30
        for _ in self._runs:
            self._hansard("backup", "--full")
            count, self._deadline = count + 1, time.monotonic() + seconds * (count < 5)
        return count


def folders(hansard):
    return {hansard.home.relative(folder) for folder in Watched(hansard.context).folders}


def test_changes_new_folders_new_roots_and_remade_roots_are_all_noticed(hansard, home):
    watcher = Watcher(hansard)
    watcher.until_stored(TRANSCRIPT, lines(3))
    for path in (TRANSCRIPT, ".claude/projects/-new/s2/subagents/a.jsonl", ".local/share/amp/threads/T-1.json"):
        for seed in (1, 2):
            home.write(path, lines(2, seed))
            watcher.until_stored(path, lines(2, seed))
    remove_tree(home.path / ".claude/projects/-work-app")
    for seed in (3, 4):
        home.write(TRANSCRIPT, lines(2, seed))
        watcher.until_stored(TRANSCRIPT, lines(2, seed))


def test_a_backup_of_open_databases_does_not_cause_another(hansard, home):
    (database, *_) = build_all(home, ["opencode"])["opencode"].databases
    hansard("backup")
    agent = "import sqlite3,sys; db=sqlite3.connect(sys.argv[1]); db.execute('PRAGMA user_version=7'); print(); input()"
    command = [hansard.command()[0], "-uc", agent, home.path / database.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert Watcher(hansard).runs_within(1) == 1
        process.communicate(b"\n")


def test_only_what_a_backup_would_take_matters(hansard, home):
    log = home.write(".codex/state_5.sqlite-wal", "a")
    seen = Watched(hansard.context)
    for path in (".codex/state_5.sqlite-shm", ".codex/auth.json", ".claude/statsig/x", ".claude/settings.json"):
        assert not seen.matters(str(home.write(path, "x")))
    log.chmod(0o600)
    assert not seen.matters(str(log))
    assert seen.matters(str(home.append(log, "b")))


def test_homes_and_projects_are_not_watched_in_depth(hansard, home, monkeypatch):
    for path in ("app/AGENTS.md", "app/api/AGENTS.md", "app/.claude/rules/a/b.md", "dotfiles/claude.md"):
        home.write(path, "Be brief.")
    for path in ("app/src/deep/x.py", "app/node_modules/a/x.js", "Pictures/2026/x.png", ".claude/plugins/a/x.js"):
        home.write(path, "")
    (home.path / ".claude/CLAUDE.md").symlink_to(home.path / "dotfiles/claude.md")
    hansard.configure('projects = ["~/app", "~"]')
    hansard("backup")
    claude = {".claude", ".claude/projects", ".claude/projects/-work-app"}
    app = {"app", "app/api", "app/.claude", "app/.claude/rules", "app/.claude/rules/a"}
    assert folders(hansard) - {".config"} == {".", "dotfiles", *claude, *app}
    assert Watched(hansard.context).matters(str(home.write("app/CLAUDE.md", "New.")))


def test_a_store_inside_a_root_is_not_watched(hansard, home, monkeypatch):
    monkeypatch.setenv("HANSARD_STORE", str(home.path / ".claude/rules/store"))
    hansard("backup")
    assert not [folder for folder in folders(hansard) if "store" in folder]


def test_past_the_limit_the_newest_folders_are_watched(hansard, home, monkeypatch):
    monkeypatch.setattr(watched, "MAX_FOLDERS", 1)
    os.utime(home.path / ".claude/projects/-work-app", (0, time.time() + 60))
    assert folders(hansard) == {".claude/projects/-work-app"}


def test_runs_wait_for_a_pause_but_not_for_ever_and_pushes_are_spaced():
    with freeze_time("2026-03-01") as clock:
        timer, log = RunTimer(10), []
        for second in range(4000):
            if second in (20, 25) or (100 <= second < 170 and second % 5 == 0):
                timer.changed()
            if timer.is_due():
                log.append((second, timer.start()))
            clock.tick(1)
    assert log == [(0, True), (35, False), (160, False), (175, False), (300, True), (3900, True)]


def test_a_watch_that_was_killed_becomes_overdue(hansard):
    with freeze_time("2026-03-01") as clock:
        job.note_watching(hansard.context, watching=True)
        hansard("backup")
        clock.tick(timedelta(hours=3))
        assert "the watcher has stopped" in hansard("status", "--check", expect=1).out


@posix_only
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)], ids=["SIGTERM", "Ctrl-C"])
def test_stopping_the_container_saves_the_last_change_and_ctrl_c_just_stops(hansard, home, stop, code):
    printed, command = queue.Queue(), hansard.command("watch", "--debounce", "600")
    # A shell has its background jobs, as this test may be, ignore Ctrl-C.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heeding) as process:
        threading.Thread(target=lambda: printed.put(process.stdout.readline()), daemon=True).start()
        try:
            assert b"saved snapshot 1" in printed.get(timeout=60)
            home.append(TRANSCRIPT, lines(1))
            process.send_signal(stop)
            assert process.wait(60) == code
        finally:
            process.kill()
    assert stored_files(hansard)[TRANSCRIPT] == lines(3) + (lines(1) if code == 0 else b"")
    assert (job.last_watched(hansard.context) is None) == (code == 130)
