"""Printing a restore's plan and its outcome."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout

from backup.store import Kind
from hansard.terminal import Styled, note, print_json, print_table, styled, warn, warn_of
from hansard.wording.restore import advice_text, kept_text, problems_in, reason_text, unmatched_options
from hansard.wording.text import counted, plain, quoted, tilde, when
from restore.records import Action, Cause, RestoreReport, RestoreRequest, Step, Undone, Waiting
from restore.support import RestoreSupport, restore_support

_MAX_LISTED = 20
_OVERWRITABLE = (Cause.DIFFERS, Cause.CONVERSATION_DIFFERS, Cause.ROWS_DIFFER, Cause.CONFLICT, Cause.CUT_HERE)
_NOUNS = {
    "conversation": "conversations",
    "memory": "memories",
    "instruction file": "instruction files",
    "other file": "other files",
    "database": "databases",
}
# A conversation is counted under the first of its steps' actions.
_WORDS = {
    Action.FAIL: "failed",
    Action.WAIT: "waiting",
    Action.MOVE: "moved",
    Action.DELETE: "deleted",
    Action.REPLACE: "replaced",
    Action.EXTEND: "extended",
    Action.MERGE: "merged",
    Action.WRITE: "",
    Action.KEEP: "kept",
}
_ORDER = tuple(_WORDS)
_SUPPORT = {
    RestoreSupport.TRIED: "Restoring was tried on the real agent",
    RestoreSupport.FROM_SOURCE: "Restoring follows the agent's source or descriptions of it, and was never tried",
    RestoreSupport.FILES_ONLY: "Files only, with nothing known of how the agent finds them",
}
# A remote comes from the store, and goes into a command that the user will paste.
_CLONABLE = re.compile(r"(?:(?:https?|ssh|git|file)://|\w[\w.@-]*:(?!:)|/|[A-Za-z]:\\)[^\x00-\x1f]*")


def show(
    report: RestoreReport, request: RestoreRequest, *, dry_run: bool, as_json: bool, with_table: bool = True
) -> None:
    warn_of_restore(report)
    if as_json:
        print_json(restore_json(report, dry_run=dry_run))
        return
    if with_table:
        show_plan(report)
    elif not report.changes:
        show_waiting(report.waiting)
    changed = [step for step in report.steps if step.action.changes]
    where = f" in {tilde(request.target)}" if request.target else ""
    if not changed:
        all_there = report.complete and not report.waiting and not report.left_offloaded
        print("Nothing to restore: it is all there." if all_there else "Nothing was restored.")
    elif dry_run:
        print(plain(f"Would restore {totals(changed)}{where}. Nothing was changed."))
    else:
        print(plain(f"Restored {totals(changed)}{where}. `hansard restore --undo` takes it back."))
    show_advice(report)
    if not request.target:
        _show_support(report)


def _support(report: RestoreReport) -> dict[str, RestoreSupport]:
    slots: defaultdict[str, set[str]] = defaultdict(set)
    for step in report.steps:
        if step.action.changes and step.item.conversation:
            slots[step.item.source].add(step.item.slot)
    return {source: restore_support(source, slots[source]) for source in sorted(slots)}


def _show_support(report: RestoreReport) -> None:
    known = _support(report)
    print(end="\n" if known else "")
    for level, words in _SUPPORT.items():
        if sources := [source for source in known if known[source] is level]:
            print(plain(f"{words}: {', '.join(sources)}."))


def show_plan(report: RestoreReport, *, to_stderr: bool = False) -> None:
    with redirect_stdout(sys.stderr if to_stderr else sys.stdout):
        for machine in report.machines:
            name = "this machine" if machine.is_this else f"{machine.name}, home {machine.header.home}"
            print(plain(f"From snapshot {machine.tip.number} of {name}, taken {when(machine.tip.time)}."))
        show_steps([step for step in report.steps if step.action != Action.SAME])
        show_waiting(report.waiting)


def show_steps(steps: Sequence[Step], *, to_stderr: bool = False, with_moves: bool = True) -> None:
    """A line for each agent and project, and one for each project that has another path here."""
    groups: defaultdict[tuple[str, str], list[Step]] = defaultdict(list)
    for step in steps:
        groups[step.item.source, step.project or ""].append(step)
    rows, last = [], None
    for (source, project), own in sorted(groups.items(), key=lambda group: (group[0][0] == "project", group[0])):
        rows.append((Styled(source * (source != last), "bold"), tilde(project) or "global", _summary(own)))
        last = source
    moves = {(step.item.project, step.project) for step in steps if with_moves}
    with redirect_stdout(sys.stderr if to_stderr else sys.stdout):
        _paragraph(rows)
        _paragraph((old, "->", tilde(new)) for old, new in sorted(moves, key=str) if old and new and old != new)
        print(end="\n" if rows else "")


def warn_of_restore(report: RestoreReport) -> None:
    warn_of(problems_in(report), "could not restore")
    kept = [step for step in report.steps if step.action == Action.KEEP]
    for step in kept[:_MAX_LISTED]:
        rows = f" (conversation {step.item.conversation})" if step.item.part and step.item.conversation else ""
        warn(f"kept {tilde(step.path)}{rows}: {reason_text(step.reason)}")
    if len(kept) > _MAX_LISTED:
        warn(f"kept {len(kept) - _MAX_LISTED:,} more, which --json lists")
    if any(step.reason and step.reason.cause in _OVERWRITABLE for step in kept):
        note("--overwrite replaces what differs, and --target DIR writes the stored copies elsewhere.")
    if any(step.reason and step.reason.cause is Cause.CONFLICT for step in kept):
        note("--machine reads only one machine, and `hansard memory resolve` shows both texts and takes your choice.")
    for option in unmatched_options(report):
        warn(f"{option} matches nothing")


def restore_json(report: RestoreReport, *, dry_run: bool) -> dict[str, object]:
    return {
        "dry_run": dry_run,
        "machines": [
            {"id": one.id, "label": one.header.label, "home": one.header.home, "snapshot": one.tip.number}
            for one in report.machines
        ],
        "other_machines": [machine.id for machine in report.other_machines],
        "unchanged": sum(step.action == Action.SAME for step in report.steps),
        "steps": [_step_json(step) for step in report.steps if step.action != Action.SAME],
        "waiting": list(map(waiting_json, report.waiting)),
        "deleted": report.left_deleted,
        "offloaded": report.left_offloaded,
        "advice": [{"source": one.source, "text": advice_text(one), "line": one.line} for one in report.advice],
        "support": _support(report),
        "unmatched": unmatched_options(report),
        "problems": problems_in(report),
    }


def waiting_json(project: Waiting) -> dict[str, object]:
    return {"recorded": project.recorded, "path": project.path, "clone": _clone(project), "clones": project.clones}


def show_undo_plan(changes: Sequence[Undone], *, to_stderr: bool = False) -> None:
    by_source: defaultdict[str, list[Undone]] = defaultdict(list)
    for change in changes:
        by_source[change.source].append(change)
    rows = []
    for source, group in sorted(by_source.items()):
        kept = sum(bool(change.reason) for change in group)
        rows.append((source, _undone(group), Styled(f"{kept:,} kept" if kept else "", "yellow")))
    with redirect_stdout(sys.stderr if to_stderr else sys.stdout):
        print_table(rows)


def show_undone(changes: Sequence[Undone], *, dry_run: bool, as_json: bool) -> None:
    for change in changes:
        if change.reason:
            rows = f" (conversation {change.conversation})" if change.rows and change.conversation else ""
            warn(f"kept {tilde(change.path)}{rows}: {kept_text(change)}")
    if as_json:
        print_json({"dry_run": dry_run, "changes": list(map(_undone_json, changes))})
        return
    show_undo_plan(changes)
    print(f"Would take back {_undone(changes)}. Nothing was changed." if dry_run else f"Took back {_undone(changes)}.")


def _undone(changes: Sequence[Undone]) -> str:
    files = sum(not change.rows and not change.reason for change in changes)
    rows = len({(one.source, one.conversation) for one in changes if one.rows and one.conversation and not one.reason})
    parts = [counted(files, "file")] * bool(files) + [f"the rows of {counted(rows, 'conversation')}"] * bool(rows)
    return " and ".join(parts) or ("some rows" if any(not change.reason for change in changes) else "nothing")


def _undone_json(change: Undone) -> dict[str, object]:
    fields = {name: getattr(change, name) for name in ("source", "path", "conversation", "rows")}
    return {**fields, "reason": kept_text(change)}


def _step_json(step: Step) -> dict[str, object]:
    item = step.item
    return {
        "action": step.action,
        "source": item.source,
        "kind": item.kind,
        "path": step.path,
        "project": step.project,
        "conversation": item.conversation,
        "recorded_path": item.location,
        "recorded_project": item.project,
        "gone": item.gone is not None,
        "reason": reason_text(step.reason) or None,
    }


def _thing(step: Step) -> tuple[str, str, str]:
    """What a user would count a step as, and which one of those it is."""
    item = step.item
    if item.conversation:
        return "conversation", item.source, item.conversation
    nouns = {Kind.MEMORY: "memory", Kind.INSTRUCTIONS: "instruction file", Kind.TABLE: "database"}
    return nouns.get(item.kind, "other file"), item.source, step.path


def _summary(steps: Iterable[Step]) -> str:
    things: defaultdict[tuple[str, str, str], list[Step]] = defaultdict(list)
    for step in steps:
        things[_thing(step)].append(step)
    remarks: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (noun, *_), own in things.items():
        word = _WORDS[min([step.action for step in own], key=_ORDER.index)]
        remarks[noun][word or ("gone" if all(step.item.gone for step in own) else "")] += 1
    parts = []
    for noun in filter(remarks.get, _NOUNS):
        detail = ", ".join(f"{number:,} {word}" for word, number in remarks[noun].items() if word)
        parts.append(counted(remarks[noun].total(), noun, _NOUNS[noun]) + (f" ({detail})" if detail else ""))
    return ", ".join(parts)


def totals(steps: Iterable[Step]) -> str:
    counts = Counter(noun for noun, *_ in set(map(_thing, steps)))
    *first, last = (counted(counts[noun], noun, plural) for noun, plural in _NOUNS.items() if counts[noun])
    return f"{', '.join(first)} and {last}" if first else last


def _paragraph(rows: Iterable[Sequence[str]]) -> None:
    if rows := list(rows):
        print()
        print_table(rows)


def show_waiting(waiting: Sequence[Waiting], command: str = "restore") -> None:
    if not waiting:
        return
    print(f"Waiting for {counted(len(waiting), 'project')}:")
    for project in sorted(waiting, key=lambda one: not one.remote)[:_MAX_LISTED]:
        print(plain(f"  {_clone(project) or _choice(project) or _folder(project)}"))
    if len(waiting) > _MAX_LISTED:
        print(f"  ... and {len(waiting) - _MAX_LISTED:,} more, which --json lists")
    print(f"Run `hansard {command}` again when they are here. --search DIR or --map OLD=NEW finds them elsewhere.\n")


def _clone(project: Waiting) -> str | None:
    if not project.remote or not _CLONABLE.fullmatch(project.remote):
        return None
    return f"git clone {quoted(project.remote)} {quoted(project.path)}"


def _folder(project: Waiting) -> str:
    """With the path that `--map` needs."""
    return tilde(project.path) + (f" (recorded as {project.recorded})" if project.recorded != project.path else "")


def _choice(project: Waiting) -> str | None:
    if not project.clones:
        return None
    example = quoted(f"{project.recorded}={project.clones[0]}")
    return f"several clones are here ({', '.join(map(tilde, project.clones))}), so choose one: --map {example}"


def show_advice(report: RestoreReport) -> None:
    if report.advice:
        print()
    for advice in sorted(report.advice, key=lambda advice: advice.source):
        print(f"{styled(plain(advice.source) + ':', 'bold')} " * bool(advice.source) + plain(advice_text(advice)))
        if advice.line:
            print(f"    {styled(plain(advice.line), 'cyan')}")
    if report.left_deleted:
        note(f"--deleted also brings back {counted(report.left_deleted, 'deleted file')} of memory or instructions.")
    if report.left_offloaded:
        note(f"Left {counted(report.left_offloaded, 'offloaded conversation')}. --conversation ID brings one back.")
    for machine in report.other_machines:
        note(f"{machine.name} has conversations that this machine lacks: hansard restore --machine {machine.id[:8]}")
