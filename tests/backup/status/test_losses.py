"""What the agents lose shows at once and until it is back, and nothing else does."""

from datetime import timedelta

import pytest
from freezegun import freeze_time

from fixtures.agents import aider, codex, crush, opencode, piebald
from fixtures.script import Turn
from tests.backup.status.support import follow, found, notice_of
from tests.support import MEMORY, lines, posix_only

RULES = "A rule worth keeping.\n" * 20
before_and_after_a_backup = pytest.mark.parametrize("backs_up", [False, True], ids=["at once", "after a backup"])


def add_transcripts(home, count, project="p"):
    for number in range(count):
        home.write(f".claude/projects/{project}/{project}-session-{number}.jsonl", lines(2, number))


def add_threads(home, count):
    codex.first_start(home)
    project = home.project("work/app")
    return [codex.add_conversation(home, project, [Turn(f"Question {number}")]) for number in range(count)]


def assert_wipe_until_restored(hansard, backs_up):
    if backs_up:
        assert "hansard restore --source" in hansard("backup").err
    assert found(hansard) == ["wipe"]
    assert " lost " in hansard("snapshots").err
    assert " lost " not in follow(hansard, "wipe").err
    assert found(hansard) == []
    assert hansard("backup").err == ""
    assert found(hansard) == []


@before_and_after_a_backup
@pytest.mark.parametrize("count", [1, 4])
def test_rows_that_survive_do_not_hide_a_wipe_of_the_transcripts(home, hansard, backs_up, count):
    add_threads(home, count)
    before = home.files(".codex/sessions")
    hansard("backup")
    home.wipe(".codex/sessions")
    assert_wipe_until_restored(hansard, backs_up)
    assert home.files(".codex/sessions") == before


@before_and_after_a_backup
def test_a_folder_that_its_agent_has_made_again_is_still_a_wipe(home, hansard, backs_up):
    add_transcripts(home, 2)
    home.write(MEMORY, RULES)
    hansard("backup")
    home.wipe(".claude")
    home.write(".claude/projects/p/fresh.jsonl", lines(1))
    assert_wipe_until_restored(hansard, backs_up)
    assert (len(home.files(".claude/projects")), home.read(MEMORY)) == (3, RULES.encode())


@before_and_after_a_backup
def test_a_database_that_its_agent_has_made_again_is_still_a_wipe(home, hansard, backs_up):
    opencode.build(home)
    hansard("backup")
    home.wipe(".local/share/opencode")
    opencode.first_start(home)
    assert_wipe_until_restored(hansard, backs_up)


@before_and_after_a_backup
def test_every_memory_of_an_emptied_folder_is_counted_and_comes_back(home, hansard, backs_up):
    add_threads(home, 8)
    names = ("MEMORY.md", "memory_summary.md", "raw_memories.md", "rollout_summaries/a.md", "rollout_summaries/b.md")
    for name in names:
        home.write(f".codex/memories/{name}", name)
    before = home.files(".codex/memories")
    hansard("backup")
    home.wipe(*(f".codex/memories/{name}" for name in (*names[:3], "rollout_summaries")))
    assert "codex lost 5 items" in notice_of(hansard, "wipe")["message"]
    assert_wipe_until_restored(hansard, backs_up)
    assert home.files(".codex/memories") == before


@before_and_after_a_backup
def test_a_deleted_memory_gets_a_mild_notice_until_it_is_back(home, hansard, backs_up):
    add_transcripts(home, 1)
    home.write(MEMORY, RULES)
    hansard("backup")
    home.wipe(MEMORY)
    if backs_up:
        assert "CLAUDE.md was deleted" in hansard("backup").err
        assert hansard("backup").err == ""
    assert (found(hansard), hansard.json("status")["safe"]) == (["deleted"], True)
    follow(hansard, "deleted")
    assert (home.read(MEMORY), found(hansard)) == (RULES.encode(), [])


def test_deleting_a_memory_that_had_shrunk_keeps_its_warning(home, hansard):
    add_transcripts(home, 1)
    for text in (RULES, "Oops.\n"):
        home.write(MEMORY, text)
        hansard("backup")
    hansard("dismiss", "shrunk")
    home.wipe(MEMORY)
    assert "and was then deleted" in hansard("backup").err
    assert found(hansard) == ["shrunk"]
    follow(hansard, "shrunk")
    assert (home.read(MEMORY), found(hansard)) == (RULES.encode(), [])


def test_a_loss_does_not_expire(home, hansard):
    with freeze_time("2026-03-01") as clock:
        add_transcripts(home, 3)
        home.write(".codex/AGENTS.md", "stays")
        hansard("backup")
        home.wipe(".claude")
        hansard("backup")
        clock.tick(timedelta(days=90))
        assert "claude-code lost 3 items" in hansard("backup").err
        assert found(hansard) == ["wipe"]


def rename_database(home):
    (home.path / codex.STATE).rename(home.path / ".codex/state_6.sqlite")


def archive_threads(home):
    (home.path / ".codex/sessions").rename(home.path / ".codex/archived_sessions")


def compress_threads(home):
    for file in (home.path / ".codex/sessions").rglob("*.jsonl"):
        file.rename(f"{file}.zst")


def move_project(home):
    (home.path / ".claude/projects/p").rename(home.path / ".claude/projects/q")


def delete_one_with_many_side_files(home):
    home.wipe(".claude/projects/p/p-session-0.jsonl", ".claude/projects/p/p-session-0")


def clear_side_files(home):
    home.wipe(".claude/image-cache", ".claude/projects/p/p-session-0")


@pytest.mark.parametrize(
    "change",
    [
        rename_database,
        archive_threads,
        compress_threads,
        move_project,
        delete_one_with_many_side_files,
        clear_side_files,
    ],
)
def test_an_agents_ordinary_doings_raise_no_alarm(home, hansard, change):
    add_threads(home, 3)
    add_transcripts(home, 3)
    home.write(".claude/projects/p/memory/MEMORY.md", RULES)
    for number in range(10):
        home.write(f".claude/projects/p/p-session-0/tool-results/{number}.txt", "output")
        home.write(f".claude/image-cache/p-session-1/{number}.png", "image")
    hansard("backup")
    change(home)
    assert hansard("status", "--check").code == 0
    assert hansard("backup").err == ""
    assert not {"wipe", "deleted"} & set(found(hansard))


def test_a_memory_that_moved_is_not_missed_once_it_is_edited(home, hansard):
    add_transcripts(home, 1)
    home.write(".claude/projects/p/memory/MEMORY.md", RULES)
    hansard("backup")
    move_project(home)
    hansard("backup")
    home.append(".claude/projects/q/memory/MEMORY.md", "More.\n")
    hansard("backup")
    assert found(hansard) == []


def test_the_next_versions_database_without_the_rows_is_a_wipe(home, hansard):
    add_threads(home, 3)
    hansard("backup")
    home.wipe(codex.STATE)
    codex.first_start(home)
    rename_database(home)
    assert "codex lost" in hansard("backup").err


def test_the_loss_of_an_agents_only_database_is_a_wipe_even_if_a_restore_cannot_merge_it(home, hansard):
    piebald.build(home)
    hansard("backup")
    home.wipe(piebald.DATABASE)
    assert found(hansard) == ["wipe"]


def test_an_agent_that_was_turned_off_may_be_removed(home, hansard):
    add_transcripts(home, 3)
    home.write(".codex/AGENTS.md", "stays")
    hansard("backup")
    home.wipe(".claude")
    hansard("backup")
    hansard.configure('sources = ["codex"]')
    assert (hansard("backup").err, found(hansard)) == ("", [])


@posix_only
def test_an_unplugged_disk_is_not_called_a_wipe(home, hansard):
    for number in range(3):
        home.write(f"disk/p/{number}.jsonl", lines(1, number))
    (home.path / ".claude").mkdir()
    (home.path / ".claude/projects").symlink_to(home.path / "disk")
    hansard("backup")
    (home.path / "disk").rename(home.path / "unplugged")
    assert "wipe" not in found(hansard)
    hansard("backup", expect=3)
    assert set(found(hansard)) == {"problem"}


def test_a_dismissed_wipe_stays_away_until_more_is_lost(home, hansard):
    add_transcripts(home, 4)
    add_transcripts(home, 3, "other")
    home.write(".codex/AGENTS.md", "stays")
    hansard("backup")
    home.wipe(".claude/projects/p")
    assert "Dismissed: claude-code lost 4 items" in hansard("dismiss", notice_of(hansard, "wipe")["id"].upper()).out
    assert (hansard("backup").err, found(hansard)) == ("", [])
    assert "(1 dismissed)" in hansard("status").out
    hansard("dismiss", "--undo", "wipe")
    assert found(hansard) == ["wipe"]
    hansard("dismiss", "wipe")
    home.wipe(".claude/projects/other")
    assert found(hansard) == ["wipe"]
    assert "no such finding" in hansard("dismiss", "0000", expect=2).err


def test_many_notices_of_a_kind_are_cut_short_and_dismissed_together(home, hansard):
    for number in range(20):
        home.write(f".claude/commands/{number}.md", f"Command {number}")
    hansard("backup")
    home.wipe(*(f".claude/commands/{number}.md" for number in range(8)))
    assert "and 3 more" in hansard("backup").err
    out = hansard("status").out
    assert (out.count("was deleted"), "hansard dismiss deleted" in out, len(found(hansard))) == (5, True, 8)
    hansard("dismiss", "deleted")
    assert found(hansard) == []


def history_in_projects(home, agent):
    built = agent.build(home)
    paths = [*built.history, *(database.path for database in built.databases)]
    return [path for path in paths if not path.startswith((".", "AppData/"))]


@before_and_after_a_backup
@pytest.mark.parametrize("agent", [aider, crush], ids=["aider", "crush"])
def test_history_that_is_cleaned_out_of_a_project_is_a_wipe(home, hansard, agent, backs_up):
    paths = history_in_projects(home, agent)
    hansard("backup")
    home.wipe(paths[0])
    assert_wipe_until_restored(hansard, backs_up)


@before_and_after_a_backup
@pytest.mark.parametrize("agent", [aider, crush], ids=["aider", "crush"])
def test_a_project_that_is_deleted_whole_is_no_wipe(home, hansard, agent, backs_up):
    paths = history_in_projects(home, agent)
    hansard("backup")
    home.wipe(*{path.rpartition("/.")[0] for path in paths})
    if backs_up:
        hansard("backup")
    assert "wipe" not in found(hansard)
