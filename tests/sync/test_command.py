"""`hansard sync` itself: its options, the schedule and `setup`, and another machine's `forget`."""

import os
import subprocess
from unittest import mock

import pytest

from backup.files import remove_tree
from backup.sources.claude_code import folder_name
from fixtures.agents import minimax_code
from fixtures.home import Home
from fixtures.script import Turn
from hansard.cli import setup, sync_report
from tests.offsite import location_of
from tests.schedule.stand_ins import stand_ins as stand_ins
from tests.sync.fleet import FleetMachine

RULES, NOTE = ".claude/CLAUDE.md", ".codex/memories/note.md"
SESSION = "0b7e1c52-5d3a-4f0e-9a41-6c2f8d9e7a10"


def transcript(machine):
    return f".claude/projects/{folder_name(str(machine.home.path / 'app'))}/{SESSION}.jsonl"


@pytest.fixture
def worked(fleet, laptop, desktop):
    """The laptop has pushed a conversation, a memory and instructions."""

    def step():
        project, _ = (machine.home.project("app") for machine in (laptop, desktop))
        record = {"type": "user", "sessionId": SESSION, "cwd": str(project), "message": {"content": "The pelican plan"}}
        laptop.home.write_jsonl(transcript(laptop), [record])
        laptop.write(RULES, "Use tabs.\n")
        laptop.write(NOTE, "A note.\n")
        laptop.sync()

    fleet.prepare("worked", step)


def arrived(machine):
    return [machine.read(path) is not None for path in (transcript(machine), RULES, NOTE)]


@pytest.fixture
def unattended(monkeypatch, stand_ins):
    """What a scheduler or the watcher starts, which changes its process."""
    monkeypatch.setattr(os, "setpriority", lambda *_: None, raising=False)
    monkeypatch.chdir(os.getcwd())

    def run(machine, *options, expect=0):
        hansard = machine.use()
        with mock.patch.dict(os.environ):
            return hansard("schedule", "run", *options, expect=expect)

    return run


def configure(machine, text):
    machine.append(machine.use().context.config_file, f"\n{text}\n")


def test_a_new_machine_needs_only_the_remote_and_a_sync(fleet, desktop, worked):
    said = desktop("sync").out
    assert "Updated 1 conversation, 1 memory and 1 instruction file here" in said
    assert arrived(desktop) == [True, True, True]
    assert "up to date" in desktop("sync").out
    fleet.assert_at_rest()


def test_without_a_remote_it_says_what_to_do(hansard):
    assert "hansard remote add" in hansard("sync", expect=1).err


def test_a_dry_run_shows_what_would_arrive_and_changes_nothing(fleet, desktop, worked):
    desktop.write(".codex/AGENTS.md", "Not backed up yet.\n")
    before = desktop.home.files(), fleet.remote_files()
    assert [step["action"] for step in desktop.sync("--dry-run")["steps"]] == ["write"] * 3
    assert (desktop.home.files(), fleet.remote_files()) == before


@pytest.mark.parametrize(
    ("options", "expected"),
    [(("--only", "memories"), [False, True, True]), (("--source", "claude-code"), [True, True, False])],
    ids=["kind", "agent"],
)
def test_a_limited_sync_leaves_the_rest_for_the_next(desktop, worked, options, expected):
    desktop.sync(*options)
    assert arrived(desktop) == expected
    desktop.sync()
    assert arrived(desktop) == [True, True, True]


def test_on_a_terminal_it_asks_first(desktop, worked, monkeypatch):
    monkeypatch.setattr(sync_report, "is_terminal", lambda stream: True)
    assert "1 conversation" in desktop("sync", stdin="n\n", expect=1).out
    assert arrived(desktop) == [False, False, False]
    desktop("sync", "--yes")
    assert arrived(desktop) == [True, True, True]


def test_an_undone_sync_is_brought_again(desktop, worked):
    desktop.sync("--only", "memory")
    desktop("sync", "--undo")
    assert arrived(desktop) == [False, False, False]
    desktop.sync("--only", "memory")
    assert arrived(desktop) == [False, True, True]


def test_only_the_last_syncs_keep_their_undo_copies(laptop, desktop, worked, monkeypatch):
    monkeypatch.setattr("restore.undo.journal.KEPT_SYNCS", 2)
    desktop("restore", "--from", "nas")
    for line in "abc":
        laptop.append(RULES, f"{line}\n")
        laptop.sync()
        desktop.sync()
    assert sorted(os.listdir(desktop.use().context.state_dir / "undo")) == ["000001", "000003", "000004"]


def test_what_comes_from_one_remote_goes_on_to_another(fleet, laptop, desktop, worked):
    desktop("remote", "add", "usb", fleet.folder / "usb", "--plain")
    desktop.sync("--only", "history")
    server = FleetMachine(fleet, "server", Home(fleet.folder / "server"))
    server("remote", "add", "usb", fleet.folder / "usb", "--plain")
    server.sync()
    assert server.read(RULES) == "Use tabs.\n"
    remove_tree(fleet.folder / "usb")
    assert [bool(remote["error"]) for remote in desktop.sync(expect=3)["remotes"]] == [False, True]
    assert arrived(desktop) == [True, True, True]


@pytest.mark.parametrize("kind", ["repository", "daemon"])
def test_it_goes_there_and_back_through_a_git_remote(fleet, monkeypatch, kind):
    with location_of(kind, fleet.remote, monkeypatch) as fleet.location:
        laptop, desktop = fleet.add("laptop", "ada"), fleet.add("desktop", "ada-lovelace")
        laptop.write(RULES, "Use tabs.\n")
        fleet.sync()
        laptop.append(RULES, "From the laptop.\n")
        desktop.append(RULES, "From the desktop.\n")
        fleet.sync()
        assert laptop.read(RULES) == desktop.read(RULES) == "Use tabs.\nFrom the desktop.\nFrom the laptop.\n"
        fleet.assert_at_rest()


def test_a_lost_store_is_pulled_back_first(laptop, worked):
    remove_tree(laptop.use().context.store_path)
    laptop.append(RULES, "More.\n")
    assert laptop.sync()["snapshots"] == [2]


def test_an_idle_sync_loads_no_planner_and_no_option_parser(fleet, desktop, worked):
    fleet.sync()
    desktop.sync()
    hansard = desktop.use()
    python, *arguments = hansard.command("sync")
    desktop.fleet.monkeypatch.undo()
    loaded = subprocess.run([python, "-X", "importtime", *arguments], env=desktop.home.env(), capture_output=True)
    assert b"up to date" in loaded.stdout and b"restore.sync.changes" in loaded.stderr
    assert b"restore.plan" not in loaded.stderr and b"typer" not in loaded.stderr


def test_rows_that_wait_for_a_database_cost_nothing_until_it_is_there(laptop, desktop):
    project, _ = (machine.home.project("app") for machine in (laptop, desktop))
    minimax_code.add_conversation(laptop.home, project, [Turn("A question", "An answer.")])
    laptop.sync()
    assert "wait" in {step["action"] for step in desktop.sync()["steps"]}
    assert desktop.sync()["steps"] == [] and "Start that once" in desktop("sync").out
    minimax_code.first_start(desktop.home)
    assert ("table", "write") in {(step["kind"], step["action"]) for step in desktop.sync()["steps"]}
    assert "up to date" in desktop("sync").out


def test_an_unattended_run_writes_to_agents_only_if_that_was_chosen(desktop, worked, unattended):
    unattended(desktop)
    assert arrived(desktop) == [False, False, False]
    configure(desktop, '[sync]\nautomatic = true\nonly = ["memory"]')
    unattended(desktop, "--no-push")
    assert arrived(desktop) == [False, False, False]
    assert "updated 2" in unattended(desktop).out
    assert arrived(desktop) == [False, True, True]


def test_status_tells_of_an_automatic_sync_that_fails(desktop, worked, unattended):
    configure(desktop, "[sync]\nautomatic = true")
    (desktop.home.path / RULES).mkdir(parents=True)
    unattended(desktop, expect=3)
    assert "automatic sync failed: could not bring over ~/.claude/CLAUDE.md" in desktop("status").out
    assert desktop.read(NOTE)
    desktop.home.wipe(RULES)
    desktop.sync()
    assert desktop.read(RULES) and "automatic sync" not in desktop("status").out


def test_neither_yes_nor_a_schedule_agrees_to_another_machines_forget(laptop, desktop, worked, unattended):
    desktop("pull")
    laptop("forget", "--conversation", SESSION, "--yes")
    laptop.sync()
    desktop.write(".codex/AGENTS.md", "From the desktop.\n")
    configure(desktop, "[sync]\nautomatic = true")

    assert desktop.sync("--dry-run", expect=3)["steps"] == []
    assert "hansard pull" in desktop("sync", "--yes", expect=3).err
    assert "hansard pull" in unattended(desktop).out
    assert "hansard pull" in desktop("status").out
    assert b"pelican" in desktop.use().everything_stored() and arrived(desktop) == [False, False, False]
    laptop.sync()
    assert laptop.read(".codex/AGENTS.md") == "From the desktop.\n"

    desktop("pull", "--yes")
    desktop.sync()
    assert b"pelican" not in desktop.use().everything_stored() and arrived(desktop) == [False, True, True]


@pytest.mark.parametrize(
    ("options", "answers", "joins", "is_automatic"),
    [(("--yes",), "", False, False), (("--yes", "--sync"), "", True, True), ((), "y\nn\nn\n", True, False)],
    ids=["yes", "sync", "asked"],
)
def test_setup_offers_to_join(fleet, worked, monkeypatch, stand_ins, options, answers, joins, is_automatic):
    monkeypatch.setattr(setup, "can_ask", lambda: True)
    server = FleetMachine(fleet, "server", Home(fleet.folder / "server"))
    server.write(".codex/AGENTS.md", "Its own.\n")
    server("setup", "--no-schedule", "--remote", fleet.remote, "--key", fleet.key, *options, stdin=answers)
    assert (server.read(RULES) is not None, server.use().context.config.sync.automatic) == (joins, is_automatic)


def test_an_agent_that_only_the_other_machine_declares_is_named_and_arrives_once_declared(laptop, desktop):
    declaration = '[custom.my-agent]\nroots = ["~/.my-agent"]\nmemories = ["*.md"]'
    configure(laptop, declaration)
    laptop.write(".my-agent/notes.md", "Tabs.\n")
    laptop.sync()
    assert "my-agent, an agent unknown here" in desktop("sync", "--yes").err
    configure(desktop, declaration)
    assert not desktop("sync", "--yes").err
    assert desktop.read(".my-agent/notes.md") == "Tabs.\n"
