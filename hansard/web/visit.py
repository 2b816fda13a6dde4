"""One request, with what every page needs to answer it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from backup.cloud import CLOUD_NAMES
from backup.context import Context
from backup.errors import UsageError
from backup.sources import all_sources
from hansard.web.rendering import link, render
from hansard.web.state import AppState, Flash
from memory.index.conversations import facet

MAX_QUERY = 500
COLOURS = 7  # in the style sheet


def names_of(context: Context) -> dict[str, str]:
    return {id: source.name for id, source in all_sources(context).items()} | CLOUD_NAMES


def colours_of(app_state: AppState, db: sqlite3.Connection) -> dict[str, int]:
    """The most used sources have one each. The rest share 0."""
    most_used = app_state.of_index(db, "colours", None, lambda: facet(db, "source")[:COLOURS])
    return {source: number for number, (source, _) in enumerate(most_used, 1)}


class Paging(NamedTuple):
    number: int
    size: int
    total: int

    @property
    def last(self) -> int:
        return max(-(-self.total // self.size), 1)

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def end(self) -> int:
        return min(self.start + self.size, self.total)


class Visit:
    def __init__(self, request: Request, app_state: AppState) -> None:
        self.request, self.app_state, self.context = request, app_state, app_state.context()
        self.path: dict[str, str] = request.path_params
        self.names = names_of(self.context)
        self.colours: dict[str, int] = {}
        self._is_current = True

    @property
    def form(self) -> QueryParams:
        form: QueryParams = self.request.state.form
        return form

    def text(self, name: str) -> str:
        """From the form of a POST, else from the address."""
        return (self.form if self.request.method == "POST" else self.request.query_params).get(name, "")

    def number(self, name: str) -> int | None:
        if not (text := self.text(name).strip()):
            return None
        if not re.fullmatch(r"[0-9]{1,9}", text):
            raise UsageError(f"`{name}` must be a number, and is `{text[:40]}`")
        return int(text)

    def words(self) -> str:
        if len(words := self.text("q").strip()) > MAX_QUERY:
            raise UsageError(f"a search can have at most {MAX_QUERY} characters", "Keep its rarest words.")
        return words

    def paging(self, size: int, total: int, default: int = 1) -> Paging:
        first = Paging(1, size, total)
        return first._replace(number=min(self.number("page") or default, first.last))

    @contextmanager
    def index(self) -> Iterator[sqlite3.Connection]:
        with self.app_state.index(self.context) as (db, self._is_current):
            self.colours = colours_of(self.app_state, db)
            yield db

    def name_of(self, source: str) -> str:
        return self.names.get(source, source)

    def here(self, **changes: object) -> str:
        """This page's address with some parameters changed, or with None dropped."""
        return link(self.request.scope["raw_path"].decode("latin-1"), **{**self.request.query_params, **changes})

    def page(self, template: str, **values: Any) -> Response:
        flash, self.app_state.flash = self.app_state.flash, None
        shared = {"visit": self, "csrf": self.request.state.csrf, "flash": flash, "behind": not self._is_current}
        return render(template, **shared | values)

    def changed(self, address: str, flash: Flash | None = None) -> Response:
        self.app_state.flash = flash
        return RedirectResponse(address, 303)
