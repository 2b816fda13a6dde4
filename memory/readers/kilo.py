"""Kilo Code: opencode's tables, and the tasks of its earlier editor extension."""

from collections.abc import Iterator

from memory.model import Found
from memory.readers import opencode
from memory.readers._cline_tasks import TASK_TEXTS, read_tasks
from memory.readers.base import Bundle, Reader


def read(bundle: Bundle) -> Iterator[Found]:
    yield from opencode.read(bundle)
    yield from read_tasks(bundle, input_includes_cache=True)


READER = Reader(read, version=3, builds_on=opencode.READER, texts=TASK_TEXTS)
