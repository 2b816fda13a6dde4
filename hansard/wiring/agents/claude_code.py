"""Claude Code: a server in .claude.json, hooks in settings.json, and a skill."""

from collections.abc import Iterator
from pathlib import Path

from hansard.wiring.launch import Launch
from hansard.wiring.parts import Hook, Hooks, McpServer, Part, Wiring, hook_groups, skill, stdio_entry

HOOKS = (
    Hook("SessionStart", "digest"),
    Hook("UserPromptSubmit", "prompt"),
    Hook("PreToolUse", "file", "Bash|Edit|Write|Read"),
    Hook("PostToolUseFailure", "repair", "Bash"),  # PostToolUse comes only after a success
    Hook("PreCompact", "compact"),
    Hook("SessionEnd", "backup"),
)


def basic(folder: Path, launch: Launch) -> Iterator[Part]:
    beside = folder if "CLAUDE_CONFIG_DIR" in launch.variables else folder.parent
    yield McpServer(beside / ".claude.json", "mcpServers", {"type": "stdio", **stdio_entry(launch)})


def automatic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield from skill(folder, launch)
    yield Hooks(folder / "settings.json", hook_groups(launch, HOOKS, "sh"))


WIRING = Wiring("claude-code", basic, automatic)
