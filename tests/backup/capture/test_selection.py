"""Which roots, files and projects a backup takes."""

import json
import os

import pytest

from tests.support import MEMORY, TRANSCRIPT, posix_only, stored_files, stored_item, stored_items

USER = "memory/user.md"


def worked_in(home, project, name="s1"):
    return home.write_jsonl(f".pi/agent/sessions/--p--/2026Z_{name}.jsonl", [{"cwd": str(project)}])


@posix_only
def test_minimax_roots_are_the_default_profiles_and_added_ones_each_once(home, hansard, monkeypatch):
    for root in (".minimax", ".minimax-work", ".mavis.backup-17", "elsewhere"):
        home.write(f"{root}/{USER}", root)
    home.write(".minimax-code/AGENTS.md", "the installer's folder")
    (home.path / ".mavis").symlink_to(home.path / ".minimax")
    monkeypatch.setenv("MINIMAX_DATA_DIR", f" {home.path / 'elsewhere'} ")
    hansard("backup")
    assert set(stored_files(hansard).values()) == {b".minimax", b".minimax-work", b".mavis.backup-17", b"elsewhere"}
    assert len(stored_items(hansard)) == 4


def test_selecting_roots_leaves_the_others_as_they_are(home, hansard, monkeypatch):
    home.write(f".minimax/{USER}", "default")
    hansard("backup")
    home.wipe(".minimax")
    home.write(f"a/{USER}", "a")
    home.write(f"b/{USER}", "b")
    monkeypatch.setenv("HANSARD_MINIMAX_CODE_ROOTS", os.pathsep.join(str(home.path / name) for name in "abc"))
    assert "HANSARD_MINIMAX_CODE_ROOTS names it" in hansard("backup", expect=3).err
    assert len(stored_items(hansard)) == 3
    assert not any(stored.item.gone for stored in stored_items(hansard))


@pytest.mark.parametrize(
    ("variable", "path"),
    [
        ("CLAUDE_CONFIG_DIR", "CLAUDE.md"),
        ("CODEX_HOME", "AGENTS.md"),
        ("GEMINI_CLI_HOME", ".gemini/GEMINI.md"),
        ("PI_CODING_AGENT_DIR", "AGENTS.md"),
        ("PI_CODING_AGENT_SESSION_DIR", "flat.jsonl"),
        ("QWEN_HOME", "QWEN.md"),
        ("QWEN_RUNTIME_DIR", "memories/MEMORY.md"),
        ("XDG_DATA_HOME", "opencode/tool-output/tool_1"),
        ("MAVIS_DATA_DIR", USER),
    ],
)
def test_an_agents_own_variable_is_honoured(home, hansard, monkeypatch, variable, path):
    home.write(f"moved/{path}", "text")
    monkeypatch.setenv(variable, str(home.path / "moved"))
    hansard("backup")
    assert stored_files(hansard) == {f"moved/{path}": b"text"}


def test_a_database_that_a_variable_names_by_a_relative_path_is_found(home, hansard, monkeypatch):
    with home.database(".local/share/opencode/work.sqlite") as db:
        db.execute("CREATE TABLE session AS SELECT 's' id")
    monkeypatch.setenv("OPENCODE_DB", "work.sqlite")
    hansard("backup")
    assert {stored.item.conversation for stored in stored_items(hansard)} == {"s", None}


def test_a_profile_that_was_emptied_is_a_wipe(home, hansard):
    home.write(f".minimax-work/{USER}", "text")
    hansard("backup")
    home.wipe(".minimax-work/memory")
    assert "hansard restore --source minimax-code" in hansard("backup").err


def test_source_and_only_narrow_a_run_and_mark_nothing_else_gone(home, hansard):
    for path in (TRANSCRIPT, MEMORY, ".codex/AGENTS.md"):
        home.write(path, "text")
    hansard("backup", "--source", "Claude-Code", "--only", "instructions")
    assert list(stored_files(hansard)) == [MEMORY]
    home.wipe(MEMORY)
    hansard("backup", "--only", "history")
    hansard("backup", "--source", "codex")
    assert [stored.item.gone for stored in stored_items(hansard)] == [None] * 3


def test_an_unknown_source_or_kind_is_wrong_usage(hansard):
    assert "Did you mean claude-code?" in hansard("backup", "--source", "claude-cdoe", expect=2).err
    assert "history, table, memory" in hansard("backup", "--only", "chats", expect=2).err


def test_skips_are_explained(home, hansard):
    home.plant(".claude/.credentials.json", ".claude/settings.json", ".claude/file-history/s1/a@v1")
    home.write(MEMORY, "text")
    skips = {home.relative(s["path"]): s["reason"] for s in hansard.json("backup", "--explain-skips")["skipped"]}
    assert skips == {
        ".claude/.credentials.json": "may hold a credential",
        ".claude/settings.json": "may hold a credential",
        ".claude/file-history/s1/a@v1": 'is stored only with `include = ["file-history"]` in the configuration',
    }
    hansard.configure('include = ["file-history"]')
    hansard("backup")
    assert ".claude/file-history/s1/a@v1" in stored_files(hansard)


def test_a_credential_inside_an_allowed_folder_is_left_out(home, hansard):
    home.plant(
        *(f".claude/projects/p/s/tool-results/{name}" for name in (".env", "AUTH.json", "x/id_rsa", ".git/config"))
    )
    home.write(".claude/projects/p/memory/credentials.md", "where the keys are kept")
    hansard("backup")
    assert list(stored_files(hansard)) == [".claude/projects/p/memory/credentials.md"]


@pytest.mark.parametrize("pattern", ["*.jsonl", "projects/", "~/.claude/projects/**", ".claude/projects/*/S1.jsonl"])
def test_an_excluded_pattern_is_left_out(home, hansard, pattern):
    home.write(TRANSCRIPT, "text")
    home.write(MEMORY, "text")
    hansard.configure(f"[exclude]\npatterns = ['{pattern}']")
    assert hansard("backup").err == ""
    assert list(stored_files(hansard)) == [MEMORY]


def test_a_pattern_is_reported_until_it_matches_a_file(home, hansard):
    home.write(TRANSCRIPT, "text")
    home.write(MEMORY, "text")
    hansard("backup")
    hansard.configure("[exclude]\npatterns = ['*.jsonl', '!s1.jsonl', 'plans/']")
    assert hansard("backup", "--source", "claude-code").err == ""
    for _ in range(2):
        assert hansard("backup").err == "warning: the excluded pattern plans/ matches no file that a backup has seen\n"
    assert "s1.jsonl, plans/ (matches nothing)" in hansard("status").out
    assert hansard.json("exclude", "list")["unmatched_patterns"] == ["plans/"]
    home.write(".claude/plans/one.md", "text")
    assert hansard("backup").err == ""
    home.wipe(".claude/plans")
    assert hansard("backup").err == "" and "nothing" not in hansard("exclude", "list").out


def test_an_excluded_project_is_left_out_by_whole_components(home, hansard):
    for name in ("secret", "secret/inner", "secret-not"):
        worked_in(home, home.project(name, files={"AGENTS.md": name}), name.replace("/", "-"))
    hansard.configure("[exclude]\nprojects = ['~/secret/']")
    hansard("backup")
    assert {stored.item.project for stored in stored_items(hansard)} == {str(home.path / "secret-not")}
    assert b"inner" not in hansard.everything_stored()


def test_a_projects_instructions_are_stored_once_with_its_identity(home, hansard):
    tracked = {"AGENTS.md": "top", "build/deep/AGENTS.md": "tracked", ".claude/skills/x/CLAUDE.md": "skill"}
    project = home.project("app", remote="https://ada:hunter2@example.com/a/app.git?token=hunter2", files=tracked)
    home.write("app/src/CLAUDE.local.md", "untracked")
    home.write("app/node_modules/x/AGENTS.md", "a stranger's")
    worked_in(home, project / "src")
    worked_in(home, project, "s2")
    hansard("backup")
    found = [stored.item for stored in stored_items(hansard) if stored.item.source == "project"]
    assert sorted(item.path for item in found) == ["AGENTS.md", "build/deep/AGENTS.md", "src/CLAUDE.local.md"]
    assert {(item.scope, item.project) for item in found} == {("project", str(project))}
    with hansard.store() as store:
        facts = store.header(*store.tips().values()).projects[str(project / "src")]
    assert (facts.remote, facts.root_commit) == (
        "https://example.com/a/app.git",
        home.git(project, "rev-parse", "HEAD"),
    )
    home.write("app/build/deep/AGENTS.md", "changed")
    hansard("backup")
    assert stored_files(hansard)["app/build/deep/AGENTS.md"] == b"changed"


def test_a_project_can_be_added_by_hand(home, hansard):
    home.project("notes", files={"agents.md": "text"})
    hansard.configure("projects = ['~/notes', '~/typo']")
    assert "typo" in hansard("backup").err
    assert stored_files(hansard) == {"notes/agents.md": b"text"}


def test_working_in_the_home_does_not_search_all_of_it(home, hansard):
    home.write("AGENTS.md", "top")
    home.write("Documents/other/AGENTS.md", "not ours")
    worked_in(home, home.path)
    hansard("backup")
    assert [stored.item.path for stored in stored_items(hansard) if stored.item.source == "project"] == ["AGENTS.md"]


@posix_only
def test_a_projects_own_git_configuration_runs_nothing(home, hansard):
    project = home.project("app", git=True, files={"AGENTS.md": "text"})
    home.git(project, "config", "core.fsmonitor", f"touch {home.path}/ran #")
    worked_in(home, project)
    hansard("backup")
    assert "app/AGENTS.md" in stored_files(hansard)
    assert not (home.path / "ran").exists()


def test_a_memory_and_a_moved_transcript_get_the_project_that_their_folder_names(home, hansard):
    from backup.sources.claude_code import folder_name

    project = home.project("src/my app.v2")
    folder = f".claude/projects/{folder_name(str(project))}"
    home.write(f"{folder}/memory/MEMORY.md", "text")
    home.write(f"{folder}/s1.jsonl", json.dumps({"cwd": "/home/old/app"}))
    home.write(".claude/projects/-lost/memory/MEMORY.md", "text")
    hansard("backup")
    assert {stored_item(hansard, f"{folder}/{name}").item.project for name in ("memory/MEMORY.md", "s1.jsonl")} == {
        str(project)
    }
    lost = stored_item(hansard, ".claude/projects/-lost/memory/MEMORY.md").item
    assert (lost.scope, lost.project) == ("project", None)
