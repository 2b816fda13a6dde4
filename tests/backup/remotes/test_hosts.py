"""Hosts have rules and limits of their own, and say in their own words what went wrong."""

import pytest

from backup.schedule import log
from tests.backup.status.support import follow, found, notice_of
from tests.offsite import all_that_is_at, export_key, location_of, other_home, save, transcript
from tests.support import MEMORY, posix_only

# As GitLab does for the first branch that is pushed. The message is that of its lib/gitlab/checks/branch_check.rb.
PROTECTING_HOOK = """#!/bin/sh
while read old new ref; do
    case $ref in refs/heads/machines/*) ;; *) continue;; esac
    if git cat-file -e $old 2>/dev/null && ! git merge-base --is-ancestor $old $new; then
        echo "GitLab: You are not allowed to force push code to a protected branch on this project." >&2
        exit 1
    fi
done
"""
TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


@posix_only
def test_a_protected_branch_is_named_and_keeps_what_was_forgotten_until_it_is_freed(hansard, tmp_path, monkeypatch):
    with location_of("repository", tmp_path / "remote", monkeypatch) as folder:
        (hook := hansard.home.write(tmp_path / "remote/hooks/pre-receive", PROTECTING_HOOK)).chmod(0o700)
        hansard("remote", "add", "lab", url := f"file://{folder}", "--plain")
        save(hansard, "leaky", "swordfish")
        hansard("forget", "--conversation", "leaky", "--yes")

        refused = hansard("push", expect=1).err
        assert "not allowed to force push" in refused and "`Allowed to force push`" in refused
        assert "What was forgotten is still there" in refused and "network" not in refused
        assert b"swordfish" in all_that_is_at(hansard, url)
        assert "Allowed to force push" in notice_of(hansard, "not-forgotten")["message"]

        (tmp_path / "remote").rename(tmp_path / "away")
        hansard("push", expect=1)
        assert found(hansard) == ["push-failing", "not-forgotten"]

        (tmp_path / "away").rename(tmp_path / "remote")
        hook.unlink()
        follow(hansard, "not-forgotten")
        assert found(hansard) == [] and b"swordfish" not in all_that_is_at(hansard, url)


@posix_only
@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("ssh: Could not resolve hostname host: Name or service not known", "Check the network"),
        ("git@host: Permission denied (publickey).", "Check the login"),
        ("Host key verification failed.", "does not trust"),
        ("ERROR: Repository not found.", "no such repository"),
        ("fatal: write error: No space left on device", "Make room"),
        ("Down for maintenance", "\n`git ls-remote LOCATION` tries it without Hansard.\n"),
    ],
)
def test_a_hint_follows_from_the_error(home, hansard, monkeypatch, words, hint):
    (ssh := home.write("bin/ssh", f"#!/bin/sh\necho '{words}' >&2\nexit 255\n")).chmod(0o700)
    monkeypatch.setenv("GIT_SSH", str(ssh))
    errors = hansard("remote", "add", "away", "git@127.0.0.1:backup.git", expect=1).err
    assert words.removeprefix("fatal: ") in errors and hint in errors
    assert ("network" in errors) == ("network" in hint)


@posix_only
def test_a_git_host_is_said_to_be_outgrown_before_the_push_and_a_folder_never(hansard, tmp_path, monkeypatch):
    save(hansard, "one", "first", push=False)
    with location_of("daemon", tmp_path / "remote", monkeypatch) as location:
        assert "5 GB" not in hansard("remote", "add", "host", location).err
        monkeypatch.setattr("backup.remotes.growth.GIGABYTE", 100)
        assert "5 GB" not in hansard("remote", "add", "nas", tmp_path / "nas").err
        assert "5 GB" in hansard("push", "--dry-run").err
        assert notice_of(hansard, "remote-large")["subject"] == "host"
        follow(hansard, "remote-large")
        assert "5 GB" not in hansard("push", "--dry-run").err


def test_credentials_are_counted_before_the_first_plain_push(home, hansard, tmp_path):
    home.write(MEMORY, f"Push with {TOKEN}")
    for name, text in (("one", f"use {TOKEN}"), ("one", f"again {TOKEN}"), ("two", TOKEN), ("three", "harmless")):
        save(hansard, name, text, push=False)
    counts = "2 conversations and 1 memory hold credentials"
    assert counts not in hansard("remote", "add", "sealed", tmp_path / "sealed").err
    assert counts in hansard("remote", "add", "open", tmp_path / "open", "--plain").err
    assert counts in hansard("sync", "--dry-run").err
    assert counts in hansard("push").err
    assert counts not in hansard("push").err


def test_a_scheduled_run_logs_the_credentials_of_a_first_plain_push(home, hansard, tmp_path):
    save(hansard, "one", f"use {TOKEN}", push=False)
    hansard("remote", "add", "open", tmp_path / "open", "--plain")
    said = "1 conversation holds credentials, which a push sends to open unencrypted"
    hansard("schedule", "run")
    hansard("schedule", "run")
    assert sum(said in line for line in log.tail(hansard.context)) == 1


@posix_only
@pytest.mark.old_programs
@pytest.mark.parametrize(("kind", "plain"), [("s3", ()), ("daemon", ("--plain",))])
def test_two_machines_push_pull_sync_forget_and_verify(home, hansard, tmp_path, monkeypatch, kind, plain):
    with location_of(kind, tmp_path / "remote", monkeypatch) as location:
        hansard("remote", "add", "away", location, *plain)
        key = () if plain else ("--key", export_key(hansard))
        home.write(MEMORY, "Answer briefly.\n")
        save(hansard, "leaky", "swordfish")

        grace = other_home(hansard, "grace")
        hansard("remote", "add", "away", location, *plain, *key)
        grace.write(transcript("hers"), b"{}\n")
        hansard("sync", "--yes")
        assert grace.read(MEMORY) == home.read(MEMORY)

        assert hansard.use(home).json("pull")["remotes"][0]["snapshots"] > 0
        hansard("forget", "--conversation", "leaky", "--yes")
        hansard("push")
        hansard("verify", "--remote", "away")
        there = all_that_is_at(hansard, location)
        assert b"swordfish" not in there and b"Answer briefly" in there
