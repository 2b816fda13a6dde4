"""Hermes finds a session by its id, and goes back to its recorded folder."""

import re

from restore.entry import Entry
from restore.fixes import Fixes, Values

# A resumed session sends its recorded system prompt, which tells the model where it is.
_PLACE = re.compile(r"^((?:Current working|User home) directory: )(.+)$", re.MULTILINE)


class Hermes(Fixes):
    def row(self, entry: Entry, table: str, values: Values) -> Values:
        values = super().row(entry, table, values)
        if entry.map and table == "sessions" and isinstance(prompt := values.get("system_prompt"), str):
            return {**values, "system_prompt": _PLACE.sub(lambda line: line[1] + entry.map(line[2]), prompt)}
        return values


FIXES = Hermes(columns={"sessions": ("cwd", "git_repo_root")}, parents={"sessions": "parent_session_id"})
