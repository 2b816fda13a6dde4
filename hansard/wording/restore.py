"""A restore's reasons, advice and unmatched filters as words. A value's facts fill the gaps in order."""

from backup.errors import HansardError, Problem
from hansard.wording.text import quoted
from restore.records import Advice, Cause, Reason, RestoreReport, Topic, Undone

_CAUSES = {
    Cause.ERROR: "{}",
    Cause.DAMAGED: "the store is damaged: {}",
    Cause.DIFFERS: "it differs from the stored one",
    Cause.CONVERSATION_DIFFERS: "its conversation differs from the stored one",
    Cause.ROWS_DIFFER: "its rows differ from the stored ones",
    Cause.OTHER_MACHINE_DIFFERS: "machine {} has another form of it, which --machine picks",
    Cause.OLD_COPY_DIFFERS: "a differing copy stays at {}",
    Cause.CONFLICT: "it differs from the one on {}, and the two cannot be merged",
    Cause.CUT_HERE: "it lost most of its text here, which is not passed on",
    Cause.CUT_ELSEWHERE: "lost most of its text on {}, and stays as it is here",
    Cause.WIPED_HERE: "vanished here with most of its folder, which is not passed on; `hansard restore` brings it back",
    Cause.WIPED_ELSEWHERE: "vanished on {} with most of its folder, and stays here",
    Cause.LINK_NOT_DELETED: "another machine deleted it, but here it is a link, which only you remove",
    Cause.CONTINUED_ON_BOTH: "it was continued differently on {}, and the agent here cannot be given that side; "
    "`hansard conversations` lists both",
    Cause.OPEN_IN_AGENT: "it is open in a running {}",
    Cause.NOT_BACKED_UP: "it has changed here since the last backup",
    Cause.FORK_NOT_WRITTEN: "its turns here could not be moved to the fork {} yet",
    Cause.NO_PROJECT: "its project's folder is not here",
    Cause.OTHER_REPOSITORY: "{} holds another repository; name the right folder with --map",
    Cause.NO_DATABASE: "the agent has not made its database yet",
    Cause.NO_ROOT: "this machine has no folder like {}; name one with --map {}=FOLDER",
    Cause.UNSET_VARIABLE: "it was found through {}, which is not set now; set it, or name a folder with --map",
    Cause.LINK: "{} is a link outside an agent's own folder, which is neither followed nor replaced; "
    "`hansard restore --target DIR` writes it elsewhere",
    Cause.LINK_NOT_ALLOWED: "{} is a link to {}, which is not allowlisted; "
    "`hansard restore --target DIR` writes it elsewhere",
    Cause.LINK_BROKEN: "{} is a link to {}, which is not there; plug in its disk, or make the folder",
    Cause.SAME_FILE: "a link makes it one file with {}, whose stored text differs",
    Cause.SAME_NAME: "this disk ignores letter case, which makes it one file with {}; "
    "`hansard restore --target DIR` on a disk that does not ignore it writes both",
    Cause.PATH_NOT_ADDED: "it is not on this machine's allowlist; to add it: hansard allow add {}",
    Cause.TABLE_NOT_ADDED: "one of its tables is not on this machine's allowlist; "
    "to add it: hansard allow add {} --table {}",
    Cause.CANNOT_ADAPT: "{}; --target writes it as it is",
    Cause.AMBIGUOUS_ID: "several machines have a different conversation of this id; choose one with --machine",
    Cause.CHANGED_SINCE: "it has changed since",
    Cause.CONVERSATION_CHANGED_SINCE: "its conversation has changed since",
    Cause.STILL_NEEDED: "something newer needs it",
}
_TOPICS = {
    Topic.SEVERAL_CLONES: "{} has several clones here: {}. Choose one with --map.",
    Topic.OLD_DATABASE: "{} is of an older version, and only --target restores it.",
    Topic.START_AGENT: "Start {} once on {}, quit it, and run this command again.",
    Topic.NEW_ID: "Conversation {} is {} here, as its id is another's.",
    Topic.FORKED: "Conversation {} was continued on two machines. The later side is now the fork {}, and both resume.",
    Topic.COUNTED_AS_GONE: "`search` and `status` still count restored conversations as gone, until the next backup.",
    Topic.MAY_NOT_LIST: "{} may not list the conversations of a project that moved.",
    Topic.SIGN_IN: "Sign in again, as logins are never backed up.",
    Topic.RETENTION: "{}",
    Topic.TORN_LINE: "The torn last line of {} is left out, or it would not open. --target keeps it.",
    Topic.TORN_DOCUMENT: "The newest copy of {} is torn, so this is its last whole version. --target keeps it torn.",
    Topic.PART_LOST: "{} lacks some lines, which were lost to damage in the store.",
    Topic.MISSING_TABLES: "{} has no table {}, so those rows are left out.",
    Topic.KEEP_PUSHING: "To go on pushing there:",
}


def reason_text(reason: Reason | None) -> str:
    if reason and reason.cause in (Cause.PATH_NOT_ADDED, Cause.TABLE_NOT_ADDED):  # names from a store, in a command
        return _CAUSES[reason.cause].format(*map(quoted, reason.facts))
    return _CAUSES[reason.cause].format(*reason.facts) if reason else ""


def advice_text(advice: Advice) -> str:
    return _TOPICS[advice.topic].format(*advice.facts)


def kept_text(change: Undone) -> str:
    return reason_text(change.reason) + (f"; what was there before is in {change.saved}" if change.saved else "")


def problems_in(report: RestoreReport) -> list[Problem]:
    return [Problem(source, path, reason_text(reason)) for source, path, reason in report.problems]


def unmatched_options(report: RestoreReport) -> list[str]:
    return [f"--{criterion} {value}" for criterion, value in report.unmatched]


def not_restorable(report: RestoreReport, what: str) -> HansardError:
    """The error for a plan that was made for one thing, and holds nothing."""
    cause = reason_text(report.problems[0].reason) if report.problems else "the store does not have it"
    return HansardError(f"could not restore {what}: {cause}", "Nothing was changed.")
