"""pi has no MCP client: its skill names Hansard's commands, and its hooks are an extension."""

from collections.abc import Iterator
from pathlib import Path

from hansard.wiring.launch import Launch
from hansard.wiring.parts import Part, Wiring, script, skill


def basic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield from skill(folder, launch, through_shell=True)


def automatic(folder: Path, launch: Launch) -> Iterator[Part]:
    yield script(folder / "extensions/hansard.ts", "pi.js", launch, "hooks")


WIRING = Wiring("pi", basic, automatic)
