"""What the shell offers for an argument. It reads what is there, builds nothing, and offers nothing if that fails."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from typer._click.shell_completion import CompletionItem

from backup.context import Context

MAX_CONVERSATIONS = 50
Offer = tuple[str, str]  # the word, and what zsh, fish and PowerShell show beside it
Offers = Callable[[Context, str], Iterable[Offer]]
# The scripts for bash and zsh expand what they are given, so a stored title or name must hold nothing that runs.
_SAFE_WORD = re.compile(r"[\w.~/@+-]+")
_UNSAFE_TEXT = re.compile(r"[^\w.,~/@+-]+")


def add_completion(command: Any, name: str) -> None:
    """A parameter is known by its option or by the name that its help shows, so a new command needs nothing here."""
    for parameter in command.params:
        if offers := _offers_for(name, parameter):
            parameter.shell_complete = partial(_complete, offers)
    for inner in getattr(command, "commands", {}).values():
        add_completion(inner, name)


def _offers_for(command: str, parameter: Any) -> Offers | None:
    if parameter.param_type_name == "option":
        within = _conversations if command == "search" else _handoff_targets
        return {"--source": _sources, "--in": within, "--conversation": _conversations}.get(parameter.opts[0])
    shown = (parameter.metavar or "").strip("[].")
    if shown == "ID":
        return {"config": _sources, "dismiss": None}.get(command, _conversations)
    return {"MEMORY": _memories, "TARGET": _install_targets}.get(shown)


def _complete(offers: Offers, ctx: Any, typed: str) -> list[CompletionItem]:
    try:
        store = ctx.params.get("store")
        found = dict(offers(Context.load(Path(store) if store else None), typed))
    except Exception:  # an error would land in the middle of the user's line, and the command itself will report it
        return []
    return [
        CompletionItem(word, help=_UNSAFE_TEXT.sub(" ", text).strip()[:60] or None)
        for word, text in found.items()
        if word.startswith(typed) and _SAFE_WORD.fullmatch(word)
    ]


def _conversations(context: Context, typed: str) -> list[Offer]:
    from memory.index.conversations import find_conversations, list_conversations, short_id
    from memory.index.database import open_index

    if (db := open_index(context.cache_dir / "index", timeout=0.2)) is None:
        return []
    with closing(db):
        limit = MAX_CONVERSATIONS
        found = find_conversations(db, typed, limit=limit) if typed else list_conversations(db, limit=limit)
        shortened = ((short_id(db, one.id), one) for one in found)
        return [(short if len(short) >= len(typed) else one.id, one.title) for short, one in shortened]


def _memories(context: Context, typed: str) -> Iterator[Offer]:
    """By file name where that is enough and else by id, or by path once one is begun."""
    from backup.snapshots import one_machine
    from backup.store import Store
    from hansard.wording.text import tilde
    from memory.versions import list_memories

    with Store.open(context.store_path) as store:
        memories = list_memories(store, one_machine(context, store, None), on_damage=lambda error: None)
    names = Counter(PurePath(memory.item.location).name.lower() for memory in memories)
    for memory in memories:
        path = memory.item.location
        name = PurePath(path).name
        words = [name] * (names[name.lower()] == 1) + [memory.id, tilde(path), path]
        if word := next((one for one in words if one.startswith(typed) and _SAFE_WORD.fullmatch(one)), None):
            yield word, tilde(path)
        elif name.startswith(typed):  # the command lists those that share it
            yield name, "several memories"


def _sources(context: Context, typed: str) -> Iterable[Offer]:
    from backup.sources import all_sources

    return ((source.id, source.name) for source in all_sources(context).values())


def _install_targets(context: Context, typed: str) -> Iterator[Offer]:
    from hansard.wiring.targets import AUTO, wirable

    for wiring in wirable().values():
        yield wiring.target, "search when asked"
        yield wiring.target + AUTO, "also recall unasked"


def _handoff_targets(context: Context, typed: str) -> Iterable[Offer]:
    from hansard.handoff.targets import handoff_targets

    return ((target.id, target.name) for target in handoff_targets())
