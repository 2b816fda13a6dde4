"""Copilot Chat in VS Code and its builds."""

from msgspec.structs import replace

from backup.agents.declaration import Database, JsonList, Source, Table, history, in_path, instructions, memories
from backup.sources._editors import VS_CODE, in_editors
from backup.sources._layouts import EDITORS_OWN, workspace_folder

_SESSIONS = "{workspaceStorage/*/chatSessions,globalStorage/emptyWindowChatSessions}"
_TRANSCRIPTS = "workspaceStorage/*/GitHub.copilot-chat/transcripts/*.jsonl"
_MEMORIES = "GitHub.copilot-chat/memory-tool/memories/**/*.md"
_session = in_path(r"([^/]+)\.jsonl?$")
_INDEX = JsonList(key="chat.ChatSessionStore.index", field="entries", updated="lastMessageDate")

SOURCE = Source(
    id="copilot-chat",
    name="Copilot Chat (VS Code)",
    roots=(
        replace(
            in_editors("user", VS_CODE),
            unwanted=(*EDITORS_OWN, "state"),  # code-server keeps a browser's state there
            credentials=("{,profiles/*/}chatLanguageModels.json",),
        ).containing(
            history(f"{_SESSIONS}/*.jsonl", conversation=_session, project=workspace_folder),
            history(f"{_SESSIONS}/*.json", conversation=_session, project=workspace_folder, rewritten=True),
            history(_TRANSCRIPTS, conversation=_session, project=workspace_folder),
            history("workspaceStorage/*/workspace.json", project=workspace_folder, rewritten=True, companion=True),
            memories(f"globalStorage/{_MEMORIES}", "globalStorage/GitHub.copilot-chat/copilotUserPreferences.md"),
            memories(f"workspaceStorage/*/{_MEMORIES}", project=workspace_folder),
            instructions("{,profiles/*/}prompts/**/*.{instructions,prompt,agent,chatmode}.md"),
            # The list from which VS Code shows chats. Other keys hold every extension's logins.
            Database(
                ("{globalStorage,workspaceStorage/*}/state.vscdb",),
                (Table("ItemTable", key=("key",), only=(_INDEX.key,), lists=(_INDEX,)),),
                creatable=True,
                project=workspace_folder,
            ),
        ),
    ),
    instructions=(
        ".github/copilot-instructions.md",
        ".github/{instructions,prompts,agents,chatmodes}/**/*.md",
        "**/AGENTS.md",
    ),
    note="VS Code deletes the folder of a profile that it does not know, so bring profiles over before a restore. "
    "Chats that an old VS Code kept in its state are stored once a newer one has opened their folder. "
    "Most releases record only the input tokens of a request's last round.",
)
