"""What the rig needs to know of an agent. Each module of `drivers/` has one subclass, named `Agent`."""

import importlib
import platform
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.agents.rig import terminal
from tests.agents.rig.seal import INSTALLED

KEY = "rig-dummy-key-5c1f"
MODULES = f"{INSTALLED}/node_modules"
ARCH = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())
NAMES = sorted(path.stem.replace("_", "-") for path in Path(__file__).with_name("drivers").glob("*.py"))


@dataclass(frozen=True)
class Outcome:
    returncode: int = 0
    stdout: str = ""
    stderr: str = ""
    id: str | None = None  # of the conversation


def run(argv, stdin=""):
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, errors="replace")
    return Outcome(done.returncode, done.stdout, done.stderr)


def answer_to(prompt):
    """The terminal step that waits until the model has answered `prompt`."""
    return f"wait:Done: {re.escape(prompt.split()[0])}"


def load(name):
    return importlib.import_module(f"tests.agents.rig.drivers.{name.replace('-', '_')}").Agent()


class Driver:
    """Its actions run inside the seal, in the project folder."""

    package = None  # what to install
    command = ""  # the agent's name on PATH
    program = ()  # what that name runs
    id_pattern = ""  # finds the conversation's id in a headless run's output

    def environment(self):
        return {}

    def files(self):
        """Files to put in the seal's settings folder, by name."""
        return {}

    def dialogs(self):
        """First-run questions, and the keys that answer them."""
        return {}

    def arguments(self, prompt, conversation):
        """The arguments of a headless run, which continues `conversation` unless that is None."""
        raise NotImplementedError

    def list(self):
        raise NotImplementedError

    def new(self, prompt):
        return self.resume(None, prompt)

    def resume(self, conversation, prompt):
        done = self.raw(*self.arguments(prompt, conversation))
        return Outcome(done.returncode, done.stdout, done.stderr, conversation or self.find_id(done))

    def find_id(self, done):
        found = re.search(self.id_pattern, done.stdout + done.stderr)
        return found and found[1]

    def raw(self, *args):
        return run([self.command, *args])

    def tui(self, steps, args=()):
        return self.tui_of([self.command, *args], steps)

    def tui_of(self, argv, steps):
        """For a command that starts the agent."""
        return Outcome(stdout=terminal.interact(argv, steps, self.dialogs()))

    def launcher(self):
        return f'#!/bin/sh\nexec {shlex.join(self.program)} "$@"\n'
