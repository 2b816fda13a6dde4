"""Files in a folder: a disk, a NAS, or one that a service keeps in step."""

import contextlib
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from backup.errors import reason_of
from backup.files import sync_folder
from backup.remotes.carriers import FOLDERS
from backup.system import replace_file, sync_file


class FolderCarrier:
    def __init__(self, path: Path) -> None:
        self._path = path

    def files(self) -> dict[str, int]:
        try:
            top = list(os.scandir(self._path))
        except FileNotFoundError:
            return {}
        found = {entry.name: entry.stat(follow_symlinks=False).st_size for entry in top if entry.name != FOLDERS}
        for folder, _, names in os.walk(self._path / FOLDERS, onerror=_unless_gone):
            start = Path(folder).relative_to(self._path).as_posix()
            for name in names:
                with contextlib.suppress(FileNotFoundError):  # another machine's draft
                    found[f"{start}/{name}"] = os.stat(os.path.join(folder, name)).st_size
        return found

    def reader(self, names: Sequence[str]) -> Callable[[str], bytes]:
        return self._read

    def _read(self, name: str) -> bytes:
        try:
            return (self._path / name).read_bytes()
        except OSError as error:
            raise ValueError(reason_of(error)) from None

    def put(self, folder: str, files: Sequence[Path]) -> None:
        # Not `replacing`: it sets a mode, which many a NAS refuses, and a resumed push should reuse its draft.
        target = self._path / folder
        target.mkdir(parents=True, exist_ok=True)
        for file in files:
            draft = target / f".{file.name}.tmp"
            with open(file, "rb") as data, open(draft, "wb") as out:
                shutil.copyfileobj(data, out)
                out.flush()
                sync_file(out.fileno())
            replace_file(draft, target / file.name)
        for made in (target, *target.parents[: len(Path(folder).parts)]):
            with contextlib.suppress(OSError):  # not every network file system can
                sync_folder(made)

    def remove(self, folder: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._path / folder)

    def close(self) -> None:
        pass


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
