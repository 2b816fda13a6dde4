import os
import subprocess
from datetime import timedelta

import pytest
from freezegun import freeze_time

from backup.files import remove_tree
from backup.remotes import push
from backup.schedule import alarm, log
from backup.store import upkeep
from backup.store.lock import locked
from hansard import routine
from hansard.detach import spawn_routine
from memory.replay import apply
from tests.schedule.stand_ins import on_failure_tells
from tests.support import TRANSCRIPT, lines, posix_only, stored_files

pytestmark = pytest.mark.usefixtures("no_trial")
PROMPT = '{"type":"user","uuid":"u1","sessionId":"s9","message":{"role":"user","content":"hello"}}\n'


@pytest.fixture
def clock():
    with freeze_time("2026-03-01 09:05:00", ignore=["_pytest", "subprocess", "selectors"]) as frozen:
        yield frozen


@pytest.fixture
def disk(hansard, tmp_path):
    hansard("remote", "add", "disk", tmp_path / "disk")
    return tmp_path / "disk"


def unplug(disk):
    disk.rename(disk.with_name("away"))


def plug_in(disk):
    disk.with_name("away").rename(disk)


def break_store(hansard):
    hansard("backup")
    hansard.context.store_path.rename(hansard.context.store_path.with_name("away"))
    hansard.context.store_path.touch()  # so that no new store can be made in its place


def mend_store(hansard):
    hansard.context.store_path.unlink()
    hansard.context.store_path.with_name("away").rename(hansard.context.store_path)


def test_a_run_backs_up_indexes_and_pushes(hansard, home, disk):
    home.write(".claude/projects/-work-app/s9.jsonl", PROMPT)
    out = hansard("schedule", "run").out
    assert "backup: saved snapshot 1" in out and "index: 1 new conversation" in out and "disk: sent 1 snapshot" in out
    assert hansard.json("schedule", "status")["log"] == out.splitlines()
    assert hansard.json("status")["remotes"][0]["behind"] is False


@pytest.mark.parametrize("fault", [OSError(28, "no space left on device"), ZeroDivisionError("a bug")], ids=str)
def test_an_index_that_fails_leaves_the_backup_safe_and_shows_until_it_is_over(hansard, disk, monkeypatch, fault):
    def fail(*_):
        raise fault

    def warnings():
        status = hansard.json("status")
        assert status["safe"] and status["remotes"][0]["behind"] is False
        return [one["message"] for one in status["notices"] if one["kind"] == "index"]

    with monkeypatch.context() as patch:
        patch.setattr("memory.replay.apply.update_relations", fail)
        run = hansard("schedule", "run", expect=3)
        assert "saved snapshot 1" in run.out and "index failed" in run.err
        (warning,) = warnings()
    assert "unattended run could not update the index" in warning and fault.args[-1] in warning
    hansard("schedule", "run")
    assert warnings() == []


def test_a_slow_index_holds_up_neither_a_backup_nor_a_push(hansard, home, disk, monkeypatch):
    def meanwhile(db):
        assert hansard.json("push")["remotes"][0]["snapshots"] == 0
        home.append(TRANSCRIPT, lines(1))
        seen.append(hansard("schedule", "run", "--no-push").out)
        monkeypatch.setattr(apply, "update_relations", lambda db: seen.append("indexed again") or real(db))
        real(db)

    seen, real = [], apply.update_relations
    monkeypatch.setattr(apply, "update_relations", meanwhile)
    hansard("schedule", "run")
    assert "saved snapshot 2" in seen[0]
    assert seen[1:] == ["indexed again"]


def test_being_offline_does_not_fail_the_backup_and_shows_until_it_is_over(hansard, disk):
    unplug(disk)
    assert "push failed: disk" in hansard("schedule", "run", expect=3).err
    assert stored_files(hansard)[TRANSCRIPT] == lines(3)
    assert "The last push to disk failed" in hansard("status", "--check", expect=1).out
    assert "the last push to disk failed" in hansard("snapshots").err
    plug_in(disk)
    hansard("schedule", "run")
    hansard("status", "--check")


def test_a_scheduled_push_waits_for_the_network_to_wake(hansard, disk, run_job, monkeypatch):
    hansard("schedule", "install")
    run_job()
    unplug(disk)
    real = push.push_all

    def slow_to_wake(context, names=()):
        if names:
            plug_in(disk)
        return real(context, names)

    monkeypatch.setattr(push, "push_all", slow_to_wake)
    assert "disk: up to date" in run_job().out


def test_a_run_merges_packs_when_due_even_if_nothing_changed(hansard, home, monkeypatch):
    for seed in range(3):
        home.append(TRANSCRIPT, lines(1, seed))
        hansard("backup")
    assert "maintenance" not in hansard("schedule", "run").out
    monkeypatch.setattr(upkeep, "MAX_PACKS", 2)
    assert "maintenance" in hansard("schedule", "run").out
    assert len(list(hansard.context.store_path.glob("objects/pack/*.pack"))) < 3


def test_a_request_during_a_run_is_served_with_its_own_roots(hansard, home, monkeypatch):
    real, calls = routine.back_up, []

    def interrupted(context, options):
        calls.append(report := real(context, options))
        if len(calls) == 1:
            home.append(TRANSCRIPT, lines(1))
            home.write("work/projects/-app/s2.jsonl", lines(2))
            assert hansard("schedule", "run", "--no-push").out == hansard("schedule", "run", "--no-push").out == ""
            with monkeypatch.context() as patch:
                patch.setenv("CLAUDE_CONFIG_DIR", str(home.path / "work"))
                hansard("schedule", "run", "--no-push")
        return report

    monkeypatch.setattr(routine, "back_up", interrupted)
    hansard("schedule", "run", "--no-push")
    assert stored_files(hansard) == {TRANSCRIPT: lines(3) + lines(1), "work/projects/-app/s2.jsonl": lines(2)}
    assert len(calls) == 3


def test_a_push_that_hangs_holds_up_no_backup(hansard, home, disk):
    hansard("schedule", "run")
    home.append(TRANSCRIPT, lines(1))
    with locked(hansard.context.state_dir / "schedule/push/lock", "push", 0):
        assert "saved snapshot 2" in hansard("schedule", "run").out


@posix_only
def test_a_detached_run_has_low_priority_and_no_way_to_ask(hansard, home):
    break_store(hansard)
    hansard.configure('on_failure = "(nice; echo $GIT_TERMINAL_PROMPT; true < /dev/tty || echo no tty) > seen"')
    for _ in range(alarm.FAILURES - 1):
        hansard("schedule", "run", expect=1)
    assert spawn_routine(None, push=False, output=subprocess.DEVNULL).wait() == 1
    niceness, *rest = (home.path / "seen").read_text().splitlines()
    assert int(niceness) >= 10 and rest == ["0", "no tty"]


@posix_only
def test_a_run_outlives_the_folder_that_it_was_started_in(hansard, home):
    os.chdir(folder := home.write("worktree/file", "").parent)
    remove_tree(folder)
    hansard("schedule", "run", "--no-push")
    assert stored_files(hansard)[TRANSCRIPT] == lines(3)


def test_pushes_that_stop_while_backups_go_on_are_mentioned(hansard, disk, run_job, clock):
    hansard("schedule", "install")
    run_job()
    clock.tick(timedelta(hours=3))
    run_job("--no-push")
    assert "the last push to disk was 3 hours ago" in hansard("snapshots").err


def test_a_missing_store_that_cannot_be_started_anew_fails_the_run(hansard):
    break_store(hansard)
    assert "could not make a store" in hansard("schedule", "run", expect=1).err
    assert "is missing" in hansard("status", "--check", expect=1).out


def test_a_bug_of_ours_is_as_loud_as_any_failure(hansard, monkeypatch):
    monkeypatch.setattr(routine, "back_up", lambda *_: {}["oops"])
    hansard("schedule", "run", expect=1)
    assert "KeyError: 'oops'" in hansard("status", "--check", expect=1).out


def test_the_log_keeps_its_newest_whole_lines_within_a_bound(hansard):
    for number in range(400):
        log.append(hansard.context, [log.LogEvent("push", "failed", f"{number} \x1b[2J\n" + "é" * 900)])
        assert log.path_of(hansard.context).stat().st_size <= log.MAX_BYTES
    kept = hansard.json("schedule", "status", "--limit", "0")["log"]
    assert [int(line.split()[4]) for line in kept] == list(range(400 - len(kept), 400))
    assert len(kept) > 20 and "\x1b" not in "".join(kept)


def test_under_cron_a_run_missed_in_sleep_is_made_up_once(hansard, stand_ins, run_job, clock):
    stand_ins.only("cron")
    hansard("schedule", "install", "--every", "6h")
    ran = []
    for time in ("01 09:10", "01 12:00", "01 12:10", "03 07:40", "03 07:50", "02 20:00"):
        clock.move_to(f"2026-03-{time}")
        ran.append(bool(run_job("--if-due").out))
    assert ran == [False, True, False, True, False, True]


def test_a_schedule_that_stops_becomes_overdue_and_other_commands_say_so(hansard, run_job, clock):
    hansard("schedule", "install")
    run_job()
    clock.tick(timedelta(hours=2))
    hansard("status", "--check")
    assert hansard("snapshots").err == ""
    clock.tick(timedelta(hours=1))
    reason = f"last backup was 3 hours ago, and {'Task Scheduler' if os.name == 'nt' else 'systemd'} has not run it."
    assert hansard("status", "--check", expect=1).out == f"The {reason}\n"
    assert hansard("snapshots", "--json").err == f"warning: the {reason} See `hansard status`.\n"
    assert hansard.json("status", "--check", expect=1)["concerns"][0]["state"] == "overdue"
    assert hansard("status").err == hansard("snapshots", "--help").err == ""
    assert "the last scheduled run was 3 hours ago" in hansard("backup").err
    run_job()
    hansard("status", "--check")


def test_the_line_is_about_the_store_that_the_command_used(hansard, home, clock):
    hansard("backup", "--store", home.path / "old")
    clock.tick(timedelta(days=8))
    hansard("backup")
    assert hansard("snapshots").err == ""
    assert "nothing is scheduled" in hansard("snapshots", "--store", home.path / "old").err
    assert "nothing is scheduled" in hansard("snapshots", f"--store={home.path}/old").err


def test_by_hand_a_push_is_overdue_after_a_week_only_if_there_is_something_to_send(hansard, home, disk, clock):
    assert "There has been no backup yet" in hansard("status", "--check", expect=1).out
    hansard("backup")
    assert "There has been no push to disk yet" in hansard("status", "--check", expect=1).out
    hansard("push")
    clock.tick(timedelta(days=8))
    hansard("backup")
    hansard("status", "--check")
    home.append(TRANSCRIPT, lines(1))
    hansard("backup")
    assert "The last push to disk was 8 days ago" in hansard("status", "--check", expect=1).out


def test_a_backup_that_leaves_something_out_fails_the_check(hansard, home):
    home.write(".codex/state_5.sqlite", "not a database, though it has the name of one" * 99)
    assert "backup incomplete" in hansard("schedule", "run", expect=3).err
    assert "could not read" in hansard("status", "--check", expect=1).out


def test_status_warns_of_the_key_until_it_is_exported(hansard, disk):
    assert "hansard key export" in hansard("status").out
    hansard("key", "export")
    assert hansard.json("status")["key"] == "exported"
    assert "hansard key export" not in hansard("status").out


def test_the_third_failure_in_a_row_notifies_and_then_once_a_day(hansard, stand_ins, clock):
    def fail(times):
        for _ in range(times):
            hansard("schedule", "run", expect=1)
        return len(stand_ins.calls("notify-send"))

    break_store(hansard)
    assert fail(2) == 0
    mend_store(hansard)
    hansard("schedule", "run")
    break_store(hansard)
    assert (fail(2), fail(1), fail(2)) == (0, 1, 1)
    clock.tick(timedelta(hours=25))
    assert fail(2) == 2


@pytest.mark.parametrize(
    ("system", "program", "shown"),
    [("linux", "notify-send", '&lt;b&gt; "x"'), ("darwin", "osascript", '<b> "x"'), ("win32", "powershell", '<b> "x"')],
)
def test_a_notification_shows_the_reason_as_text(hansard, stand_ins, monkeypatch, system, program, shown):
    monkeypatch.setattr(alarm, "SYSTEM", system)
    for _ in range(alarm.FAILURES):
        alarm.note_outcome(hansard.context, "push", '<b> "x"')
    [(*script, last)] = stand_ins.calls(program)
    assert shown in ((stand_ins.state / "balloon").read_text() if system == "win32" else last)
    assert '"x"' not in "".join(script)


def test_on_failure_gets_the_reason_as_data_in_place_of_a_notification(hansard, home, stand_ins, tmp_path):
    hansard.configure("""on_failure = 'cat > told; printf %s "$HANSARD_FAILURE" >> told'\n""")
    hansard("remote", "add", "disk", tmp_path / "$(touch oops)")
    remove_tree(tmp_path / "$(touch oops)")
    for _ in range(alarm.FAILURES):
        hansard("schedule", "run", expect=3)
    assert (home.path / "told").read_text().count("$(touch oops)") == 2
    assert not os.path.exists(home.path / "oops") and stand_ins.calls("notify-send") == []


def test_an_on_failure_that_fails_is_logged_and_the_desktop_is_told(hansard, stand_ins):
    hansard.configure('on_failure = "exit 7"')
    break_store(hansard)
    results = [hansard("schedule", "run", expect=1) for _ in range(alarm.FAILURES)]
    assert "on_failure exited with 7" in results[-1].err
    assert len(stand_ins.calls("notify-send")) == 1


def test_a_broken_configuration_still_reaches_on_failure(hansard, home, run_job):
    hansard.configure(setting := on_failure_tells(home))
    hansard("schedule", "install")
    run_job()
    record = hansard.context.state_dir / "schedule/job.json"
    hansard.configure(f"{setting}\nexlude = 1")
    for _ in range(alarm.FAILURES):
        hansard("schedule", "run", "--job", record, expect=1)
    assert "`exlude` is not a known key" in (home.path / "told").read_text()
