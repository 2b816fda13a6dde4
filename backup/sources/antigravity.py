"""Antigravity's editor and command line, whose roots are inside Gemini CLI's."""

from backup.agents.declaration import Database, Root, Source, Table, history, in_path, instructions, memories

_in_brain = in_path(r"^brain/([^/]+)/")
_in_name = in_path(r"([^/]+)\.\w+$")
_TABLES = (
    *("trajectory_meta", "trajectory_metadata_blob", "steps", "gen_metadata", "executor_metadata"),
    *("parent_references", "battle_mode_infos"),
)

SOURCE = Source(
    id="antigravity",
    name="Antigravity",
    start_with_prompt=("agy", "--prompt-interactive"),
    roots=(
        Root(
            "data",
            places=("~/.gemini/antigravity", "~/.gemini/antigravity-*"),
            markers=("brain", "conversations"),  # its browser's profile has such a name too
        ).containing(
            history("brain/*/.system_generated/logs/{*.jsonl,overview.txt}", conversation=_in_brain),
            history("brain/*/*.{md,md.metadata.json}", conversation=_in_brain, rewritten=True),
            history("conversations/*.pb", "annotations/*.pbtxt", conversation=_in_name, rewritten=True),
            history("implicit/*.pb", rewritten=True),
            history("history.jsonl", shared=True),
            instructions("global_workflows/*.md"),
            memories("knowledge/**/*.md"),
            Database(("conversations/*.db",), tuple(map(Table, _TABLES)), creatable=True, conversation=_in_name),
        ),
    ),
    instructions=(".{agents,agent}/rules/**/*.md", "**/GEMINI.md", "**/AGENTS.md"),
    note="Only conversations with a transcript under brain/ can be searched. The others are encrypted or protobuf. "
    "The editor keeps its list in protobuf too, so it may not list a restored one.",
)
