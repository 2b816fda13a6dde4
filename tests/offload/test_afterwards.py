"""An offloaded conversation stays away until it is asked for, and is no loss to anyone."""

import pytest

from backup.files import remove_tree
from fixtures.agents import codex, gemini_cli
from fixtures.home import Home
from fixtures.script import Delegate, Turn
from tests.backup.status.support import follow, found
from tests.offload.support import LOCALLY, OFFLOAD, WITH_SIDE_FILES, files_of, offloaded, talk
from tests.offsite import all_that_is_at, export_key
from tests.support import damage, posix_only, stored_item
from tests.sync.conftest import desktop, fleet, laptop  # noqa: F401
from tests.sync.talk import Talk, prompts_by_id, share_one
from tests.web.support import running

# ruff: noqa: F811

ALL = ("offload", "--older-than", "1d", "--yes")


def test_a_plain_restore_leaves_it_and_resume_makes_it_ordinary_again(home, hansard, tmp_path):
    one, other = talk(home, calls=WITH_SIDE_FILES), talk(home, "quince")
    had = files_of(home, one)
    hansard(*LOCALLY)
    remove_tree(hansard.context.cache_dir)
    remove_tree(hansard.context.state_dir)

    assert "Left 2 offloaded conversations" in hansard("restore").err
    assert hansard.json("restore", "--source", "claude-code", "--project", one.project)["offloaded"] == 2
    assert not files_of(home, one)
    hansard("restore", "--target", tmp_path / "copies")
    assert files_of(Home(tmp_path / "copies"), one) == had

    hansard("resume", one.id, "--no-start")
    assert files_of(home, one) == had and not files_of(home, other)
    assert hansard.json("restore")["offloaded"] == 1
    hansard("backup")
    home.wipe(".claude/projects")
    assert found(hansard) == ["wipe"]
    follow(hansard, "wipe")
    assert files_of(home, one) == had and not files_of(home, other) and found(hansard) == []


def test_a_real_loss_beside_it_still_raises_the_alarm(home, hansard):
    old = [talk(home, agent=codex, project="old") for _ in range(4)]
    kept = [talk(home, agent=codex) for _ in range(3)]
    hansard(*LOCALLY, "--project", old[0].project)
    with home.database(codex.STATE) as db:  # as an agent may, once it finds that their files are gone
        db.executemany("DELETE FROM threads WHERE id = ?", [[one.id] for one in old])
    assert found(hansard) == [] and hansard("backup").err == "" and found(hansard) == []

    home.wipe(*(one.files[0] for one in kept))
    assert found(hansard) == ["wipe"] and "lost 3 items" in hansard("backup").err


@posix_only
def test_the_app_shows_no_alarm_either(home, hansard):
    for _ in range(3):
        talk(home)
    with running(home) as app:
        assert len(hansard.json(*LOCALLY)["offloaded"]) == 3
        assert "Backed up on this machine" in app.indexed("/").text


def test_a_fork_brings_its_offloaded_original_back(home, hansard):
    original = talk(home, agent=codex)
    fork = talk(home, "another way", agent=codex, fork_of=original)
    assert offloaded(hansard.json(*LOCALLY)) == {original.id, fork.id}
    hansard("resume", fork.id, "--no-start")
    assert files_of(home, original) and files_of(home, fork)


def test_a_remote_repairs_it_and_forget_removes_it(home, hansard, tmp_path):
    mended, leaky = talk(home), talk(home, "swordfish")
    had = files_of(home, mended)
    hansard("remote", "add", "nas", tmp_path / "nas")
    export_key(hansard)
    hansard(*OFFLOAD)

    damage(hansard, stored_item(hansard, mended.files[0]).chunks[0].blob)
    hansard("verify", "--repair")
    hansard("forget", "--conversation", leaky.id, "--yes")
    hansard("push")

    assert b"swordfish" not in hansard.everything_stored() + all_that_is_at(hansard, tmp_path / "nas")
    assert hansard.json("restore")["offloaded"] == 1 and found(hansard) == []
    hansard("restore", "--conversation", mended.id)
    assert files_of(home, mended) == had


@pytest.mark.parametrize("source", ["claude-code", "codex"])
def test_other_machines_keep_it_and_a_new_one_gets_it(fleet, laptop, desktop, source):
    id = share_one(fleet, source)
    here, there = Talk(laptop, source), Talk(desktop, source)
    only_here = here.begin("alone", hour=1)
    assert offloaded(laptop.json(*ALL)) == {id, only_here}

    fleet.sync()
    assert here.held() == {} and there.held() == {id: ["one"], only_here: ["alone"]}
    assert laptop.json("restore", "--from", "nas")["offloaded"] == 2 and here.held() == {}
    assert offloaded(desktop.json(*ALL)) == {id, only_here}
    server = Talk(fleet.add("server", "root"), source)
    server.machine.sync()
    assert server.held() == {id: ["one"], only_here: ["alone"]}

    server.go_on(id, "two", hour=2)
    server.machine.sync()
    laptop.sync()
    assert here.held() == {id: ["one", "two"]}


def test_turns_that_were_offloaded_become_a_fork_when_another_machines_take_their_id(fleet, laptop, desktop):
    id = share_one(fleet, "pi")
    here, there = Talk(laptop, "pi"), Talk(desktop, "pi")
    there.go_on(id, "earlier", hour=1)
    here.go_on(id, "later", hour=2)
    desktop.sync()
    laptop(*ALL)
    laptop.sync()
    assert sorted(prompts_by_id(laptop).values()) == [["one", "earlier"], ["one", "later"]]
    assert here.held() == prompts_by_id(laptop)


def test_a_new_machine_restores_it_like_any_other(home, hansard, tmp_path):
    one, store = talk(home), hansard.context.store_path
    hansard(*LOCALLY)
    hansard.use(new := Home(tmp_path / "grace"))
    assert hansard.json("restore", "--from", store)["offloaded"] == 0
    assert list(new.path.glob(f".claude/projects/*/{one.id}.jsonl"))


def test_a_fork_from_another_machine_arrives_with_the_original_that_it_needs(fleet, laptop, desktop):
    original = talk(desktop.home, agent=codex)
    here = Talk(laptop, "codex")
    fleet.sync()
    laptop(*ALL)
    fleet.sync()
    fork = talk(desktop.home, "another way", agent=codex, fork_of=original)
    desktop.sync()
    laptop.sync()
    assert here.transcript(fork.id).exists() and here.transcript(original.id).exists()


def test_an_earlier_undo_does_not_make_a_sync_bring_it_back(fleet, laptop, desktop):
    share_one(fleet, "claude-code")
    here = Talk(laptop, "claude-code")
    (renamed := laptop.home.path / "renamed").mkdir()
    laptop("restore", "--map", f"{here.project}={renamed}")
    laptop("restore", "--undo")
    laptop(*ALL)
    laptop.sync("--search", renamed)  # which has it look at everything again
    assert here.held() == {}


@pytest.mark.parametrize("agent", [gemini_cli, codex], ids=["gemini-cli", "codex"])
def test_resume_brings_back_the_subagents_files_that_no_row_ties_to_it(home, hansard, agent):
    one, other = (talk(home, agent=agent, calls=[Delegate(Turn("dig", calls=WITH_SIDE_FILES))]) for _ in range(2))
    if agent is codex:
        home.wipe(codex.STATE)
    had = files_of(home, one)
    hansard(*LOCALLY)
    hansard("resume", one.id, "--no-start")
    assert files_of(home, one).keys() == had.keys()
    assert hansard.json("restore")["offloaded"] == 1 and not files_of(home, other)


def test_a_machine_that_has_lost_its_id_is_a_new_one_and_can_still_leave_it(home, hansard):
    one = talk(home)
    hansard(*LOCALLY)
    home.wipe(hansard.context.machine_dir / "machine.json", hansard.context.state_dir)
    hansard("restore", "--skip-gone")
    assert not files_of(home, one)
    hansard("restore")
    assert files_of(home, one)
