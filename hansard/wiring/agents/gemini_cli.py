"""Gemini CLI: a server and hooks in settings.json, and a skill."""

from collections.abc import Iterator
from pathlib import Path

from hansard.wiring.launch import Launch
from hansard.wiring.parts import TIMEOUT, Hook, Hooks, McpServer, Part, Wiring, hook_groups, skill, stdio_entry

HOOKS = (
    Hook("SessionStart", "digest"),
    Hook("BeforeAgent", "prompt"),
    # BeforeTool cannot add to what the model sees.
    Hook("AfterTool", "file repair", "^(run_shell_command|read_file|write_file|replace)$"),
    # With the trigger `auto` it comes before every request, whether or not anything is then compressed.
    Hook("PreCompress", "compact", "manual"),
    Hook("SessionEnd", "backup"),
)


def basic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield McpServer(folder / "settings.json", "mcpServers", stdio_entry(launch))


def automatic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield from skill(folder, launch)
    yield Hooks(folder / "settings.json", hook_groups(launch, HOOKS, "powershell", timeout=TIMEOUT * 1000))


WIRING = Wiring("gemini-cli", basic, automatic)
