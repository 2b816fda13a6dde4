"""A launchd agent, on macOS."""

import plistlib
import time
from pathlib import Path

from backup.context import Context
from backup.files import replacing
from backup.schedule.job import HOUR, Caveat, ScheduledJob, record_of
from backup.schedule.programs import ask, demand, user_id

NAME = "launchd"
_UNLOADING_SECONDS = 25  # launchd gives a running job 20 to end


def unavailable() -> str | None:
    return None if ask("launchctl", "print", _domain()).ok else "you are not logged in to the desktop"


def definition(context: Context, job: ScheduledJob) -> dict[str, str]:
    if job.every <= HOUR:
        times = [{"Minute": minute} for minute in job.minutes]
    else:
        times = [{"Hour": hour, "Minute": 0} for hour in job.hours]
    agent = {
        "Label": job.name,
        "ProgramArguments": job.command(record_of(context)),
        # StartInterval would skip what is missed in sleep. Neither covers a power-off, which RunAtLoad does.
        "StartCalendarInterval": times,
        "RunAtLoad": True,
        "ProcessType": "Background",
        "LowPriorityIO": True,
        "Nice": 10,
    }
    return {str(_plist(context, job.name)): plistlib.dumps(agent).decode()}


def install(context: Context, job: ScheduledJob) -> None:
    [(path, text)] = definition(context, job).items()
    _unload(job.name)
    with replacing(Path(path), 0o644) as out:
        out.write(text.encode())
    ask("launchctl", "enable", _service(job.name))  # one that was ever disabled cannot be loaded
    demand("launchctl", "bootstrap", _domain(), path)


def is_there(context: Context, name: str) -> bool:
    return _plist(context, name).exists()


def remove(context: Context, name: str) -> None:
    _unload(name)
    _plist(context, name).unlink(missing_ok=True)


def fault(context: Context, name: str) -> str | None:
    if not is_there(context, name):
        return f"{_plist(context, name)} is missing"
    if not _is_loaded(name):
        return f"{name} is not loaded; System Settings shows under Login Items whether it is switched off"
    return None


def caveat() -> Caveat | None:
    return Caveat.PROTECTED_FOLDERS


def _unload(name: str) -> None:
    if ask("launchctl", "bootout", _service(name)).ok:
        # It can return before the job has gone, and until then the name cannot be loaded again.
        for _ in range(_UNLOADING_SECONDS):
            if not _is_loaded(name):
                return
            time.sleep(1)


def _is_loaded(name: str) -> bool:
    return ask("launchctl", "print", _service(name)).ok


def _plist(context: Context, name: str) -> Path:
    return context.home / "Library/LaunchAgents" / f"{name}.plist"


def _domain() -> str:
    return f"gui/{user_id()}"


def _service(name: str) -> str:
    return f"{_domain()}/{name}"
