"""Roo Code, a fork of Cline's editor extension."""

from backup.agents.declaration import Root, Source, instructions
from backup.sources._cline_family import editor_state_root, extension_root

EXTENSION = "RooVeterinaryInc.roo-cline"

SOURCE = Source(
    id="roo-code",
    name="Roo Code",
    roots=(
        extension_root(EXTENSION.lower()),
        editor_state_root(EXTENSION),
        Root("rules", places=("~/.roo",)).containing(instructions("{rules,rules-*,commands}/**/*.md")),
    ),
    instructions=("**/AGENTS.md", ".roo/{rules,rules-*}/**/*.md", ".roorules"),
)
