"""Kimchi, built on pi."""

from backup.agents.declaration import Root, Source
from backup.sources._layouts import PI_FILES

SOURCE = Source(
    id="kimchi",
    name="Kimchi",
    reads_like="omp",
    restored_like="pi",
    roots=(
        Root("data", places=("CONF/kimchi/harness",), moved_by=("$KIMCHI_CODING_AGENT_DIR",)).containing(*PI_FILES),
    ),
    instructions=("**/AGENTS.md",),
)
