"""The verdict rests on the store and the disk as they are, and not on how the last command ended."""

import errno
import json
import os
import random
import shutil
from datetime import timedelta

import pytest
from freezegun import freeze_time

from backup.status import last_run, store_check
from backup.system import remove_file
from tests.backup.status.support import follow, found, notice_of
from tests.support import MEMORY, TRANSCRIPT, damage, git, lines, stored_item


@pytest.fixture(autouse=True)
def backed_up(home, hansard):
    home.write(TRANSCRIPT, lines(3))
    home.write(MEMORY, "first")
    hansard("backup")
    home.append(TRANSCRIPT, lines(3, 1))
    home.write(MEMORY, "second")
    hansard("backup")
    assert found(hansard) == []


def packs(hansard):
    return sorted(hansard.context.store_path.glob("objects/pack/*"))


def test_damage_shows_without_a_verify_and_cannot_be_dismissed(hansard):
    sound = {file: file.read_bytes() for file in packs(hansard)}
    damage(hansard, stored_item(hansard, TRANSCRIPT).chunks[0].blob)
    assert "s1.jsonl" in hansard("status", "--check", expect=1).out
    assert "the store is damaged" in hansard("snapshots").err
    assert "cannot be dismissed" in hansard("dismiss", "damage", expect=1).err
    for file, data in sound.items():
        file.chmod(0o600)
        file.write_bytes(data)
    assert hansard("snapshots").err == ""
    assert found(hansard) == []


def test_damage_that_only_an_earlier_snapshot_has_can_be_dismissed(hansard):
    damage(hansard, git(hansard, "hash-object", "--stdin", input=b"first").decode().strip())
    assert found(hansard) == ["pack-damaged"]
    hansard("dismiss", "pack-damaged")
    assert found(hansard) == []


def test_whatever_happens_to_a_pack_safe_means_that_a_restore_is_whole(home, hansard, tmp_path):
    chance, wanted, alarms = random.Random(13), sorted(home.files(".claude").values()), 0
    for number, file in enumerate(packs(hansard) * 2):
        sound = file.read_bytes()
        remove_file(file)
        if number >= len(packs(hansard)) + 1:
            spoilt = bytearray(sound)
            spoilt[chance.randrange(len(sound))] ^= 1 << chance.randrange(8)
            file.write_bytes(spoilt)
        # The checksum at the end of an index is never read, so some damage costs nothing.
        if hansard("status", "--check", expect=None).code == 0:
            hansard("restore", "--target", target := tmp_path / f"restored {number}")
            assert sorted(one.read_bytes() for one in target.rglob("*") if one.is_file()) == wanted
        else:
            alarms += 1
        file.write_bytes(sound)
        hansard("status", "--check")
    assert alarms >= len(packs(hansard))


def test_a_lost_pack_is_missed_although_the_newest_snapshot_does_not_need_it(home, hansard):
    before = packs(hansard)
    home.write(MEMORY, "third")
    hansard("backup")
    of_third = [file for file in packs(hansard) if file not in before]
    for text in ("fourth", "fifth"):
        home.write(MEMORY, text)
        hansard("backup")
    assert found(hansard) == []
    home.wipe(*of_third)
    assert found(hansard) == ["pack-damaged"]


def test_a_pack_is_read_once_and_then_only_if_it_changes(home, hansard, monkeypatch):
    read, real = [], store_check.is_intact
    monkeypatch.setattr(store_check, "is_intact", lambda store, name: read.append(name) or real(store, name))
    before = packs(hansard)
    home.append(TRANSCRIPT, lines(1))
    hansard("backup")
    assert found(hansard) == []
    assert [hansard.context.store_path / name for name in read] == [one for one in packs(hansard) if one not in before]


def test_a_store_that_was_replaced_by_an_older_copy_is_noticed(home, hansard, tmp_path):
    store = hansard.context.store_path
    shutil.copytree(store, tmp_path / "older")
    home.write(MEMORY, "third")
    hansard("backup")
    store.rename(tmp_path / "newer")
    (tmp_path / "older").rename(store)
    assert "snapshots after number 2" in notice_of(hansard, "snapshots-missing")["message"]
    home.write(MEMORY, "fourth")
    hansard("backup")
    assert found(hansard) == ["history-restarted"]
    home.wipe(store)
    (tmp_path / "newer").rename(store)
    assert "went into another store" in notice_of(hansard, "snapshots-missing")["message"]
    follow(hansard, "snapshots-missing")
    assert found(hansard) == []


def test_a_missing_store_is_no_first_run_and_the_pull_comes_first(home, hansard, tmp_path):
    hansard("remote", "add", "disk", tmp_path / "disk", "--plain")
    hansard("push")
    home.wipe(hansard.context.store_path)
    assert found(hansard) == ["store-missing"]
    follow(hansard, "store-missing")
    assert found(hansard) == []


def test_a_new_history_keeps_the_alarm_until_the_old_one_is_pulled(home, hansard, tmp_path):
    hansard("remote", "add", "disk", tmp_path / "disk", "--plain")
    hansard("push")
    home.wipe(hansard.context.store_path)
    assert "hansard pull" in hansard("backup").err
    assert found(hansard) == ["history-restarted"]
    follow(hansard, "history-restarted")
    assert "history-restarted" not in found(hansard)


def test_a_failure_shows_although_the_disk_had_no_room_to_record_it(home, hansard, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    home.append(TRANSCRIPT, lines(1))
    with monkeypatch.context() as patch:
        patch.setattr(last_run, "save_state", full)
        patch.setattr("backup.store.writer.move_branch", full)
        for _ in range(2):
            hansard("backup", expect=1)
    assert found(hansard) == ["failed"]
    assert hansard.json("status")["last_backup"]
    hansard("backup", "--only", "memory")
    assert found(hansard) == ["failed"]
    hansard("backup")
    assert found(hansard) == []


def test_a_disk_without_room_for_the_next_backup_is_an_alarm(hansard, monkeypatch):
    usage = shutil.disk_usage(hansard.home.path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=0))
    assert found(hansard) == ["disk-full"]


def test_a_last_backup_in_the_future_proves_nothing(hansard):
    with freeze_time(timedelta(days=400)):
        hansard("backup")
    assert found(hansard) == ["clock-ahead"]
    assert "from now" in hansard("snapshots").err
    follow(hansard, "clock-ahead")
    assert found(hansard) == []


@pytest.mark.parametrize("sources", ["[]", '["codex"]'])
def test_with_every_agent_off_nothing_is_safe(hansard, sources):
    hansard.configure(f"sources = {sources}")
    hansard("backup")
    assert found(hansard) == ["no-agents", "disabled"]
    follow(hansard, "disabled")
    assert found(hansard) == []


def test_a_backup_of_only_instructions_says_that_no_agent_is_in_it(home, hansard):
    home.project("work/app", files={"AGENTS.md": "Keep money in cents."})
    hansard.configure('sources = []\nprojects = ["~/work/app"]')
    assert "No agent was backed up" in hansard("backup").out


def test_a_backup_that_found_no_agent_is_not_called_safe(hansard, tmp_path):
    hansard.use(type(hansard.home)(tmp_path / "grace"))
    hansard("backup")
    assert found(hansard) == ["no-agents"]


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_folder_on_the_same_disk_is_not_off_site(hansard, tmp_path, scheme):
    if scheme:
        hansard.home.git(".", "init", "--bare", str(tmp_path / "disk"))
    hansard("remote", "add", "disk", (tmp_path / "disk").as_uri() if scheme else tmp_path / "disk", "--plain")
    hansard("push")
    assert "on the same disk as the store" in hansard("status").out
    assert hansard.json("status")["off_site"] is False


def test_the_notes_of_the_first_release_still_tell_of_a_missing_store(home, hansard):
    notes = hansard.context.state_dir / "last-backup.json"
    released = ("attempted", "finished", "succeeded", "sources", "error", "problems")
    notes.write_text(json.dumps({name: json.loads(notes.read_text())[name] for name in released}))
    assert found(hansard) == []
    home.wipe(hansard.context.store_path)
    assert found(hansard) == ["store-missing"]
    hansard("backup")
    assert found(hansard) == ["history-restarted"]
