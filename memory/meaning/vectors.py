"""The file of vectors: bringing it up to date with the index, and comparing a query with all of it.

It is a cache of its own, so that a rebuilt index costs no embedding. A vector is reused wherever its text is the same.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memory.meaning.model import EmbeddingModel
from memory.meaning.texts import Document, documents_of, index_name, index_state, texts_of

# Raise this with any change to the tables or the records.
_VERSION = 1
_SETTINGS = "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA mmap_size = 1000000000;"
_TABLES = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, complete_for TEXT);
CREATE TABLE IF NOT EXISTS documents (
    name TEXT, build TEXT, family TEXT, number INTEGER, stamp TEXT, records BLOB, UNIQUE (build, name)
);
CREATE INDEX IF NOT EXISTS documents_by_family ON documents (family);
"""
_BLOCK_BYTES = 100_000  # Records are widened to floats in blocks that fit the processor's cache.


def vector_file(folder: Path, model: EmbeddingModel) -> Path:
    return folder / f"vectors-{_VERSION}-{model.fingerprint}.sqlite"


class VectorFile:
    """For one thread. The caller closes it."""

    def __init__(self, folder: Path, model: EmbeddingModel) -> None:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not (path := vector_file(folder, model)).exists():
            path.touch(0o600)
        self._model = model
        # A byte for each dimension is a quarter of the size, and changes a similarity only in its third decimal.
        self._record = np.dtype(
            [("row", "<i8"), ("digest", "<i8"), ("scale", "<f4"), ("bytes", "i1", model.dimensions)]
        )
        self._db = sqlite3.connect(path, timeout=30, isolation_level=None)
        try:
            self._db.executescript(f"{_TABLES} {_SETTINGS}")
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def is_current(self, index: sqlite3.Connection) -> bool:
        return bool(self._db.execute("SELECT 1 FROM progress WHERE complete_for = ?", [index_state(index)]).fetchone())

    def update(self, index: sqlite3.Connection, progress: Callable[[int, int], None]) -> None:
        """Each document is saved as it is done, so an interruption loses little."""
        db, build, documents = self._db, index_name(index), list(documents_of(index))
        stamps = dict(db.execute("SELECT name, stamp FROM documents WHERE build = ?", [build]))
        stale = [one for one in documents if stamps.get(one.name) != one.stamp]
        done, total = 0, sum(one.size for one in stale)
        self._model.prepare_for(total)
        db.execute("DELETE FROM progress")
        for document in stale:
            known = self._known(document.family)
            records: list[tuple[int, int, float, NDArray[np.int8]]] = []
            for row, text in texts_of(index, document):
                digest = int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
                if digest not in known:
                    known[digest] = _quantised(self._model.embed(text))
                    progress(done + min(len(records), document.size), total)
                records.append((row, digest, *known[digest]))
            self._save(build, document, np.array(records, self._record).tobytes())
            done += document.size
        gone = stamps.keys() - {one.name for one in documents}
        db.execute("BEGIN IMMEDIATE")
        db.execute("DELETE FROM documents WHERE build < ?1 OR build > ?1", [build])
        db.executemany("DELETE FROM documents WHERE build = ? AND name = ?", [(build, name) for name in gone])
        db.execute("INSERT OR REPLACE INTO progress VALUES (1, ?)", [index_state(index)])
        db.execute("COMMIT")

    def nearest(
        self, index: sqlite3.Connection, query: str, allowed: Collection[int], count: int, also: Collection[int]
    ) -> dict[int, float]:
        """The similarity of the `count` nearest rows among the `allowed` documents, and of the rows in `also`."""
        # The plus makes SQLite read the file in its order.
        stored = self._db.execute("SELECT number, records FROM documents WHERE +build = ?", [index_name(index)])
        vector = self._model.embed(query)
        row_parts, similarity_parts = [], []
        for records in self._blocks(data for number, data in stored if number in allowed):
            row_parts.append(records["row"].copy())  # a view would keep the whole block
            similarity_parts.append(records["bytes"].astype(np.float32) @ vector * records["scale"])
        rows, similarities = np.concatenate(row_parts), np.concatenate(similarity_parts)
        chosen = [*np.argsort(-similarities)[:count], *np.flatnonzero(np.isin(rows, list(also)))]
        # In rising order, so that a memory ends up with the similarity of its nearest passage.
        return {int(rows[at]): float(similarities[at]) for at in sorted(chosen, key=similarities.__getitem__)}

    def _blocks(self, stored: Iterable[bytes]) -> Iterator[NDArray[np.void]]:
        block = bytearray()
        for data in stored:
            block += data
            if len(block) >= _BLOCK_BYTES:
                yield np.frombuffer(block, self._record)
                block = bytearray()
        yield np.frombuffer(block, self._record)

    def _known(self, family: str) -> dict[int, tuple[float, NDArray[np.int8]]]:
        stored = self._db.execute("SELECT records FROM documents WHERE family = ?", [family])
        records = np.frombuffer(b"".join(data for (data,) in stored), self._record)
        return {int(one["digest"]): (one["scale"], one["bytes"]) for one in records}

    def _save(self, build: str, document: Document, records: bytes) -> None:
        values = document.name, build, document.family, document.number, document.stamp, records
        self._db.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?, ?, ?)", values)


def _quantised(vector: NDArray[np.float32]) -> tuple[float, NDArray[np.int8]]:
    scale = float(np.abs(vector).max()) / 127 or 1
    return scale, np.round(vector / scale).astype(np.int8)
