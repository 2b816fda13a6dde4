"""The little that hooks write, all in the cache: what each session has been told, and why a call gave up.

None of it is text from a conversation.
"""

import os
import time
from binascii import crc32, crc_hqx
from contextlib import suppress

MAX_LOG_BYTES = 64 << 10
KEPT_DAYS = 60


class SessionMarks:
    """A folder with an empty file for each mark. Making one is atomic, and an agent runs hooks side by side."""

    def __init__(self, cache: str, agent: str, id: str) -> None:
        self._folder = os.path.join(cache, "recall", "sessions", _name(f"{agent} {id}"))

    def __contains__(self, key: object) -> bool:
        return os.path.exists(self._path(key))

    def mark(self, key: str) -> bool:
        """Whether the mark is new."""
        _make(self._folder)
        try:
            os.close(os.open(self._path(key), os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            return False
        return True

    def unmark(self, key: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path(key))

    def _path(self, key: object) -> str:
        return os.path.join(self._folder, _name(str(key)))


def sweep_sessions(cache: str) -> None:
    with suppress(OSError), os.scandir(os.path.join(cache, "recall", "sessions")) as folders:
        for folder in folders:
            if folder.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
                for name in os.listdir(folder):
                    os.unlink(os.path.join(folder, name))
                os.rmdir(folder)


def note_call(cache: str, agent: str, actions: str, error: str) -> None:
    """Record the agent's last call for `status`, and log it if it gave up."""
    error, log = ascii(error[:300])[1:-1], os.path.join(cache, "recall", "hooks.log")
    with suppress(OSError):
        _make(os.path.dirname(log))
        with open(_last_call(cache, agent), "wb") as out:
            out.write(error.encode())
        if error:
            with open(log, "ab") as out:
                out.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {agent} {actions}: {error}\n".encode(errors="replace"))
            if os.path.getsize(log) > MAX_LOG_BYTES:
                os.replace(log, f"{log}.old")


def last_call(cache: str, agent: str) -> tuple[float | None, str | None]:
    """When one of the agent's hooks last ran, and why it gave up if it did."""
    try:
        with open(_last_call(cache, agent), encoding="ascii", errors="replace") as file:
            return os.fstat(file.fileno()).st_mtime, file.read() or None
    except OSError:
        return None, None


def _last_call(cache: str, agent: str) -> str:
    return os.path.join(cache, "recall", f"last-{_name(agent)}")


def _make(folder: str) -> None:
    """With private parents, since the index will lie in one of them."""
    if not os.path.isdir(folder):
        _make(os.path.dirname(folder))
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)


def _name(key: str) -> str:
    """hashlib would take longer to load than a hook takes to answer."""
    data = key.encode(errors="replace")
    return f"{crc32(data):08x}{crc_hqx(data, 0):04x}"
