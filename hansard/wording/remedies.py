"""The next step after an error, as the commands and flags that take it."""

from collections.abc import Mapping

from backup.errors import HansardError, Remedy

REMEDIES = {
    Remedy.VERIFY: "Run `hansard verify` to see what it touches.",
}


def hint_of(error: HansardError, remedies: Mapping[Remedy, str] = REMEDIES) -> str:
    """The state of things, the next step, and a line for each choice. No quoted text can begin a line of its own."""
    remedy = remedies[error.remedy].format(**error.facts) if error.remedy else ""
    lines = (f"{error.hint} {remedy}".strip(), *error.choices)
    return "\n  ".join(line.replace("\n", "\\n") for line in lines)
