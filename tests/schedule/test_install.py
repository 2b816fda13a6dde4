import os
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from backup.files import save_state
from fixtures.home import Home
from tests.support import TRANSCRIPT, as_advised, lines, needs, posix_only, stored_files

AWKWARD = """a b%h 100% $HOME ${x} "q" 'r' \\\\ \\% ; #é&<"""
SCHEDULERS = ("systemd", "cron", "launchd", "Task Scheduler")
OTHERS = b"MAILTO=ada\n# caf\xe9\r\n\n0 3 * * * /bin/date +\\%F # hansard-000000000000\n@reboot true"


def unit(home, kind):
    (path,) = home.path.glob(f".config/systemd/user/hansard-*.{kind}")
    return path


def exec_start(home):
    (line,) = re.findall(r"^ExecStart=(.*)", unit(home, "service").read_text(), re.M)
    assert not re.search("[%$]", line.replace("%%", "").replace("$$", ""))
    return [word.replace("%%", "%").replace("$$", "$") for word in shlex.split(line)]


def analyze(*arguments, home):
    (home.path / "run").mkdir(exist_ok=True)
    environment = os.environ | {"XDG_RUNTIME_DIR": str(home.path / "run"), "TZ": "UTC"}
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True, env=environment)


@pytest.fixture
def awkward(hansard, tmp_path, monkeypatch, stand_ins):
    """A home, and a Python, at paths full of what schedulers and shells treat specially."""
    home = Home(tmp_path / AWKWARD)
    hansard.use(home)
    (home.path / "venv").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(home.path / "venv" / os.path.relpath(sys.executable, sys.prefix)))
    home.write(TRANSCRIPT, lines(1))
    return home


@needs("systemd-analyze")
def test_systemd_accepts_the_units_and_their_command_backs_up_from_an_empty_environment(hansard, awkward):
    hansard("schedule", "install")
    verdict = analyze("verify", unit(awkward, "timer"), unit(awkward, "service"), home=awkward)
    assert (verdict.returncode, verdict.stderr) == (0, "")
    awkward.append(TRANSCRIPT, lines(1, seed=1))
    subprocess.run(exec_start(awkward), env={}, cwd="/", check=True)
    assert stored_files(hansard)[TRANSCRIPT] == lines(1) + lines(1, seed=1)


@needs("systemd-analyze")
@pytest.mark.parametrize(
    ("every", "times"), [("15m", "00:15 00:30"), ("1h", "01:00 02:00"), ("6h", "06:00 12:00"), ("1d", "00:00 00:00")]
)
def test_the_timer_fires_at_the_interval_and_catches_up(hansard, home, stand_ins, no_trial, every, times):
    hansard("schedule", "install", "--every", every)
    text = unit(home, "timer").read_text()
    calendar = re.findall("OnCalendar=(.*)", text)[0]
    answer = analyze("calendar", "--iterations=2", "--base-time=2026-03-01 00:00:01", calendar, home=home)
    assert re.findall(r"2026-03-0\d (\d\d:\d\d):00 UTC", answer.stdout) == times.split()
    assert "Persistent=true" in text


@pytest.mark.parametrize("halves_backslashes", [False, True], ids=["cronie", "debian"])
def test_the_cron_line_backs_up_from_an_empty_environment(hansard, awkward, stand_ins, no_trial, halves_backslashes):
    stand_ins.only("cron")
    hansard("schedule", "install")
    save_state(hansard.context.state_dir / "schedule/started.json", {"time": "2020-01-01T00:00:00Z"})
    assert stand_ins.run_cron_line(halves_backslashes) == 0
    assert stored_files(hansard)[TRANSCRIPT] == lines(1)


def test_the_launchd_agent_catches_up_and_backs_up_from_an_empty_environment(hansard, awkward, stand_ins, no_trial):
    stand_ins.only("launchd")
    hansard("schedule", "install", "--every", "8h")
    (path,) = awkward.path.glob("Library/LaunchAgents/*.plist")
    agent = plistlib.loads(path.read_bytes())
    assert agent["StartCalendarInterval"] == [{"Hour": hour, "Minute": 0} for hour in (0, 8, 16)]
    assert (agent["Label"], agent["RunAtLoad"], agent["ProcessType"]) == (path.stem, True, "Background")
    assert stand_ins.calls("launchctl")[-1] == ["launchctl", "bootstrap", f"gui/{os.getuid()}", str(path)]
    subprocess.run(agent["ProgramArguments"], env={}, cwd="/", check=True)
    assert stored_files(hansard)[TRANSCRIPT] == lines(1)


def test_the_windows_task_runs_on_battery_and_catches_up(hansard, tmp_path, stand_ins, no_trial):
    hansard.use(Home(tmp_path / "Ada & <Bob's> 100% é"))
    stand_ins.only("Task Scheduler")
    hansard("schedule", "install", "--every", "2h")
    task = {e.tag.partition("}")[2]: e.text for e in ElementTree.parse(stand_ins.state / "task.xml").iter()}
    assert (task["Interval"], task["StartWhenAvailable"]) == ("PT120M", "true")
    assert task["DisallowStartIfOnBatteries"] == task["StopIfGoingOnBatteries"] == "false"
    assert task["Arguments"].endswith(f'--job "{hansard.context.state_dir}/schedule/job.json"')


@pytest.mark.parametrize(("scheduler", "folder"), [("Task Scheduler", "a%Path%b"), ("cron", "two\nlines")])
def test_a_path_that_the_scheduler_would_change_is_refused(hansard, tmp_path, stand_ins, scheduler, folder):
    hansard.use(Home(tmp_path / folder))
    stand_ins.only(scheduler)
    assert "hansard watch" in hansard("schedule", "install", expect=1).err
    assert not stand_ins.crontab.exists() and not (stand_ins.state / "task.xml").exists()


@posix_only
def test_the_job_has_the_shells_roots_and_store_and_none_of_its_secrets(hansard, home, monkeypatch):
    home.write("profiles/work/projects/-app/s2.jsonl", lines(2))
    home.write("unwanted/sessions/2026/01/01/rollout-1.jsonl", lines(2))
    monkeypatch.chdir(home.path / "profiles")
    shell = {"CLAUDE_CONFIG_DIR": "work", "HANSARD_STORE": "store", "XDG_STATE_HOME": str(home.path / "state")}
    for name, value in (shell | {"AWS_SECRET_ACCESS_KEY": "hunter2", "https_proxy": "http://a:hunter2@b"}).items():
        monkeypatch.setenv(name, value)
    hansard("schedule", "install")
    home.append("profiles/work/projects/-app/s2.jsonl", lines(1))
    subprocess.run(exec_start(home), env={"CODEX_HOME": str(home.path / "unwanted")}, cwd="/", check=True)
    assert stored_files(hansard) == {"profiles/work/projects/-app/s2.jsonl": lines(2) + lines(1)}
    assert "hunter2" not in Path(exec_start(home)[-1]).read_text()
    assert hansard.json("schedule", "status")["problems"] == []
    monkeypatch.setenv("CODEX_HOME", "/elsewhere")
    assert "does not have this shell's CODEX_HOME" in hansard("status").out


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_installing_twice_leaves_one_job_and_removing_leaves_none(hansard, home, stand_ins, no_trial, scheduler):
    stand_ins.only(scheduler)
    hansard("backup")
    hansard("schedule", "install", "--every", "30m")
    assert f"every 30m, through {scheduler}" in hansard("schedule", "install").out
    shown = hansard.json("schedule", "status")
    assert (shown["scheduler"], shown["every_seconds"], shown["problems"]) == (scheduler, 1800, [])
    assert hansard.json("schedule", "remove", "--dry-run")["removed"] == [scheduler]
    assert hansard.json("schedule", "remove")["removed"] == [scheduler]
    assert hansard.json("schedule", "remove")["removed"] == []
    assert not hansard.json("schedule", "status")["installed"]
    assert not list(home.path.rglob("hansard-*"))


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_job_that_its_scheduler_has_dropped_shows(hansard, stand_ins, no_trial, scheduler):
    stand_ins.only(scheduler)
    hansard("backup")
    hansard("schedule", "install")
    for name in ("active", "crontab", "loaded", "task.xml"):
        (stand_ins.state / name).unlink(missing_ok=True)
    assert [notice["command"] for notice in hansard.json("status")["notices"]] == ["hansard schedule install"]
    hansard("schedule", "install")
    assert hansard.json("status")["notices"] == []


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_job_can_be_removed_after_its_record_is_lost(hansard, stand_ins, no_trial, scheduler):
    stand_ins.only(scheduler)
    hansard("schedule", "install")
    (hansard.context.state_dir / "schedule/job.json").unlink()
    assert hansard.json("schedule", "remove")["removed"] == [scheduler]
    assert hansard.json("schedule", "remove")["removed"] == []


def test_other_crontab_lines_survive_byte_for_byte(hansard, stand_ins, no_trial):
    stand_ins.only("cron")
    stand_ins.crontab.write_bytes(OTHERS)
    hansard("schedule", "install")
    stand_ins.crontab.write_bytes(stand_ins.crontab.read_bytes() + b"@daily later\n")
    hansard("schedule", "install", "--every", "5m")
    assert re.findall(rb"^\*/\d+", stand_ins.crontab.read_bytes(), re.M) == [b"*/5"]
    hansard("schedule", "remove")
    assert stand_ins.crontab.read_bytes() == OTHERS + b"\n@daily later\n"


def test_a_crontab_that_cannot_be_read_is_not_overwritten(hansard, stand_ins, no_trial):
    stand_ins.only("cron")
    stand_ins.crontab.write_bytes(OTHERS)
    stand_ins.fail("crontab", "crontabs/ada: Permission denied", "-l")
    assert "Permission denied" in hansard("schedule", "install", expect=1).err
    assert stand_ins.crontab.read_bytes() == OTHERS
    assert not hansard.json("schedule", "status")["installed"]


def test_moving_from_cron_to_systemd_leaves_no_line_behind(hansard, stand_ins, no_trial):
    stand_ins.only("cron")
    hansard("schedule", "install")
    stand_ins.mend("systemctl")
    assert hansard.json("schedule", "install")["scheduler"] == "systemd"
    assert stand_ins.crontab.read_text() == ""


@pytest.mark.parametrize(("shared", "folder"), [(True, "dotfiles"), (False, ".config")])
def test_units_go_where_the_manager_looks(hansard, home, stand_ins, monkeypatch, shared, folder):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home.path / "dotfiles"))
    (stand_ins.state / "unit-path").write_text(f"UnitPath={home.path}/{folder}/systemd/user /etc/systemd/user\n")
    places = hansard.json("schedule", "install", "--dry-run")["definition"]
    assert {Path(place).parent for place in places} == {home.path / folder / "systemd/user"}


def test_with_no_scheduler_running_it_refuses_and_names_the_way_out(hansard, stand_ins):
    stand_ins.only("cron")
    (stand_ins.state / "processes").write_text("1 sleep\n7 cronometer\n")
    error = hansard("schedule", "install", expect=1).err
    assert "No medium found" in error and "daemon is not running" in error and "hansard watch" in error
    assert stand_ins.calls("crontab") == []


def test_a_job_that_fails_its_trial_is_not_installed(hansard, home):
    home.write("taken/file", "")
    error = hansard("schedule", "install", "--store", home.path / "taken", expect=1).err
    assert "trial run" in error and "is not a Hansard store" in error
    assert not list(home.path.rglob("hansard-*"))


def test_a_failed_reinstall_keeps_the_old_schedule(hansard, home, stand_ins, no_trial):
    hansard("schedule", "install", "--every", "2h")
    before = unit(home, "timer").read_text()
    stand_ins.fail("systemctl", "Access denied", "enable")
    assert "Access denied" in hansard("schedule", "install", "--every", "5m", expect=1).err
    assert (unit(home, "timer").read_text(), hansard.json("schedule", "status")["every_seconds"]) == (before, 7200)


def test_a_dry_run_writes_nothing(hansard, home, stand_ins):
    before = set(home.path.rglob("*"))
    assert "OnCalendar=*-*-* *:00:00" in hansard("schedule", "install", "--dry-run").out
    assert set(home.path.rglob("*")) == before


def test_another_stores_schedule_is_named(hansard, home, no_trial):
    hansard("schedule", "install", "--store", home.path / "old")
    assert f"hansard schedule remove --store {as_advised('old')}" in hansard("schedule", "install").err


@pytest.mark.parametrize(
    ("typed", "seconds"), [("1H", 3600), (" 90 ", None), ("60 min", 3600), ("0.5h", 1800), ("daily", 86400)]
)
def test_intervals_are_read_as_people_type_them(hansard, typed, seconds):
    result = hansard("schedule", "install", "--every", typed, "--dry-run", "--json", expect=0 if seconds else 2)
    assert result.json["every_seconds"] == seconds if seconds else "m, h or d" in result.err


@pytest.mark.parametrize(("typed", "advice"), [("45m", "Use 30m or 1h."), ("0m", "Use 1m."), ("7d", "Use 1d.")])
def test_an_interval_that_a_scheduler_would_bend_is_refused(hansard, typed, advice):
    assert advice in hansard("schedule", "install", "--every", typed, expect=2).err


def test_without_a_schedule_status_asks_no_scheduler(hansard, stand_ins):
    for command in ("backup", "status", "status --check", "schedule status"):
        hansard(*command.split())
    assert stand_ins.calls() == []
