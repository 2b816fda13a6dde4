"""Sync finds where each project is here, or lets it wait."""

import pytest

from backup.sources.claude_code import folder_name
from fixtures.agents import codex
from restore.paths import clones
from tests.restore.helpers import turns
from tests.restore.test_identity import REMOTE, claude_folders, clone, memory_of, talk
from tests.sync.talk import Talk


@pytest.fixture
def billing(fleet, laptop):
    def step():
        project = laptop.home.project("work/billing", remote=REMOTE)
        talk(laptop.home, project, "first")
        codex.add_conversation(laptop.home, project, turns(1))
        laptop.write(memory_of(project), "Tuesdays.\n")
        laptop.sync()
        return project

    return fleet.prepare("billing", step)


def planted(machine):
    return [*machine.home.files(".claude/projects"), *machine.home.files(".codex/sessions")]


def test_a_clone_in_the_home_is_found_and_the_way_back_needs_no_search(fleet, laptop, desktop, billing):
    there = clone(billing, desktop.home, "src/money")
    assert desktop.sync()["waiting"] == []
    clone(billing, laptop.home, "second")
    talk(desktop.home, there, "second")
    desktop.append(memory_of(there), "Fridays.\n")
    desktop.sync()
    assert laptop.sync()["waiting"] == []
    assert claude_folders(desktop.home) == {folder_name(str(there))}
    assert claude_folders(laptop.home) == {folder_name(str(billing))}
    assert laptop.read(memory_of(billing)) == "Tuesdays.\nFridays.\n"
    assert laptop.read(f".claude/projects/{folder_name(str(billing))}/second.jsonl")
    fleet.assert_at_rest()


def test_a_project_waits_without_a_search_in_every_run_until_it_is_cloned(fleet, desktop, billing, monkeypatch):
    desktop.home.project("src/other")
    (waiting,) = desktop.sync()["waiting"]
    assert REMOTE in waiting["clone"]
    assert planted(desktop) == []
    with monkeypatch.context() as patch:
        patch.delattr(clones, "search_clones")
        desktop.write("src/other/notes.txt", "No clone.\n")
        assert desktop.sync()["waiting"] == [waiting]
    there = clone(billing, desktop.home, "src/other/money")
    assert desktop.sync()["waiting"] == []
    assert desktop.read(memory_of(there)) == "Tuesdays.\n"
    assert len(planted(desktop)) == 3
    fleet.sync()
    fleet.assert_at_rest()


@pytest.mark.parametrize("here", ["several", "fork", "plain"])
def test_it_waits_for_a_mapping_where_no_folder_is_certainly_the_project(fleet, laptop, desktop, billing, here):
    if here == "several":
        there, _ = (clone(billing, desktop.home, folder) for folder in ("a/billing", "b/money"))
    elif here == "fork":
        there = clone(billing, desktop.home, "work/billing", "https://example.com/grace/billing.git")
    else:
        there = desktop.home.project("work/billing")
    assert len(desktop.sync()["waiting"]) == 1
    assert ("several clones" in desktop("sync", "--dry-run").out) == (here == "several")
    assert planted(desktop) == []
    assert desktop.sync("--map", f"{billing}={there}")["waiting"] == []
    desktop.append(memory_of(there), "Fridays.\n")
    desktop.sync()
    assert laptop.sync()["waiting"] == []
    assert laptop.read(memory_of(billing)) == "Tuesdays.\nFridays.\n"
    fleet.sync()
    fleet.assert_at_rest()


def test_a_mapping_on_one_machine_ends_the_wait_on_the_other(fleet, laptop, desktop):
    notes, docs = laptop.home.project("notes"), desktop.home.project("docs")
    talk(laptop.home, notes, "first")
    talk(desktop.home, docs, "second")
    fleet.sync()
    assert len(laptop.sync()["waiting"]) == 1
    desktop.sync("--map", f"{notes}={docs}")
    assert laptop.sync()["waiting"] == []
    assert len(planted(laptop)) == len(planted(desktop)) == 2
    assert claude_folders(laptop.home) == {folder_name(str(notes))}


def test_nothing_is_written_for_a_project_that_is_excluded_here(desktop, billing):
    there = clone(billing, desktop.home, "clients/money")
    desktop("exclude", "add", there, "--keep")
    assert desktop.sync()["waiting"] == []
    assert planted(desktop) == []
    desktop("exclude", "remove", there)
    desktop.sync()
    assert len(planted(desktop)) == 3


def test_a_folder_of_an_unknown_project_is_not_planted(laptop, desktop):
    laptop.write(".claude/projects/-srv-long-gone/memory/MEMORY.md", "Mondays.\n")
    laptop.sync()
    desktop.sync()
    assert planted(desktop) == []


def test_each_clone_keeps_its_conversations_on_the_way_back(fleet, laptop, desktop, billing):
    laptop.home.git(billing, "worktree", "add", "--quiet", str(tree := laptop.home.path / "trees/fix"))
    second = clone(billing, laptop.home, "copy")
    for id, folder in (("tree", tree), ("second", second)):
        talk(laptop.home, folder, id)
    laptop.sync()
    before = planted(laptop)
    there = clone(billing, desktop.home, "src/billing")
    desktop.sync()
    for id in ("tree", "second"):
        desktop.append(f".claude/projects/{folder_name(str(there))}/{id}.jsonl", "{}\n")
    desktop.append(memory_of(there), "Fridays.\n")
    desktop.sync()
    assert laptop.sync()["waiting"] == []
    assert planted(laptop) == before
    for id, folder in (("tree", tree), ("second", second)):
        assert laptop.read(f".claude/projects/{folder_name(str(folder))}/{id}.jsonl").endswith("{}\n")
    assert laptop.read(memory_of(billing)) == "Tuesdays.\nFridays.\n"
    fleet.sync()
    fleet.assert_at_rest()
    assert [len(machine.home.read_jsonl(".claude/history.jsonl")) for machine in fleet.machines] == [3, 3]


def test_a_clone_that_moved_is_found_again_and_a_removed_one_waits(fleet, laptop, desktop, billing):
    there = clone(billing, desktop.home, "src/money")
    desktop.sync()
    moved = there.rename(there.with_name("cash"))
    laptop.append(memory_of(billing), "Fridays.\n")
    laptop.sync()
    desktop.sync()
    assert desktop.read(memory_of(moved)) == "Tuesdays.\nFridays.\n"
    desktop("restore", expect=None)
    assert desktop.read(f".claude/projects/{folder_name(str(moved))}/first.jsonl")
    desktop.home.wipe("src")
    talk(laptop.home, billing, "later")
    laptop.sync()
    assert len(desktop.sync()["waiting"]) == 1
    assert not any("later" in name for name in planted(desktop))
    laptop.sync()
    assert laptop.read(memory_of(billing)) == "Tuesdays.\nFridays.\n"


@pytest.mark.parametrize(
    ("why", "source"),
    [("excluded", "codex"), ("excluded", "minimax-code"), ("waiting", "gemini-cli"), ("waiting", "opencode")],
)
def test_no_log_and_no_row_tells_of_a_project_until_it_has_a_place(fleet, laptop, desktop, source, why):
    here, there = Talk(laptop, source, "work/hush"), Talk(desktop, source, "elsewhere")
    id = here.begin("for the client only")
    if why == "excluded":
        desktop("exclude", "add", desktop.home.project("work/hush"))
    laptop.sync()
    desktop.sync()
    here.go_on(id, "for the client again", 1)
    laptop.sync()
    desktop.sync()
    ours = desktop.use().context
    own = [
        desktop.home.relative(path) for path in (ours.store_path, ours.machine_dir, ours.cache_dir, ours.config_file)
    ]
    files = {path: data for path, data in desktop.home.files().items() if not path.startswith((*own, "work/"))}
    assert [path for path, data in files.items() if b"hush" in data or b"for the client" in data] == []

    if why == "waiting":
        assert f"(recorded as {here.project})" in desktop("sync", "--dry-run").out
        desktop.sync("--map", f"{here.project}={there.project}")
        assert there.held() == {id: ["for the client only", "for the client again"]}


def test_a_projects_prompts_wait_with_it_and_then_come_once(fleet, laptop, desktop, billing):
    logs = (".claude/history.jsonl", codex.PROMPTS)
    desktop.sync()
    assert [desktop.read(log) for log in logs] == [None, None]
    clone(billing, desktop.home, "src/money")
    desktop.sync()
    laptop.sync()
    assert [len(machine.home.read_jsonl(log)) for machine in fleet.machines for log in logs] == [1] * 4
