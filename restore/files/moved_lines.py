"""Lines of a shared log that name their project, and so have had another form before each of its moves."""

from collections.abc import Iterator, Sequence
from functools import partial

from restore.entry import Entry
from restore.files.content import Content, line_key, lines_in
from restore.files.json_fields import change_fields
from restore.fixes import fixes_of, matches


def without_earlier_forms(entry: Entry, logs: Sequence[Content]) -> list[Content]:
    """The logs, oldest first, each without the lines that a later one has with another path."""
    fields = next((one for one in fixes_of(entry).fields if matches((one.pattern,), entry.item.path)), None)
    if not fields or len(logs) < 2:
        return list(logs)
    blank = dict.fromkeys(fields.names, lambda path: "")
    later: set[bytes] = set()  # lines without their paths
    kept: set[bytes] = set()
    for log in reversed(logs):
        new = {
            key: line_key(change_fields(line, blank)) for line in lines_in(log()) if (key := line_key(line)) not in kept
        }
        kept.update(key for key, pathless in new.items() if pathless not in later)
        later.update(new.values())

    def lines(log: Content) -> Iterator[bytes]:
        return (line for line in lines_in(log()) if line_key(line) in kept)

    return [partial(lines, log) for log in logs]
