"""What backups have tied to an excluded project.

Agents delete transcripts and leave the rest behind, so the evidence for a tie may be there only once. That is why this
is state, and not part of the cache.
"""

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from backup.store.chunks import digest_of

_FILE = "excluded.json"


class _Saved(msgspec.Struct, frozen=True):
    projects: dict[str, list[str]] = {}  # each with the hashes of its conversations, files and lines


class RememberedTies:
    def __init__(self, context: Context) -> None:
        self._file = context.state_dir / _FILE
        saved = load_state(self._file, _Saved) or _Saved()
        self._projects = {key: project for project, keys in saved.projects.items() for key in keys}
        self._changed = False

    @property
    def projects(self) -> set[str]:
        return set(self._projects.values())

    def project_of(self, within: str, name: str) -> str | None:
        return self._projects.get(_key(within, name))

    def note(self, within: str, name: str, project: str | None) -> None:
        """With None, it belongs to no excluded project any more."""
        if self._projects.get(key := _key(within, name)) == project:
            return
        self._changed = True
        if project:
            self._projects[key] = project
        else:
            del self._projects[key]

    def save(self) -> None:
        if self._changed:
            by_project: dict[str, list[str]] = {}
            for key, project in self._projects.items():
                by_project.setdefault(project, []).append(key)
            save_state(self._file, _Saved(by_project))
            self._changed = False


def _key(within: str, name: str) -> str:
    # Hashed, or the file would hold prompts, and name what was forgotten.
    return digest_of(f"{within}/{name}".encode(errors="surrogatepass"))
