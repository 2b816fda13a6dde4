"""A store may come from anywhere. What it should not write is refused by name, and the rest is restored."""

import os
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from backup.store import Kind, Project
from backup.store import writer as store_writer
from tests.restore.helpers import OPENCODE, agents_files, forge, item, jsonl, rows_log

CLAUDE = "/home/mallory/.claude"
GOOD = (item("claude-code", CLAUDE, "plans/good.md"), b"good")
SESSION = "CREATE TABLE session (id TEXT PRIMARY KEY, directory TEXT)"


@pytest.fixture
def restore(hansard, home, tmp_path):
    """Restores some items beside a good one. Gives what was said, having checked that only `written` appeared."""

    def run(*contents, written=(), expect=3, options=(), **header):
        store = forge(tmp_path / "store", [GOOD, *contents], **header)
        around = {path for path in tmp_path.rglob("*") if not path.is_relative_to(home.path)}
        before = agents_files(home)
        result = hansard("restore", "--from", store, *options, expect=expect)
        after = agents_files(home)
        assert {path for path in after if after[path] != before.get(path)} == {".claude/plans/good.md", *written}
        assert {path for path in tmp_path.rglob("*") if not path.is_relative_to(home.path)} == around
        return result.out + result.err

    return run


def tables(*statements, rows=()):
    def part(name, **fields):
        return item(
            "opencode", "/home/mallory/.local/share/opencode", "opencode.db", kind=Kind.TABLE, part=name, **fields
        )

    definitions = (
        ("sqlite_master", [number], {"name": f"n{number}", "sql": sql}) for number, sql in enumerate(statements)
    )
    session = ("session", ["s"], {"id": "s", "directory": "/x"})
    return (part("schema"), rows_log(*definitions)), (part("rows", conversation="s"), rows_log(session, *rows))


@pytest.mark.parametrize(
    "path",
    [
        "../../escaped.md",
        "rules/../../../escaped.md",
        "rules//x.md",
        "/rules/x.md",
        "rules/x\0.md",
        "rules/\ud800.md",
        "rules/.git/hooks/x.md",
        "settings.json",
        "skills/x/SKILL.md",
        "paste-cache/.credentials.json",
    ],
)
def test_a_path_outside_the_allowlist_is_refused(restore, path):
    assert "could not restore" in restore((item("claude-code", CLAUDE, path), b"bad"))


@pytest.mark.parametrize("place", ["~/.minimax-x/../../outside", "~/.ssh", "$HOME", "/", "~/.minimax-*/.."])
def test_a_store_cannot_name_a_root(restore, tmp_path, place):
    bad = item("minimax-code", str(tmp_path / "outside"), "AGENTS.md", kind=Kind.INSTRUCTIONS)
    restore((bad, b"text"), places=[(bad, place)], written=[".minimax/AGENTS.md"], expect=0)


@pytest.mark.parametrize("root", ["/home/mallory/..", "relative", "", "/home/mallory/a/../.."])
@pytest.mark.parametrize("options", [(), ("--target", "~")])
def test_a_project_must_be_a_plain_absolute_path(restore, root, options):
    bad = item("project", root, "AGENTS.md", kind=Kind.INSTRUCTIONS, slot="project", project=root)
    assert "plain absolute path" in restore((bad, b"bad"), options=options)


def test_what_this_version_does_not_know_is_named(restore):
    said = restore((item("next-years-agent", CLAUDE, "x"), b"x"), (item("pi", CLAUDE, "x", slot="new"), b"x"))
    assert "next-years-agent" in said
    assert "that folder of the agent" in said


@pytest.mark.parametrize(
    ("link", "target"), [("rules", "gone"), ("rules", ""), ("rules/x.md", "gone/x.md"), ("rules/x.md", ".profile")]
)
def test_a_link_that_leads_nowhere_or_too_far_is_neither_followed_nor_replaced(restore, home, link, target):
    home.write(".profile", "mine")
    (home.path / ".claude" / link).parent.mkdir(parents=True)
    (home.path / ".claude" / link).symlink_to(home.path / target)
    assert "is a link" in restore((item("claude-code", CLAUDE, "rules/x.md"), b"bad"), options=["--overwrite"])
    assert (home.path / ".claude" / link).is_symlink()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no FIFOs")
def test_a_fifo_at_the_target_does_not_hang_it(restore, home):
    (home.path / ".claude").mkdir()
    os.mkfifo(home.path / ".claude/history.jsonl")
    assert "other than a file" in restore((item("claude-code", CLAUDE, "history.jsonl"), b"{}\n"))


@pytest.mark.parametrize(
    "sql",
    [
        "ATTACH 'attached.db' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA writable_schema = ON",
        "INSERT INTO session VALUES ('x', 'y')",
        "CREATE TABLE a (b); DROP TABLE session",
        "CREATE TABLE a AS WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT n FROM r",
        "CREATE TABLE temp.a (b)",
        "CREATE VIRTUAL TABLE a USING dbstat",
    ],
)
def test_stored_sql_may_only_define_a_schema(restore, home, sql):
    assert "does more than define a schema" in restore(*tables(SESSION, sql))
    assert not (home.path / OPENCODE).exists()


def test_a_stored_trigger_does_not_run_during_the_restore(restore, home):
    trigger = "CREATE TRIGGER t AFTER INSERT ON session BEGIN UPDATE session SET directory = 'ran'; END"
    restore(*tables(SESSION, trigger, "CREATE VIRTUAL TABLE words USING fts5(text)"), expect=0)
    assert home.rows(OPENCODE, ["session"])["session"] == [{"id": "s", "directory": "/x"}]


def test_rows_of_a_table_outside_the_allowlist_are_refused(restore, home):
    with home.database(OPENCODE) as db:
        db.executescript(f"{SESSION}; CREATE TABLE credential (value)")
    assert "credential" in restore(*tables(SESSION, rows=[("credential", [1], {"value": "theirs"})]))
    assert home.rows(OPENCODE, ["credential", "session"]) == {"credential": [], "session": []}


def test_column_names_from_the_store_never_become_sql(restore, home):
    row = ("session", ["t"], {"id": "t", 'directory") VALUES (1, 2); --': 1})
    restore(*tables(SESSION, rows=[row]), expect=0)
    with closing(sqlite3.connect(home.path / OPENCODE)) as db:
        assert db.execute("SELECT * FROM session ORDER BY id").fetchall() == [("s", "/x"), ("t", None)]


def test_a_chunk_that_expands_past_its_size_is_refused(restore):
    bomb = replace(item("claude-code", CLAUDE, "plans/bomb.md"), size=10)
    assert "stated size" in restore((bomb, b"0" * 5_000_000))


def test_a_damaged_chunk_fails_its_item_alone_and_leaves_the_file_as_it_was(restore, home, monkeypatch):
    compress_all = store_writer.compress_all

    def damaging(pieces, levels):
        return compress_all([data.replace(b"new", b"wen") for data in pieces], levels)

    monkeypatch.setattr(store_writer, "compress_all", damaging)
    home.write(".claude/plans/old.md", "old")
    damaged = ((item("claude-code", CLAUDE, f"plans/{name}.md"), b"old and new") for name in ("old", "absent"))
    said = restore(*damaged, options=["--overwrite"])
    assert "plans/old.md: the store is damaged" in said
    assert "plans/absent.md: the store is damaged" in said


def test_a_fork_of_itself_does_not_loop(restore):
    base = {"thread_id": "t", "end_ordinal_exclusive": 5, "end_byte_offset": 1}
    fork = item("codex", "/home/mallory/.codex", "sessions/rollout-t.jsonl", conversation="t")
    assert "of itself" in restore(
        (fork, jsonl({"ordinal": 0, "type": "session_meta", "payload": {"history_base": base}}))
    )


@pytest.mark.parametrize("remote", ["--upload-pack=touch x", "ext::sh -c touch% x", "https://x/\x1b[2J"])
def test_an_odd_remote_is_not_offered_as_a_command(restore, remote):
    project = "/home/mallory/a\x1b[2J"
    waiting = item("project", project, "AGENTS.md", kind=Kind.INSTRUCTIONS, slot="project", project=project)
    said = restore((waiting, b"x"), projects={project: Project(project, remote)})
    assert "Waiting for 1 project" in said
    assert "git clone" not in said
    assert "\x1b" not in said


def test_odd_times_and_modes_do_no_harm(restore, home):
    odd = item("codex", "/home/mallory/.codex", "AGENTS.md", kind=Kind.INSTRUCTIONS, mode=0o6777, mtime_ns=10**40)
    restore((odd, b"x"), written=[".codex/AGENTS.md"], expect=0)
    assert os.name == "nt" or (home.path / ".codex/AGENTS.md").stat().st_mode & 0o7002 == 0
