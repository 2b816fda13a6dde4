"""Cowork in Claude's desktop app, which gives each session a Claude Code folder of its own."""

from backup.agents.declaration import Root, Source, history, in_lines, in_path

_FOLDER = "Claude/local-agent-mode-sessions"

SOURCE = Source(
    id="claude-cowork",
    name="Claude Cowork",
    reads_like="claude-code",
    roots=(
        Root(
            "data",
            places=(f"APP/{_FOLDER}", f"win32:LOCAL/Packages/Claude_*/LocalCache/Roaming/{_FOLDER}"),
            credentials=("*/*/local_*.json", "*/*/local_*/.claude/.claude.json*"),
            unwanted=("*/*/local_*/{audit.jsonl,outputs,uploads}",),
            owner=in_lines("cwd"),
        ).containing(
            history(
                "*/*/local_*/.claude/projects/*/{*.jsonl,*/subagents/**,*/tool-results/*}",
                conversation=in_path(r"/\.claude/projects/[^/]+/([^/]+?)(?:\.jsonl$|/)"),
            )
        ),
    ),
    note="Each session's settings may hold credentials and are left out, so the app does not list a restored one.",
)
