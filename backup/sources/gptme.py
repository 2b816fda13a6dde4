"""gptme. Each conversation's config.toml can set environment variables, so it stays behind."""

from backup.agents.declaration import Root, Source, history, in_path

SOURCE = Source(
    id="gptme",
    name="gptme",
    start_with_prompt=("gptme",),
    roots=(
        Root("data", places=("DATA/gptme", "darwin:APP/gptme")).containing(
            history("logs/*/{conversation,branches/*}.jsonl", conversation=in_path(r"^logs/([^/]+)/"))
        ),
    ),
    instructions=("**/AGENTS.md",),
)
