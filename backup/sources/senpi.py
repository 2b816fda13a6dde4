"""Senpi, built on pi."""

from backup.agents.declaration import Root, Source
from backup.sources._layouts import PI_FILES

SOURCE = Source(
    id="senpi",
    name="Senpi",
    reads_like="omp",
    restored_like="pi",
    roots=(Root("data", places=("~/.senpi/agent",), moved_by=("$SENPI_CODING_AGENT_DIR",)).containing(*PI_FILES),),
    instructions=("**/AGENTS.md",),
    note="Its first run moves pi's folder into its own, so pi's history then shows as gone.",
)
