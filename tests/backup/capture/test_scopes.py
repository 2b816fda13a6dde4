"""Every item has its conversation's project, and nothing of an excluded project gets in by another way."""

import pytest

from backup.sources.claude_code import folder_name
from fixtures.agents import minimax_code
from fixtures.script import Turn
from tests.support import stored_files, stored_items

SECRET = b"the merger"


@pytest.fixture
def session(home):
    """Its files do not name its project: only its row does."""
    return minimax_code.add_conversation(home, home.project("secret"), [Turn(SECRET.decode(), "noted")])


def exclude(hansard, project="~/secret"):
    hansard.configure(f"[exclude]\nprojects = ['{project}']")


def move(home, project):
    with home.database(minimax_code.DATABASE) as db:
        db.execute("UPDATE local_runtime_sessions SET workspace_dir = ?1, project_workspace_dir = ?1", (str(project),))


def projects_of(hansard, conversation):
    return {one.item.project for one in stored_items(hansard) if one.item.conversation == conversation}


def test_unchanged_items_follow_their_conversation_to_a_new_project(home, hansard, session):
    hansard("backup")
    files = stored_files(hansard)
    move(home, home.project("renamed"))
    hansard("backup")
    assert projects_of(hansard, session.id) == {str(home.path / "renamed")}
    assert stored_files(hansard) == files
    assert hansard.json("backup")["snapshot"] is None


def test_files_stored_before_their_row_get_its_project(home, hansard, session):
    hansard("backup", "--only", "history")
    hansard("backup")
    assert projects_of(hansard, session.id) == {str(home.path / "secret")}


def test_an_exclusion_holds_when_tables_are_not_asked_for(hansard, session):
    exclude(hansard)
    hansard("backup", "--only", "history")
    assert SECRET not in hansard.everything_stored()
    assert not stored_items(hansard)


def test_files_of_an_unknown_project_wait_for_their_database(home, hansard, session):
    exclude(hansard, "~/other")
    sound = home.read(minimax_code.DATABASE)
    home.write(minimax_code.DATABASE, b"not a database" * 100)
    assert "may belong to an excluded project" in hansard("backup", expect=3).err
    assert SECRET not in hansard.everything_stored()
    home.write(minimax_code.DATABASE, sound)
    hansard("backup")
    assert SECRET in stored_files(hansard)[session.files[0]]


def test_a_conversation_stays_out_for_as_long_as_it_is_in_an_excluded_project(home, hansard, session):
    exclude(hansard, "~/private")
    hansard("backup")
    move(home, home.project("private"))
    hansard("backup")
    home.append(session.files[0], b"said in private\n")
    hansard("backup")
    assert b"said in private" not in hansard.everything_stored()
    move(home, home.project("public"))
    hansard("backup")
    assert b"said in private" in hansard.everything_stored()


def test_side_rows_in_another_database_are_excluded_too(home, hansard):
    with home.database(".codex/state_5.sqlite") as db:
        db.executescript("CREATE TABLE threads (id PRIMARY KEY, cwd); INSERT INTO threads VALUES ('t', '/secret')")
    with home.database(".codex/memories_1.sqlite") as db:
        db.executescript("CREATE TABLE stage1_outputs AS SELECT 't' AS thread_id, 'the merger' AS raw_memory")
    exclude(hansard, "/secret")
    hansard("backup")
    assert SECRET not in hansard.everything_stored()


def test_what_is_left_of_a_deleted_excluded_project_stays_out(home, hansard):
    folder = f".claude/projects/{folder_name(str(home.path / 'secret'))}"
    transcript = home.write_jsonl(f"{folder}/s1.jsonl", [{"cwd": str(home.path / "secret")}])
    home.write(f"{folder}/s1/tool-results/out.txt", SECRET)
    home.write(f"{folder}/memory/MEMORY.md", SECRET)
    exclude(hansard)
    hansard("backup")
    transcript.unlink()
    hansard("backup")
    assert SECRET not in hansard.everything_stored()


def test_an_excluded_folder_of_a_repository_keeps_its_instructions_out(home, hansard):
    home.project("mono", git=True, files={"AGENTS.md": "top", "secret/AGENTS.md": "the merger"})
    hansard.configure("projects = ['~/mono']\n[exclude]\nprojects = ['~/mono/secret']")
    hansard("backup")
    assert stored_files(hansard) == {"mono/AGENTS.md": b"top"}


@pytest.mark.parametrize("cwd", ["/work/\\ud800", "/" + "x" * 300], ids=["half a character", "too long"])
def test_a_recorded_project_that_no_folder_can_be_stops_nothing(home, hansard, cwd):
    home.write(".claude/projects/p/s1.jsonl", f'{{"cwd":"{cwd}"}}\n')
    hansard("backup")
    assert len(stored_files(hansard)) == 1
    assert hansard.json("backup")["snapshot"] is None


@pytest.mark.parametrize("before", ["a narrower run", "a deleted store"])
def test_the_days_search_of_a_project_counts_only_if_the_store_has_its_result(home, hansard, before):
    home.project("app", git=True, files={"build/deep/AGENTS.md": "only git finds this"})
    hansard.configure("projects = ['~/app']")
    if before == "a narrower run":
        hansard("backup", "--only", "history")
    else:
        hansard("backup")
        home.wipe(hansard.context.store_path)
    hansard("backup")
    assert list(stored_files(hansard)) == ["app/build/deep/AGENTS.md"]


@pytest.mark.parametrize("before", [4060, 4083, 4084, 4085, 9000])
def test_a_project_is_found_wherever_its_line_starts(home, hansard, before):
    home.write(".claude/projects/-work-app/s1.jsonl", f'{{"text":"{"x" * before}"}}\n{{"cwd":"/work/app"}}')
    hansard("backup")
    assert [one.item.project for one in stored_items(hansard)] == ["/work/app"]
