"""The table of commands. Each lives in a module of its own, as `app`, and is imported only when it runs."""

import os
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from hansard.pager import paged

# Name and summary, by purpose. The module has the command's name, with `_` after a reserved word.
COMMANDS = {
    "Every day": {
        "backup": "Take a snapshot of every agent's conversations and memories.",
        "status": "Show what is safe, and what needs attention.",
        "sync": "Keep your machines' conversations and memories in step.",
        "search": "Search all conversations and memories.",
        "restore": "Bring things back, here or on a new machine.",
        "app": "Review conversations, memories and backups in a browser.",
    },
    "Conversations and memories": {
        "conversations": "List conversations.",
        "show": "Print one conversation.",
        "resume": "Reopen a conversation, in its own agent or another.",
        "export": "Write conversations as Markdown, HTML or JSON, to share.",
        "blame": "Show the conversations that wrote a file, a line or a commit.",
        "memory": "List memories, compare their versions, and put one back.",
        "usage": "Add up tokens and cost.",
        "import": "Back up and index in one step.",
        "replay": "Bring the index up to date with the store.",
    },
    "Set up": {
        "setup": "Set up hourly, encrypted, off-site backups.",
        "schedule": "Run backups from the system's scheduler.",
        "watch": "Back up whenever files change, in the foreground.",
        "config": "Choose which agents are backed up.",
        "exclude": "Keep projects out of the store.",
        "allow": "Back up a path or a table that this version does not know yet.",
        "install": "Give an agent the archive, through MCP and hooks.",
        "uninstall": "Take out what install put in.",
        "mcp": "Serve the archive to an agent, over stdio.",
    },
    "Off-site copies": {
        "remote": "Add, list and remove remotes.",
        "push": "Send new snapshots to the remotes.",
        "pull": "Fetch other machines' snapshots from the remotes.",
        "key": "Export the key to encrypted remotes.",
    },
    "The store": {
        "snapshots": "List snapshots.",
        "ls": "List what a snapshot holds.",
        "verify": "Read and check everything in the store.",
        "dismiss": "Accept something that status has found.",
        "secrets": "Show where credentials sit in conversations.",
        "offload": "Free the disk of old conversations that are safely stored.",
        "forget": "Remove things from the store for good.",
    },
}
# These only read, and can print a lot.
PAGED = ("search", "show", "conversations", "blame", "usage", "snapshots", "ls", "secrets")
PAGED_IN_MEMORY = ("list", "show", "log", "diff")
_HELP: dict[str, Any] = {"help_option_names": ["--help", "-h"]}


def load_command(name: str) -> Any:
    module = import_module(f"hansard.cli.{name}_" if name == "import" else f"hansard.cli.{name}")
    command: Any = typer.main.get_command(module.app)
    command.name = name
    _hide_flag_metavars(command)
    if name in PAGED:
        _page(command)
    for inner in PAGED_IN_MEMORY if name == "memory" else ():
        _page(command.commands[inner])
    if "_HANSARD_COMPLETE" in os.environ:
        from hansard.cli.completion import add_completion

        add_completion(command, name)
    return command


def _page(command: Any) -> None:
    run = command.callback

    def run_paged(**parameters: Any) -> Any:
        if parameters.get("as_json"):
            return run(**parameters)
        with paged():
            return run(**parameters)

    command.callback = run_paged


def _hide_flag_metavars(command: Any) -> None:
    """typer shows `<bool>` after each flag, as if it took a value."""
    for parameter in (*command.params, *filter(None, [command.get_help_option(typer.Context(command, **_HELP))])):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _hide_flag_metavars(inner)


class _Commands(TyperGroup):
    """Holds a stand-in for each command, which is enough for the help."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for purpose, commands in COMMANDS.items():
            for name, summary in commands.items():
                self.add_command(TyperCommand(name, help=summary, rich_help_panel=purpose))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_metavars(self)
        super().format_help(ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, stand_in, rest = super().resolve_command(ctx, args)
        return name, load_command(name) if name else stand_in, rest


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hansard {version('hansard-backup')}")
        raise typer.Exit


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # locals hold transcripts
    context_settings=_HELP,
)


@app.callback(epilog="Exit codes: 0 done, 1 failed, 2 wrong usage, 3 done in part.")
def hansard(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Back up, restore and search the conversations and memories of coding agents.

    Start with: hansard backup
    """
