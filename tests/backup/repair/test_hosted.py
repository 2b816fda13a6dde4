"""Remotes at a git URL are checked in slices, and damage that no push repairs has a way out that works."""

import re
import subprocess
from datetime import timedelta
from pathlib import Path
from unittest import mock

import pytest

from backup.files import remove_tree
from backup.remotes.settings import list_remotes
from backup.repair import checks, rounds
from backup.store.network import GitServer
from backup.system import remove_file
from tests.offsite import bare_repository, export_key, flip, location_of, other_home, parts, save, tips, transcript
from tests.support import damage, lines, stored_item, words_of

BOTH = pytest.mark.parametrize("plain", [(), ("--plain",)], ids=["encrypted", "plain"])


@pytest.fixture(autouse=True)
def every_store_is_large(monkeypatch):
    monkeypatch.setattr(checks, "SMALL_ENOUGH_TO_FETCH", 0)
    monkeypatch.setattr(checks, "_RETRY", timedelta(0))


def git_in(folder, *arguments):
    return subprocess.run(["git", f"--git-dir={folder}", *arguments], capture_output=True, text=True, check=True).stdout


def pushed_to(hansard, folder, location, plain, *, offers_filter=True):
    git_in(folder, "config", "uploadpack.allowFilter", str(offers_filter))
    hansard("remote", "add", "away", location, *plain)
    hansard.home.write(transcript("one"), lines(300))
    save(hansard, "one", "first")


def largest_object(folder):
    return max(folder.glob("objects/*/*"), key=lambda file: file.stat().st_size)


def one_slice(hansard):
    with mock.patch.object(checks, "MAX_SECONDS", 3600):  # so that a slow machine reads as far
        return checks.check_remote_slice(hansard.context, list_remotes(hansard.context)[0])


def advice(hansard):
    hansard("status", "--check", expect=1)
    return " ".join(hansard("status", expect=None).out.split())


@BOTH
def test_slices_together_fetch_every_file_once(hansard, tmp_path, monkeypatch, plain):
    pushed_to(hansard, folder := bare_repository(tmp_path / "remote.git"), folder.as_uri(), plain)
    save(hansard, "one", "second")
    asked, real = [], GitServer.fetch_blobs
    monkeypatch.setattr(GitServer, "fetch_blobs", lambda *call: asked.append(call[2]) or real(*call))
    monkeypatch.setattr(checks, "MIN_BYTES", 1)
    monkeypatch.setattr(checks, "_share_due", lambda round: 0.2)
    for _ in range(8):
        if not rounds.load(hansard.context, "away").checked:
            assert one_slice(hansard) == []
    held = re.findall(r"(\w+) blob", git_in(folder, "cat-file", "--batch-all-objects", "--batch-check"))
    assert sorted(blob for batch in asked for blob in batch) == sorted(held)
    assert len(asked) > 1
    status = hansard.json("status")
    assert status["checked"]["remotes"]["away"] and status["unchecked_remotes"] == []


@pytest.mark.parametrize(("plain", "harm"), [((), flip), (("--plain",), remove_file)], ids=["rot", "lost"])
def test_a_slice_finds_damage_and_a_push_repairs_it(hansard, tmp_path, monkeypatch, plain, harm):
    with location_of("daemon", folder := tmp_path / "remote.git", monkeypatch) as location:
        pushed_to(hansard, folder, location, plain)
        harm(largest_object(folder))
        assert len(one_slice(hansard)) == 1
        assert "away is damaged" in advice(hansard)
        hansard("push")
        hansard("status", "--check")
        assert hansard.json("verify", "--remote", "away")["snapshots"] == 1
        assert "incoming" not in git_in(folder, "for-each-ref")


def test_a_corrupt_plain_remote_is_replaced_as_status_says(hansard, tmp_path):
    pushed_to(hansard, folder := bare_repository(tmp_path / "remote.git"), folder.as_uri(), ("--plain",))
    flip(largest_object(folder))
    assert one_slice(hansard)
    hansard("push", expect=3)
    new = bare_repository(tmp_path / "new.git").as_uri()
    for command in re.findall(r"`hansard (remote [^`]+)`", advice(hansard)):
        hansard(*command.replace("NEW-LOCATION", new).split())
    hansard("push")
    hansard("status", "--check")
    assert hansard.json("verify", "--remote", "away")["snapshots"] == 1


def test_files_that_were_forgotten_during_a_round_are_no_damage(hansard, tmp_path, monkeypatch):
    pushed_to(hansard, folder := bare_repository(tmp_path / "remote.git"), folder.as_uri(), ("--plain",))
    with monkeypatch.context() as patch:
        patch.setattr(checks, "MIN_BYTES", 1)
        patch.setattr(checks, "_share_due", lambda round: 0)
        one_slice(hansard)
    assert not rounds.load(hansard.context, "away").checked
    hansard("forget", "--source", "claude-code", "--yes")
    hansard("push")
    git_in(folder, "prune", "--expire=now")
    monkeypatch.setattr(checks, "MAX_SECONDS", 60)
    assert one_slice(hansard) == []
    assert rounds.load(hansard.context, "away").checked


def test_status_says_what_a_host_without_partial_clones_leaves_unchecked(hansard, tmp_path):
    pushed_to(hansard, folder := bare_repository(tmp_path / "remote.git"), folder.as_uri(), (), offers_filter=False)
    one_slice(hansard)
    status = hansard.json("status")
    assert (status["checked"]["remotes"], status["unchecked_remotes"]) == ({"away": None}, ["away"])
    assert "only the commit ids of away" in " ".join(hansard("status").out.split())
    git_in(folder, "config", "uploadpack.allowFilter", "true")
    one_slice(hansard)
    assert hansard.json("status")["unchecked_remotes"] == []


@pytest.mark.parametrize("kind", ["folder", "repository", "s3"])
def test_an_abandoned_epoch_is_given_up_as_status_says(hansard, tmp_path, monkeypatch, kind):
    with location_of(kind, folder := tmp_path / "remote", monkeypatch) as location:
        hansard("remote", "add", "away", location)
        save(hansard, "one", "first")
        hansard.home.write(transcript("large"), lines(900))
        save(hansard, "large", "second")
        key = export_key(hansard)
        flip(largest_object(folder) if kind == "repository" else parts(folder)[-1])
        other_home(hansard, "bob")
        hansard("remote", "add", "away", location, "--key", key)
        hansard.home.write(transcript("two"), lines(2))
        hansard("backup")
        hansard("verify", "--remote", "away", expect=1)
        hansard("push", expect=None)
        text = advice(hansard)
        assert "`hansard pull away`" in text
        hansard("pull", "away", expect=None)
        if kind == "folder":
            remove_tree(Path(re.search(r"deleting the folder (\S+)\. Then", text)[1]))
        else:
            command = words_of(re.search(r"`((?:git|rclone) [^`]+)`", text)[1])
            subprocess.run(command, cwd=bare_repository(tmp_path / "any"), check=True, capture_output=True)
        hansard("push")
        hansard("status", "--check")
        assert hansard.json("verify", "--remote", "away")["snapshots"] == (1 if kind == "repository" else 2)


def test_so_is_the_epoch_that_this_machine_left_with_its_old_id(home, hansard, tmp_path):
    hansard("remote", "add", "away", folder := tmp_path / "remote")
    save(hansard, "one", "first")
    home.write(transcript("lost"), lines(300))
    save(hansard, "one", "second")
    (old,) = tips(hansard)
    damage(hansard, stored_item(hansard, transcript("lost")).chunks[0].blob)
    flip(parts(folder)[-1])
    home.wipe(transcript("lost"))
    for command in (
        ("verify", "--repair"),
        ("backup",),
        ("dismiss", "set-aside"),
        ("verify", "--remote", "away"),
        ("push",),
    ):
        hansard(*command, expect=None)
    assert old not in tips(hansard)
    epoch = re.search(r"deleting the folder (\S+)\. Then", advice(hansard))[1]
    assert old in epoch
    hansard("pull", "away", expect=None)
    remove_tree(Path(epoch))
    hansard("push")
    hansard("status", "--check")
    hansard("verify", "--remote", "away")
