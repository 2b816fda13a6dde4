"""`hansard search`."""

import re
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.search_report import DEFAULT_LIMIT, search_and_report
from memory.archive import FilterOptions
from memory.meaning.download import HUB_MEGABYTES

app = command_app()
EXAMPLES = examples(
    "hansard search invoice rounding",
    "hansard search --meaning why were the totals a penny out",
    "hansard search '\"connection reset\"' --project . --since 30d",
)


class _AnyText(TyperCommand):
    """Takes `--force` or `-bash: not found` as words. Only what looks like a slip for an option is refused."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [name for parameter in self.get_params(ctx) for name in parameter.opts + parameter.secondary_opts]
        end = args.index("--") if "--" in args else len(args)
        typed = [f" {word}" if word.startswith("-") and not _is_option(word, options) else word for word in args[:end]]
        return super().parse_args(ctx, typed + args[end:])


def _is_option(word: str, options: list[str]) -> bool:
    name = word.partition("=")[0]
    if name in options or re.fullmatch(r"-n\d+", word):
        return True
    from difflib import get_close_matches

    return len(name) < 20 and bool(get_close_matches(name, options, cutoff=0.83))


@app.command(cls=_AnyText, epilog=EXAMPLES)
def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help='Any text. "Double quotes" make a phrase.')],
    within: Annotated[
        str | None, typer.Option("--in", metavar="ID", help="Show every hit in one conversation.")
    ] = None,
    by_meaning: Annotated[
        bool | None,
        typer.Option(
            "--meaning/--no-meaning",
            help=f"Also find what says it in other words. The first use downloads a model of {HUB_MEGABYTES} MB.",
            show_default=False,
        ),
    ] = None,
    source: flags.Source = None,
    project: flags.Project = None,
    machine: flags.Machine = None,
    since: flags.Since = None,
    until: flags.Until = None,
    limit: flags.Limit = DEFAULT_LIMIT,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Search all conversations and memories, and show the best hit of each.

    A hit has all the words in one message, tool call, title or memory. Parts of identifiers count as words.
    If nothing has them all, the exchanges that match best are shown, so a question works too.
    """
    filters = FilterOptions(source, project, machine, since, until)
    search_and_report(words, filters, within=within, by_meaning=by_meaning, limit=limit, as_json=as_json, store=store)
