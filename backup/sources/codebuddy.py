"""CodeBuddy Code. Its folders are like Claude Code's, and its records are not."""

import re

from backup.agents.declaration import Root, Source, history, instructions, memories
from backup.agents.extractors import in_lines, in_path, named_after_project


def folder_name(project: str) -> str:
    """The project's folder under `projects/`."""
    return re.sub(r"[-/\\:]+", "-", project).strip("-")


_session = in_path(r"^projects/[^/]+/([^/]+?)(?:\.jsonl$|/)")
_by_folder = named_after_project(r"^(?:projects|memories)/([^/]+)/", folder_name)
FILES = (
    memories("memories/global/**/*.md"),
    memories("{memories/*,projects/*/memory}/**/*.md", project=_by_folder),
    history("projects/*/*.jsonl", conversation=_session, project=in_lines("cwd")),
    history("projects/*/*/{subagents,tool-results}/**", conversation=_session),
    instructions("CODEBUDDY.md", "rules/**/*.md"),
)

SOURCE = Source(
    id="codebuddy",
    name="CodeBuddy Code",
    start_with_prompt=("codebuddy",),
    roots=(Root("data", places=("~/.codebuddy",), moved_by=("$CODEBUDDY_CONFIG_DIR",)).containing(*FILES),),
    instructions=("**/CODEBUDDY.md", "**/CODEBUDDY.local.md", ".codebuddy/rules/**/*.md"),
    note="The editor and the VS Code extension keep their history elsewhere, and it is not stored.",
)
