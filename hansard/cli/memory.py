"""`hansard memory`: single memories and their versions."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.identity.known import KnownProjects
from backup.snapshots import named_sources, one_machine, stored_sources
from backup.store import Store
from hansard.cli import backup, flags, memory_resolve
from hansard.cli.common import DamageLog, can_ask, command_app, confirm, examples, limited
from hansard.cli.ls import item_json
from hansard.terminal import PARTIAL, Styled, is_terminal, note, print_diff, print_json, print_table, styled, warn
from hansard.wording.text import plain, size, tilde, when
from memory.versions import StoredMemory, Version, diff, find_memory, list_memories, pick_version, text_of, versions_of

app = command_app("List memories and instruction files, compare their versions, and put one back.")
app.command("backup", epilog=backup.EXAMPLES)(backup.backup)
app.command("resolve", epilog=memory_resolve.EXAMPLES)(memory_resolve.resolve)

Name = Annotated[str, typer.Argument(metavar="MEMORY", help="Its path, the end of its path, or its id.")]
VersionOption = Annotated[int | None, typer.Option("--version", metavar="N", help="By default, the newest.")]


@app.command("list", epilog=examples("hansard memory list --project ."))
def list_command(
    source: flags.Source = None,
    project: flags.Project = None,
    machine: flags.Machine = None,
    limit: flags.Limit = 0,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """List memories and instruction files by scope."""
    context, damage = Context.load(store), DamageLog()
    with Store.open(context.store_path) as opened:
        sources = named_sources(context, source or (), stored_sources(context, opened))
        memories = list_memories(opened, one_machine(context, opened, machine), sources, damage.append)
        known = KnownProjects.load(context, opened)
    if project:
        wanted = known.filter(project)
        memories = [one for one in memories if known.matches(wanted, one.machine.id, one.item.project)]
    shown = limited(memories, limit)
    if as_json:
        print_json([_json(one, known) for one in shown])
    else:
        rows = (_row(one, known) for one in shown)
        print_table(rows, ("id", "source", "scope", "versions", "size", "", "path"), right=(3, 4))
    if not memories:
        note("No memory matches." if source or project else "The store has no memories.")
    damage.finish()


@app.command(epilog=examples("hansard memory show user.md --version 3"))
def show(
    name: Name,
    version: VersionOption = None,
    machine: flags.Machine = None,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Print one version. Into a file or a pipe, the bytes are exact."""
    with _versions(store, machine, name) as (_, opened, memory, versions):
        chosen = pick_version(versions, version)
        data = opened.read(chosen.stored)
    if as_json:
        print_json({"id": memory.id, "path": memory.item.location, **_version_json(chosen), "text": text_of(data)})
    elif is_terminal(sys.stdout):
        print(plain(text_of(data).replace("\r\n", "\n").removesuffix("\n"), keep="\n\t"))
    else:
        sys.stdout.buffer.write(data)


@app.command(epilog=examples("hansard memory log ~/.claude/CLAUDE.md", "hansard memory log user.md -p -n 3"))
def log(
    name: Name,
    patch: Annotated[bool, typer.Option("--patch", "-p", help="Also show what each version changed.")] = False,
    machine: flags.Machine = None,
    limit: flags.Limit = 0,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """List a memory's versions, newest first."""
    with _versions(store, machine, name) as (context, opened, memory, versions):
        shown, scope = limited(versions, limit), _scope(memory, KnownProjects.load(context, opened))
        changes = [_change(opened, *pair) for pair in zip(shown, [*versions[1:], None], strict=False) if patch]
    if as_json:
        diffs = [{"diff": "\n".join(lines)} for lines in changes] or [{}] * len(shown)
        print_json([_version_json(one) | its for one, its in zip(shown, diffs, strict=True)])
        return
    gone = memory.item.gone
    print(plain(f"{tilde(memory.item.location)} ({scope}){f', gone since {when(gone.since)}' if gone else ''}"))
    if patch:
        for one, lines in zip(shown, changes, strict=True):
            heading = f"version {one.number}, snapshot {one.snapshot.number}, {when(one.snapshot.time)}"
            print(f"\n{styled(heading, 'yellow')}")
            print_diff(lines or ["No line differs."])
        return
    rows = ((one.number, one.snapshot.number, when(one.snapshot.time), size(one.stored.item.size)) for one in shown)
    print_table(rows, ("version", "snapshot", "saved", "size"), right=(0, 1, 3))


@app.command(
    "diff", epilog=examples("hansard memory diff user.md 2 5", "hansard memory diff user.md --against desktop")
)
def diff_command(
    name: Name,
    old: Annotated[int | None, typer.Argument(help="By default, the version before the newest.")] = None,
    new: Annotated[int | None, typer.Argument(help="By default, the newest.")] = None,
    machine: flags.Machine = None,
    against: Annotated[
        str | None, typer.Option("--against", metavar="NAME", help="Compare with the newest on this other machine.")
    ] = None,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Show what changed between two versions, or how two machines differ."""
    with _versions(store, machine, name) as (context, opened, memory, versions):
        if against is None:
            before = pick_version(versions, old) if old is not None else next(iter(versions[1:]), None)
            after, places = pick_version(versions, new), ["", ""]
        else:
            other = _copy_on(context, opened, memory, against)
            before, after = pick_version(versions, old), pick_version(versions_of(opened, other), new)
            places = [f" on {one.machine.header.label}{' (gone)' * bool(one.item.gone)}" for one in (memory, other)]
        names = (f"version {before.number}{places[0]}" if before else "nothing", f"version {after.number}{places[1]}")
        lines = list(diff(opened.read(before.stored) if before else b"", opened.read(after.stored), *names))
    if as_json:
        numbers = {"old": before and before.number, "new": after.number}
        print_json({"id": memory.id, "path": memory.item.location, **numbers, "diff": "\n".join(lines)})
    elif lines:
        print_diff(lines)
    else:
        note("They have the same lines.")


@app.command("restore", epilog=examples("hansard memory restore user.md --version 3"))
def restore_command(
    name: Name,
    version: VersionOption = None,
    machine: flags.Machine = None,
    dry_run: flags.DryRun = False,
    yes: flags.Yes = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Put one version back, after showing what that changes. `hansard restore --undo` takes it back."""
    from hansard.cli.restore_report import restore_json, warn_of_restore
    from hansard.put_back import plan_put_back
    from restore.apply import apply_restore

    with _versions(store, machine, name) as (context, opened, memory, versions):
        chosen = pick_version(versions, version)
        put_back = plan_put_back(context, opened, memory, chosen)
        report = put_back.report
        if report.changes and not as_json:
            print_diff(put_back.diff or ["Only line ends or the encoding differ."])
        if report.changes and not dry_run:
            if not yes and can_ask() and not confirm(plain(f"Put version {chosen.number} back?")):
                raise HansardError("stopped", "Nothing was changed.")
            report = apply_restore(put_back.plan)
    warn_of_restore(report)
    if as_json:
        print_json(restore_json(report, dry_run=dry_run))
    elif report.changes:
        done = "Would put" if dry_run else "Put"
        after = "Nothing was changed." if dry_run else "`hansard restore --undo` takes it back."
        print(plain(f"{done} version {chosen.number} back in {tilde(put_back.path)}. {after}"))
    elif report.complete:
        print(plain(f"{tilde(put_back.path)} is at version {chosen.number} already."))
    for project in report.waiting:
        warn(f"{tilde(project.path)} is not here. Put the project back first, or use `hansard memory show`.")
    if report.problems:
        note(f"`hansard memory show {memory.id} --version {chosen.number}` prints it, byte for byte.")
    if not report.complete:
        raise SystemExit(PARTIAL)


@contextmanager
def _versions(
    store: Path | None, machine: str | None, name: str
) -> Iterator[tuple[Context, Store, StoredMemory, list[Version]]]:
    context = Context.load(store)
    with Store.open(context.store_path) as opened:
        # Damage elsewhere must not keep this memory from its owner.
        memories = list_memories(opened, one_machine(context, opened, machine), on_damage=lambda error: None)
        memory = find_memory(memories, name)
        yield context, opened, memory, versions_of(opened, memory)


def _change(store: Store, version: Version, before: Version | None) -> list[str]:
    old, name = (store.read(before.stored), f"version {before.number}") if before else (b"", "nothing")
    return list(diff(old, store.read(version.stored), name, f"version {version.number}"))


def _copy_on(context: Context, store: Store, memory: StoredMemory, name: str) -> StoredMemory:
    from restore.plan.planner import counterpart

    other = one_machine(context, store, name)
    if other.id == memory.machine.id:
        raise UsageError(f"both sides are {other.header.label}", "Name the first with --machine.")
    if not (found := counterpart(context, store, (memory.machine, memory.stored), other)):
        message = f"{other.header.label} has no copy of {tilde(memory.item.location)}"
        raise HansardError(message, "`hansard sync` on both machines brings one there, and its snapshot here.")
    return StoredMemory(other, found)


def _scope(memory: StoredMemory, known: KnownProjects) -> str:
    project = known.folder_here(memory.machine.id, memory.item.project)
    return tilde(project) if project else "global" if memory.item.scope == "global" else "unknown project"


def _json(memory: StoredMemory, known: KnownProjects) -> dict[str, object]:
    item = memory.item
    project = known.folder_here(memory.machine.id, item.project)
    return {"id": memory.id, **item_json(item), "project_here": project, "versions": item.generation}


def _row(memory: StoredMemory, known: KnownProjects) -> tuple[object, ...]:
    item = memory.item
    gone = Styled("gone" if item.gone else "", "yellow")
    return memory.id, item.source, _scope(memory, known), item.generation, size(item.size), gone, tilde(item.location)


def _version_json(version: Version) -> dict[str, object]:
    snapshot = version.snapshot
    return {
        "version": version.number,
        "snapshot": snapshot.number,
        "time": snapshot.time,
        "size": version.stored.item.size,
    }
