"""Every test gets a scratch home, and nothing in the environment that points at the real one."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest

from backup.context import Context
from backup.store import Store
from fixtures.home import Home
from hansard.main import run
from tests.support import UNDER_WINE

_KEPT = ("PYTEST_", "HANSARD_RIG_", "HANSARD_TEST_", "HYPOTHESIS_", "PLAYWRIGHT_", "COVERAGE_")


class Printed(str):
    """Output on Windows, in which a test finds a path that it spells with `/`."""

    def __contains__(self, text):
        return text.replace("\\", "/") in self.replace("\\", "/")

    def __add__(self, other):
        return Printed(f"{self}{other}")


@dataclass
class Result:
    code: int
    out: str
    err: str

    def __post_init__(self):
        if os.name == "nt":
            self.out, self.err = Printed(self.out), Printed(self.err)

    @property
    def json(self):
        return json.loads(self.out)


class Hansard:
    """Runs the real command line. `hansard(...)` fails the test unless the exit code is `expect` (None: any)."""

    def __init__(self, monkeypatch, home):
        self._monkeypatch = monkeypatch
        self.use(home)

    def use(self, home):
        """Become the user of another home."""
        self.home = home
        for name in os.environ.keys() - home.env().keys():
            if not name.startswith(_KEPT) and name != "CI":
                self._monkeypatch.delenv(name)
        for name, value in (home.env() | {"PATH": os.environ["PATH"], "COLUMNS": "120"}).items():
            self._monkeypatch.setenv(name, value)
        return self

    def __call__(self, *arguments, expect=0, stdin=""):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", "\n") for _ in range(2))
        with self._monkeypatch.context() as patch, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), "utf-8"))
            code = run([str(argument) for argument in arguments])
        texts = [stream.detach().getvalue().decode(errors="surrogateescape") for stream in (out, err)]
        return self._checked(Result(code, *texts), arguments, expect)

    def json(self, *arguments, expect=0):
        return self(*arguments, "--json", expect=expect).json

    def command(self, *arguments):
        """The same as a command line, for tests that need a process of their own."""
        return [sys.executable, "-P", "-m", "hansard", *map(str, arguments)]

    def process(self, *arguments, expect=0, stdin="", **options):
        done = subprocess.run(self.command(*arguments), input=stdin, capture_output=True, encoding="utf-8", **options)
        return self._checked(Result(done.returncode, done.stdout, done.stderr), arguments, expect)

    @property
    def context(self):
        return Context.load()

    def configure(self, text):
        self.home.write(self.context.config_file, text)

    def store(self):
        return Store.open(self.context.store_path)

    def everything_stored(self, path=None):
        """Every object of the store, reachable or not, decompressed: for proving that something is not there."""
        import zstandard

        command = ["git", f"--git-dir={path or self.context.store_path}", "cat-file", "--batch", "--batch-all-objects"]
        stream, found = io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout), []
        while header := stream.readline():
            data = stream.read(int(header.split()[2]) + 1)[:-1]
            found.append(zstandard.decompress(data) if data.startswith(zstandard.FRAME_HEADER) else data)
        return b"\n".join(found)

    @staticmethod
    def _checked(result, arguments, expect):
        assert expect in (None, result.code), f"hansard {arguments} exited with {result.code}\n{result.out}{result.err}"
        return result


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "ada")


@pytest.fixture(autouse=True)
def hansard(monkeypatch, home):
    return Hansard(monkeypatch, home)


def _skip_for_a_link(target, link, *_, **__):
    """Wine answers that it has made a link, and makes none. pytest can do without those that it makes itself."""
    if not str(link).endswith("current"):
        pytest.skip("under Wine: it cannot make a link")


if UNDER_WINE:
    os.symlink = _skip_for_a_link


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every outside program, so there a skip for want of one is a failure."""
    report = yield
    if report.skipped and os.environ.get("HANSARD_TEST_NO_SKIPS") and "not installed" in str(report.longrepr):
        report.outcome = "failed"
    return report
