"""Droid lists a session by its folder's name, and resumes it in the `cwd` of its first line."""

import re

from restore.fixes import Fields, Fixes, ProjectFolder


def _folder_name(project: str) -> str:
    return "-" + re.sub(r"[/\\]+", "-", project.replace(":", "", project[1:2] == ":").strip("/\\"))


FIXES = Fixes(
    folder=ProjectFolder(r"^sessions/([^/]+)/", _folder_name), fields=(Fields("sessions/**/*.jsonl", ("cwd",)),)
)
