"""Amp."""

from backup.agents.declaration import FileProbe, Root, Source, history, in_file, instructions
from backup.paths import project_of_uri
from backup.sources._editors import EDITORS, in_editors
from backup.sources._layouts import file_stem


def _project(file: FileProbe) -> str | None:
    return project_of_uri(file.ask(in_file("{name}", "env.initial.trees.0.uri")) or "")


SOURCE = Source(
    id="amp",
    name="Amp",
    start_with_prompt=("amp",),
    prompt_by="stdin",
    roots=(
        Root("data", places=("DATA/amp",)).containing(
            history("threads/*.json", conversation=file_stem, project=_project, rewritten=True),
            history("history.jsonl", shared=True),
        ),
        in_editors("extension", EDITORS, "globalStorage/sourcegraph.amp").containing(
            history("threads{,3}/*.json", conversation=file_stem, project=_project, rewritten=True)
        ),
        Root("config", places=("~/.config/amp",)).containing(instructions("{AGENTS,AGENT}.md", "commands/*.md")),
    ),
    instructions=("**/{AGENTS,AGENT}.md",),
    note="Builds since 2026-03-31 keep threads on Amp's server, so only older ones are on this machine.",
)
