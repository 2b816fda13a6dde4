import pytest

from backup.snapshots import one_machine
from fixtures import agents
from fixtures.agents import claude_code, codex, minimax_code, pi
from restore.apply import apply_restore
from restore.plan.planner import plan_version
from tests.restore.helpers import actions, agents_files, turns


@pytest.mark.parametrize("source", agents.CORE)
def test_a_wiped_agent_comes_back_byte_for_byte_and_value_for_value(home, hansard, source):
    built = agents.builder(source).build(home)
    files = {path: home.read(path) for path in built.files}
    rows = {
        db.path: home.rows(db.path, db.tables, ignore=["local_runtime_sessions.project_id"]) for db in built.databases
    }
    hansard("backup")
    home.wipe(*built.folders)
    hansard("backup")
    if source == "minimax-code":
        minimax_code.first_start(home)
        minimax_code.first_start(home, minimax_code.PROFILE)
    hansard("restore")
    assert {path: home.read(path) for path in built.files} == files
    assert {
        db.path: home.rows(db.path, db.tables, ignore=["local_runtime_sessions.project_id"]) for db in built.databases
    } == rows
    assert hansard.json("restore")["steps"] == []


@pytest.fixture
def project(home):
    return home.project("work/app", files={"AGENTS.md": "Be brief.\n"})


@pytest.fixture
def chat(home, project):
    return claude_code.add_conversation(home, project, turns(2), id="aaaa-1").files[0]


def test_a_dry_run_shows_the_real_plan_and_changes_nothing(home, hansard):
    built = agents.build_all(home, ["claude-code", "opencode"])
    hansard("backup")
    home.wipe(*(folder for one in built.values() for folder in one.folders))
    before = home.files()
    dry = hansard("restore", "--dry-run").out
    assert home.files() == before
    assert dry.partition("Would restore")[0] == hansard("restore").out.partition("Restored")[0]


@pytest.mark.parametrize(
    ("change", "action"),
    [
        pytest.param(lambda data: b"", "write", id="empty"),
        pytest.param(lambda data: data[:100], "extend", id="behind"),
        pytest.param(lambda data: data + b"{}\n", None, id="ahead"),
        pytest.param(lambda data: data, None, id="same"),
        pytest.param(lambda data: data[:100] + b"other\n", "keep", id="different"),
    ],
)
def test_a_transcript_that_is_there_is_only_ever_extended(home, hansard, chat, change, action):
    stored = home.read(chat)
    hansard("backup")
    home.write(chat, change(stored))
    report = hansard.json("restore", expect=3 if action == "keep" else 0)
    assert actions(report) == ({action} if action else set())
    assert home.read(chat) == (stored if action in ("write", "extend") else change(stored))


def test_a_memory_that_differs_is_kept_unless_overwritten(home, hansard):
    home.write(".claude/CLAUDE.md", "One.\nTwo.\n")
    hansard("backup")
    home.write(".claude/CLAUDE.md", "One.\n")
    assert "kept ~" in hansard("restore", expect=3).err
    assert home.read(".claude/CLAUDE.md") == b"One.\n"
    hansard("restore", "--overwrite")
    assert home.read(".claude/CLAUDE.md") == b"One.\nTwo.\n"


def test_prompt_histories_become_their_union_across_generations(home, hansard):
    home.write(".codex/history.jsonl", b'{"n":1}\n{"n":2}\n')
    hansard("backup")
    home.write(".codex/history.jsonl", b'{"n":2}\n{"n":3}\n{"n":')
    hansard("backup")
    home.write(".codex/history.jsonl", b'{"n":3}\r\n{"n":4}\n')
    hansard("restore")
    assert home.read(".codex/history.jsonl") == b'{"n":1}\n{"n":2}\n{"n":3}\n{"n":4}\n'
    assert hansard.json("restore")["steps"] == []


def test_a_gone_conversation_comes_back_unless_skipped(home, hansard, project, chat):
    claude_code.add_conversation(home, project, turns(1))
    hansard("backup")
    home.wipe(chat)
    hansard("backup")
    assert hansard.json("restore", "--skip-gone")["steps"] == []
    said = hansard("restore").out
    assert "1 conversation (1 gone)" in said
    assert "as gone, until the next backup" in said
    assert (home.path / chat).exists()


def test_a_conversation_that_only_moved_does_not_come_back(home, hansard, project):
    (rollout,) = codex.add_conversation(home, project, turns(1)).files
    hansard("backup")
    (home.path / ".codex/archived_sessions").mkdir()
    (home.path / rollout).rename(home.path / ".codex/archived_sessions" / rollout.rpartition("/")[2])
    assert hansard.json("restore")["steps"] == []
    hansard("backup")
    assert hansard.json("restore")["steps"] == []


def test_a_memory_that_the_agent_deleted_comes_back_only_when_asked_for(home, hansard):
    for name in "abcd":
        home.write(f".minimax/memory/{name}.md", name)
    hansard("backup")
    home.wipe(".minimax/memory/a.md")
    hansard("backup")
    assert "--deleted" in hansard("restore").err
    assert not (home.path / ".minimax/memory/a.md").exists()
    hansard("restore", "--deleted")
    assert home.read(".minimax/memory/a.md") == b"a"


def test_filters_choose_by_source_project_and_conversation(home, hansard, project, chat):
    claude_code.add_conversation(home, home.project("work/app-2"), turns(1), id="aaaa-2")
    pi.add_conversation(home, project, turns(1), id="bbbb")
    hansard("backup")
    home.wipe(".claude", ".pi")

    def chosen(*options):
        return {step["conversation"] for step in hansard.json("restore", "--dry-run", *options)["steps"]}

    assert chosen("--source", "pi") == {"bbbb"}
    assert chosen("--project", project) == chosen("--project", "app") == {"aaaa-1", "bbbb"}
    assert chosen("--conversation", "AAAA-2") == {"aaaa-2"}
    assert "aaaa-1, aaaa-2" in hansard("restore", "--conversation", "aaaa", expect=2).err
    assert "--conversation cccc" in hansard("restore", "--conversation", "cccc", expect=1).err
    assert "--map /nowhere" in hansard("restore", "--map", "/nowhere=/else").err


@pytest.mark.parametrize("source", ["codex", "opencode", "minimax-code", "gemini-cli"])
def test_one_conversation_brings_its_subagents_and_what_it_needs(home, hansard, source):
    built = agents.builder(source).build(home)
    parent = next(one for one in built.conversations if one.subagents)
    hansard("backup")
    home.wipe(*built.folders)
    minimax_code.first_start(home)
    steps = hansard.json("restore", "--conversation", parent.id)["steps"]
    assert all((home.path / file).exists() for member in parent.family() for file in member.files)
    if source == "gemini-cli":
        assert home.read(".gemini/tmp/billing-api/.project_root") == str(parent.project).encode()
    else:
        assert {step["conversation"] for step in steps} - {None} == {member.id for member in parent.family()}


def test_an_earlier_snapshot_can_be_restored(home, hansard):
    for text in ("first", "second"):
        home.write(".codex/AGENTS.md", text)
        hansard("backup")
    hansard("restore", "--at", "1", "--overwrite")
    assert home.read(".codex/AGENTS.md") == b"first"
    assert "no snapshot 9" in hansard("restore", "--at", "9", expect=2).err


def test_a_target_gets_exact_copies_and_the_home_is_left_alone(home, hansard, grace):
    built = minimax_code.build(home)
    home.append(built.conversations[0].files[0], '{"torn')
    hansard("backup")
    before = agents_files(home)
    hansard("restore", "--target", grace.path)
    assert agents_files(home) == before
    for path in built.files:
        assert grace.read(path) == home.read(path)
        assert (grace.path / path).stat().st_mtime_ns == (home.path / path).stat().st_mtime_ns
    tables = (*minimax_code.HISTORY_TABLES, *minimax_code.ARCHIVE_TABLES)
    assert grace.rows(minimax_code.DATABASE, tables) == home.rows(minimax_code.DATABASE, tables)


def test_a_root_from_a_variable_that_is_no_longer_set_is_not_guessed(home, hansard, monkeypatch):
    home.write("elsewhere/AGENTS.md", "Hello.")
    monkeypatch.setenv("CODEX_HOME", str(home.path / "elsewhere"))
    hansard("backup")
    home.wipe("elsewhere")
    monkeypatch.delenv("CODEX_HOME")
    assert "$CODEX_HOME" in hansard("restore", expect=3).err
    hansard("restore", "--map", f"{home.path / 'elsewhere'}={home.path / 'elsewhere'}")
    assert home.read("elsewhere/AGENTS.md") == b"Hello."


@pytest.mark.parametrize(("answer", "code"), [("y\n", 0), ("n\n", 1)])
def test_on_a_terminal_it_shows_the_plan_and_asks(home, hansard, chat, monkeypatch, answer, code):
    hansard("backup")
    home.wipe(chat)
    monkeypatch.setattr("hansard.cli.restore.can_ask", lambda: True)
    assert "1 conversation" in hansard("restore", stdin=answer, expect=code).out
    assert (home.path / chat).exists() == (code == 0)


def test_one_version_of_a_memory_can_be_put_back_and_undone(home, hansard):
    for text in ("first", "second"):
        home.write(".minimax/memory/user.md", text)
        hansard("backup")
    with hansard.store() as store:
        machine = one_machine(hansard.context, store, None)
        (version,) = store.items(machine.tip.parent)
        assert apply_restore(plan_version(hansard.context, store, machine, version)).complete
    assert home.read(".minimax/memory/user.md") == b"first"
    hansard("restore", "--undo")
    assert home.read(".minimax/memory/user.md") == b"second"


@pytest.mark.parametrize(
    "options",
    [
        ("--undo", "--source", "pi"),
        ("--map", "only-one-path"),
        ("--map", "C:Usersada=/home/ada"),
        ("--key", "file"),
        ("--search", "/no/such/folder"),
        ("--target", "out", "--map", "/a=/b"),
        ("--source", "no-such-agent"),
    ],
)
def test_options_that_make_no_sense_are_refused(hansard, chat, options):
    hansard("backup")
    assert hansard("restore", *options, expect=2).err.startswith("error: ")
