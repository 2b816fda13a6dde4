"""What a backup stores of files as agents append to, rewrite and delete them."""

import base64
import os
import random
import sys

import pytest

from backup.capture import BackupOptions, back_up, draft
from fixtures.agents import build_all
from fixtures.home import CANARY
from tests.support import MEMORY, TRANSCRIPT, git, lines, stored_files, stored_item, stored_items


def test_everything_allowed_is_stored_and_no_credential(home, hansard):
    built = build_all(home)
    before = home.files()
    hansard("memory", "backup")
    stored = stored_files(hansard)
    assert {path: stored.get(path) for one in built.values() for path in one.files} == {
        path: before[path] for one in built.values() for path in one.files
    }
    assert CANARY.encode() not in hansard.everything_stored()
    assert {path: data for path, data in home.files().items() if "hansard" not in path} == before
    git(hansard, "fsck", "--strict")


def test_an_idle_run_stores_nothing(home, hansard):
    build_all(home)
    hansard("backup")
    before = home.files(hansard.context.store_path / "objects")
    os.utime(home.path / MEMORY, (1, 1))
    assert hansard.json("backup")["snapshot"] is None
    home.wipe(hansard.context.cache_dir)
    assert hansard.json("backup", "--full")["snapshot"] is None
    assert home.files(hansard.context.store_path / "objects") == before


@pytest.mark.parametrize(
    "data", [b"", b'{"type":"user"}\r\n{"torn', b"\xef\xbb\xbf\0\0\xff\xfe", b"[" * 100_000], ids=lambda data: len(data)
)
def test_bytes_are_exact_whether_or_not_they_parse(home, hansard, data):
    home.write(TRANSCRIPT, data)
    hansard("backup")
    assert stored_files(hansard) == {TRANSCRIPT: data}


def test_an_append_stores_only_what_was_added(home, hansard):
    home.write(TRANSCRIPT, lines(1000))
    hansard("backup")
    home.append(TRANSCRIPT, b'{"more":1}\n')
    assert hansard.json("backup")["added_bytes"] == 11
    assert stored_item(hansard, TRANSCRIPT).item.generation == 1


def test_a_rewrite_that_keeps_size_and_mtime_is_noticed_and_the_old_bytes_stay(home, hansard):
    path = home.write(TRANSCRIPT, lines(10, seed=1))
    was = path.stat()
    hansard("backup")
    home.write(TRANSCRIPT, lines(10, seed=2))
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    hansard("backup", *["--full"] * (os.name == "nt"))  # there Python has no time of the last change of status
    stored = stored_item(hansard, TRANSCRIPT)
    with hansard.store() as store:
        assert [store.read(stored, number) for number in (1, 2)] == [lines(10, seed=1), lines(10, seed=2)]


@pytest.mark.parametrize("seed", range(4))
def test_every_state_of_a_file_can_be_read_back(home, hansard, seed):
    rng, data, states = random.Random(seed), b"", []
    for step in range(10):
        at, new = rng.randrange(len(data) + 1), lines(rng.randrange(1, 30), seed=step)
        data = rng.choice([data + new, data + new, data[:at], data[:at] + new + data[at:], new + data, new])
        home.write(TRANSCRIPT, data)
        hansard("backup")
        states.append(data)
        assert stored_files(hansard)[TRANSCRIPT] == data
    stored = stored_item(hansard, TRANSCRIPT)
    with hansard.store() as store:
        generations = [store.read(stored, one.number) for one in stored.item.generations]
    assert all(any(generation.startswith(state) for generation in generations) for state in states)


def test_an_image_is_stored_once_across_lines_and_forks(home, hansard):
    image = base64.b64encode(random.Random(1).randbytes(300_000))
    for fork in range(4):
        home.write(f".claude/projects/p/{fork}.jsonl", (lines(fork + 1, seed=fork) + b'{"data":"%s"}\n' % image) * 3)
        hansard("backup")
    assert sum(map(len, home.files(hansard.context.store_path / "objects").values())) < 350_000


def test_a_moved_transcript_shares_all_but_its_first_line(home, hansard):
    old = ".pi/agent/sessions/--a--/2026-01-01T00-00-00-000Z_s1.jsonl"
    home.write(old, b'{"cwd":"/a"}\n')
    for step in range(3):
        home.append(old, lines(50, seed=step))
        hansard("backup")
    home.write(old.replace("--a--", "--moved--"), home.read(old).replace(b'"/a"', b'"/moved"'))
    home.wipe(old)
    assert hansard.json("backup")["added_bytes"] == len(b'{"cwd":"/moved"}\n')


def test_a_document_rewritten_whole_costs_about_what_it_gained(home, hansard):
    path = ".gemini/tmp/app/logs.json"
    home.write(path, b'{"updated":1,"log":[' + lines(2000) + b"]}")
    hansard("backup")
    home.write(path, b'{"updated":2,"log":[' + lines(2010) + b"]}")
    assert hansard.json("backup")["added_bytes"] < 8000
    assert stored_item(hansard, path).item.earlier == ()
    home.write(path, b"[]")
    hansard("backup")
    assert [generation.number for generation in stored_item(hansard, path).item.earlier] == [2]


def test_a_deleted_file_stays_marked_gone_until_it_returns(home, hansard):
    home.write(TRANSCRIPT, lines(3))
    hansard("backup")
    home.wipe(TRANSCRIPT)
    assert hansard.json("backup")["sources"]["claude-code"]["gone"] == 1
    gone = stored_item(hansard, TRANSCRIPT).item.gone
    assert (gone.last_snapshot, gone.wipe, stored_files(hansard)) == (1, False, {TRANSCRIPT: lines(3)})
    assert hansard.json("backup")["snapshot"] is None
    home.write(TRANSCRIPT, lines(3))
    assert hansard.json("backup")["added_bytes"] == 0
    assert stored_item(hansard, TRANSCRIPT).item.gone is None


def test_a_file_that_becomes_a_folder_is_kept_beside_it(home, hansard):
    path = ".claude/projects/p/s/tool-results/out"
    home.write(path, "file")
    hansard("backup")
    home.wipe(path)
    home.write(f"{path}/inner", "inner")
    hansard("backup")
    assert stored_files(hansard) == {path: b"file", f"{path}/inner": b"inner"}
    assert stored_item(hansard, path).item.gone


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_names_are_kept_apart_and_never_reach_the_terminal_raw(home, hansard):
    names = ["A.md", "a.md", "line\nbreak.md", '"q".md', "\udcff.md", "x" * 252 + ".md", "\x1b[31m.md", "git~1/a.md"]
    for number, name in enumerate(names):
        home.write(f".minimax/memory/{name}", str(number))
    hansard("backup")
    assert stored_files(hansard) == home.files(".minimax")
    assert hansard.json("backup")["snapshot"] is None
    assert "\x1b" not in hansard("ls").out + hansard("memory", "list").out
    git(hansard, "fsck", "--strict")


def test_a_long_first_backup_commits_as_it_goes(home, hansard, monkeypatch):
    monkeypatch.setattr(draft, "CHECKPOINT_BYTES", 15_000)
    for number in range(5):
        home.write(f".claude/projects/p/{number}.jsonl", lines(100, seed=number))
    hansard("backup")
    assert [(one["new"], one["partial"]) for one in hansard.json("snapshots")] == [(1, False), (2, True), (2, True)]
    assert len(stored_items(hansard)) == 5


def test_progress_moves_within_one_large_file(home, hansard):
    home.write(TRANSCRIPT, bytes(9 << 20))
    told = []
    back_up(hansard.context, BackupOptions(), lambda done, total: told.append((done >> 20, total >> 20)))
    assert told == [(0, 9), (4, 9), (8, 9), (9, 9)]


def test_many_snapshots_are_merged_into_few_packs(home, hansard, monkeypatch):
    monkeypatch.setattr("backup.store.upkeep.MAX_PACKS", 4)
    for step in range(12):
        home.append(TRANSCRIPT, lines(2, seed=step))
        hansard("backup")
    assert len(list(hansard.context.store_path.glob("objects/pack/*.pack"))) <= 5
    assert hansard.json("verify")["snapshots"] == 12


def test_a_dry_run_names_the_changes_and_leaves_no_trace(home, hansard):
    home.write(TRANSCRIPT, lines(3))
    before = home.files()
    assert "s1.jsonl" in hansard("backup", "--dry-run").out
    assert home.files() == before
    hansard("backup")
    home.append(TRANSCRIPT, lines(1))
    before = home.files()
    assert [change["what"] for change in hansard.json("backup", "--dry-run")["changes"]] == ["changed"]
    assert home.files() == before
