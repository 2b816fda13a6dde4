"""The Cursor editor. Its chats share their databases with its logins, so rows are taken by key."""

from backup.agents.declaration import Database, JsonList, Root, Source, Table, history
from backup.sources._layouts import EDITORS_OWN, workspace_folder

# These keys are `<kind>:<chat>` or `<kind>:<chat>:<part>`.
_OF_A_CHAT: tuple[str, ...] = ("composerData", "bubbleId", "checkpointId", "messageRequestContext", "codeBlockDiff")
_OF_A_CHAT += ("agentKv:checkpoint", "agentKv:bubbleCheckpoint")  # which of the blobs are a chat's


def _chat_after(kind: str) -> str:
    rest = f"substr(key, {len(kind) + 2})"
    return f"WHEN substr(key, 1, {len(kind) + 1}) = '{kind}:' THEN substr({rest}, 1, instr({rest} || ':', ':') - 1)"


_CHAT = f"CASE {' '.join(map(_chat_after, _OF_A_CHAT))} END"
_LISTS = Table(
    "ItemTable",
    key=("key",),
    only=(
        "composer.composerHeaders",
        "composer.composerData",
        "workbench.panel.composerChatViewPane.*",
        "workbench.panel.aichat.view.aichat.chatdata",
    ),
    lists=tuple(
        JsonList(key=key, field="allComposers", id="composerId", updated="lastUpdatedAt")
        for key in ("composer.composerHeaders", "composer.composerData")
    ),
)
_CHATS = Table(
    "cursorDiskKV",
    conversation_sql=_CHAT,
    key=("key",),
    # A chat cannot be continued without the blobs, which are named by their content.
    only=(*(f"{kind}:*" for kind in _OF_A_CHAT), "agentKv:blob:*", "composer.content.*"),
)
_HEADERS = Table(
    "composerHeaders",
    "composerId",
    key=("composerId",),
    updated="lastUpdatedAt",
    project=("value.workspaceIdentifier.uri.fsPath",),
)

SOURCE = Source(
    id="cursor",
    name="Cursor",
    roots=(
        Root("user", places=("APP/Cursor/User",), unwanted=EDITORS_OWN).containing(
            history("workspaceStorage/*/workspace.json", project=workspace_folder, rewritten=True, companion=True),
            # As in VS Code, a key that is missing from one of these just has its default.
            Database(("globalStorage/state.vscdb",), (_HEADERS, _CHATS, _LISTS), creatable=True),
            Database(("workspaceStorage/*/state.vscdb",), (_CHATS, _LISTS), creatable=True, project=workspace_folder),
        ),
    ),
    instructions=(".cursor/rules/**/*.{md,mdc}", ".cursorrules", "**/AGENTS.md"),
    note="Chats from before Composer are stored but cannot be searched. Quit Cursor before a restore.",
)
