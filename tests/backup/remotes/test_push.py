import os
import subprocess

import pytest

from backup.files import remove_tree
from backup.remotes import layout, plain
from backup.remotes.carriers.folder import FolderCarrier
from backup.remotes.carriers.git import GitCarrier
from backup.store.network import GitServer
from tests.offsite import bare_repository, export_key, flip, other_home, parts, save, tips, transcript
from tests.support import lines, posix_only


@pytest.fixture
def remote(hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    return tmp_path / "remote"


def epochs(remote):
    return sorted(folder.name[:6] for folder in remote.glob("sealed/*/*"))


def test_a_push_sends_about_what_changed_and_an_idle_one_nothing(home, hansard, remote):
    home.write(transcript("one"), lines(3000))
    assert save(hansard, "one", "first")["sent_bytes"] > 150_000
    assert save(hansard, "one", "second")["sent_bytes"] < 3_000
    before = parts(remote)
    assert hansard("push").out == "away: up to date\n"
    assert parts(remote) == before


def test_a_dry_run_sends_nothing(hansard, remote):
    save(hansard, "one", "words", push=False)
    assert "would send 1 snapshot" in hansard("push", "--dry-run").out
    assert (parts(remote), hansard.json("remote", "list")[0]["last_attempt"]) == ([], None)


@pytest.mark.parametrize("pushed_before", [False, True])
def test_an_interrupted_push_resumes_and_meanwhile_does_not_count(home, hansard, remote, monkeypatch, pushed_before):
    monkeypatch.setattr(layout, "PART_SIZE", 10_000)
    if pushed_before:
        save(hansard, "zero", "words")
    home.write(transcript("one"), lines(2000))
    hansard("backup")

    def fail_midway(self, folder, files, put=FolderCarrier.put):
        put(self, folder, files[:5])
        raise OSError(5, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(FolderCarrier, "put", fail_midway)
        assert "input/output error" in hansard("push", expect=1).err
    arrived = {file: file.stat().st_mtime_ns for file in parts(remote)}
    assert hansard.json("verify", "--remote", "away", expect=3)["snapshots"] == pushed_before

    sent = save(hansard, "one", "meanwhile")["sent_bytes"]

    assert arrived.items() <= {file: file.stat().st_mtime_ns for file in parts(remote)}.items()
    assert sent == sum(file.stat().st_size for file in parts(remote) if file not in arrived)
    assert max(file.stat().st_size for file in parts(remote)) < 11_000
    hansard("verify", "--remote", "away")


def test_an_unplugged_disk_fails_only_its_own_push_and_is_not_written_over(hansard, remote, tmp_path):
    hansard("remote", "add", "other", tmp_path / "other")
    save(hansard, "one", "first")
    remote.rename(tmp_path / "unplugged")
    remote.mkdir()
    save(hansard, "one", "second", push=False)

    result = hansard("push", expect=3)

    assert "other: sent 1 snapshot" in result.out and "If its disk is unplugged, connect it." in result.err
    assert list(remote.iterdir()) == []
    assert [(one["behind"], bool(one["last_error"])) for one in hansard.json("remote", "list")] == [(1, 1), (0, 0)]
    remote.rmdir()
    (tmp_path / "unplugged").rename(remote)
    assert "away: sent 1 snapshot" in hansard("push").out
    assert hansard.json("remote", "list")[0]["last_error"] is None


def test_a_push_notices_a_gap_and_starts_a_new_epoch(hansard, remote):
    for step in range(3):
        save(hansard, "one", f"step {step}")
    parts(remote)[1].unlink()
    assert hansard.json("push")["remotes"][0]["snapshots"] == 3
    assert epochs(remote) == ["000002"]
    hansard("verify", "--remote", "away")


def test_a_long_chain_gives_way_to_a_new_epoch(hansard, remote, monkeypatch):
    monkeypatch.setattr(layout, "_LONG", 3)
    for step in range(5):
        save(hansard, "one", f"step {step}")
    assert (epochs(remote), len(parts(remote))) == (["000002"], 2)
    assert hansard.json("verify", "--remote", "away")["snapshots"] == 5


def test_the_old_epoch_stays_until_the_new_one_has_been_read_back(hansard, remote, monkeypatch):
    monkeypatch.setattr(layout, "_LONG", 2)
    save(hansard, "one", "first")
    save(hansard, "one", "second")

    def spoil(self, folder, files, put=FolderCarrier.put):
        put(self, folder, files)
        if files[-1].name[0] == "0":
            flip(remote / folder / files[-1].name)

    with monkeypatch.context() as patch:
        patch.setattr(FolderCarrier, "put", spoil)
        assert "could not be read back" in hansard("push", expect=1).err
    assert epochs(remote) == ["000001", "000002"]
    assert hansard.json("verify", "--remote", "away", expect=1)["snapshots"] == 2
    hansard("push")
    assert epochs(remote) == ["000003"]


def test_a_new_remote_gets_the_other_machines_snapshots_too(hansard, remote, tmp_path):
    save(hansard, "one", "words")
    key = export_key(hansard)
    other_home(hansard, "grace")
    hansard("restore", "--from", remote, "--key", key, "--yes")
    hansard("remote", "add", "new", tmp_path / "new")
    assert save(hansard, "two", "words")["snapshots"] == 2


def test_a_store_that_was_lost_does_not_replace_what_the_remote_has(hansard, remote):
    save(hansard, "one", "words")
    old = tips(hansard)
    hansard.home.wipe(hansard.context.store_path, ".claude")
    assert save(hansard, "two", "other words")["new_id"]
    hansard("pull")
    assert old.items() < tips(hansard).items()


def test_two_machines_may_add_to_one_git_folder_at_once(tmp_path):
    address = str(bare_repository(tmp_path / "remote.git"))
    carriers = [GitCarrier(address, tmp_path / name, reading=False) for name in "ab"]
    for name, carrier in zip("ab", carriers, strict=True):
        (tmp_path / f"{name}.age").write_text(name)
        carrier.put("sealed/x", [tmp_path / f"{name}.age"])
    assert carriers[0].files() == {"sealed/x/a.age": 1, "sealed/x/b.age": 1}


def test_a_large_plain_history_goes_in_several_pushes_and_clones_as_usual(home, hansard, tmp_path, monkeypatch):
    hansard("remote", "add", "away", tmp_path / "remote", "--plain")
    for step in range(3):
        home.append(transcript("one"), lines(200, seed=step))
        hansard("backup")
    pushes = []
    monkeypatch.setattr(plain, "MAX_PUSH", 15_000)
    monkeypatch.setattr(
        GitServer, "push", lambda *given, push=GitServer.push, **named: pushes.append(push(*given, **named))
    )
    hansard("push")
    assert len(pushes) == 3
    subprocess.run(["git", "clone", "--quiet", tmp_path / "remote", tmp_path / "clone"], check=True)
    assert len(list((tmp_path / "clone").rglob("*.zst"))) == 3


def test_the_users_git_settings_do_not_stop_a_push(home, hansard, tmp_path):
    hook = home.write("hooks/pre-push", "#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    settings = f"[core]\nhooksPath = {hook.parent.as_posix()}\n[push]\ngpgSign = true\n"
    hansard("remote", "add", "away", bare_repository(tmp_path / "remote.git").as_uri())
    home.write(".gitconfig", settings + "[safe]\nbareRepository = explicit\n")
    save(hansard, "one", "words")
    remove_tree(hansard.context.cache_dir)
    save(hansard, "one", "more words")
    assert hansard.json("verify", "--remote", "away")["snapshots"] == 2


def test_a_remote_of_a_newer_format_is_left_alone(hansard, remote):
    save(hansard, "one", "words", push=False)
    (remote / "hansard-2.age").touch()
    assert "Upgrade Hansard" in hansard("push", expect=1).err
    assert parts(remote) == []


@posix_only
def test_ssh_is_told_never_to_ask(home, hansard, tmp_path, monkeypatch):
    ssh = home.write(
        "bin/ssh", f'#!/bin/sh\necho "$@" >> "{tmp_path}/asked"\nfor last; do :; done\nexec sh -c "$last"\n'
    )
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{ssh.parent}{os.pathsep}{os.environ['PATH']}")
    hansard("remote", "add", "away", f"ada@localhost:{bare_repository(tmp_path / 'my remote.git')}")
    assert save(hansard, "one", "words")["snapshots"] == 1
    assert all("BatchMode=yes" in line for line in (tmp_path / "asked").read_text().splitlines())
