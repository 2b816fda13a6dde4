"""The command that reopens a conversation in its own agent."""

import re
import shlex
from collections.abc import Mapping

from backup.paths import is_windows
from backup.sources import built_in_source

# A store may come from anywhere. An agent would take any other id for an option or a path, and so would cmd.exe.
_ID = re.compile(r"\w[\w.:-]{0,200}", re.ASCII)


def can_resume(source: str) -> bool:
    declared = built_in_source(source)
    return bool(declared and declared.resume)


def resume_arguments(source: str, id: str) -> list[str] | None:
    """The program and its arguments, or None where no command is known."""
    declared = built_in_source(source)
    return [*declared.resume, id] if declared and declared.resume and _ID.fullmatch(id) else None


def resume_command(source: str, id: str, project: str | None, variables: Mapping[str, str] = {}) -> str | None:
    arguments = resume_arguments(source, id)
    return command_line(arguments, project, variables) if arguments else None


def command_line(arguments: list[str], project: str | None, variables: Mapping[str, str] = {}) -> str:
    """A line to paste into a shell: PowerShell, for a Windows project."""
    if any(map(is_windows, (project or "", *variables.values()))):
        steps = [f"Set-Location -LiteralPath {powershell_word(project)}"] if project else []
        steps += (f"$env:{name} = {powershell_word(value)}" for name, value in variables.items())
        words = (word if _ID.fullmatch(word.lstrip("-")) else powershell_word(word) for word in arguments)
        return "; ".join([*steps, " ".join(words)])
    start = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items()) + shlex.join(arguments)
    return f"cd {shlex.quote(project if project.startswith('/') else './' + project)} && {start}" if project else start


def powershell_word(text: str) -> str:
    """PowerShell takes typographic quotes for plain ones."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
