"""Roo Code, a fork of Cline's extension."""

from functools import partial

from memory.readers._cline_tasks import TASK_TEXTS, read_tasks
from memory.readers.base import Reader

READER = Reader(partial(read_tasks, input_includes_cache=True), version=3, texts=TASK_TEXTS)
