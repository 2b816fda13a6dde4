"""TRAE: a command line that is a fork of Codex, its unrelated first version, and the editor."""

from backup.agents.declaration import Root, Source, history, instructions
from backup.sources import codex
from backup.sources._layouts import EDITORS_OWN, editor_keys, own_folder

_ROLLOUTS = next(rule for root in codex.SOURCE.roots for rule in root.files if "rollout-" in rule.patterns[0])

SOURCE = Source(
    id="trae",
    name="TRAE",
    start_with_prompt=("traecli", "--"),
    roots=(
        Root("data", places=("~/.trae/cli",), moved_by=("$TRAECLI_HOME", "$TRAE_HOME/cli")).containing(
            _ROLLOUTS, history("history.jsonl", shared=True)
        ),
        Root(
            "home", places=("~/.trae",), moved_by=("$TRAE_HOME",), unwanted=("cli",), credentials=("traecli.toml",)
        ).containing(instructions("AGENTS.md")),
        Root("coco", places=("linux:~/.cache/coco", "darwin:~/Library/Caches/coco")).containing(
            history("sessions/*/events.jsonl", conversation=own_folder)
        ),
        Root("editor", places=("APP/{Trae,Trae CN}/User",), unwanted=EDITORS_OWN).containing(
            editor_keys("memento/icube-ai-agent-storage")
        ),
    ),
    instructions=("**/AGENTS.md", ".trae/rules/**/*.md"),
    note="Only the command line's version 2 can be searched. "
    "The editor's newer chats are in an encrypted database, which is not stored.",
)
