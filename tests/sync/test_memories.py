"""What a sync does with memories and instruction files."""

import os
import shutil
from unittest import mock

import pytest

from backup.files import remove_tree
from backup.sources.claude_code import folder_name
from tests.offsite import say

RULES = ".claude/CLAUDE.md"
TEXT = "# Rules\n\nUse tabs.\n\nWrite tests first.\n\nKeep commits small.\n\nAsk before deleting.\n"
NOTES = [f".codex/memories/{name}.md" for name in ("one", "two", "three", "four")]


@pytest.fixture
def both(fleet, laptop, desktop):
    """Two machines that have the same instructions."""

    def step():
        laptop.write(RULES, TEXT)
        fleet.sync()

    fleet.prepare("both", step)


@pytest.fixture
def notes(fleet, laptop, desktop):
    def step():
        for path in NOTES:
            laptop.write(path, f"What was learnt in {path}, which is worth keeping.\n")
        fleet.sync()

    fleet.prepare("notes", step)


def edit(machine, old, new, path=RULES):
    assert old in machine.read(path)
    machine.write(path, machine.read(path).replace(old, new))


def texts(fleet, path=RULES):
    return {machine.read(path) for machine in fleet.machines}


def actions(report):
    return [step["action"] for step in report["steps"]]


def test_a_change_on_either_side_arrives(fleet, laptop, desktop, both):
    assert desktop.read(RULES) == TEXT
    edit(desktop, "tabs", "spaces")
    desktop.sync()
    assert actions(laptop.sync()) == ["replace"]
    assert texts(fleet) == {TEXT.replace("tabs", "spaces")}
    desktop.sync()
    fleet.assert_at_rest()


def test_several_changes_between_two_syncs_arrive(fleet, laptop, desktop, both):
    for word in ("one", "two", "three"):
        laptop.append(RULES, f"{word}\n")
        laptop("backup")
    fleet.sync()
    assert texts(fleet) == {TEXT + "one\ntwo\nthree\n"}


def test_changes_in_different_places_and_additions_are_merged(fleet, laptop, desktop, both):
    edit(laptop, "tabs", "spaces")
    edit(desktop, "small", "tiny")
    laptop.append(RULES, "- both\n- laptop\n")
    desktop.append(RULES, "- desktop\n- both\n")
    fleet.sync()
    assert texts(fleet) == {TEXT.replace("tabs", "spaces").replace("small", "tiny") + "- both\n- laptop\n- desktop\n"}
    fleet.assert_at_rest()


def test_machines_that_merge_at_once_and_in_another_order_agree(fleet, laptop, desktop, both):
    server = fleet.add("server", "root")
    server.sync()
    for machine, line in ((laptop, "b\n"), (desktop, "c\n"), (server, "a\n")):
        machine.append(RULES, line)
        machine("backup")
        machine("push")
    for machine in fleet.machines:
        machine("pull")
    fleet.remote.rename(fleet.folder / "unplugged")
    for machine in fleet.machines:
        machine.sync(expect=1)
    (fleet.folder / "unplugged").rename(fleet.remote)
    fleet.sync()
    (text,) = texts(fleet)
    assert sorted(text.removeprefix(TEXT).split()) == ["a", "b", "c"]
    fleet.assert_at_rest()


def test_a_conflict_leaves_each_its_own_and_names_the_other_machine(fleet, laptop, desktop, both):
    edit(laptop, "tabs", "spaces")
    edit(desktop, "tabs", "nothing")
    laptop.sync()
    said = desktop("sync", expect=3).err
    assert "CLAUDE.md: it differs from the one on laptop" in said and "hansard memory resolve" in said
    assert [one["path"] for one in laptop.sync(expect=3)["conflicts"]] == [str(laptop.home.path / RULES)]
    assert (laptop.read(RULES), desktop.read(RULES)) == (
        TEXT.replace("tabs", "spaces"),
        TEXT.replace("tabs", "nothing"),
    )
    fleet.assert_at_rest(expect=3)

    edit(desktop, "nothing", "spaces")
    desktop.sync()
    laptop.sync()
    fleet.assert_at_rest()


def test_texts_that_never_were_the_same_conflict(laptop, desktop):
    laptop.write(RULES, TEXT)
    desktop.write(RULES, TEXT + "More.\n")
    laptop.sync()
    assert desktop.sync(expect=3)["conflicts"]
    assert desktop.read(RULES) == TEXT + "More.\n"


@pytest.mark.parametrize("earlier", ["", TEXT, TEXT + "one\n"], ids=["empty", "first", "second"])
def test_an_earlier_version_is_no_conflict(fleet, laptop, desktop, earlier):
    for text in (TEXT, TEXT + "one\n", TEXT + "two\n"):
        laptop.write(RULES, text)
        laptop("backup")
    desktop.write(RULES, earlier)
    fleet.sync()
    assert texts(fleet) == {TEXT + "two\n"}
    fleet.assert_at_rest()


def test_going_back_to_an_older_text_is_a_change(fleet, laptop, desktop, both):
    edit(laptop, "tabs", "spaces")
    fleet.sync()
    desktop.write(RULES, TEXT)
    edit(laptop, "small", "tiny")
    fleet.sync()
    assert texts(fleet) == {TEXT.replace("small", "tiny")}
    fleet.assert_at_rest()


def test_a_forget_does_not_lose_the_common_version(fleet, laptop, desktop, both):
    say(laptop.home, "unwanted", "A secret")
    edit(laptop, "tabs", "spaces")
    fleet.sync()
    edit(desktop, "spaces", "two spaces")
    laptop("forget", "--conversation", "unwanted", "--yes")
    edit(laptop, "small", "tiny")
    laptop.sync()
    desktop("pull", "--yes")
    fleet.sync()
    assert texts(fleet) == {TEXT.replace("tabs", "two spaces").replace("small", "tiny")}


@pytest.mark.parametrize("edited", [True, False])
def test_a_lost_state_folder_does_not_lose_the_common_version(fleet, laptop, desktop, both, edited):
    edit(desktop, "tabs", "spaces")
    desktop.sync()
    laptop.sync()
    context = laptop.use().context
    remove_tree(context.cache_dir)
    # On Windows and macOS the store and the configuration are in the same folder.
    laptop.home.wipe(*set(context.machine_dir.iterdir()) - {context.store_path, context.config_file})
    laptop("remote", "add", "nas", fleet.remote, "--key", fleet.key)
    if edited:
        edit(laptop, "small", "tiny")
    edit(desktop, "spaces", "two spaces")
    fleet.sync()
    assert texts(fleet) == {TEXT.replace("tabs", "two spaces").replace("small", "tiny" if edited else "small")}
    fleet.assert_at_rest()


@pytest.mark.parametrize("step", ["restore.memories.plan.MemoryTask.note_arrival", "hansard.syncing.save_ledger"])
def test_a_sync_that_is_stopped_after_a_merge_doubles_and_loses_nothing(fleet, laptop, desktop, both, step):
    def stop(*_):
        raise KeyboardInterrupt

    laptop.append(RULES, "- laptop\n")
    laptop.sync()
    desktop.append(RULES, "- desktop\n")
    with mock.patch(step, stop):
        desktop("sync", expect=130)
    desktop.append(RULES, "- later\n")
    edit(laptop, "tabs", "spaces")
    fleet.sync()
    (text,) = texts(fleet)
    assert sorted(text.removeprefix(TEXT.replace("tabs", "spaces")).splitlines()) == [
        "- desktop",
        "- laptop",
        "- later",
    ]
    fleet.assert_at_rest()


def test_a_cloned_disk_is_another_machine_and_not_this_ones_past(fleet, laptop, desktop, both):
    home, saved = laptop.home.path, fleet.folder / "clone"
    shutil.copytree(home, saved)
    edit(laptop, "tabs", "spaces")
    laptop.sync()
    home.rename(fleet.folder / "original")
    saved.rename(home)
    edit(laptop, "small", "tiny")
    fleet.sync()
    assert texts(fleet) == {TEXT.replace("tabs", "spaces").replace("small", "tiny")}


def test_a_deletion_spreads_and_stays_in_the_store(fleet, laptop, desktop, notes):
    laptop.home.wipe(NOTES[0])
    laptop.sync()
    assert actions(desktop.sync()) == ["delete"]
    server = fleet.add("server", "root")
    fleet.sync()
    assert texts(fleet, NOTES[0]) == {None} and server.read(NOTES[1])
    assert "worth keeping" in desktop("memory", "show", "one.md").out
    fleet.assert_at_rest()

    desktop("memory", "restore", "one.md")
    desktop.sync()
    assert actions(laptop.sync()) == ["write"]


def test_deletions_that_arrive_together_are_no_wipe(fleet, laptop, desktop, notes):
    for path in NOTES[:3]:
        laptop.home.wipe(path)
        laptop.sync()
    assert desktop("sync").err == ""
    assert [desktop.read(path) for path in NOTES[:3]] == [None] * 3
    assert desktop.json("status", expect=None)["store"] and "vanished" not in desktop("status", expect=None).out


def test_an_edit_beats_a_deletion(fleet, laptop, desktop, notes):
    laptop.home.wipe(NOTES[0])
    desktop.append(NOTES[0], "Still true.\n")
    fleet.sync()
    (text,) = texts(fleet, NOTES[0])
    assert text.endswith("Still true.\n")
    fleet.assert_at_rest()


def test_a_wipe_does_not_spread_and_is_reported(fleet, laptop, desktop, notes):
    laptop.home.wipe(".codex/memories")
    assert "and 3 more: vanished here" in laptop("sync").err
    assert "and 3 more: vanished on laptop" in desktop("sync").err
    assert all(map(desktop.read, NOTES))
    fleet.assert_at_rest()
    assert "and 3 more vanished on laptop" in desktop("status").out

    laptop("restore", "--yes")
    fleet.sync()
    assert "vanished" not in desktop("status").out


def test_what_was_wiped_here_comes_back_with_a_change_elsewhere(fleet, laptop, desktop, notes):
    edit(laptop, "worth", "not worth", NOTES[0])
    laptop("backup")
    laptop.home.wipe(".codex/memories")
    edit(desktop, "worth", "well worth", NOTES[0])
    desktop.sync()
    laptop.sync(expect=None)
    assert "well worth" in laptop.read(NOTES[0]) and laptop.read(NOTES[1]) is None


def test_a_memory_that_is_too_large_to_merge_is_named(laptop, desktop, monkeypatch):
    monkeypatch.setattr("backup.capture.file_items.MAX_CHUNK", 20)
    laptop.write(RULES, TEXT)
    laptop.sync()
    assert "CLAUDE.md: it is over 8 MiB" in desktop("sync", expect=3).err


def test_a_stump_does_not_spread_but_the_edit_before_it_does(fleet, laptop, desktop, both):
    edit(laptop, "tabs", "spaces")
    laptop("backup")
    laptop.write(RULES, "# Rules\n")
    assert "lost most of its text here" in laptop("sync", expect=3).err
    assert "lost most of its text on laptop" in desktop("sync").err
    assert desktop.read(RULES) == TEXT.replace("tabs", "spaces")
    fleet.assert_at_rest(expect=None)
    assert laptop.read(RULES) == "# Rules\n"
    assert "lost most of the text on laptop" in desktop("status").out


def test_a_restore_gives_a_shortened_memory_as_its_only_machine_left_it(laptop, desktop):
    for text in (TEXT, "# Rules\n"):
        laptop.write(RULES, text)
        laptop("backup")
    laptop("push")
    desktop("restore", "--from", "nas")
    assert desktop.read(RULES) == "# Rules\n"


@pytest.mark.parametrize("backed_up", [True, False])
def test_an_undo_is_neither_a_deletion_nor_an_edit(fleet, laptop, desktop, both, backed_up):
    edit(laptop, "tabs", "spaces")
    laptop.write(NOTES[0], "A new memory.\n")
    laptop.sync()
    desktop.sync() if backed_up else desktop("restore", "--from", "nas")
    desktop("sync", "--undo")
    assert (desktop.read(RULES), desktop.read(NOTES[0])) == (TEXT, None)
    desktop("backup")
    desktop("push")
    assert actions(laptop.sync()) == []
    assert sorted(actions(desktop.sync())) == ["replace", "write"]
    assert texts(fleet) == {TEXT.replace("tabs", "spaces")}


@pytest.mark.parametrize(
    "setting", ['sources = ["claude-code"]', '[exclude]\npatterns = ["one.md"]'], ids=["disabled", "excluded"]
)
def test_what_is_left_out_here_is_neither_deleted_there_nor_written_here(fleet, laptop, desktop, notes, setting):
    file = desktop.use().context.config_file
    before = file.read_text()
    file.write_text(f"{setting}\n{before}" if "sources" in setting else f"{before}\n{setting}\n")
    old = desktop.read(NOTES[0])
    desktop.sync()
    laptop.append(NOTES[0], "More.\n")
    fleet.sync()
    assert (laptop.read(NOTES[0]), desktop.read(NOTES[0])) == (old + "More.\n", old)
    file.write_text(before)
    desktop.sync()
    assert desktop.read(NOTES[0]) == old + "More.\n"


def test_a_forgotten_memory_is_not_deleted_elsewhere_nor_written_back(fleet, laptop, desktop, notes):
    text = laptop.read(NOTES[0])
    laptop("forget", "--memory", "one.md", "--yes")
    laptop.home.wipe(NOTES[0])
    laptop.sync()
    desktop("pull", "--yes")
    fleet.add("server", "root").write(NOTES[0], text)
    fleet.sync()
    assert (laptop.read(NOTES[0]), desktop.read(NOTES[0])) == (None, text)


def link(machine, path, target):
    (machine.home.path / path).parent.mkdir(parents=True, exist_ok=True)
    (machine.home.path / path).unlink(missing_ok=True)
    os.symlink(machine.home.path / target, machine.home.path / path)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
class TestLinks:
    OTHER, TARGET = ".codex/AGENTS.md", "dotfiles/agents.md"

    @pytest.fixture(autouse=True)
    def linked(self, fleet, laptop, desktop):
        def step():
            laptop.write(self.TARGET, TEXT)
            link(laptop, RULES, self.TARGET)
            link(laptop, self.OTHER, self.TARGET)
            fleet.sync()

        fleet.prepare("linked", step)

    def test_links_that_share_a_target_are_merged_once(self, fleet, laptop, desktop):
        desktop.append(RULES, "- desktop\n")
        edit(desktop, "tabs", "spaces", self.OTHER)
        laptop.append(self.TARGET, "- laptop\n")
        desktop.sync()
        assert actions(laptop.sync()) == ["merge"]
        fleet.sync()
        assert (laptop.home.path / RULES).is_symlink() and (laptop.home.path / self.OTHER).is_symlink()
        assert texts(fleet) | texts(fleet, self.OTHER) == {TEXT.replace("tabs", "spaces") + "- desktop\n- laptop\n"}
        fleet.assert_at_rest()

    def test_a_links_target_is_never_deleted(self, laptop, desktop):
        desktop.home.wipe(RULES, self.OTHER)
        desktop.sync()
        assert "here it is a link" in laptop("sync", expect=3).err
        assert laptop.read(self.TARGET) == laptop.read(RULES) == TEXT

    def test_a_dangling_link_is_no_deletion_and_catches_up_later(self, fleet, laptop, desktop):
        (laptop.home.path / "dotfiles").rename(laptop.home.path / "unplugged")
        desktop.append(RULES, "More.\n")
        fleet.sync(expect=None)
        assert desktop.read(RULES) == TEXT + "More.\n" and not (laptop.home.path / "dotfiles").exists()
        (laptop.home.path / "unplugged").rename(laptop.home.path / "dotfiles")
        laptop.sync()
        assert laptop.read(self.TARGET) == TEXT + "More.\n"


class TestProjects:
    TRACKED, LOCAL = "src/billing/CLAUDE.md", "src/billing/CLAUDE.local.md"

    @pytest.fixture(autouse=True)
    def clones(self, fleet, laptop, desktop):
        for machine in fleet.machines:
            project = machine.home.project("src/billing", remote="https://example.com/acme/billing.git")
            record = {"type": "user", "sessionId": machine.label, "cwd": str(project), "message": {"content": "Hi"}}
            machine.home.write_jsonl(f".claude/projects/{folder_name(str(project))}/{machine.label}.jsonl", [record])
        laptop.write(self.LOCAL, TEXT)

    def test_a_file_that_git_tracks_is_left_to_git(self, fleet, laptop, desktop):
        laptop.write(self.TRACKED, TEXT)
        laptop("backup")
        laptop.home.git("src/billing", "add", "CLAUDE.md")
        fleet.sync()
        assert (desktop.read(self.TRACKED), desktop.read(self.LOCAL)) == (None, TEXT)

    def test_a_projects_memory_goes_there_and_back(self, fleet, laptop, desktop):
        here, there = (
            f".claude/projects/{folder_name(str(one.home.path / 'src/billing'))}/memory/MEMORY.md"
            for one in (laptop, desktop)
        )
        laptop.write(here, TEXT)
        fleet.sync()
        edit(desktop, "tabs", "spaces", there)
        desktop.sync()
        laptop.sync()
        assert laptop.read(here) == TEXT.replace("tabs", "spaces")
        assert len(os.listdir(laptop.home.path / ".claude/projects")) == 1

    def test_git_clean_is_no_deletion(self, fleet, laptop, desktop):
        fleet.sync()
        desktop.home.git("src/billing", "clean", "-fdxq")
        desktop.sync()
        laptop.sync()
        assert texts(fleet, self.LOCAL) == {TEXT}

    def test_excluding_the_project_is_no_deletion(self, fleet, laptop, desktop):
        fleet.sync()
        desktop("exclude", "add", desktop.home.path / "src/billing")
        desktop.sync()
        laptop.append(self.LOCAL, "More.\n")
        fleet.sync()
        assert (laptop.read(self.LOCAL), desktop.read(self.LOCAL)) == (TEXT + "More.\n", TEXT)

    def test_a_removed_clone_is_no_deletion(self, fleet, laptop, desktop):
        fleet.sync()
        desktop.home.wipe("src/billing")
        desktop.sync()
        laptop.sync()
        assert laptop.read(self.LOCAL) == TEXT and not (desktop.home.path / "src/billing").exists()


def test_a_restore_from_another_machine_follows_the_same_rules(fleet, laptop, desktop, both, notes):
    edit(laptop, "tabs", "spaces")
    laptop.home.wipe(NOTES[0])
    laptop.sync()
    edit(desktop, "small", "tiny")
    desktop.home.wipe(NOTES[1])
    desktop("backup")
    desktop.append(RULES, "Not backed up yet.\n")

    assert sorted(actions(desktop.json("restore", "--from", "nas"))) == ["delete", "merge"]
    assert (desktop.read(NOTES[0]), desktop.read(NOTES[1])) == (None, None)
    edit(desktop, "spaces", "two spaces")
    desktop.sync()
    laptop.sync()
    assert texts(fleet) == {TEXT.replace("tabs", "two spaces").replace("small", "tiny") + "Not backed up yet.\n"}
