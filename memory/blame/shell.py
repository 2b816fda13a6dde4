"""Guesses from a shell command's text which files it writes, and whether it makes a commit. Nothing is run."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from backup.paths import is_absolute

_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?[ \t]*\\?['\"]?(\w+)")
_OPERATORS = "();<>|&\n"
_REDIRECTS = (">", ">>", ">|", "&>", "&>>")
_PREFIXES = ("sudo", "env", "command", "time", "nohup", "then", "else", "do", "{", "!")
_WRITE_THEIR_OPERANDS = ("tee", "touch", "truncate", "set-content", "add-content", "out-file")
_OUTPUT_OPTIONS = ("--output", "--out", "--outfile", "--output-file")
_SHORT_OUTPUT_OPTIONS = {"curl": "-o", "wget": "-O", "sort": "-o", "pandoc": "-o", "dot": "-o"}
_SCRIPT_WRITES = re.compile(
    r"""\bopen\(\s*['"]([^'"\n]{1,400})['"]\s*,\s*(?:mode=)?['"][wax]"""
    r"""|\bPath\(\s*['"]([^'"\n]{1,400})['"]\s*\)\.write_"""
    r"""|\b(?:write|append)File(?:Sync)?\(\s*['"]([^'"\n]{1,400})['"]"""
)
_COMMITTING = ("commit", "cherry-pick", "revert", "merge")


def files_written(command: str) -> list[str]:
    """With `/`, and from the folder in which the command starts unless they are absolute or start with `~`."""
    folder, written = "", []
    for words in _simple_commands(command):
        if words[0] in ("cd", "pushd") and len(words) > 1:
            folder = below(folder, words[-1])
        written += [below(folder, path) for path in _targets(words)]
    return written + [below(folder, "".join(paths)) for paths in _SCRIPT_WRITES.findall(command)]


def commit_arguments(command: str) -> list[list[str]]:
    """What follows `git` and its own options, each time that the command has git make a commit."""
    found = []
    for program, *words in _simple_commands(command):
        if _name(program) == "git":
            while words and words[0].startswith("-"):
                words = words[2:] if words[0] in ("-C", "-c", "--git-dir", "--work-tree") else words[1:]
            if words and words[0] in _COMMITTING and not {"--dry-run", "--no-commit", "--abort"} & set(words):
                found.append(words)
    return found


def below(folder: str, path: str) -> str:
    is_whole = is_absolute(path) or path.startswith("~")
    return posixpath.normpath(posixpath.join("" if is_whole else folder, path).replace("\\", "/"))


def _name(program: str) -> str:
    return posixpath.basename(program).lower().removesuffix(".exe")


def _targets(words: list[str]) -> Iterator[str]:
    plain: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        if before in _REDIRECTS:
            yield word
            if plain and plain[-1] in ("1", "2"):  # The number of the stream is no operand.
                plain.pop()
        elif not (_is_redirection(before) or _is_redirection(word)):
            plain.append(word)
    if plain[:2] == ["git", "mv"]:
        del plain[0]
    if not plain:
        return
    program, arguments = _name(plain[0]), plain[1:]
    operands = [word for word in arguments if not word.startswith("-")]
    is_in_place = any(re.match(r"-[a-zA-Z0]{0,3}i|--in-place", word) for word in arguments)
    if program in _WRITE_THEIR_OPERANDS or (program in ("sed", "perl") and is_in_place):
        yield from operands
    elif program in ("cp", "mv") and len(operands) > 1:
        # The text does not tell whether the last operand is a folder.
        yield operands[-1]
        yield from (posixpath.join(operands[-1], posixpath.basename(source)) for source in operands[:-1])
    for before, word in zip(plain, arguments, strict=False):
        if before in _OUTPUT_OPTIONS or before == _SHORT_OUTPUT_OPTIONS.get(program):
            yield word
        elif word.partition("=")[0] in _OUTPUT_OPTIONS:
            yield word.partition("=")[2]


def _is_redirection(word: str) -> bool:
    return bool(word) and not word.strip("<>&|")


def _simple_commands(command: str) -> Iterator[list[str]]:
    """Each one's words and redirections, without what only prefixes a command."""
    lexer = shlex.shlex(_without_here_documents(command).replace("\\\n", " "), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    with suppress(ValueError):  # After a quote that is never closed, what came before still counts.
        for word in lexer:
            if word and not word.strip(_OPERATORS) and not {"<", ">"} & set(word):
                if words:
                    yield words
                words = []
            elif words or not (word in _PREFIXES or re.match(r"\w+=", word)):
                words.append(word)
    if words:
        yield words


def _without_here_documents(command: str) -> str:
    """Their text is not commands, and neither is a line that is only a comment."""
    kept, end = [], None
    for line in command.split("\n"):
        if end is not None:
            end = None if line.strip() == end else end
        elif not line.lstrip().startswith("#"):
            kept.append(line)
            end = start[1] if (start := _HERE_DOCUMENT.search(line)) else None
    return "\n".join(kept)
