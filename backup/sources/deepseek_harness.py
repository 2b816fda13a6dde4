"""DeepSeek Harness. A transcript is a row of zstd frames, and each new format gets a file beside the old one."""

from backup.agents.declaration import Root, Source, first_of, history, in_lines, instructions
from backup.sources._layouts import in_compressed_header, own_folder

SOURCE = Source(
    id="deepseek-harness",
    name="DeepSeek Harness",
    roots=(
        Root("data", places=("~/.dsh",), moved_by=("$DSH_HOME",), credentials=("cordis.patch.yml",)).containing(
            history(
                "sessions/*/*/session*.jsonl{,.zstd}",
                conversation=own_folder,
                project=first_of(in_compressed_header("cwd"), in_lines("cwd")),
            ),
            instructions("AGENTS.md"),
        ),
    ),
    instructions=("**/AGENTS.md",),
)
