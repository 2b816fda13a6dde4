"""Deciding which paths below a root may be stored, or restored."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase, translate
from functools import cache, cached_property, reduce
from typing import TYPE_CHECKING

from backup.agents.declaration import Database, Files, Root

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# A second line of defence, for patterns that take a whole folder. It looks only at the file's name, since a line
# break in a folder's name defeats gitignore patterns.
_CREDENTIAL = re.compile(
    r"""\.env(\..*)? | \.netrc | \.npmrc | \.pypirc | id_(rsa|dsa|ecdsa|ed25519) | .*\.(pem|p12|pfx)
    | \.?(.*[-_.])?(auth|credentials?|creds|secrets?|oauth-tokens)\.(json|ya?ml|toml|enc) | \.git-credentials""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)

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
        return bool(self.lines) and self.spec.match_file(path.lower().replace("\n", " "))


class Allowlist:
    def __init__(self, root: Root) -> None:
        rules: tuple[Files | Database, ...] = (*root.databases, *root.files)
        self._rules = [(rule, Patterns(rule.patterns)) for rule in rules]
        self._never = Patterns(root.never)
        self.top = _split(patterns for _, patterns in self._rules)

    @property
    def first_rule(self) -> Files | Database:
        return self._rules[0][0]

    def rule_for(self, path: str) -> Files | Database | None:
        """The rule that allows a path below the root."""
        if not self.could_match(path) or self.forbids(path):
            return None
        return next((rule for rule, patterns in self._rules if patterns.match(path)), None)

    def forbids(self, path: str) -> bool:
        return is_credential(path) or "/.git/" in f"/{path.lower()}/" or self._never.match(path)

    def could_match(self, path: str) -> bool:
        """A quick test that most other paths fail, so that an idle run need not load pathspec."""
        *folders, name = path.split("/")
        return could_end(reduce(descend, folders, self.top), name)

    def could_start_with(self, names: Iterable[str]) -> bool:
        """Whether a root with only these names in it could hold anything."""
        return any(map(self._first_names.match, map(str.lower, names)))

    @cached_property
    def _first_names(self) -> re.Pattern[str]:
        return _endings(frozenset(parts[:1] for parts in self.top))

    def could_hold_text(self, folder: str) -> bool:
        """Whether memories or instructions could lie in or below a folder."""
        top = _split(patterns for rule, patterns in self._rules if isinstance(rule, Files) and rule.kind.is_text)
        return bool(reduce(descend, folder.strip("/").split("/"), top))


def _split(all_patterns: Iterable[Patterns]) -> PatternTails:
    return frozenset(tuple(line.split("/")) for patterns in all_patterns for line in patterns.lines)


def descend(tails: PatternTails, folder: str) -> PatternTails:
    """What is left of the patterns inside a folder. If nothing is, the folder need not be listed."""
    folder = folder.lower()
    always, by_name, by_pattern = _by_first_part(tails)
    matched = [*by_name.get(folder, ()), *(rest for head, rest in by_pattern if fnmatchcase(folder, head))]
    return always.union(matched) if matched else always


def could_end(tails: PatternTails, name: str) -> bool:
    return _endings(tails).match(name.lower()) is not None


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
        elif set(parts[0]) & set("*?["):
            by_pattern.append((parts[0], parts[1:]))
        else:
            by_name.setdefault(parts[0], []).append(parts[1:])
    return frozenset(always), by_name, by_pattern


@cache
def _endings(tails: PatternTails) -> re.Pattern[str]:
    names = {parts[-1] for parts in tails if len(parts) == 1 or (len(parts) == 2 and parts[0] == "**")}
    return re.compile("|".join(map(translate, sorted(names))) or "(?!)")
