"""`hansard exclude`."""

import re
from typing import Annotated

import typer
from msgspec.structs import replace

from backup.context import Context
from backup.errors import Remedy, UsageError
from backup.exclusions import excluded_projects
from backup.exclusions.entries import add_entries, list_exclusions, recorded_projects, remove_entries
from backup.exclusions.patterns import unmatched_patterns
from backup.forget.apply import finish_if_begun, forget
from backup.forget.plan import NothingMatches
from backup.forget.targets import ForgetRequest
from backup.paths import comparable
from backup.remotes.settings import list_remotes
from backup.store import Store
from hansard.cli import flags
from hansard.cli.common import can_ask, command_app, confirm, context_to_configure, examples
from hansard.cli.forget import discard_undo_copies, plan_with_titles, show_outcome, show_plan, typed_folder
from hansard.terminal import Styled, note, print_json, print_table, warn
from hansard.wording.exclusions import unmatched_exclusion
from hansard.wording.remedies import hint_of
from hansard.wording.text import plain, quoted, tilde

app = command_app("Keep projects out of the store.")

_MATCHES_SHOWN = 3
_FOLDERS = typer.Argument(metavar="FOLDER...", help="A project's folder, or a pattern in quotes.", show_default=False)


@app.command(epilog=examples("hansard exclude add ~/work/merger", "hansard exclude add '~/clients/*' --keep"))
def add(
    folders: Annotated[list[str], _FOLDERS],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Forget what is stored of them, without asking.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep what is stored of them, without asking.")] = False,
    dry_run: flags.DryRun = False,
    limit: flags.Limit = 40,
    store: flags.Store = None,
) -> None:
    """Stop backing up these projects and those below them, and offer to forget what is stored already.

    In a pattern, `*` stands for any part of one name and `**` for any number of folders. Quote it, so that it also
    covers folders that are made later. The exclusion holds on this machine only.
    """
    if yes and keep:
        raise UsageError("--yes forgets what is stored, and --keep keeps it", "Give one of them.")
    context = context_to_configure(store)
    paths = list(dict.fromkeys(map(_checked, folders)))
    listed = {comparable(context.configured_path(entry)) for entry in context.config.exclude.projects}
    new = [tilde(path) for path in paths if comparable(path) not in listed]
    if new and not dry_run:
        add_entries(context, new)
    for entry in map(tilde, paths):
        verb = "Excluded already:" if entry not in new else "Would exclude" if dry_run else "Excluded"
        print(plain(f"{verb} {entry}"))
    exclude = replace(context.config.exclude, projects=(*context.config.exclude.projects, *new))
    context = replace(context, config=replace(context.config, exclude=exclude))
    for exclusion in list_exclusions(context, recorded_projects(context)):
        if exclusion.entry in new and not exclusion.matches:
            warn(unmatched_exclusion(exclusion.entry))
    print("Global memories are still backed up, and so are lists that an agent keeps whole for all its projects.")
    if not keep and Store.exists(context.store_path):
        _offer_to_forget(context, paths, yes=yes, dry_run=dry_run, limit=limit)
    if dry_run:
        print("Nothing was changed.")


def _checked(typed: str) -> str:
    if not typed.strip():
        raise UsageError("a folder's name is empty", "Nothing was changed.")
    if re.match(r"(\$\{?\w+\}?|%\w+%)([\\/]|$)", typed.strip()):
        raise UsageError(f"{typed} starts with a variable, but only `~` is expanded", "Nothing was changed.")
    path = typed_folder(typed.strip())
    if re.search(r"[\x00-\x1f\ud800-\udfff]", path):
        hint = "Nothing was changed. Put `?` in its place, which stands for any one character."
        raise UsageError(f"the configuration cannot hold one of the characters in {path}", hint)
    return path


def _offer_to_forget(context: Context, paths: list[str], *, yes: bool, dry_run: bool, limit: int) -> None:
    request = ForgetRequest(projects=tuple(paths))
    with Store.open(context.store_path) as store:
        if not dry_run and finish_if_begun(context, store):
            note("Finished a forget that had been interrupted.")
        try:
            planned, titles = plan_with_titles(context, store, request)
        except NothingMatches as error:
            if error.remedy is Remedy.FORGET_TOGETHER:
                warn(f"{error.message}. {hint_of(error)}")
                return
            planned = None
        if not (planned and planned.loss):
            print("The store holds nothing of it.")
            return
        print("\nEarlier backups have stored some of it.")
        show_plan(context, planned, request, titles, limit)
        if dry_run:
            return
        if yes or (can_ask() and confirm("Remove this for good?")):
            forget(context, store, planned.tombstones, lambda: discard_undo_copies(context))
            show_outcome(planned, [remote.name for remote in list_remotes(context)])
            return
    print("Nothing was removed. To remove it:")
    for path in paths:
        print(plain(f"  hansard forget --project {quoted(path)}"))


@app.command("list", epilog=examples("hansard exclude list"))
def list_(as_json: flags.Json = False, store: flags.Store = None) -> None:
    """List the excluded projects with the folders that each entry matches, and the patterns for files."""
    context = Context.load(store)
    exclusions, patterns = list_exclusions(context, recorded_projects(context)), context.config.exclude.patterns
    unmatched = unmatched_patterns(context)
    if as_json:
        print_json({"projects": exclusions, "patterns": patterns, "unmatched_patterns": unmatched})
    elif exclusions or patterns:
        rows = [("project", one.entry, _matches(one.matches)) for one in exclusions]
        rows += [("files", pattern, _matches(()) if pattern in unmatched else "") for pattern in patterns]
        print_table(rows, ("kind", "entry", "matches"))
    else:
        print("Nothing is excluded. `hansard exclude add FOLDER` keeps a project out.")


def _matches(folders: tuple[str, ...]) -> str:
    more = f" and {len(folders) - _MATCHES_SHOWN:,} more" if len(folders) > _MATCHES_SHOWN else ""
    return ", ".join(map(tilde, folders[:_MATCHES_SHOWN])) + more if folders else Styled("nothing", "yellow")


@app.command(epilog=examples("hansard exclude remove '~/clients/*'"))
def remove(
    entries: Annotated[list[str], typer.Argument(metavar="ENTRY...", help="As `list` shows it.", show_default=False)],
    dry_run: flags.DryRun = False,
) -> None:
    """Back these up again, from the next backup on. What was forgotten stays forgotten."""
    context = Context.load()
    going = list(dict.fromkeys(entry for typed in entries for entry in _entries_meant(context, typed)))
    if not dry_run:
        remove_entries(context, going)
    exclude = context.config.exclude
    rest = replace(exclude, projects=tuple(entry for entry in exclude.projects if entry not in going))
    still = excluded_projects(replace(context, config=replace(context.config, exclude=rest)))
    for entry in going:
        print(plain(f"{'Would no longer exclude' if dry_run else 'No longer excluding'} {entry}"))
        if entry in exclude.projects and still.covers(context.configured_path(entry)):
            warn(f"another entry still excludes {entry}; `hansard exclude list` shows them")


def _entries_meant(context: Context, typed: str) -> list[str]:
    exclude, path = context.config.exclude, typed_folder(typed.strip())
    exact = [entry for entry in (*exclude.projects, *exclude.patterns) if entry.strip() in (typed.strip(), tilde(path))]
    same = [entry for entry in exclude.projects if comparable(context.configured_path(entry)) == comparable(path)]
    if typed.strip() and (exact or same):
        return [*exact, *same]
    hint = "Nothing was changed. `hansard exclude list` shows the entries."
    if typed.strip() and excluded_projects(context).covers(path):
        raise UsageError(f"{tilde(path)} is excluded by a wider entry, and has none of its own", hint)
    raise UsageError(f"`{typed}` is not among the exclusions", hint)
