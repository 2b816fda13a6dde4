"""What macOS, Windows and old programs do differently, as far as it can be imitated here."""

import errno
import io
import ntpath
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing, redirect_stdout
from types import SimpleNamespace
from unicodedata import normalize

import pytest

from backup import paths, system
from backup.files import replacing
from backup.store import upkeep
from fixtures import agents, story
from hansard import main
from memory.index.schema import TABLES
from tests import windows_rules
from tests.offsite import export_key, flip, other_home, save
from tests.support import MEMORY, TRANSCRIPT, posix_only, stored_files


@pytest.fixture
def windows(monkeypatch):
    if not os.path.exists(f"/proc/self/task/{os.getpid()}/children"):
        pytest.skip("needs Linux, to see which files are open")
    windows_rules.impose(monkeypatch)


def packs(hansard):
    return sorted(hansard.context.store_path.glob("objects/pack/*.pack"))


def work_in(home, folder):
    home.extend_jsonl(TRANSCRIPT, [{"type": "user", "sessionId": "s1", "cwd": str(folder)}])
    home.write(MEMORY, "Answer briefly.")


@pytest.mark.usefixtures("windows")
class TestUnderTheFileRulesOfWindows:
    def test_what_a_killed_git_left_does_not_block_backups(self, hansard):
        save(hansard, "one", "first", push=False)
        (left := packs(hansard)[0].with_name("tmp_pack_abc123")).touch(0o444)
        save(hansard, "one", "second", push=False)
        assert not left.exists()

    def test_packs_are_merged(self, hansard, monkeypatch):
        monkeypatch.setattr(upkeep, "MAX_PACKS", 2)
        for text in ("first", "second", "third"):
            save(hansard, "one", text, push=False)
        assert len(packs(hansard)) < 3

    @pytest.mark.parametrize("plain", [(), ("--plain",)], ids=["encrypted", "plain"])
    def test_a_store_is_mended_and_then_made_to_forget(self, hansard, tmp_path, plain):
        hansard("remote", "add", "away", tmp_path / "away", *plain)
        save(hansard, "kept-one", "harmless")
        save(hansard, "leaky-one", "swordfish")
        flip(packs(hansard)[0])
        assert "mended:" in hansard("verify", "--remote", "away", "--mend").out
        hansard("search", "swordfish")
        hansard("forget", "--conversation", "leaky-one", "--yes")
        hansard("push")
        assert b"swordfish" not in hansard.everything_stored()
        hansard("verify", "--remote", "away")

    @pytest.mark.parametrize("plain", [(), ("--plain",)], ids=["encrypted", "plain"])
    def test_a_pull_removes_what_another_machine_forgot(self, home, hansard, tmp_path, plain):
        hansard("remote", "add", "away", tmp_path / "away", *plain)
        save(hansard, "leaky-one", "swordfish")
        way = plain or ("--key", export_key(hansard))
        other = other_home(hansard, "grace")
        hansard("remote", "add", "away", tmp_path / "away", *way)
        hansard("pull")
        hansard.use(home)("forget", "--conversation", "leaky-one", "--yes")
        hansard("push")
        hansard.use(other)("pull", "--yes")
        assert b"swordfish" not in hansard.everything_stored()

    def test_a_file_is_replaced_once_its_reader_lets_go(self, tmp_path):
        (path := tmp_path / "state.json").write_text("old")
        with path.open() as reader:
            threading.Timer(0.05, reader.close).start()
            with replacing(path) as out:
                out.write(b"new")
        assert path.read_text() == "new"


def test_a_path_too_long_for_windows_is_reported_and_not_taken_for_gone(home, hansard, monkeypatch):
    path = str(home.write(f".claude/projects/{'deep-' * 45}/s1.jsonl", "{}\n"))
    hansard("backup")
    usual = os.stat

    def short_stat(name, **options):
        if os.path.normpath(name) == path:
            raise FileNotFoundError(errno.ENOENT, "The system cannot find the path specified")
        return usual(path if name == f"\\\\?\\{path}" else name, **options)

    monkeypatch.setattr(system, "SYSTEM", "win32")
    monkeypatch.setattr(os, "stat", short_stat)
    assert "LongPathsEnabled" in hansard("backup", expect=3).err
    assert len(hansard.json("snapshots")) == 1


@pytest.mark.parametrize(("tag", "expected"), [(0xA0000003, True), (0x9000001A, False)], ids=["junction", "OneDrive"])
def test_a_junction_is_a_link(monkeypatch, tag, expected):
    monkeypatch.setattr(system, "SYSTEM", "win32")
    entry = SimpleNamespace(stat=lambda follow_symlinks: SimpleNamespace(st_mode=stat.S_IFDIR, st_reparse_tag=tag))
    assert system.is_link(entry) is expected


@pytest.mark.parametrize(
    ("recorded", "typed"),
    [(r"\\?\C:\Clients\Acme\api", "c:/clients/acme"), (r"\\?\UNC\nas\work\api", r"\\nas\work")],
)
def test_a_project_is_known_however_windows_spells_it(recorded, typed):
    assert paths.is_within(recorded, typed) and not paths.is_within(recorded, f"{typed}2")


@pytest.mark.parametrize(
    ("path", "uri"),
    [(r"C:\Ada #1\a.db", "file:///C:/Ada %231/a.db?mode=ro"), (r"\\wsl$\x\a.db", "file:////wsl$/x/a.db?mode=ro")],
)
def test_sqlite_is_never_given_a_host(monkeypatch, path, uri):
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath, sep="\\"))
    assert paths.database_uri(path, "mode=ro") == uri


@posix_only
def test_a_database_opens_whatever_its_folder_is_called(tmp_path):
    (path := tmp_path / "100%25 a?b#c é.db").touch()
    with closing(sqlite3.connect(paths.database_uri(path, "mode=rw"), uri=True)) as db:
        db.execute("CREATE TABLE t (x)")
    assert path.stat().st_size


def test_a_closed_pipe_is_no_error_when_windows_calls_it_an_invalid_argument(monkeypatch, capsys):
    def fail(arguments):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(main, "_dispatch", fail)
    reader, writer = os.pipe()
    with open(writer, "w") as out, redirect_stdout(out):
        assert main.run(["ls"]) == 1 and "invalid argument" in capsys.readouterr().err
        os.close(reader)
        assert main.run(["ls"]) == 1 and not capsys.readouterr().err


def test_what_is_piped_on_windows_is_utf_8(monkeypatch):
    out = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(main, "sys", SimpleNamespace(platform="win32", stdout=out, stderr=None, argv=[], exit=bool))
    monkeypatch.setattr(main, "gc", SimpleNamespace(set_threshold=bool, freeze=bool))
    monkeypatch.setattr(main, "run", lambda arguments: print("连接", end="", file=out, flush=True))
    monkeypatch.setattr(os, "environ", {})
    main.main()
    assert out.buffer.getvalue() == "连接".encode()


def test_the_job_runs_with_no_streams_as_under_pythonw(home, hansard):
    home.write(MEMORY, "Answer briefly.")
    code = "import sys; sys.stdin = sys.stdout = sys.stderr = None; from hansard.main import main; main()"
    subprocess.run([sys.executable, "-P", "-c", code, "schedule", "run"], check=True)
    assert stored_files(hansard) == {MEMORY: b"Answer briefly."}


def test_on_macos_an_excluded_project_may_be_typed_in_any_case_and_accent_form(home, hansard, monkeypatch):
    def folded(path):
        return normalize("NFC", str(path)).lower()

    (project := home.path / normalize("NFD", "Clients/Café")).mkdir(parents=True)
    work_in(home, project)
    hansard.configure('[exclude]\nprojects = ["~/clients/café"]')
    monkeypatch.setattr(system, "SYSTEM", "darwin")
    lexists = os.path.lexists
    monkeypatch.setattr(os.path, "lexists", lambda path: lexists(path) or folded(project).startswith(folded(path)))
    hansard("backup")
    assert list(stored_files(hansard)) == [MEMORY]


@posix_only
def test_a_project_renamed_only_in_letter_case_keeps_its_conversations(home, hansard, monkeypatch):
    agents.builder("claude-code").build(home)
    hansard("backup")
    old = home.path / story.BILLING
    old.rename(new := old.with_name(old.name.upper()))
    (folder,) = home.path.glob(f".claude/projects/*{old.name}")
    before = home.files(home.relative(folder)).keys()
    # On macOS both names are the same folder, and neither is a link.
    folder.with_name(folder.name.removesuffix(old.name) + new.name).symlink_to(folder)
    monkeypatch.setattr("restore.paths.destinations.is_of_link", lambda status: False)

    hansard("restore", "--map", f"{old}={new}")
    assert before and home.files(home.relative(folder)).keys() == before


def test_a_new_index_opens_with_the_sqlite_of_macos(hansard, monkeypatch):
    connect = sqlite3.connect

    class WithoutLog(sqlite3.Connection):
        def execute(self, *_):
            connect("file:/nowhere/at/all?mode=ro", uri=True)  # the same error

    def apples(name, **options):
        path, _, mode = str(name).removeprefix("file://").partition("?")
        refuses = "/index/" in path and mode == "mode=ro" and not os.path.exists(f"{path}-wal")
        return connect(name, **options, factory=WithoutLog if refuses else sqlite3.Connection)

    save(hansard, "one", "a flaky migration", push=False)
    monkeypatch.setattr(sqlite3, "connect", apples)
    assert "migration" in hansard("search", "flaky").out


@posix_only
def test_a_store_can_be_in_a_shared_folder_that_cannot_sync_its_entries(home, hansard, monkeypatch):
    def sync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", sync)
    home.write(MEMORY, "Answer briefly.")
    hansard("backup")
    assert MEMORY in stored_files(hansard)


@posix_only
@pytest.mark.parametrize(("version", "code"), [("2.33.1", 1), ("2.9.5", 1), ("2.39.5 (Apple Git-154)", 0), ("3.0", 0)])
def test_a_git_that_is_too_old_may_read_but_not_write(home, hansard, monkeypatch, version, code):
    save(hansard, "one", "first", push=False)
    script = f"""#!/bin/sh
        case "$*" in *" version") echo "git version {version}";; *) exec {shutil.which("git")} "$@";; esac"""
    (git := home.write("bin/git", script)).chmod(0o700)
    monkeypatch.setenv("PATH", f"{git.parent}{os.pathsep}{os.environ['PATH']}")
    assert ("Install git 2.34" in hansard("backup", expect=code).err) == bool(code)
    hansard("verify")


@posix_only
@pytest.mark.old_programs
def test_with_git_2_34_a_branch_is_synced_after_its_pack_and_before_it_moves(home, hansard, monkeypatch):
    save(hansard, "one", "first", push=False)
    script = f"""#!/bin/sh
        case "$*" in *" version") echo "git version 2.34.1";; *) exec {shutil.which("git")} "$@";; esac"""
    (git := home.write("bin/git", script)).chmod(0o700)
    monkeypatch.setenv("PATH", f"{git.parent}{os.pathsep}{os.environ['PATH']}")
    store = hansard.context.store_path
    [branch] = store.glob("refs/heads/machines/*")
    old, synced = branch.read_text(), []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, branch.read_text())))

    save(hansard, "one", "second", push=False)
    new = branch.read_text()
    steps = [(store / "objects/pack", old), (branch, old), (branch.parent, new)]
    positions = [synced.index((path.stat().st_ino, value)) for path, value in steps]
    assert new != old and positions == sorted(positions)


def test_an_old_sqlite_is_named_as_the_cause(hansard, monkeypatch):
    save(hansard, "one", "first", push=False)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    assert "needs 3.27" in hansard("search", "first", expect=1).err


def test_a_sqlite_without_fts5_is_named_as_the_cause(hansard, monkeypatch):
    save(hansard, "one", "first", push=False)
    monkeypatch.setattr("memory.replay.run.TABLES", TABLES.replace("USING fts5", "USING fts5_left_out"))
    assert "has no FTS5" in hansard("search", "first", expect=1).err
