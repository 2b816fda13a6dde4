"""QwenPaw, formerly CoPaw. A workspace also holds its agent's settings and its channels' tokens."""

from backup.agents.declaration import FileProbe, Root, Source, history, instructions, memories


def _session(file: FileProbe) -> str:
    """Workspaces and channels use the same names for their files."""
    return file.path.removeprefix("workspaces/").removesuffix(".json").replace("/sessions/", "/").replace("/", ":")


SOURCE = Source(
    id="qwenpaw",
    name="QwenPaw",
    roots=(
        Root("data", places=("~/.qwenpaw", "~/.copaw"), credentials=("workspaces/*/agent.json",)).containing(
            history("workspaces/*/sessions/**/*.json", conversation=_session, rewritten=True),
            memories("workspaces/*/{MEMORY.md,memory/**/*.md}"),
            instructions("workspaces/*/{AGENTS,SOUL,PROFILE}.md"),
        ),
    ),
)
