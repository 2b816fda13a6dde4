"""Qwen Code."""

from backup.agents.declaration import Root, Source, history, instructions, memories
from backup.agents.extractors import first_of, in_file, in_lines, in_path, named_after_project
from backup.paths import is_windows
from backup.sources.claude_code import dashed
from backup.sources.gemini_cli import hashed


def folder_name(project: str) -> str:
    """The project's folder under `projects/`."""
    return dashed(project.lower() if is_windows(project) else project)


_by_folder = named_after_project(r"^projects/([^/]+)/", folder_name)
PROJECT_FILES = (
    history(
        "projects/*/chats/**/*.jsonl",
        conversation=in_path(r"([^/]+)\.jsonl$"),
        project=first_of(in_lines("cwd"), _by_folder),
        first_line_moves=True,
    ),
    history("projects/*/subagents/*/*.{jsonl,json}", conversation=in_path(r"/subagents/([^/]+)/")),
    history("projects/*/{meta,extract-cursor}.json", project=_by_folder, derived=True),
    memories("projects/*/memory/**/*.md", project=_by_folder),
)
_by_hash = named_after_project(r"^tmp/([0-9a-f]{64})/", hashed)
# Its first releases kept chats as Gemini CLI did.
_OLDER_FILES = (
    history("tmp/*/chats/*.json", conversation=in_file("{name}", "sessionId"), project=_by_hash, rewritten=True),
    history("tmp/*/{logs,checkpoint-*}.json", project=_by_hash, rewritten=True),
)
_CREDENTIALS = (".qwen-extension-*",)
_UNWANTED = ("usage_record.jsonl", "extension-store", ".openai-logs-*", "installation_id")

SOURCE = Source(
    id="qwen-code",
    name="Qwen Code",
    resume=("qwen", "--resume"),
    process_records="sessions/*.json",
    tried="0.24.4",
    roots=(
        Root(
            "runtime",
            places=("~/.qwen",),
            moved_by=("$QWEN_RUNTIME_DIR", "$QWEN_HOME"),
            never=("{memories,projects/*/memory}/**/skills/**",),
            credentials=_CREDENTIALS,
            unwanted=_UNWANTED,
        ).containing(*PROJECT_FILES, *_OLDER_FILES, memories("memories/**/*.md")),
        Root(
            "data", places=("~/.qwen",), moved_by=("$QWEN_HOME",), credentials=_CREDENTIALS, unwanted=_UNWANTED
        ).containing(
            instructions("QWEN.md", "output-language.md", "agents/*.md", "commands/**/*.{md,toml}"),
            memories("memory.md"),
            history("plans/*.md", conversation=in_path(r"([^/]+)\.md$"), rewritten=True),
            history("file-history/*/*", conversation=in_path(r"^file-history/([^/]+)/"), extra="file-history"),
        ),
    ),
    instructions=("**/QWEN.md", "**/AGENTS.md"),
)
