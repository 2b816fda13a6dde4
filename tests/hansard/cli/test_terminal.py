"""The pager and completion, through a real terminal and the shells' own protocol."""

import os
import subprocess
from contextlib import suppress

import pytest

from tests.offsite import say
from tests.support import MEMORY, install_program, path_with_programs, posix_only

LONG = "".join(f"line {number}\n" for number in range(12_000))


def on_terminal(hansard, *arguments, **variables):
    import pty

    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "LINES": "10", "COLUMNS": "120"} | variables
    command = hansard.command(*arguments)
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while piece := os.read(ours, 1 << 16):
                shown += piece
    os.close(ours)
    return process.returncode, shown.decode().replace("\r\n", "\n")


@pytest.fixture
def two_versions(home, hansard):
    for text in ("short\n", LONG):
        home.write(MEMORY, text)
        hansard("backup")
    return home.path / MEMORY


@posix_only
def test_only_long_text_on_a_terminal_is_paged(hansard, two_versions, monkeypatch):
    monkeypatch.setenv("PAGER", "sed s/^/paged:/")
    show = ("memory", "show", two_versions)
    assert on_terminal(hansard, *show) == (0, LONG.replace("line", "paged:line"))
    assert on_terminal(hansard, *show, "--version", "1") == (0, "short\n")
    assert on_terminal(hansard, *show, HANSARD_PAGER="") == (0, LONG)
    assert "paged:" not in on_terminal(hansard, "memory", "log", two_versions, "--json")[1]
    assert hansard(*show).out == LONG


@posix_only
def test_leaving_the_pager_early_is_no_failure_and_remarks_follow_it(hansard, two_versions):
    code, shown = on_terminal(hansard, "memory", "log", two_versions, "-p", PAGER="head -3")
    assert (code, shown.count("\n"), "\x1b[33mversion 2" in shown) == (0, 3, True)
    assert "\x1b" not in on_terminal(hansard, "memory", "log", two_versions, "-p", PAGER="head -3", NO_COLOR="1")[1]
    for number in range(9):
        say(hansard.home, "talk", f"prompt {number}")
    hansard("backup")
    shown = on_terminal(hansard, "show", "talk", "-n", "8", PAGER="head -3")[1]
    assert shown.splitlines()[-1] == "Showing 8 of 9 messages."


@posix_only
def test_a_missing_pager_loses_nothing(hansard, two_versions):
    code, shown = on_terminal(hansard, "memory", "show", two_versions, PAGER="no-such-pager")
    assert code == 0 and "could not run the pager" in shown and shown.endswith(LONG)


def test_the_pager_is_run_by_this_systems_shell(home, hansard, two_versions, monkeypatch):
    install_program(home, "page", "import sys; open(sys.argv[1], 'wb').write(sys.stdin.buffer.read())")
    monkeypatch.setenv("PATH", path_with_programs(home))
    monkeypatch.setenv("PAGER", f'page "{home.path / "what was paged"}"')
    monkeypatch.setattr("hansard.pager.is_terminal", lambda stream: True)
    assert hansard("memory", "show", two_versions).out == ""
    assert home.read("what was paged").decode() == LONG


def test_a_memorys_log_shows_what_each_version_changed(home, hansard):
    for text in ("one\n", "one\ntwo\n", "two\n"):
        home.write(MEMORY, text)
        hansard("backup")
    diffs = [one["diff"].splitlines()[3:] for one in hansard.json("memory", "log", MEMORY, "-p")]
    assert diffs == [["-one", " two"], [" one", "+two"], ["+one"]]
    out = hansard("memory", "log", MEMORY, "-p", "-n", "1").out
    assert "--- version 2\n+++ version 3" in out and "version 1" not in out
    assert "diff" not in hansard.json("memory", "log", MEMORY)[0]


@pytest.fixture
def complete(hansard, monkeypatch):
    def ask(line, shell="bash"):
        words = f"hansard {line}"
        with monkeypatch.context() as patch:
            patch.setenv("_HANSARD_COMPLETE", f"complete_{shell}")
            patch.setenv("COMP_WORDS", words)
            patch.setenv("COMP_CWORD", str(words.count(" ")))
            patch.setenv("_TYPER_COMPLETE_ARGS", words)
            result = hansard()
        assert not result.err
        return result.out.split() if shell == "bash" else result.out

    return ask


def test_completion_offers_sources_targets_and_memories(home, hansard, complete):
    assert complete("search --source claude-cod") == complete("config sources enable claude-cod") == ["claude-code"]
    assert complete("install cod") == complete("uninstall cod") == ["codex", "codex-auto"]
    assert "codex" in complete("resume 1234 --in ")
    for path in (".claude/CLAUDE.md", ".codex/AGENTS.md", ".pi/agent/AGENTS.md"):
        home.write(path, "Be brief.")
    hansard("backup")
    assert complete("memory log CL") == ["CLAUDE.md"]
    assert len(offered := complete("memory show ")) == 3
    assert all(hansard("memory", "show", word).out == "Be brief." for word in offered)


def test_completion_offers_ids_from_an_index_that_it_never_builds(home, hansard, complete):
    assert complete("show ") == complete("memory show ") == []
    say(home, "5194d168-0000-4000-8000-000000000000", "Fix [/b] `this` \\$(echo ran) 'now'")
    hansard("backup")
    assert complete("show ") == [] and not (hansard.context.cache_dir / "index").exists()
    hansard("replay")
    assert complete("show ") == complete("resume 51") == ["5194d168"]
    assert complete("search a --in ") == complete("restore --conversation ") == complete("export ") == ["5194d168"]
    assert complete("show 5194d168-0") == ["5194d168-0000-4000-8000-000000000000"]
    assert '(("5194d168":"Fix /b this echo ran now"))' in complete("show ", "zsh")
    hansard.configure("not toml [")
    assert complete("show ") == []
