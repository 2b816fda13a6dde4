"""Mistral Vibe. A session was a log of messages, and is now a chain of checksummed documents under `unified/`."""

from backup.agents.declaration import Root, Source, history, in_file, instructions

_FOLDER = r"logs/session/(?:unified/)?[^/]+"
_session = in_file("meta.json", "session_id", below=_FOLDER)
_project = in_file("meta.json", "environment.working_directory", below=_FOLDER)

SOURCE = Source(
    id="mistral-vibe",
    name="Mistral Vibe",
    start_with_prompt=("vibe",),
    tried="3.0.2",
    roots=(
        Root("data", places=("~/.vibe",), moved_by=("$VIBE_HOME",), credentials=("whoami_cache.json",)).containing(
            history(
                "logs/session/{session_*,unified/*}/meta.json",
                "logs/session/unified/*/CURRENT",
                conversation=_session,
                project=_project,
                rewritten=True,
            ),
            history(
                "logs/session/session_*/{messages.jsonl,attachments/*}",
                "logs/session/unified/*/{generations/*/*.json,chunks/*.json,journal/*.jsonl}",
                "logs/session/unified/*/{attachments,tool-results}/*",
                conversation=_session,
                project=_project,
            ),
            history("vibehistory", shared=True),
            instructions("AGENTS.md", "prompts/*.md"),
        ),
    ),
    instructions=("**/AGENTS.md",),
    note="Sessions that `session_logging.save_dir` in its config.toml moves elsewhere are not found.",
)
