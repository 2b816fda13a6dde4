"""Old conversations, and the command that takes them."""

import importlib
from datetime import UTC, datetime, timedelta

from fixtures.agents import claude_code
from fixtures.script import Delegate, Shell, Turn

OLD = datetime.now(UTC) - timedelta(days=200)
OFFLOAD = ("offload", "--older-than", "90d", "--yes")
LOCALLY = (*OFFLOAD, "--local-only")
WITH_SIDE_FILES = (Delegate(Turn("look around")), Shell("cat build.log", "a long line of output\n" * 3000))


def talk(home, prompt="marmalade", *, agent=claude_code, project="app", at=OLD, calls=(), **options):
    (folder := home.path / project).mkdir(parents=True, exist_ok=True)
    return agent.add_conversation(home, folder, [Turn(prompt, calls=calls)], at=at, **options)


def files_of(home, conversation):
    """Those that are there, its subagents' included."""
    paths = (path for one in conversation.family() for path in one.files)
    return {path: home.read(path) for path in paths if (home.path / path).exists()}


def offloaded(report):
    return {one["id"] for one in report["offloaded"]}


def left(report):
    return {one["id"]: one["reason"] for one in report["left"]}


def before(monkeypatch, name, action):
    """Do something when the command is about to call one of its steps, such as `hansard.offloading.read_back`."""
    module, _, step = name.rpartition(".")
    real = getattr(importlib.import_module(module), step)

    def delayed(*arguments, **options):
        action()
        return real(*arguments, **options)

    monkeypatch.setattr(name, delayed)
