"""Deciding which paths below a root may be stored, or restored."""

import re
from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache, reduce
from typing import TYPE_CHECKING

from backup.agents.declaration import Database, Files, Root
from backup.agents.left_out import LeftOut, is_database_file, path_left_out_as

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# A second line of defence, for patterns that take a whole folder. It looks only at the file's name, since a line
# break in a folder's name defeats gitignore patterns.
_CREDENTIAL = re.compile(
    r"""\.env(\..*)? | \.netrc | \.npmrc | \.pypirc | id_(rsa|dsa|ecdsa|ed25519) | .*\.(pem|p12|pfx)
    | \.?(.*[-_.])?(auth|credentials?|creds|secrets?|oauth-tokens)\.(json|ya?ml|toml|enc) | \.git-credentials""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)

_ID_IN_NAME = r"(?:[0-9a-f]{8}|\d{4})[0-9a-fTZ:_-]*"
_PLAIN_NAME = r"\w[\w.-]*"
_PLAIN_LINE = r"(?!\*\*)[\w.*-]+(/[\w.*-]+)*"

Parts = tuple[str, ...]
# The parts of each pattern that are still to be matched below some folder.
PatternTails = frozenset[Parts]


def is_credential(path: str) -> bool:
    return _CREDENTIAL.fullmatch(path.rpartition("/")[2]) is not None


def alternatives(pattern: str) -> list[str]:
    """`a{b,c}` as `ab` and `ac`."""
    if not (match := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    before, after = pattern[: match.start()], pattern[match.end() :]
    return list(dict.fromkeys(one for choice in match[1].split(",") for one in alternatives(before + choice + after)))


class Patterns:
    def __init__(self, patterns: Iterable[str], *, anchored: bool = True) -> None:
        self.lines = [line for pattern in patterns for line in alternatives(pattern.lower())]
        self._prefix = "/" if anchored else ""

    @cached_property
    def spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        try:
            return GitIgnoreSpec.from_lines((self._prefix + line for line in self.lines), backend="simple")
        except re.error as error:  # pathspec reports other bad patterns as ValueError
            raise ValueError(str(error)) from None

    def match(self, path: str) -> bool:
        if not self.lines:
            return False
        path = path.lower().replace("\n", " ")
        # An idle backup asks only about databases, most of which lie at the top, and so need not load pathspec.
        if "/" not in path and self._are_plain and re.fullmatch(_PLAIN_NAME, path):
            return any(fnmatchcase(path, line) for line in self.lines if "/" not in line)
        return self._matches(path)

    @cached_property
    def _matches(self) -> Callable[[str], bool]:
        """No anchored line is negated, so one expression does for all, in a fraction of the time."""
        if not self._prefix:
            return self.spec.match_file
        from pathspec.util import normalize_file

        each = (re.sub(r"\(\?P<\w+>", "(?:", one.regex.pattern) for one in self.spec.patterns if one.regex)
        search = re.compile("|".join(each) or "(?!)").search
        return lambda path: search(normalize_file(path)) is not None

    @cached_property
    def _are_plain(self) -> bool:
        """Whether only the lines without a folder can match a file at the top, and mean what they would in a shell."""
        return bool(self._prefix) and all(re.fullmatch(_PLAIN_LINE, line) for line in self.lines)


class Allowlist:
    def __init__(self, root: Root) -> None:
        rules: tuple[Files | Database, ...] = (*root.databases, *root.files)
        self._rules = [(rule, Patterns(rule.patterns)) for rule in rules]
        self._root, self._never = root, Patterns(root.never)
        self.top = _split(patterns for _, patterns in self._rules)

    @property
    def first_rule(self) -> Files | Database:
        return self._rules[0][0]

    def rule_for(self, path: str) -> Files | Database | None:
        """The rule that allows a path below the root."""
        if not self.could_match(path) or self.forbids(path):
            return None
        for rule, patterns in self._rules:
            if patterns.match(path):
                return None if isinstance(rule, Files) and rule.added and not self.may_be_added(path) else rule
        return None

    def may_be_added(self, path: str) -> bool:
        """Whether the user can have a file stored as it is."""
        is_database = is_database_file(path.rpartition("/")[2])
        return not (is_database or self.forbids(path) or self.left_out_as(path) is LeftOut.CREDENTIAL)

    def left_out_as(self, path: str) -> LeftOut:
        """What is known about a path that no built-in rule takes. A folder's path ends in `/`."""
        declared, credentials, unwanted = self._known
        if is_credential(path) or _covers(credentials, path):
            return LeftOut.CREDENTIAL
        *folders, name = path.split("/")
        # A folder that the rules lead through may have any name, such as that of a project called `config`.
        while folders and (declared := descend(declared, folders[0])):
            del folders[0]
        by_name = path_left_out_as(folders, name)
        return LeftOut.UNWANTED if by_name is LeftOut.UNKNOWN and _covers(unwanted, path) else by_name

    @cached_property
    def _known(self) -> tuple[PatternTails, PatternTails, PatternTails]:
        built_in = (patterns for rule, patterns in self._rules if not (isinstance(rule, Files) and rule.added))
        credentials, unwanted = Patterns(self._root.credentials), Patterns(self._root.unwanted)
        return _split(built_in), _split([credentials]), _split([unwanted, self._never])

    def pattern_for(self, path: str, *, whole: bool = False) -> str:
        """A pattern for an unlisted path and those like it. Unless `whole`, it ends at the first unlisted folder."""
        *folders, name = path.split("/")
        tails, start = self.top, ""
        for folder in folders:
            inner = descend(tails, folder)
            start += (_without_ids(folder) if not inner else folder if is_fixed(tails, folder) else "*") + "/"
            if not inner and not whole:
                return start
            tails = inner
        stem, dot, ending = name.rpartition(".")
        # A folder's JSON files and databases are of all sorts, whereas its logs of one ending are alike.
        is_one_of_many = start and stem and ending.lower() != "json" and not is_database_file(name)
        return start + (f"*{dot}{_without_ids(ending)}" if is_one_of_many else _without_ids(name))

    def forbids(self, path: str) -> bool:
        return is_credential(path) or "/.git/" in f"/{path.lower()}/" or self._never.match(path)

    def could_match(self, path: str) -> bool:
        """A quick test that most other paths fail, so that an idle run need not load pathspec."""
        folder, slash, name = path.rpartition("/")
        return could_end(_tails_in(self.top, folder) if slash else self.top, name)

    def could_hold(self, folder: str) -> bool:
        return bool(reduce(descend, folder.strip("/").split("/"), self.top))

    def could_start_with(self, names: Iterable[str]) -> bool:
        """Whether a root with only these names in it could hold anything."""
        return any(map(self._first_names.fit, names))

    @cached_property
    def _first_names(self) -> "_NamePatterns":
        return _endings(frozenset(parts[:1] for parts in self.top))

    def could_hold_text(self, folder: str) -> bool:
        """Whether memories or instructions could lie in or below a folder."""
        top = _split(patterns for rule, patterns in self._rules if isinstance(rule, Files) and rule.kind.is_text)
        return bool(reduce(descend, folder.strip("/").split("/"), top))

    def holds_only_text(self, folder: str) -> bool:
        others = (patterns for rule, patterns in self._rules if not (isinstance(rule, Files) and rule.kind.is_text))
        # A pattern's wildcard, such as the one for a conversation's id, would also fit a folder called `memory`.
        *above, name = folder.strip("/").split("/")
        is_named = is_fixed(reduce(descend, above, self.top), name) and self.could_hold_text(folder)
        return is_named or not reduce(descend, [*above, name], _split(others))


def _covers(tails: PatternTails, path: str) -> bool:
    """Whether a pattern matches a path or a folder above it, without the cost of loading pathspec."""
    for name in filter(None, path.split("/")):
        if not tails or could_end(tails, name):
            return bool(tails)
        tails = descend(tails, name)
    return ("**",) in tails


def as_pattern(name: str) -> str:
    """A path in which only `*` and `?` are special."""
    return re.sub(r"[\x00-\x1f\[\]{}\\\ud800-\udfff]", "?", name)


def _without_ids(name: str) -> str:
    return re.sub(_ID_IN_NAME, "*", as_pattern(name))


def _split(all_patterns: Iterable[Patterns]) -> PatternTails:
    return frozenset(tuple(line.split("/")) for patterns in all_patterns for line in patterns.lines)


def descend(tails: PatternTails, folder: str) -> PatternTails:
    """What is left of the patterns inside a folder. If nothing is, the folder need not be listed."""
    folder = folder.lower()
    always, by_name, by_pattern = _by_first_part(tails)
    matched = [*by_name.get(folder, ()), *(rest for head, rest in by_pattern if fnmatchcase(folder, head))]
    return always.union(matched) if matched else always


@lru_cache(maxsize=16)  # files are asked about folder by folder
def _tails_in(top: PatternTails, folder: str) -> PatternTails:
    return reduce(descend, folder.split("/"), top)


def could_end(tails: PatternTails, name: str) -> bool:
    return _endings(tails).fit(name)


def is_fixed(tails: PatternTails, folder: str) -> bool:
    """Whether some pattern spells out this folder's name."""
    return any(len(parts) > 1 and parts[0] == folder.lower() for parts in tails)


@cache
def _by_first_part(tails: PatternTails) -> tuple[PatternTails, dict[str, list[Parts]], list[tuple[str, Parts]]]:
    """The tails that go on in every subfolder, those that do in one of a certain name, and those behind a wildcard."""
    always = {parts for parts in tails if parts[0] == "**"}
    by_name: dict[str, list[Parts]] = {}
    by_pattern = []
    for parts in (parts[1:] if parts[0] == "**" else parts for parts in tails):
        if len(parts) < 2:
            continue
        if parts[0] == "*":
            always.add(parts[1:])
        elif not _is_literal(parts[0]):
            by_pattern.append((parts[0], parts[1:]))
        else:
            by_name.setdefault(parts[0], []).append(parts[1:])
    return frozenset(always), by_name, by_pattern


class _NamePatterns:
    """Most are whole names or endings. Compiling those into expressions would take a tenth of an idle backup."""

    def __init__(self, patterns: Collection[str]) -> None:
        self._names = {one for one in patterns if _is_literal(one)}
        endings = {one for one in patterns if one.startswith("*") and _is_literal(one.lstrip("*"))}
        self._endings = tuple(one.lstrip("*") for one in endings)
        self._others = [(re.split(r"[*?[]", one)[0], one) for one in {*patterns} - self._names - endings]

    def fit(self, name: str) -> bool:
        if (name := name.lower()) in self._names or name.endswith(self._endings):
            return True
        return any(name.startswith(start) and fnmatchcase(name, pattern) for start, pattern in self._others)


def _is_literal(pattern: str) -> bool:
    return not set(pattern) & set("*?[")


@cache
def _endings(tails: PatternTails) -> _NamePatterns:
    return _NamePatterns({parts[-1] for parts in tails if len(parts) == 1 or (len(parts) == 2 and parts[0] == "**")})
