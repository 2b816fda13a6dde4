"""What a backup takes from each source, and what it leaves."""

import re
from collections import defaultdict

import pytest

from backup.capture.report import SkipReason
from backup.sources import PROJECT, built_in_sources
from backup.store import SCHEMA
from fixtures import agents
from fixtures.home import CANARY
from hansard.wording.backup import SKIP_REASONS
from tests.sources.support import plain_rows, user_of
from tests.support import stored_items

each_source = pytest.mark.parametrize("name", built_in_sources())


@pytest.fixture(scope="module")
def saved(world):
    """By source, each file's bytes; and by database and table, the rows."""
    files, rows = defaultdict(dict), defaultdict(lambda: defaultdict(list))
    with user_of(world.home) as hansard, hansard.store() as store:
        for stored in stored_items(hansard):
            path = world.home.relative(stored.item.location)
            if stored.item.part is None:
                files[stored.item.source][path] = stored.item.kind, store.read(stored)
            elif stored.item.part != SCHEMA:
                for row in store.rows(stored):
                    rows[path][row.table].append(row.values)
    return files, rows


def test_every_source_has_a_fixture():
    assert sorted(agents.names()) == sorted(built_in_sources())


@each_source
def test_exactly_its_files_are_saved_byte_for_byte(world, saved, name):
    built, files = world.built[name], saved[0]
    kinds = {"history": built.history, "memory": built.memories, "instructions": built.instructions}
    expected = {path: (kind, world.home.read(path)) for kind, paths in kinds.items() for path in paths}
    whole = {path: files[name][path] for path in files[name].keys() ^ built.stored_in_part}

    assert whole | {path: files[PROJECT][path] for path in expected.keys() & files[PROJECT]} == expected


@each_source
def test_its_rows_are_saved_value_for_value(world, saved, name):
    for database in world.built[name].databases:
        tables = saved[1][database.path]
        live = world.home.rows(database.path, {*tables, *database.tables}, ignore=database.reassigned)

        assert tables
        for table, rows in live.items():
            assert plain_rows(tables[table], table, database.reassigned) == plain_rows(rows)


@each_source
def test_its_fixture_tempts_the_backup_with_a_secret(world, name):
    paths = (world.home.path / folder for folder in world.built[name].folders)
    contents = (data for path in paths for data in (world.home.files(path).values() if path.is_dir() else ()))

    assert any(CANARY.encode() in data for data in contents)


def test_no_secret_reaches_any_object_of_the_store(world):
    with user_of(world.home) as hansard:
        everything = hansard.everything_stored()

    assert all(built.marker.encode() in everything for built in world.built.values() if built.marker and built.memories)
    assert re.findall(rb"%s.{0,80}" % CANARY.encode(), everything) == []


def test_no_secret_reaches_the_store_inside_a_blob(saved):
    rows = (row for tables in saved[1].values() for rows in tables.values() for row in rows)

    assert [row for row in rows if CANARY in repr(row)] == []


def test_a_second_backup_finds_nothing_to_do(world):
    with user_of(world.home) as hansard:
        assert hansard.json("backup")["snapshot"] is None


def test_everything_that_a_usual_home_holds_is_stored_or_known_to_be_unwanted(world):
    with user_of(world.home) as hansard:
        skipped = hansard.json("backup", "--explain-skips", "--dry-run")["skipped"]
        unknown = hansard.json("allow", "list")["unknown"]

    assert [one["path"] for one in skipped if one["reason"] == SKIP_REASONS[SkipReason.NOT_ALLOWED]] == []
    assert unknown == []
