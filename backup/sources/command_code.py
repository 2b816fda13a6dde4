"""Command Code."""

from backup.agents.declaration import Root, Source, history, in_lines, instructions
from backup.sources._layouts import before_first_dot

SOURCE = Source(
    id="command-code",
    name="Command Code",
    start_with_prompt=("command-code",),
    roots=(
        Root("data", places=("~/.commandcode",)).containing(
            history("projects/*/*.{checkpoints.jsonl,prompts.jsonl,v2.bak}", conversation=before_first_dot),
            history("projects/*/*.meta.json", conversation=before_first_dot, rewritten=True),
            history(
                "projects/*/*.jsonl", conversation=before_first_dot, project=in_lines("cwd"), first_line_moves=True
            ),
            instructions("AGENTS.md", "commands/**/*.md"),
        ),
    ),
    instructions=("**/AGENTS.md",),
)
