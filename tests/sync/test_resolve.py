"""Settling a conflict, on the command line and in the app, and comparing two machines."""

import html
import re
import shlex
import sys

import pytest

from hansard.cli import memory_resolve
from tests.support import as_advised
from tests.web.support import running

RULES = ".claude/CLAUDE.md"
TEXT = "# Rules\n\nUse {}.\n\nWrite tests first.\n\nKeep commits small.\n"


@pytest.fixture
def conflict(fleet, laptop, desktop):
    def step():
        laptop.write(RULES, TEXT.format("tabs"))
        laptop.sync()
        desktop.sync()
        laptop.write(RULES, TEXT.format("spaces"))
        desktop.write(RULES, TEXT.format("<b>nothing</b>"))
        laptop.sync()
        desktop.sync(expect=3)

    fleet.prepare("conflict", step)


def assert_settled(fleet, text):
    for machine in reversed(fleet.machines):
        assert machine.sync()["conflicts"] == []
        assert machine.read(RULES) == text and "resolve" not in machine("status").out


def editor(machine, change):
    """An editor that applies a Python expression to the text."""
    script = f"import re, sys, pathlib; p = pathlib.Path(sys.argv[1]); text = p.read_text(); p.write_text({change})"
    hansard = machine.use()
    machine.fleet.monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", script]))
    return hansard


def test_status_names_the_file_and_resolve_and_diff_show_both(desktop, conflict):
    status = desktop("status").out
    assert f"hansard memory resolve {as_advised(RULES)}" in status
    for shown in (
        desktop("memory", "resolve", expect=3),
        desktop("memory", "diff", "CLAUDE.md", "--against", "laptop"),
    ):
        assert "-Use <b>nothing</b>.\n+Use spaces." in shown.out
        assert "on desktop" in shown.out and "on laptop" in shown.out


@pytest.mark.parametrize(("choice", "word"), [("--mine", "<b>nothing</b>"), ("--theirs", "spaces")])
def test_a_choice_reaches_the_other_machine(fleet, desktop, conflict, choice, word):
    desktop("memory", "resolve", "CLAUDE.md", choice)
    assert "resolve" not in desktop("status").out
    assert_settled(fleet, TEXT.format(word))


def test_on_a_terminal_it_asks(fleet, desktop, conflict, monkeypatch):
    monkeypatch.setattr(memory_resolve, "can_ask", lambda: True)
    assert "has the text from laptop" in desktop("memory", "resolve", stdin="what\nt\n").out
    assert desktop.read(RULES) == TEXT.format("spaces")


@pytest.mark.skipif(sys.platform == "win32", reason="the editor's command is quoted for a POSIX shell")
def test_an_edit_is_taken_only_without_markers(fleet, desktop, conflict, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    refusal = editor(desktop, "text + 'More.'")("memory", "resolve", "--edit", expect=1).err
    assert "still has conflict markers" in refusal and desktop.read(RULES) == TEXT.format("<b>nothing</b>")
    (kept,) = tmp_path.glob("hansard-*/CLAUDE.md")
    assert str(kept) in refusal and kept.read_text().endswith("More.")
    assert "markers" in desktop("memory", "resolve", "--file", kept, expect=1).err

    editor(desktop, "re.sub(r'(?s)<{7} mine .desktop.*>{7} theirs .laptop.', 'Use both.', text)")(
        "memory", "resolve", "--edit"
    )
    assert_settled(fleet, TEXT.format("both"))


def test_two_choices_that_differ_conflict_again(laptop, desktop, conflict):
    laptop.sync(expect=3)
    for machine in (laptop, desktop):
        machine("memory", "resolve", "--mine")
    laptop.sync(expect=None)
    assert desktop.sync(expect=3)["conflicts"] and laptop.sync(expect=3)["conflicts"]
    assert laptop.read(RULES) != desktop.read(RULES)


@pytest.mark.parametrize(("choice", "text"), [("--mine", "# Rules\n"), ("--theirs", TEXT.format("tabs"))])
def test_a_stump_is_passed_on_or_replaced_as_the_user_chooses(fleet, laptop, desktop, choice, text):
    laptop.write(RULES, TEXT.format("tabs"))
    laptop.sync()
    desktop.sync()
    desktop.write(RULES, "# Rules\n")
    desktop.sync(expect=3)
    desktop("memory", "resolve", choice)
    assert_settled(fleet, text)
    assert not any("shrank" in machine("status").out for machine in fleet.machines)


def test_the_app_shows_both_and_takes_an_edit(fleet, desktop, conflict):
    with running(desktop.home) as app:
        assert 'href="/conflicts"' in app.ask("/").text
        address = re.search(r'href="(/conflicts/\w+)"', app.ask("/conflicts").text)[1]
        page = app.ask(address).text
        assert "on laptop" in page and "<b>nothing" not in page
        draft = html.unescape(re.search(r"<textarea[^>]*>\n(.*)</textarea>", page, re.S)[1])
        form = {name: re.search(f'name="{name}" value="(.*?)"', page)[1] for name in ("csrf", "seal")}

        assert "still has conflict markers" in app.ask(address, form | {"take": "edit", "text": draft}).text
        assert "has changed since" in app.ask(address, form | {"take": "theirs", "seal": "stale"}).text
        assert desktop.read(RULES) == TEXT.format("<b>nothing</b>")
        typed = TEXT.format("both").replace("\n", "\r\n")
        assert app.ask(address, form | {"take": "edit", "text": typed}).status == 303
        assert app.ask(address).status == 404
    assert_settled(fleet, TEXT.format("both"))
