"""A log that all conversations share, without its forgotten lines and those of excluded projects."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from backup.capture.file_items import FileJob
from backup.capture.live_ties import LiveTies
from backup.exclusions.log_lines import LogLine, is_unfinished
from backup.files import open_regular
from backup.store.tombstones import Tombstones


@contextmanager
def filtered_copy(job: FileJob, forgotten: Tombstones, ties: LiveTies | None) -> Iterator[str]:
    """The path of a copy that may be stored. Raises OSError or ProjectUnknown."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="hansard-") as folder:
        copy, prompts = Path(folder, "log"), set[bytes]()
        with open_regular(job.path) as log, open(copy, "wb") as out:
            status = os.fstat(log.fileno())
            # What was added since the listing may belong to a conversation that this run has not seen.
            out.writelines(_kept(_finished_lines(log, job.item.size), job.item.source, forgotten, ties, prompts))
        if ties and prompts and (refused := ties.refused_prompts(job, prompts)):
            with open(copy, "rb") as lines, open(copy := Path(folder, "rest"), "wb") as out:
                out.writelines(line for line in lines if line not in refused)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        copy.chmod(stat.S_IMODE(status.st_mode))
        yield str(copy)


def _kept(
    lines: Iterator[bytes], source: str, forgotten: Tombstones, ties: LiveTies | None, prompts: set[bytes]
) -> Iterator[bytes]:
    """`prompts` gains those of them that only a search of the conversations can judge."""
    for line in lines:
        if forgotten and forgotten.cover_line(source, line):
            continue
        if ties:
            if ties.refuses_line(source, parsed := LogLine.parse(line)):
                continue
            if parsed.prompts:
                prompts.add(line)
        yield line


def _finished_lines(log: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0 and (line := log.readline(size)):
        size -= len(line)
        if not is_unfinished(line):
            yield line
