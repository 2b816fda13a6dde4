"""Grok Build lists the sessions in the folder whose name is the project's path, encoded as in a URL."""

from functools import partial
from urllib.parse import quote

from restore.fixes import Fields, Fixes, ProjectFolder

# A longer path gets a hashed name, which `.cwd` explains. Such a folder is left as it is.
FIXES = Fixes(
    folder=ProjectFolder(r"^sessions/([^/]*%[^/]+)/", partial(quote, safe="")),
    fields=(Fields("sessions/*/*/summary.json", ("info.cwd",), document=True),),
    columns={"sessions": ("cwd_at_start", "cwd_last"), "workspaces": ("canonical_path", "git_root")},
    own_tables=("workspaces",),
)
