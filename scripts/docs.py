"""Write the generated pages of the manual: `python -m scripts.docs`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hansard.cli.commands import COMMANDS, load_command
from scripts.agents_table import with_agents_table

DOCS = Path(__file__).resolve().parent.parent / "docs"
_INTRODUCTION = """# Commands

Generated from `--help` by `just docs`.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 done in part (what is missing is named). Results go to stdout and
problems to stderr. Nothing prompts without a terminal. `hansard --install-completion` sets up bash, zsh, fish or
PowerShell to complete commands, ids and names.

| Common option | Meaning |
|---|---|
| `--store PATH` | Use this store. Otherwise `HANSARD_STORE`, the [configuration](configuration.md), or the default. |
| `--json` | Print [JSON](json.md). Later releases may add fields, and never take one away. |
| `--dry-run` | Show what would be done, and change nothing. |
| `--yes`, `-y` | Go ahead without asking. |
| `--source ID` | Only this agent. Repeatable. |
| `--project PATH` | Only this project and those below it. |
| `--machine NAME` | Only this machine, by name or id. |
| `--since WHEN` | Only from then on: 12h, 30d, 2026-03-01 or all. |
| `--until WHEN` | Only up to then, that day included. |
| `--limit, -n N` | Show at most this many; 0 for all. |
"""
_COMMON = ("--store", "--json", "--dry-run", "--yes")


def every_command() -> Iterator[tuple[str, Any]]:
    """Each command that a user can run, with its full name."""

    def below(name: str, command: Any) -> Iterator[tuple[str, Any]]:
        if not hasattr(command, "commands"):
            yield name, command
        for part, inner in getattr(command, "commands", {}).items():
            if not inner.hidden:
                yield from below(f"{name} {part}", inner)

    for commands in COMMANDS.values():
        for name in commands:
            yield from below(f"hansard {name}", load_command(name))


def examples_of(command: Any) -> list[str]:
    return [line.strip().replace("\\[", "[") for line in (command.epilog or "").splitlines()[1:] if line.strip()]


def command_reference() -> str:
    sections, first_names = [_INTRODUCTION], {}
    for name, command in every_command():
        first = first_names.setdefault(command.help, name)
        sections.append(_section(name, command) if first == name else f"## {name}\n\nThe same as `{first}`.\n")
    return "\n".join(sections)


def _section(name: str, command: Any) -> str:
    parameters = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
    own = [parameter for parameter in parameters if not _is_common(parameter)]
    common = [f"`{parameter.opts[0]}`" for parameter in parameters if parameter not in own]
    rows = [_row(parameter) for parameter in own]
    paragraphs = (
        f"## {name}",
        inspect.cleandoc(command.help),
        "\n".join(["| | |", "|---|---|", *rows]) if rows else "",
        f"Takes {', '.join(common)}." if common else "",
        "\n".join(["```sh", *examples_of(command), "```"]),
    )
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _is_common(parameter: Any) -> bool:
    """A filter is listed again by a command that gives it another meaning."""
    return parameter.opts[0] in _COMMON or _row(parameter) in _INTRODUCTION.splitlines()


def _row(parameter: Any) -> str:
    return f"| `{_cell(_spelling(parameter))}` | {_cell(parameter.help or '')} |"


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.metavar or parameter.name.upper()
        return name if parameter.required or name.startswith("[") else f"[{name}]"
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    return ", ".join([*parameter.opts, *parameter.secondary_opts]) + value


def _cell(text: str) -> str:
    return text.replace("|", "\\|")


def main() -> None:
    (DOCS / "commands.md").write_text(command_reference(), encoding="utf-8", newline="\n")
    agents = DOCS / "agents.md"
    agents.write_text(with_agents_table(agents.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
