"""Copilot Chat in VS Code and its builds."""

from backup.agents.declaration import Database, JsonList, Root, Source, Table, history, in_path, instructions, memories
from backup.sources._layouts import EDITORS_OWN, workspace_folder

_SESSIONS = "{workspaceStorage/*/chatSessions,globalStorage/emptyWindowChatSessions}"
_MEMORIES = "GitHub.copilot-chat/memory-tool/memories/**/*.md"
_session = in_path(r"([^/]+)\.jsonl?$")
_INDEX = JsonList(key="chat.ChatSessionStore.index", field="entries", updated="lastMessageDate")

SOURCE = Source(
    id="copilot-chat",
    name="Copilot Chat (VS Code)",
    roots=(
        Root(
            "user",
            places=("APP/{Code,Code - Insiders,VSCodium}/User", "~/.vscode-server/data/User"),
            unwanted=EDITORS_OWN,
            credentials=("chatLanguageModels.json",),
        ).containing(
            history(f"{_SESSIONS}/*.jsonl", conversation=_session, project=workspace_folder),
            history(f"{_SESSIONS}/*.json", conversation=_session, project=workspace_folder, rewritten=True),
            history("workspaceStorage/*/GitHub.copilot-chat/transcripts/*.jsonl", conversation=_session),
            history("workspaceStorage/*/workspace.json", project=workspace_folder, rewritten=True, companion=True),
            memories(f"globalStorage/{_MEMORIES}"),
            memories(f"workspaceStorage/*/{_MEMORIES}", project=workspace_folder),
            instructions("prompts/*.instructions.md"),
            # The list from which VS Code shows chats. Other keys hold every extension's logins.
            Database(
                ("{globalStorage,workspaceStorage/*}/state.vscdb",),
                (Table("ItemTable", key=("key",), only=(_INDEX.key,), lists=(_INDEX,)),),
                creatable=True,
                project=workspace_folder,
            ),
        ),
    ),
    instructions=(".github/copilot-instructions.md", ".github/instructions/**/*.md", "**/AGENTS.md"),
)
