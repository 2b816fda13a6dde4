"""Templates, and the small ways in which they word things."""

from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse, Response

from backup.errors import HansardError, reason_of
from backup.projects import folder_name
from hansard.web import markup
from hansard.wording.answers import conversation_count
from hansard.wording.remedies import hint_of
from hansard.wording.text import ago, counted, instant, money, plain, size, tilde
from memory.index.records import IndexedConversation


class Refusal(Exception):
    def __init__(self, status: int, message: str, hint: str = "") -> None:
        self.status, self.message, self.hint = status, message, hint


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(shown_safely(TEMPLATES.get_template(template).render(values)), status)


def shown_safely(page: str) -> str:
    """Control characters, lone surrogates and those that reorder text are spelled out, as on the terminal."""
    return plain(page.replace("\r\n", "\n"), keep="\n\t")


def refusal_page(refusal: Refusal, section: str | None = None) -> Response:
    """Without a `section` it has no navigation, for a visitor who is not let in."""
    return render("refusal.html", refusal.status, refusal=refusal, section=section)


def told(error: HansardError | OSError) -> tuple[str, str]:
    """What happened, and what to do."""
    if isinstance(error, HansardError):
        return capital(error.message), hint_of(error)
    where = f"{tilde(error.filename)}: " if error.filename else ""
    return capital(f"{where}{reason_of(error)}"), "Nothing in the store was lost. Put that right and try again."


def link(path: str, /, **parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def conversation_link(
    conversation: IndexedConversation, position: int | None = None, words: str = "", **parameters: object
) -> str:
    path = f"/conversations/{quote(conversation.source, safe='')}/{quote(conversation.id, safe='')}"
    if position is None:
        return link(path, q=words, **parameters)
    return f"{link(path, q=words, at=position + 1, **parameters)}#m{position + 1}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def compact(number: float) -> str:
    for unit, step in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= step * 0.9995:
            return f"{number / step:,.0f}{unit}" if number >= 99.95 * step else f"{number / step:.3g}{unit}"
    return f"{number:.0f}"


def _local(time: float | datetime | None) -> datetime | None:
    moment = time if isinstance(time, datetime) else instant(time)
    return moment and moment.astimezone()


def _day(time: float | datetime | None) -> str:
    if not (moment := _local(time)):
        return "undated"
    return f"{moment.day} {moment:%b}" + (f" {moment.year}" if moment.year != datetime.now().year else "")


def _moment(time: float | datetime | None) -> str:
    return f"{_day(moment)}, {moment:%H:%M}" if (moment := _local(time)) else "undated"


def _dated(time: float | None) -> str:
    """With its year and time zone, for a page that is read elsewhere and later."""
    return f"{moment.day} {moment:%b %Y, %H:%M %Z}" if (moment := _local(time)) else "undated"


def _recent(time: float | None) -> str:
    moment = _local(time)
    return f"Today, {moment:%H:%M}" if moment and moment.date() == datetime.now().date() else _day(time)


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals |= {"link": link, "conversation_link": conversation_link}
TEMPLATES.filters |= {
    "ago": ago,
    "capital": capital,
    "compact": compact,
    "conversation_count": conversation_count,
    "counted": counted,
    "dated": _dated,
    "day": _day,
    "diff": markup.diff,
    "folder": folder_name,
    "hint": hint_of,
    "grouped": "{:,}".format,
    "marked": markup.marked,
    "markdown": markup.markdown,
    "moment": _moment,
    "money": money,
    "recent": _recent,
    "size": size,
    "snippet": markup.snippet,
    "ticks": markup.ticks,
    "tilde": tilde,
}
