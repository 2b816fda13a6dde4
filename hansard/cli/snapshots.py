"""`hansard snapshots`."""

import msgspec

from backup.context import Context
from backup.snapshots import machines, named_machine
from backup.store import Snapshot, Store
from hansard.cli import flags
from hansard.cli.common import DamageLog, command_app, examples, limited
from hansard.terminal import note, print_json, print_table
from hansard.wording.text import size, when

app = command_app()


@app.command(epilog=examples("hansard snapshots --limit 5"))
def snapshots(
    machine: flags.Machine = None, limit: flags.Limit = 20, as_json: flags.Json = False, store: flags.Store = None
) -> None:
    """List snapshots, newest first. Give a number to --at in `ls` or `restore`."""
    context, damage = Context.load(store), DamageLog()
    with Store.open(context.store_path) as opened:
        among = machines(context, opened, damage.append)
        chosen = [named_machine(among, machine)] if machine else among
        found = [(one, snapshot) for one in chosen for snapshot in opened.snapshots(one.tip.commit)]
    shown = limited(sorted(found, key=lambda pair: (pair[1].time, pair[1].number), reverse=True), limit)
    if as_json:
        print_json(
            [
                {"id": snapshot.commit, "time": snapshot.time, "machine": one.id, "label": one.header.label}
                | msgspec.structs.asdict(snapshot.summary)
                for one, snapshot in shown
            ]
        )
    elif shown:
        headings = ["#", "id", "time", "new", "changed", "gone", "added", "stored", "machine"]
        rows = ((*_row(snapshot), one.name) for one, snapshot in shown)
        width = len(headings) - (len(among) == 1)
        print_table((row[:width] for row in rows), headings[:width], right=(0, 3, 4, 5, 6, 7))
    else:
        note("There is no snapshot yet. Run `hansard backup`.")
    damage.finish()


def _row(snapshot: Snapshot) -> tuple[object, ...]:
    summary = snapshot.summary
    counts = (f"{count:,}" for count in (summary.new, summary.changed, summary.gone))
    sizes = map(size, (summary.added_bytes, summary.stored_bytes))
    return snapshot.number, snapshot.commit[:8], when(snapshot.time), *counts, *sizes
