"""Running a search and wording its hits. Free of typer, so that a plain `hansard search` starts quickly."""

import re
import shutil
import sys
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING

from backup.context import Context
from backup.errors import HansardError
from backup.paths import joined
from backup.projects import folder_name
from hansard.cli.reading import answered, fitted, nothing_found
from hansard.terminal import is_terminal, note, print_json, progress_bar, styled, width_of
from hansard.wording.answers import fallback_remark, local, marks_of, match_count, meaning_remark
from hansard.wording.text import instant, plain, tilde
from memory import archive
from memory.archive import FilterOptions, one_conversation
from memory.index.conversations import short_id
from memory.index.records import Hit, Snippet
from memory.index.terms import terms_of
from memory.meaning.download import HUB_MEGABYTES, HUB_MODEL, download_folder, download_model, needs_download

if TYPE_CHECKING:
    from memory.meaning.service import MeaningState

DEFAULT_LIMIT = 20
_NO_FILTERS = FilterOptions()


def search_and_report(
    words: list[str],
    filters: FilterOptions = _NO_FILTERS,
    *,
    within: str | None = None,
    by_meaning: bool | None = None,
    limit: int = DEFAULT_LIMIT,
    as_json: bool = False,
    store: Path | None = None,
) -> None:
    """Where `by_meaning` is None, the configuration decides."""
    context, query = Context.load(store), " ".join(words).strip()

    def ask(db: Connection) -> tuple[list[Hit], dict[str, str], list[str]]:
        only = filters.parse(context, db)
        if within:
            only = only._replace(conversation=one_conversation(db, within, only).number)
        meaning, remarks = None, []
        if context.config.search.meaning if by_meaning is None else by_meaning:
            state = _meaning(context, is_asked_for=bool(by_meaning))
            meaning, remarks = state.search, [meaning_remark(state)]
        ranking = archive.search(db, query, only, per_conversation=None if within else 1, meaning=meaning)
        hits = ranking.hits(0, limit or None)
        if not hits:
            remarks.append(nothing_found(db, "match", only) if terms_of(query) else "Search needs a letter or a digit.")
        elif hits[-1].approximate:
            remarks.append(fallback_remark(ranking))
        if 0 < limit < len(ranking):
            remarks.append(f"Showing the best {limit:,}. Use --limit 0 for all.")
        elif ranking.is_partial:
            remarks.append("There are too many matches to rank the older ones. Another word or a filter finds them.")
        if not ranking.exact and (option := _option_like(words)):
            remarks.append(f"`{option}` is not an option of search, so it was searched for as text.")
        ids = {hit.conversation.id: short_id(db, hit.conversation.id) for hit in hits if hit.conversation}
        return hits, ids, remarks

    hits, ids, remarks = answered(context, ask)
    if as_json:
        print_json(list(map(_json, hits)))
    else:
        _show(hits, ids, every_hit=bool(within))
    for remark in filter(None, remarks):
        note(remark)


def _meaning(context: Context, *, is_asked_for: bool) -> "MeaningState":
    """Only the flag may download the model. With the setting alone, a search goes on by words and says why."""
    from memory.meaning.service import MeaningSearch, MeaningState, check_installed

    try:
        check_installed()
        if is_asked_for and needs_download(context):
            note(f"Downloading {HUB_MODEL} ({HUB_MEGABYTES} MB) from Hugging Face. This happens only once.")
            download_model(download_folder(context))
        meaning = MeaningSearch(context)
        with progress_bar("Embedding", in_bytes=False) as progress:
            return MeaningState(meaning, meaning.catch_up(progress))
    except HansardError as error:
        if is_asked_for:
            raise
        return MeaningState(error=error)


def _option_like(words: list[str]) -> str | None:
    names = (word.strip().partition("=")[0] for word in words)
    return next((name for name in names if re.fullmatch(r"--[a-z][a-z-]*|-[a-zA-Z]", name)), None)


def _json(hit: Hit) -> dict[str, object]:
    conversation, memory = hit.conversation, hit.memory
    place = conversation or memory
    assert place
    return {
        "conversation": conversation and conversation.id,
        "memory": memory and joined(memory.root, memory.path),
        "source": place.source,
        "project": conversation.project_stored if conversation else place.project,
        "project_here": place.project_here,
        "title": conversation and conversation.title,
        "gone": place.gone,
        "not_understood": bool(conversation and conversation.not_understood),
        "message": None if hit.role in ("title", "memory") else hit.position + 1,
        "role": hit.role,
        "time": instant(hit.time),
        "removed": hit.removed,
        "snippet": hit.snippet.text,
        "highlights": hit.snippet.highlights,
        "approximate": hit.approximate,
    }


def _show(hits: list[Hit], ids: dict[str, str], *, every_hit: bool) -> None:
    columns = shutil.get_terminal_size().columns if is_terminal(sys.stdout) else 200
    for number, hit in enumerate(hits):
        if not (every_hit and number):
            print("\n" * bool(number) + _heading(hit, ids, columns))
        label = hit.role if hit.role in ("title", "memory") else f"#{hit.position + 1} {hit.role}"
        more = f" ({count})" if (count := match_count(hit)) and not every_hit else ""
        label += ", removed:" if hit.removed else ":"
        print(f"  {styled(label, 'dim')} {_highlighted(hit.snippet)}{styled(more, 'dim')}")


def _heading(hit: Hit, ids: dict[str, str], columns: int) -> str:
    if memory := hit.memory:
        scope = folder_name(memory.project_here) or "global"
        facts = [memory.source, scope, local(memory.updated)[:10], *["[gone]"] * memory.gone]
        return f"{styled(plain(tilde(joined(memory.root, memory.path))), 'cyan')}  {plain('  '.join(facts))}"
    assert hit.conversation
    one = hit.conversation
    facts = [one.source, folder_name(one.project_here), local(hit.time)[:10], *(f"[{mark}]" for mark in marks_of(one))]
    start = f"{styled(plain(ids[one.id]), 'cyan')}  {plain('  '.join(filter(None, facts)))}  "
    return start + styled(fitted(plain(one.title), max(columns - width_of(start), 20)), "bold")


def _highlighted(snippet: Snippet) -> str:
    """In colour, or else between asterisks."""
    pieces, at = [], 0
    for start, end in snippet.highlights:
        word = plain(snippet.text[start:end])
        coloured = styled(word, "yellow")
        pieces += [plain(snippet.text[at:start]), f"**{word}**" if coloured == word else coloured]
        at = end
    return "".join(pieces) + plain(snippet.text[at:])
