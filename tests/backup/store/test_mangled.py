"""Whatever a store's records say, a command answers with a result or a message, and never with a traceback.

The objects are sound, so only Hansard's own checks stand in the way. HANSARD_TEST_ROUNDS=500 tries more.
"""

import json
import os
import random
import shutil
import traceback

import pytest
import zstandard

from backup.store.chunks import digest_of
from tests.support import MEMORY, TRANSCRIPT, git

ROUNDS = int(os.environ.get("HANSARD_TEST_ROUNDS", "2"))
NUMBERS = (0, -1, 2, 2**31, 2**62 - 1, 10**30, -(10**30))
TEXTS = ("", "\0", "/\0", "/\ud800", "..", "/", "a\nb", "x" * 5000, "C:\\", "rows", "schema", "table", "$", "~x/*")
TIMES = ("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2026-01-01")
SHAPES = (None, True, 1.5, [], [[]], {}, {"blob": "?"}, {"real": "nan"}, [{"number": 1, "size": 0}])
FIELDS = ("part", "conversation", "project", "generation", "earlier", "mode", "mtime_ns", "gone", "deleted")
COMMANDS = (
    "status",
    "snapshots",
    "ls --json",
    "verify",
    "memory list",
    "memory log CLAUDE.md",
    "memory diff CLAUDE.md",
    "memory restore CLAUDE.md --version 1 --dry-run",
    "conversations",
    "restore --deleted",
    "forget --conversation s1 --dry-run",
    "backup",
)


def places(value):
    """Each container in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mangled_json(rng, data):
    if rng.random() < 0.1:
        return rng.choice([b"", data[: len(data) // 2], b"[" * 100_000, b"null", b"\xff" + data])
    record = json.loads(data)
    holder, key = rng.choice([*places(record), (record, rng.choice(FIELDS))])
    was = holder.get(key) if isinstance(holder, dict) else holder[key]
    alike = TIMES if key == "since" else TEXTS if isinstance(was, str) else NUMBERS if isinstance(was, int) else ()
    holder[key] = rng.choice(alike if alike and rng.random() < 0.8 else (*SHAPES, *TEXTS, *NUMBERS))
    return json.dumps(record, separators=(",", ":")).encode()


class Tip:
    """The newest snapshot, to be replaced by a mangled one."""

    def __init__(self, hansard, rng):
        self._hansard, self._rng = hansard, rng
        self._files = git(hansard, "ls-tree", "-r", "--name-only", "HEAD").decode().split()
        self._message, self._time = git(hansard, "log", "-1", "--format=%B"), 1_800_000_000
        self.changes = []

    def header(self):
        self._put("hansard.json", mangled_json(self._rng, self._read("hansard.json")))

    def items(self):
        for path in self._files:
            if path.endswith("item.json") and self._rng.random() < 0.8:
                self._put(path, mangled_json(self._rng, self._read(path)))

    def every_item(self, fields):
        for path in (path for path in self._files if path.endswith("item.json")):
            self._put(path, json.dumps(json.loads(self._read(path)) | fields).encode())

    def message(self):
        subject, _, body = self._message.partition(b"\n\n")
        self._message = subject + b"\n\n" + mangled_json(self._rng, body)
        self._time = self._rng.choice([0, self._time, 99_999_999_999, 10**15])
        if os.name == "nt":  # there git reads a time into 32 bits
            self._time = min(self._time, 2**32 - 2)

    def trees(self):
        parts = self._rng.choice(self._files).split("/")
        depth = self._rng.randrange(len(parts)) + 1
        old = "/".join(parts[:depth])
        names = ("a b", "x\\ny", "\\377", '\\"', "table", "content.md", f"000002-{0:013}-{'0' * 32}.zst")
        new = "/".join([*parts[: depth - 1], self._rng.choice(names)])
        change = self._rng.choice([f"D {old}", f'R {old} "{new}"', f"M 160000 {'1' * 40} {old}"])
        self.changes.append(f"{change}\n".encode())

    def rows(self):
        path = self._rng.choice([path for path in self._files if path.startswith("table/") and path.endswith(".zst")])
        folder, lines = path.rpartition("/")[0], zstandard.decompress(self._read(path)).splitlines()
        at = self._rng.randrange(len(lines))
        log = b"\n".join([*lines[:at], mangled_json(self._rng, lines[at]), *lines[at + 1 :], b""])
        item = json.loads(self._read(f"{folder}/item.json")) | {"size": len(log)}
        self.changes.append(f"D {folder}\n".encode())
        self._put(f"{folder}/000001-{0:013}-{digest_of(log)}.zst", zstandard.compress(log))
        self._put(f"{folder}/item.json", json.dumps(item).encode())

    def replace(self):
        branch, tip = (git(self._hansard, *ask, "HEAD").decode().strip() for ask in (["symbolic-ref"], ["rev-parse"]))
        start = f"commit {branch}\ncommitter H <h@h> {self._time} +0000\ndata {len(self._message)}\n".encode()
        script = b"".join([start, self._message, f"\nfrom {tip}\n".encode(), *self.changes])
        git(self._hansard, "fast-import", "--quiet", input=script)

    def _read(self, path):
        return git(self._hansard, "cat-file", "blob", f"HEAD:{path}")

    def _put(self, path, data):
        self.changes.append(b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data))


def fill(home, hansard):
    with home.database(".local/share/opencode/opencode.db") as db:
        db.execute("CREATE TABLE session (id TEXT PRIMARY KEY, directory TEXT, time_updated INTEGER)")
        db.execute("INSERT INTO session VALUES ('a', ?, 1)", (str(home.project("app", files={"AGENTS.md": "text"})),))
    home.write(".codex/AGENTS.md", "soon gone")
    for text in ("a long memory " * 9, "short"):
        home.write(MEMORY, text)
        home.write_jsonl(TRANSCRIPT, [{"type": "user", "cwd": "/work/app", "message": {"content": text}}])
        hansard("backup")
        home.wipe(".codex")


@pytest.mark.parametrize("part", ["header", "items", "message", "trees", "rows"])
def test_no_command_crashes_on_a_mangled_store(home, hansard, tmp_path, part):
    fill(home, hansard)
    sound, crashes = shutil.copytree(home.path, tmp_path / "sound"), {}
    for seed in range(ROUNDS):
        tip = Tip(hansard, random.Random(f"{part} {seed}"))
        getattr(tip, part)()
        tip.replace()
        home.wipe(".local/share/opencode", TRANSCRIPT)
        home.write(MEMORY, "changed")
        for command in COMMANDS:
            try:
                assert hansard(*command.split(), expect=None).code in (0, 1, 2, 3)
            except Exception:  # gather them all
                crashes.setdefault(traceback.format_exc(limit=-3), f"seed {seed}: hansard {command}")
        home.wipe(home.path)
        shutil.copytree(sound, home.path)
    assert not crashes, "\n".join(f"{where}\n{trace}" for trace, where in crashes.items())


@pytest.mark.parametrize(
    ("fields", "command", "code"),
    [
        ({"gone": {"since": TIMES[1], "last_snapshot": 1, "wipe": True}}, "status", 3),
        ({"part": "rows"}, "ls", 3),
        ({"mtime_ns": 10**30}, "conversations", 0),
        ({"path": "\ud800/AGENTS.md"}, "backup", 0),
    ],
    ids=["date", "part", "mtime", "name"],
)
def test_a_value_of_the_right_type_may_still_be_impossible(home, hansard, fields, command, code):
    fill(home, hansard)
    tip = Tip(hansard, None)
    tip.every_item(fields)
    tip.replace()
    hansard(command, expect=code)
