"""Claude Code."""

import re
import struct
from functools import cache

from backup.agents.declaration import Files, Root, Source, history, instructions, memories
from backup.agents.extractors import FileProbe, in_file, in_lines, in_path, named_after_project
from backup.store import Kind

_MAX_NAME = 200


def dashed(project: str) -> str:
    """A dash for each UTF-16 unit that is not an ASCII letter or digit."""
    return re.sub(r"[^A-Za-z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", project)


@cache
def folder_name(project: str) -> str:
    """The project's folder under `projects/`."""
    name = dashed(project)
    if len(name) <= _MAX_NAME:
        return name
    number = 0
    for (unit,) in struct.iter_unpack("<H", project.encode("utf-16-le", "surrogatepass")):
        number = (number * 31 + unit) % 2**32
    number, digits = min(number, 2**32 - number), ""  # the size of the signed value
    while number or not digits:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_MAX_NAME]}-{digits}"


_cwd = in_lines("cwd")
_by_folder = named_after_project(r"^projects/([^/]+)/", folder_name)
_session = in_path(r"^projects/[^/]+/([^/]+?)(?:\.jsonl$|/)")


def _started_in(file: FileProbe) -> str | None:
    recorded = file.ask(_cwd)
    if recorded and folder_name(recorded) == file.path.split("/")[1]:
        return recorded
    # After a move the records still name the old folder, and only the transcript's place names the new one.
    return _by_folder(file) or recorded


_DESKTOP = "Claude/claude-code-sessions"
# The desktop app lists only sessions that have such a record. Its other fields hold MCP servers and permissions.
_DESKTOP_RECORDS = Files(
    Kind.HISTORY,
    ("*/*/local_*.json",),
    conversation=in_file("{name}", "cliSessionId"),
    rewritten=True,
    only_fields=(
        *("sessionId", "cliSessionId", "cwd", "originCwd", "worktreePath", "worktreeName", "title", "titleSource"),
        *("createdAt", "lastActivityAt", "isArchived", "completedTurns", "model", "effort"),
    ),
)

SOURCE = Source(
    id="claude-code",
    name="Claude Code",
    resume=("claude", "--resume"),
    process_records="sessions/*.json",
    tried="2.1.358",
    roots=(
        Root(
            "data",
            places=("~/.claude",),
            moved_by=("$CLAUDE_CONFIG_DIR",),
            never=("projects/*/memory/**/skills/**",),
            credentials=(".claude.json*",),
            unwanted=(
                "{sessions,ide,local,downloads,chrome,rm-guard,usage-data,output-styles}",
                "{.last-*,stats-cache.json,keybindings.json}",
            ),
        ).containing(
            memories("projects/*/memory/**/*.md", project=_by_folder),
            history("projects/*/*.jsonl", conversation=_session, project=_started_in),
            history("projects/*/*/custom-title.json", conversation=_session, rewritten=True),
            history("projects/*/*/{subagents,tool-results}/**", conversation=_session),
            history("history.jsonl", shared=True),
            history("plans/*.md", "paste-cache/*"),
            history("todos/*.json", conversation=in_path(r"^todos/(.+?)(?:-agent-.*)?\.json$"), rewritten=True),
            history("tasks/*/*.json", conversation=in_path(r"^tasks/([^/]+)/"), rewritten=True),
            history("image-cache/*/*", conversation=in_path(r"^image-cache/([^/]+)/")),
            history("file-history/*/*", conversation=in_path(r"^file-history/([^/]+)/"), extra="file-history"),
            memories("agent-memory/**/*.md"),
            instructions("CLAUDE.md", "rules/**/*.md", "agents/**/*.md", "commands/**/*.md"),
        ),
        Root(
            "desktop",
            places=(f"APP/{_DESKTOP}", f"win32:LOCAL/Packages/Claude_*/LocalCache/Roaming/{_DESKTOP}"),
            unwanted=("*/*/{scheduled-tasks.json,deleted_*}",),
            owner=in_file("{name}", "cwd"),
        ).containing(_DESKTOP_RECORDS),
        Root("project", in_projects=True).containing(memories(".claude/{agent-memory,agent-memory-local}/**/*.md")),
    ),
    instructions=("**/CLAUDE.md", "**/CLAUDE.local.md", "**/AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**/*.md"),
    prefers_instructions=("CLAUDE.md", "AGENTS.md"),
)
