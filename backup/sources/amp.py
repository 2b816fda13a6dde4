"""Amp."""

from backup.agents.declaration import Root, Source, history, instructions
from backup.agents.extractors import FileProbe, in_file
from backup.sources._layouts import file_stem


def _project(file: FileProbe) -> str | None:
    from urllib.request import url2pathname

    uri = file.ask(in_file("{name}", "env.initial.trees.0.uri")) or ""
    return url2pathname(uri.removeprefix("file://")) if uri.startswith("file:///") else None


SOURCE = Source(
    id="amp",
    name="Amp",
    roots=(
        Root(
            "data",
            places=("DATA/amp",),
            files=(history("threads/*.json", conversation=file_stem, project=_project, rewritten=True),),
        ),
        Root("config", places=("~/.config/amp",), files=(instructions("AGENTS.md"),)),
    ),
    instructions=("**/AGENTS.md",),
    note="Builds since 2026-03-31 keep threads on Amp's server, so only older ones are on this machine.",
)
