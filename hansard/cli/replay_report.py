"""Running a replay and wording its report. Free of typer, so that a plain `hansard replay` starts quickly."""

from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from backup.context import Context
from hansard.cli.reading import answered, replay_with_progress
from hansard.terminal import PARTIAL, print_json
from hansard.wording.answers import conversation_count
from hansard.wording.text import counted, plain, tilde
from memory.index.conversations import count_conversations
from memory.index.memories import count_memories
from memory.index.omissions import list_skips
from memory.index.records import ConversationCounts, Skipped
from memory.replay import ReplayReport


class Outcome(NamedTuple):
    report: ReplayReport
    counts: ConversationCounts
    memories: int
    skips: list[Skipped]  # of the whole index


def replay_and_report(
    store: Path | None = None, *, rebuild: bool = False, explain: bool = False, as_json: bool = False
) -> None:
    outcome = replayed(Context.load(store), rebuild=rebuild)
    if as_json:
        print_json(outcome_json(outcome))
    else:
        show_outcome(outcome, explain=explain)
    if outcome.report.problems:
        raise SystemExit(PARTIAL)


def replayed(context: Context, *, rebuild: bool = False, sources: tuple[str, ...] = ()) -> Outcome:
    report = replay_with_progress(context, rebuild=rebuild)

    def ask(db: Connection) -> Outcome:
        return Outcome(report, count_conversations(db), count_memories(db), list_skips(db, sources))

    return answered(context, ask)


def outcome_json(outcome: Outcome) -> dict[str, object]:
    report = outcome.report
    return {
        "rebuilt": report.rebuilt,
        "new": report.new,
        "changed": report.changed,
        "conversations": outcome.counts.total,
        "subagents": outcome.counts.subagents,
        "memories": outcome.memories,
        "problems": report.problems,
        "skipped": [
            {"source": skip.source, "path": skip.path, "reason": skip.reason, "count": skip.times}
            for skip in outcome.skips
        ],
    }


def show_outcome(outcome: Outcome, *, explain: bool) -> None:
    report, skips = outcome.report, outcome.skips
    for skip in skips if explain else ():
        where = "  ".join(filter(None, (skip.source, tilde(skip.path))))
        print(plain(f"{where}: {skip.reason}{f' ({skip.times:,} times)' * (skip.times > 1)}"))
    holds = f"{conversation_count(outcome.counts)} and {counted(outcome.memories, 'memory', 'memories')}"
    if report.rebuilt:
        print(f"Indexed {holds}.")
    elif report.new or report.changed:
        print(f"Indexed {report.new:,} new and {report.changed:,} changed, and now has {holds}.")
    else:
        print(f"The index is up to date, with {holds}.")
    if skips and not explain:
        print(f"Left out {counted(sum(skip.times for skip in skips), 'thing')}; --explain-skips says why.")
