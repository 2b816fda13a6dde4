"""Reaching a location, and telling what it holds."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from backup.errors import HansardError, Remedy, disk_advice, message_of
from backup.remotes import layout
from backup.remotes.advice import advice_for
from backup.remotes.carriers import carrier_for
from backup.remotes.connection import Connection
from backup.remotes.encrypted import EncryptedRemote
from backup.remotes.locations import Location
from backup.remotes.plain import PlainRemote, holds_store
from backup.store import Store
from backup.store.network import ServerDamaged, TransferFailed


class NothingThere(HansardError):
    pass


class CannotBeFetched(HansardError):
    """A git host has damage, and git does not say in which branch."""


@contextmanager
def worded(location: Location) -> Iterator[None]:
    """Let failures name the location, and never its password."""
    try:
        yield
    except TransferFailed as error:
        message = f"could not use {location.shown}: {location.hide_in(error.message)}"
        if isinstance(error, ServerDamaged):
            hint = "Its repository is damaged. A push repairs what git allows; the alarm says what else to do."
            raise CannotBeFetched(message, hint) from None
        raise HansardError(message, advice_for(location, error.output)) from None
    except OSError as error:
        raise HansardError(f"could not use {location.shown}: {message_of(error)}", disk_advice(error)) from None


@contextmanager
def connect(
    location: Location,
    keys: Sequence[str],
    work: Path,
    *,
    plain: bool | None,
    cache: Path | None = None,
    held: Store | None = None,
) -> Iterator[Connection]:
    """With `plain` None, it may be either kind. Without a `cache` it is only read, and all comes from the remote."""
    folder = cache or work
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with worded(location):
        if not plain:
            with closing(carrier_for(location, folder, reading=cache is None)) as carrier:
                if layout.newest_format(files := carrier.files()):
                    yield EncryptedRemote(location, carrier, files, keys, folder, work)
                    return
            if plain is False or location.kind == "rclone" or not holds_store(files):
                raise nothing_there(location, plain)
        if location.kind == "folder" and not Store.exists(Path(location.address)):
            raise nothing_there(location, plain)
        with closing(PlainRemote(location, folder, held)) as connection:
            yield connection


def nothing_there(location: Location, plain: bool | None) -> NothingThere:
    # Never made afresh here: an empty folder is what an unplugged disk looks like.
    if plain is None:
        return NothingThere(f"{location.shown} holds no Hansard store or remote", "Check the location.")
    message = f"{location.shown} holds no {'plain' if plain else 'encrypted'} Hansard remote"
    hint = "If its disk is unplugged, connect it." if location.kind == "folder" else ""
    return NothingThere(message, hint, remedy=Remedy.ADD_REMOTE_AGAIN)
