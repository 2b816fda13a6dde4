"""What needs the user's attention, as `status` and the app word it."""

from backup.status.overview import Overview
from hansard.cli.protection import Notice, Protection
from hansard.wording.text import counted, quoted, size, tilde, when


def notices_of(seen: Overview, protection: Protection) -> list[Notice]:
    notices = []
    if seen.forgetting:
        message = "A forget was interrupted, or is still running, so the store may still hold its bytes. To finish it:"
        notices.append(Notice("forgetting", message, "hansard forget"))
    if seen.last_run.error:
        notices.append(Notice("failed", f"The last backup failed: {seen.last_run.error}", "hansard backup"))
    for problem in seen.last_run.problems:
        message = f"The last backup could not read {tilde(problem.path)}: {problem.reason}"
        notices.append(Notice("problem", message, "hansard backup"))
    for wipe in seen.inventory.wipes:
        since = f"by {when(wipe.noticed)}" if wipe.noticed else "since the last backup"
        message = (
            f"{wipe.source} lost {counted(wipe.items, 'item')} {since}. "
            f"Snapshot {wipe.last_snapshot} is the last before that. To bring them back:"
        )
        notices.append(Notice("wipe", message, f"hansard restore --source {quoted(wipe.source)}"))
    for item in seen.inventory.shrunk:
        assert item.shrunk
        message = (
            f"{tilde(item.location)} shrank from {size(item.shrunk.size)} to {size(item.size)}. "
            f"Snapshot {item.shrunk.last_snapshot} is the last with its text. To bring it back:"
        )
        command = f"hansard memory restore {quoted(item.location)} --version {item.shrunk.version}"
        notices.append(Notice("shrunk", message, command))
    for source in seen.disabled:
        message = f"{source} is installed, but is not backed up."
        notices.append(Notice("disabled", message, f"hansard config sources enable {source}"))
    if seen.machine is None and not protection.lost_store:
        others = "This machine has no snapshot, but others in the store do."
        first = Notice("empty", "Nothing is backed up yet.", "hansard backup")
        notices.append(Notice("empty", others, "hansard restore") if seen.others else first)
    return notices + protection.notices(backed_up=seen.machine is not None)
