"""TRAE's command line resumes in the folder that a rollout names, as Codex does."""

from collections.abc import Collection

from backup.context import Context
from restore.agents.codex import Codex


class Trae(Codex):
    def after_write(self, context: Context, written: Collection[str], rewritten: Collection[str]) -> None:
        """Codex's databases are not this agent's, and its own are not known."""


FIXES = Trae(sign_in="traecli login")
