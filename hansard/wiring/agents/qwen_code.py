"""Qwen Code: Gemini CLI's files, with Claude Code's events."""

from collections.abc import Iterator
from pathlib import Path

from backup import system
from hansard.wiring.agents.gemini_cli import basic
from hansard.wiring.launch import Launch
from hansard.wiring.parts import Hook, Hooks, Part, Wiring, hook_groups, skill

HOOKS = (
    Hook("SessionStart", "digest"),
    Hook("UserPromptSubmit", "prompt"),
    # An answer to PreToolUse must decide on permission, which is not ours to give.
    Hook("PostToolUse", "file repair", "^(run_shell_command|read_file|write_file|edit)$"),
    Hook("PostToolUseFailure", "repair", "^run_shell_command$"),
    Hook("PreCompact", "compact"),
    Hook("Stop", "backup"),  # a headless run has no SessionEnd
    Hook("SessionEnd", "backup"),
)


def automatic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield from skill(folder, launch)
    shell = {"shell": "powershell"} if system.SYSTEM == "win32" else {}
    yield Hooks(folder / "settings.json", hook_groups(launch, HOOKS, "powershell", **shell))


WIRING = Wiring("qwen-code", basic, automatic)
