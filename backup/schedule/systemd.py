"""A systemd user timer and its service."""

import os
import re
from pathlib import Path

from backup.context import Context
from backup.files import replacing
from backup.schedule.job import TIME_LIMIT, Caveat, ScheduledJob, record_of
from backup.schedule.programs import ask, demand, user_id

NAME = "systemd"
_CONTROL = ("systemctl", "--user")

_SERVICE = """\
# Written by `hansard schedule install`, which also replaces it.
[Unit]
Description=Back up coding agents' conversations with Hansard

[Service]
Type=oneshot
ExecStart={command}
SuccessExitStatus=3
TimeoutStartSec={limit}
Nice=10
CPUSchedulingPolicy=batch
IOSchedulingClass=best-effort
IOSchedulingPriority=7
"""
# A calendar timer fires once on waking, and with Persistent after a power-off too.
_TIMER = """\
# Written by `hansard schedule install`, which also replaces it.
[Unit]
Description=Hansard's backup schedule

[Timer]
OnCalendar=*-*-* {hours}:{minutes}:00
Persistent=true
RandomizedDelaySec=30

[Install]
WantedBy=timers.target
"""


def unavailable() -> str | None:
    answer = ask(*_CONTROL, "list-timers")
    return None if answer.ok else answer.complaint


def definition(context: Context, job: ScheduledJob) -> dict[str, str]:
    command = job.command(record_of(context))
    if re.search(r"""["'\\$]""", job.python):  # systemd allows these in an argument, but not in the program's name
        command = ["/bin/sh", "-c", 'exec "$@"', "hansard", *command]
    line = " ".join(map(_quoted, command))
    unit = _unit_folder(context) / job.name
    return {
        f"{unit}.service": _SERVICE.format(command=line, limit=TIME_LIMIT + 600),
        f"{unit}.timer": _TIMER.format(hours=_steps(job.hours), minutes=_steps(job.minutes)),
    }


def install(context: Context, job: ScheduledJob) -> None:
    for path, text in definition(context, job).items():
        with replacing(Path(path), 0o644) as out:
            out.write(text.encode())
    demand(*_CONTROL, "daemon-reload")
    demand(*_CONTROL, "enable", f"{job.name}.timer")
    demand(*_CONTROL, "restart", f"{job.name}.timer")


def is_there(context: Context, name: str) -> bool:
    return bool(_files(context, name))


def remove(context: Context, name: str) -> None:
    # With the manager out of reach, deleting the files does the same from the next login on.
    ask(*_CONTROL, "disable", "--now", f"{name}.timer")
    for file in _files(context, name):
        file.unlink(missing_ok=True)
    ask(*_CONTROL, "daemon-reload")


def fault(context: Context, name: str) -> str | None:
    if reason := unavailable():
        return f"systemd cannot be reached ({reason})"
    for question, problem in (("is-active", "is not running"), ("is-enabled", "will not start at the next login")):
        if not ask(*_CONTROL, question, f"{name}.timer").ok:
            return f"{name}.timer {problem}"
    return None


def caveat() -> Caveat | None:
    if ask("loginctl", "show-user", str(user_id()), "--property=Linger").output.strip() == "Linger=yes":
        return None
    return Caveat.NEEDS_LOGIN


def _folders(context: Context) -> tuple[Path, Path]:
    usual = context.home / ".config"
    return Path(context.environ.get("XDG_CONFIG_HOME") or usual) / "systemd/user", usual / "systemd/user"


def _unit_folder(context: Context) -> Path:
    """The manager starts before any shell profile, so it may not share the shell's XDG_CONFIG_HOME."""
    shells, usual = _folders(context)
    is_shared = shells != usual and str(shells) in ask(*_CONTROL, "show", "--property=UnitPath").output
    return shells if is_shared else usual


def _files(context: Context, name: str) -> list[Path]:
    names = (f"{name}.timer", f"{name}.service", f"timers.target.wants/{name}.timer")
    return [folder / one for folder in _folders(context) for one in names if os.path.lexists(folder / one)]


def _steps(times: range) -> str:
    return "00" if len(times) == 1 else "*" if times.step == 1 else f"00/{times.step}"


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w./-]+", word, re.ASCII):
        return word
    return '"' + word.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"})) + '"'
