"""Restoring through the links that people make in their agents' folders."""

import pytest

from backup.sources.claude_code import folder_name
from fixtures import agents
from tests.backup.capture.test_links import link
from tests.support import MEMORY, TRANSCRIPT, posix_only

pytestmark = posix_only


@pytest.mark.parametrize(
    ("path", "real"), [(".claude/projects", "disk/-work-app/s1.jsonl"), (".claude/projects/-work-app", "disk/s1.jsonl")]
)
def test_a_transcript_comes_back_behind_its_link_and_goes_again_with_an_undo(home, hansard, path, real):
    home.write(real, "text\n")
    link(home, path, "disk")
    hansard("backup")
    home.wipe(real)
    hansard("restore")
    assert home.files("disk") == {real: b"text\n"}
    hansard("restore", "--undo")
    assert home.files("disk") == {}
    assert (home.path / path).is_symlink()


def test_a_linked_file_is_replaced_behind_its_link_and_an_undo_finds_it_wherever_that_leads_later(home, hansard):
    home.write("dotfiles/claude.md", "stored")
    link(home, MEMORY, "dotfiles/claude.md")
    hansard("backup")
    home.write("dotfiles/claude.md", "edited")
    hansard("restore", "--overwrite")
    assert (home.path / MEMORY).is_symlink()
    assert home.files("dotfiles") == {"dotfiles/claude.md": b"stored"}

    home.wipe(MEMORY)
    link(home, MEMORY, home.write("dotfiles/other.md", "stored"))
    hansard("restore", "--undo")
    assert home.files("dotfiles") == {"dotfiles/claude.md": b"edited", "dotfiles/other.md": b"stored"}


def test_one_file_that_several_agents_link_to_is_written_once(home, hansard):
    home.write("dotfiles/agents.md", "stored")
    for path in (MEMORY, ".codex/AGENTS.md"):
        link(home, path, "dotfiles/agents.md")
    hansard("backup")
    home.wipe("dotfiles/agents.md")
    hansard("restore")
    assert home.files("dotfiles") == {"dotfiles/agents.md": b"stored"}


def test_nothing_is_written_in_the_place_of_an_unplugged_disk(home, hansard):
    home.write(TRANSCRIPT, "text\n")
    hansard("backup")
    home.wipe(".claude/projects")
    link(home, ".claude/projects", "disk/projects")
    assert "plug in its disk" in hansard("restore", expect=3).err
    assert not (home.path / "disk").exists()


@pytest.mark.parametrize("target", [".bashrc", ".claude/settings.json", ".ssh/notes.md"])
def test_a_link_to_a_file_of_another_sort_is_not_written_through(home, hansard, target):
    home.write(MEMORY, "stored")
    hansard("backup")
    home.wipe(MEMORY)
    link(home, MEMORY, home.write(target, "mine"))
    assert "not allowlisted" in hansard("restore", "--overwrite", expect=3).err
    assert home.read(target) == b"mine"


def test_a_link_in_a_project_is_not_written_through(home, hansard):
    home.write("app/AGENTS.md", "stored")
    hansard.configure("projects = ['~/app']")
    hansard("backup")
    home.wipe("app/AGENTS.md")
    link(home, "app/AGENTS.md", home.write("notes/diary.md", "mine"))
    assert "is a link" in hansard("restore", "--overwrite", expect=3).err
    assert home.read("notes/diary.md") == b"mine"


def test_a_linked_database_is_made_again_behind_its_link(home, hansard):
    (database,) = agents.build_all(home, ["opencode"])["opencode"].databases
    rows, real = home.rows(database.path, database.tables), home.write("disk/.keep", "").with_name("opencode.db")
    (home.path / database.path).rename(real)
    link(home, database.path, real)
    hansard("backup")
    real.unlink()
    hansard("restore")
    assert (home.path / database.path).is_symlink()
    assert home.rows(real, database.tables) == rows
    hansard("restore", "--undo")
    assert not real.exists()


def test_a_project_moves_behind_a_linked_folder(home, hansard):
    old, new = home.project("old"), home.project("new")
    home.write("disk/.keep", "")
    link(home, ".claude/projects", "disk")
    home.write_jsonl(f"disk/{folder_name(str(old))}/s1.jsonl", [{"type": "user", "cwd": str(old)}])
    hansard("backup")
    home.wipe(old)
    hansard("restore", "--map", f"{old}={new}")
    assert set(home.files("disk")) == {"disk/.keep", f"disk/{folder_name(str(new))}/s1.jsonl"}
