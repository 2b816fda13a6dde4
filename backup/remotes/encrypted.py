"""An encrypted remote: for each branch a chain of git bundles, in encrypted parts that never change."""

import hashlib
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec

from backup.errors import HansardError, Problem, Remedy
from backup.files import from_json, remove_tree, to_json
from backup.remotes import layout
from backup.remotes.carriers import Carrier, carrier_for
from backup.remotes.connection import ByteCounter, Fetched, Forks, Head
from backup.remotes.keys import Cipher
from backup.remotes.layout import Epoch, RemoteBundle
from backup.remotes.locations import Location
from backup.remotes.outbox import Outbox, PendingBundle
from backup.store import Store, branches, bundles, tombstones
from backup.store.forks import uncovered
from backup.store.tombstones import Tombstones

SOURCE = "remote"
_AT_ONCE = 16  # parts, so that a push to a git host stays at 256 MiB


class WrongKey(HansardError):
    pass


class _EncryptedNote(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    forgotten: tuple[str, ...] = ()
    readme: str = ""  # its hash, since each release may word it differently


class EncryptedRemote:
    is_plain = False

    def __init__(
        self, location: Location, carrier: Carrier, files: dict[str, int], keys: Sequence[str], cache: Path, work: Path
    ) -> None:
        """`files` is the carrier's listing. `cache` lasts from one run to the next, and `work` does not."""
        self._location, self._carrier, self._files, self._cache, self._work = location, carrier, files, cache, work
        self._epochs = layout.epochs_of(files)
        self._spared: set[str] = set()  # epochs with a bundle that nobody could read, and that may be the only copy
        self.sent = ByteCounter()
        if (version := layout.newest_format(files) or 0) > layout.FORMAT:
            message = f"{location.shown} has format {version}, which is newer than this Hansard reads ({layout.FORMAT})"
            raise HansardError(message, "Nothing was changed. Upgrade Hansard.")
        if not keys:
            raise WrongKey(f"{location.shown} is encrypted, and there is no key for it", remedy=Remedy.GIVE_REMOTE_KEY)
        notes = map(_note_of, map(layout.current, self._epochs.values()))
        encrypted = self._small_files([layout.README_FILE, layout.MARKER, *notes])
        self._readme = hashlib.sha256(encrypted.pop(layout.README_FILE, b"")).hexdigest()
        # Any of them proves a key, so that one damaged file is not taken for a wrong key.
        cipher = next((cipher for cipher in map(Cipher, keys) if cipher.decrypts_any(list(encrypted.values()))), None)
        if not (cipher := cipher or self._cipher_of_parts(keys)):
            message = f"the key does not open {location.shown}: it was encrypted with another"
            raise WrongKey(message, remedy=Remedy.GIVE_REMOTE_KEY)
        self.cipher = cipher
        self._notes = {name: note for name, data in encrypted.items() if (note := _decrypted_note(cipher, data))}

    def _small_files(self, names: Sequence[str]) -> dict[str, bytes]:
        names = [name for name in names if 0 < self._files.get(name, 0) <= layout.MAX_FILE]
        read, found = self._carrier.reader(names), {}
        for name in names:
            try:
                found[name] = read(name)
            except ValueError:
                continue
        return found

    def _cipher_of_parts(self, keys: Sequence[str]) -> Cipher | None:
        chains = [layout.current(epochs).chain for epochs in self._epochs.values()]
        parts = list(self._small_files([chain[-1].parts[-1] for chain in chains if chain][:2]).values())
        return next((cipher for cipher in map(Cipher, keys) if cipher.decrypts_any(parts)), None)

    def heads(self) -> dict[str, Head]:
        return {
            machine: self._head(layout.current(epochs))._replace(has_leftovers=len(epochs) > 1)
            for machine, epochs in self._epochs.items()
        }

    def _head(self, epoch: Epoch) -> Head:
        note = self._notes.get(_note_of(epoch))
        forgotten = Tombstones(note.forgotten if note else ())
        if epoch.has_gap:
            return Head(epoch.beyond[-1].commit, forgotten, _gap(epoch))
        if not epoch.chain:
            return Head(None, forgotten)
        fault = None if note else Problem(SOURCE, _note_of(epoch), "it is missing or damaged")
        return Head(epoch.chain[-1].commit, forgotten, fault, epoch.is_worn)

    def faults(self) -> tuple[Problem, ...]:
        if (marker := self._notes.get(layout.MARKER)) and marker.readme == self._readme:
            return ()
        return (Problem(SOURCE, layout.README_FILE if marker else layout.MARKER, "it is missing or damaged"),)

    def fetch(self, machine: str, into: Store) -> Fetched:
        epoch = layout.current(self._epochs[machine])
        found = self._read(self._carrier, machine, epoch, into)
        # An older epoch is still there if this one was never read back.
        for older in reversed(self._epochs[machine]):
            if found.tip is None and older.chain and older != epoch:
                found = Fetched(self._read(self._carrier, machine, older, into).tip, found.problems)
        return found

    def _read(self, carrier: Carrier, machine: str, epoch: Epoch, into: Store) -> Fetched:
        held = next((bundle for bundle in reversed(epoch.chain) if into.has(bundle.commit)), None)
        # Where two clones have written, holding one bundle says nothing about the other clone's earlier ones.
        first = held.number if held and not layout.may_fork([epoch]) else 0
        needed = [bundle for bundle in epoch.chain if bundle.number >= first and not (held and into.has(bundle.commit))]
        read = carrier.reader([part for bundle in needed for part in bundle.parts])
        incoming = [bundles.Incoming(b.commit, partial(self._pieces, read, b), b.size) for b in needed]
        problems = [_gap(epoch)] if epoch.beyond else []
        if fault := bundles.unpack(into, machine, incoming):
            problems.insert(0, _lost(epoch, needed[fault.position], fault.reason))
            needed = needed[: fault.position]
        last = max([*needed[-1:], *([held] if held else [])], default=None)
        if last and needed and not branches.is_whole(into, last.commit, held.commit if held else None):
            return Fetched(held.commit if held else None, (_lost(epoch, last, "it needs a bundle that is not there"),))
        return Fetched(last.commit if last else None, tuple(problems))

    def forks(self, machine: str, into: Store, known: Collection[str]) -> Forks:
        epochs = self._epochs.get(machine, [])
        everything = [bundle for epoch in epochs for bundle in epoch.bundles]
        unknown = [bundle for bundle in everything if not into.has(bundle.commit)]
        # A single line of bundles that are all unknown is a history that was not fetched, or has been rewritten.
        if not layout.may_fork(epochs) and len(unknown) in (0, len(everything)):
            return Forks()
        self._unpack_readable(machine, [bundle for bundle in unknown if bundle.is_whole], into)
        head = self._head(layout.current(epochs)).commit
        tips = [tip for tip in (*known, head) if tip and into.has(tip)]
        ends = uncovered(into, (bundle.commit for bundle in everything), tips)
        whole = tuple(end for end in ends if branches.is_whole(into, end, None))
        problems = []
        for epoch in epochs:
            if lost := [bundle for bundle in epoch.bundles if bundle.commit in ends and bundle.commit not in whole]:
                self._spared.add(epoch.folder)
                reason = "it cannot be read, and may hold snapshots that no branch has"
                problems.append(Problem(machine, f"{epoch.folder}/{lost[0].stem}", reason))
        return Forks(whole, tuple(problems))

    def salvage(self, into: Store, machines: Collection[str]) -> None:
        """Unpack every bundle of these machines that can be read, also past damage, with `into` filling the gaps."""
        for machine in self._epochs.keys() & set(machines):
            whole = [bundle for epoch in self._epochs[machine] for bundle in epoch.bundles if bundle.is_whole]
            self._unpack_readable(machine, whole, into)

    def _unpack_readable(self, machine: str, wanted: Sequence[RemoteBundle], into: Store) -> None:
        read = self._carrier.reader([part for bundle in wanted for part in bundle.parts])
        rest = [bundles.Incoming(b.commit, partial(self._pieces, read, b), b.size) for b in wanted]
        while fault := bundles.unpack(into, machine, rest):
            rest = rest[fault.position + 1 :]

    def size(self) -> int:
        return sum(self._files.values())

    def part_sizes(self) -> dict[str, int]:
        """The parts of the bundles that a restore would read."""
        chains = (layout.current(epochs).chain for epochs in self._epochs.values())
        return {part: self._files[part] for chain in chains for bundle in chain for part in bundle.parts}

    def damaged_among(self, parts: Sequence[str]) -> list[Problem]:
        """Read and decrypt these. Age checks every byte as it does."""
        read, problems = self._carrier.reader(parts), []
        for part in parts:
            try:
                self.cipher.decrypt(read(part))
            except ValueError as error:
                problems.append(Problem(part.split("/")[1], part, str(error)))
        return problems

    def _pieces(self, read: Callable[[str], bytes], bundle: RemoteBundle) -> Iterator[bytes]:
        return (self.cipher.decrypt(read(part)) for part in bundle.parts)

    def append(self, store: Store, machine: str, tip: str) -> None:
        outbox = self._outbox(machine)
        # Twice at most: what an interrupted push left, and then what has been added since.
        while (epoch := layout.current(self._epochs[machine])).chain[-1].commit != tip:
            last = epoch.chain[-1]
            wanted = PendingBundle(epoch.folder, last.number + 1, last.commit, tip, ())
            pending = outbox.waiting()
            fits = pending and msgspec.structs.replace(pending, tip=tip, files=()) == wanted
            if not (pending and fits and branches.contains(store, tip, pending.tip)):
                pending = outbox.pack(store, machine, wanted, None)
            self._send(outbox, pending)

    def replace(self, store: Store, machine: str, tip: str | None) -> None:
        epochs = self._epochs.get(machine, [])
        if tip is None:
            self._remove(epochs)
            return
        outbox = self._outbox(machine)
        pending = outbox.waiting()
        fits = pending and pending.number == 1 and all(epoch.folder <= pending.folder for epoch in epochs)
        if not (pending and fits and branches.contains(store, tip, pending.tip)):
            note = to_json(_EncryptedNote(layout.FORMAT, tuple(sorted(tombstones.of_branch(store, tip)))))
            first = PendingBundle(layout.new_folder(machine, epochs), 1, None, tip, ())
            pending = outbox.pack(store, machine, first, note)
        self._send(outbox, pending)
        self.append(store, machine, tip)
        if problems := self._retire_older(machine):
            hint = "The older copy is still there. The next push sends it again."
            raise HansardError(f"what was sent could not be read back: {problems[0].path}: {problems[0].reason}", hint)

    def finish_replace(self, store: Store, machine: str, tip: str | None) -> None:
        self._outbox(machine).clear()
        if self._retire_older(machine) and tip:
            self.replace(store, machine, tip)

    def _retire_older(self, machine: str) -> tuple[Problem, ...]:
        """Delete a branch's older epochs, provided that the current one can be read back from the remote itself."""
        epoch = layout.current(self._epochs[machine])
        older = [other for other in self._epochs[machine] if other.folder < epoch.folder]
        older = [other for other in older if other.folder not in self._spared]
        if any(other.bundles for other in older):
            folder = Path(tempfile.mkdtemp(dir=self._work))
            carrier = carrier_for(self._location, folder, reading=True)
            with closing(carrier), branches.scratch(folder / "store") as store:
                found = self._read(carrier, machine, epoch, store)
            remove_tree(folder)
            if found.problems:
                return found.problems
        self._remove(older)
        return ()

    def _remove(self, epochs: Sequence[Epoch]) -> None:
        for epoch in epochs:
            self._carrier.remove(epoch.folder)
            self._files = {name: size for name, size in self._files.items() if not name.startswith(epoch.folder)}
        self._epochs = layout.epochs_of(self._files)

    def _send(self, outbox: Outbox, pending: PendingBundle) -> None:
        sizes = {f"{pending.folder}/{name}": (outbox.path / name).stat().st_size for name in pending.files}
        missing = [name for name, size in sizes.items() if self._files.get(name) != size]
        # The last part goes by itself, since with it the bundle counts.
        early = [missing[start : min(start + _AT_ONCE, len(missing) - 1)] for start in range(0, len(missing), _AT_ONCE)]
        for names in filter(None, (*early, missing[-1:])):
            self._carrier.put(pending.folder, [outbox.path / name.rpartition("/")[2] for name in names])
            self.sent.add(sum(sizes[name] for name in names))
        self._files |= sizes
        self._epochs = layout.epochs_of(self._files)
        outbox.clear()

    def _outbox(self, machine: str) -> Outbox:
        return Outbox(self._cache / "outbox" / machine, self.cipher)

    def repair_top_files(self) -> None:
        if self.faults():
            write_top_files(self._carrier, self.cipher, self._work)

    def drop_copies(self) -> None:
        pass  # a carrier's copy follows the remote


def write_top_files(carrier: Carrier, cipher: Cipher, work: Path) -> None:
    """Make a place an encrypted remote. The marker goes first, so that an interrupted attempt is known for ours."""
    marker, readme = work / layout.MARKER, work / layout.README_FILE
    note = _EncryptedNote(layout.FORMAT, readme=hashlib.sha256(layout.README).hexdigest())
    marker.write_bytes(cipher.encrypt(to_json(note)))
    readme.write_bytes(layout.README)
    carrier.put("", [marker, readme])


def _note_of(epoch: Epoch) -> str:
    return f"{epoch.folder}/{layout.EPOCH_FILE}"


def _decrypted_note(cipher: Cipher, data: bytes) -> _EncryptedNote | None:
    try:
        return from_json(cipher.decrypt(data), _EncryptedNote)
    except ValueError:
        return None


def _gap(epoch: Epoch) -> Problem:
    reason = f"bundle {epoch.length + 1} is missing or cut short, and the snapshots from there on cannot be read"
    return Problem(SOURCE, epoch.folder, reason)


def _lost(epoch: Epoch, bundle: RemoteBundle, reason: str) -> Problem:
    return Problem(SOURCE, f"{epoch.folder}/{bundle.stem}", f"{reason}, and the snapshots from there on cannot be read")
