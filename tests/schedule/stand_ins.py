"""Stand-ins for every scheduler and notifier. A scratch home does not move the real crontab or systemd."""

import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from backup.schedule import cron, launchd, manage, programs, systemd, task_scheduler
from tests.support import install_program

# Each logs its call, and fails while a file of its name and verb says why.
_START = """#!/bin/sh
cd "$(dirname "$0")/../state" || exit 99
name=$(basename "$0")
{ printf '%s\\037' "$name" "$@"; printf '\\036'; } >> calls
for word in "" "$@"; do
    if [ -f "fail $name $word" ]; then cat "fail $name $word" >&2; exit 1; fi
done
"""
_PROGRAMS = {
    "systemctl": """case $2 in
        enable) touch enabled;; restart) touch active;; disable) rm -f enabled active;;
        is-enabled) test -f enabled;; is-active) test -f active;; show) cat unit-path;; esac""",
    "loginctl": "echo Linger=no",
    "crontab": """if [ "$1" = - ]; then cat > crontab
        elif [ -f crontab ]; then cat crontab; else echo "no crontab for ada" >&2; exit 1; fi""",
    "ps": "cat processes",
    "launchctl": """case "$1 $2" in
        bootstrap*) test ! -f loaded && touch loaded;; bootout*) rm loaded;; "print gui/"*/*) test -f loaded;; esac""",
    "schtasks": """case "$1 $2" in
        /create*) cp "$6" task.xml;; /delete*) rm task.xml;; "/query /tn") tr -d '\\000' < task.xml;; esac""",
    "notify-send": "",
    "osascript": "",
    "powershell": 'printf %s "$HANSARD_FAILURE" > balloon',
}
_SYSTEMS = {"linux": (systemd, cron), "darwin": (launchd, cron), "win32": (task_scheduler,)}


class StandIns:
    def __init__(self, folder, monkeypatch):
        self.state, self._monkeypatch = folder / "state", monkeypatch
        self.state.mkdir(parents=True)
        (folder / "bin").mkdir()
        for name, script in _PROGRAMS.items():
            (folder / "bin" / name).write_text(f"{_START}{script}\n")
            (folder / "bin" / name).chmod(0o755)
        (self.state / "processes").write_text("    1 init\n  412 /usr/sbin/cron\n")
        monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
        self.system("linux")

    def system(self, name):
        self._monkeypatch.setattr(manage, "SCHEDULERS", _SYSTEMS[name])

    def only(self, scheduler):
        self.system({"launchd": "darwin", "Task Scheduler": "win32"}.get(scheduler, "linux"))
        if scheduler == "cron":
            self.fail("systemctl", "Failed to connect to bus: No medium found")

    def fail(self, program, complaint, verb=""):
        (self.state / f"fail {program} {verb}").write_text(complaint)

    def mend(self, program, verb=""):
        (self.state / f"fail {program} {verb}").unlink()

    def calls(self, program=None):
        text = (self.state / "calls").read_text() if (self.state / "calls").exists() else ""
        calls = [call.split("\x1f")[:-1] for call in text.split("\x1e")[:-1]]
        return [call for call in calls if program in (None, call[0])]

    @property
    def crontab(self):
        return self.state / "crontab"

    def run_cron_line(self, halves_backslashes=False):
        """Run Hansard's line as cron would, but with no environment at all."""
        (line,) = (line for line in self.crontab.read_text().splitlines() if "# hansard-" in line)
        escaped = "%\\" if halves_backslashes else "%"
        command = re.sub(
            r"\\(.)|%.*", lambda m: "" if not m[1] else m[1] if m[1] in escaped else m[0], line.split(None, 5)[5]
        )
        return subprocess.run(["/bin/sh", "-c", command], env={}, cwd="/").returncode


def on_failure_tells(home):
    """A setting that has each failure's message added to the file `told`."""
    install_program(home, "tell", "import sys; open('told', 'ab').write(sys.stdin.buffer.read())")
    return f"on_failure = '{home.path / 'bin/tell'}'"


def stand_in_on_windows(monkeypatch):
    """Windows finds its own `schtasks` ahead of any on PATH, so there the stand-ins are in this process."""
    tasks = {}

    def run(command, **_):
        program, verb, name = command[0], command[1], command[3] if command[2:] else None
        if verb == "/create":
            tasks[name] = Path(command[6]).read_text("utf-16")
        is_done = program == "powershell" or name is None or name in tasks
        answer = tasks.pop(name, "") if verb == "/delete" else tasks.get(name, "")
        return subprocess.CompletedProcess(command, int(not is_done), answer.encode(), b"")

    monkeypatch.setattr(programs, "subprocess", SimpleNamespace(run=run, TimeoutExpired=subprocess.TimeoutExpired))


@pytest.fixture
def stand_ins(hansard, tmp_path, monkeypatch):
    if os.name != "posix":
        pytest.skip("the stand-ins are shell scripts")
    return StandIns(tmp_path / "stand-ins", monkeypatch)
