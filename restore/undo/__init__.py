"""A restore writes each change to the `journal` before making it, rows as `row_changes`. `run` reads the last journal
and reverts whatever has not changed again since."""
