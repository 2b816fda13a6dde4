"""QwenPaw, formerly CoPaw. A workspace also holds its agent's settings and its channels' tokens."""

import os
import re

from backup.agents.declaration import Database, FileProbe, Root, Source, Table, history, instructions, memories
from backup.sources._project_lists import objects_in

_WORKSPACE = "{workspaces/*/,}"  # Before there were several agents, the root was the only workspace.
_TURNS = Table(
    "conversation_history",
    conversation_sql="ifnull(agent_id, 'default') || ':' || session_id",
    key=("session_id", "dedup_key", "created_at"),
    reassigned=("seq",),
)


def _workspace_and_rest(file: FileProbe) -> tuple[str, str]:
    parts = file.path.split("/", 2)
    return (parts[1], parts[2]) if parts[0] == "workspaces" else ("default", file.path)


def _by_place(file: FileProbe) -> str:
    """Workspaces and channels use the same names for their files."""
    workspace, rest = _workspace_and_rest(file)
    return f"{workspace}/{rest.removeprefix('sessions/').rpartition('.')[0]}".replace("/", ":")


def _session(file: FileProbe) -> str:
    """Where there is a database, the file takes the id of its rows, which its own name only resembles."""
    workspace, _ = _workspace_and_rest(file)
    folder = os.path.join(file.root, "workspaces", workspace)
    if os.path.exists(os.path.join(folder, "history.db")):
        for chat in objects_in(os.path.join(folder, "chats.json"), "chats"):
            user, session = (re.sub(r'[\\/:*?"<>|]', "--", str(chat.get(key))) for key in ("user_id", "session_id"))
            if file.path.endswith((f"/{user}_{session}.json", f"/{session}.json")):
                return f"{workspace}:{chat['session_id']}"
    return _by_place(file)


SOURCE = Source(
    id="qwenpaw",
    name="QwenPaw",
    roots=(
        Root(
            "data",
            places=("~/.qwenpaw", "~/.copaw"),
            added_by=("$QWENPAW_WORKING_DIR", "$COPAW_WORKING_DIR"),
            credentials=("workspaces/*/agent.json", f"{_WORKSPACE}*_webhooks.json"),
            unwanted=("local_models",),
        ).containing(
            history(f"{_WORKSPACE}sessions/**/*.json", conversation=_session, rewritten=True),
            # What compactions took out of all sessions on one day. A line does not say which session it is from.
            history(f"{_WORKSPACE}dialog/*.jsonl", conversation=_by_place),
            history(f"{_WORKSPACE}chats.json", rewritten=True),
            history(f"{_WORKSPACE}{{tool_result,tool_results}}/*.txt"),
            memories(f"{_WORKSPACE}{{MEMORY.md,{{memory,digest}}/**/*.md}}"),
            instructions(f"{_WORKSPACE}{{AGENTS,SOUL,PROFILE}}.md"),
            Database(("workspaces/*/history.db",), (_TURNS,), creatable=True),
        ),
    ),
    note="Turns that a compaction moved into dialog/ are listed as one conversation for each day.",
)
