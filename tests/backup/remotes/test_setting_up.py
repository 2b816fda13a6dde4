"""`hansard remote` and `hansard key`."""

import http.server
import stat
import subprocess
import sys
import threading

import pytest

from backup.remotes.keys import key_file, key_needs_export, new_key
from backup.remotes.locations import masked, parse
from tests.offsite import bare_repository, export_key, other_home, save
from tests.support import posix_only, words_of


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("git@example.com:ada/backup.git", "git"),
        ("HTTPS://example.com/ada/backup.git", "git"),
        (" ssh://ada@example.com:2222/backup \n", "git"),
        ("rclone:my s3:bucket/path", "rclone"),
        ("/mnt/with:colon", "folder"),
        ("./host:path", "folder"),
        ("D:\\backup", "folder"),
        ("\\\\nas\\backup", "folder"),
    ],
)
def test_a_location_is_told_by_its_spelling(text, kind):
    assert parse(text).kind == kind


@pytest.mark.parametrize(
    "location",
    [
        "",
        "--upload-pack=x",
        "ext::x",
        "fd::3",
        "ssh://-oX=y/z",
        "a@-oX=y:z",
        "s3://b",
        "https://",
        "file://",
        "rclone::local:x",
        "rclone:x",
        "a\nb",
    ],
)
def test_what_could_be_an_option_or_a_command_is_no_location(hansard, location):
    hansard("remote", "add", "--", "away", location, expect=2)
    assert not hansard.context.config_file.exists()


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("https://ada:p@ss/w0rd@example.com/x.git", "https://***@example.com/x.git"),
        ("https://token@example.com/x.git", "https://***@example.com/x.git"),
        ("ssh://ada:secret@example.com/x", "ssh://ada:***@example.com/x"),
        ("ssh://git@example.com/x", "ssh://git@example.com/x"),
        ("https://example.com/@ada/x.git", "https://example.com/@ada/x.git"),
    ],
)
def test_a_password_is_masked(location, shown):
    assert masked(location) == shown


def test_a_password_is_never_printed(hansard, tmp_path):
    hansard("remote", "add", "near", tmp_path / "remote")
    save(hansard, "one", "words")

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        location = f"http://ada:hunter2@127.0.0.1:{server.server_port}/x.git"
        results = [hansard("remote", "add", "far", location, expect=1)]
        hansard.configure(f'[remotes.far]\nlocation = "{location}"\n')
        for command in ("push", "push --json", "pull", "verify --remote far", "restore --from far", "status"):
            results.append(hansard(*command.split(), expect=None))
        server.shutdown()
    results += [hansard(*command.split()) for command in ("remote list", "key export", "remote remove far")]
    assert all("hunter2" not in result.out + result.err and "***" in result.out + result.err for result in results)
    assert "password is left out" in results[-2].out


def test_adding_and_removing_keep_the_rest_of_the_configuration(hansard, tmp_path):
    hansard.configure(before := '# mine\nsources = ["pi"]\n\n[exclude]\npatterns = ["x"]  # why\n')
    for name in ("a", "a", "b"):
        hansard("remote", "add", name, tmp_path / f"{name} $HOME 数据")
    assert [one["location"] for one in hansard.json("remote", "list")] == [
        str(tmp_path / f"{n} $HOME 数据") for n in "ab"
    ]
    assert "already" in hansard("remote", "add", "A", tmp_path / "c", expect=2).err
    hansard("remote", "remove", "a")
    hansard("remote", "remove", "B")
    assert hansard.context.config_file.read_text().strip() == before.strip()
    assert (tmp_path / "a $HOME 数据/README.md").exists()
    assert "no remote named `a`" in hansard("push", "a", expect=2).err


def test_a_dry_run_makes_nothing(home, hansard, tmp_path):
    assert "Would make a key" in hansard("remote", "add", "away", tmp_path / "remote", "--dry-run").out
    assert (home.files(), (tmp_path / "remote").exists()) == ({}, False)


def test_a_place_that_holds_something_else_is_refused(home, hansard, tmp_path):
    home.write("photos/cat.jpg", "")
    project = home.project("work/app", git=True, files={"main.py": ""})
    for place in (home.path / "photos", project.as_uri()):
        for plain in ((), ("--plain",)):
            assert "not empty" in hansard("remote", "add", "away", place, *plain, expect=1).err
    assert "own folder" in hansard("remote", "add", "away", hansard.context.store_path, expect=2).err


def test_plain_text_never_goes_to_an_encrypted_remote(hansard, tmp_path):
    repository = bare_repository(tmp_path / "remote.git")
    hansard("remote", "add", "away", repository)
    save(hansard, "one", "words")
    hansard.configure(f"[remotes.away]\nlocation = '{repository}'\nplain = true\n")
    hansard("push", expect=1)
    assert b"machines/" not in subprocess.run(["git", "ls-remote", repository], capture_output=True).stdout


def test_a_plain_remote_comes_with_a_warning_and_no_key(hansard, tmp_path):
    assert "pasted secrets" in hansard("remote", "add", "away", tmp_path / "remote", "--plain").err
    assert "no key yet" in hansard("key", "export", expect=1).err


def test_without_pyrage_an_encrypted_push_is_an_error(hansard, tmp_path, monkeypatch):
    hansard("remote", "add", "away", tmp_path / "remote")
    save(hansard, "one", "words", push=False)
    monkeypatch.setitem(sys.modules, "pyrage", None)
    assert "needs the pyrage package" in hansard("push", expect=1).err


def test_a_misspelt_setting_names_its_line(hansard):
    hansard.configure("[remotes.away]\nlocation = '/mnt/x'\nplian = true\n")
    assert "line 3" in hansard("remote", "list", expect=1).err


@posix_only
def test_the_key_needs_exporting_until_it_has_been(hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    assert key_needs_export(hansard.context)
    hansard("key", "export", "--output", sheet := tmp_path / "sheet.txt")
    assert not key_needs_export(hansard.context)
    assert f"hansard restore --from {tmp_path / 'remote'} --key" in sheet.read_text()
    assert {stat.S_IMODE(file.stat().st_mode) for file in (sheet, hansard.context.machine_dir / "keys.txt")} == {0o600}
    hansard("key", "export", "--output", sheet)
    sheet.write_text("another key")
    hansard("key", "export", "--output", sheet, expect=2)
    assert sheet.read_text() == "another key"


def test_a_key_is_taken_as_people_save_it_and_a_bad_one_says_why(hansard, tmp_path):
    hansard("remote", "add", "away", remote := tmp_path / "remote")
    save(hansard, "one", "words")
    sheet = export_key(hansard).read_text()
    key, file = sheet.split()[-1], tmp_path / "typed.txt"
    other_home(hansard, "new")
    restore = ("restore", "--from", remote, "--dry-run")
    for text in ("\ufeff" + sheet.replace("\n", "\r\n"), f"\n  {key[:30].lower()} {key[30:]}  ", f"{new_key()}\n{key}"):
        file.write_bytes(text.encode())
        hansard(*restore, "--key", file)
    for data, cause in (
        (new_key().encode(), "encrypted with another"),
        (key[:-1].encode(), "mistyped"),
        (sheet.encode("utf-16"), "not UTF-8"),
        (b"", "holds no key"),
    ):
        file.write_bytes(data)
        assert cause in hansard(*restore, "--key", file, expect=1).err
    assert "no key for it" in hansard(*restore, expect=1).err
    assert "no key for it" in hansard("remote", "add", "away", remote, expect=1).err
    assert key not in hansard(*restore, "--key", key, expect=1).err


def test_a_home_with_a_key_of_its_own_can_join_a_remote_with_another(hansard, tmp_path):
    hansard("remote", "add", "shared", tmp_path / "shared")
    key = export_key(hansard)
    other_home(hansard, "grace")
    hansard("remote", "add", "own", tmp_path / "own")
    assert "encrypted with another" in hansard("remote", "add", "shared", tmp_path / "shared", expect=1).err
    hansard("remote", "add", "shared", tmp_path / "shared", "--key", key)
    save(hansard, "one", "words")
    assert key_needs_export(hansard.context)
    assert hansard("key", "export").out.count("AGE-SECRET-KEY-") == 2


def test_a_url_without_its_scheme_is_said_to_be_a_folder_on_this_disk(home, hansard, monkeypatch):
    monkeypatch.chdir(home.path)
    assert "folder on the same disk" in hansard("remote", "add", "away", "example.com/ada/backup.git").out


def test_the_key_is_not_exported_into_the_remote_that_it_opens(hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    assert "in the remote away" in hansard("key", "export", "--output", tmp_path / "remote", expect=2).err
    assert not (tmp_path / "remote/hansard-key.txt").exists() and key_needs_export(hansard.context)


@pytest.mark.parametrize(
    ("again", "code"),
    [(("remote", "add", "away"), 1), (("setup", "--no-schedule", "--remote"), 3)],
    ids=["add", "setup"],
)
def test_adding_it_again_makes_no_new_remote_where_its_disk_is_not_mounted(hansard, tmp_path, again, code):
    hansard("remote", "add", "away", tmp_path / "remote")
    save(hansard, "one", "first")
    (tmp_path / "remote").rename(tmp_path / "unplugged")
    assert "disk is unplugged" in hansard(*again, tmp_path / "remote", expect=code).err
    assert not (tmp_path / "remote").exists()


def test_status_gives_the_command_for_a_missing_key(hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    save(hansard, "one", "first")
    sheet = export_key(hansard)
    key_file(hansard.context).unlink()
    (command,) = (notice["command"] for notice in hansard.json("status")["notices"] if notice["kind"] == "key")
    hansard(*words_of(command)[1:-1], sheet)
    hansard("push")
