"""`hansard secrets`."""

from collections.abc import Iterable
from sqlite3 import Connection

from backup.context import Context
from backup.paths import joined
from backup.projects import folder_name
from backup.store import DamagedStore, Store
from hansard.cli import flags
from hansard.cli.common import command_app, examples, limited
from hansard.cli.reading import answered, nothing_found
from hansard.terminal import note, print_json, print_table, styled, warn
from hansard.wording.answers import local
from hansard.wording.text import counted, instant, plain, quoted
from memory.archive import FilterOptions
from memory.index.omissions import list_secrets
from memory.index.records import Secret
from memory.past_secrets import past_secrets

app = command_app()
EXAMPLES = examples("hansard secrets", "hansard secrets --project . --since 30d --json")
_ADVICE = (
    "Rotate each one that is real: the model's provider has seen it, and the agent's own files may still hold it.\n"
    "`hansard forget` removes whole conversations and memories from the store, not just the secret."
)


@app.command(epilog=EXAMPLES)
def secrets(
    source: flags.Source = None,
    project: flags.Project = None,
    machine: flags.Machine = None,
    since: flags.Since = None,
    until: flags.Until = None,
    limit: flags.Limit = 0,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Show where credentials sit in conversations and memories, masked, most recently seen first.

    The index leaves them out, but the store has the exact bytes. They are recognised by their shape or their name, so
    some are missed and some are harmless.
    """
    context = Context.load(store)

    def ask(db: Connection) -> tuple[list[Secret], str]:
        only = FilterOptions(source, project, machine, since, until).parse(context, db)
        found = list_secrets(db, only)
        with Store.open(context.store_path) as opened:
            try:
                found += past_secrets(opened, db, only)
            except DamagedStore as error:
                warn(f"some earlier versions of memories were not searched: {error.message}")
        found.sort(key=lambda place: place.time or 0)
        return found, "" if found else nothing_found(db, "credentials", only)

    found, remark = answered(context, ask)
    by_secret: dict[str, list[Secret]] = {}
    for place in reversed(found):
        by_secret.setdefault(place.fingerprint, []).append(place)
    groups = limited(by_secret.values(), limit)
    if as_json:
        print_json([_json(places) for places in groups])
    elif groups:
        for places in groups:
            _show(places)
        print(_ADVICE)
    if remark:
        note(remark)


def _show(places: list[Secret]) -> None:
    secret = places[0]
    print(f"{styled(plain(secret.masked), 'bold')}  {secret.kind}, in {counted(len(places), 'place')}")
    holders: dict[tuple[str, str | None], list[Secret]] = {}
    for place in places:
        holders.setdefault((place.source, place.conversation or _memory_of(place)), []).append(place)
    print_table(
        (f"  {local(last.time)}", last.source, folder_name(last.project_here), _where([last, *earlier]))
        for last, *earlier in holders.values()
    )
    ids = dict.fromkeys(place.conversation for place in places if place.conversation)
    if ids:
        _show_command("--conversation", ids)
    if paths := dict.fromkeys(filter(None, map(_memory_of, places))):
        _show_command("--memory", paths)
    if any(place.root and place.version is None for place in places):
        print("  Then edit it out of the file, which is backed up again once it has changed.")
    print()


def _memory_of(place: Secret) -> str | None:
    return joined(place.root, place.path) if place.root and place.path else None


def _show_command(option: str, values: Iterable[str]) -> None:
    command = "hansard forget" + "".join(f" {option} {quoted(value)}" for value in values)
    print(f"  {styled(plain(command), 'cyan')}")


def _where(places: list[Secret]) -> str:
    if places[0].conversation is None:
        return f"memory {places[0].path}" + (f", up to version {places[0].version}" if places[0].version else "")
    numbers = sorted(place.position + 1 for place in places if place.position is not None)
    if not numbers:
        return f"{places[0].conversation}, title or details"
    more = f" and {len(numbers) - 1:,} more" if len(numbers) > 1 else ""
    return f"{places[0].conversation}, message {numbers[0]}{more}"


def _json(places: list[Secret]) -> dict[str, object]:
    return {
        **{name: getattr(places[0], name) for name in ("kind", "masked", "fingerprint")},
        "places": [
            {
                **{name: getattr(place, name) for name in ("source", "conversation", "path", "project", "machines")},
                "project_here": place.project_here,
                "message": None if place.position is None else place.position + 1,
                "version": place.version,
                "time": instant(place.time),
            }
            for place in places
        ],
    }
