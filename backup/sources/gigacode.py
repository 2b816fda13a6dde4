"""GigaCode CLI, a fork of Qwen Code."""

from backup.agents.declaration import Root, Source, instructions
from backup.sources.qwen_code import PROJECT_FILES

SOURCE = Source(
    id="gigacode",
    name="GigaCode CLI",
    reads_like="qwen-code",
    restored_like="qwen-code",
    roots=(
        Root(
            "data", places=("~/.gigacode",), moved_by=("$GIGACODE_HOME",), never=("projects/*/memory/**/skills/**",)
        ).containing(*PROJECT_FILES, instructions("GIGACODE.md")),
    ),
    instructions=("**/GIGACODE.md",),
)
