"""MiniMax Code: a server in mcp.json, and a local plugin. One unknown key makes it reject the whole plugin."""

import json
from collections.abc import Iterator
from pathlib import Path

from hansard.wiring.launch import Launch
from hansard.wiring.parts import (
    NAME,
    SKILL,
    Hook,
    McpServer,
    OwnFile,
    Part,
    Wiring,
    hook_groups,
    skill,
    stdio_entry,
    template,
)

HOOKS = (
    Hook("SessionStart", "digest"),
    Hook("UserPromptSubmit", "prompt"),
    Hook("PreToolUse", "file", "bash|edit|write|read"),
    Hook("PostToolUse", "repair", "bash"),
    Hook("PreCompact", "compact"),
    Hook("Stop", "backup"),  # a headless run has no SessionEnd
    Hook("SessionEnd", "backup"),
)
MANIFEST = {
    "schemaVersion": 1,
    "name": NAME,
    "displayName": "Hansard",
    "version": "1.0.0",
    "description": "Recalls earlier conversations with any coding agent. Written by `hansard install`.",
    "author": "Hansard",
    "icon": "icon.png",
    "category": "Productivity",
    "exampleQueries": ["How did we fix this last time?"],
    "apps": [],
    "mcpServers": [],  # the server is in mcp.json, and a second one would list each tool twice
    "skills": [SKILL],
    "hooks": ["hooks/hooks.json"],
}


def basic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield McpServer(folder / "mcp.json", "mcpServers", {"type": "stdio", **stdio_entry(launch)})


def automatic(folder: Path, launch: Launch) -> Iterator[Part]:
    plugin = folder / "plugins" / NAME
    yield from skill(plugin, launch)
    hooks = {"hooks": hook_groups(launch, HOOKS, "cmd")}
    yield OwnFile(plugin / "hooks/hooks.json", _document(hooks), "hooks", b"-m hansard hook")
    yield OwnFile(plugin / "icon.png", template("icon.png"), "plugin", b"Hansard")
    # Last, since the folder is watched and a manifest must name only files that are there.
    yield OwnFile(plugin / ".minimax-plugin/plugin.json", _document(MANIFEST), "plugin")


def _document(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"


WIRING = Wiring("mcode", basic, automatic)
