"""Reading an export's files, and counting what became of each thing in them."""

import json
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from backup.capture.catalog import Catalog
from backup.capture.draft import SnapshotDraft
from backup.capture.report import BackupReport
from backup.cloud import ACCOUNT_EXPORTS, CLOUD_NAMES
from backup.cloud.exports.declaration import ConversationFacts, Text, export_of
from backup.cloud.exports.files import UNREADABLE, ExportFile, files_at
from backup.cloud.exports.json_list import elements
from backup.cloud.exports.storing import ExportWriter, Outcome
from backup.context import Context
from backup.errors import HansardError, Problem, Remedy, reason_of
from backup.store import Store

MAX_ATTACHMENT = 1 << 30
_ID = re.compile(r"[\w-]{1,128}", re.ASCII)
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.[^/]*$)")


class ExportReport(msgspec.Struct):
    conversations: Counter[Outcome] = msgspec.field(default_factory=Counter)
    attachments: Counter[Outcome] = msgspec.field(default_factory=Counter)
    memories: Counter[Outcome] = msgspec.field(default_factory=Counter)  # with projects' instructions and documents
    left_out: list[str] = []  # the files that were not opened
    problems: list[Problem] = []


def import_export(
    context: Context, source: str, paths: Sequence[str], progress: Callable[[int, int], None] = lambda done, total: None
) -> ExportReport:
    """Store what is new in these zips, folders or files. Raises if they hold nothing of this source's."""
    with ExitStack() as stack:
        files = [file for path in dict.fromkeys(paths) for file in files_at(path, export_of(source).parts, stack)]
        run = _Import(context, source, stack, progress)
        run.read([file for file in files if file.is_unsafe or file.is_named or not _CLUTTER.search(file.name)])
        if not run.has_found_any:
            raise run.refusal(", ".join(paths))
        run.writer.commit()
    return run.report


class _Import:
    def __init__(self, context: Context, source: str, stack: ExitStack, progress: Callable[[int, int], None]) -> None:
        self._context, self._source, self._stack, self._progress = context, source, stack, progress
        self._export, self.report, self.has_found_any = export_of(source), ExportReport(), False
        self._attachments: defaultdict[bytes, list[ExportFile]] = defaultdict(list)  # by id
        self._unused: set[str] = set()
        self._newest: dict[str, float] = {}  # for each export, when a conversation last changed
        self._other_source: str | None = None  # whose export it seems to be
        self._done = self._total = 0

    @cached_property
    def writer(self) -> ExportWriter:
        """Made for the first thing that there is to store, so that a wrong file makes no store."""
        context, enter = self._context, self._stack.enter_context
        store = enter(Store.open_or_create(context.store_path))
        enter(store.locked("import"))
        catalog = enter(closing(Catalog(context.cache_dir, keep=False)))
        draft = enter(closing(SnapshotDraft(context, store, catalog, BackupReport(), dry_run=False)))
        work = Path(enter(tempfile.TemporaryDirectory(prefix="hansard-")))
        self.has_found_any = True
        return ExportWriter(store, draft, self._source, self._export, work)

    def read(self, files: Sequence[ExportFile]) -> None:
        lists, others = [], []
        for file in files:
            if file.is_unsafe:
                self._note(file, "its name leads out of the zip")
            elif file.is_named or re.search(rf"(^|/)({self._export.lists})$", file.name, re.I):
                lists.append(file)
            else:
                others.append(file)
                if self._export.attachment_id and (id := re.match(self._export.attachment_id, file.base_name)):
                    self._attachments[id[0].encode()].append(file)
        self._unused = {file.label for file in others}
        self._total = sum(file.size for file in lists)
        # Conversations go first, since they tell how old the rest is.
        for file in sorted(lists, key=lambda file: not file.base_name.lower().startswith("conversations")):
            self._read_list(file)
        self.report.left_out = [file.name for file in others if file.label in self._unused]

    def refusal(self, where: str) -> HansardError:
        name = CLOUD_NAMES[self._source]
        if other := self._other_source:
            message = f"{where} is an export of {CLOUD_NAMES[other]}, not of {name}"
            return HansardError(message, "Nothing was stored.", remedy=Remedy.IMPORT_AS, source=other)
        hint = f"Nothing was stored. Name the zip that {name} gave you, its folder, or its conversations.json."
        if self.report.problems:
            first = self.report.problems[0]
            return HansardError(f"could not import {first.path}: {first.reason}", hint)
        if any(file.lower().endswith(".zip") for file in self.report.left_out):
            hint = "Nothing was stored. It holds zips of its own: name those, after unpacking it if it is a zip."
        return HansardError(f"{where} holds no conversations of {name}", hint)

    def _read_list(self, file: ExportFile) -> None:
        failures: Counter[str] = Counter()
        for data, record in self._records(file):
            if not isinstance(record, dict):
                failures["of an unknown shape"] += 1
            elif facts := self._export.conversation(record):
                if isinstance(facts.id, str) and _ID.fullmatch(facts.id):
                    self._add_conversation(file, facts.id, facts, data)
                else:
                    failures["without a usable id"] += 1
            elif texts := self._texts_in(data):
                for text in (text for text in texts if text.content):
                    self.report.memories[self.writer.add_text(text, self._time_of(file))] += 1
            elif other := next((one for one in ACCOUNT_EXPORTS if export_of(one).conversation(record)), None):
                self._other_source = other
                self._note(file, f"it is from {CLOUD_NAMES[other]}")
                return
            elif texts is None or "memories" not in file.name.lower():  # an account may have none
                failures["of an unknown shape"] += 1
            self._done += len(data)
            self._progress(self._done, self._total)
        for what, count in failures.items():
            self._note(file, f"it has {count:,} record{'s' * (count > 1)} {what}")

    def _records(self, file: ExportFile) -> Iterator[tuple[bytes, Any]]:
        try:
            file.check()
            with file.open() as stream:
                yield from elements(stream)
        except (ValueError, *UNREADABLE) as error:
            self._note(file, _reason(error))

    def _texts_in(self, data: bytes) -> list[Text] | None:
        """None for a record that has them in an unknown shape."""
        try:
            texts = list(self._export.texts(json.loads(data.decode(errors="replace"), strict=False)))
        except (AttributeError, LookupError, TypeError):
            return None
        return texts if all(isinstance(one, str) for text in texts for one in (text.content, *text.path)) else None

    def _add_conversation(self, file: ExportFile, id: str, facts: ConversationFacts, data: bytes) -> None:
        outcome = self.writer.add_conversation(id, facts, data)
        self.report.conversations[outcome] += 1
        self._newest[_export_key(file)] = max(facts.updated, self._newest.get(_export_key(file), 0))
        named = re.findall(self._export.attachment_id.encode(), data) if self._attachments else ()
        for attached in (one for key in dict.fromkeys(named) for one in self._attachments.get(key, ())):
            self._unused.discard(attached.label)
            if outcome is Outcome.FORGOTTEN:
                self.report.attachments[outcome] += 1
            elif attached.size > MAX_ATTACHMENT:
                self._note(attached, f"it is larger than {MAX_ATTACHMENT >> 30} GiB")
            else:
                try:
                    self.report.attachments[self.writer.add_attachment(id, attached, facts.updated)] += 1
                except UNREADABLE as error:
                    self._note(attached, _reason(error))

    def _time_of(self, file: ExportFile) -> float:
        """An export has no date, and unpacking may date its files anew, so its newest conversation tells best."""
        return (
            self._newest.get(_export_key(file)) or max(self._newest.values(), default=0) or file.modified or time.time()
        )

    def _note(self, file: ExportFile, reason: str) -> None:
        self.report.problems.append(Problem(self._source, file.label, reason))


def _export_key(file: ExportFile) -> str:
    """The same for the files of one export, where a folder holds several."""
    return f"{file.holder}/{re.sub(r'((memories|projects)/)?[^/]*$', '', file.name)}"


def _reason(error: Exception) -> str:
    if isinstance(error, ValueError | OSError):
        return reason_of(error)
    if isinstance(error, RuntimeError):
        return "the zip has a password or an unusual compression, so unpack it first"
    return "the zip is damaged there, so download it again"
