"""A project is the same project on every machine, whichever way its history travels."""

import json
import random
from contextlib import closing

import pytest

from backup.files import remove_tree
from backup.identity.links import FolderMapping, linked, mappings_in
from backup.identity.repositories import Clone, read_clone, same_repository
from backup.paths import joined
from backup.repositories import Repository
from backup.sources.claude_code import folder_name
from backup.store import FORMAT, Header, Project
from fixtures.agents import claude_code, codex, pi
from fixtures.home import Home
from fixtures.script import Edit, Turn
from memory.index.activity import file_history
from memory.index.database import open_index
from memory.replay import index_folder
from tests.restore.helpers import turns

REMOTE = "https://example.com/team/billing.git"
THREAD = "0198aaaa-0000-7000-8000-000000000001"


@pytest.fixture
def on(hansard, tmp_path):
    """The command line of one of several homes that share a store."""

    def use(home):
        hansard.use(home).configure(f"store = {json.dumps(str(tmp_path / 'store'))}")
        return hansard

    return use


@pytest.fixture
def billing(home):
    return home.project("work/billing", remote=REMOTE, files={"api/app.py": ""})


def clone(project, home, folder, remote="git@example.com:team/billing"):
    home.git(".", "clone", "--quiet", str(project), folder)
    if remote:
        home.git(folder, "remote", "set-url", "origin", remote)
    return home.path / folder


def talk(home, project, id):
    return claude_code.add_conversation(home, project, turns(1), id=id)


def memory_of(project):
    return f".claude/projects/{folder_name(str(project))}/memory/MEMORY.md"


def claude_folders(home):
    return {path.name for path in (home.path / ".claude/projects").iterdir()}


def listed(hansard, project):
    return {one["id"]: one["project_here"] for one in hansard.json("conversations", "--project", project)}


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (REMOTE, "git@example.com:team/billing", True),
        (REMOTE, "ssh://git@Example.com:2222/Team/Billing.git/", True),
        (REMOTE, "http://ada@www.example.com/team/billing", True),
        (REMOTE, "git@example.com-work:team/billing.git", True),
        (REMOTE, "work:team/billing", True),
        (REMOTE, None, True),
        ("git@ssh.dev.azure.com:v3/org/team/billing", "https://org@dev.azure.com/org/team/_git/billing", True),
        ("/srv/my git/billing.git", "file:///srv/my%20git/billing.git/", True),
        (REMOTE, "https://example.com/fork/billing.git", False),
        (REMOTE, "https://example.org/team/billing.git", False),
        ("/srv/billing.git", "/srv/fork.git", False),
    ],
)
def test_with_one_root_commit_the_remotes_decide(one, other, same):
    first, second = Clone("/a", one, "root"), Clone("/b", other, "root")
    assert same_repository(first, second) is same_repository(second, first) is same


def test_gits_files_give_the_remote_that_git_gives(home, billing):
    home.git(billing, "worktree", "add", "--quiet", str(home.path / "tree"))
    clone(billing, home, "second", remote=None)
    home.git(clone(billing, home, "odd", remote="C:\\my repos\\a#b.git"), "remote", "rename", "origin", "other")
    home.project("alone", git=True)
    expected = {"work/billing": REMOTE, "tree": REMOTE, "second": REMOTE, "odd": "C:\\my repos\\a#b.git", "alone": None}
    for folder, remote in expected.items():
        top = str(home.path / folder)
        assert read_clone(top).remote == Repository(top).identifying_remote() == remote


def test_any_mapping_is_read_back_from_the_headers():
    rng = random.Random(14)

    def below(folder, least):
        names = rng.choices(["a", "b c", "é", "数", "x.y"], k=rng.randint(least, 3))
        return joined(folder, "/".join(names)) if names else folder

    for _ in range(200):
        theirs, own = (below(rng.choice(["/home", "C:\\Users", "\\\\host\\share"]), 1) for _ in range(2))
        mapping = FolderMapping("laptop", theirs, own, rng.random() < 0.5)
        laptop = Header(FORMAT, "laptop", "", "/", "linux", (), {below(theirs, 0): Project()})
        projects = linked({below(own, 0): Project(), "/other": Project()}, [mapping])
        desktop = Header(FORMAT, "desktop", "", "/", "linux", (), projects)
        assert mappings_in(desktop, {"laptop": laptop}) == [mapping]


@pytest.mark.parametrize("state_lost", [False, True])
@pytest.mark.parametrize("mapped", ["", "billing", None])
def test_on_the_way_back_everything_stays_in_its_project(on, home, grace, mapped, state_lost):
    """By a mapping of the folder above, by one of the project itself, or by the repository."""
    project = home.project("work/billing", remote=REMOTE if mapped is None else None)
    there = clone(project, grace, "src/billing") if mapped is None else grace.project("src/billing")
    talk(home, project, "first")
    codex.add_conversation(home, project, turns(1), id=THREAD)
    on(home)("backup")
    option = ("--search", grace.path)
    if mapped is not None:
        option = ("--map", f"{home.path / 'work' / mapped}={grace.path / 'src' / mapped}")
    on(grace)("restore", *option)
    on(grace)("backup")
    if state_lost:
        remove_tree(on(grace).context.state_dir)
    talk(grace, there, "second")
    grace.write(memory_of(there), "Tuesdays.\n")
    on(grace)("backup")

    assert listed(on(grace), there) == dict.fromkeys(["first", "second", THREAD], str(there))
    assert listed(on(home), project) == dict.fromkeys(["first", "second", THREAD], str(project))
    assert [row["project"] for row in on(home).json("usage", "--by", "project")] == [str(project)]
    desktop = next(one["machines"][0] for one in on(home).json("conversations") if one["id"] == "second")
    assert len(on(home).json("memory", "list", "--machine", desktop, "--project", project)) == 1
    assert "second" in on(home)("ls", "--machine", desktop, "--project", project).out
    assert on(home).json("search", "Tuesdays", "--project", project)[0]["project_here"] == str(project)

    on(home)("restore", "--from", on(home).context.store_path, "--project", project)
    assert claude_folders(home) == {folder_name(str(project))}
    assert home.read(memory_of(project)) == b"Tuesdays.\n"
    talk(home, project, "third")
    on(home)("backup")
    on(grace)("restore", "--from", on(grace).context.store_path)
    assert claude_folders(grace) == {folder_name(str(there))}


def test_a_mapping_reaches_a_third_machine(on, home, grace, tmp_path):
    third = Home(tmp_path / "third")
    talk(home, home.project("notes"), "first")
    on(home)("backup")
    on(grace)("restore", "--map", f"{home.path / 'notes'}={grace.project('docs')}")
    talk(grace, grace.path / "docs", "second")
    on(grace)("backup")
    notes = third.project("notes")
    on(third)("restore")
    assert claude_folders(third) == {folder_name(str(notes))}


def test_a_header_names_no_folder_of_another_machine_and_forget_takes_its_links(on, home, grace):
    project = home.project("secret-client")
    pi.add_conversation(home, project, turns(1))
    talk(home, home.project("other"), "other")
    on(home)("backup")
    on(grace)("restore", "--map", f"{project}={grace.project('docs')}", "--project", project)
    grace.write(memory_of(grace.path / "docs"), "Tuesdays.\n")
    on(grace)("backup")
    assert b'"links"' in on(grace).everything_stored()
    on(home)("forget", "--project", project, "--yes")
    assert b"secret-client" not in on(home).everything_stored()
    on(grace)("forget", "--project", grace.path / "docs", "--yes")
    on(grace)("backup")
    assert b'"links"' not in on(grace).everything_stored()


def test_worktrees_and_second_clones_belong_to_the_project_and_keep_their_folders(on, home, grace, billing):
    home.git(billing, "worktree", "add", "--quiet", str(tree := home.path / "trees/fix"))
    second = clone(billing, home, "copy", remote=None)
    folders = {"main": billing, "tree": tree, "second": second, "inner": tree / "api"}
    for id, folder in folders.items():
        talk(home, folder, id)
    on(home)("backup")
    everything = {id: str(folder) for id, folder in folders.items()}
    assert listed(on(home), billing) == listed(on(home), tree) == everything
    assert set(listed(on(home), "billing")) == {"main", "tree", "second"}
    assert set(listed(on(home), second / "api")) == {"inner"}
    by_project = {row["project"] for row in on(home).json("usage", "--by", "project")}
    assert by_project == {str(billing), str(billing / "api")}

    there = clone(billing, grace, "src/money")
    on(grace)("restore", "--search", grace.path)
    assert claude_folders(grace) == {folder_name(str(there)), folder_name(str(there / "api"))}
    grace.append(f".claude/projects/{folder_name(str(there))}/tree.jsonl", "{}\n")
    on(grace)("backup")
    on(home)("restore", "--from", on(home).context.store_path, expect=None)
    assert home.read(f".claude/projects/{folder_name(str(tree))}/tree.jsonl").endswith(b"{}\n")
    assert len([name for name in home.files(".claude/projects") if name.endswith(".jsonl")]) == len(folders)

    plan = on(home).json("forget", "--project", tree, "--dry-run")
    assert '"main"' not in json.dumps(plan)
    assert '"tree"' in json.dumps(plan)


def test_a_fork_in_the_same_place_is_another_project(on, home, grace, billing):
    home.write(billing / "CLAUDE.local.md", "Mine.\n")
    talk(home, billing, "original")
    on(home)("backup")
    fork = clone(billing, grace, "work/billing", "https://example.com/grace/billing.git")
    talk(grace, fork, "forked")
    on(grace)("backup")
    assert set(listed(on(grace), fork)) == {"forked"}
    assert len(on(grace).json("usage", "--by", "project")) == 2
    result = on(grace)("restore", "--from", on(grace).context.store_path, "--source", "project", expect=3)
    assert "another repository" in result.err
    assert not (fork / "CLAUDE.local.md").exists()


def test_a_files_history_has_the_edits_of_other_machines(on, home, grace, billing):
    claude_code.add_conversation(home, billing, [Turn("Fix it", "Done.", [Edit("api/app.py", "a", "b")])], id="first")
    on(home)("backup")
    talk(grace, there := clone(billing, grace, "src/money"), "second")
    on(grace)("import")
    with closing(open_index(index_folder(on(grace).context))) as db:
        assert [one.conversation.id for one in file_history(db, str(there / "api/app.py"))] == ["first"]
        assert file_history(db, str(there / "app.py")) == []


def test_a_clone_that_no_backup_has_seen_stands_for_its_project(on, home, grace, billing, monkeypatch):
    talk(home, billing / "api", "first")
    talk(home, home.project("other"), "other")
    on(home)("backup")
    monkeypatch.chdir(clone(billing, grace, "deep/money"))
    assert set(listed(on(grace), ".")) == {"first"}


@pytest.mark.parametrize("source", [claude_code, codex])
def test_resume_inside_a_clone_uses_that_clone(on, home, grace, billing, monkeypatch, source):
    source.add_conversation(home, billing / "api", turns(1), id=THREAD)
    on(home)("backup")
    for folder in ("work/billing", "two", "three"):
        monkeypatch.chdir(inside := clone(billing, grace, folder))
        assert on(grace).json("resume", THREAD)["project"] == str(inside / "api")
    monkeypatch.chdir(clone(billing, grace, "fork", "https://example.com/grace/billing.git"))
    assert on(grace).json("resume", THREAD)["project"] == str(grace.path / "work/billing/api")

    monkeypatch.chdir(moved := clone(billing, home, "moved"))
    assert on(home).json("resume", THREAD)["project"] == str(billing / "api")
    home.wipe("work")
    assert on(home).json("resume", THREAD)["project"] == str(moved / "api")
