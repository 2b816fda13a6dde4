"""A scheduler reads no shell profile, so the variables that matter are recorded, and the job sets them itself."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from backup.agents.roots import root_variables
from backup.context import Context
from backup.errors import HansardError
from backup.schedule.job import HOUR, TIME_LIMIT, ScheduledJob
from backup.sources import agent_sources

Variables = dict[str, str | None]

_FOLDERS = (
    *("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
)
# How git and rclone reach a remote. Tokens and passwords, such as AWS_SECRET_ACCESS_KEY, are never written down.
_REACH = (
    *("GIT_PYTHON_GIT_EXECUTABLE", "GIT_CONFIG_GLOBAL", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSL_CAINFO"),
    *("RCLONE_CONFIG", "AWS_PROFILE", "SSH_AUTH_SOCK", "SSL_CERT_FILE", "SSL_CERT_DIR"),
)
_PROXIES = tuple(case(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for case in (str.lower, str.upper))
_GIVEN_BY_SCHEDULERS = (
    *("HOME", "USER", "LOGNAME"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "USERNAME", "USERDOMAIN"),
)
_NO_QUESTIONS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",  # set and empty, it also overrules core.askPass and SSH_ASKPASS
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "RCLONE_ASK_PASSWORD": "false",
}
_NICENESS = 10


def roots_of(context: Context) -> Variables:
    """Every variable that moves a root, in a form that means the same from any folder."""
    found: Variables = {name: context.environ.get(name) for name in _FOLDERS}
    for source in agent_sources(context).values():
        # A relative name of a database is relative to the agent's folder, not to ours.
        files = " ".join(place for r in source.roots if r.names_file for place in (*r.moved_by, *r.added_by))
        for name in sorted(root_variables(source) - {*_FOLDERS}):
            value = context.environ.get(name, "").strip() or None
            if value and f"${name}" not in files:
                paths = value.split(os.pathsep) if name == source.variable else [value]
                value = os.pathsep.join(_absolute(path.strip()) for path in paths if path.strip())
            found[name] = value
    return found


def record(context: Context) -> Variables:
    environ = context.environ
    programs = (path for path in environ.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(path))
    return {
        **{name: environ[name] for name in _REACH if name in environ},
        **{name: environ[name] for name in _PROXIES if name in environ and "@" not in environ[name]},
        **roots_of(context),
        "PATH": os.pathsep.join(programs),
        "HANSARD_CONFIG": os.path.abspath(context.config_file),
    }


def unseen(context: Context, job: ScheduledJob) -> list[str]:
    """The variables that move a root in this shell, and that the job has not got or has otherwise."""
    return [name for name, value in roots_of(context).items() if value and value != job.environment.get(name)]


def overlaid(environ: Mapping[str, str], variables: Variables) -> dict[str, str]:
    return {name: value for name, value in {**environ, **variables}.items() if value is not None}


def adopt(job: ScheduledJob) -> None:
    """Give this process the recorded variables."""
    for name, value in job.environment.items():
        if value is None:
            os.environ.pop(name, None)
        elif name != "SSH_AUTH_SOCK" or os.path.exists(value):  # most agents get a new socket at each login
            os.environ[name] = value


def bare(environ: Mapping[str, str]) -> dict[str, str]:
    """The least that a scheduler gives a job."""
    return {name: environ[name] for name in _GIVEN_BY_SCHEDULERS if name in environ} | {"PATH": os.defpath}


@contextmanager
def unattended(context: Context) -> Iterator[Context]:
    """Run at low priority, for a limited time, and keep git, ssh and rclone from asking anything."""
    context = replace(context, environ=overlaid(context.environ, roots_of(context)))
    os.chdir(context.home)  # a session's folder may be deleted as it ends
    os.environ.update(_NO_QUESTIONS)
    if sys.platform == "win32":  # whoever starts it sets the priority, and Task Scheduler the limit
        yield context
        return
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, max(os.getpriority(os.PRIO_PROCESS, 0), _NICENESS))
    before = signal.signal(signal.SIGALRM, _out_of_time)
    signal.alarm(TIME_LIMIT)
    try:
        yield context
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def _out_of_time(*_: object) -> None:
    raise HansardError(f"it was stopped after {TIME_LIMIT // HOUR} hours", "The next run goes on from there.")


def _absolute(path: str) -> str:
    return path if os.path.isabs(path) else os.path.abspath(os.path.expanduser(path))
