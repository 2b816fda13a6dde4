"""The `hansard` command: start-up, and the one place where an error becomes a message and an exit code."""

import errno
import gc
import io
import os
import sys

# Inherited from a git hook, these would point git at another repository than the one that we name.
_GIT_REDIRECTS = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)


def main() -> None:
    gc.set_threshold(100_000)  # we make many small records and few cycles
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Into a pipe or a file, Windows would write its old code page, which lacks most of the world's letters.
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")
    if sys.platform == "win32":  # it would run a git.exe from the current folder, which is someone's project
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    code = run(sys.argv[1:])
    gc.freeze()  # or Python's last collections take a tenth of a quick command's time
    sys.exit(code)


def run(arguments: list[str]) -> int:
    if arguments[:1] == ["hook"]:  # an agent is waiting, so this loads neither typer nor git
        from hansard import hooks

        return hooks.main(arguments[1:])

    from backup.errors import HansardError, message_of
    from hansard.terminal import show_error, warn
    from hansard.wording.remedies import hint_of

    for name in _GIT_REDIRECTS:
        os.environ.pop(name, None)
    try:
        code = _dispatch(arguments)
        if sys.stdout:
            sys.stdout.flush()
        if code in (0, 3) and "_HANSARD_COMPLETE" not in os.environ:
            from hansard.wording.health import reminder

            if text := reminder(arguments):
                warn(text)
    except HansardError as error:
        from hansard.wording.health import hint_if_store_was_lost

        show_error(error.message, hint_if_store_was_lost(error, arguments) or hint_of(error))
        return error.exit_code
    except OSError as error:
        if _reader_has_left(error):  # such as `head`, with all that it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        show_error(message_of(error), "Nothing in the store was lost. Put that right and try again.")
        return 1
    except KeyboardInterrupt:
        return 130
    return code


def _reader_has_left(error: OSError) -> bool:
    if sys.stdout and error.errno == errno.EINVAL and not error.filename:  # as Windows reports it, and much else
        try:
            os.write(sys.stdout.fileno(), b"\n")
        except OSError:
            return True
    return bool(sys.stdout) and isinstance(error, BrokenPipeError)


def _dispatch(arguments: list[str]) -> int:
    try:
        if "_HANSARD_COMPLETE" in os.environ or not _run_if_plain(arguments):
            from hansard.cli.commands import app

            app(arguments, prog_name="hansard")
    except SystemExit as end:
        return end.code if isinstance(end.code, int) else int(end.code is not None)
    return 0


def _run_if_plain(arguments: list[str]) -> bool:
    """Run an everyday command that has next to nothing to parse. Loading typer would take longer than its work does."""
    match arguments:
        case ["backup"] | ["memory", "backup"]:
            from hansard.cli.backup_report import back_up_and_report

            back_up_and_report()
        case ["sync"] | ["sync", "--yes"]:
            from hansard.cli.sync_report import sync_and_report

            sync_and_report(yes="--yes" in arguments)
        case ["replay"]:
            from hansard.cli.replay_report import replay_and_report

            replay_and_report()
        case ["search", "--meaning", *words] | ["search", *words] if _are_words(words):
            from hansard.cli.search_report import search_and_report
            from hansard.pager import paged

            with paged():
                search_and_report(words, by_meaning=True if "--meaning" in arguments else None)
        case _:
            return False
    return True


def _are_words(arguments: list[str]) -> bool:
    return bool(arguments) and not any(argument.startswith("-") for argument in arguments)
