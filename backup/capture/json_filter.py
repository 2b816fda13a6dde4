"""JSON that an agent shares between its conversations and its settings, without the settings."""

import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from backup.agents.declaration import Database
from backup.agents.json_lists import KEY_COLUMN, VALUE_COLUMN, compact_text
from backup.capture.file_items import FileJob
from backup.files import open_regular
from backup.store.rows import LiveRow

_MAX_DOCUMENT = 64 << 20


def with_only_lists(
    rows: Iterable[LiveRow], declared: Database, refuses: Callable[[str, str | None], bool]
) -> Iterator[LiveRow]:
    """`refuses` is given an entry's conversation and project. Nothing is taken of a value of an unknown shape."""
    lists = {(table.name, one.key): one for table in declared.tables for one in table.lists if one.only_list}
    for row in rows:
        if not lists or not (listing := lists.get((row.table, str(row.values.get(KEY_COLUMN))))):
            yield row
        elif (document := listing.parse(row.values.get(VALUE_COLUMN))) is not None:
            kept = {}
            for id, entry in listing.entries(document).items():
                project = entry.get(listing.project)
                if not refuses(id, project if isinstance(project, str) else None):
                    kept[id] = entry
            if kept:
                text = compact_text(listing.with_entries({}, kept))
                yield LiveRow(row.table, row.key, {**row.values, VALUE_COLUMN: text})


@contextmanager
def copy_of_allowed_fields(job: FileJob) -> Iterator[str]:
    """The path of a copy that may be stored. Raises OSError, also where the fields cannot be told apart."""
    from tempfile import TemporaryDirectory

    with open_regular(job.path) as file:
        status, data = os.fstat(file.fileno()), file.read(_MAX_DOCUMENT)
    try:
        allowed = {name: value for name, value in json.loads(data).items() if name in job.rule.only_fields}
    except (ValueError, AttributeError, RecursionError):
        raise OSError("it is not a JSON object, so its settings cannot be left out") from None
    with TemporaryDirectory(prefix="hansard-") as folder:
        copy = Path(folder, "fields")
        copy.write_bytes(compact_text(allowed).encode())
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        copy.chmod(stat.S_IMODE(status.st_mode))
        yield str(copy)
