"""No input stops a replay or a command. HANSARD_TEST_FUZZ_SEEDS=100 makes a long run of it."""

import json
import os
import random

import pytest

from fixtures.agents import build_all

SOURCES = ("claude-code", "codex", "gemini-cli", "opencode", "pi", "qwen-code")
ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 10**30, 1e308, float("nan"), "", " ", "\0", "\ud83d", "\x1b]0;x\x07\x1b[2J\x9b", "../x"),
    *(
        [],
        {},
        [None],
        [[]],
        [{}],
        {"text": 1},
        {"type": "text"},
        "9999-12-31T23:59:59Z",
        json.loads("[" * 300 + "]" * 300),
    ),
]


def mutated(value, chance):
    """The value with one part of it, at any depth, replaced or removed."""
    if not value or not isinstance(value, dict | list) or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.15:
        del value[key]
    else:
        value[key] = mutated(value[key], chance)
    return value


def mangled(line, chance):
    roll = chance.random()
    if roll < 0.45:
        try:
            return json.dumps(mutated(json.loads(line), chance)).encode()
        except ValueError:
            return line
    at = chance.randrange(len(line) + 1)
    if roll < 0.55:
        return chance.choice(
            [line[:at], b"\0" * 9 + line, line[:at] + chance.randbytes(3) + line[at:], line + b"\n" + line]
        )
    return line


@pytest.mark.parametrize("seed", range(int(os.environ.get("HANSARD_TEST_FUZZ_SEEDS", "2"))))
def test_mangled_histories_are_replayed(home, hansard, seed):
    chance = random.Random(seed)
    built = build_all(home, SOURCES).values()
    for _ in range(2):  # the second time, each file is a rewrite of the first
        for path in (path for one in built for path in one.history if ".json" in path):
            home.write(path, b"\n".join(mangled(line, chance) for line in home.read(path).split(b"\n")))
        with home.database(".local/share/opencode/opencode.db") as db:
            for table in ("message", "part"):
                for id, data in db.execute(f"SELECT id, data FROM {table}").fetchall():
                    data = mangled(data.encode(), chance).decode(errors="replace")
                    db.execute(f"UPDATE {table} SET data = ? WHERE id = ?", [data, id])
        # A conversation may be mangled past reading, but no reader may fail on it.
        warnings = hansard("import", expect=None).err.splitlines()
        assert [line for line in warnings if not line.endswith("it is stored, and searched as plain text")] == []

    listed = [one for one in hansard.json("conversations") if one["id"].isprintable() and one["id"].strip()]
    assert len(listed) > 20
    commands = [
        ("conversations",),
        ("usage",),
        ("usage", "--by", "model"),
        ("search", "the"),
        ("replay", "--explain-skips"),
    ]
    for one in chance.sample(listed, 6):
        form = chance.choice(["--full", "--markdown", "--json"])
        commands.append(("show", form, "--source", one["source"], "--", one["id"]))
    for command in commands:
        assert not {"\x1b", "\x07", "\x9b", "\0"} & set(hansard(*command).out), command
