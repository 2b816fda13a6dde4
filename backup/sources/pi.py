"""pi."""

import re

from backup.agents.declaration import Files, Root, Source, first_of, history, in_lines, in_path, instructions


def folder_name(project: str) -> str:
    """The project's folder under `sessions/`."""
    return "--" + re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", project)) + "--"


def sessions(*patterns: str) -> Files:
    return history(
        *patterns,
        conversation=first_of(in_path(r"Z_([^/]+)\.jsonl$"), in_lines("id")),
        project=in_lines("cwd"),
        first_line_moves=True,
    )


SOURCE = Source(
    id="pi",
    name="pi",
    resume=("pi", "--session"),
    tried="0.73.1",
    roots=(
        Root(
            "data",
            places=("~/.pi/agent",),
            moved_by=("$PI_CODING_AGENT_DIR",),
            unwanted=("{tools,git,npm}", "keybindings.json"),
        ).containing(
            sessions("sessions/**/*.jsonl"), instructions("{AGENTS,CLAUDE,SYSTEM,APPEND_SYSTEM}.md", "prompts/*.md")
        ),
        Root("sessions", moved_by=("$PI_CODING_AGENT_SESSION_DIR",)).containing(sessions("*.jsonl")),
    ),
    instructions=("**/AGENTS.md", "**/CLAUDE.md", ".pi/{SYSTEM,APPEND_SYSTEM}.md", ".pi/prompts/*.md"),
    prefers_instructions=("AGENTS.md", "CLAUDE.md"),
)
