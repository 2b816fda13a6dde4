"""Cursor's command line: a transcript and a database for each chat."""

from backup.agents.declaration import Database, Root, Source, Table, history, in_file, in_path

_chat = in_path(r"^chats/[^/]+/([^/]+)/")
_project = in_file("meta.json", "cwd")

SOURCE = Source(
    id="cursor-cli",
    name="Cursor CLI",
    start_with_prompt=("cursor-agent",),
    roots=(
        Root(
            "data",
            places=("~/.cursor", "CONF/cursor"),
            added_by=("$CURSOR_CONFIG_DIR",),
            unwanted=("projects/*/{terminals,mcps}", "ai-tracking"),
        ).containing(
            history("projects/*/agent-transcripts/**/*.{jsonl,txt}", conversation=in_path(r"([^/]+)\.\w+$")),
            history("chats/*/*/meta.json", conversation=_chat, project=_project, rewritten=True),
            Database(
                ("chats/*/*/store.db",),
                (Table("blobs", key=("id",)), Table("meta", key=("key",))),
                creatable=True,
                conversation=_chat,
                project=_project,
            ),
        ),
    ),
    instructions=(".cursor/rules/**/*.{md,mdc}", "**/AGENTS.md"),
    note="Transcripts in plain text are stored but cannot be searched.",
)
