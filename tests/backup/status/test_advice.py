"""The command that a finding or an error offers is the one that puts it right."""

import pytest

from tests.backup.status.support import follow, found, notice_of
from tests.offsite import save, transcript
from tests.support import damage, posix_only, stored_files, stored_item


@pytest.mark.parametrize("plain", [(), ("--plain",)], ids=["encrypted", "plain"])
@pytest.mark.parametrize(
    ("commands", "kind"),
    [
        (["push"], "push-failing"),
        (["verify --remote nas"], "remote-missing"),
        (["verify --remote nas", "push"], "push-failing"),
    ],
)
def test_an_emptied_remote_is_no_copy_until_it_is_started_anew(home, hansard, monkeypatch, plain, commands, kind):
    monkeypatch.setattr("backup.remotes.whereabouts.disk_of", lambda path: None)
    hansard("remote", "add", "nas", home.path / "my nas", *plain)
    hansard("key", "export", expect=None)
    save(hansard, "one", "first")
    home.wipe(*home.path.glob("my nas/*"))
    assert not hansard.json("status")["off_site"]
    for command in commands:
        hansard(*command.split(), expect=1)
    assert found(hansard) == [kind]
    follow(hansard, kind)
    assert found(hansard) == [] and hansard.json("status")["off_site"]
    hansard("verify", "--remote", "nas")


def test_accepting_a_loss_is_not_enough_while_an_agent_has_more_than_the_store(home, hansard):
    save(hansard, "one", "first", push=False)
    damage(hansard, stored_item(hansard, transcript("one")).chunks[0].blob)
    home.write(transcript("one"), "Written anew, so that it cannot repair the store.\n")
    hansard("verify", "--repair", expect=3)
    assert hansard("status").out.count("hansard dismiss") == 1
    follow(hansard, "set-aside")
    assert found(hansard) == ["backup-needed"]
    follow(hansard, "backup-needed")
    assert found(hansard) == []
    assert stored_files(hansard)[transcript("one")] == home.read(transcript("one"))


def test_what_was_added_to_the_allowlist_waits_only_for_a_backup(home, hansard):
    save(hansard, "one", "first", push=False)
    home.write_jsonl(".claude/transcripts/two.jsonl", [{"role": "user"}])
    hansard("backup")
    assert follow(hansard, "unknown-path").err == ""
    assert notice_of(hansard, "unknown-path")["command"] == "hansard backup"
    follow(hansard, "unknown-path")
    assert hansard.json("status")["safe"]


@pytest.mark.parametrize("command", ["search first", "snapshots", "restore", "verify"])
def test_every_command_offers_the_pull_for_a_store_that_was_lost(home, hansard, command):
    hansard("remote", "add", "nas", home.path / "nas")
    assert "hansard pull" not in hansard(*command.split(), expect=1).err
    save(hansard, "one", "first")
    home.wipe(hansard.context.store_path)
    assert hansard(*command.split(), expect=1).err.endswith(": hansard pull\n")


@posix_only
def test_commands_work_in_a_folder_that_has_been_deleted(home, hansard, monkeypatch):
    hansard("remote", "add", "nas", home.path / "nas")
    monkeypatch.chdir(folder := home.project("worktree"))
    home.wipe(folder)
    save(hansard, "one", "first")
    assert hansard.json("status")["safe"]


@posix_only
def test_instructions_on_an_unplugged_disk_are_not_safe_unlike_a_link_that_never_worked(home, hansard):
    save(hansard, "one", "first", push=False)
    (home.path / ".claude/CLAUDE.md").symlink_to(home.path / "disk/CLAUDE.md")
    hansard("backup")
    home.write("disk/CLAUDE.md", "Answer briefly.\n")
    hansard("backup")
    (home.path / "disk").rename(home.path / "unplugged")
    assert "is a link that leads nowhere" in hansard("backup", expect=3).err
    assert found(hansard) == ["problem"]
    (home.path / "unplugged").rename(home.path / "disk")
    follow(hansard, "problem")
    assert found(hansard) == []


def test_a_push_repairs_the_plain_remote_whose_lost_pack_would_stop_it(home, hansard):
    hansard("remote", "add", "nas", home.path / "nas", "--plain")
    for text in ("first", "second"):
        save(hansard, "one", text)
    home.wipe(max(home.path.glob("nas/objects/pack/*.pack"), key=lambda pack: pack.stat().st_mtime_ns))
    save(hansard, "one", "third")
    assert hansard.json("status")["safe"]
    hansard("verify", "--remote", "nas")
