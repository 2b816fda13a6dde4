"""opencode: a server in opencode.json, a skill, and a plugin, since it has no shell hooks."""

from collections.abc import Iterator
from pathlib import Path

from hansard.wiring.launch import Launch
from hansard.wiring.parts import McpServer, Part, Wiring, script, skill


def basic(folder: Path, launch: Launch) -> Iterator[Part]:
    command, variables = launch.server()
    entry = {"type": "local", "command": command, **({"environment": variables} if variables else {})}
    # It merges both files, so an entry stays in the one that it was put in.
    files = [path for path in (folder / "opencode.jsonc", folder / "opencode.json") if path.is_file()]
    holding = [path for path in files if b'"hansard"' in path.read_bytes()]
    yield McpServer((*holding, *files, folder / "opencode.json")[0], "mcp", entry)


def automatic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield from skill(folder, launch)
    yield script(folder / "plugins/hansard.js", "opencode.js", launch, "hooks")


WIRING = Wiring("opencode", basic, automatic, slot="config", follows_variables=False)
