"""gptme lists every conversation, and resumes one that has no settings of its own in the current folder."""

from restore.fixes import Fixes

FIXES = Fixes()
