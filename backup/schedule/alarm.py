"""Telling the user of repeated failures and of alarms: by the `on_failure` command, else on the desktop."""

import html
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec

from backup.context import Context
from backup.errors import reason_of
from backup.files import load_state, save_state
from backup.schedule.job import folder
from backup.schedule.log import LogEvent
from backup.schedule.programs import ask, user_id
from backup.system import NO_WINDOW

SYSTEM = sys.platform
FAILURES = 3  # in a row; one or two are a closed lid or a train
_REMINDER = timedelta(days=1)
_PATIENCE = 60
_TITLE = "Hansard needs attention"
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")
_POWERSHELL = (
    "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; $icon = New-Object System.Windows.Forms.NotifyIcon;"
    " $icon.Icon = [System.Drawing.SystemIcons]::Warning; $icon.Visible = $true;"
    f" $icon.ShowBalloonTip(10000, '{_TITLE}', $env:HANSARD_FAILURE, 'Warning'); Start-Sleep 10; $icon.Dispose()"
)


class _Streak(msgspec.Struct, frozen=True):
    failures: int = 0
    raised: datetime | None = None
    command: str | None = None  # for when the failure is that the configuration cannot be read


class _Told(msgspec.Struct, frozen=True):
    times: dict[str, datetime] = {}  # when the user last heard of each alarm


def last_command(context: Context) -> str | None:
    return _load(context, "backup").command


def note_outcome(context: Context, step: str, failure: str | None, advice: str = "") -> LogEvent | None:
    """Count a step's failures in a row. Returns what came of the alarm, if it was time for one.

    `advice` is the last line of a desktop notification.
    """
    was, now, command = _load(context, step), datetime.now(UTC), context.config.on_failure
    if failure is None:
        _save(context, step, _Streak(command=command))
        return None
    streak = _Streak(was.failures + 1, was.raised, command)
    is_counted = _save(context, step, streak)  # on a full disk it is not, and no streak would ever grow long enough
    if (is_counted and streak.failures < FAILURES) or (was.raised and abs(now - was.raised) < _REMINDER):
        return None
    event = _tell(context, f"The {step} keeps failing: {failure}", advice)
    if event.outcome == "done":  # or else the next failure tries again
        _save(context, step, _Streak(streak.failures, now, command))
    return event


def note_alarms(context: Context, alarms: Mapping[str, str], advice: str = "") -> LogEvent | None:
    """Tell of findings at once, and then daily while they stand. `alarms` has each one's sentence, by a key."""
    notes, now = folder(context) / "alarms.json", datetime.now(UTC)
    before = (load_state(notes, _Told) or _Told()).times
    told = {id: time for id, time in before.items() if id in alarms and abs(now - time) < _REMINDER}
    event = None
    if news := [id for id in alarms if id not in told]:
        event = _tell(context, " ".join(alarms[id] for id in dict.fromkeys([*news, *alarms])), advice)
        if event.outcome == "done":
            told = dict.fromkeys(alarms, now)
    if told != before:
        with suppress(OSError):
            save_state(notes, _Told(told))
    return event


def _tell(context: Context, message: str, advice: str) -> LogEvent:
    message, command = message.replace("\0", "")[:1000], context.config.on_failure
    fault = _run_command(command, message, context) if command else None
    if not command or fault:
        desktop_fault = _notify_desktop(f"{message[:200]}\n{advice}")
        fault = fault or desktop_fault
    if fault:
        return LogEvent("alarm", "failed", fault)
    return LogEvent("alarm", "done", "ran on_failure" if command else "showed a notification")


def _run_command(command: str, message: str, context: Context) -> str | None:
    """The message is never part of the command line, where a shell would read it."""
    try:
        code = subprocess.run(
            command,
            shell=True,
            input=os.fsencode(f"{message}\n"),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "HANSARD_FAILURE": message},
            cwd=context.home,
            timeout=_PATIENCE,
            creationflags=NO_WINDOW,
        ).returncode
    except subprocess.TimeoutExpired:
        return f"on_failure did not end in {_PATIENCE} seconds"
    except (OSError, ValueError) as error:
        return f"on_failure could not be run: {reason_of(error)}"
    return f"on_failure exited with {code}" if code else None


def _notify_desktop(message: str) -> str | None:
    if SYSTEM == "darwin":
        answer = ask("osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), _TITLE, message)
    elif SYSTEM == "win32":
        options = ("-NoProfile", "-NonInteractive", "-Command")
        answer = ask("powershell", *options, _POWERSHELL, variables={"HANSARD_FAILURE": message})
    else:
        # cron does not say where the session's bus is. The body is markup, after its escapes have been read.
        runtime = {"XDG_RUNTIME_DIR": os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{user_id()}"}
        body = html.escape(message, quote=False).replace("\\", "\\\\")
        answer = ask("notify-send", "--app-name=Hansard", "--urgency=critical", _TITLE, body, variables=runtime)
    return None if answer.ok else f"no notification was shown ({answer.complaint}); set on_failure instead"


def _load(context: Context, step: str) -> _Streak:
    return load_state(folder(context) / f"{step}-failures.json", _Streak) or _Streak()


def _save(context: Context, step: str, streak: _Streak) -> bool:
    with suppress(OSError):
        save_state(folder(context) / f"{step}-failures.json", streak)
        return True
    return False
