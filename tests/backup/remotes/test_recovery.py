"""A lost laptop, and two that share a remote."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import zstandard

from backup.files import remove_tree
from backup.remotes import layout
from backup.remotes.reading import open_location
from tests.offsite import export_key, location_of, other_home, parts, save, say, tips, transcript
from tests.support import MEMORY, lines, needs, posix_only

KINDS = [
    pytest.param("folder", (), id="folder"),
    pytest.param("daemon", (), id="git"),
    pytest.param("s3", (), id="s3", marks=posix_only),
    pytest.param("folder", ("--plain",), id="plain folder"),
    pytest.param("daemon", ("--plain",), id="plain git"),
]


@pytest.mark.parametrize(("kind", "plain"), KINDS)
def test_a_lost_laptop_comes_back_and_its_successor_goes_on(home, hansard, tmp_path, monkeypatch, kind, plain):
    with location_of(kind, tmp_path / "remote", monkeypatch) as location:
        home.write(MEMORY, "Answer briefly.")
        hansard("remote", "add", "away", location, *plain)
        save(hansard, "one", "first words")
        save(hansard, "one", "second words")
        key = () if plain else ("--key", export_key(hansard))
        files, old = home.files(".claude"), tips(hansard)
        remove_tree(home.path)

        new = other_home(hansard, "new")
        hansard("restore", "--from", location, *key, "--yes")
        assert new.files(".claude") == files
        assert tips(hansard) == old

        hansard("remote", "add", "away", location, *plain, *key)
        assert save(hansard, "two", "third words")["snapshots"] == 1
        assert hansard.json("verify", "--remote", "away")["snapshots"] == 3


@pytest.mark.parametrize(("kind", "plain"), [("folder", ()), ("repository", ()), ("folder", ("--plain",))])
def test_two_homes_push_in_turn_and_each_restores_the_other(home, hansard, tmp_path, monkeypatch, kind, plain):
    with location_of(kind, tmp_path / "remote", monkeypatch) as location:
        hansard("remote", "add", "away", location, *plain)
        key = () if plain else ("--key", export_key(hansard))
        grace = other_home(hansard, "grace")
        hansard("remote", "add", "away", location, *plain, *key)
        for turn in range(2):
            for one in (home, grace):
                assert save(hansard.use(one), one.path.name, f"turn {turn}")["snapshots"] == 1
        for one, other in ((home, grace), (grace, home)):
            assert hansard.use(one).json("pull")["remotes"][0]["snapshots"] == 2
            hansard("restore", "--from", "away", "--yes")
            assert one.read(transcript(other.path.name)) == other.read(transcript(other.path.name))
            assert not hansard.json("remote", "list")[0]["behind"]


@pytest.mark.parametrize("plain", [(), ("--plain",)])
@pytest.mark.parametrize("command", ["push", "pull"])
def test_a_cloned_disk_takes_a_new_id_and_nobody_loses_a_snapshot(home, hansard, tmp_path, plain, command):
    hansard("remote", "add", "away", tmp_path / "remote", *plain)
    save(hansard, "one", "before the cloning")
    (machine,) = tips(hansard)
    shutil.copytree(home.path, tmp_path / "clone")
    save(hansard, "one", "on the original")
    original = tips(hansard)[machine]
    remove_tree(home.path)
    (tmp_path / "clone").rename(home.path)
    save(hansard, "one", "on the clone", push=False)
    own = tips(hansard)[machine]

    new_id = hansard.json(command)["remotes"][0]["new_id"]

    assert tips(hansard)[new_id] == own
    save(hansard, "one", "later on the clone")
    hansard("pull")
    assert tips(hansard)[machine] == original
    assert hansard.json("verify", "--remote", "away")["snapshots"] == 2 + 3


def test_a_dry_run_from_a_remote_leaves_no_trace(hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    save(hansard, "one", "words")
    key, new = export_key(hansard), other_home(hansard, "new")
    assert "claude-code" in hansard("restore", "--from", tmp_path / "remote", "--key", key, "--dry-run").out
    assert list(new.path.iterdir()) == []


def test_a_copied_store_is_adopted(hansard, tmp_path):
    save(hansard, "one", "words", push=False)
    old, copy = tips(hansard), shutil.copytree(hansard.context.store_path, tmp_path / "copy")
    other_home(hansard, "new")
    hansard("restore", "--from", copy, "--yes")
    remove_tree(copy)
    assert tips(hansard) == old
    hansard("verify")


def test_many_small_bundles_come_back_though_a_file_returns_to_earlier_forms(home, hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    for step in range(6):  # the same blob arrives twice, each time as a delta's base
        home.write(MEMORY, lines(20) + b"form %d" % (step % 2))
        hansard("backup")
        hansard("push")
    assert hansard.json("verify", "--remote", "away")["snapshots"] == 6


def test_no_pack_holds_an_object_twice_since_newer_gits_can_loop_on_that(home, hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    for text in ("one", "two", "three", "one"):
        home.write(MEMORY, text)
        hansard("backup")
        hansard("push")
    with open_location(hansard.context, "away") as found:
        indexes = [index.read_bytes() for index in found.store.path.glob("objects/pack/*.idx")]
        listings = [found.store.git.run("show-index", given=index).split()[1::3] for index in indexes]
    assert all(len(names) == len(set(names)) for names in listings)
    assert len(listings) == 2  # the others still went in together


@posix_only
@needs("age", "zstd", "tar")
@pytest.mark.parametrize("kind", ["folder", "repository"])
def test_the_documented_recipe_needs_only_age_git_and_zstd(home, hansard, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(layout, "PART_SIZE", 3000)
    with location_of(kind, tmp_path / "away", monkeypatch) as location:
        hansard("remote", "add", "away", location)
        home.write(transcript("one"), lines(100))
        save(hansard, "one", "first words")
        save(hansard, "one", "second words")
    (work := tmp_path / "by hand").mkdir()
    shutil.copy(export_key(hansard), work / "hansard-key.txt")
    page = (Path(__file__).parents[3] / "docs/remote-format.md").read_text()
    from_git, rebuild, get_file = re.findall(r"```sh\n(.*?)```", page.partition("## Recovery without")[2], re.S)
    assert all(line in layout.README.decode() for line in (from_git + rebuild).splitlines())
    if kind == "folder":
        shutil.copytree(location, work / "remote")
    script = (from_git if kind == "repository" else "") + rebuild + get_file
    environment = home.env() | {"URL": location, "NAME": "one.jsonl"}

    subprocess.run(["sh", "-ec", script], cwd=work, env=environment, check=True)

    assert (work / "one.jsonl").read_bytes() == home.read(transcript("one"))


def test_an_encrypted_remote_shows_no_content_path_or_key(home, hansard, tmp_path):
    hansard("remote", "add", "away", remote := tmp_path / "remote")
    say(home, "telltale-conversation", "telltale words")
    home.write(MEMORY, "telltale memory")
    hansard("backup")
    hansard("push")
    files = [file for file in remote.rglob("*") if file.is_file() and file.name != "README.md"]
    assert parts(remote) and all(file.read_bytes().startswith(b"age-encryption.org/v1\n") for file in files)
    shown = b"".join(bytes(file.relative_to(remote)) + file.read_bytes() for file in files)
    for word in (b"telltale", b"secret-project", b"claude", b"item.json", b"AGE-SECRET", zstandard.FRAME_HEADER):
        assert word not in shown


@posix_only
def test_the_way_off_site_works_as_the_manual_gives_it(home, hansard, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/how-to/go-off-site.md").read_text()
    page = page.replace("/mnt/nas", str(tmp_path)).replace("/media/stick", str(tmp_path))
    setting_up, recovering = re.findall(r"```console\n(.*?)```", page, re.S)
    save(hansard, "one", "words", push=False)
    monkeypatch.chdir(tmp_path)
    for line in setting_up.splitlines():
        hansard(*line.split()[2:])
    new = other_home(hansard, "new")
    for line in recovering.splitlines():
        hansard(*line.split()[2:])
    assert new.read(transcript("one")) == home.read(transcript("one"))
