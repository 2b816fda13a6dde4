"""`status`, `snapshots` and `ls`."""

import pytest
from freezegun import freeze_time

from fixtures.home import Home
from tests.support import MEMORY, TRANSCRIPT, lines, words_of


def advice(hansard, kind):
    return [words_of(one["command"])[1:] for one in hansard.json("status")["notices"] if one["kind"] == kind]


def test_before_any_backup_status_says_what_to_do_and_makes_nothing(home, hansard):
    assert "hansard backup" in hansard("status").out
    assert "hansard backup" in hansard("ls", expect=1).err
    assert home.files() == {}


def test_status_counts_what_is_safe_and_what_only_the_store_has(home, hansard):
    for name in ("s1", "s2", "s3"):
        home.write(f".claude/projects/p/{name}.jsonl", lines(1))
    hansard("backup")
    home.wipe(".claude/projects/p/s1.jsonl")
    home.write(".claude/projects/moved/s2.jsonl", lines(1))
    home.wipe(".claude/projects/p/s2.jsonl")
    hansard("backup")
    (source,) = hansard.json("status")["sources"]
    assert (source["conversations"], source["gone_conversations"], bool(source["last_success"])) == (3, 1, True)


@pytest.mark.parametrize("backed_up_since", [True, False])
def test_after_a_wipe_status_gives_the_command_that_brings_it_back(home, hansard, backed_up_since):
    home.write(TRANSCRIPT, lines(3))
    home.write(MEMORY, "text")
    before = home.files(".claude")
    hansard("backup")
    home.wipe(".claude")
    if backed_up_since:
        hansard("backup")
    assert "Snapshot 1 is the last before" in hansard("status").out
    hansard(*advice(hansard, "wipe")[0])
    assert home.files(".claude") == before
    hansard("backup")
    assert advice(hansard, "wipe") == []


def test_when_a_memory_loses_most_of_its_text_status_gives_the_command_that_brings_it_back(home, hansard):
    for text in ("A rule worth keeping.\n" * 20, "Oops.\n", "Oops.\nMore.\n"):
        home.write(".minimax/memory/my user.md", text)
        hansard("backup")
    hansard(*advice(hansard, "shrunk")[0])
    assert home.read(".minimax/memory/my user.md") == b"A rule worth keeping.\n" * 20
    hansard("backup")
    assert advice(hansard, "shrunk") == []


def test_ls_shows_the_store_as_it_was_at_a_snapshot_or_a_time(home, hansard):
    for day in (1, 2, 3):
        with freeze_time(f"2026-03-0{day} 12:00"):
            home.write(f".claude/projects/p/s{day}.jsonl", lines(1))
            hansard("backup")
    second = hansard.json("snapshots")[1]
    for at in ("2", second["id"][:8], "2026-03-02T13:00Z", "2 March 2026 23:59+00:00"):
        assert [item["conversation"] for item in hansard.json("ls", "--at", at)] == ["s1", "s2"]
    assert "no snapshot as old as" in hansard("ls", "--at", "2020-01-01", expect=2).err
    assert "no snapshot 9" in hansard("ls", "--at", "9", expect=2).err
    assert "Nothing in snapshot 3 matches" in hansard("ls", "--gone").err


def test_two_homes_share_a_store_on_branches_of_their_own(home, hansard, tmp_path):
    store = ("--store", tmp_path / "shared")
    home.write(MEMORY, "ada's")
    hansard("backup", *store)
    ada = hansard.json("status", *store)["machine"]
    hansard.use(grace := Home(tmp_path / "grace"))
    grace.write(MEMORY, "grace's")
    hansard("backup", *store)
    assert [other["id"] for other in hansard.json("status", *store)["other_machines"]] == [ada]
    assert hansard("memory", "show", "CLAUDE.md", *store).out == "grace's"
    assert hansard("memory", "show", "CLAUDE.md", "--machine", ada[:6], *store).out == "ada's"
