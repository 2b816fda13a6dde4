"""Windsurf, now also called Devin Desktop."""

from backup.agents.declaration import Root, Source, history, in_path, instructions, memories

SOURCE = Source(
    id="windsurf",
    name="Windsurf",
    roots=(
        Root("data", places=("~/.codeium/{windsurf,windsurf-next}",)).containing(
            history("cascade/*.pb", conversation=in_path(r"([^/]+)\.pb$"), rewritten=True),
            history("{implicit,memories}/*.pb", "brain/**/*.md", rewritten=True),
            instructions("memories/global_rules.md"),
            memories("memories/**/*.md"),
        ),
    ),
    instructions=("{.windsurf,.devin}/rules/**/*.md", ".windsurfrules", "**/AGENTS.md"),
    note="Its conversations are encrypted, so they are stored and restored as they are, and cannot be searched.",
)
