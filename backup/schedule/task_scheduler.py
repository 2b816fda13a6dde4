"""A task in Windows Task Scheduler."""

import os
import re
import subprocess
from xml.sax.saxutils import escape

from backup.context import Context
from backup.errors import HansardError, Remedy
from backup.files import replacing
from backup.schedule.job import HOUR, MINUTE, TIME_LIMIT, Caveat, ScheduledJob, folder, record_of
from backup.schedule.programs import ask, demand

NAME = "Task Scheduler"

# By default a task neither runs on battery nor catches up. A repetition with no duration goes on for ever.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo>
    <Description>Back up coding agents' conversations with Hansard</Description>
  </RegistrationInfo>
  <Triggers>
    <TimeTrigger>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
      <Repetition>
        <Interval>PT{minutes}M</Interval>
      </Repetition>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author">
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT{limit}H</ExecutionTimeLimit>
    <Priority>8</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>"{program}"</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


def unavailable() -> str | None:
    answer = ask("schtasks", "/query")
    return None if answer.ok else answer.complaint


def definition(context: Context, job: ScheduledJob) -> dict[str, str]:
    program, *arguments = command = job.command(record_of(context))
    known = {name.upper() for name in context.environ}
    for word in command:
        # There is no way to escape these. A `%` that names no variable stays as it is.
        if known.intersection(word.upper().split("%")[1:-1]) or re.search(r"\$\(Arg\d+\)", word):
            message = f"Task Scheduler would take part of {word} for a variable"
            raise HansardError(message, "Nothing was installed.", remedy=Remedy.WATCH_OR_RENAME)
    if os.path.exists(windowless := os.path.join(os.path.dirname(program), "pythonw.exe")):
        program = windowless
    text = _TASK.format(
        minutes=job.every // MINUTE,
        limit=TIME_LIMIT // HOUR,
        program=escape(program),
        arguments=escape(subprocess.list2cmdline(arguments)),
    )
    return {f"task {job.name}": text}


def install(context: Context, job: ScheduledJob) -> None:
    [text], path = definition(context, job).values(), folder(context) / "task.xml"
    with replacing(path) as out:
        out.write(text.encode("utf-16"))
    try:
        demand("schtasks", "/create", "/tn", job.name, "/f", "/xml", str(path))
    finally:
        path.unlink()


def is_there(context: Context, name: str) -> bool:
    return ask("schtasks", "/query", "/tn", name).ok


def remove(context: Context, name: str) -> None:
    if is_there(context, name):
        demand("schtasks", "/delete", "/tn", name, "/f")


def fault(context: Context, name: str) -> str | None:
    # Its tables are in the user's language, and only the XML is not.
    if not (answer := ask("schtasks", "/query", "/tn", name, "/xml")).ok:
        return f"there is no task {name}"
    return f"the task {name} is disabled" if "<Enabled>false</Enabled>" in answer.output else None


def caveat() -> Caveat | None:
    return None
