"""The next step after an error, as the commands and flags that take it."""

from collections.abc import Iterable, Mapping

from backup.errors import HansardError, Remedy

REMEDIES = {
    Remedy.VERIFY: "Run `hansard verify --repair` to repair it, and to see what it touches.",
    Remedy.BACK_UP_FIRST: "Run `hansard backup` first.",
    Remedy.LIST_SNAPSHOTS: "`hansard snapshots` lists them.",
    Remedy.LIST_MEMORIES: "`hansard memory list` shows them all.",
    Remedy.LIST_CONVERSATIONS: "`hansard conversations` lists them, and `hansard import --explain-skips` says what "
    "was left out.",
    Remedy.CHOOSE_SOURCE: "Choose with --source:",
    Remedy.IMPORT_AS: "Import it with `hansard import {source} PATH`.",
    Remedy.SWAP_TIMES: "--until is before --since. Swap them.",
    Remedy.REPLAY: "Run `hansard replay` to try again.",
    Remedy.INSTALL_MEANING: "In Hansard's checkout, run `python3 scripts/install.py --meaning`, or "
    "`pipx install --force '.[meaning]'`.",
    Remedy.DOWNLOAD_MODEL: "`hansard search --meaning WORDS` downloads it.",
    Remedy.REBUILD_INDEX: "Run `hansard replay --rebuild`.",
    Remedy.RESTORE_FROM_OTHER: "Name another store with --from.",
    Remedy.RUN_AGAIN_OR_UNDO: "Run the command again, or take it back with `hansard restore --undo`.",
    Remedy.LIST_SOURCES: "`hansard config sources list` shows them all.",
    Remedy.MAKE_STORE: "Run `hansard backup` to make one, or name another with --store.",
    Remedy.NAME_EMPTY_STORE: "Name an empty or new folder with --store.",
    Remedy.NAME_WRITABLE_STORE: "Name a folder that you can write to with --store.",
    Remedy.NAME_OTHER_STORE: "Name another folder with --store.",
    Remedy.CHECK_STORE: "`hansard verify` checks the store.",
    Remedy.REPAIR_FIRST: "Repair it first, with `hansard verify --repair`.",
    Remedy.FORGET_AGAIN: "Run `hansard forget` again, while no other program has the store open.",
    Remedy.FIND_ID_TO_FORGET: "`hansard conversations` lists them.",
    Remedy.FIND_ITEM_TO_FORGET: "`hansard ls` lists what it holds.",
    Remedy.FORGET_TOGETHER: "To remove them all: {conversations}",
    Remedy.FORGET_PARENT: "Forget that one: --conversation {parent}",
    Remedy.FORGET_MORE_WIDELY: "Use --project or --source.",
    Remedy.STAYS_FORGOTTEN: "What `hansard forget` removed stays out of this store.",
    Remedy.ADD_REMOTE: "Add one with `hansard remote add NAME LOCATION`.",
    Remedy.ADD_REMOTE_AGAIN: "If it was emptied, `hansard remote remove` it and add it again.",
    Remedy.ADD_REMOTE_OR_WAIVE: "Add one with `hansard remote add NAME LOCATION`, or accept that with --local-only.",
    Remedy.PUSH_OR_WAIVE: "Try again when `hansard push` works, or do without a remote with --local-only.",
    Remedy.MAKE_ROOM_OR_WAIVE: "Make room there, for example by offloading a few conversations with --local-only.",
    Remedy.EXPORT_KEY: "Run `hansard key export`, and keep the result away from this machine.",
    Remedy.RENAME_REMOTE: "Choose another name, or run `hansard remote remove {name}` first.",
    Remedy.DROP_PLAIN: "Leave out --plain.",
    Remedy.DROP_PLAIN_OR_KEY: "Leave out --plain or --key.",
    Remedy.ADD_PLAIN: "Name an empty location, or add --plain.",
    Remedy.USE_EMPTY_REPOSITORY: "A plain remote needs an empty repository, or one that Hansard made --plain.",
    Remedy.INSTALL_PYRAGE: "Install pyrage, or use a remote made with --plain.",
    Remedy.MAKE_KEY: "`hansard remote add NAME LOCATION` makes one.",
    Remedy.GIVE_KEY_FILE: "Give the recovery sheet that `hansard key export` made, or any age identity file.",
    Remedy.GIVE_REMOTE_KEY: "`hansard remote add` and `hansard restore` take its recovery sheet with --key FILE. "
    "On a machine that has the key, `hansard key export` makes one.",
    Remedy.REVIEW_PULL: "`hansard pull` shows what would go, and asks.",
    Remedy.REINSTALL_SCHEDULE: "Run `hansard schedule install` again.",
    Remedy.FIX_THEN_SCHEDULE: "Put that right, then run `hansard schedule install`.",
    Remedy.WATCH_OR_RENAME: "Use `hansard watch`, or rename that folder.",
    Remedy.WATCH_OR_START_SCHEDULER: "Start one and try again, or keep `hansard watch` running, which needs none.",
}


def conversation_flags(ids: Iterable[str]) -> str:
    return " ".join(f"--conversation {id}" for id in ids)


def hint_of(error: HansardError, remedies: Mapping[Remedy, str] = REMEDIES) -> str:
    """The state of things, the next step, and a line for each choice. No quoted text can begin a line of its own."""
    facts = error.facts
    if error.remedy is Remedy.FORGET_TOGETHER:
        facts = {"conversations": conversation_flags(facts["conversations"])}
    remedy = remedies[error.remedy].format(**facts) if error.remedy else ""
    lines = (f"{error.hint} {remedy}".strip(), *error.choices)
    return "\n  ".join(line.replace("\n", "\\n") for line in lines)
