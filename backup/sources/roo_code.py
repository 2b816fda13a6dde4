"""Roo Code, a fork of Cline's editor extension."""

from backup.agents.declaration import Root, Source, instructions
from backup.sources._cline_family import command_line_root, editor_state_root, extension_root

EXTENSION = "RooVeterinaryInc.roo-cline"

SOURCE = Source(
    id="roo-code",
    name="Roo Code",
    roots=(
        extension_root(EXTENSION.lower(), setting="roo-cline.customStoragePath"),
        editor_state_root(EXTENSION),
        command_line_root("~/.vscode-mock/global-storage"),
        Root("rules", places=("~/.roo",)).containing(instructions("{rules,rules-*,commands}/**/*.{md,txt}")),
    ),
    note="A folder that `customStoragePath` names in an editor's settings is a root too, also for Kilo Code.",
    instructions=(
        "**/{AGENTS,AGENT,AGENTS.local}.md",
        ".roo/{rules,rules-*}/**/*.{md,txt}",
        ".{roo,cline}rules{,-*}",
    ),
)
