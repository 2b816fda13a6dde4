"""The generated part of docs/agents.md."""

import re
from collections.abc import Iterator

from backup.agents.declaration import Source
from backup.sources import built_in_sources
from backup.sources._editors import DESKTOP_EDITORS, EDITORS, VS_CODE
from hansard.handoff.targets import handoff_targets
from hansard.levels import levels_of
from restore.support import restore_support

MARK = "<!-- `just docs` writes everything below. -->"
_HEAD = "| Agent | Id | Search | Path mapping | Recall | Handoff | Restore | Tried on | Roots |\n" + "|---" * 9 + "|"
_SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}


def with_agents_table(page: str) -> str:
    sources = built_in_sources().values()
    notes = (f"- **{source.name}.** {source.note}" for source in sources if source.note)
    table = _HEAD, *map(_row, sources)
    parts = page.partition(MARK)[0] + MARK, "", *table, "", *_editors(), "", "### Notes", "", *notes, ""
    return "\n".join(parts)


def _editors() -> Iterator[str]:
    yield from ("### Editors' folders", "", "| In a root | Stands for each of |", "|---|---|")
    yield f"| `VSCODE` | {', '.join(map(_spelt, VS_CODE))} |"
    yield f"| `EDITOR` | `VSCODE`, {', '.join(_spelt(one) for one in EDITORS if one not in VS_CODE)} |"
    yield "| `DESKTOP` | `EDITOR`, without servers and codespaces |"


def _row(source: Source) -> str:
    *levels, tried = levels_of(source)
    roots = ", ".join(dict.fromkeys(_roots(source)))
    kinds = {target.id: "native" if target.is_native else "briefing" for target in handoff_targets()}
    marks = *("yes" if level else "no" for level in levels), kinds.get(source.id, "no")
    cells = source.name, f"`{source.id}`", *marks, restore_support(source.id), tried or "untried", roots
    return f"| {' | '.join(cells)} |"


def _abbreviated(places: tuple[str, ...]) -> Iterator[str]:
    for name, editors in (("EDITOR", EDITORS), ("DESKTOP", DESKTOP_EDITORS), ("VSCODE", VS_CODE)):
        for folder in [place.removeprefix(editors[0]) for place in places if place.startswith(editors[0])]:
            if (covered := {editor + folder for editor in editors}) <= set(places):
                places = tuple(place for place in places if place not in covered)
                yield name + folder
    yield from places


def _spelt(place: str) -> str:
    systems, path = re.fullmatch(r"(?:\{?([\w,]+)\}?:)?(.*)", place).groups("")  # type: ignore[union-attr]
    only = ", ".join(_SYSTEMS[system] for system in systems.split(",") if system)
    return f"`{path}` ({only})" if only else f"`{path}`"


def _roots(source: Source) -> Iterator[str]:
    for root in source.roots:
        yield from map(_spelt, _abbreviated(root.places))
    if any(root.in_projects for root in source.roots):
        yield "each project"
    yield from (f"`{place}`" for root in source.roots for place in (*root.moved_by, *root.added_by))
