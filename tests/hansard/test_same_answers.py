"""Every command that reads or restores, MCP and the app give one answer for the same filter."""

import asyncio
import random
import re
import sqlite3
from contextlib import closing
from urllib.parse import urlencode

import pytest

from backup.projects import ProjectFilter, project_name
from fixtures.home import Home
from fixtures.script import Delegate, Turn
from hansard.mcp_server import build_server
from memory.index.filters import project_key, project_where
from tests.hansard.test_mcp_server import called
from tests.memory.archive import talk
from tests.web.support import running

PROJECTS = {"work/billing-api": "claude-code", "work/billing-api-two": "codex"}
BILLING, OTHER = ({name.removeprefix("work/")} for name in PROJECTS)


def projects_in(text):
    return set(re.findall(r"billing-api(?:-two)?", text))


@pytest.fixture
def stored(home, hansard):
    for number, (project, source) in enumerate(PROJECTS.items()):
        key = f"ghp_{'a1B2c3D4e5' * 3}f6G7h{number}"
        talk(home, Turn(f"the narwhal {key}", calls=[Delegate(Turn("count"))]), source=source, project=project)
        home.write(f"{project}/{'CLAUDE' if source == 'claude-code' else 'AGENTS'}.md", "Use tabs.")
    hansard("import")


def test_a_filter_chooses_alike_everywhere(home, hansard, stored):
    machine = hansard.json("snapshots")[0]
    commands = [["ls"], ["memory", "list"], ["search", "narwhal"], ["conversations"], ["secrets"]]
    commands += [["usage", "--by", "project"], ["restore", "--dry-run"]]
    cases = [
        ("project", "Billing-API", BILLING),
        ("project", " ~/work/billing-api/ ", BILLING),
        ("project", str(home.path / "work"), BILLING | OTHER),
        ("project", "billing", set()),
        ("since", " ALL ", BILLING | OTHER),
        ("since", "2099-01-01", set()),
        ("source", "Claude Code", BILLING),
        ("machine", f" {machine['label'].upper()} ", BILLING | OTHER),
        ("machine", machine["machine"][:6].upper(), BILLING | OTHER),
    ]
    # Snapshots are chosen with --at, and a project's instructions belong to no agent.
    without = {"since": ("ls", "memory", "restore"), "source": ("memory",)}
    home.wipe(".claude", ".codex")
    with running(home) as app:
        for option, value, expected in cases:
            answers = {
                command[0]: hansard(*command, f"--{option}", value, "--json", expect=None).out
                for command in commands
                if command[0] not in without.get(option, ())
            }
            page = app.indexed("/conversations?" + urlencode({option.replace("project", "folder"): value})).text
            answers["app"] = page.partition('<ol class="rows')[2]
            if option != "machine":
                arguments = {"query": "narwhal", option: value}
                answers["mcp"] = asyncio.run(called(build_server(hansard.context), "search", arguments)).content[0].text
            assert {name: projects_in(text) for name, text in answers.items()} == dict.fromkeys(answers, expected)
        assert "The store holds 2 conversations (and 2 subagents)" in app.indexed("/").text
        assert "2 conversations (and 2 subagents)" in app.indexed().text


def test_a_machine_or_source_is_refused_alike_everywhere(hansard, stored, tmp_path):
    store, label = hansard.context.store_path, hansard.json("snapshots")[0]["label"]
    twin = Home(tmp_path / "twin" / "ada")
    talk(twin, "hello")
    hansard.use(twin)("backup", "--store", store)
    both = [["ls"], ["memory", "list"], ["search", "x"], ["conversations"], ["usage"], ["secrets"], ["restore"]]
    for options, commands, cause in [
        (["--machine", "nobody"], [*both, ["snapshots"]], "has no machine"),
        (["--machine", label], [*both, ["snapshots"]], "several machines"),
        (["--source", "claude"], [*both, ["show", "x"], ["resume", "x"]], "Did you mean claude-code?"),
    ]:
        errors = {hansard(*command, *options, "--store", store, expect=2).err for command in commands}
        assert [cause in error for error in errors] == [True], errors


def test_subagents_are_counted_apart(hansard, stored):
    counts = {one["source"]: one["counts"] for one in hansard.json("status")["sources"]}
    assert counts["claude-code"] == counts["codex"] == {"conversations": 1, "subagents": 1, "gone": 0}
    assert re.search(r"^codex +1 +1 ", hansard("status").out, re.MULTILINE)
    assert "2 conversations (and 2 subagents)" in hansard("conversations").err
    assert "2 conversations (and 2 subagents)" in hansard("replay").out


def test_forget_and_exclusions_never_take_a_project_by_its_name(home, hansard, stored):
    hansard("forget", "--project", "billing-api", "--yes", expect=None)
    hansard.configure('[exclude]\nprojects = ["~/elsewhere/billing-api"]\n')
    later = talk(home, "later", project="work/billing-api")
    hansard("backup")
    kept = [one["id"] for one in hansard.json("conversations", "--project", "billing-api")]
    assert (len(kept), later.id in kept) == (3, True)


def test_the_index_matches_projects_as_the_filter_does():
    rng = random.Random(7)
    starts = ["/", "/", "", "C:\\", "c:/", "\\\\?\\C:\\", "\\\\host\\", "\\\\?\\UNC\\host\\"]
    names = ["a", "A", "a0", "a.", "a-b", "a]", "é", "É", "ß", "SS", "%", "_"]

    def path():
        parts = (name + rng.choice("//\\") for name in rng.choices(names, k=rng.randrange(3)))
        return rng.choice(starts) + "".join(parts) + rng.choice(["", *names])

    projects, matched = [None, *(path() for _ in range(400))], 0
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE c (project, project_key, folder)")
        db.executemany(
            "INSERT INTO c VALUES (?, ?, ?)",
            [(one, project_key(one), project_name(one) if one else None) for one in projects],
        )
        for wanted in [ProjectFilter(), *(ProjectFilter.parse(path()) for _ in range(150))]:
            where, values = project_where(wanted)
            found = [one for (one,) in db.execute(f"SELECT project FROM c WHERE {where} ORDER BY rowid", values)]
            assert found == list(filter(wanted.matches, projects)), wanted
            matched += len(found)
    assert matched > 500
