"""Windsurf, now also called Devin Desktop."""

from backup.agents.declaration import Root, Source, history, in_lines, in_path, instructions, memories
from backup.sources._layouts import file_stem

SOURCE = Source(
    id="windsurf",
    name="Windsurf",
    roots=(
        Root("data", places=("~/.codeium/{windsurf,windsurf-next}",)).containing(
            history("cascade/*.pb", conversation=in_path(r"([^/]+)\.pb$"), rewritten=True),
            history("{implicit,memories}/*.pb", "brain/**/*.md", rewritten=True),
            instructions("memories/global_rules.md", "global_workflows/*.md"),
            memories("memories/**/*.md"),
        ),
        Root("home", places=("~/.windsurf",)).containing(
            history("transcripts/*.jsonl", conversation=file_stem, project=in_lines("run_command.cwd")),
            history("plans/**/*.md", rewritten=True),
        ),
    ),
    instructions=("{.windsurf,.devin}/rules/**/*.md", ".windsurfrules", "**/AGENTS.md"),
    note="Its conversations are encrypted, so they are stored and restored as they are. "
    "Only its plans, and the transcripts that it writes for a `post_cascade_response_with_transcript` hook, "
    "can be searched.",
)
