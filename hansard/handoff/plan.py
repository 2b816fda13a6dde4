"""Plans one handoff from the index."""

import os
import time
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from backup.agents.loader import load
from backup.context import Context
from backup.errors import HansardError
from backup.sources import all_sources
from hansard.handoff import BRIEFING_BUDGET, NATIVE_BUDGET, compose
from hansard.handoff.briefing import show_command
from hansard.handoff.history import history_of
from hansard.handoff.records import HandoffDraft, HandoffWriter, Omissions
from hansard.handoff.targets import HandoffTarget
from hansard.handoff.unloaded import UnloadedFile, unloaded_files
from memory.handoff_marker import HandoffMarker
from memory.index.records import IndexedConversation
from memory.recall.quoting import one_line, tokens_in
from memory.unredacted import with_credentials
from restore.new_conversation import NewConversation
from restore.undo.journal import undo_folder

_MOST_NAMED_FILES = 6
_FRAMING = 150  # tokens for the marker, and for a document's title and headings


class HandoffOptions(NamedTuple):
    start: int = 0  # the position of the first message to take
    end: int | None = None  # the position after the last
    budget: int | None = None
    calls_as_text: bool = False
    keep_credentials: bool = False


class HandoffPlan(NamedTuple):
    original: IndexedConversation
    target: HandoffTarget
    folder: str
    new: NewConversation
    arguments: list[str]  # the target's program, and what starts it on the new conversation
    prompt: str | None  # what to read, for a target that does not take it among the arguments
    turns: int
    left_out: Omissions
    unloaded: list[UnloadedFile]

    @property
    def piped_prompt(self) -> str | None:
        return self.prompt if self.target.source.prompt_by == "stdin" else None

    @property
    def prompt_to_paste(self) -> str | None:
        return self.prompt if self.target.source.prompt_by == "paste" else None

    @property
    def briefing_file(self) -> str | None:
        return None if self.target.is_native else os.path.join(self.new.root, *self.new.files)


def plan_handoff(
    context: Context,
    db: Connection,
    one: IndexedConversation,
    target: HandoffTarget,
    folder: str,
    options: HandoffOptions,
) -> HandoffPlan:
    """Changes nothing. `restore.new_conversation.add_conversation` carries the plan's `new` out."""
    source = all_sources(context).get(one.source)
    unloaded = unloaded_files(db, one, source, target.source, folder)
    note = _note_to_model(one, source.name if source else one.source, folder, unloaded)
    budget = options.budget or (NATIVE_BUDGET if target.is_native else BRIEFING_BUDGET)
    revise = partial(with_credentials, context, db) if options.keep_credentials else None
    messages = history_of(db, one, options.start, options.end, revise)
    room = max(budget - tokens_in(note) - _FRAMING, budget // 2)
    fitted = compose.fit(one, messages, room, always_brief=not target.is_native)
    if not fitted.utterances:
        hint = f"Nothing was changed. `{show_command(one)}` shows what it holds."
        raise HansardError("there is no prompt or reply to hand over", hint)
    prompt = None
    if target.is_native:
        writer: HandoffWriter = load("hansard.handoff.agents", target.id, "WRITER")
        draft = _draft(one, fitted, writer.new_id(), folder, note, options)
        new, arguments = writer.spell(context, draft), [*target.source.resume, draft.id]
    else:
        new = _briefing_file(context, target, compose.as_document(one, fitted, note))
        arguments, prompt = _start_on_briefing(one, target, os.path.join(new.root, *new.files))
    # A part may begin in the middle of a turn.
    turns = 1 + sum(utterance.is_prompt for utterance in fitted.utterances[1:])
    return HandoffPlan(one, target, folder, new, arguments, prompt, turns, fitted.left_out, unloaded)


def _draft(
    one: IndexedConversation, fitted: compose.Fitted, id: str, folder: str, note: str, options: HandoffOptions
) -> HandoffDraft:
    title = one_line(one.title, 200) or "Handoff"
    turns = compose.as_turns(fitted, title, time.time_ns() // 10**6, calls_as_text=options.calls_as_text)
    draft = HandoffDraft(id, folder, title, turns)
    marker = HandoffMarker(one.source, one.id, id, draft.ended)
    turns[0] = turns[0]._replace(prompt=f"{turns[0].prompt}\n\n{marker} {note}")
    return draft


def _briefing_file(context: Context, target: HandoffTarget, document: str) -> NewConversation:
    # It is kept with the undo copies, because forgetting a conversation removes those.
    root, name = str(undo_folder(context) / "briefings"), f"{time.strftime('%Y-%m-%d')}-{os.urandom(4).hex()}.md"
    return NewConversation(target.source, None, root, {name: document.encode(errors="replace")})


def _start_on_briefing(one: IndexedConversation, target: HandoffTarget, file: str) -> tuple[list[str], str | None]:
    """The arguments, and the prompt if it has to reach the agent in another way."""
    command, marker = list(target.source.start_with_prompt), HandoffMarker(one.source, one.id)
    prompt = f"Read the briefing in {file} and carry on from where that conversation stopped. {marker}"
    match target.source.prompt_by:
        case "argument":
            return [*command, prompt], None
        case "file":
            return [*command, file], None
        case "stdin" | "paste":
            return command, prompt


def _note_to_model(one: IndexedConversation, agent: str, folder: str, unloaded: list[UnloadedFile]) -> str:
    sentences = [f"Hansard carried this conversation over from {agent}, whose tools it used. Use your own from now on."]
    if one.project and one.project != folder:
        sentences.append(f"The project was in {one_line(one.project, 200)}, and is now in {one_line(folder, 200)}.")
    if files := [one_line(file.path, 200) for file in unloaded if file.is_here][:_MOST_NAMED_FILES]:
        sentences.append(f"That agent had also loaded these files, which you may want to read: {', '.join(files)}")
    return " ".join(sentences)
