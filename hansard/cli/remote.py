"""`hansard remote`."""

from pathlib import Path
from typing import Annotated

import typer

from backup.context import Context
from backup.remotes.keys import key_needs_export
from backup.remotes.settings import Remote
from backup.remotes.state import RemoteState, remote_states
from backup.store import Store
from hansard.cli import flags
from hansard.cli.before_push import warn_before_push
from hansard.cli.common import command_app, context_to_configure, examples
from hansard.terminal import note, print_json, print_table, warn
from hansard.wording.text import ago, plain, tilde

app = command_app("Add, list and remove remotes: the places that `hansard push` copies the store to.")

PLAIN_WARNING = "a plain remote is not encrypted. Transcripts hold pasted secrets, and whoever can read it gets them"
EXPORT_ADVICE = "The key is only on this machine. Save it elsewhere now: hansard key export"
SAME_DISK = "That is a folder on the same disk as the store. It is off-site only if a sync service copies it."

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="What you call the remote.", show_default=False)]


@app.command(
    "add",
    epilog=examples(
        "hansard remote add nas /mnt/nas/hansard",
        "hansard remote add github git@github.com:ada/hansard-backup.git",
        "hansard remote add s3 rclone:aws:my-bucket/hansard --key hansard-key.txt",
    ),
)
def add_command(
    name: NameArgument,
    location: Annotated[str, typer.Argument(metavar="LOCATION", help="A git URL, a folder, or rclone:REMOTE:PATH.")],
    is_plain: Annotated[bool, typer.Option("--plain", help="An ordinary git remote, not encrypted.")] = False,
    key: Annotated[
        Path | None, typer.Option("--key", metavar="FILE", help="Use the key on this recovery sheet.")
    ] = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Add a remote, encrypted unless --plain.

    The location must be empty, or a remote that another of your machines made. The first encrypted one makes the key.
    """
    from backup.remotes.manage import add_remote

    context = context_to_configure(store)
    if is_plain:
        warn(PLAIN_WARNING)
    added = add_remote(context, name, location, plain=is_plain, key_file=key, dry_run=dry_run)
    warn_before_push(context, [added.remote])
    if added.remote.shown != added.remote.location:
        note(f"The location's password is kept in {tilde(context.config_file)}. A git credential helper is safer.")
    if as_json:
        facts = {"new_key": added.new_key, "existing": added.existing, "dry_run": dry_run}
        print_json(_remote_json(added.remote) | facts)
        return
    kind = "plain" if is_plain else "encrypted"
    print(plain(f"{'Would add' if dry_run else 'Added'} {name} ({kind}): {tilde(added.remote.shown)}"))
    if added.shares_disk:
        print(SAME_DISK)
    if added.new_key:
        print("Would make a key." if dry_run else "Made a key.")
    if not dry_run:
        if key_needs_export(Context.load(store)):
            print(EXPORT_ADVICE)
        join = "Next: `hansard sync` to work with what it holds already, or `hansard push` only to back up"
        print(join if added.existing else "Next: hansard push")


@app.command("list", epilog=examples("hansard remote list"))
def list_command(as_json: flags.Json = False, store: flags.Store = None) -> None:
    """List the remotes and how the last push to each went. Asks none of them."""
    context, tips = Context.load(store), {}
    if Store.exists(context.store_path):
        with Store.open(context.store_path) as opened:
            tips = opened.tips()
    states = remote_states(context, tips)
    if as_json:
        fields = ("last_push", "last_attempt", "last_error", "behind", "unagreed")
        print_json([_remote_json(state.remote) | {name: getattr(state, name) for name in fields} for state in states])
    elif not states:
        note("There is no remote. Add one with `hansard remote add NAME LOCATION`.")
    else:
        rows = (
            (s.remote.name, "plain" if s.remote.plain else "encrypted", tilde(s.remote.shown), _standing(s))
            for s in states
        )
        print_table(rows, ("name", "kind", "location", "state"))
    if key_needs_export(context):
        note(EXPORT_ADVICE)


@app.command("remove", epilog=examples("hansard remote remove nas"))
def remove_command(
    name: NameArgument, dry_run: flags.DryRun = False, as_json: flags.Json = False, store: flags.Store = None
) -> None:
    """Stop pushing to a remote. What it holds stays there, and the key stays here."""
    from backup.remotes.manage import remove_remote

    remote = remove_remote(Context.load(store), name, dry_run=dry_run)
    if as_json:
        print_json(_remote_json(remote) | {"dry_run": dry_run})
    else:
        verb = "Would remove" if dry_run else "Removed"
        print(plain(f"{verb} {remote.name}. Its snapshots stay at {tilde(remote.shown)}."))


def _remote_json(remote: Remote) -> dict[str, object]:
    return {"name": remote.name, "location": remote.shown, "encrypted": not remote.plain}


def _standing(state: RemoteState) -> str:
    pushed = f"pushed {ago(state.last_push)}" if state.last_push else "never pushed"
    if state.last_error:
        return f"{pushed}; failing: {state.last_error}"
    standing = "" if not state.last_push else ", behind" if state.behind else ", up to date"
    return pushed + standing + ("; run `hansard pull`" if state.unagreed else "")
