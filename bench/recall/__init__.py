"""The labelled set for prompt recall: a history, written as the seven agents would have, and prompts about it."""

import re
import tomllib
from collections.abc import Iterator
from datetime import timedelta
from importlib import import_module
from itertools import cycle
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from fixtures.agents import CORE
from fixtures.home import Home
from fixtures.script import START, Edit, Shell, Turn
from memory.index.database import open_index
from memory.recall.prompt import recall_for
from memory.recall.scope import RecallScope

_HERE = Path(__file__).parent
# Each history, in the order of writing, with the parts that are scored once it is there. "Elsewhere" means that a
# prompt is asked in another project than the one with its answer.
PARTS = {"history": ("tuning", "tuning-elsewhere", "reworded"), "held-out": ("held-out", "held-out-elsewhere")}


class Prompt(NamedTuple):
    text: str
    project: str
    answer: str | None  # the start of the reply that settled it


class Score(NamedTuple):
    answerable: int
    unanswerable: int
    missed: tuple[Prompt, ...]
    noisy: tuple[Prompt, ...]


def write_history(home: Home, name: str = "history") -> None:
    """The name "held-out" writes the further projects that the held-out prompts ask about."""
    agents = cycle(import_module(f"fixtures.agents.{name.replace('-', '_')}") for name in CORE)
    for folder, exchanges in _history(name).items():
        project = home.project(f"work/{folder}")
        conversations: list[list[Turn]] = []
        for one in exchanges:
            calls = [*map(Shell, one.get("runs", ())), *(Edit(path, "old", "new") for path in one.get("edits", ()))]
            conversations += [] if one.get("then") else [[]]
            conversations[-1].append(Turn(one["prompt"], one["answer"], calls))
        for age, turns in enumerate(reversed(conversations)):
            next(agents).add_conversation(home, project, turns, at=START - timedelta(days=age))


def index_of(home: Home) -> Connection:
    (folder,) = home.path.glob("**/hansard/**/index")
    db = open_index(folder)
    assert db
    return db


def prompts(part: str) -> Iterator[Prompt]:
    history = _history("history") | _history("held-out")
    answers = {(name, one.get("settles")): one["answer"][:40] for name in history for one in history[name]}
    labelled = (_HERE / f"{part}.txt").read_text(encoding="utf-8")
    for project, exchange, lines in re.findall(r"(?m)^\[(\S+) (\S+)\]\n((?:[+-].*\n)+)", labelled):
        for sign, elsewhere, text in re.findall(r"(?m)^([+-]) (?:@(\S+) )?(.*)", lines):
            answer = answers[project, exchange] if sign == "+" else None
            yield Prompt(text.replace("\\n", "\n"), elsewhere or project, answer)


def scope_of(db: Connection, home: Home, prompt: Prompt) -> RecallScope:
    return RecallScope(db, str(home.path / "work" / prompt.project), "new")


def score(db: Connection, home: Home, part: str) -> Score:
    """An answer is found if the reply that gave it is quoted. Anything at all for another prompt is noise."""
    asked = list(prompts(part))
    missed, noisy = [], []
    for prompt in asked:
        found = recall_for(scope_of(db, home, prompt), prompt.text)
        # A quotation has a space wherever the reply had line breaks.
        if prompt.answer and not (found and " ".join(prompt.answer.split()) in "\n".join(found.lines)):
            missed.append(prompt)
        elif found and not prompt.answer:
            noisy.append(prompt)
    answerable = sum(bool(prompt.answer) for prompt in asked)
    return Score(answerable, len(asked) - answerable, tuple(missed), tuple(noisy))


def _history(name: str) -> dict[str, list[dict]]:
    return tomllib.loads((_HERE / f"{name}.toml").read_text(encoding="utf-8"))
