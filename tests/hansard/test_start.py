"""However Hansard is started, a project's modules never run in place of what it imports."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

import hansard as package
from backup.files import remove_tree, save_state
from backup.schedule import environment
from backup.schedule.alarm import FAILURES
from backup.schedule.job import HOUR, ScheduledJob
from fixtures.script import Turn
from hansard.detach import spawn_routine
from memory.replay import workers
from tests.memory.archive import talk
from tests.support import not_under_wine, posix_only

SCRIPT = Path(sysconfig.get_path("scripts"), "hansard")
needs_script = not_under_wine("pip made no hansard.exe")
# The last two are not installed, but the standard library tries to import them.
MODULES = ("backup", "restore", "memory/__init__", "git", "typer", "json", "signal", "org", "msvcrt")
TRAP = "raise SystemExit(f'ran {__file__}')"


@pytest.fixture
def project(home, hansard, monkeypatch):
    """The current folder, which is also on PYTHONPATH."""
    reply = "Its query reads the whole table of tusks, because the migration that adds the index was never run."
    talk(home, Turn("Why is the walrus slow?", reply))
    hansard("import")
    for name in MODULES:
        home.write(f"trap/{name}.py", TRAP)
    monkeypatch.chdir(home.path / "trap")
    monkeypatch.setenv("PYTHONPATH", ".")
    return home.path / "trap"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize(
    ("start", "python_path"),
    [
        pytest.param([SCRIPT], ".", id="script", marks=needs_script),
        pytest.param([sys.executable, "-m", "hansard"], "", id="module"),
        pytest.param([sys.executable, "-P", "-m", "hansard"], f"elsewhere{os.pathsep}", id="empty entry"),
    ],
)
def test_the_current_folder_is_not_imported_from(project, monkeypatch, start, python_path):
    monkeypatch.setenv("PYTHONPATH", python_path)
    assert "walrus slow" in output_of(*start, "search", "walrus", "--json")


@needs_script
def test_a_project_on_the_path_comes_last_even_with_libraries_installed_in_it(project, home, monkeypatch):
    for name in ("org.py", "msvcrt.py"):
        (project / name).unlink()
    (project / "vendored-1.0.dist-info").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(project))
    assert json.loads(output_of(SCRIPT, "restore", "--dry-run", "--json", cwd=home.path))["steps"] == []


@posix_only
def test_an_installation_that_is_found_through_the_path_still_works(project, home, tmp_path, monkeypatch):
    venv.create(tmp_path / "empty", symlinks=True)
    (tmp_path / "target").mkdir()
    for name in ("backup", "hansard", "memory", "restore"):
        (tmp_path / "target" / name).symlink_to(Path(package.__file__).parents[1] / name)
    folders = project, tmp_path / "target", Path(msgspec.__file__).parents[1]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))
    output_of(tmp_path / "empty/bin/python", "-m", "hansard", "install", "claude-code-auto")
    assert "walrus" in first_hook(home)


def first_hook(home):
    (group,) = json.loads(home.read(".claude/settings.json"))["hooks"]["SessionStart"]
    event = {"hook_event_name": "SessionStart", "session_id": "now", "cwd": str(home.path / "work/app")}
    return output_of("sh", "-c", group["hooks"][0]["command"], input=json.dumps(event))


@posix_only
def test_the_commands_that_we_write_pass_over_a_projects_own_hansard(project, home, hansard):
    output_of(SCRIPT, "install", "claude-code-auto")
    for name in ("hansard.py", "sitecustomize.py"):
        (project / name).write_text(TRAP)
    assert "walrus" in first_hook(home)
    server = json.loads(home.read(".claude.json"))["mcpServers"]["hansard"]
    assert "Usage" in output_of(server["command"], *server["args"], "--help")
    assert spawn_routine(None, push=False, output=subprocess.DEVNULL).wait() == 0


def test_a_scheduled_job_passes_over_a_projects_own_hansard(project, hansard, tmp_path):
    (project / "hansard.py").write_text(TRAP)
    store, variables = str(hansard.context.store_path), environment.record(hansard.context)
    job = ScheduledJob("cron", "job", HOUR, datetime.now(UTC), sys.executable, store, variables)
    save_state(tmp_path / "job.json", job)
    assert "backup" in output_of(*job.command(tmp_path / "job.json"), "--trial")


@posix_only
def test_hooks_that_were_installed_without_python_options_work_and_count_as_current(project, home, hansard):
    hansard("install", "claude-code-auto")
    for path in (".claude/settings.json", ".claude.json"):
        settings = json.dumps(json.loads(home.read(path)))
        assert "-E" in settings
        home.write(path, settings.replace(" -E ", " ").replace('"-E", ', ""))
    (receipts,) = (path for path in home.path.glob(".local/**/*.json") if b'"options"' in path.read_bytes())
    receipts.write_bytes(receipts.read_bytes().replace(b'"options"', b'"unknown"'))
    assert "walrus" in first_hook(home)
    assert [one["faults"] for one in hansard.json("status")["wiring"]] == [[]]


def test_replays_workers_pass_over_the_project_and_leave_the_variables_as_they_were(project, hansard, monkeypatch):
    monkeypatch.setattr(workers, "PARALLEL_FROM", 0)
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    before = dict(os.environ)
    hansard("replay", "--rebuild")
    assert "walrus slow" in hansard("search", "walrus", "--json").out
    assert dict(os.environ) == before


@posix_only
def test_the_users_own_program_gets_their_path(project, home, hansard):
    hansard.configure('on_failure = "echo $PYTHONPATH > seen"')
    remove_tree(hansard.context.store_path)
    hansard.context.store_path.write_text("not a store")
    for _ in range(FAILURES):
        assert spawn_routine(None, push=False, output=subprocess.DEVNULL).wait() == 1
    assert home.read("seen") == b".\n"
