"""This home's age keys, and the recovery sheet that takes them off the machine."""

import hashlib
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType

from backup.context import Context
from backup.errors import HansardError, Remedy, UsageError, reason_of
from backup.files import load_state, replacing, save_state
from backup.remotes.settings import list_remotes

_MAX_FILE = 1 << 20


def age() -> ModuleType:
    try:
        import pyrage
    except ImportError:
        message = "encryption needs the pyrage package, which is not installed"
        raise HansardError(message, "Nothing was sent.", remedy=Remedy.INSTALL_PYRAGE) from None
    return pyrage  # type: ignore[no-any-return]


def key_file(context: Context) -> Path:
    # Not beside the configuration, which people publish with their dotfiles.
    return context.machine_dir / "keys.txt"


def own_keys(context: Context) -> list[str]:
    """The first encrypts new remotes. Others came with remotes that were made elsewhere."""
    return read_keys(key_file(context)) if key_file(context).exists() else []


def read_keys(path: Path) -> list[str]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE)
    except UnicodeDecodeError:
        hint = "Save it as UTF-8. If it has a passphrase, take that off first with `age -d`."
        raise HansardError(f"the key file {_named(path)} is not UTF-8 text", hint) from None
    except OSError as error:
        message = f"could not read the key file {_named(path)}: {reason_of(error)}"
        raise HansardError(message, remedy=Remedy.GIVE_KEY_FILE) from None
    # Typed in from paper, a key may have any case, and spaces between groups of letters.
    lines = ("".join(line.partition("#")[0].split()).upper() for line in text.splitlines())
    if not (keys := [line for line in lines if line.startswith("AGE-SECRET-KEY-1")]):
        raise HansardError(f"{path} holds no key: no line starts with AGE-SECRET-KEY-1", remedy=Remedy.GIVE_KEY_FILE)
    return list(dict.fromkeys(keys))


def _named(path: Path) -> str:
    return re.sub(r"(?i)(AGE-SECRET-KEY-)\w+", r"\1***", str(path))  # the key itself, given in place of its file


def new_key() -> str:
    return str(age().x25519.Identity.generate())


def keep(context: Context, key: str) -> None:
    if key not in (keys := own_keys(context)):
        with replacing(key_file(context)) as out:
            out.write("".join(f"{line}\n" for line in (*keys, key)).encode())


def key_needs_export(context: Context) -> bool:
    """Whether an encrypted remote may depend on a key that is only on this machine."""
    if all(remote.plain for remote in list_remotes(context)):
        return False
    return not set(map(_fingerprint, own_keys(context))) <= _exported(context)


def mark_exported(context: Context, keys: Iterable[str] | None = None) -> None:
    known = _exported(context) | set(map(_fingerprint, own_keys(context) if keys is None else keys))
    save_state(context.machine_dir / "exported.json", sorted(known))


def recovery_sheet(context: Context) -> str:
    """An age identity file that also says how to use it."""
    if not (keys := own_keys(context)):
        raise HansardError("there is no key yet", remedy=Remedy.MAKE_KEY)
    notes = [
        "Hansard recovery sheet",
        "",
        "Keep this away from the machine that it backs up: in a password manager, or on paper.",
        "Without it nobody can read the remotes, you included. With it, anybody who reaches them can.",
        "",
        "On a new machine, install Hansard, save this as hansard-key.txt, and run:",
    ]
    for remote in list_remotes(context):
        if not remote.plain:
            notes += ["", f"    hansard restore --from {shlex.quote(remote.shown)} --key hansard-key.txt"]
            if remote.shown != remote.location:
                notes.append("    (The password is left out: put it in place of ***.)")
            if remote.place.kind == "rclone":
                notes.append("    (Set that remote up first with `rclone config`. Its credentials are not here.)")
    notes += ["", "Without Hansard, follow the remote's README.md. It needs only age, git and zstd.", ""]
    return "".join(f"# {note}".rstrip() + "\n" for note in notes) + "".join(f"{key}\n" for key in keys)


def export_sheet(context: Context, path: Path) -> Path:
    """Write the recovery sheet to a file, or into a folder, and return where. Only an earlier sheet is replaced."""
    sheet = recovery_sheet(context).encode(errors="replace")
    path = path / "hansard-key.txt" if path.is_dir() else path
    for remote in list_remotes(context):
        if remote.place.kind == "folder" and path.resolve().is_relative_to(Path(remote.location).resolve()):
            raise UsageError(f"{path} is in the remote {remote.name}, whose host could then read it", "Name another.")
    try:
        if not path.parent.is_dir():  # such as a stick that is not mounted
            raise UsageError(f"there is no folder {path.parent}", "Name a file in one that exists.")
        if path.exists() and not _is_earlier_sheet(path, sheet):
            raise UsageError(f"{path} exists, and may hold another key", "Name a new file.")
        with replacing(path.resolve()) as out:
            out.write(sheet)
    except OSError as error:
        raise HansardError(f"could not write {path}: {reason_of(error)}", "Name another file.") from None
    mark_exported(context)
    return path


def _is_earlier_sheet(path: Path, sheet: bytes) -> bool:
    """Whether the new sheet has every line of this file, so that replacing it loses nothing."""
    is_small = path.is_file() and path.stat().st_size <= 2 * len(sheet)
    return is_small and set(path.read_bytes().splitlines()) <= set(sheet.splitlines())


def _exported(context: Context) -> set[str]:
    return load_state(context.machine_dir / "exported.json", set[str]) or set()


def _fingerprint(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]


class Cipher:
    """Encrypts and decrypts with one age key."""

    def __init__(self, key: str) -> None:
        self.key, self._age = key, age()
        try:
            self._identity = self._age.x25519.Identity.from_str(key)
        except self._age.IdentityError:
            hint = "Compare it with the recovery sheet. A key has 74 characters, and no B, I, O or 1 after `KEY-1`."
            raise HansardError("the key is mistyped or cut short", hint) from None

    def encrypt(self, data: bytes) -> bytes:
        return bytes(self._age.encrypt(data, [self._identity.to_public()]))

    def decrypt(self, data: bytes) -> bytes:
        try:
            return bytes(self._age.decrypt(data, [self._identity]))
        except (self._age.DecryptError, OSError):
            raise ValueError("it does not decrypt") from None

    def decrypts_any(self, samples: Sequence[bytes]) -> bool:
        for sample in samples:
            try:
                self.decrypt(sample)
            except ValueError:
                continue
            return True
        return False
