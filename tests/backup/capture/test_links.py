"""Links, FIFOs and other things that are not plain files."""

import os

import pytest

from fixtures.home import CANARY
from tests.support import MEMORY, TRANSCRIPT, posix_only, stored_files, stored_item

pytestmark = posix_only


def link(home, path, target):
    (home.path / path).parent.mkdir(parents=True, exist_ok=True)
    (home.path / path).symlink_to(home.path / target)


def test_a_dotfile_managers_links_are_followed(home, hansard):
    home.write("dotfiles/claude.md", "global")
    home.write("vault/MEMORY.md", "in a linked folder")
    link(home, MEMORY, "dotfiles/claude.md")
    link(home, ".claude/projects/p/memory", "vault")
    hansard("backup")
    assert stored_files(hansard) == {MEMORY: b"global", ".claude/projects/p/memory/MEMORY.md": b"in a linked folder"}


def test_history_moved_to_another_disk_is_followed_and_not_gone_while_that_is_unplugged(home, hansard):
    home.write("disk/projects/-work-app/s1.jsonl", "text")
    link(home, ".claude/projects", "disk/projects")
    hansard("backup")
    home.wipe("disk")
    assert "projects" in hansard("backup", expect=3).err
    assert stored_item(hansard, TRANSCRIPT).item.gone is None


def test_a_link_to_a_credential_is_not_followed_and_makes_the_backup_incomplete(home, hansard):
    home.plant(".claude/.credentials.json", ".claude/settings.json", "keys/key.txt", ".ssh/config", "app/config.json")
    home.plant(".claude/backups/old.txt", "data/opencode.db")
    links = {
        MEMORY: "keys/key.txt",
        TRANSCRIPT: ".claude/settings.json",
        ".claude/history.jsonl": ".claude/.credentials.json",
        ".claude/tasks/s/1.json": "app/config.json",
        ".claude/projects/p/s/tool-results": ".ssh",
        ".claude/projects/p/t/tool-results": ".claude/backups",
        ".claude/projects/p/u/tool-results/a.txt": ".ssh/config",
        ".claude/projects/p/u/tool-results/b.txt": "data/opencode.db",
    }
    for path, target in links.items():
        link(home, path, target)
    home.write(".codex/AGENTS.md", "text")
    problems = hansard.json("backup", expect=3)["problems"]
    assert {home.relative(problem["path"]) for problem in problems} == set(links)
    assert CANARY.encode() not in hansard.everything_stored()


def test_a_strangers_link_in_a_project_is_named_and_raises_no_alarm(home, hansard):
    home.plant("app/.env")
    home.write(TRANSCRIPT, "text")
    link(home, "app/AGENTS.md", "app/.env")
    hansard.configure("projects = ['~/app']")
    assert "app/AGENTS.md" in hansard("backup").err
    assert CANARY.encode() not in hansard.everything_stored()


def test_any_folder_or_allowlisted_file_of_an_agent_may_be_a_link(home, hansard):
    home.write("synced/s1.jsonl", "in a linked folder")
    home.write("disk/history.jsonl", "a linked file")
    home.plant("synced/notes.txt", "synced/auth.json")
    link(home, ".claude/projects/-work-app", "synced")
    link(home, ".claude/history.jsonl", "disk/history.jsonl")
    hansard("backup")
    assert stored_files(hansard) == {TRANSCRIPT: b"in a linked folder", ".claude/history.jsonl": b"a linked file"}
    assert hansard.json("backup")["snapshot"] is None


@pytest.mark.parametrize("on_another_disk", [False, True])
def test_a_second_name_for_a_projects_folder_stores_no_transcript_twice(home, hansard, on_another_disk):
    if on_another_disk:
        home.write("disk/.keep", "")
        link(home, ".claude/projects", "disk")
    home.write(TRANSCRIPT, "text")
    home.write(".claude/projects/-work-app/memory/MEMORY.md", "shared")
    link(home, ".claude/projects/-work-new", ".claude/projects/-work-app")
    link(home, ".claude/projects/-work-other/memory", ".claude/projects/-work-app/memory")
    hansard("backup")
    memories = {f".claude/projects/-work-{name}/memory/MEMORY.md" for name in ("app", "other")}
    assert set(stored_files(hansard)) == {TRANSCRIPT, *memories}


def test_a_disk_that_was_never_seen_is_missed_too(home, hansard):
    link(home, ".claude/projects", "disk/projects")
    assert "leads nowhere" in hansard("backup", expect=3).err


def test_history_that_is_linked_to_nothing_on_purpose_raises_no_alarm(home, hansard):
    home.write(TRANSCRIPT, "text")
    link(home, ".claude/history.jsonl", os.devnull)
    hansard("backup")


def test_links_of_a_root_inside_a_project_are_distrusted(home, hansard, monkeypatch):
    project = home.project("app", git=True)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(project / ".claude"))
    home.plant("private/p/s1.jsonl")
    home.write("app/.claude/history.jsonl", "text")
    link(home, "app/.claude/projects", "private")
    assert "in a project" in hansard("backup", expect=3).err
    assert CANARY.encode() not in hansard.everything_stored()


def test_a_repository_of_dotfiles_is_no_project(home, hansard):
    home.project(".local", git=True)
    home.write("disk/tool_1", "text")
    link(home, ".local/share/opencode/tool-output", "disk")
    hansard("backup")
    assert list(stored_files(hansard)) == [".local/share/opencode/tool-output/tool_1"]


def test_fifos_and_loops_neither_hang_nor_hide(home, hansard):
    home.write(TRANSCRIPT, "text")
    os.mkfifo(home.path / ".claude/history.jsonl")
    link(home, MEMORY, MEMORY)
    link(home, ".claude/rules/up", ".claude")
    warnings = hansard("backup").err
    assert all(words in warnings for words in ("not a regular file", "leads nowhere", "loops"))
    assert list(stored_files(hansard)) == [TRANSCRIPT]
