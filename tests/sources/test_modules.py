"""An agent is its declaration, and the modules that are named after it."""

import re
import subprocess
import sys

import pytest

from backup.sources import built_in_sources
from memory.readers import reader_for
from restore.fixes import NO_FIXES, fixes_for
from scripts.docs import DOCS

TOP = DOCS.parent
SOURCES = built_in_sources()


def test_a_declaration_is_named_after_its_source():
    assert [source.id for source in SOURCES.values()] == list(SOURCES)


def test_an_agent_that_is_like_another_gets_its_reader_and_fixes():
    for source in SOURCES.values():
        module = f"{source.id.replace('-', '_')}.py"
        if source.reads_like:
            assert reader_for(source.id) is reader_for(source.reads_like) is not None, source.id
        if source.restored_like:
            assert not (TOP / "restore/agents" / module).exists()
            assert fixes_for(source.id) is not NO_FIXES, source.id


@pytest.mark.parametrize("id", [id for id, source in SOURCES.items() if source.restored_like])
def test_a_fork_is_not_given_the_advice_for_its_original(id, tmp_path):
    assert (fixes_for(id).sign_in, list(fixes_for(id).retention(str(tmp_path)))) == ("", [])


def test_finding_a_reader_imports_no_other_agents_declaration():
    code = "import sys, memory.readers as r; r.reader_for('codex'); r.reader_for('gigacode'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=TOP, text=True).split()
    assert {name for name in modules if name.startswith("backup.sources.")} == {
        f"backup.sources.{name}" for name in ("gigacode", "qwen_code", "claude_code", "gemini_cli")
    }


def test_the_how_to_lists_every_folder_of_agents_modules():
    page = (DOCS / "how-to/add-an-agent.md").read_text(encoding="utf-8")
    names = {id.replace("-", "_") for id in SOURCES}
    packages = ("backup", "fixtures", "hansard", "memory", "restore", "tests")
    modules = (path for package in packages for path in (TOP / package).rglob("*.py") if path.stem in names)
    folders = {path.parent.relative_to(TOP).as_posix() for path in modules}
    assert set(re.findall(r"`([\w/]+)/my_agent\.py`", page)) == folders
    named = re.findall(r"`(\w+/[\w/]+\.\w+)`", page)
    assert [path for path in named if "my_agent" not in path and not (TOP / path).exists()] == []
