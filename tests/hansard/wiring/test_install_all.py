"""Wiring every agent at once, by itself or from `setup`."""

import pytest

from hansard.cli import setup
from tests.support import TRANSCRIPT, lines


def test_all_means_the_agents_that_are_here_and_one_failure_stops_no_other(home, hansard):
    hansard("install", "--all", expect=2)
    home.write(".codex/config.toml", "# mine\n")
    home.write(".gemini/settings.json", "{broken")
    hansard("install", "--all", "--dry-run", expect=3)
    assert home.read(".codex/config.toml") == b"# mine\n"
    result = hansard.json("install", "--all", "--auto", expect=3)
    assert [[one["target"] for one in result[key]] for key in ("targets", "failed")] == [
        ["codex-auto"],
        ["gemini-cli-auto"],
    ]
    assert (home.path / ".codex/hooks.json").exists() and not (home.path / ".claude").exists()


def test_uninstalling_all_reaches_every_folder_that_was_wired(home, hansard, monkeypatch):
    for folder in (".codex", "work-codex"):
        home.write(f"{folder}/config.toml", "# mine\n")
        monkeypatch.setenv("CODEX_HOME", str(home.path / folder))
        hansard("install", "codex-auto")
    monkeypatch.delenv("CODEX_HOME")
    hansard("uninstall", "--all")
    assert home.read(".codex/config.toml") == home.read("work-codex/config.toml") == b"# mine\n"


@pytest.mark.parametrize("arguments", [("install",), ("uninstall",), ("install", "codex", "--all")], ids=" ".join)
def test_it_takes_a_target_or_all(hansard, arguments):
    assert "--all" in hansard(*arguments, expect=2).err


@pytest.mark.parametrize(
    ("options", "answers", "is_wired"),
    [(("--yes",), "", False), (("--yes", "--recall"), "", True), ((), "\n\n", False), ((), "\ny\n", True)],
    ids=["yes", "recall", "enter", "agreed"],
)
def test_setup_tells_of_the_clean_up_and_wires_only_when_told_to(
    home, hansard, monkeypatch, options, answers, is_wired
):
    monkeypatch.setattr(setup, "can_ask", lambda: True)
    home.write(TRANSCRIPT, lines(2))
    out = hansard("setup", "--no-schedule", *options, stdin=answers).out
    assert "Claude Code: It deletes conversations 30 days after" in out and "nothing to recall" not in out
    assert (home.path / ".claude/settings.json").exists() == is_wired
