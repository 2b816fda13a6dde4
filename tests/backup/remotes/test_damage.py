"""`verify --remote`: finding damage in a remote, and repairing it there and here."""

import pytest

from backup.remotes import layout
from backup.system import remove_file
from tests.offsite import bare_repository, export_key, flip, other_home, parts, save, tips, transcript
from tests.support import MEMORY, damage, git, lines, stored_item


@pytest.fixture
def remote(home, hansard, tmp_path, monkeypatch):
    """Three bundles, of which the second has several parts."""
    monkeypatch.setattr(layout, "PART_SIZE", 8000)
    hansard("remote", "add", "away", tmp_path / "remote")
    home.write(MEMORY, "Answer briefly, and in English.")
    save(hansard, "one", "first")
    home.write(transcript("two"), lines(300))
    save(hansard, "two", "second")
    save(hansard, "one", "third")
    return tmp_path / "remote"


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-40])


def swap_with_next(file):
    """Under each other's names, and with the sizes that those state."""
    following = parts(file.parent)[parts(file.parent).index(file) + 1]
    contents = following.read_bytes(), file.read_bytes()
    for one, data in zip((file, following), contents, strict=True):
        one.unlink()
        one.with_name(f"{one.name.rpartition('-')[0]}-{len(data)}.age").write_bytes(data)


def lose(file):
    remove_file(file)


@pytest.mark.parametrize(
    ("which", "harm", "readable"),
    [
        (0, flip, 0),
        (0, lose, 0),
        (2, flip, 1),
        (2, lose, 1),
        (1, swap_with_next, 1),
        (-1, flip, 2),
        (-1, cut_short, 2),
        ("sealed/*/*/epoch.age", flip, 3),
        ("sealed/*/*/epoch.age", lose, 3),
        ("hansard-1.age", flip, 3),
        ("README.md", flip, 3),
    ],
)
def test_damage_to_each_kind_of_file_is_found_and_the_next_push_repairs_it(hansard, remote, which, harm, readable):
    harm(parts(remote)[which] if isinstance(which, int) else next(remote.glob(which)))
    found = hansard.json("verify", "--remote", "away", expect=1)
    assert (bool(found["damage"]), found["snapshots"]) == (True, readable)
    hansard("push")
    assert hansard.json("verify", "--remote", "away")["snapshots"] == 3


def test_a_lost_last_bundle_shows_as_being_behind(hansard, remote):
    parts(remote)[-1].unlink()
    assert "lacks snapshots" in hansard("verify", "--remote", "away", expect=3).err


def test_what_comes_before_the_damage_is_still_restored(hansard, remote):
    flip(parts(remote)[2])
    key, new = export_key(hansard), other_home(hansard, "new")
    assert "does not decrypt" in hansard("restore", "--from", remote, "--key", key, "--yes", expect=3).err
    assert b"first" in new.read(transcript("one"))


def test_another_machines_damage_is_named_and_left_for_it_to_repair(hansard, remote):
    parts(remote)[0].unlink()
    theirs, key = parts(remote), export_key(hansard)
    other_home(hansard, "grace")
    hansard("remote", "add", "away", remote, "--key", key)
    save(hansard, "hers", "words", push=False)
    assert "bundle 1 is missing" in hansard("push", expect=3).err
    assert set(theirs) < set(parts(remote))


@pytest.mark.parametrize("plain", [(), ("--plain",)])
def test_damage_in_a_git_remote_is_found_though_our_copy_of_it_is_sound(home, hansard, tmp_path, plain):
    repository = bare_repository(tmp_path / "remote.git")
    hansard("remote", "add", "away", repository.as_uri(), *plain)
    home.write(transcript("one"), lines(300))
    save(hansard, "one", "words")
    flip(max((file for file in repository.glob("objects/*/*")), key=lambda file: file.stat().st_size))
    hansard("verify", "--remote", "away", expect=1)


def object_named(name):
    return lambda hansard: damage(hansard, git(hansard, "rev-parse", name).decode().strip())


def largest(hansard, pattern):
    return max(hansard.context.store_path.glob(pattern), key=lambda file: file.stat().st_size)


def truncate(file):
    file.chmod(0o600)
    cut_short(file)


@pytest.mark.parametrize(
    "harm",
    [
        pytest.param(
            lambda hansard: damage(hansard, stored_item(hansard, transcript("two")).chunks[0].blob), id="chunk"
        ),
        pytest.param(object_named("HEAD:history"), id="folder"),
        pytest.param(object_named("HEAD"), id="commit"),
        pytest.param(lambda hansard: lose(largest(hansard, "objects/pack/*.pack")), id="lost pack"),
        pytest.param(lambda hansard: truncate(largest(hansard, "objects/pack/*.pack")), id="short pack"),
        pytest.param(lambda hansard: truncate(largest(hansard, "objects/pack/*.idx")), id="index"),
        pytest.param(lambda hansard: largest(hansard, "refs/heads/machines/*").write_text("garbage"), id="branch"),
    ],
)
def test_a_damaged_store_is_repaired_from_the_remote(hansard, remote, harm):
    before = tips(hansard)
    harm(hansard)
    assert "verify --repair" in hansard("verify", expect=1).err
    assert "mended:" in hansard("verify", "--remote", "away", "--repair").out
    hansard("verify")
    git(hansard, "fsck", "--strict")
    assert tips(hansard) == before


def test_repairing_keeps_newer_snapshots_that_share_a_pack_with_the_damage(hansard, remote):
    save(hansard, "three", "never pushed", push=False)
    git(hansard, "repack", "-adq")
    damage(hansard, stored_item(hansard, transcript("two")).chunks[0].blob)
    hansard("verify", "--remote", "away", "--repair", expect=3)
    assert hansard.json("verify")["snapshots"] == 4


def test_damage_that_the_remote_cannot_repair_is_named(home, hansard, remote):
    save(hansard, "three", "never pushed", push=False)
    damage(hansard, stored_item(hansard, transcript("three")).chunks[0].blob)
    home.wipe(transcript("three"))
    result = hansard.json("verify", "--remote", "away", "--repair", expect=3)
    assert [one["where"] for one in result["set_aside"]] == [str(home.path / transcript("three"))]
    assert hansard.json("verify")["snapshots"] == 4


def test_a_damaged_store_does_not_spoil_the_remote(hansard, remote):
    save(hansard, "three", "never pushed", push=False)
    damage(hansard, stored_item(hansard, transcript("three")).chunks[0].blob)
    assert "mended:" in hansard("push").err
    assert hansard.json("verify", "--remote", "away")["snapshots"] == 4


@pytest.mark.parametrize("lost", [["."], ["refs/heads/machines", "objects/pack"]], ids=["the store", "its content"])
def test_what_has_vanished_here_is_not_called_sound_and_a_pull_fetches_it(hansard, remote, lost):
    before = tips(hansard)
    hansard.home.wipe(*(hansard.context.store_path / name for name in lost))
    if lost == ["."]:
        assert "is missing" in hansard("status", "--check", expect=1).out
        assert [notice["command"] for notice in hansard.json("status")["notices"]][:1] == ["hansard pull"]
    result = hansard("verify", "--remote", "away", "--repair", expect=3)
    assert "hansard pull away" in result.err and "no repair" not in result.out
    hansard("pull")
    assert tips(hansard) == before
    hansard("status", "--check")


def test_a_remote_that_was_found_to_lack_snapshots_is_no_longer_shown_as_up_to_date(hansard, remote):
    hansard.home.wipe(remote / "sealed")
    hansard("verify", "--remote", "away", expect=3)
    assert hansard.json("status")["remotes"][0]["behind"]
    hansard("push")
    assert not hansard.json("status")["remotes"][0]["behind"]
