"""Recall for a failed command: the steps between an earlier, identical failure and that command's next success."""

import re
from collections.abc import Iterator

from memory.index.conversations import by_number
from memory.index.filters import storable
from memory.index.schema import CALL_BITS, CONVERSATION_SHIFT, position_of, span_of
from memory.index.terms import spelled
from memory.recall.exchanges import exchange_at
from memory.recall.quoting import Quote, Recalled, cited, one_line, within_budget
from memory.recall.scope import RecallScope

_OUTPUT_END_LENGTH = 6_000
_MAX_FAILURES = 20
_MAX_REPAIR_CALLS = 40

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}[A-Za-z]")
_ERROR_WORD = re.compile(
    r"error|exception|fatal|panic|fail|denied|refused|not found|no such|cannot|can't|could ?n[o']t|unable|missing"
    r"|invalid|unsupported|undefined|unknown|unresolved|timed out|already|err[_!]"
)
# Agents and test runners print these for every failure, so they identify none.
_BOILERPLATE = re.compile(
    r"exit(?:ed with)? (?:code|status)|^error: \(none\)|^command:|^\W*\d+ (?:failed|errors?)\b|^\W*(?:raise|except) "
    r"|complete log|^tests?(?: suites| result)?:|^make.*\*\*\*|could not compile|build failed"
)
_LABEL = re.compile(r"^(?:output|stdout|stderr|error): ")
# Folders, addresses and numbers differ from one run to the next.
_VARYING = re.compile(r"(?<![\w.@~-])(?:[a-z]:|[.~]{1,2})?[/\\](?:[\w.@-]+[/\\])+|\b0x[0-9a-f]+|\b\d+(?:ms|s)?\b")
_READ_ONLY_COMMAND = re.compile(
    r"(?:cat|cd|echo|find|grep|head|ls|nl|pwd|rg|sed -n|tail|wc|which|git (?:diff|log|show|status))\b[^>&;]*"
)


def repair_for(scope: RecallScope, command: str, output: str) -> Recalled | None:
    # A command such as `cat` or `grep` can print error messages that are not its own.
    if _READ_ONLY_COMMAND.fullmatch(command.strip()) or not (errors := _error_lines(output)):
        return None
    error = errors[-1]
    if (key := f"failure {error}") in scope.told:
        return None
    for number, failed_command, time in _same_failures(scope, error):
        if steps := _repair_steps(scope, number, failed_command):
            conversation = by_number(scope.db, number >> CONVERSATION_SHIFT)
            place = cited(conversation, time, position_of(number))
            text = (
                f"`{one_line(failed_command, 100)}` failed like this in {place}, and worked after: {'; '.join(steps)}"
            )
            if (exchange := exchange_at(scope.db, number)) and exchange.key not in scope.told:
                text += f"\nThe agent then said: {one_line(exchange.reply, 300)}"
            return within_budget("repair", "", [Quote(text, (key,))])
    return None


def _error_lines(output: str) -> list[tuple[str, ...]]:
    """The error lines of the output, each as the runs of words that would be the same next time."""
    if len(output) > 2 * _OUTPUT_END_LENGTH:
        output = f"{output[:_OUTPUT_END_LENGTH]}\n{output[-_OUTPUT_END_LENGTH:]}"
    found = []
    for line in _COLOUR.sub("", storable(output)).lower().splitlines():
        if _ERROR_WORD.search(line := line.strip()[:400]) and not _BOILERPLATE.search(line):
            while _LABEL.match(line):
                line = _LABEL.sub("", line)
            runs = tuple(filter(None, (" ".join(re.findall(r"[^\W_]+", run)) for run in _VARYING.split(line))))
            if len(" ".join(runs).split()) >= 3:
                found.append(runs)
    return found


def _same_failures(scope: RecallScope, error: tuple[str, ...]) -> Iterator[tuple[int, str, float | None]]:
    """Earlier calls that failed with this error: this project's before others, and then newest first."""
    (others, other_values), (here, here_values) = scope.others(), scope.here()
    rows = scope.db.execute(
        f"""SELECT k.number, k.command, m.time, k.result, {here} FROM call_words AS w
            CROSS JOIN calls AS k ON k.number = w.rowid
            CROSS JOIN conversations AS c ON c.number = k.number >> {CONVERSATION_SHIFT}
            CROSS JOIN messages AS m ON m.number = k.number >> {CALL_BITS} << {CALL_BITS}
            WHERE call_words MATCH ? AND k.failed AND k.command IS NOT NULL AND NOT m.copy AND {others}
            ORDER BY w.rowid DESC LIMIT {_MAX_FAILURES}""",
        [*here_values, " AND ".join(f'"{spelled(run)}"' for run in error[:6]), *other_values],
    )
    for number, command, time, result, _ in sorted(rows, key=lambda row: (-row[4], -(row[2] or 0))):
        if error in _error_lines(result or ""):
            yield number, command, time


def _repair_steps(scope: RecallScope, failure: int, command: str) -> list[str]:
    """The last few steps before the command succeeded. Empty if it never did, or if a plain retry was enough."""
    later = scope.db.execute(
        f"""SELECT command, failed, (SELECT group_concat(name, ', ') FROM files WHERE call = number AND action = 'edit')
            FROM calls WHERE number > ? AND number <= ? ORDER BY number LIMIT {_MAX_REPAIR_CALLS}""",
        [failure, span_of(failure >> CONVERSATION_SHIFT)[1]],
    )
    steps, wanted = [], command.split()
    for other, failed, edited in later:
        if failed:
            continue
        if other and _is_rerun(other.split(), wanted):
            steps += [f"running it as `{one_line(other, 160)}`"] if other.split() != wanted else []
            return list(dict.fromkeys(steps))[-4:]
        if edited:
            steps.append(f"editing {one_line(edited, 80)}")
        elif other and not _READ_ONLY_COMMAND.fullmatch(other.strip()):
            steps.append(f"`{one_line(other, 100)}`")
    return []


def _is_rerun(words: list[str], wanted: list[str]) -> bool:
    """Whether a command is the wanted one, perhaps with more options or after another."""
    rest = iter(words)
    if wanted[1:]:
        return all(word in rest for word in wanted)
    return (words[-1:] == wanted and not {"install", "add", "which"} & {*words}) or words[:1] == wanted
