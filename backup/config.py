"""The configuration: one TOML file."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec

from backup.errors import HansardError, reason_of
from backup.files import replacing

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

S = TypeVar("S")
Extra = Literal["file-history", "shell-history"]
_CHOICES: dict[tuple[str, ...], str] = {
    ("sources",): 'must be "automatic" or a list, such as ["codex"]',
    ("include",): 'must be a list of "file-history" or "shell-history"',
    ("sync", "only"): 'must be a list of "history", "memory" or "instructions"',
}
_TABLES = {"exclude", "sync", "search", "remotes", "custom", "prices"}


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is refused: ignoring `exlude` would store what the user meant to keep out."""


class Exclude(Section, frozen=True):
    projects: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()


class Sync(Section, frozen=True):
    automatic: bool = False  # whether scheduled runs and the watcher write into the agents' folders
    sources: tuple[str, ...] = ()  # by default, the enabled ones
    only: tuple[Literal["history", "memory", "instructions"], ...] = ()


class Search(Section, frozen=True):
    meaning: bool = False  # whether every search also goes by meaning
    model: str | None = None  # a folder with the embedding model, in place of the hub's


class Config(Section, frozen=True):
    store: str | None = None
    sources: Literal["automatic"] | tuple[str, ...] = "automatic"
    projects: tuple[str, ...] = ()
    include: tuple[Extra, ...] = ()
    exclude: Exclude = Exclude()
    sync: Sync = Sync()
    search: Search = Search()
    on_failure: str | None = None
    # Checked by the modules that use them, through `check_section`.
    remotes: dict[str, Any] = {}
    custom: dict[str, Any] = {}
    prices: dict[str, Any] = {}


def load_config(path: Path) -> Config:
    if (values := read_toml(path)) is None:
        return Config()
    config = check_section(path, values, Config)
    _check_paths(path, config)
    return config


def read_toml(path: Path) -> dict[str, Any] | None:
    """None if there is no such file."""
    try:
        text = _read(path)
    except FileNotFoundError:
        return None
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "Correct it and run the command again."
        if "escape" in str(error) or "hex value" in str(error):
            hint += " A Windows path goes in single quotes: 'C:\\Users\\ada'."
        raise HansardError(f"{path} is not valid TOML: {error}", hint) from None


def _check_paths(file: Path, config: Config) -> None:
    """An empty one would stand for the whole home, and `"D:\\notes"` holds a line break."""
    for keys, paths in (
        (("store",), (config.store,) if config.store else ()),
        (("projects",), config.projects),
        (("search", "model"), (config.search.model,) if config.search.model else ()),
        (("exclude", "projects"), config.exclude.projects),
    ):
        if not all(map(str.strip, paths)):
            raise mistake(file, keys, "holds an empty path")
        if re.search(r"[\x00-\x1f]", "".join(paths)):
            raise mistake(file, keys, "holds a control character (a Windows path goes in single quotes)")
        _check_no_variable(file, keys, paths)
    _check_no_variable(file, ("exclude", "patterns"), config.exclude.patterns)


def _check_no_variable(file: Path, keys: tuple[str, ...], paths: tuple[str, ...]) -> None:
    """Taken as a folder's name, `$HOME/acme` would exclude nothing."""
    for path in paths:
        if variable := re.match(r"(\$\{?\w+\}?|%\w+%)(?:[\\/]|$)", path.strip()):
            raise mistake(file, keys, f"starts with {variable[1]}, but only `~` is expanded here")


def check_section(path: Path, value: object, shape: type[S], *keys: str) -> S:
    """Convert the value found under `keys`, or fail with the key and line that are wrong."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        what, _, where = str(error).partition(" - at ")
        unknown = re.findall(r"unknown field `(.*)`", what)
        reason = "is not a known key" if unknown else f"is wrong ({what[0].lower()}{what[1:]})"
        keys = (*keys, *re.findall(r"\.([^.\[`]+)", where), *unknown)
        if unknown and len(keys) > 1 and unknown[0] in set(Config.__struct_fields__) - _TABLES:
            reason += " there: it belongs above the first [table]"
        raise mistake(path, keys, _CHOICES.get(keys, reason)) from None


def mistake(path: Path, keys: tuple[str, ...], reason: str) -> HansardError:
    lines, number = _read(path).split("\n"), 0
    for key in keys:
        names_key = re.compile(rf"""^[^#]*?(?<![\w-]){re.escape(key)}["']?\s*[=.\]]""")
        number = next((n for n in range(number, len(lines)) if names_key.match(lines[n])), number)
    return HansardError(f"{path}, line {number + 1}: `{'.'.join(keys)}` {reason}", "Correct it and try again.")


@contextmanager
def editing_config(path: Path) -> Iterator["TOMLDocument"]:
    """Change the file, keeping its comments, order, line ends and byte-order mark. A link to it stays a link."""
    import tomlkit

    text, saved = (_read(path), path.read_bytes()) if path.exists() else ("", b"")
    document = tomlkit.parse(text)
    yield document
    line_end = "\r\n" if saved.count(b"\r\n") * 2 > saved.count(b"\n") else "\n"
    encoding = "utf-8-sig" if saved.startswith(codecs.BOM_UTF8) else "utf-8"
    with replacing(path.resolve()) as out:
        out.write(tomlkit.dumps(document).replace("\n", line_end).encode(encoding))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise
    except UnicodeDecodeError:
        raise HansardError(f"{path} is not UTF-8 text", "Save it as UTF-8 and try again.") from None
    except OSError as error:
        raise HansardError(f"could not read {path}: {reason_of(error)}", "Nothing was changed.") from None
