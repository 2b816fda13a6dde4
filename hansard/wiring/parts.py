"""What can be put into an agent: the types that each module of `agents` describes its wiring with."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hansard.wiring.launch import Launch, Shell, shell_line

NAME = "hansard"
SKILL = "skills/hansard-history/SKILL.md"
TIMEOUT = 3  # seconds. The least that any agent allows at a session's end; a hook gives up sooner by itself.


class McpServer(NamedTuple):
    """The entry `hansard`, under a key of one of the user's files."""

    path: Path
    key: str
    entry: dict[str, Any]
    what: str = "MCP server"


class Hooks(NamedTuple):
    """Groups of handlers, under `hooks` in one of the user's files."""

    path: Path
    events: dict[str, list[dict[str, Any]]]
    what: str = "hooks"


class OwnFile(NamedTuple):
    """A file that is ours as a whole."""

    path: Path
    content: bytes
    what: str
    mark: bytes = b"`hansard install`"  # tells our file from the user's where the receipt is lost


Part = McpServer | Hooks | OwnFile


class Hook(NamedTuple):
    event: str
    actions: str  # see hansard.hooks
    matcher: str | None = None


class Wiring(NamedTuple):
    target: str
    basic: Callable[[Path, Launch], Iterable[Part]]
    automatic: Callable[[Path, Launch], Iterable[Part]]  # what TARGET-auto adds
    advice: str = ""  # a step that is left to the user, after TARGET-auto
    slot: str = "data"  # the root of the agent's declaration that holds its settings
    follows_variables: bool = True  # False if it reads the root's usual place whatever its variables say


def stdio_entry(launch: Launch) -> dict[str, Any]:
    (program, *arguments), variables = launch.server()
    return {"command": program, "args": arguments, **({"env": variables} if variables else {})}


def hook_groups(
    launch: Launch, hooks: Iterable[Hook], on_windows: Shell, **settings: Any
) -> dict[str, list[dict[str, Any]]]:
    """Hooks in the shape that Claude Code began, and that the others took over."""
    events: dict[str, list[dict[str, Any]]] = {}
    for hook in hooks:
        command = shell_line([*launch.hook(), *hook.actions.split()], on_windows)
        handler = {"type": "command", "command": command, "timeout": TIMEOUT, **settings}
        events.setdefault(hook.event, []).append(
            {**({"matcher": hook.matcher} if hook.matcher else {}), "hooks": [handler]}
        )
    return events


def template(name: str) -> bytes:
    return (Path(__file__).with_name("templates") / name).read_bytes()


def skill(folder: Path, launch: Launch, *, through_shell: bool = False) -> Iterator[OwnFile]:
    how = template("skill-shell.md" if through_shell else "skill-mcp.md").decode()
    settings = [f"{name}={value}" for name, value in launch.variables.items()]
    commands = {name: ["env", *settings] * bool(settings) + launch.command(name) for name in ("search", "show")}
    how = how.format_map({name: shell_line(command) for name, command in commands.items()})
    yield OwnFile(folder / SKILL, template("skill.md").replace(b"{how}\n", how.encode()), "skill")


def script(path: Path, name: str, launch: Launch, what: str) -> OwnFile:
    """A plugin in JavaScript, after the function with which it calls the hook."""
    caller = template("ask.js").replace(b'["COMMAND"]', json.dumps(launch.hook()).encode())
    return OwnFile(path, caller + b"\n" + template(name), what)
