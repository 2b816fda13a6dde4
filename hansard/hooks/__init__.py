"""`hansard hook --agent=ID --store=PATH --cache=PATH [--env=NAME=VALUE ...] ACTION...`, which agents run.

It reads an event as JSON, and prints nothing or one answer. Whatever goes wrong, it logs why and exits with 0. An
agent is waiting, so nothing here loads typer, git or the configuration, and each action imports only what it needs.
"""

import _thread
import json
import os
import sys

from hansard.hooks.event import MAX_INPUT, GiveUp, HookEvent
from hansard.hooks.notes import note_call

DEADLINE = 1.5  # seconds. Far above the usual, for a cold disk; and below every agent's timeout.


class HookCall:
    def __init__(self, arguments: list[str]) -> None:
        options = [argument[2:].partition("=")[::2] for argument in arguments if argument.startswith("--")]
        self.actions = [argument for argument in arguments if not argument.startswith("-")]
        self.agent, self.store, self.cache = (dict(options).get(name, "") for name in ("agent", "store", "cache"))
        self.variables = dict(value.partition("=")[::2] for name, value in options if name == "env")

    def note(self, error: str = "") -> None:
        note_call(self.cache, self.agent, " ".join(self.actions), error)


def main(arguments: list[str]) -> int:
    call = HookCall(arguments)
    if not (call.agent and os.path.isabs(call.store) and os.path.isabs(call.cache)):
        print("hansard hook: agents run this, with the arguments that `hansard install` gives them", file=sys.stderr)
        return 0
    running, ending = _thread.allocate_lock(), _thread.allocate_lock()

    def watch() -> None:
        """A thread, since the wait may be for input, the disk or a query."""
        if not running.acquire(timeout=DEADLINE) and ending.acquire(blocking=False):
            call.note(f"no answer within {DEADLINE} s")
            os._exit(0)

    running.acquire()
    _thread.start_new_thread(watch, ())
    answer = error = ""
    try:
        answer = _answer(call)
    except GiveUp as reason:
        error = str(reason)
    except (Exception, KeyboardInterrupt) as fault:  # even a bug of ours must not reach the agent
        error = f"{type(fault).__name__}: {fault}"
    ending.acquire()  # so an answer is whole or absent
    running.release()
    try:
        print(answer, end="", flush=True)
    except OSError:
        error = "the agent did not wait for the answer"
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    call.note(error)
    return 0


def _answer(call: HookCall) -> str:
    from hansard.hooks.actions import perform

    event = HookEvent(sys.stdin.buffer.read(MAX_INPUT + 1))
    if not (text := perform(call, event)):
        return ""
    return json.dumps({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}) + "\n"
