"""What one machine forgets leaves the remote, and the other machines once their users agree."""

import pytest

from fixtures.agents import pi
from fixtures.script import Turn
from tests.offsite import LOG, PROJECT, all_that_is_at, export_key, location_of, other_home, save, tips
from tests.support import MEMORY, damage, posix_only, stored_item, stored_items

KINDS = [("folder", ()), ("repository", ()), ("folder", ("--plain",))]


@pytest.fixture(params=KINDS, ids=["folder", "git", "plain"])
def shared(request, home, hansard, tmp_path, monkeypatch):
    """Both homes have the leak and have pushed. Returns the second, and the location."""
    kind, plain = request.param
    with location_of(kind, tmp_path / "remote", monkeypatch) as location:
        hansard("remote", "add", "away", location, *plain)
        key = () if plain else ("--key", export_key(hansard))
        save(hansard, "leaky-one", "swordfish")
        grace = other_home(hansard, "grace")
        hansard("remote", "add", "away", location, *plain, *key)
        save(hansard, "leaky-one", "swordfish")
        save(hansard, "hers", "her own words")
        hansard.use(home)
        yield grace, location


def test_it_leaves_every_branch_of_the_remote_and_the_other_machine_is_asked(home, hansard, shared):
    grace, location = shared
    hansard("forget", "--conversation", "leaky-one", "--yes")
    assert "still holds what was forgotten" in hansard("verify", "--remote", "away", expect=3).err
    hansard("push")
    there = all_that_is_at(hansard, location)
    assert b"swordfish" not in there and b"her own words" in there
    assert not hansard.context.cache_dir.joinpath("remotes").exists() or b"swordfish" not in b"".join(
        hansard.everything_stored(copy) for copy in hansard.context.cache_dir.glob("remotes/*/copy.git")
    )

    # Until she agrees, her store is untouched and her backups still go off-site, without it.
    pushed = save(hansard.use(grace), "hers", "her later words")
    assert (pushed["unagreed"], pushed["snapshots"], pushed["new_id"]) == (True, 1, None)
    assert "leaky-one" in hansard("pull", expect=1).err
    assert b"swordfish" in hansard.everything_stored()
    there = all_that_is_at(hansard, location)
    assert b"swordfish" not in there and b"her later words" in there

    hansard("pull", "--yes")
    assert save(hansard, "hers", "her last words")["snapshots"] == 1
    assert b"swordfish" not in hansard.everything_stored()
    assert not hansard.json("remote", "list")[0]["unagreed"]
    hers = tips(hansard)
    hansard.use(home)("pull")
    assert tips(hansard) == hers


def test_a_pull_before_the_push_does_not_bring_it_back(hansard, shared):
    hansard("forget", "--conversation", "leaky-one", "--yes")
    assert hansard.json("pull")["remotes"][0]["snapshots"] == 2
    stored = hansard.everything_stored()
    assert b"swordfish" not in stored and b"her own words" in stored
    assert len(tips(hansard)) == 2


def test_two_machines_that_forget_different_things_end_with_one_store(home, hansard, shared, monkeypatch):
    grace, location = shared
    hansard("forget", "--conversation", "leaky-one", "--yes")
    hansard.use(grace)("forget", "--conversation", "hers", "--yes")
    seen = []
    for one, level in ((home, 3), (grace, 19), (home, 3), (grace, 19)):
        monkeypatch.setattr("backup.store.rewrite.LEVEL", level)  # as with two releases of zstd
        assert save(hansard.use(one), "kept", f"turn {len(seen)} " * 30)["new_id"] is None
        hansard("pull", "--yes")
        seen.append(tips(hansard))
    assert seen[0].keys() == seen[-1].keys()
    for stored in (hansard.everything_stored(), all_that_is_at(hansard, location)):
        assert b"swordfish" not in stored and b"her own words" not in stored
        assert all(b"turn %d" % turn in stored for turn in range(4))


@posix_only
@pytest.mark.parametrize(("kind", "plain"), [("s3", ()), ("daemon", ()), ("daemon", ("--plain",))])
def test_it_leaves_a_server_even_if_our_notes_on_that_were_lost(hansard, tmp_path, monkeypatch, kind, plain):
    with location_of(kind, tmp_path / "remote", monkeypatch) as location:
        hansard("remote", "add", "away", location, *plain)
        save(hansard, "leaky-one", "swordfish")
        hansard("forget", "--conversation", "leaky-one", "--yes")
        hansard.home.wipe(hansard.context.state_dir)
        assert save(hansard, "kept", "harmless")["new_id"] is None
        assert b"swordfish" not in all_that_is_at(hansard, location)
        assert len(list((tmp_path / "remote").rglob("000001-????????"))) == 0


def test_mending_from_a_remote_that_still_holds_it_does_not_bring_it_back(hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    save(hansard, "leaky-one", "swordfish")
    save(hansard, "kept", "harmless")
    hansard("forget", "--conversation", "leaky-one", "--yes")
    damage(hansard, stored_item(hansard, ".claude/history.jsonl").chunks[0].blob)
    hansard("verify", "--remote", "away", "--mend", expect=3)
    hansard("verify")
    assert b"swordfish" not in hansard.everything_stored()


def test_a_forgotten_project_stays_out_of_a_pull_and_both_machines_go_on_working_in_it(home, hansard, shared):
    grace, location = shared
    hansard("pull")
    hansard("forget", "--project", PROJECT, "--yes")
    hansard("pull")
    save(hansard, "later", "my later words")
    save(hansard.use(grace), "her-later", "her later words")
    hansard("pull", "--yes")
    save(hansard, "hers", "her own words, continued")
    for stored in (hansard.everything_stored(), all_that_is_at(hansard, location)):
        assert b"swordfish" not in stored and b"her own words" not in stored
        assert b"my later words" in stored and b"her later words" in stored
    hansard("verify", "--remote", "away")


def test_mending_does_not_bring_back_an_earlier_version_of_a_forgotten_memory(home, hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    home.write(MEMORY, "swordfish")
    save(hansard, "kept", "harmless")
    home.write(MEMORY, "swordfish, and more")
    hansard("backup")
    hansard("forget", "--memory", MEMORY, "--yes")
    damage(hansard, stored_item(hansard, LOG).chunks[0].blob)
    hansard("verify", "--remote", "away", "--mend", expect=3)
    hansard("verify")
    assert b"swordfish" not in hansard.everything_stored()


def test_a_damaged_store_does_not_begin_what_it_could_not_finish(hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    save(hansard, "leaky-one", "swordfish")
    pi.add_conversation(hansard.home, hansard.home.path, [Turn("harmless", "Yes")])
    save(hansard, "kept", "harmless")
    (other,) = (stored for stored in stored_items(hansard) if stored.item.source == "pi")
    damage(hansard, other.chunks[0].blob)

    assert "--repair" in hansard("forget", "--conversation", "leaky-one", "--yes", expect=1).err
    assert save(hansard, "kept", "later words")["snapshots"] == 1

    hansard("forget", "--source", "pi", "--yes")  # the damage goes with it
    hansard("forget", "--conversation", "leaky-one", "--yes")
    hansard("verify")


def test_status_reminds_of_a_pull_that_was_not_agreed_to(hansard, shared):
    def reminds():
        return "unagreed" in [notice["kind"] for notice in hansard.json("status")["notices"]]

    hansard("forget", "--conversation", "leaky-one", "--yes")
    hansard("push")
    hansard.use(shared[0])("pull", expect=1)
    assert reminds()
    hansard("pull", "--yes")
    assert not reminds()
