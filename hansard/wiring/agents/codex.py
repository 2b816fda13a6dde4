"""Codex: a server in config.toml, hooks in hooks.json, and a skill."""

from collections.abc import Iterator
from pathlib import Path

from hansard.wiring.launch import Launch
from hansard.wiring.parts import Hook, Hooks, McpServer, Part, Wiring, hook_groups, skill, stdio_entry

HOOKS = (
    Hook("SessionStart", "digest"),
    Hook("UserPromptSubmit", "prompt"),
    Hook("PreToolUse", "file", "Bash|apply_patch"),
    Hook("PostToolUse", "repair", "Bash"),
    Hook("PreCompact", "compact"),
    Hook("SessionEnd", "backup"),
)


def basic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield McpServer(folder / "config.toml", "mcp_servers", stdio_entry(launch))


def automatic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield from skill(folder, launch)
    # Codex runs a hook in its session's shell, which on Windows is PowerShell whatever terminal it was started from.
    yield Hooks(folder / "hooks.json", hook_groups(launch, HOOKS, "powershell"))


WIRING = Wiring(
    "codex",
    basic,
    automatic,
    advice="Codex runs a new or changed hook only once you trust it: start codex, and type /hooks.",
)
