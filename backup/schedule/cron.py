"""A line in the user's crontab, where the system has nothing better."""

import os
import re
import shlex
import shutil
from contextlib import suppress
from math import gcd
from pathlib import Path

from backup.context import Context
from backup.errors import HansardError
from backup.schedule.job import MINUTE, Caveat, ScheduledJob, record_of
from backup.schedule.programs import ask, demand

NAME = "cron"
_DAEMONS = {"cron", "crond", "dcron", "fcron", "bcron-sched"}
# cron forgets what it misses. So it starts the job this often, and the job ends at once unless it is due.
_LOOK_MINUTES = 10


def unavailable() -> str | None:
    if not shutil.which("crontab"):
        return "crontab is not installed"
    processes = _processes()
    can_see_all = "1" in processes  # some servers hide other users' processes
    return "its daemon is not running" if can_see_all and not _DAEMONS.intersection(processes.values()) else None


def definition(context: Context, job: ScheduledJob) -> dict[str, str]:
    command = shlex.join([*job.command(record_of(context)), "--if-due"])
    # A bare % ends the command. Some crons also halve `\\`, so a pair of quotes follows each backslash.
    command = command.replace("\\", "\\''").replace("%", "\\%")
    step = gcd(job.every // MINUTE, _LOOK_MINUTES)
    return {"crontab": f"*/{step} * * * * {command} >/dev/null 2>&1 # {job.name}\n"}


def install(context: Context, job: ScheduledJob) -> None:
    table, line = _table(), definition(context, job)["crontab"]
    if _ours(job.name).findall(table) != [line]:
        rest = _ours(job.name).sub("", table)
        demand("crontab", "-", given=rest + ("\n" if rest and not rest.endswith("\n") else "") + line)


def is_there(context: Context, name: str) -> bool:
    return _ours(name).search(ask("crontab", "-l").output) is not None


def remove(context: Context, name: str) -> None:
    if shutil.which("crontab") and _ours(name).search(table := _table()):
        demand("crontab", "-", given=_ours(name).sub("", table))


def fault(context: Context, name: str) -> str | None:
    if reason := unavailable():
        return f"cron cannot run it: {reason}"
    lines = _ours(name).findall(ask("crontab", "-l").output)
    if all(line.lstrip().startswith("#") for line in lines):
        return "its line in the crontab is commented out" if lines else "its line is missing from the crontab"
    return None


def caveat() -> Caveat | None:
    return None


def _ours(name: str) -> re.Pattern[str]:
    """The line carries its own mark. With marks around it, losing one would put others' lines at risk."""
    return re.compile(rf"^.* # {re.escape(name)}[ \t\r]*$\n?", re.MULTILINE)


def _table() -> str:
    answer = ask("crontab", "-l", variables={"LC_ALL": "C"})
    # Any other failure, taken for an empty table, would overwrite the real one. The second wording is BusyBox's.
    if not answer.ok and not re.search(r"no crontab for|can't open .*: No such file", answer.complaint):
        raise HansardError(f"could not read your crontab: {answer.complaint}", "It was not changed.")
    return answer.output if answer.ok else ""


def _processes() -> dict[str, str]:
    """Names by process id."""
    if (answer := ask("ps", "-A", "-o", "pid=", "-o", "comm=")).ok:
        return {pid: os.path.basename(name) for pid, name in re.findall(r"(\d+) +(.*\S)", answer.output)}
    found = {}
    for file in Path("/proc").glob("[0-9]*/comm"):  # slim containers have no ps
        with suppress(OSError):
            found[file.parent.name] = file.read_text(errors="replace").strip()
    return found
