"""Adding and removing remotes."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from backup.config import editing_config
from backup.context import Context
from backup.errors import HansardError, Remedy, UsageError
from backup.files import remove_tree
from backup.paths import is_within
from backup.remotes import keys, layout
from backup.remotes.carriers import Carrier, carrier_for
from backup.remotes.connect import nothing_there, worded
from backup.remotes.encrypted import EncryptedRemote, write_top_files
from backup.remotes.keys import Cipher
from backup.remotes.locations import Location, masked, parse
from backup.remotes.plain import holds_store
from backup.remotes.settings import NAME_RULE, Remote, find_remote, is_name, list_remotes, named_remotes
from backup.remotes.state import cache_folder, load_notes, notes_file
from backup.remotes.whereabouts import disk_of
from backup.repair import damage, rounds
from backup.store import Store
from backup.store.network import make_repository

# What systems and sync services put in a folder that is otherwise empty.
_CLUTTER = ("lost+found", "desktop.ini", "thumbs.db", "system volume information", "$recycle.bin", "@eadir", "icon\r")


class Added(msgspec.Struct, frozen=True):
    remote: Remote
    new_key: bool
    existing: bool  # the location was a Hansard remote already
    shares_disk: bool  # with the store


def add_remote(
    context: Context,
    name: str,
    location: str,
    *,
    plain: bool = False,
    key_file: Path | None = None,
    dry_run: bool = False,
) -> Added:
    """Check the location, make it a remote unless it is one, and put it in the configuration. Harmless to repeat."""
    place = parse(location)
    remote = Remote(name, place.text, plain)
    _check(context, remote, key_file)
    given = keys.read_keys(key_file) if key_file else []
    had_key = bool(keys.own_keys(context))
    with tempfile.TemporaryDirectory(prefix="hansard-") as folder, worded(place):
        work = Path(folder)
        with closing(carrier_for(place, work, reading=True)) as carrier:
            files = carrier.files()
            existing = _holds_remote(place, files, plain)
            if not existing and find_remote(context, name) and load_notes(context, remote).last_push:
                raise nothing_there(place, plain)
            known = given or keys.own_keys(context)
            is_encrypted = existing and not plain
            key = EncryptedRemote(place, carrier, files, known, work, work).cipher.key if is_encrypted else None
        if not plain:
            cipher = Cipher(key or next(iter(known), None) or keys.new_key())
            if not dry_run:
                keys.keep(context, cipher.key)  # before anything is encrypted with it
                keys.mark_exported(context, given)
                if not existing:
                    with closing(carrier_for(place, work, reading=False)) as carrier:
                        _start(carrier, cipher, work)
        elif not dry_run and place.kind == "folder" and not Store.exists(Path(place.address)):
            Path(place.address).mkdir(mode=0o700, parents=True, exist_ok=True)
            make_repository(Path(place.address))
    if not dry_run and not find_remote(context, name):
        _write_entry(context, remote)
    shares_disk = place.kind == "folder" and disk_of(Path(place.address)) == disk_of(context.store_path)
    return Added(remote, not (plain or had_key or given), existing, shares_disk)


def _start(carrier: Carrier, cipher: Cipher, work: Path) -> None:
    carrier.files()
    write_top_files(carrier, cipher, work)


def _check(context: Context, remote: Remote, key_file: Path | None) -> None:
    if not is_name(remote.name):
        raise UsageError(f"`{masked(remote.name)}` cannot name a remote", f"A name is {NAME_RULE}.")
    if remote.plain and key_file:
        raise UsageError("a plain remote has no key", remedy=Remedy.DROP_PLAIN_OR_KEY)
    if remote.plain and remote.place.kind == "rclone":
        raise UsageError("a plain remote is a git repository, which rclone cannot serve", remedy=Remedy.DROP_PLAIN)
    for other in list_remotes(context):
        if other != remote and other.name.lower() == remote.name.lower():
            message = f"there is a remote named {other.name} already, at {other.shown}"
            raise UsageError(message, remedy=Remedy.RENAME_REMOTE, name=other.name)
        if other != remote and other.location == remote.location:
            raise UsageError(f"{remote.shown} is the remote {other.name} already", "Nothing was changed.")
    if remote.place.kind == "folder":
        for own in (context.store_path, context.cache_dir, context.machine_dir):
            if is_within(os.path.realpath(remote.location), os.path.realpath(own)):
                raise UsageError(f"{remote.shown} is within Hansard's own folder {own}", "Name one on another disk.")


def _holds_remote(place: Location, files: dict[str, int], plain: bool) -> bool:
    is_encrypted, is_plain = bool(layout.newest_format(files)), place.kind != "rclone" and holds_store(files)
    if (is_encrypted and plain) or (is_plain and not plain):
        kind, remedy = ("an encrypted", Remedy.DROP_PLAIN) if is_encrypted else ("a plain", Remedy.ADD_PLAIN)
        raise HansardError(f"{place.shown} is {kind} remote", "Nothing was changed.", remedy=remedy)
    strangers = [name for name in files if not name.startswith(".") and name.lower() not in _CLUTTER]
    if strangers and not (is_encrypted or is_plain):
        empty = "a new, empty repository" if place.kind == "git" else "an empty or new folder"
        message = f"{place.shown} is not a Hansard remote, and is not empty (it has {min(strangers)})"
        raise HansardError(message, f"Nothing was changed. Name {empty}.")
    return is_encrypted or is_plain


def _write_entry(context: Context, remote: Remote) -> None:
    import tomlkit

    with editing_config(context.config_file) as document:
        entry = {"location": remote.location} | ({"plain": True} if remote.plain else {})
        document.setdefault("remotes", tomlkit.table(is_super_table=True))[remote.name] = entry


def remove_remote(context: Context, name: str, *, dry_run: bool = False) -> Remote:
    """Stop pushing to a remote. Its files stay where they are, and so does the key."""
    (remote,) = named_remotes(context, [name])
    if not dry_run:
        with editing_config(context.config_file) as document:
            del document["remotes"][remote.name]
        notes_file(context, remote).unlink(missing_ok=True)
        remove_tree(cache_folder(context, remote))
        damage.note_remote_damage(context, remote.name, ())
        rounds.discard(context, remote.name)
    return remote
