"""The one rule for what belongs to a project. A backup applies it to an agent's files, and `forget` to the store.

In order of strength, a thing is tied to a project by:

1. its label, or that of its conversation;
2. what it says itself, or the name of the folder in which it lies;
3. a line of a shared log that names both its conversation and a project;
4. being named or quoted by that project's conversations, and by no others.
"""

import io
import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple, Protocol, TypeVar

from backup.agents.declaration import Files, Root
from backup.agents.extractors import FileProbe
from backup.exclusions.log_lines import LogLine
from backup.exclusions.projects import ProjectSet
from backup.store import Item, Kind

T = TypeVar("T")

_SHORTEST_NAME = 16
_FEW = 50
_WORD = re.compile(rb"[\w.-]{16,}")
_MAX_SUBFOLDERS = 2000
_MAX_LINES = 200


class AgentFile(NamedTuple):
    item: Item
    root: Root
    rule: Files

    @property
    def is_loose(self) -> bool:
        """A file of its own that is labelled with no conversation, such as a plan or pasted text."""
        item, rule = self.item, self.rule
        return item.kind == Kind.HISTORY and item.conversation is None and not (rule.shared or rule.rewritten)


class BytesProbe(FileProbe):
    """For what is not a file on this disk. `start_of` gives the first bytes of a path below the root."""

    def __init__(self, item: Item, projects: Collection[str], start_of: Callable[[str], bytes]) -> None:
        super().__init__(item.root, item.path, projects)
        self._start_of = start_of

    def first_lines(self) -> Iterator[bytes]:
        return islice(io.BytesIO(self._start_of(self.path)), _MAX_LINES)

    def text(self, path: str) -> str:
        return self._start_of(path).decode("utf-8-sig", "surrogateescape")


class FirstRow(NamedTuple):
    """Of a conversation in one database."""

    item: Item
    root: Root
    values: Mapping[str, object]

    def owner(self) -> str | None:
        """The root's extractor sees the row's texts as a file with one line of JSON."""
        texts = {column: value for column, value in self.values.items() if isinstance(value, str)}
        line = json.dumps(texts, ensure_ascii=False).encode(errors="replace")
        return BytesProbe(self.item, (), lambda path: line).ask(self.root.owner)


class AgentHistory(Protocol):
    """What one agent has, on the disk or in the store."""

    def files(self) -> Sequence[AgentFile]: ...
    def label_of(self, conversation: str) -> str | None: ...
    def recorded_projects(self) -> Collection[str]: ...
    def probe(self, file: AgentFile, projects: Collection[str]) -> FileProbe: ...
    def log_lines(self) -> Iterator[bytes]: ...
    def first_rows(self, conversation: str) -> Iterator[FirstRow]:
        """Only from roots that declare an owner."""

    def contents(self, wanted: Callable[[str], bool], *, tied: bool) -> Iterator[tuple[str, bytes]]:
        """Blocks of the wanted conversations, each with its id. `tied` says on which side all of those are."""


class Ties:
    """Each answer is the project, of those in the set, to which something is tied. It is None for everything else."""

    def __init__(self, projects: ProjectSet, history: AgentHistory) -> None:
        self._projects, self._history = projects, history
        self._orphans: dict[str, str | None] = {}

    def of_conversation(self, conversation: str) -> str | None:
        if label := self._history.label_of(conversation):
            return self._covered(label)
        if conversation not in self._orphans:
            in_files = map(self._said_by, self._files_by_conversation.get(conversation, ()))
            said = filter(None, chain(in_files, map(FirstRow.owner, self._history.first_rows(conversation))))
            self._orphans[conversation] = next(said, None) or self._logged.get(conversation)
        return self._covered(self._orphans[conversation])

    def of_file(self, file: AgentFile) -> str | None:
        if file.item.conversation:
            return self.of_conversation(file.item.conversation)
        if project := file.item.project or self._said_by(file):
            return self._covered(project)
        return self._loose_files.get(file.item.location) if file.is_loose else None

    def of_line(self, line: LogLine) -> str | None:
        """For a line that names a project or a conversation. `of_prompts` judges the others, all at once."""
        tied = (*map(self._covered, line.projects), *map(self.of_conversation, line.conversations))
        return next(filter(None, tied), None)

    def of_prompts(self, lines: Iterable[bytes]) -> dict[bytes, str]:
        needles = {line: {form for text in LogLine.parse(line).prompts for form in _forms(text)} for line in lines}
        return self._held_only_by_tied(needles, with_logs=False)

    def _covered(self, project: str | None) -> str | None:
        return project if self._projects.covers(project) else None

    @cached_property
    def _files_by_conversation(self) -> dict[str | None, list[AgentFile]]:
        files = defaultdict(list)
        for file in sorted(self._history.files(), key=lambda file: file.item.path):
            files[file.item.conversation].append(file)
        return files

    def _said_by(self, file: AgentFile) -> str | None:
        """The project that a file or its folder names. A side file is asked the way that its transcript would be."""
        extractors = [file.rule.project, file.root.owner]
        if file.item.conversation:
            extractors += [rule.project for rule in sorted(file.root.files, key=lambda rule: not rule.conversation)]
        if not any(extractors):
            return None

        def ask(candidates: Collection[str]) -> str | None:
            probe = self._history.probe(file, candidates)
            return next(filter(None, map(probe.ask, dict.fromkeys(extractors))), None)

        # Two folders can have the same encoded name, so one that an agent has really worked in comes first.
        return ask(self._used_projects) or ask(self._possible_projects)

    @cached_property
    def _used_projects(self) -> set[str]:
        return {*self._history.recorded_projects(), *self._logged.values()}

    @cached_property
    def _possible_projects(self) -> set[str]:
        """Where an agent may have worked without a transcript that still says so."""
        folders = sorted(self._projects.folders)
        for folder in folders:
            if len(folders) >= _MAX_SUBFOLDERS:
                break
            with suppress(OSError, ValueError), os.scandir(folder) as entries:
                named = (entry for entry in entries if not entry.name.startswith(".") and entry.name != "node_modules")
                folders += sorted(entry.path for entry in named if entry.is_dir(follow_symlinks=False))
        return set(folders)

    @cached_property
    def _logged(self) -> dict[str, str]:
        lines = filter(lambda line: line.projects, map(LogLine.parse, self._history.log_lines()))
        return {conversation: line.projects[0] for line in lines for conversation in line.conversations}

    @cached_property
    def _loose_files(self) -> dict[str, str]:
        loose = (file.item for file in self._history.files() if file.is_loose and not file.item.project)
        return self._held_only_by_tied({item.location: _names_of(item.path) for item in loose}, with_logs=True)

    def _held_only_by_tied(self, things: dict[T, set[bytes]], *, with_logs: bool) -> dict[T, str]:
        found = found_in(self._texts(tied=True, with_logs=with_logs), set().union(*things.values()))
        candidates = {thing: needles for thing, needles in things.items() if not needles.isdisjoint(found)}
        elsewhere = found_in(self._texts(tied=False, with_logs=with_logs), set().union(*candidates.values()))
        return {
            thing: min(found[needle] for needle in needles if needle in found)
            for thing, needles in candidates.items()
            if needles.isdisjoint(elsewhere)
        }

    def _texts(self, *, tied: bool, with_logs: bool) -> Iterator[tuple[str, bytes]]:
        """All that was said on one side, each block with its project if it is tied."""
        for conversation, block in self._history.contents(lambda id: bool(self.of_conversation(id)) == tied, tied=tied):
            yield self.of_conversation(conversation) or "", block
        by_project = defaultdict(list)
        for line in self._history.log_lines() if with_logs else ():
            if bool(project := self.of_line(LogLine.parse(line))) == tied:
                by_project[project or ""].append(line)
        yield from ((project, b"".join(lines)) for project, lines in by_project.items())


def found_in(blocks: Iterable[tuple[T, bytes]], needles: set[bytes]) -> dict[bytes, T]:
    """Each needle that some block holds, with what came with the first such block. Reads no more than it must."""
    # Names are looked up among a block's words, since there may be thousands of them.
    names = {needle for needle in needles if _WORD.fullmatch(needle)} if len(needles) > _FEW else set()
    others = needles - names
    found: dict[bytes, T] = {}
    for owner, block in blocks if needles else ():
        held = {needle for needle in others if needle not in found and needle in block}
        if names:
            held |= names.intersection(word.rstrip(b".") for word in _WORD.findall(block))
        found.update(dict.fromkeys(held.difference(found), owner))
        if len(found) == len(needles):
            break
    return found


def _names_of(path: str) -> set[bytes]:
    """How a conversation would refer to a file. One that is named by a hash may be called by that alone."""
    name = posixpath.basename(path)
    names = {name if len(name) >= _SHORTEST_NAME else path}
    if re.fullmatch(r"[0-9a-f]+", stem := name.partition(".")[0]):
        names.add(stem)
    return {name.encode(errors="replace") for name in names if len(name) >= _SHORTEST_NAME}


def _forms(text: str) -> set[bytes]:
    """A text as it stands in a column, and in JSON with or without escapes for what is not ASCII."""
    forms = (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    return {form.encode(errors="replace") for form in forms}


def bytes_of(values: Iterable[object]) -> bytes:
    """A row's texts and blobs, as a block to search."""
    texts = (value.encode(errors="replace") if isinstance(value, str) else value for value in values)
    return b"\n".join(text for text in texts if isinstance(text, bytes))
