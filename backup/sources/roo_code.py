"""Roo Code, a fork of Cline's editor extension."""

from backup.agents.declaration import Root, Source, instructions
from backup.sources._cline_family import extension_root

SOURCE = Source(
    id="roo-code",
    name="Roo Code",
    roots=(
        extension_root("rooveterinaryinc.roo-cline"),
        Root("rules", places=("~/.roo",)).containing(instructions("{rules,rules-*,commands}/**/*.md")),
    ),
    instructions=("**/AGENTS.md", ".roo/{rules,rules-*}/**/*.md", ".roorules"),
)
