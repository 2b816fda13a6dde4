"""Choosing a conversation on the terminal, from a list that narrows as the user types."""

import sys
from collections.abc import Sequence
from sqlite3 import Connection
from typing import NamedTuple

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.data_structures import Point
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.output import create_output

from backup.context import Context
from backup.errors import HansardError
from backup.projects import folder_name
from hansard.cli.reading import answered, fitted, nothing_found
from hansard.terminal import width_of
from hansard.wording.answers import local, marks_of
from hansard.wording.text import plain
from memory.archive import FilterOptions
from memory.current_project import current_project
from memory.index.conversations import list_conversations
from memory.index.records import IndexedConversation

_ROWS = 15
_STEPS = {"up": -1, "c-p": -1, "down": 1, "c-n": 1, "pageup": -_ROWS, "pagedown": _ROWS}
_NARROW = 70  # columns, below which only the agent and the title are shown


class PickerRow(NamedTuple):
    conversation: IndexedConversation
    is_here: bool  # in the current project
    searched: str


def pick_conversation(context: Context, sources: Sequence[str] | None) -> IndexedConversation:
    """Raises KeyboardInterrupt if the user leaves without choosing."""
    if chosen := Picker(answered(context, lambda db: _rows(context, db, sources))).run():
        return chosen
    raise KeyboardInterrupt


def _rows(context: Context, db: Connection, sources: Sequence[str] | None) -> list[PickerRow]:
    only = FilterOptions(sources).parse(context, db)
    if not (found := list_conversations(db, only._replace(subagents=False))):
        raise HansardError("there is nothing to resume", nothing_found(db, "conversations", only))
    project = current_project(db)
    here = {one.number for one in list_conversations(db, only._replace(project=project))} if project else set()
    rows = (PickerRow(one, one.number in here, _searched(one)) for one in found)
    return sorted(rows, key=lambda row: not row.is_here)


def _searched(one: IndexedConversation) -> str:
    return " ".join([one.title, folder_name(one.project_here), one.source, one.id, *marks_of(one)]).casefold()


class Picker:
    def __init__(self, rows: list[PickerRow]) -> None:
        self._rows = self._matching = rows
        self._selected = 0
        typed = Buffer(multiline=False, on_text_changed=self._narrow)
        windows = [
            Window(BufferControl(typed, input_processors=[BeforeInput("Resume: ", "bold")]), height=1),
            Window(
                FormattedTextControl(self._lines, get_cursor_position=lambda: Point(0, self._selected % _ROWS)),
                dont_extend_height=True,
            ),
            Window(FormattedTextControl(self._footer, style="italic"), height=1),
        ]
        # It draws on standard error, so that the command that is chosen can be piped.
        self._app: Application[IndexedConversation | None] = Application(
            Layout(HSplit(windows)), key_bindings=self._keys(), erase_when_done=True, output=create_output(sys.stderr)
        )
        self._app.ttimeoutlen = 0.1  # Otherwise Esc takes half a second to be told from the start of an arrow key.

    def run(self) -> IndexedConversation | None:
        return self._app.run()

    def _narrow(self, typed: Buffer) -> None:
        words = typed.text.casefold().split()
        self._matching = [row for row in self._rows if all(word in row.searched for word in words)]
        self._selected = 0

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        for key, step in _STEPS.items():

            @keys.add(key)
            def move(event: KeyPressEvent, step: int = step) -> None:
                self._selected = max(min(self._selected + step, len(self._matching) - 1), 0)

        @keys.add("enter")
        def choose(event: KeyPressEvent) -> None:
            if self._matching:
                event.app.exit(result=self._matching[self._selected].conversation)

        @keys.add("escape", eager=True)
        @keys.add("c-c")
        @keys.add("c-d")
        def leave(event: KeyPressEvent) -> None:
            event.app.exit()

        return keys

    def _lines(self) -> StyleAndTextTuples:
        first, columns = self._selected // _ROWS * _ROWS, self._app.output.get_size().columns
        lines: StyleAndTextTuples = []
        for place, row in enumerate(self._matching[first : first + _ROWS], first):
            is_selected = place == self._selected
            text = fitted(f"{'>' if is_selected else ' '} {_line(row, columns)}", columns - 1)
            lines += [("reverse" if is_selected else "", text), ("", "\n")]
        return lines[:-1] or [("", "  Nothing matches.")]

    def _footer(self) -> str:
        here = "  * this project" * self._rows[0].is_here
        return f"{len(self._matching):,} of {len(self._rows):,}{here}  Type to filter, Enter resumes, Esc leaves."


def _line(row: PickerRow, columns: int) -> str:
    one = row.conversation
    cells = [(one.source, 12)]
    if columns >= _NARROW:
        cells = [(local(one.updated), 16), *cells, (folder_name(one.project_here), 16)]
    title = "".join(f"[{mark}] " for mark in marks_of(one)) + (one.title or "Untitled")
    return f"{'*' if row.is_here else ' '} {''.join(_padded(text, width) for text, width in cells)}{plain(title)}"


def _padded(text: str, width: int) -> str:
    text = fitted(plain(text), width)
    return text + " " * (width + 2 - width_of(text))
