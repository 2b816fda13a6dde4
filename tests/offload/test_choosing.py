"""What an offload takes, and what it leaves with a reason."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from backup.agents.roots import expand
from fixtures.agents import aider, claude_code, codex, gemini_cli, goose, minimax_code, opencode, pi, qwen_code
from tests.backup.status.support import found
from tests.offload.support import LOCALLY, OLD, WITH_SIDE_FILES, files_of, left, offloaded, talk
from tests.support import posix_only
from tests.sync.test_conversations import running

NOW = datetime.now(UTC) - timedelta(hours=1)
EVERYTHING = ("offload", "--older-than", "1d", "--yes", "--local-only")


@pytest.mark.parametrize("agent", [claude_code, codex, gemini_cli, pi, qwen_code], ids=lambda one: one.__name__[16:])
def test_whole_conversations_go_and_nothing_else_and_each_comes_back_exactly(home, hansard, agent):
    built = agent.build(home)
    tops = {one.id for one in built.conversations if not one.parent}
    before = {folder: home.files(folder) for folder in built.folders}
    had = {path: data for files in before.values() for path, data in files.items()}

    report = hansard.json(*EVERYTHING)

    assert (offloaded(report), report["left"]) == (tops, [])
    now = {path: data for folder in built.folders for path, data in home.files(folder).items()}
    gone = {home.relative(path) for one in report["offloaded"] for path in one["files"]}
    assert now == {path: data for path, data in had.items() if path not in gone}
    assert {path for one in built.conversations for path in one.files} <= gone <= set(built.history)
    assert report["freed_bytes"] == sum(len(had[path]) for path in gone)
    assert not [path for path in home.path.rglob("*") if path.is_dir() and path.name in tops and not os.listdir(path)]
    assert found(hansard) == [] and hansard("backup").err == ""
    assert tops <= {one["id"] for one in hansard.json("conversations")}
    assert built.marker in hansard("search", built.marker).out
    assert hansard.json(*EVERYTHING)["offloaded"] == []

    hansard("restore", *(word for id in tops for word in ("--conversation", id)))
    assert {path: home.read(path) for path in gone} == {path: had[path] for path in gone}


def test_age_is_that_of_the_last_message_and_the_filters_narrow_it(home, hansard, monkeypatch):
    old, elsewhere, other_agent = talk(home), talk(home, project="other/app"), talk(home, agent=pi)
    recent = talk(home, at=NOW)
    os.utime(home.path / recent.files[0], (0, 0))
    hansard("backup")
    before = home.files(".claude")

    def planned(*options):
        return offloaded(hansard.json("offload", "--local-only", "--dry-run", *options))

    assert planned("--older-than", "90d") == {old.id, elsewhere.id, other_agent.id}
    assert planned("--older-than", "1y") == set()
    assert planned("--older-than", "90d", "--source", "pi") == {other_agent.id}
    monkeypatch.chdir(home.path)
    assert planned("--older-than", "90d", "--project", "app", "--source", "claude-code") == {old.id}
    assert planned("--conversation", recent.id[:8]) == {recent.id}
    assert "matches nothing" in hansard(*LOCALLY, "--conversation", recent.id).err
    for wrong in ([], ["--older-than", "90"], ["--older-than", ""], ["--older-than", "9d", "--project", ""]):
        hansard("offload", "--yes", "--local-only", *wrong, expect=2)
    assert home.files(".claude") == before and len(hansard.json("snapshots")) == 1


def test_a_conversation_that_went_on_since_the_last_backup_is_not_old(home, hansard):
    one = talk(home)
    hansard("import")
    message = {"role": "user", "content": "and today"}
    home.extend_jsonl(one.files[0], [{"type": "user", "uuid": "u", "timestamp": NOW.isoformat(), "message": message}])
    assert left(hansard.json(*LOCALLY, "--dry-run")) == {one.id: "not-stored"}
    assert hansard.json(*LOCALLY)["offloaded"] == []


def test_it_shows_the_plan_and_asks(home, hansard, monkeypatch):
    one, command = talk(home), ("offload", "--older-than", "90d", "--local-only")
    assert "--yes" in hansard(*command, expect=1).err
    monkeypatch.setattr("hansard.cli.offload.can_ask", lambda: True)
    refused = hansard(*command, stdin="\n", expect=1)
    assert "claude-code" in refused.out and "Remove 1 conversation, " in refused.err and files_of(home, one)
    assert "Offloaded 1 conversation and freed " in hansard(*command, stdin="y\n").out
    assert not files_of(home, one)


def test_what_would_leave_a_broken_entry_stays_and_is_named(home, hansard):
    in_rows, half_in_rows, on_desktop = talk(home, agent=opencode), talk(home, agent=minimax_code), talk(home)
    record = {"sessionId": "local_1", "cliSessionId": on_desktop.id, "cwd": str(on_desktop.project)}
    home.write_json(expand(hansard.context, "APP/Claude/claude-code-sessions/account/org/local_1.json"), record)
    for agent in (goose, aider):
        agent.build(home)
    home.write_jsonl(".factory/sessions/-app/s1.jsonl", [{"type": "session_start", "id": "s1", "cwd": "/app"}])
    hansard("backup")
    before = {path: data for path, data in home.files().items() if "hansard" not in path}

    result = hansard("offload", "--older-than", "now", "--yes", "--local-only")

    assert {path: home.read(path) for path in before} == before
    assert "kept in MiniMax Code's database" in result.out and "Nothing can be offloaded" in result.out
    reasons = left(hansard.json("offload", "--older-than", "now", "--dry-run", "--local-only"))
    assert [reasons[one.id] for one in (in_rows, half_in_rows, on_desktop)] == [*["in-database"] * 2, "listed-by-app"]
    assert reasons["s1"] == "not-known-safe"


def test_of_minimax_code_only_a_session_without_rows_goes(home, hansard):
    listed, unlisted = (talk(home, agent=minimax_code) for _ in range(2))
    hansard("backup")
    with home.database(minimax_code.DATABASE) as db:
        db.execute("DELETE FROM local_runtime_sessions WHERE session_id = ?", [unlisted.id])
    report = hansard.json(*LOCALLY)
    assert (offloaded(report), left(report)) == ({unlisted.id}, {listed.id: "in-database"})
    assert minimax_code.check(home, listed.id).opens and not files_of(home, unlisted)
    hansard("resume", unlisted.id, "--no-start")
    assert minimax_code.check(home, unlisted.id).opens


def test_rows_that_are_not_backed_up_count_too(home, hansard):
    one = talk(home, agent=minimax_code)
    hansard.configure('[exclude]\npatterns = ["*.sqlite"]\n')
    assert left(hansard.json(*LOCALLY)) == {one.id: "in-database"}


def test_an_open_conversation_stays(home, hansard):
    recorded, written, locked, closed = talk(home), talk(home), talk(home, agent=codex), talk(home)
    lock = home.write(f".codex/thread-writer-locks/{locked.id}.lock", "")
    with running(holding=home.path / written.files[0]) as process, running(holding=lock):
        home.write_json(".claude/sessions/1.json", {"pid": process.pid, "sessionId": recorded.id})
        report = hansard.json(*LOCALLY)
    assert left(report) == dict.fromkeys((recorded.id, written.id, locked.id), "open")
    assert offloaded(report) == {closed.id}


def test_what_a_kept_fork_needs_stays(home, hansard):
    first = talk(home, agent=codex)
    second = talk(home, "second", agent=codex, fork_of=first)
    talk(home, "third", agent=codex, fork_of=second, at=NOW)
    of_excluded = talk(home, agent=codex)
    talk(home, "secret", agent=codex, fork_of=of_excluded, project="secret")
    hansard("exclude", "add", home.path / "secret")
    with_output, copied = talk(home, calls=WITH_SIDE_FILES), talk(home, "copied")
    for original in (with_output, copied):
        talk(home, "another way", fork_of=original, at=NOW)

    report = hansard.json(*LOCALLY)

    assert left(report) == dict.fromkeys((first.id, second.id, of_excluded.id, with_output.id), "needed-by-fork")
    assert offloaded(report) == {copied.id}


def test_a_subagent_goes_with_its_conversation_or_not_at_all(home, hansard):
    one = talk(home, agent=codex, calls=WITH_SIDE_FILES[:1])
    (child,) = one.subagents
    assert one.id in hansard("offload", "--conversation", child.id, "--local-only", "--yes", expect=2).err
    with running(holding=home.path / child.files[0]):
        assert left(hansard.json(*LOCALLY)) == {one.id: "open"}
    last = home.read_jsonl(child.files[0])[-1]
    reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "More."}]}
    later = {"timestamp": NOW.isoformat(), "ordinal": last["ordinal"] + 1, "type": "response_item", "payload": reply}
    home.append(child.files[0], json.dumps(later) + "\n")
    assert hansard.json(*LOCALLY)["offloaded"] == [] and len(files_of(home, one)) == 2


def test_a_file_that_is_not_stored_keeps_its_conversation_unless_it_is_an_extra(home, hansard):
    partly, with_extra = talk(home, calls=WITH_SIDE_FILES), talk(home)
    extra = home.write(f".claude/file-history/{with_extra.id}/abc@v1", "an edited file")
    shared = home.write_json(".claude/tasks/team-list/1.json", {"subject": "of no transcript"})
    os.utime(shared, (OLD.timestamp(),) * 2)
    hansard.configure('[exclude]\npatterns = ["**/tool-results/**"]\n')
    report = hansard.json(*LOCALLY)
    assert (left(report), offloaded(report)) == ({partly.id: "not-stored"}, {with_extra.id})
    assert extra.exists() and shared.exists()


@posix_only
def test_linked_files_stay_but_a_root_may_be_a_link(home, hansard, tmp_path):
    hard, link, target, plain = (talk(home) for _ in range(4))
    below = talk(home, project="moved")
    os.link(home.path / hard.files[0], tmp_path / "another-name")
    for path in (home.path / link.files[0], (home.path / below.files[0]).parent, home.path / ".claude"):
        path.symlink_to(path.rename(tmp_path / path.name))
    (alias := home.path / ".claude/projects/-elsewhere").mkdir()
    (alias / f"{target.id}.jsonl").symlink_to(home.path / target.files[0])

    report = hansard.json(*LOCALLY)

    assert left(report) == {hard.id: "hard-linked"} | dict.fromkeys((link.id, target.id, below.id), "linked")
    assert offloaded(report) == {plain.id}
