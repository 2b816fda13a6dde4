import shutil

import pytest

from backup.sources.claude_code import folder_name
from backup.store import Project
from fixtures import agents, story
from fixtures.agents import claude_code, codex, minimax_code, opencode, pi
from fixtures.home import Home
from tests.restore.helpers import OPENCODE, actions, advice, agents_files, forge, item, jsonl, turns
from tests.support import as_advised

REMOTE = "https://example.com/team/app.git"


@pytest.fixture
def project(home):
    return home.project("work/app", remote=REMOTE, files={"AGENTS.md": "Be brief.\n", "CLAUDE.local.md": "Mine.\n"})


@pytest.fixture
def chat(home, project):
    home.write(f".claude/projects/{folder_name(str(project))}/memory/MEMORY.md", "Tuesdays.\n")
    return claude_code.add_conversation(home, project, turns(1), id="one")


def clone(project, home, folder, remote=REMOTE):
    home.git(".", "clone", "--quiet", str(project), folder)
    home.git(folder, "remote", *(("set-url", "origin", remote) if remote else ("remove", "origin")))
    home.wipe(f"{folder}/CLAUDE.local.md")
    return home.path / folder


def claude_folders(home):
    return {path.name for path in (home.path / ".claude/projects").iterdir()}


@pytest.mark.parametrize("source", agents.CORE)
def test_every_conversation_follows_its_project_and_a_repeat_changes_nothing(home, grace, hansard, move, source):
    built = agents.builder(source).build(home)
    shutil.copytree(home.path / "work", grace.path / "src")
    for root in (".minimax", minimax_code.PROFILE) if source == "minimax-code" else ():
        minimax_code.first_start(grace, root)
    restore = move()
    assert actions(restore("--map", f"{home.path / 'work'}={grace.path / 'src'}")) == {"write"}
    before = agents_files(grace)
    assert restore()["steps"] == []
    assert agents_files(grace) == before
    # A backup finds each one's project as the agent would.
    saved = hansard.json("backup")
    with hansard.store() as store:
        (tip,) = (tip for tip in store.tips().values() if store.header(tip).home == str(grace.path))
        items = [stored.item for stored in store.items(tip, sources=[source])]
        assert len(store.tips()) == 2
    expected = {one.id: str(grace.path / "src" / one.project.name) for one in built.conversations if not one.parent}
    assert {one.conversation: one.project for one in items if one.conversation in expected} == expected
    assert not any(one.scope == "project" and not one.project for one in items)
    assert saved["problems"] == []


def test_the_next_backup_stores_little(home, hansard, move, project):
    for add in (codex.add_conversation, pi.add_conversation, claude_code.add_conversation):
        add(home, project, story.big_output("x") * 3 + turns(200))
    first = hansard.json("backup")["added_bytes"]
    move()(expect=3)
    assert hansard.json("backup")["added_bytes"] < first / 4


@pytest.mark.parametrize("remote", [REMOTE, "git@example.com:team/app", None])
def test_a_repository_is_found_by_its_remote_or_its_root_commit(grace, move, project, chat, remote):
    found = clone(project, grace, "code/deep/other-name", remote)
    grace.project("code/app", remote="https://example.com/unrelated.git")
    assert move()("--search", grace.path / "code")["waiting"] == []
    assert claude_folders(grace) == {folder_name(str(found))}
    assert (found / "CLAUDE.local.md").read_text() == "Mine.\n"


def test_among_several_clones_none_is_guessed(grace, move, project, chat):
    for name in ("one", "two"):
        clone(project, grace, f"code/{name}")
    report = move()("--search", grace.path / "code", expect=3)
    assert "several clones" in advice(report)
    assert len(report["waiting"]) == 1


@pytest.mark.parametrize("backed_up", [False, True])
def test_a_waiting_project_is_completed_wherever_it_is_cloned(home, grace, hansard, move, project, chat, backed_up):
    session = opencode.add_conversation(home, project, turns(1))
    (waiting,) = move()(expect=3)["waiting"]
    assert waiting["clone"] == f"git clone {REMOTE} {as_advised('work/app')}"
    assert not (grace.path / "work").exists()
    grace.append(f".claude/projects/{folder_name(waiting['path'])}/one.jsonl", "{}\n")
    if backed_up:
        hansard("backup")
    found = clone(project, grace, "somewhere/else")

    hansard("restore")

    assert claude_folders(grace) == {name := folder_name(str(found))}
    assert grace.read(f".claude/projects/{name}/one.jsonl") == home.read(chat.files[0]) + b"{}\n"
    assert grace.read(f".claude/projects/{name}/memory/MEMORY.md") == b"Tuesdays.\n"
    assert (found / "CLAUDE.local.md").exists()
    assert {row["id"]: row["directory"] for row in grace.rows(OPENCODE, ["session"])["session"]} == {
        session.id: str(found)
    }
    assert "vanished" not in hansard("backup").err
    assert hansard.json("restore")["steps"] == []


@pytest.mark.parametrize("backed_up", [False, True])
def test_a_project_is_listed_for_as_long_as_its_instructions_wait(hansard, move, chat, backed_up):
    move()(expect=3)
    if backed_up:
        hansard("backup")
    said = hansard("restore", expect=None).out
    assert f"git clone {REMOTE} {as_advised('work/app')}" in said
    assert "all there" not in said


def test_a_repeat_still_lists_a_waiting_project_that_has_no_instructions(home, move):
    claude_code.add_conversation(home, home.project("bare"), turns(1))
    restore = move()
    assert restore()["waiting"] == restore()["waiting"] != []


def test_a_scratch_folder_behind_a_link_to_the_root_is_not_waited_for(home, grace, move):
    minimax_code.first_start(grace)
    for one in (home, grace):
        (one.path / ".minimax").mkdir(parents=True, exist_ok=True)
        (one.path / ".mavis").symlink_to(".minimax")
    minimax_code.add_conversation(home, home.path / ".mavis/agents/mavis/workspace", turns(1))
    assert move()()["waiting"] == []


def test_a_mapping_above_the_home_moves_nothing_in_it_and_says_so(home, hansard, chat):
    hansard("backup")
    before = agents_files(home)
    assert "matches nothing" in hansard("restore", "--map", f"{home.path.parent}=/srv").err
    assert agents_files(home) == before


def test_a_waiting_project_can_be_named_by_the_place_where_it_waits(grace, move, chat):
    restore = move()
    restore(expect=3)
    new = grace.project("new")
    assert restore("--map", f"{grace.path / 'work/app'}={new}")["unmatched"] == []
    assert claude_folders(grace) == {folder_name(str(new))}


@pytest.mark.parametrize("source", agents.CORE)
def test_a_renamed_project_is_mended_without_leaving_two_copies(home, hansard, source):
    builder = agents.builder(source)
    built, old, new = builder.build(home), home.path / story.BILLING, home.path / "work/billing-api-2"
    hansard("backup")
    later = builder.add_conversation(home, old, turns(1))
    old.rename(new)
    before, rows = agents_files(home), [home.rows(db.path, db.tables, ignore=db.reassigned) for db in built.databases]

    report = hansard.json("restore", "--map", f"{old}={new}")

    assert actions(report) == {"move"}
    assert later.id in {step["conversation"] for step in report["steps"]}
    assert len(agents_files(home)) == len(before)
    assert hansard.json("restore", "--map", f"{old}={new}")["steps"] == []
    hansard("restore", "--undo")
    assert agents_files(home) == before
    assert [home.rows(db.path, db.tables, ignore=db.reassigned) for db in built.databases] == rows
    hansard("restore", "--map", f"{old}={new}")
    hansard("backup")
    with hansard.store() as store:
        items = [one.item for tip in store.tips().values() for one in store.items(tip)]
    moved = {later.id, *(one.id for one in built.conversations if one.project == old and not one.parent)}
    assert moved <= {one.conversation for one in items if one.project == str(new)}
    assert hansard.json("restore")["steps"] == []


@pytest.mark.parametrize("backed_up", [False, True])
def test_a_new_project_in_a_renamed_ones_place_gets_nothing_of_it(home, hansard, project, chat, backed_up):
    for agent in (codex, opencode, pi):
        agent.add_conversation(home, project, turns(1))
    hansard("backup")
    renamed = project.rename(home.path / "work/old-app")
    hansard("restore", "--map", f"{project}={renamed}", "--project", renamed)
    if backed_up:
        hansard("backup")
    pi.add_conversation(home, home.project("work/app"), turns(2), id="new")
    before = agents_files(home)

    assert hansard.json("restore", "--deleted")["steps"] == []
    assert agents_files(home) == before

    # What the new project has is its own.
    memory = f".claude/projects/{folder_name(str(project))}/memory/MEMORY.md"
    home.write(memory, "Fridays.\n")
    hansard("backup")
    before = agents_files(home)
    home.wipe(".claude", ".pi")
    hansard("backup")
    hansard("restore")
    assert agents_files(home) == before


def test_moving_one_agents_conversations_to_a_copy_doubles_no_others(home, hansard, project, chat):
    pi.add_conversation(home, project, turns(1))
    hansard("backup")
    hansard("restore", "--map", f"{project}={home.project('copy')}", "--source", "claude-code")
    before = home.files(".pi")
    hansard("restore")
    assert home.files(".pi") == before


def test_a_rename_leaves_nothing_to_do_and_is_no_loss(home, hansard, project, chat):
    opencode.add_conversation(home, project, turns(1))
    hansard("backup")
    renamed = project.rename(home.path / "work/renamed")
    hansard("restore", "--map", f"{project}={renamed}", "--project", renamed)
    assert hansard.json("restore")["steps"] == []
    hansard("backup")
    assert "lost" not in hansard("status", expect=None).out


def test_a_project_that_moved_into_its_own_subfolder_moves_once(home, hansard, project, chat):
    hansard("backup")
    inner = home.project("work/app/server")
    for _ in range(2):
        hansard("restore", "--map", f"{project}={inner}", "--source", "claude-code")
        hansard("backup")
    assert claude_folders(home) == {folder_name(str(inner))}


def test_a_home_that_was_copied_as_it_is_gets_mended(home, grace, move, project, chat):
    thread = codex.add_conversation(home, project, turns(1))
    restore = move()
    for folder in (".claude", ".codex", "work"):
        shutil.move(home.path / folder, grace.path / folder)
    assert actions(restore()) == {"move"}
    assert claude_folders(grace) == {folder_name(str(grace.path / "work/app"))}
    assert grace.rows(codex.STATE, ["threads"])["threads"][0]["rollout_path"] == str(grace.path / thread.files[0])


def test_several_machines_are_merged_unless_one_is_picked(home, grace, hansard, move, tmp_path):
    for machine, count in ((home, 3), (grace, 2)):
        pi.add_conversation(machine, machine.project("app"), turns(count), id="both")
        pi.add_conversation(machine, machine.path / "app", turns(1), id=machine.path.name)
        machine.write(".codex/history.jsonl", jsonl({"from": machine.path.name}))
        machine.write(".pi/agent/AGENTS.md", machine.path.name)
        hansard.use(machine)("backup", "--store", tmp_path / "store")
    assert "has conversations that this machine lacks" in hansard("restore", "--store", tmp_path / "store").err
    third = Home(tmp_path / "third")
    hansard.use(third)
    third.project("app")

    report = hansard.json("restore", "--from", tmp_path / "store", "--dry-run", expect=3)
    ada = next(one["id"] for one in report["machines"] if one["home"] == str(home.path))
    alone = hansard.json("restore", "--from", tmp_path / "store", "--machine", ada, "--dry-run")
    assert {step["conversation"] for step in alone["steps"]} == {"both", "ada", None}

    assert "--machine" in hansard("restore", "--from", tmp_path / "store", expect=3).err
    sessions = third.files(".pi/agent/sessions")
    assert len(sessions) == 3
    assert any(b"Question 2" in data for data in sessions.values())
    assert third.read(".pi/agent/AGENTS.md") == b"grace-hopper"
    assert len(third.read_jsonl(".codex/history.jsonl")) == 2


def test_what_the_old_machine_added_later_extends_what_was_restored(home, grace, move):
    adds = (codex.add_conversation, opencode.add_conversation, minimax_code.add_conversation)
    minimax_code.first_start(grace)
    for count in (1, 3):
        for add in adds:
            add(home, home.project("app"), turns(count), id="0198aaaa-0000-7000-8000-000000000001")
        report = move()()
    assert actions(report) <= {"extend", "merge", "replace"}
    assert len(grace.rows(OPENCODE, ["part"])["part"]) == len(home.rows(OPENCODE, ["part"])["part"])
    assert sum(b"Question 2" in data for data in agents_files(grace).values()) >= 2


def test_a_git_url_serves_as_well_as_a_folder(home, grace, hansard, chat):
    hansard("backup")
    url = hansard.context.store_path.as_uri()
    hansard.use(grace)("restore", "--from", url, "--source", "claude-code")
    assert claude_folders(grace) == {folder_name(str(grace.path / "work/app"))}


def test_roots_follow_this_machines_variables(home, grace, move, project, monkeypatch):
    thread = codex.add_conversation(home, project, turns(1))
    restore = move()
    monkeypatch.setenv("CODEX_HOME", str(grace.path / "cx"))
    monkeypatch.setenv("CODEX_SQLITE_HOME", str(grace.path / "cx-db"))
    restore("--source", "codex")
    (row,) = grace.rows("cx-db/state_5.sqlite", ["threads"])["threads"]
    assert row["rollout_path"] == str(grace.path / thread.files[0].replace(".codex", "cx"))
    assert grace.read(row["rollout_path"])


def test_a_windows_home_maps_to_this_one(grace, hansard, tmp_path):
    old, root = "C:\\Users\\Ada\\work\\app", "C:\\Users\\Ada\\.pi\\agent"
    folder = "--C--Users-Ada-work-app--"
    parent = f"{root}\\sessions\\{folder}\\1Z_one.jsonl"
    said = {"type": "message", "text": f"look in {old}"}
    fork = item("pi", root, f"sessions/{folder}/2Z_two.jsonl", conversation="two", project=old)
    content = jsonl({"type": "session", "cwd": "c:/users/ada/work/app", "parentSession": parent}, said)
    projects = {old: Project(old, "https://example.com/app.git")}
    store = forge(tmp_path / "store", [(fork, content)], home="C:\\Users\\Ada", projects=projects)
    report = hansard.use(grace).json("restore", "--from", store)
    (file,) = grace.files(".pi")
    header, message = grace.read_jsonl(file)
    assert header["cwd"] == report["waiting"][0]["path"] == str(grace.path / "work/app")
    assert header["parentSession"] == str((grace.path / file).with_name("1Z_one.jsonl"))
    assert message == said
