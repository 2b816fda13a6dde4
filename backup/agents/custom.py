"""Sources that the user declares in the configuration, under `[custom.NAME]`."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import field
from msgspec.structs import replace

from backup.agents.allowlist import Allowlist, Patterns
from backup.agents.declaration import CUSTOM_SLOT, Database, Files, Root, Source, Table, history, instructions, memories
from backup.agents.extractors import Extractor, FileProbe
from backup.agents.roots import candidate_roots
from backup.cloud import CLOUD_SOURCES
from backup.config import Section, check_section, mistake
from backup.context import Context
from backup.errors import HansardError

SLOT = CUSTOM_SLOT
MAX_ALTERNATIVES = 256

_Texts = str | tuple[str, ...]
_ID = re.compile(r"[a-z][a-z0-9-]{0,39}")
_BASE = re.compile(
    r"((?:linux|darwin|win32):)?(/|[A-Za-z]:/|(?:~|\$\{?\w+\}?|DATA|CONF|STATE|CACHE|APP|LOCAL)(?:/|$))?"
)


class _Declaration(Section, frozen=True):
    roots: _Texts = ()
    name: str | None = None
    history: _Texts = ()
    memories: _Texts = ()
    instructions: _Texts = ()
    never: _Texts = ()
    # By database and table, the column that names a row's conversation.
    tables: dict[str, Any] = field(default_factory=dict)
    reader: str | None = None


def with_custom(context: Context, built_in: Mapping[str, Source]) -> dict[str, Source]:
    """A built-in source's id adds a root to that source, so that a later release cannot make a name wrong."""
    sources = dict(built_in)
    for key, value in context.config.custom.items():
        section = _CustomSection(context.config_file, key, value)
        source = _without_our_own(context, section.source(built_in))
        if known := sources.get(source.id):
            if known.root(SLOT):
                raise section.wrong("declares a source that is declared already")
            source = replace(
                known, roots=(*known.roots, *source.roots), reads_like=source.reads_like or known.reads_like
            )
        sources[source.id] = source
    return sources


def _without_our_own(context: Context, source: Source) -> Source:
    (root,) = source.roots
    return replace(source, roots=(replace(root, never=(*root.never, *own_files_in(context, source, root))),))


def own_files_in(context: Context, source: Source, root: Root) -> Iterator[str]:
    """Patterns to forbid: a wide one of the user's must not store the store in itself, nor the keys of the remotes."""
    ours = (context.store_path, context.machine_dir, context.cache_dir.parent, context.config_file)
    folders = [Path(found.path).resolve() for found in candidate_roots(context, source) if found.root is root]
    inside = (one.relative_to(top) for one in map(Path.resolve, ours) for top in folders if one.is_relative_to(top))
    return (re.sub(r"[*?\[\]{}\\]", "?", path.as_posix()) + "{,/**}" if path.parts else "**" for path in inside)


class _CustomSection:
    def __init__(self, file: Path, key: str, value: Any) -> None:
        self._file, self._keys = file, ("custom", key)
        self._declared = check_section(file, value, _Declaration, *self._keys)

    def wrong(self, reason: str, *keys: str) -> HansardError:
        return mistake(self._file, (*self._keys, *keys), reason)

    def source(self, built_in: Mapping[str, Source]) -> Source:
        declared, id = self._declared, _as_id(self._keys[1])
        if not _ID.fullmatch(id) or id in ("project", *CLOUD_SOURCES):
            raise self.wrong("needs another name: up to 40 letters, digits and dashes, starting with a letter")
        reader = _as_id(declared.reader or "") or None
        if reader and reader not in built_in:
            raise self.wrong("must be the id of a built-in source, such as claude-code, pi or opencode", "reader")
        original = built_in.get(reader or id)
        allowlists = [Allowlist(root) for root in original.roots] if original else []
        conversation, project = _borrowed(allowlists, "conversation"), _borrowed(allowlists, "project")
        rules = (
            memories(*self._patterns("memories")),
            instructions(*self._patterns("instructions")),
            history(*self._patterns("history"), conversation=conversation, project=project),
        )
        files, databases = tuple(rule for rule in rules if rule.patterns), tuple(self._databases())
        if not (places := tuple(map(self._place, _listed(declared.roots)))):
            raise self.wrong('needs `roots`, the folders to look in, such as ["~/.my-agent"]')
        if not files and not databases:
            raise self.wrong("names nothing to store: it needs `history`, `memories`, `instructions` or `tables`")
        # These hold every table, so a wide pattern must not take them as files.
        journals = (f"{pattern}-{{wal,shm,journal}}" for database in databases for pattern in database.patterns)
        root = Root(SLOT, places, files, databases, never=(*self._patterns("never"), *journals))
        return Source(id, declared.name or self._keys[1], (root,), reads_like=reader)

    def _place(self, text: str) -> str:
        text = re.sub(r"^%(\w+)%", r"$\1", self._checked(text, "roots"))
        base = _BASE.match(text)
        assert base is not None
        # As everywhere in the configuration, a relative path starts at the home.
        return text if base[2] else f"{base[1] or ''}~/{text[base.end() :]}"

    def _patterns(self, key: str) -> Iterator[str]:
        for text in _listed(getattr(self._declared, key)):
            pattern = self._pattern(text, key)
            yield pattern
            if not re.search(r"[*?][^/]*$", pattern):  # it may be a folder
                yield f"{pattern}/**"

    def _pattern(self, text: str, *keys: str) -> str:
        pattern = self._checked(text, *keys).removeprefix("./").rstrip("/")
        if not pattern or re.match(r"[/~$%!]|[A-Za-z]:", pattern) or {".", ".."} & set(pattern.split("/")):
            raise self.wrong(f'holds "{text}", but a pattern is a path below a root, such as "sessions/*.jsonl"', *keys)
        try:
            if "[" in pattern:  # nothing else can be malformed, and trying it loads pathspec
                Patterns([pattern]).match("")
        except ValueError:
            raise self.wrong(f'holds "{text}", which is not a valid pattern', *keys) from None
        return pattern

    def _checked(self, text: str, *keys: str) -> str:
        if not text.strip():
            raise self.wrong("holds an empty path", *keys)
        if re.search(r"[\x00-\x1f]", text):
            raise self.wrong("holds a control character (a Windows path goes in single quotes)", *keys)
        if math.prod(part.count(",") + 1 for part in text.split("{")[1:]) > MAX_ALTERNATIVES:
            raise self.wrong(f"holds more than {MAX_ALTERNATIVES} alternatives in one path", *keys)
        return text.strip().replace("\\", "/")

    def _databases(self) -> Iterator[Database]:
        for path, tables in self._declared.tables.items():
            if not isinstance(tables, dict) or not tables:
                raise self.wrong('must list tables, such as messages = "session_id"', "tables", path)
            for name, column in tables.items():
                if isinstance(column, dict):
                    raise self.wrong(f'needs quotes around the file\'s name: "{path}.{name}"', "tables", path)
                if not isinstance(column, str):
                    raise self.wrong('must be the column that names the conversation, or ""', "tables", path, name)
            declared = tuple(Table(name, column.strip() or None, required=True) for name, column in tables.items())
            yield Database((self._pattern(path, "tables", path),), declared)


def _borrowed(allowlists: list[Allowlist], extractor: str) -> Extractor:
    """What the built-in source of the same format would say about a file at that path."""

    def ask(file: FileProbe) -> str | None:
        rules = (allowlist.rule_for(file.path) for allowlist in allowlists)
        return next((file.ask(getattr(rule, extractor)) for rule in rules if isinstance(rule, Files)), None)

    return ask


def _listed(texts: _Texts) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else texts


def _as_id(name: str) -> str:
    return name.strip().lower().replace("_", "-").replace(" ", "-")
