"""WorkBuddy, a desktop app that runs CodeBuddy Code in a folder of its own."""

from backup.agents.declaration import Root, Source
from backup.sources.codebuddy import FILES

SOURCE = Source(
    id="workbuddy",
    name="WorkBuddy",
    reads_like="codebuddy",
    restored_like="codebuddy",
    roots=(
        Root("data", places=("~/.workbuddy", "~/.workbuddy-ai"), moved_by=("$WORKBUDDY_CONFIG_DIR",)).containing(
            *FILES
        ),
    ),
)
