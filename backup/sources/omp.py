"""omp (Oh My Pi), built on pi."""

from backup.agents.declaration import Database, Root, Source, Table, history, memories, named_after_project
from backup.sources._layouts import PI_FILES
from backup.sources.pi import folder_name

_PROMPTS = Table("history", key=("prompt",), reassigned=("id",), updated="created_at")

SOURCE = Source(
    id="omp",
    tried="18.2.3",
    name="omp (Oh My Pi)",
    start_with_prompt=("omp",),
    roots=(
        Root(
            "data",
            places=("~/.omp/agent", "~/.omp/profiles/*/agent", "DATA/omp", "DATA/omp/profiles/*"),
            never=("memories/**/skills/**",),
            credentials=("agent.db",),
        ).containing(
            *PI_FILES,
            history("blobs/*"),  # the images of its transcripts
            memories("memories/*/**/*.md", project=named_after_project(r"^memories/([^/]+)/", folder_name)),
            Database(("history.db",), (_PROMPTS,)),
        ),
    ),
    instructions=("**/AGENTS.md", ".omp/{AGENTS,SYSTEM}.md"),
    note="Its memory databases under memories/mnemopi are not stored, as their tables are not known.",
)
