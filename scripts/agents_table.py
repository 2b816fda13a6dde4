"""The generated part of docs/agents.md."""

import re
from collections.abc import Iterator

from backup.agents.declaration import Source
from backup.sources import built_in_sources
from hansard.handoff.targets import handoff_targets
from hansard.levels import levels_of
from restore.support import restore_support

MARK = "<!-- `just docs` writes everything below. -->"
_HEAD = "| Agent | Id | Search | Path mapping | Recall | Handoff | Restore | Tried on | Roots |\n" + "|---" * 9 + "|"
_SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}


def with_agents_table(page: str) -> str:
    sources = built_in_sources().values()
    notes = (f"- **{source.name}.** {source.note}" for source in sources if source.note)
    return "\n".join([page.partition(MARK)[0] + MARK, "", _HEAD, *map(_row, sources), "", "### Notes", "", *notes, ""])


def _row(source: Source) -> str:
    *levels, tried = levels_of(source)
    roots = ", ".join(dict.fromkeys(_roots(source)))
    kinds = {target.id: "native" if target.is_native else "briefing" for target in handoff_targets()}
    marks = *("yes" if level else "no" for level in levels), kinds.get(source.id, "no")
    cells = source.name, f"`{source.id}`", *marks, restore_support(source.id), tried or "untried", roots
    return f"| {' | '.join(cells)} |"


def _roots(source: Source) -> Iterator[str]:
    for root in source.roots:
        for place in root.places:
            systems, path = re.fullmatch(r"(?:\{?([\w,]+)\}?:)?(.*)", place).groups("")  # type: ignore[union-attr]
            only = ", ".join(_SYSTEMS[system] for system in systems.split(",") if system)
            yield f"`{path}` ({only})" if only else f"`{path}`"
    if any(root.in_projects for root in source.roots):
        yield "each project"
    yield from (f"`{place}`" for root in source.roots for place in (*root.moved_by, *root.added_by))
