import pytest

from tests.support import posix_only

USER = ".minimax/memory/user.md"
TEXTS = [b"one\n", b"\xef\xbb\xbfone\r\ntwo\r\n", b"one\ntwo\nthree \xff"]


@pytest.fixture(autouse=True)
def three_versions(home, hansard):
    home.project("app", files={"AGENTS.md": "rules"})
    home.write(".codex/AGENTS.md", "global rules")
    hansard.configure("projects = ['~/app']")
    for text in TEXTS:
        home.write(USER, text)
        hansard("memory", "backup")


def test_each_memory_is_listed_with_its_scope(home, hansard):
    listed = {
        home.relative(m["path"]): (m["scope"], m["project"], m["versions"]) for m in hansard.json("memory", "list")
    }
    assert listed == {
        USER: ("global", None, 3),
        ".codex/AGENTS.md": ("global", None, 1),
        "app/AGENTS.md": ("project", str(home.path / "app"), 1),
    }
    assert len(hansard.json("memory", "list", "--project", home.path / "app")) == 1


@pytest.mark.parametrize("command", [("memory", "list"), ("ls",)])
def test_a_project_can_be_given_by_its_name(home, hansard, command):
    assert [home.relative(one["path"]) for one in hansard.json(*command, "--project", "app")] == ["app/AGENTS.md"]


@posix_only
def test_a_memory_that_is_now_a_link_to_another_sort_of_file_is_left_alone_with_a_way_to_get_it(home, hansard):
    (home.path / USER).unlink()
    (home.path / USER).symlink_to(home.write("dotfiles/user.cfg", "mine"))
    said = hansard("memory", "restore", "user.md", "--version", 1, expect=3).err
    assert hansard(*said.split("`")[-2].split()[1:]).out == "one\n"
    assert home.read(USER) == b"mine"


def test_putting_back_other_line_ends_says_so(home, hansard):
    home.write(USER, "one\ntwo\n")
    assert "Only line ends" in hansard("memory", "restore", "user.md", "--version", 2).out


def test_every_version_comes_out_exactly_even_after_the_file_is_gone(home, hansard):
    home.wipe(USER)
    hansard("backup")
    assert [(one["version"], one["snapshot"]) for one in hansard.json("memory", "log", "user.md")] == [
        (3, 3),
        (2, 2),
        (1, 1),
    ]
    shown = [hansard("memory", "show", "user.md", "--version", number).out for number in (1, 2, 3)]
    assert [text.encode(errors="surrogateescape") for text in shown] == TEXTS
    assert "1 to 3" in hansard("memory", "show", "user.md", "--version", 4, expect=2).err


def test_a_diff_shows_changed_words_and_not_changed_line_ends(hansard):
    assert hansard("memory", "diff", "user.md", 1, 2).out.splitlines()[3:] == [" one", "+two"]
    assert hansard("memory", "diff", "user.md").out.splitlines()[3:] == [" one", " two", "+three \ufffd"]


def test_a_memory_is_named_by_path_end_or_id_and_an_unclear_name_is_refused(home, hansard):
    (memory,) = hansard.json("memory", "list", "--source", "codex")
    for name in (memory["id"], memory["path"], "~/.codex/AGENTS.md", ".CODEX/agents.md"):
        assert hansard("memory", "show", name).out == "global rules"
    assert memory["id"] in hansard("memory", "show", "AGENTS.md", expect=2).err
    assert "memory list" in hansard("memory", "show", "nothing.md", expect=2).err


def test_a_version_is_put_back_and_that_can_be_undone(home, hansard):
    home.write(USER, "edited since the last backup\n")
    assert "-edited since" in hansard("memory", "restore", "user.md", "--version", 2, "--dry-run").out
    assert home.read(USER) == b"edited since the last backup\n"
    hansard("memory", "restore", "user.md", "--version", 2)
    assert home.read(USER) == TEXTS[1]
    hansard("restore", "--undo")
    assert home.read(USER) == b"edited since the last backup\n"
