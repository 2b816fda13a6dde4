"""Running something in a process of its own, which gets `kill -9` at one of its system calls."""

import json
import os
import signal
import sys
import threading
import time

import pytest

from tests.support import posix_only

MAY_FORK = [posix_only, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]
_EVENTS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "subprocess.Popen"}


def run_in_child(work, point=None, delay=0.0, *, alone=False, first=""):
    """Returns the time of each event, or None if it was killed. `alone` spares its gits, as a plain `kill` does.

    Events are counted from the one that names `first`, such as a part of a path.
    """
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with open(reader, "rb") as report:
            times = report.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL), f"the run ended with {status}"
        return None if status else json.loads(times)
    status, times = 70, []
    try:
        os.setsid()
        kill = (os.kill if alone else os.killpg), (os.getpid(), signal.SIGKILL)

        def watch(event, details):
            only_reads = event == "open" and not details[2] & (os.O_WRONLY | os.O_RDWR)
            if event in _EVENTS and not only_reads and (times or first in str(details)):
                times.append(time.monotonic())
                if len(times) - 1 == point:
                    threading.Timer(delay, *kill).start() if delay else kill[0](*kill[1])

        sys.addaudithook(watch)
        status = work() or 0
        os.write(writer, json.dumps([*times, time.monotonic()]).encode())
    finally:
        os._exit(status)
