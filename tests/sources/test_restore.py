"""Every source through a wipe, and into a new home."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from backup.agents.allowlist import Allowlist
from backup.paths import path_of_uri
from backup.sources import built_in_sources
from backup.status.findings import FindingKind
from backup.status.overview import overview
from fixtures import agents, story
from fixtures.agents._editors import workspace_name
from fixtures.home import Home
from memory.readers import reader_for
from restore.fixes import NO_FIXES, fixes_for
from tests.sources.support import plain_rows, user_of
from tests.support import UNDER_WINE

each_source = pytest.mark.parametrize("name", built_in_sources())


def declaration_of(name, path):
    """The rule that takes a database, wherever in its path the root ends."""
    tails = [path.split("/", cut)[-1] for cut in range(path.count("/") + 1)]
    rules = (Allowlist(root).rule_for(tail) for root in built_in_sources()[name].roots for tail in tails)
    return next(rule for rule in rules if hasattr(rule, "tables"))


def start_agents(old, new, built):
    """Where a restore may not create a database, make the empty one of a first start."""
    for name, database in ((name, database) for name, one in built.items() for database in one.databases):
        if not (declared := declaration_of(name, database.path)).creatable:
            with closing(sqlite3.connect(old.path / database.path)) as source, new.database(database.path) as db:
                source.backup(db)
                db.execute("PRAGMA foreign_keys = OFF")
                tables = db.execute("SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual')")
                for table in {table for (table,) in tables} - {
                    *declared.bookkeeping,
                    "sqlite_schema",
                    "sqlite_temp_schema",
                }:
                    db.execute(f'DELETE FROM "{table}"')


def restored_rows(home, name, database):
    tables = [table.name for table in declaration_of(name, database.path).tables if table.restored]
    rows = home.rows(database.path, set(tables) & set(database.tables), ignore=database.reassigned)
    return {table: plain_rows(found) for table, found in rows.items()}


def twice(hansard, *options):
    """Whatever the exit code: each source's own test says what went wrong."""
    return [hansard.json("restore", *options, expect=None) for _ in range(2)]


@dataclass
class Outcome:
    home: Home
    report: dict
    repeat: dict


@dataclass
class Trial:
    built: dict
    before: Home  # the first home as it was backed up
    wiped: Outcome
    moved: Outcome
    found: dict  # by source and id, the conversations that a backup of the new home finds
    alarms: dict  # at each stage of the wipe, the sources of which something is said to be lost


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("restored")
    ada, grace = Home(folder / "ada"), Home(folder / "grace")
    built = agents.build_all(ada, agents.names())
    with user_of(ada) as hansard:
        hansard("backup")
        alarms = {"backed up": said_to_be_lost(hansard)}
        store = ada.relative(hansard.context.store_path)
    before = Home(ada.path.rename(folder / "before"))  # on a new machine, the old folders are not there

    grace.project(story.BILLING, remote=story.REMOTE)
    grace.project(story.APP)
    start_agents(before, grace, built)
    with user_of(grace) as hansard:
        moved = Outcome(grace, *twice(hansard, "--from", before.path / store))
        hansard("backup", "--store", folder / "second")
        found = {(one["source"], one["id"]): one for one in hansard.json("conversations", "--store", folder / "second")}

    shutil.copytree(before.path, ada.path, symlinks=True)
    for one in built.values():
        ada.wipe(*one.folders, *one.files)
    start_agents(before, ada, built)
    with user_of(ada) as hansard:
        alarms["wiped"] = said_to_be_lost(hansard)
        wiped = Outcome(ada, *twice(hansard))
        alarms["restored"] = said_to_be_lost(hansard)
    return Trial(built, before, wiped, moved, found, alarms)


def in_workspace_here(trial, path):
    """The projects' folders were made anew, so an editor opens other storage folders for them."""
    if not (found := re.search(r"workspaceStorage/(\w+)/", path)):
        return path
    uri = json.loads(trial.before.read(f"{path[: found.end()]}workspace.json"))["folder"]
    return path.replace(found[1], workspace_name(Path(path_of_uri(uri))))


def in_new_folder(home, database):
    """Cursor CLI has a folder for each chat's database, within one that is named after the project."""
    if (home.path / database.path).exists():
        return database
    above, _, chat, file = database.path.rsplit("/", 3)
    (path,) = home.path.glob(f"{above}/*/{chat}/{file}")
    return replace(database, path=home.relative(path))


def said_to_be_lost(hansard):
    return {one.subject for one in overview(hansard.context).health.findings if one.kind is FindingKind.WIPED}


@each_source
def test_a_wipe_is_an_alarm_before_any_backup_has_seen_it_and_until_it_is_restored(trial, name):
    # Piebald's database, made anew here, has no conversations to count.
    expected = [] if name == "piebald" else ["wiped"]
    assert [stage for stage, sources in trial.alarms.items() if name in sources] == expected


@each_source
def test_after_a_wipe_every_byte_and_value_comes_back(trial, name):
    built = trial.built[name]

    for path in built.files:
        assert trial.wiped.home.read(in_workspace_here(trial, path)) == trial.before.read(path), path
    for database in built.databases:
        assert restored_rows(trial.wiped.home, name, database) == restored_rows(trial.before, name, database)


@each_source
def test_a_new_home_gets_every_file_and_row(trial, name):
    built = trial.built[name]
    written = {step["path"] for step in trial.moved.report["steps"] if step["source"] in (name, "project")}

    if fixes_for(name) is NO_FIXES:
        assert all(trial.moved.home.read(path) == trial.before.read(path) for path in built.files)
    else:  # folders may have new names
        names = [path.rpartition("/")[2] for path in built.files]
        assert set(names) <= {trial.moved.home.relative(path).rpartition("/")[2] for path in written}
    for database in built.databases:
        before = restored_rows(trial.before, name, database)
        after = restored_rows(trial.moved.home, name, in_new_folder(trial.moved.home, database))
        assert {table: len(after[table]) for table in before} == {table: len(before[table]) for table in before}


@pytest.mark.parametrize("name", [name for name in built_in_sources() if reader_for(name)])
def test_in_a_new_home_its_conversations_are_whole_and_in_their_new_projects(trial, name):
    for one in trial.built[name].conversations:
        there = trial.found[name, one.id]

        assert (there["prompts"], there["tool_calls"]) == (one.prompts, one.tool_calls)
        # OpenHands names the folder only in a file that is not restored, and takes the current one when it resumes.
        if one.project and not one.parent and fixes_for(name) is not NO_FIXES and name != "openhands":
            assert there["project"] == str(trial.moved.home.path / trial.wiped.home.relative(one.project))


@pytest.mark.parametrize("name", [*built_in_sources(), "project"])
def test_nothing_is_left_undone_and_a_repeat_changes_nothing(trial, name):
    if UNDER_WINE and name in ("copilot-chat", "cursor"):
        pytest.skip("under Wine: a folder has no birth time")
    for outcome in (trial.wiped, trial.moved):
        assert [step for step in outcome.report["steps"] if step["source"] == name and step["reason"]] == []
        assert [problem for problem in outcome.report["problems"] if problem["source"] == name] == []
        assert [step for step in outcome.repeat["steps"] if step["source"] == name] == []
