"""The commands that agents are given. They need neither PATH nor any variable, which agents often withhold."""

import os
import re
import shlex
import subprocess
import sys
from typing import Literal

import msgspec

from backup import system
from backup.agents.roots import root_variables
from backup.context import Context
from backup.sources import built_in_sources
from hansard import python_options
from hansard.resuming import powershell_word

Shell = Literal["sh", "powershell", "cmd"]

_OWN_FOLDERS = (
    *("HANSARD_CONFIG", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    "WIN_PD_OVERRIDE_LOCAL_APPDATA",  # platformdirs' own, on Windows
)
# Agents put values in place of `$NAME`, `${NAME}` and `{env:NAME}` in their settings, before any shell sees them.
_EXPANDED = re.compile(r"\$(?=[\w{])|\{(?=env:|file:)")


class Launch(msgspec.Struct, frozen=True):
    source: str
    python: str
    store: str
    cache: str
    variables: dict[str, str]  # the environment variables that moved our or the agent's folders at installation
    options: tuple[str, ...] = ("-P",)  # for Python; the default is what a receipt without them was installed with

    @classmethod
    def here(cls, context: Context, source: str) -> "Launch":
        names = sorted({*_OWN_FOLDERS, *root_variables(built_in_sources()[source])})
        variables = {name: value for name in names if (value := context.environ.get(name, "").strip())}
        if "HANSARD_CONFIG" in variables:
            variables["HANSARD_CONFIG"] = os.path.abspath(context.config_file)
        # The link is not resolved: outside its virtual environment, this Python has no Hansard.
        store, cache = str(context.store_path), str(context.cache_dir)
        return cls(source, sys.executable, store, cache, variables, tuple(python_options()))

    def command(self, name: str, *arguments: str) -> list[str]:
        return [self.python, *self.options, "-m", "hansard", name, *arguments, f"--store={self.store}"]

    def hook(self) -> list[str]:
        """The command, up to its actions. Agents keep this line through upgrades, so it must always work."""
        settings = (f"--env={name}={value}" for name, value in self.variables.items())
        return [*self.command("hook", f"--agent={self.source}"), f"--cache={self.cache}", *settings]

    def server(self) -> tuple[list[str], dict[str, str]]:
        """The MCP server's command and variables."""
        command = self.command("mcp")
        if os.name == "posix" and any(map(_EXPANDED.search, (*command, *self.variables.values()))):
            exports = "".join(f"export {name}={_sh_word(value)}; " for name, value in self.variables.items())
            return ["/bin/sh", "-c", f"{exports}exec {shell_line(command)}"], {}
        return command, self.variables


def shell_line(command: list[str], on_windows: Shell = "sh") -> str:
    """A command as one line, for the shell that an agent uses."""
    return line_for(command, on_windows if system.SYSTEM == "win32" else "sh")


def line_for(command: list[str], shell: Shell) -> str:
    if shell == "sh":
        return " ".join(map(_sh_word, command))
    if shell == "powershell":
        return "& " + " ".join(word if re.fullmatch(r"-?\w+", word) else powershell_word(word) for word in command)
    # Quoted, `&` and its like mean nothing to cmd.exe.
    words = (subprocess.list2cmdline([word]) for word in command)
    return " ".join(f'"{word}"' if re.search("[&|<>^()]", word) and word[0] != '"' else word for word in words)


def _sh_word(word: str) -> str:
    return _EXPANDED.sub(r"\g<0>''", shlex.quote(word))
