"""The app's addresses, and the one place where an error becomes a page."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from backup.errors import HansardError, UsageError
from backup.status.findings import FindingKind
from backup.status.health import glance
from backup.store import Store
from hansard.web.pages import (
    blame,
    conflicts,
    conversation,
    conversations,
    export,
    imports,
    memories,
    memory,
    overview,
    put_back,
)
from hansard.web.rendering import TEMPLATES, Refusal, refusal_page, render, told
from hansard.web.state import AppState
from hansard.web.visit import Visit
from memory.archive import IndexNotReady

Page = Callable[[Visit], Response]

_PAGES: tuple[tuple[str, str, Page], ...] = (
    ("GET", "/", overview.show),
    ("POST", "/backup", overview.back_up_now),
    ("POST", "/pull", overview.pull_now),
    ("POST", "/dismiss", overview.dismiss),
    ("GET", "/conversations", conversations.show),
    ("GET", "/conversations/{source}/{id:path}", conversation.show),
    ("GET", "/blame", blame.show),
    ("GET", "/export/{source}/{id:path}", export.download),
    ("GET", "/memories", memories.show),
    ("GET", "/memories/{machine}/{key}", memory.show),
    ("GET", "/memories/{machine}/{key}/put-back", put_back.show),
    ("POST", "/memories/{machine}/{key}/put-back", put_back.apply),
    ("GET", "/conflicts", conflicts.show_all),
    ("GET", "/conflicts/{id}", conflicts.show),
    ("POST", "/conflicts/{id}", conflicts.settle),
    ("GET", "/settings", imports.forward),
    ("GET", "/settings/imports", imports.show),
    ("POST", "/settings/imports", imports.save),
)
_WITHOUT_STORE = (overview.__name__, imports.__name__)
_LOOK_EVERY = 15.0


def application(app_state: AppState) -> Starlette:
    routes = [Route(path, _endpoint(app_state, page), methods=[method]) for method, path, page in _PAGES]
    static = Mount("/static", _Static(directory=Path(__file__).parent / "static"))
    return Starlette(routes=[*routes, static], exception_handlers={HTTPException: _no_such_page, Exception: _bug})


def keep_warm(app_state: AppState, is_warm: threading.Event) -> None:
    """Notice each new snapshot, and do what is slow about it before a page has to."""
    for name in TEMPLATES.list_templates():
        TEMPLATES.get_template(name)
    while True:
        with suppress(Exception):  # a page will meet the same error, and show it
            if Store.exists((context := app_state.context()).store_path):
                overview.warm(app_state, context)
                with app_state.index(context) as (db, _):
                    memories.group_of(app_state, context, db, None)
        is_warm.set()
        time.sleep(_LOOK_EVERY)


def _endpoint(app_state: AppState, page: Page) -> Callable[[Request], Response]:
    def answer(request: Request) -> Response:
        section = request.scope["path"].split("/")[1]
        try:
            visit = Visit(request, app_state)
            if page.__module__ not in _WITHOUT_STORE and not Store.exists(visit.context.store_path):
                if glance(visit.context).has(FindingKind.STORE_MISSING):  # its button would start a new history
                    return visit.changed("/")
                return visit.page("no_store.html", section=section)
            return page(visit)
        except IndexNotReady:
            return render("indexing.html", 503, job=app_state.replay.job, section=section)
        except Refusal as refusal:
            return refusal_page(refusal, section)
        except (HansardError, OSError) as error:
            return refusal_page(Refusal(400 if isinstance(error, UsageError) else 500, *told(error)), section)

    return answer


class _Static(StaticFiles):
    """Windows takes the types of files from its registry, where they are often wrong."""

    def file_response(self, full_path, *arguments, **options) -> Response:  # type: ignore[no-untyped-def]
        response = super().file_response(full_path, *arguments, **options)
        types = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
        response.headers["Content-Type"] = f"{types[Path(full_path).suffix]}; charset=utf-8"
        response.headers["Cache-Control"] = "no-cache"
        return response


def _no_such_page(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = refusal_page(Refusal(error.status_code, "There is no such page", "Choose one above."), "none")
    response.headers.update(error.headers or {})
    return response


def _bug(request: Request, error: Exception) -> Response:
    hint = "This is a fault in Hansard. The terminal that runs `hansard app` has the details."
    return refusal_page(Refusal(500, "This page could not be made", hint), "none")
