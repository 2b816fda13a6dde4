"""Search by meaning, as the command line, the app and MCP use it."""

import os
import sqlite3
import threading
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from backup.context import Context
from backup.errors import HansardError, Remedy, disk_advice, reason_of
from backup.store.lock import StoreBusy, locked
from memory.archive import BackgroundJob
from memory.index.database import open_index
from memory.index.filters import Filter, conversations_where, memories_where
from memory.meaning.download import model_files
from memory.replay import Progress, index_folder, is_damage
from memory.search.best_match import ExchangeKey

if TYPE_CHECKING:
    from memory.meaning.vectors import VectorFile

T = TypeVar("T")
LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_NEAREST = 200
_LOCK = "embedding.lock"


def check_installed() -> None:
    if not all(map(find_spec, LIBRARIES)):
        raise HansardError("the extra for search by meaning is not installed", remedy=Remedy.INSTALL_MEANING)


def vectors_folder(context: Context) -> Path:
    """It is in the store's cache, all of which `forget` removes."""
    return context.cache_dir / "meaning"


class MeaningSearch:
    """Raises HansardError if the extra or the model is missing. It never downloads."""

    def __init__(self, context: Context) -> None:
        check_installed()
        self.files = model_files(context)
        # The threads of NumPy's linear algebra would keep every core busy as they start, and one is enough.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        from memory.meaning.model import EmbeddingModel

        self._model, self._folder = EmbeddingModel(self.files), vectors_folder(context)
        self._index_folder = index_folder(context)

    def catch_up(self, progress: Progress) -> bool:
        """Embed what is new in the index. False means that another process is at it, and some may be missing."""

        def update(vectors: "VectorFile") -> bool:
            # The index is opened after the vectors, so nothing that was forgotten meanwhile gets into a new file.
            if (index := open_index(self._index_folder)) is None:
                return False
            with closing(index):
                if not vectors.is_current(index):
                    with locked(self._folder / _LOCK, "embedding", 0):
                        self._sweep(keep_current=True)
                        vectors.update(index, progress)
            return True

        try:
            return self._with_vectors(update)
        except StoreBusy:
            return False

    def similarities(
        self, db: sqlite3.Connection, query: str, only: Filter, places: Collection[str], also: Collection[ExchangeKey]
    ) -> dict[ExchangeKey, float]:
        allowed: set[int] = set()
        for place, table, sign, (where, values) in (
            ("messages", "conversations", 1, conversations_where(only)),
            ("memories", "memories", -1, memories_where(only)),
        ):
            if place in places:
                numbers = db.execute(f"SELECT c.number FROM {table} AS c WHERE {where}", values)
                allowed.update(sign * number for (number,) in numbers)
        rows = [key.number if key.place == "messages" else -key.number for key in also if key.place != "titles"]
        found = self._with_vectors(lambda vectors: vectors.nearest(db, query, allowed, _NEAREST, rows))
        return {ExchangeKey("messages" if row > 0 else "memories", abs(row)): value for row, value in found.items()}

    def _with_vectors(self, work: Callable[["VectorFile"], T], *, may_discard: bool = True) -> T:
        from memory.meaning.vectors import VectorFile

        try:
            with closing(VectorFile(self._folder, self._model)) as vectors:
                return work(vectors)
        except (OSError, ValueError, sqlite3.DatabaseError) as error:
            is_broken = is_damage(error) if isinstance(error, sqlite3.DatabaseError) else isinstance(error, ValueError)
            if not (is_broken and may_discard):
                hint = f"The store is unharmed. {disk_advice(error) or 'Delete that folder to have them made anew.'}"
                raise HansardError(f"could not use the vectors in {self._folder}: {reason_of(error)}", hint) from None
        self._sweep(keep_current=False)
        return self._with_vectors(work, may_discard=False)

    def _sweep(self, *, keep_current: bool) -> None:
        from memory.meaning.vectors import vector_file

        current = vector_file(self._folder, self._model).name
        for file in self._folder.glob("vectors-*"):
            if not (keep_current and file.name.startswith(current)):
                with suppress(OSError):  # Windows refuses while it is being read
                    file.unlink()


class MeaningState(NamedTuple):
    """What a search can use. If the user wants meaning and it cannot be had, `error` says why."""

    search: MeaningSearch | None = None
    is_current: bool = True
    error: HansardError | None = None


class BackgroundMeaning:
    """How a server follows the setting: embedding that outlasts its patience goes on in the background."""

    def __init__(self, patience: float) -> None:
        self._patience, self._starting = patience, threading.Lock()
        self._loaded: MeaningSearch | None = None
        self._job: BackgroundJob[bool] | None = None

    def state(self, context: Context) -> MeaningState:
        if not context.config.search.meaning:
            return MeaningState()
        try:
            with self._starting:
                check_installed()
                if not self._loaded or self._loaded.files != model_files(context):
                    self._loaded = MeaningSearch(context)
                if not (self._job and self._job.running):
                    self._job = BackgroundJob(self._loaded.catch_up, self._patience)
                search, job = self._loaded, self._job
            return MeaningState(search, job.finishes_soon() and job.result())
        except HansardError as error:
            return MeaningState(error=error)
