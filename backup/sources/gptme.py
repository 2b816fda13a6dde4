"""gptme. Each conversation's config.toml can set environment variables, so it stays behind."""

import os

from backup.agents.declaration import FileProbe, Files, Root, Source, history, in_path, memories


def _conversations(logs: str) -> Files:
    name = in_path(rf"^{logs}([^/]+)/")

    def workspace(file: FileProbe) -> str | None:
        target = os.readlink(os.path.join(file.root, f"{logs}{name(file)}", "workspace"))
        return target.removeprefix("\\\\?\\") if os.path.isabs(target) else None

    return history(
        f"{logs}*/{{conversation,lossless,branches/*,views/*}}.jsonl",
        f"{logs}*/{{attachments,tool-outputs}}/**",
        conversation=name,
        project=workspace,
    )


_COPIES = "*/{workspace,events.jsonl,model_selection_trace.json}"

SOURCE = Source(
    id="gptme",
    name="gptme",
    start_with_prompt=("gptme",),
    tried="0.35.1",
    note="A restored conversation resumes in the current folder, though its first system prompt names the old one. "
    "Where its config.toml is still there, change `workspace` in it after a move.",
    roots=(
        Root(
            "data", places=("DATA/gptme", "darwin:APP/gptme", "LOCAL/gptme/gptme"), unwanted=(f"logs/{_COPIES}",)
        ).containing(_conversations("logs/"), memories("memories/**/*.md")),
        Root("logs", moved_by=("$GPTME_LOGS_HOME",), unwanted=(_COPIES,)).containing(_conversations("")),
    ),
    instructions=("**/AGENTS.md",),
)
