"""gajae-code, built on pi."""

from backup.agents.declaration import Root, Source
from backup.sources._layouts import PI_FILES

SOURCE = Source(
    id="gajae-code",
    name="gajae-code",
    reads_like="omp",
    roots=(
        Root(
            "data", places=("~/.gjc/agent",), moved_by=("$GJC_CODING_AGENT_DIR",), credentials=("agent.db",)
        ).containing(*PI_FILES),
    ),
    instructions=("**/AGENTS.md",),
)
