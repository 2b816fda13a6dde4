"""What every face says about the exclusions."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backup.exclusions.entries import Exclusion


def unmatched_exclusion(entry: str) -> str:
    return f"the exclusion {entry} matches no folder here, and no project that a backup has seen"


def unmatched_pattern(pattern: str) -> str:
    return f"the excluded pattern {pattern} matches no file that a backup has seen"


def exclusion_facts(
    projects: Sequence["Exclusion"], patterns: Sequence[str], unmatched: Collection[str]
) -> Iterator[tuple[str, str]]:
    for exclusion in projects:
        yield "Excluded", exclusion.entry if exclusion.matches else f"{exclusion.entry} (matches nothing)"
    if patterns:
        yield "Excluded files", ", ".join(f"{one} (matches nothing)" if one in unmatched else one for one in patterns)
