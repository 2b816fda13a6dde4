"""Engines return values, and only `hansard` words them."""

import ast
import re
from pathlib import Path

import pytest

from backup.capture.report import SkipReason
from backup.errors import Remedy
from backup.forget.plan import RemnantReason
from backup.schedule.job import Caveat
from backup.status.findings import FindingKind
from hansard.cli.forget import REMNANT_REASONS
from hansard.cli.schedule import CAVEATS
from hansard.wording.backup import SKIP_REASONS
from hansard.wording.findings import WORDINGS
from hansard.wording.offload import WHY_LEFT
from hansard.wording.remedies import REMEDIES
from restore.offload.records import WhyLeft

TOP = Path(__file__).parents[1]
REFERENCE = (TOP / "docs/commands.md").read_text(encoding="utf-8")
FLAGS = set(re.findall(r"--[a-z][a-z-]+", REFERENCE))
COMMANDS = set(re.findall(r"^#+ `?hansard ([a-z]+)", REFERENCE, re.M))
# Recovery instructions, unit files and the manual are read where Hansard is not running. One pattern matches commands.
EXEMPT = {
    "backup/store/layout.py": "README",
    "backup/remotes/layout.py": "README",
    "backup/remotes/keys.py": "recovery_sheet",
    "backup/schedule/systemd.py": "_SERVICE _TIMER",
    "backup/sources/piebald.py": "SOURCE",
    "memory/replay/cleaning.py": "_OWN_COMMAND",
}


def mentions(source, exempt=()):
    """The strings that name a command, or a flag among other words.

    A flag alone is another program's argument, and `--format=%` is git's.
    """
    for statement in ast.parse(source).body:
        name = (
            ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else getattr(statement, "name", "")
        )
        for node in () if name in exempt else ast.walk(statement):
            if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                flags = re.findall(r"--(?!format=%)[a-z][a-z-]+", text) if " " in text else []
                if FLAGS.intersection(flags) or COMMANDS.intersection(re.findall(r"\bhansard ([a-z]+)", text)):
                    yield f"{node.lineno}: {text}"


@pytest.mark.parametrize("source", ['hint = "Run `hansard verify`."', 'fail(f"Add --source {id}")'])
def test_a_mention_is_noticed(source):
    assert list(mentions(source))


@pytest.mark.parametrize("package", ["backup", "restore", "memory"])
def test_no_engine_names_a_command_or_a_flag(package):
    found = []
    for path in sorted((TOP / package).rglob("*.py")):
        name = path.relative_to(TOP).as_posix()
        exempt = EXEMPT.get(name, "").split()
        found += [f"{name}:{mention}" for mention in mentions(path.read_text(encoding="utf-8"), exempt)]
    assert found == []


@pytest.mark.parametrize(
    ("values", "wording"),
    [
        (Remedy, REMEDIES),
        (SkipReason, SKIP_REASONS),
        (RemnantReason, REMNANT_REASONS),
        (Caveat, CAVEATS),
        (FindingKind, WORDINGS),
        (WhyLeft, WHY_LEFT),
    ],
)
def test_every_value_has_its_wording(values, wording):
    assert set(wording) == set(values)
