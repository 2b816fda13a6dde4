"""The step that every handoff shares: a conversation cleaned and fitted, as turns or as one document."""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple

from hansard.handoff import BRIEFING_BUDGET, SMALLEST_BUDGET
from hansard.handoff.briefing import BriefingFacts, briefing
from hansard.handoff.cleaning import cleaned
from hansard.handoff.fitting import Window
from hansard.handoff.history import history_of
from hansard.handoff.records import CarriedCall, CarriedReply, CarriedTurn, Omissions, Utterance
from memory.handoff_marker import NO_PROMPT, NO_REPLY, SUMMARY_HEADING
from memory.index.records import IndexedConversation, IndexedMessage
from memory.recall.quoting import day, one_line, tokens_in
from memory.replay.cleaning import encoded

_BRIEFING_FRAME = 50  # tokens for its heading, and for the replies that are made up around it


class Fitted(NamedTuple):
    briefing: str  # empty if everything fits
    utterances: list[Utterance]
    left_out: Omissions


def fit(one: IndexedConversation, messages: Iterable[IndexedMessage], budget: int, *, always_brief: bool) -> Fitted:
    facts, left_out, window = BriefingFacts(), Omissions(), Window(budget)
    for utterance in cleaned(facts.watching(messages), left_out):
        window.add(utterance)
    window.shrink_to(budget)
    is_briefed = window.dropped or (always_brief and window.utterances)
    text = _brief(one, facts, window, budget) if is_briefed else ""
    left_out.shortened, left_out.briefed = window.shortened, window.dropped
    return Fitted(text, window.utterances, left_out)


def _brief(one: IndexedConversation, facts: BriefingFacts, window: Window, budget: int) -> str:
    """The briefing depends on what is dropped, and more may have to be dropped to make room for it."""
    text, before = "", None
    while text != before:
        text, before = briefing(one, facts, budget // 3, window.unbroken_from if window.dropped else None), text
        window.shrink_to(budget - tokens_in(text) - _BRIEFING_FRAME)
        if window.dropped:
            window.start_at_a_prompt()
    return text


def as_turns(fitted: Fitted, title: str, now_ms: int, *, calls_as_text: bool) -> list[CarriedTurn]:
    """Prompts and replies that alternate, at rising times that end just before `now_ms`."""
    utterances = fitted.utterances
    if not utterances[0].is_prompt:
        utterances = [Utterance(0, True, NO_PROMPT), *utterances]
    if fitted.briefing:
        utterances = [Utterance(0, True, f"{SUMMARY_HEADING}{fitted.briefing}"), *utterances]
    times = iter(range(now_ms - 4 * len(utterances) - 2, now_ms, 2))
    turns = []
    for prompt, answers in _by_prompt(utterances):
        time = next(times)
        replies = [CarriedReply(next(times), text, call) for text, call in _replies(answers, calls_as_text)]
        turns.append(CarriedTurn(time, prompt, prompt, replies))
    if turns[0].prompt.startswith(SUMMARY_HEADING) or turns[0].prompt == NO_PROMPT:
        turns[0] = turns[0]._replace(shown=f"{title}\n\n{turns[0].shown}")  # Lists show how a conversation begins.
    return turns


def as_document(one: IndexedConversation, fitted: Fitted, note: str = "") -> str:
    parts = [f"# Briefing: {one_line(one.title, 200)}"]
    parts += [f"From {one.source}, last active on {day(one.updated)}. {note}".strip(), fitted.briefing]
    parts += ["## The latest turns" if fitted.left_out.briefed else "## The conversation"]
    for prompt, answers in _by_prompt(fitted.utterances):
        parts += [f"### User\n{prompt}"] if prompt else []
        parts += (f"### Assistant\n{text}" for text, _ in _replies(answers, calls_as_text=True))
    return "\n\n".join(filter(None, parts)) + "\n"


def briefing_for(db: Connection, one: IndexedConversation, budget: int = BRIEFING_BUDGET) -> str:
    """Markdown from which any agent can carry on: the goal, the state of the work, and the latest turns."""
    room = max(budget, SMALLEST_BUDGET) - 150  # for the title and the headings
    return as_document(one, fit(one, history_of(db, one), room, always_brief=True))


def _by_prompt(utterances: Iterable[Utterance]) -> list[tuple[str, list[Utterance]]]:
    turns: list[tuple[str, list[Utterance]]] = []
    for utterance in utterances:
        if utterance.is_prompt or not turns:
            turns.append((utterance.text if utterance.is_prompt else "", []))
        if not utterance.is_prompt:
            turns[-1][1].append(utterance)
    return turns


def _replies(answers: list[Utterance], calls_as_text: bool) -> Iterator[tuple[str, CarriedCall | None]]:
    """Each call with the text before it, and then a last reply in words."""
    texts: list[str] = []
    for answer in answers:
        texts += [answer.text] if answer.text else []
        if answer.call and calls_as_text:
            texts.append(_call_in_words(answer.call))
        elif answer.call:
            yield "\n\n".join(texts), answer.call
            texts = []
    yield "\n\n".join(texts).rstrip() or NO_REPLY, None


def _call_in_words(call: CarriedCall) -> str:
    return f"[Called {call.name}: {encoded(call.arguments)}]\n[{'Failed' if call.failed else 'Result'}]\n{call.result}"
