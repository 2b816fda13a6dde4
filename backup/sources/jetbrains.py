"""JetBrains AI Assistant. Each version of each IDE has a root, full of settings that hold credentials."""

import re
from contextlib import suppress

from backup.agents.declaration import FileProbe, Root, Source, history, in_path

_HOME = r"(.+)[/\\](?:\.config|Library|AppData)[/\\]"
_RECENT = r'<entry key="([^"]*)"(?:(?!<entry ).)*?projectWorkspaceId="([\w-]+)"'


def _recent_project(file: FileProbe) -> str | None:
    """A project's state is named after an id, which the list of recent projects ties to a folder.

    That state in turn names the project's chats.
    """
    from html import unescape

    folder, _, name = file.path.rpartition(".")[0].partition("/")
    home = re.match(_HOME, file.root)
    for project, id in re.findall(_RECENT, file.text("options/recentProjects.xml"), re.DOTALL):
        with suppress(OSError):
            if id == name or (folder == "aia-task-history" and name in file.text(f"workspace/{id}.xml")):
                return unescape(project).replace("$USER_HOME$", home[1] if home else "~")
    return None


SOURCE = Source(
    id="jetbrains",
    name="JetBrains AI Assistant",
    roots=(
        Root(
            "config",
            places=("APP/JetBrains/*",),
            markers=("workspace", "aia-task-history"),
            credentials=("options/security.xml",),
            owner=_recent_project,
        ).containing(
            history("workspace/*.xml", "options/recentProjects.xml", rewritten=True),
            history("aia-task-history/*.{events,agentsession}", conversation=in_path(r"([^/]+)\.\w+$")),
        ),
    ),
    instructions=(".aiassistant/rules/**/*.md",),
    note="Chats share a file with the IDE's state for their project, such as its open files, which is stored too.",
)
