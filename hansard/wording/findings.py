"""Each kind of finding as a sentence, the command that puts it right, and its subject's page in the app."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from backup.status.findings import Finding, FindingKind
from hansard.wording.text import ago, counted, quoted, size, tilde, when


class Wording(NamedTuple):
    """The gaps are a finding's `subject`, `path` and facts, and `since` as a time ago."""

    sentence: str  # without a capital or a full stop
    command: str
    link: str | None = None
    lead: str = ""  # says what the command does, where that is not plain


_SETTINGS = "/settings/imports"
_MEMORY_PAGE = "/memories/{machine}/{key}"
_TO_ALLOW = "To store it from the next backup on"
_JUST_ADDED = Wording("what was added to the allowlist at {path} is not backed up yet", "hansard backup", "/#backup")
_WHY_IDLE = {
    "lost_python": "{lost_python} no longer exists",
    "schedule": "{scheduler} has not run it",
    "watch": "the watcher has stopped",
    None: "nothing is scheduled",
}


def _store_missing(finding: Finding) -> Wording:
    sentence = "the store {path} is missing, although this machine has backed up into it"
    if finding.facts["has_remote"]:
        return Wording(sentence, "hansard pull", lead="If its disk is unplugged, connect it. To fetch it from a remote")
    return Wording(sentence, "hansard backup", lead="Put it back, or connect its disk. To start a new history instead")


def _snapshots_missing(finding: Finding) -> Wording:
    if finding.facts.get("is_another"):
        return Wording("the last backup went into another store than the one that is there now", "hansard backup")
    which = "snapshots after number {kept}" if finding.facts["kept"] else "earlier snapshots"
    sentence = f"this machine's {which} are no longer in the store"
    if finding.facts["has_remote"]:
        return Wording(sentence, "hansard pull", lead="To fetch them from a remote")
    if finding.kind.dismissible:
        return Wording(sentence, "hansard dismiss {id}", lead="Put the old store back. If they are lost for good")
    return Wording(sentence, "hansard backup", lead="Put the old store back. To go on without them")


def _pack_damaged(finding: Finding) -> Wording:
    what = "lacks something that an earlier snapshot needs" if finding.facts else "does not match its checksum"
    lead = "The newest snapshots are whole. To check and repair the earlier ones"
    return Wording(f"{{path}} {what}", "hansard verify --repair", lead=lead)


def _remote_damaged(finding: Finding) -> Wording:
    from hansard.wording.remote_damage import way_out

    lead = f"{way_out(finding.subject, finding.facts)}. Then" if "way_out" in finding.facts else ""
    return Wording("the remote {subject} is damaged at {path}: {reason}", "hansard push", "/#remotes", lead)


def _overdue(finding: Finding) -> Wording:
    facts = finding.facts
    if facts.get("has_others"):
        return Wording("this machine has no snapshot, but others in the store do", "hansard restore", "/conversations")
    if finding.since is None:
        return Wording("there has been no backup yet", "hansard backup", _SETTINGS)
    what = "scheduled run" if finding.kind is FindingKind.SCHEDULE_OVERDUE else "backup"
    commands = {"schedule": "hansard schedule status", "watch": "hansard watch"}
    sentence = f"the last {what} was {{since}}, and {_WHY_IDLE[_idle_cause(finding)]}"
    return Wording(sentence, commands.get(facts["runner"], "hansard backup"), "/#schedule")


def _idle_cause(finding: Finding) -> str | None:
    return "lost_python" if finding.facts["lost_python"] else finding.facts["runner"] or None


def why_idle(finding: Finding) -> str:
    """For a backup or a scheduled run that is overdue."""
    return _WHY_IDLE[_idle_cause(finding)].format_map(finding.facts)


def _no_agents(finding: Finding) -> Wording:
    why = "every agent is turned off" if finding.facts["all_off"] else "no agent's history was found"
    return Wording(f"{why}, so nothing is being backed up", "hansard config sources list", _SETTINGS)


def _wiped(finding: Finding) -> Wording:
    noticed = finding.facts["noticed"]
    since = f"by {when(datetime.fromisoformat(noticed))}" if noticed else "since the last backup"
    sentence = f"{{subject}} lost {counted(finding.extent, 'item')} {since}"
    lead = f"Snapshot {finding.episode} is the last before that. To bring them back"
    if finding.facts["only_memories"]:
        link = "/memories?state=deleted" if noticed else "/memories"
    else:
        link = "/conversations?source={subject}" + ("&state=gone" if noticed else "")
    return Wording(sentence, "hansard restore --source {subject}", link, lead)


def _unknown_path(finding: Finding) -> Wording:
    if finding.facts.get("is_added"):
        return _JUST_ADDED
    sentence = "{subject} keeps what looks like history in {path}, and that is not backed up"
    return Wording(sentence, "hansard allow add {path}", _SETTINGS, _TO_ALLOW)


def _unknown_tables(finding: Finding) -> Wording:
    if finding.facts.get("is_added"):
        return _JUST_ADDED
    sentence = f"{{subject}} keeps what looks like history in {_tables(finding)} of {{path}}, and that is not backed up"
    options = "".join(f" --table {quoted(name)}" for name in finding.facts["tables"])
    return Wording(sentence, f"hansard allow add {{path}}{_without_gaps(options)}", _SETTINGS, _TO_ALLOW)


def _vanished_tables(finding: Finding) -> Wording:
    sentence = f"{{subject}} no longer has {_tables(finding)} in {{path}}, so it may now keep that history elsewhere"
    lead = "The stored rows stay. Upgrade Hansard, or look for what has taken over"
    return Wording(sentence, "hansard allow list", "/conversations?source={subject}", lead)


def _tables(finding: Finding) -> str:
    names = finding.facts["tables"]
    return _without_gaps(f"the table{'s' * (len(names) > 1)} {', '.join(names)}")


def _without_gaps(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _shrunk(finding: Finding) -> Wording:
    facts = finding.facts
    sentence = f"{{path}} shrank from {size(facts['had'])} to {size(facts['size'])}"
    sentence += ", and was then deleted" if facts["deleted"] else ""
    lead = f"Snapshot {finding.episode} is the last with its text. To bring it back"
    return Wording(sentence, "hansard memory restore {path} --version {version}", _MEMORY_PAGE, lead)


def _remote_missing(finding: Finding, sentence: str = "the remote {subject} is missing: {reason}") -> Wording:
    """A push never starts a remote anew, since an unplugged disk can look like an emptied one."""
    add = "hansard remote add {subject} {location}" + " --plain" * bool(finding.facts["plain"])
    lead = "If it is only unplugged, connect it and run `hansard push`. If it was emptied, start it anew"
    return Wording(sentence, f"hansard remote remove {{subject}} && {add} && hansard push", "/#remotes", lead)


def _lost_elsewhere(finding: Finding) -> Wording:
    what = "{path}" + (f" and {finding.extent - 1:,} more" if finding.extent > 1 else "")
    if finding.facts["is_cut"]:
        sentence, command = f"{what} lost most of the text on {{machines}}, but not here", "hansard memory resolve"
    else:
        sentence, command = f"{what} vanished on {{machines}}, but not here", "hansard restore"
    return Wording(sentence, command, "/memories", "If that was not meant, run there")


def _push_failing(finding: Finding) -> Wording:
    if "location" in finding.facts:
        return _remote_missing(finding, "the last push to {subject} failed: {reason}")
    push = "push to {subject}" if finding.subject else "push"
    return Wording(f"the last {push} failed: {{reason}}", "hansard push", "/#remotes")


def _not_forgotten(finding: Finding) -> Wording:
    advice = finding.facts["advice"]
    lead = f"{advice} Then" if advice else ""
    return Wording("the remote {subject} still holds what was forgotten", "hansard push", "/#remotes", lead)


def _remote_large(finding: Finding) -> Wording:
    sentence = f"the remote {{subject}} needs about {size(finding.facts['size'])}, and GitHub advises under 5 GB"
    lead = "A folder or rclone has no such limit. If your host allows more"
    return Wording(sentence, "hansard dismiss {id}", "/#remotes", lead)


def _push_overdue(finding: Finding) -> Wording:
    sentence = "the last push to {subject} was {since}" if finding.since else "there has been no push to {subject} yet"
    return Wording(sentence, "hansard push", "/#remotes")


def _key_at_risk(finding: Finding) -> Wording:
    if finding.facts["missing"]:
        command = "hansard remote add {remote} {location} --key FILE"
        return Wording("this machine has no key to the remotes, so it cannot push", command, "/#remotes")
    sentence = "the key to the remotes is only on this machine, and would be lost with it"
    return Wording(sentence, "hansard key export", "/#remotes")


def _search_misses(finding: Finding) -> Wording:
    sentence = f"search misses all or part of {counted(finding.extent, 'stored file')}"
    return Wording(
        sentence, "hansard import --explain-skips", "/conversations", "The store has every byte. For details"
    )


def _recall_broken(finding: Finding) -> Wording:
    if finding.subject:
        sentence = "recall in {subject} does not work: {reason}"
        return Wording(sentence, "hansard install {subject} --store {store}", _SETTINGS)
    sentence = "agents have nothing to recall, as {path} is missing or has no index"
    return Wording(sentence, "hansard import --store {path}", _SETTINGS)


WORDINGS: dict[FindingKind, Wording | Callable[[Finding], Wording]] = {
    FindingKind.STORE_MISSING: _store_missing,
    FindingKind.SNAPSHOTS_MISSING: _snapshots_missing,
    FindingKind.HISTORY_RESTARTED: _snapshots_missing,
    FindingKind.STORE_DAMAGED: Wording("the store is damaged at {path}: {reason}", "hansard verify --repair"),
    FindingKind.EARLIER_DAMAGED: Wording(
        "earlier snapshots are damaged at {path}: {reason}", "hansard verify --repair", lead="The newest are whole"
    ),
    FindingKind.SET_ASIDE: Wording(
        "damage at {path} could not be repaired, and was set aside",
        "hansard dismiss {id}",
        lead="The rest can be restored. To accept the loss",
    ),
    FindingKind.BACKUP_NEEDED: Wording(
        "there has been no backup since a repair set damage aside",
        "hansard backup",
        "/#backup",
        "To store again whatever the agents still have of it",
    ),
    FindingKind.DISK_FULL: Wording("the disk that holds {path} is full", "hansard backup", lead="Make room, and then"),
    FindingKind.PACK_DAMAGED: _pack_damaged,
    FindingKind.FORGETTING: Wording(
        "a forget was interrupted, or is still running, so the store may still hold its bytes",
        "hansard forget",
        lead="To finish it",
    ),
    FindingKind.BACKUP_FAILED: Wording("the last backup failed: {reason}", "hansard backup", "/#backup"),
    FindingKind.CLOCK_AHEAD: Wording(
        "the last backup is dated {since}, so nothing tells whether one is overdue",
        "hansard backup",
        "/#backup",
        "Check the clock, and then",
    ),
    FindingKind.NOT_BACKED_UP: _overdue,
    FindingKind.BACKUP_OVERDUE: _overdue,
    FindingKind.UNREADABLE: Wording("the last backup could not read {path}: {reason}", "hansard backup", _SETTINGS),
    FindingKind.NO_AGENTS: _no_agents,
    FindingKind.AGENT_OFF: Wording(
        "{subject} is installed, but is not backed up", "hansard config sources enable {subject}", _SETTINGS
    ),
    FindingKind.WIPED: _wiped,
    FindingKind.CONFLICT: Wording(
        "{path} differs from the one on {machines}, and the two cannot be merged",
        "hansard memory resolve {path}",
        "/conflicts",
        "To choose",
    ),
    FindingKind.UNKNOWN_PATH: _unknown_path,
    FindingKind.UNKNOWN_TABLES: _unknown_tables,
    FindingKind.VANISHED_TABLES: _vanished_tables,
    FindingKind.SHRUNK: _shrunk,
    FindingKind.LOST_ELSEWHERE: _lost_elsewhere,
    FindingKind.DELETED: Wording(
        "{path} was deleted", "hansard memory restore {path}", _MEMORY_PAGE, "To bring it back"
    ),
    FindingKind.SCHEDULE_OVERDUE: _overdue,
    FindingKind.SCHEDULE_FAULT: Wording(
        "the schedule needs attention: {reason}", "hansard schedule install", "/#schedule"
    ),
    FindingKind.REMOTE_MISSING: _remote_missing,
    FindingKind.REMOTE_DAMAGED: _remote_damaged,
    FindingKind.PUSH_FAILING: _push_failing,
    FindingKind.PUSH_OVERDUE: _push_overdue,
    FindingKind.SYNC_FAILING: Wording("the last automatic sync failed: {reason}", "hansard sync", "/#remotes"),
    FindingKind.UNAGREED: Wording(
        "another machine on {subject} has forgotten something that this store still holds", "hansard pull", "/#remotes"
    ),
    FindingKind.NOT_FORGOTTEN: _not_forgotten,
    FindingKind.REMOTE_LARGE: _remote_large,
    FindingKind.KEY_AT_RISK: _key_at_risk,
    FindingKind.INDEX_UNREADABLE: Wording("{reason}", "hansard replay --rebuild"),
    FindingKind.SEARCH_MISSES: _search_misses,
    FindingKind.RECALL_BROKEN: _recall_broken,
}


def _wording_of(finding: Finding) -> Wording:
    wording = WORDINGS[finding.kind]
    return wording if isinstance(wording, Wording) else wording(finding)


def _gaps(finding: Finding) -> dict[str, object]:
    since = ago(finding.since) if finding.since else "never"
    key = str(finding.facts.get("folder")).rpartition("-")[2]
    return {"id": short_id(finding), "since": since, "key": key, "subject": finding.subject} | finding.facts


def short_id(finding: Finding) -> str:
    return finding.id[:8]


def sentence(finding: Finding) -> str:
    """Without a capital or a full stop."""
    return _wording_of(finding).sentence.format_map(_gaps(finding) | {"path": tilde(finding.path)}).rstrip(".")


def capitalised(finding: Finding) -> str:
    """As a whole sentence. One that starts with a name or a path leaves that as it is."""
    text, starts_with_name = sentence(finding), _wording_of(finding).sentence.startswith(("{subject}", "{path}"))
    return f"{text}." if starts_with_name else f"{text[:1].upper()}{text[1:]}."


def message(finding: Finding) -> str:
    """The sentence, and what leads up to the command."""
    lead = _wording_of(finding).lead
    return f"{capitalised(finding)} {lead}:" if lead else capitalised(finding)


def next_step(finding: Finding) -> str:
    return f"{_wording_of(finding).lead or 'Next'}: {command_for(finding)}"


def in_one_line(finding: Finding) -> str:
    """For a warning: what is wrong, and the command."""
    return f"{sentence(finding)}. {next_step(finding)}"


def command_for(finding: Finding) -> str:
    gaps = _gaps(finding) | {"path": finding.path}
    return _wording_of(finding).command.format_map({name: quoted(str(value)) for name, value in gaps.items()})


def link_for(finding: Finding) -> str:
    """What has no page of its own is about the store, which the first page describes."""
    from urllib.parse import quote

    gaps = _gaps(finding) | {"path": finding.path}
    escaped = {name: quote(str(value), safe="", errors="replace") for name, value in gaps.items()}
    return (_wording_of(finding).link or "/#store").format_map(escaped)
