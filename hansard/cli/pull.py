"""`hansard pull`."""

import sys
from contextlib import redirect_stdout

from backup.context import Context
from backup.errors import HansardError
from backup.forget.plan import Loss
from backup.remotes.pull import Pulled, pull
from backup.remotes.reading import NeedsAgreement
from backup.remotes.settings import Remote, named_remotes
from hansard.cli import flags
from hansard.cli.common import can_ask, command_app, confirm, examples
from hansard.cli.forget import discard_undo_copies, loss_json, show_loss
from hansard.cli.push import NO_REMOTE, NamesArgument
from hansard.terminal import PARTIAL, note, print_json, show_error, warn_of
from hansard.wording.remedies import hint_of
from hansard.wording.repair import new_id_note
from hansard.wording.text import counted, plain

app = command_app()


@app.command(epilog=examples("hansard pull"))
def pull_command(
    names: NamesArgument = None, yes: flags.Yes = False, as_json: flags.Json = False, store: flags.Store = None
) -> None:
    """Fetch other machines' snapshots into the store, to search or restore them. No agent's files change.

    If another machine has forgotten something that this store holds, it shows that and asks before removing it here.
    """
    context = Context.load(store)
    if not (remotes := named_remotes(context, names or ())):
        raise NO_REMOTE
    results = [_pull(context, remote, yes) for remote in remotes]
    if as_json:
        print_json({"remotes": [_result_json(*pair) for pair in zip(remotes, results, strict=True)]})
    for result in () if as_json else (result for result in results if isinstance(result, Pulled)):
        fetched = f"fetched {counted(result.snapshots, 'snapshot')} of {counted(len(result.machines), 'machine')}"
        print(plain(f"{result.remote}: {fetched if result.machines else 'nothing new'}"))
        if result.purged:
            print(plain(f"{result.remote}: removed from this store what another machine forgot"))
    if all(isinstance(result, HansardError) for result in results):
        raise SystemExit(1)
    if any(isinstance(result, HansardError) or result.problems for result in results):
        raise SystemExit(PARTIAL)


def _pull(context: Context, remote: Remote, yes: bool) -> Pulled | HansardError:
    def agrees(loss: Loss) -> bool:
        note(f"Another machine that uses {remote.name} has forgotten these, which this store still holds:")
        with redirect_stdout(sys.stderr):
            show_loss(loss, 20)
        return yes or (can_ask() and confirm("Remove them from this store too, for good?"))

    try:
        result = pull(context, remote, agrees, lambda: discard_undo_copies(context))
    except HansardError as error:
        way_out = f"Nothing was changed. Agree with `hansard pull --yes`, or run `hansard remote remove {remote.name}`."
        show_error(f"{remote.name}: {error.message}", way_out if isinstance(error, NeedsAgreement) else hint_of(error))
        return error
    warn_of(result.problems, f"{remote.name}: could not read")
    if result.new_id:
        note(new_id_note(result.new_id))
    return result


def _result_json(remote: Remote, result: Pulled | HansardError) -> dict[str, object]:
    error = result.message if isinstance(result, HansardError) else None
    done = result if isinstance(result, Pulled) else Pulled(remote.name, 0, (), None, None, ())
    fields = {name: getattr(done, name) for name in ("remote", "snapshots", "machines", "new_id", "problems")}
    return fields | {"removed": loss_json(done.purged) if done.purged else None, "error": error}
