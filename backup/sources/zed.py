"""Zed's own agent."""

from backup.agents.declaration import Database, FileProbe, Root, Source, Table, history, in_lines, instructions

_THREADS = Table("threads", "id", updated="updated_at", main=True)
_TEXT_THREADS = history("conversations/*.zed.json", rewritten=True)


def _first_folder(file: FileProbe) -> str:
    return (file.ask(in_lines("folder_paths")) or "").partition("\n")[0]


SOURCE = Source(
    id="zed",
    name="Zed",
    roots=(
        Root(
            "data",
            places=("linux:DATA/zed", "linux:~/.var/app/dev.zed.Zed/data/zed", "darwin:APP/Zed", "win32:LOCAL/Zed"),
            added_by=("$FLATPAK_XDG_DATA_HOME/zed",),
            unwanted=("{db,languages,node,copilot,external_agents,debug_adapters}",),
            owner=_first_folder,
        ).containing(
            _TEXT_THREADS,
            # Zed creates the table only if it is missing, and then adds any columns that it lacks.
            Database(("threads/threads.db",), (_THREADS,), creatable=True),
        ),
        Root("config", places=("linux:CONF/zed", "darwin:~/.config/zed", "win32:APP/Zed")).containing(
            instructions("AGENTS.md"), _TEXT_THREADS
        ),
    ),
    instructions=(".rules", "**/AGENTS.md"),
    note="Text threads are stored but cannot be searched.",
)
