"""CodeBuddy Code finds a session only in the folder that is named after the one it runs in."""

from backup.sources.codebuddy import folder_name
from restore.fixes import Fields, Fixes, ProjectFolder

FIXES = Fixes(
    folder=ProjectFolder(r"^(?:projects|memories)/([^/]+)/", folder_name),
    fields=(Fields("projects/**/*.jsonl", ("cwd",), marks=(b'"cwd"',)),),
)
