"""JetBrains AI Assistant. Each version of each IDE has a root, full of settings that hold credentials."""

from backup.agents.declaration import Root, Source, history, in_path

SOURCE = Source(
    id="jetbrains",
    name="JetBrains AI Assistant",
    roots=(
        Root(
            "config",
            places=("APP/JetBrains/*",),
            markers=("workspace", "aia-task-history"),
            credentials=("options/security.xml",),
        ).containing(
            history("workspace/*.xml", "options/recentProjects.xml", rewritten=True),
            history("aia-task-history/*.{events,agentsession}", conversation=in_path(r"([^/]+)\.\w+$")),
        ),
    ),
    instructions=(".aiassistant/rules/**/*.md",),
    note="Chats share a file with the IDE's state for their project, such as its open files, which is stored too.",
)
