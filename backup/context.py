"""Where this user's things are: the home, the configuration, the store and our own notes on it."""

import hashlib
import os
from collections.abc import Mapping
from os.path import expanduser
from pathlib import Path

import msgspec
from platformdirs import PlatformDirs

from backup.config import Config, load_config
from backup.errors import HansardError
from backup.paths import is_of_other_system


class Context(msgspec.Struct, frozen=True):
    home: Path
    environ: Mapping[str, str]
    config: Config
    config_file: Path
    store_path: Path
    machine_dir: Path  # state that outlives any one store, such as the machine's id
    state_dir: Path  # what happened to this store: last runs, undo copies
    cache_dir: Path  # what can be rebuilt from this store: the catalog, the index

    @classmethod
    def load(cls, store: Path | None = None, *, may_create: bool = False) -> "Context":
        """`may_create` is for a command that writes the configuration, and backs nothing up."""
        folders = PlatformDirs("hansard", appauthor=False)
        usual = folders.user_config_path / "config.toml"
        config_file = Path(expanduser(os.environ.get("HANSARD_CONFIG", "").strip() or usual))
        if not may_create:
            _check_not_lost(config_file, usual)
        config = load_config(config_file)
        if chosen := store or os.environ.get("HANSARD_STORE", "").strip():
            path = Path(expanduser(chosen))
        elif config.store:
            path = config_file.parent / expanduser(config.store)
        else:
            path = folders.user_data_path / "store"
        path = Path(os.path.abspath(path))
        name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:12]
        return cls(
            home=Path.home(),
            environ=dict(os.environ),
            config=config,
            config_file=config_file,
            store_path=path,
            machine_dir=folders.user_state_path,
            state_dir=folders.user_state_path / "stores" / name,
            cache_dir=folders.user_cache_path / name,
        )

    @property
    def additions_file(self) -> Path:
        """What the user has added to this machine's allowlists."""
        return self.config_file.with_name("allowlist.toml")

    def configured_path(self, text: str) -> str:
        """A path from the configuration. Relative ones start at the home, as a schedule has no folder of its own."""
        text = text.strip()
        return text if is_of_other_system(text) else os.path.normpath(self.home / expanduser(text))


def _check_not_lost(file: Path, usual: Path) -> None:
    """Only the usual file may be absent. Any other, taken as empty, would back up what the user had excluded."""
    try:
        file.stat()
    except FileNotFoundError:
        hint = "Nothing was changed. Correct that, or create the file: an empty one gives the defaults."
        if file.is_symlink():
            raise HansardError(f"{file} is a link to {file.readlink()}, which does not exist", hint) from None
        if os.path.abspath(file) != os.path.abspath(usual):  # a schedule names even that
            raise HansardError(f"HANSARD_CONFIG names {file}, which does not exist", hint) from None
    except OSError:
        return  # reading it gives the reason
