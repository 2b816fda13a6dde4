"""`hansard export`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Annotated, BinaryIO, NamedTuple, cast

import typer

from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.files import replacing
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.reading import answered, nothing_found
from hansard.export import ExportFormat
from hansard.export.preparing import ExportedConversation, Exporter, ExportOptions
from hansard.export.scrubbing import TextScrubber, compiled
from hansard.terminal import note, progress_bar, warn
from hansard.web.documents import document, file_stem
from hansard.web.visit import names_of
from hansard.wording.text import counted, tilde
from memory.archive import FilterOptions, one_conversation
from memory.index.conversations import list_conversations
from memory.index.records import IndexedConversation

app = command_app()
EXAMPLES = examples(
    "hansard export last --output chat.html",
    "hansard export 5194d168 --no-tools --redact 'acme|ticket-\\d+' > chat.md",
    "hansard export --project . --since 7d --format json --output exports/",
)
_SUFFIXES = {f".{format}": format for format in ExportFormat}
_SUFFIXES |= {".markdown": ExportFormat.MARKDOWN, ".htm": ExportFormat.HTML}
_SPOOLED = 16 << 20
_IDS_HELP = "Ids, their starts, or `last`. Without any, all that the filters choose."
_FORMAT_HELP = "md, html or json. By default the file's extension, or md."
_OUTPUT_HELP = "Write to this file, or a file for each into this folder."


class ExportFile(NamedTuple):
    path: Path | None  # None for standard output
    conversations: list[IndexedConversation]
    is_list: bool


@app.command(epilog=EXAMPLES)
def export(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help=_IDS_HELP, show_default=False)] = None,
    format: Annotated[
        ExportFormat | None, typer.Option("--format", metavar="FORMAT", case_sensitive=False, help=_FORMAT_HELP)
    ] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="PATH", help=_OUTPUT_HELP)] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that are there.")] = False,
    no_tools: Annotated[bool, typer.Option("--no-tools", help="Leave out tool calls, files and commits.")] = False,
    redact: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Take out this regular expression. Repeatable.")
    ] = None,
    keep_reasoning: Annotated[bool, typer.Option("--keep-reasoning", help="Include the model's reasoning.")] = False,
    keep_home: Annotated[bool, typer.Option("--keep-home", help="Do not shorten the home folder to ~.")] = False,
    keep_secrets: Annotated[bool, typer.Option("--keep-secrets", help="Do not strip credentials.")] = False,
    source: flags.Source = None,
    project: flags.Project = None,
    machine: flags.Machine = None,
    since: flags.Since = None,
    until: flags.Until = None,
    dry_run: flags.DryRun = False,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    store: flags.Store = None,
) -> None:
    """Write conversations as Markdown, JSON or one self-contained HTML page, to share or to keep.

    By default it strips credentials, shortens the home folder to ~ and leaves out reasoning. It says what it removed.
    """
    filters = FilterOptions(source, project, machine, since, until)
    if not (ids or any(filters)):
        raise UsageError("say what to export", "Give ids, `last`, or filters. `--since all` chooses everything.")
    if as_json and format not in (None, ExportFormat.JSON):
        raise UsageError(f"--json and --format {format} cannot be used together", "Choose one.")
    named = _SUFFIXES.get(Path(output or "").suffix.lower(), ExportFormat.MARKDOWN)
    chosen_format = ExportFormat.JSON if as_json else format or named
    options = ExportOptions(keep_secrets, keep_home, keep_reasoning, not no_tools, tuple(map(compiled, redact or ())))
    context = Context.load(store)

    def write(db: Connection, spool: BinaryIO) -> tuple[list[ExportFile], Exporter]:
        found = _chosen(context, db, ids or [], filters)
        files = _files(found, output, chosen_format, options, is_list=len(ids or ()) != 1)
        _check_free(files, overwrite=overwrite)
        exporter, names = Exporter(context, db, options), names_of(context)
        spool.seek(0)
        spool.truncate()
        prepared = _with_progress(exporter.prepared(found), len(found))
        for file in files:
            own = (next(prepared) for _ in file.conversations)
            _write(document(chosen_format, own, names, is_list=file.is_list), file.path, spool, dry_run=dry_run)
        prepared.close()
        return files, exporter

    # A damaged index is rebuilt and asked again, so nothing is printed until the whole answer is there.
    with tempfile.SpooledTemporaryFile(_SPOOLED) as spool:
        files, exporter = answered(context, lambda db: write(db, cast(BinaryIO, spool)))
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
        sys.stdout.flush()
    _report(files, exporter, dry_run=dry_run)


def _chosen(context: Context, db: Connection, ids: Sequence[str], filters: FilterOptions) -> list[IndexedConversation]:
    only = filters.parse(context, db)
    if ids:
        return list(dict.fromkeys(one_conversation(db, id, only) for id in ids))
    if found := list_conversations(db, only, order="oldest"):
        return found
    raise HansardError("nothing was exported", nothing_found(db, "conversations", only))


def _files(
    found: list[IndexedConversation], output: str | None, format: ExportFormat, options: ExportOptions, *, is_list: bool
) -> list[ExportFile]:
    if output in (None, "", "-"):
        return [ExportFile(None, found, is_list)]
    path = Path(os.path.expanduser(output or ""))
    is_new_folder = not path.exists() and (str(output).endswith(("/", os.sep)) or (is_list and not path.suffix))
    if not (is_new_folder or path.is_dir()):
        return [ExportFile(path, found, is_list)]
    files: dict[str, ExportFile] = {}
    scrubber = TextScrubber(options.patterns, ())  # An id may be a name that the user gave.
    for one in found:
        name = stem = file_stem(one._replace(id=scrubber.text(one.id)))
        number = 1
        while name.lower() in files:  # Some file systems ignore letter case.
            number += 1
            name = f"{stem}-{number}"
        files[name.lower()] = ExportFile(path / f"{name}.{format}", [one], is_list=False)
    return list(files.values())


def _check_free(files: Iterable[ExportFile], *, overwrite: bool) -> None:
    for path in (file.path for file in files if file.path):
        if not overwrite and path.is_file() and path.stat().st_size:
            hint = "Nothing was written. Name another place, or add --overwrite."
            raise HansardError(f"{tilde(path)} is there already", hint)


def _with_progress(prepared: Iterator[ExportedConversation], total: int) -> Generator[ExportedConversation, None, None]:
    with progress_bar("Exporting", in_bytes=False) as progress:
        for done, one in enumerate(prepared):
            progress(done, total)
            yield one


def _write(pieces: Iterable[bytes], path: Path | None, spool: BinaryIO, *, dry_run: bool) -> None:
    if dry_run:
        for _ in pieces:  # Making the document is what counts the removals.
            pass
    elif path is None:
        spool.writelines(pieces)
    elif path.exists() and not path.is_file():  # A pipe or a device must not be replaced by a file.
        with path.open("wb") as stream:
            stream.writelines(pieces)
    else:
        with replacing(path.resolve(), durable=False) as draft:
            draft.writelines(pieces)


def _report(files: list[ExportFile], exporter: Exporter, *, dry_run: bool) -> None:
    count, path = sum(len(file.conversations) for file in files), files[0].path
    where = f" to {tilde(path.parent if len(files) > 1 else path)}" if path else ""
    done = f"{'Would export' if dry_run else 'Exported'} {counted(count, 'conversation')}{where}."
    note(f"{done} {exporter.removed.in_words()}")
    for pattern in exporter.options.patterns:
        if not exporter.matches[pattern.pattern]:
            warn(f"--redact {pattern.pattern} matched nothing")
    if exporter.options.keep_secrets:
        warn("credentials were not stripped, so take care where this goes")
