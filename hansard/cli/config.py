"""`hansard config sources`."""

from pathlib import Path
from typing import Annotated

import typer

from backup.agents.enabled import choose_sources, enabled_ids, installed_roots
from backup.context import Context
from backup.errors import UsageError
from backup.sources import agent_sources, enabled_sources, source_ids
from hansard.cli import flags
from hansard.cli.common import command_app, context_to_configure, examples
from hansard.terminal import Styled, print_json, print_table, warn
from hansard.wording.text import plain, tilde

app = command_app("Read and change the configuration.")
sources = command_app("Choose which agents are backed up.")
app.add_typer(sources, name="sources", epilog=examples("hansard config sources list"))

Ids = Annotated[list[str] | None, typer.Argument(metavar="ID...", help="Sources, as `list` names them.")]


@sources.command("list", epilog=examples("hansard config sources list"))
def list_sources(as_json: flags.Json = False) -> None:
    """List every agent that Hansard knows, installed ones first.

    Each can be backed up and restored. The columns say whether its conversations can be searched, whether a restore
    maps the paths of a project that moved, whether it can be given recall, and which version of the real agent
    Hansard was tried on.
    """
    from hansard.levels import levels_of

    context = Context.load()
    try:
        enabled = set(enabled_sources(context))
    except UsageError as error:  # which sends the user to this list
        warn(f"{error.message}, so nothing is backed up")
        enabled = set()
    found = [(one, installed_roots(context, one), levels_of(one)) for one in agent_sources(context).values()]
    found.sort(key=lambda entry: not entry[1])
    if as_json:
        print_json(
            [
                {"id": one.id, "name": one.name, "enabled": one.id in enabled, "installed": bool(roots), "roots": roots}
                | levels._asdict()
                | {"note": one.note or None}
                for one, roots, levels in found
            ]
        )
        return
    rows = (
        (
            one.id,
            "on" if one.id in enabled else Styled("off", "yellow"),
            *("yes" if level else "no" for level in (levels.search, levels.path_mapping, levels.recall)),
            levels.tried or "untried",
            ", ".join(map(tilde, roots)) or "-",
        )
        for one, roots, levels in found
    )
    print_table(rows, ("source", "backup", "search", "mapping", "recall", "tried on", "found at"))
    if notes := [f"{one.id}: {one.note}" for one, roots, _ in found if roots and one.note]:
        print("", *notes, sep="\n")
    print(f"\n{_mode(context.config.sources == 'automatic', context.config_file)}")


@sources.command(epilog=examples("hansard config sources enable codex", "hansard config sources enable --automatic"))
def enable(
    ids: Ids = None,
    automatic: Annotated[bool, typer.Option("--automatic", help="Follow every installed agent again.")] = False,
    dry_run: flags.DryRun = False,
) -> None:
    """Back up these agents too."""
    context = context_to_configure()
    if automatic == bool(ids):
        raise UsageError("name the sources to enable, or give --automatic", "`hansard config sources list` has them.")
    names = source_ids(ids or (), agent_sources(context))
    if automatic:
        _choose(context, None, dry_run=dry_run)
    elif context.config.sources == "automatic":
        print("Nothing to change: every installed agent is backed up already.")
    else:
        _choose(context, {*enabled_ids(context), *names}, dry_run=dry_run)


@sources.command(epilog=examples("hansard config sources disable gemini-cli"))
def disable(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Sources, as `list` names them.")],
    dry_run: flags.DryRun = False,
) -> None:
    """Stop backing up these agents. What the store has of them stays."""
    context = context_to_configure()
    _choose(context, set(enabled_ids(context)) - set(source_ids(ids, agent_sources(context))), dry_run=dry_run)


def _choose(context: Context, ids: set[str] | None, *, dry_run: bool) -> None:
    if not dry_run:
        choose_sources(context, ids)
    chosen = "every installed agent" if ids is None else ", ".join(sorted(ids)) or "no agent"
    print(f"{'Would back' if dry_run else 'Now backing'} up {chosen}.")
    if not dry_run:
        print(_mode(ids is None, context.config_file))


def _mode(automatic: bool, file: Path) -> str:
    if automatic:
        return plain(f"Automatic: agents installed later are followed too. Configuration: {tilde(file)}")
    return plain(f"Custom: agents installed later stay off until enabled. Configuration: {tilde(file)}")
