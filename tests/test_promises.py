"""Corners of the promises that a small and plausible edit would break, with no other test the wiser."""

import io
import os
import sys

import pytest

from fixtures.home import CANARY
from tests.offsite import save
from tests.support import MEMORY, TRANSCRIPT, git, lines, posix_only, stored_files, stored_item


@pytest.mark.parametrize(
    "names",
    [
        pytest.param((".env.local", ".env.production"), id="environments"),
        pytest.param((".netrc", ".npmrc", ".pypirc", ".git-credentials"), id="logins"),
        pytest.param(("id_ed25519", "id_ecdsa", "id_dsa", "server.pem", "client.p12", "client.pfx"), id="keys"),
        pytest.param(("oauth_creds.json", "secrets.yaml", "credentials.toml", "oauth-tokens.enc"), id="tokens"),
    ],
)
def test_no_kind_of_credential_file_is_stored_from_a_folder_that_is_taken_whole(home, hansard, names):
    folder = ".claude/projects/p/s/tool-results"
    home.plant(*(f"{folder}/{name}" for name in names))
    home.write(f"{folder}/output.txt", "text")
    hansard("backup")
    assert list(stored_files(hansard)) == [f"{folder}/output.txt"]


@posix_only
def test_a_link_that_only_gits_list_of_files_leads_to_is_not_followed_to_a_credential(home, hansard):
    project = home.project("app", git=True, files={"build/deep/AGENTS.md": "text", "build/other/AGENTS.md": "text"})
    home.plant("app/.env")
    (project / "build/deep/AGENTS.md").unlink()
    (project / "build/deep/AGENTS.md").symlink_to(project / ".env")
    hansard.configure("projects = ['~/app']")
    warnings = hansard("backup").err
    assert CANARY.encode() not in hansard.everything_stored()
    assert list(stored_files(hansard)) == ["app/build/other/AGENTS.md"]
    assert "link to a credential" in warnings


def test_a_deleted_log_comes_back_with_the_lines_that_were_trimmed_from_it_before(home, hansard):
    log = ".codex/history.jsonl"
    for state in (b'{"n":1}\n{"n":2}\n', b'{"n":2}\n{"n":3}\n'):
        home.write(log, state)
        hansard("backup")
    home.wipe(log)
    hansard("backup")
    hansard("restore")
    assert home.read(log) == b'{"n":1}\n{"n":2}\n{"n":3}\n'


def test_a_file_in_a_folder_that_cannot_be_entered_is_not_gone(home, hansard, monkeypatch):
    home.write(TRANSCRIPT, lines(3))
    hansard("backup")
    folder = str((home.path / TRANSCRIPT).parent)

    def denying(real, beginning):
        def call(path, *arguments, **options):
            if os.path.normpath(str(path)).startswith(beginning):
                raise PermissionError(13, "Permission denied", path)
            return real(path, *arguments, **options)

        return call

    # This is what `chmod 0` does to anyone but root, as whom CI runs.
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", denying(os.scandir, folder))
        for name in ("stat", "lstat"):
            patch.setattr(os, name, denying(getattr(os, name), folder + os.sep))
        assert "permission denied" in hansard("backup", expect=3).err
    assert stored_item(hansard, TRANSCRIPT).item.gone is None


@posix_only
def test_a_project_that_is_excluded_by_way_of_a_link_stays_out(home, hansard):
    for name in ("secret", "open"):
        project = home.project(f"disk/{name}")
        home.write_jsonl(f".pi/agent/sessions/--p--/2026Z_{name}.jsonl", [{"cwd": str(project)}])
    (home.path / "work").symlink_to(home.path / "disk")
    hansard.configure("[exclude]\nprojects = ['~/work/secret']")
    hansard("backup")
    assert list(stored_files(hansard)) == [".pi/agent/sessions/--p--/2026Z_open.jsonl"]


def test_a_file_that_appears_while_restore_waits_for_an_answer_is_not_overwritten(home, hansard, monkeypatch):
    home.write(MEMORY, "stored")
    hansard("backup")
    home.wipe(MEMORY)

    class Terminal(io.StringIO):
        def readline(self, *_):
            home.write(MEMORY, "written meanwhile")
            return "y\n"

    def can_ask():
        sys.stdin = Terminal()  # the `hansard` fixture puts the real one back
        return True

    monkeypatch.setattr("hansard.cli.restore.can_ask", can_ask)
    result = hansard("restore", expect=None)
    assert home.read(MEMORY) == b"written meanwhile"
    assert result.code != 0 and "CLAUDE.md" in result.err


def test_the_reflog_of_a_machines_own_branch_does_not_hold_back_what_is_forgotten(hansard):
    for name, text in (("kept-one", "harmless"), ("leaky-one", "swordfish")):
        save(hansard, name, text, push=False)
    branch = git(hansard, "symbolic-ref", "HEAD", text=True).strip()
    for commit in git(hansard, "rev-parse", "HEAD~", "HEAD", text=True).split():
        git(hansard, "update-ref", "--create-reflog", branch, commit)
    hansard("forget", "--conversation", "leaky-one", "--yes")
    stored = hansard.everything_stored()
    assert b"harmless" in stored and b"swordfish" not in stored
