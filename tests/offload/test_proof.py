"""Nothing is removed that the store and a remote have not just given back, as it is at that moment."""

import errno
import os
import re
import shutil
import subprocess
import sys

import pytest

from backup.files import remove_tree
from backup.store import bundles
from fixtures.agents import codex
from tests.backup.status.support import found
from tests.offload.support import LOCALLY, OFFLOAD, WITH_SIDE_FILES, before, files_of, left, offloaded, talk
from tests.offsite import export_key, flip, location_of, parts
from tests.support import damage, posix_only, stored_item
from tests.sync.test_conversations import running

REMOVAL = "hansard.offloading.remove_conversations"


def add_remote(hansard, location, *options, name="nas"):
    hansard("remote", "add", name, location, *options)
    if "--plain" not in options:
        export_key(hansard)


def damage_in(hansard, repository, blob, monkeypatch):
    if (loose := repository / "objects" / blob[:2] / blob[2:]).exists():
        flip(loose)
        return
    with monkeypatch.context() as patch:
        patch.setenv("HANSARD_STORE", str(repository))
        damage(hansard, blob)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("folder", []), ("folder", ["--plain"]), ("repository", []), ("daemon", ["--plain"]), ("rclone", [])],
)
def test_it_reads_the_remote_itself_and_stops_at_damage_there(home, hansard, tmp_path, monkeypatch, kind, options):
    first, second = talk(home, "first"), talk(home, "second")
    with location_of(kind, folder := tmp_path / "remote", monkeypatch) as location:
        add_remote(hansard, location, *options)
        result = hansard(*OFFLOAD, "--conversation", first.id, "--json")
        assert result.json["remote"] == "nas" and not files_of(home, first)
        assert ("same disk" in result.err) == (kind in ("folder", "repository"))
        assert hansard.json("push")["remotes"][0]["snapshots"] == 0

        # Only a reading finds this: the store is whole, and all that was noted of the remote says that it is too.
        if options:
            damage_in(hansard, folder, stored_item(hansard, second.files[0]).chunks[0].blob, monkeypatch)
        elif kind == "repository":
            names = subprocess.check_output(["git", "-C", folder, "rev-list", "--objects", "--all"], text=True)
            damage_in(hansard, folder, re.search(r"(\w{40}) (?:.*/)?0[^/\n]*\.age", names)[1], monkeypatch)
        else:
            flip(parts(folder)[0])
        assert "Nothing was removed" in hansard(*OFFLOAD, expect=1).err
    assert files_of(home, second) and found(hansard) == ["remote-damaged"]


def test_it_needs_a_remote_whose_key_was_exported_and_that_can_be_reached(home, hansard, tmp_path):
    one = talk(home)
    assert "--local-only" in hansard(*OFFLOAD, expect=1).err
    hansard("remote", "add", "nas", tmp_path / "nas")
    assert "hansard key export" in hansard(*OFFLOAD, expect=1).err
    export_key(hansard)
    hansard("backup")
    hansard("push")
    remove_tree(tmp_path / "nas")
    assert "no remote could be read back" in hansard(*OFFLOAD, expect=1).err
    assert files_of(home, one)

    add_remote(hansard, tmp_path / "usb", name="usb")
    result = hansard(*OFFLOAD, "--json")
    assert result.json["remote"] == "usb" and "could not use the remote nas" in result.err and "same disk" in result.err


def test_without_room_to_read_a_remote_it_refuses_before_it_asks_or_pushes(home, hansard, tmp_path, monkeypatch):
    one, usage = talk(home), shutil.disk_usage(tmp_path)
    home.write(".claude/paste-cache/noise", os.urandom(1 << 20))
    work = hansard.context.state_dir / "remotes/work"
    add_remote(hansard, tmp_path / "nas")
    home.write(work / "store/left-by-a-killed-run", "history")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1 << 19))

    for options in ((), ("--dry-run",)):
        errors = " ".join(hansard("offload", "--older-than", "90d", *options, expect=1).err.split())
        assert "reading nas back takes about 1.1 MiB" in errors and "512.0 KiB is free" in errors
    assert files_of(home, one) and not parts(tmp_path / "nas") and not work.exists()

    add_remote(hansard, tmp_path / "usb", "--plain", name="usb")  # which is read where it is
    result = hansard(*OFFLOAD, "--json")
    assert result.json["remote"] == "usb" and "could not use the remote nas: reading nas back" in result.err


def test_a_disk_that_fills_during_the_reading_is_no_damage_in_the_remote(home, hansard, tmp_path, monkeypatch):
    one = talk(home)
    add_remote(hansard, tmp_path / "nas")

    def full(store, *options):  # in git's words for a file that it writes with a checksum
        script = "import sys; sys.stdin.buffer.read(); sys.exit(\"fatal: sha1 file 'x' write error. Out of diskspace\")"
        return subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stderr=subprocess.PIPE)

    before(monkeypatch, "hansard.offloading.read", lambda: monkeypatch.setattr(bundles, "start_indexing", full))
    assert "Out of diskspace" in hansard(*OFFLOAD, expect=1).err
    assert files_of(home, one) and found(hansard) == [] and not (hansard.context.state_dir / "remotes/work").exists()


def test_a_remote_that_lacks_the_last_bytes_does_not_vouch_for_them(home, hansard, tmp_path, monkeypatch):
    behind, whole = talk(home), talk(home)
    add_remote(hansard, tmp_path / "nas")
    hansard("backup")
    hansard("push")
    shutil.copytree(tmp_path / "nas", tmp_path / "earlier")
    home.append(behind.files[0], "{}\n")

    def roll_back():
        remove_tree(tmp_path / "nas")
        (tmp_path / "earlier").rename(tmp_path / "nas")

    before(monkeypatch, "hansard.offloading.read", roll_back)
    report = hansard.json(*OFFLOAD, expect=3)
    assert (left(report), offloaded(report)) == ({behind.id: "not-on-remote"}, {whole.id})


@pytest.mark.parametrize("is_known", [True, False])
def test_damage_in_the_store_blocks_it(home, hansard, monkeypatch, is_known):
    swept, one = talk(home, "swept"), talk(home)
    hansard("import")
    if is_known:
        home.wipe(swept.files[0])
        damage(hansard, stored_item(hansard, swept.files[0]).chunks[0].blob)
        hansard("verify", expect=1)
    else:
        blob = stored_item(hansard, one.files[0]).chunks[0].blob
        before(monkeypatch, "hansard.cli.offload._agree", lambda: damage(hansard, blob))
    assert "Nothing was removed" in hansard(*LOCALLY, expect=1).err
    assert files_of(home, one) and {"damage", "set-aside"} & set(found(hansard))


def test_a_failing_backup_blocks_it(home, hansard):
    one = talk(home)
    home.write(".local/share/opencode/opencode.db", "no database" * 100)
    assert "opencode.db" in hansard(*LOCALLY, expect=1).err
    assert "Nothing was removed" in hansard(*LOCALLY, "--dry-run", expect=1).err
    assert files_of(home, one)


def change_a_byte(path):
    """Its size and its time stay as they were."""
    status = path.stat()
    path.write_bytes(b" " + path.read_bytes()[1:])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("hansard.offloading.read_back", "not-stored"),
        pytest.param(REMOVAL, "changed", marks=posix_only),
        pytest.param("restore.offload.remove._remove_unchanged", "changed", marks=posix_only),
    ],
    ids=["before it is read", "after it is read", "after its transcript has gone"],
)
def test_a_side_file_that_changes_keeps_the_whole_conversation(home, hansard, monkeypatch, step, reason):
    one = talk(home, calls=WITH_SIDE_FILES)
    had = files_of(home, one)
    side = home.path / max(had)
    before(monkeypatch, step, lambda: change_a_byte(side))

    assert left(hansard.json(*LOCALLY, expect=3)) == {one.id: reason}

    assert files_of(home, one) == had | {max(had): b" " + had[max(had)][1:]}
    assert not any(item["gone"] for item in hansard.json("ls"))


@posix_only
def test_what_an_agent_writes_at_the_moment_of_removal_is_kept(home, hansard, monkeypatch):
    one, unlink = talk(home), os.unlink
    had = home.read(one.files[0])

    def racing(path, **options):
        if str(path).endswith(f"{one.id}.jsonl"):
            home.append(one.files[0], "{}\n")
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", racing)
    assert left(hansard.json(*LOCALLY, expect=3)) == {one.id: "changed"}
    assert home.read(one.files[0]) == had + b"{}\n"


def test_a_fork_that_cannot_be_deleted_keeps_its_original(home, hansard, monkeypatch):
    original, unlink = talk(home, agent=codex), os.unlink
    fork = talk(home, "another way", agent=codex, fork_of=original)

    def refusing(path, **options):
        if fork.id in str(path):
            raise OSError(errno.EROFS, "Read-only file system", path)
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", refusing)
    assert left(hansard.json(*LOCALLY, expect=3)) == {fork.id: "error", original.id: "needed-by-fork"}
    assert files_of(home, original) and files_of(home, fork)


def test_a_fork_a_file_or_an_agent_that_turns_up_after_the_plan_counts(home, hansard, monkeypatch):
    forked, grown, opened = talk(home, agent=codex), talk(home), talk(home)
    with running() as process:

        def meanwhile():
            talk(home, "another way", agent=codex, fork_of=forked)
            home.write_json(f".claude/todos/{grown.id}.json", [])
            home.write_json(".claude/sessions/1.json", {"pid": process.pid, "sessionId": opened.id})

        before(monkeypatch, REMOVAL, meanwhile)
        report = hansard.json(*LOCALLY, expect=3)
    assert left(report) == {forked.id: "needed-by-fork", grown.id: "changed", opened.id: "open"}
