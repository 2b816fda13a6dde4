"""Reasonix: JSON Lines, and in version 1 a folder of compressed frames for each session."""

from backup.agents.declaration import Root, Source, first_of, history, in_file, in_path, instructions
from backup.sources._layouts import in_dashed_folder, own_folder

_LINES = "{,projects/*/}sessions"
_FRAMES = "{sessions-v4,projects/*/sessions-v4,desktop-sessions-v5/by-id}"
_SIDE_LOGS = "events|guardian|conflicts|adjudication|execution|turns"
_session = in_path(rf"([^/]+?)(?:\.(?:{_SIDE_LOGS}))?\.(?:jsonl|jsonl\.meta|meta\.json)$")
_project = first_of(in_file("{name}.meta", "workspace_root"), in_file("header.json", "cwd"))

SOURCE = Source(
    id="reasonix",
    name="Reasonix",
    roots=(
        Root(
            "data",
            places=("{linux,darwin}:~/.reasonix", "APP/reasonix", "win32:~/.reasonix"),
            owner=in_dashed_folder,
            moved_by=("$REASONIX_STATE_HOME", "$REASONIX_HOME"),
            never=(f"{_LINES}/*.wire.jsonl",),  # a trace of its traffic
        ).containing(
            history(f"{_LINES}/*.jsonl", conversation=_session, project=_project),
            history(f"{_LINES}/*.{{jsonl.meta,meta.json}}", conversation=_session, rewritten=True),
            history(f"{_FRAMES}/*/events.frames", conversation=own_folder, project=_project),
            history(f"{_FRAMES}/*/{{manifest,header,storage.identity}}.json", conversation=own_folder, rewritten=True),
            history(f"{_FRAMES}/{{,*/}}.content-v1/objects/*/*/*"),  # the payloads over 64 KiB
            history("desktop/workspace-state-v1.json", rewritten=True),
            instructions("REASONIX.md"),
        ),
    ),
    instructions=("**/REASONIX.md", "**/AGENTS.md"),
    note="If `[storage] state` in its config.toml moves its history, name that folder in HANSARD_REASONIX_ROOTS.",
)
