"""prime-agent, built on pi. All projects' sessions share one folder."""

from backup.agents.declaration import Root, Source
from backup.sources._layouts import PI_FILES
from backup.sources.pi import sessions

SOURCE = Source(
    id="prime-agent",
    name="prime-agent",
    start_with_prompt=("prime-agent", "--"),
    reads_like="omp",
    roots=(
        Root(
            "data",
            places=("~/.prime/agent",),
            moved_by=("$PRIME_AGENT_CODING_AGENT_DIR",),
            never=("**/semantic-edges.jsonl",),  # its own event log
        ).containing(*PI_FILES, sessions("session-artifacts/**/sub-*/*.jsonl")),
        Root("sessions", moved_by=("$PRIME_AGENT_SESSION_DIR", "$PRIME_AGENT_CODING_AGENT_SESSION_DIR")).containing(
            sessions("*.jsonl")
        ),
    ),
    instructions=("**/AGENTS.md",),
)
