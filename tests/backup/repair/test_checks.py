"""Scheduled runs read a slice each, repair what they find, and bring a missing store back."""

from datetime import UTC, datetime

import pytest

from backup.remotes.settings import list_remotes
from backup.repair import checks, rounds
from backup.store.slices import Bookmark, read_slice
from tests.offsite import bare_repository, flip, location_of, parts, save, tips, transcript
from tests.support import MEMORY, damage, git, lines, stored_files, stored_item


def run(hansard, expect=0):
    return hansard("schedule", "run", expect=expect)


def test_the_smallest_slices_together_read_every_object_once_or_more(home, hansard, monkeypatch):
    for step in range(3):
        home.write(MEMORY, f"version {step}")
        save(hansard, "one", f"words {step}", push=False)
    listing = git(hansard, "rev-list", "--objects", "--no-object-names", "--all").decode().split()
    with hansard.store() as store:
        seen, real = set(), store.objects._read_batch
        monkeypatch.setattr(store.objects, "_read_batch", lambda names: seen.update(names) or real(names))
        mark, slices = Bookmark(), 0
        while mark:
            mark, found = read_slice(store, mark, 0)
            slices += 1
            assert not found and slices < 99
    assert set(listing) <= seen
    assert slices > 9


def test_decay_in_an_old_snapshot_is_found_by_later_slices_and_repaired(home, hansard, tmp_path, monkeypatch):
    hansard("remote", "add", "away", tmp_path / "remote")
    home.write(MEMORY, "The first version of it.")
    save(hansard, "one", "first")
    old = stored_item(hansard, MEMORY).text
    home.write(MEMORY, "The second version of it.")
    save(hansard, "one", "second")
    damage(hansard, old)
    monkeypatch.setattr("backup.repair.automatic._is_worth_trying", is_due_only_after_a_slice)
    monkeypatch.setattr(checks, "MAX_SECONDS", 0)
    runs = 0
    while not rounds.load(hansard.context, None).checked:
        run(hansard, expect=None)
        runs += 1
        assert runs < 30
    assert runs > 1
    assert git(hansard, "cat-file", "blob", old) == b"The first version of it."
    hansard("status", "--check")


def is_due_only_after_a_slice(context):
    """Real decay changes no file's times, so nothing but a slice would notice it."""
    from backup.status.evidence import recorded

    return bool(recorded(context, "store-damage"))


@pytest.mark.parametrize(
    ("kind", "plain"), [("folder", ()), ("repository", ()), ("s3", ()), ("folder", ("--plain",))], ids=str
)
def test_a_scheduled_run_finds_decay_in_a_remote_and_repairs_it(home, hansard, tmp_path, monkeypatch, kind, plain):
    with location_of(kind, folder := tmp_path / "remote", monkeypatch) as location:
        hansard("remote", "add", "away", location, *plain)
        home.write(transcript("one"), lines(300))
        save(hansard, "one", "first")
        save(hansard, "one", "second")
        flip(max((file for file in folder.rglob("*") if file.is_file()), key=lambda file: file.stat().st_size))
        run(hansard)
        hansard("status", "--check")
        assert hansard.json("verify", "--remote", "away")["snapshots"] == 2


@pytest.mark.parametrize(("plain", "code"), [((), 0), (("--plain",), 1)], ids=["encrypted", "plain"])
def test_decay_at_a_git_url_is_repaired_or_stays_on_record(home, hansard, tmp_path, plain, code):
    hansard("remote", "add", "away", bare_repository(folder := tmp_path / "remote.git").as_uri(), *plain)
    home.write(transcript("one"), lines(300))
    save(hansard, "one", "first")
    flip(max(folder.glob("objects/*/*"), key=lambda file: file.stat().st_size))
    run(hansard, expect=None)
    hansard("push", expect=None)
    hansard("status", "--check", expect=code)
    hansard("verify", "--remote", "away", expect=code)


def test_a_remote_is_read_at_the_pace_of_a_round(home, hansard, tmp_path, monkeypatch):
    monkeypatch.setattr("backup.remotes.layout.PART_SIZE", 4000)
    monkeypatch.setattr(checks, "MIN_BYTES", 1)
    hansard("remote", "add", "away", remote := tmp_path / "remote")
    home.write(transcript("one"), lines(600))
    save(hansard, "one", "first")
    hansard("verify", "--remote", "away")
    first, names = rounds.load(hansard.context, "away").checked, [part.name for part in parts(remote)]

    class Later(datetime):
        days = 0

        @classmethod
        def now(cls, zone=UTC):
            return datetime.now(zone) + checks.PACE / 14 * cls.days

    for module in (checks, rounds):
        monkeypatch.setattr(module, "datetime", Later)
    (away,) = list_remotes(hansard.context)
    reached = []
    while (now := rounds.load(hansard.context, "away")).checked == first:
        reached.append(now.last_part.rpartition("/")[2])
        Later.days += 1
        checks.check_remote_slice(hansard.context, away)
    assert 10 <= Later.days <= 15
    assert set(names[:-1]) <= set(reached)


def test_status_says_when_everything_was_last_read(hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    save(hansard, "one", "words")
    assert hansard.json("status")["checked"] == {"store": None, "remotes": {"away": None}}
    run(hansard)
    checked = hansard.json("status")["checked"]
    assert checked["store"] and checked["remotes"]["away"]
    assert "Checked" in hansard("status").out


@pytest.mark.parametrize("harm", ["damaged", "missing", "shortened"])
def test_what_verify_finds_in_a_remote_stays_until_a_push_puts_it_right(hansard, tmp_path, harm):
    hansard("remote", "add", "away", remote := tmp_path / "remote")
    for words in ("first", "second"):
        save(hansard, "one", words)
    if harm == "missing":
        remote.rename(tmp_path / "unplugged")
    else:
        flip(parts(remote)[0]) if harm == "damaged" else parts(remote)[1].unlink()
    assert hansard("verify", "--remote", "away", expect=None).code
    hansard("backup", expect=None)
    assert "away" in hansard("status", "--check", expect=1).out
    if harm == "missing":
        (tmp_path / "unplugged").rename(remote)
    hansard("push")
    hansard("status", "--check")


def test_a_scheduled_run_pulls_a_missing_store_back(home, hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    save(hansard, "one", "words")
    (machine,) = tips(hansard)
    home.wipe(hansard.context.store_path, transcript("one"))
    run(hansard)
    assert (list(tips(hansard)), transcript("one") in stored_files(hansard)) == ([machine], True)
    assert hansard.json("verify", "--remote", "away")["snapshots"] == 2


@pytest.mark.parametrize("has_remote", [False, True])
def test_or_else_it_starts_anew_and_keeps_the_alarm(home, hansard, tmp_path, has_remote):
    if has_remote:
        hansard("remote", "add", "away", tmp_path / "remote")
    save(hansard, "one", "words", push=has_remote)
    save(hansard, "two", "more words", push=has_remote)
    home.wipe(hansard.context.store_path, tmp_path / "remote", transcript("two"))
    for _ in range(2):
        run(hansard, expect=None)
    assert transcript("one") in stored_files(hansard)
    assert "history-restarted" in hansard("status", "--json", expect=None).out
    hansard("status", "--check", expect=1)
