"""`hansard exclude`, and what an exclusion keeps out that no label ties to its project."""

import json
import os
import time
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backup.exclusions.projects import ProjectSet
from backup.sources.claude_code import folder_name
from backup.sources.gemini_cli import hashed
from fixtures.agents import claude_code, codex, opencode
from fixtures.script import START, Turn
from tests.support import posix_only, stored_files

LOG = ".claude/history.jsonl"
PROMPTS = ".local/state/opencode/prompt-history.jsonl"
SECRET, PUBLIC = "all about the swordfish merger", "some harmless words, typed elsewhere"


def holds(hansard, text):
    return text.encode() in hansard.everything_stored()


def talk(home, project, text, agent=claude_code, hour=0):
    return agent.add_conversation(home, home.project(project), [Turn(text, "Noted")], at=START + timedelta(hours=hour))


def folder_of(home, project):
    return f".claude/projects/{folder_name(str(home.path / project))}"


@pytest.fixture(params=["excluded", "forgotten"])
def remove(request, hansard):
    """Each way to a store without a project must come to the same end."""

    def remove(entry):
        if request.param == "excluded":
            hansard("exclude", "add", entry)
        else:
            hansard("backup")
            hansard("forget", "--project", entry, "--yes")
        hansard("backup")
        assert hansard.json("backup", "--full")["snapshot"] is None

    return remove


def test_add_list_and_remove_keep_the_rest_of_the_configuration(home, hansard, monkeypatch):
    for name in ("clients/acme", "clients/bolt", "work/merger"):
        home.project(name)
    assert "Nothing is excluded" in hansard("exclude", "list").out
    hansard.configure(before := "# mine\r\nprojects = []\r\n\r\n[exclude]\r\npatterns = ['*.pb']  # why\r\n")
    monkeypatch.chdir(home.path / "work")
    hansard("exclude", "add", "merger/", "--dry-run")
    assert hansard.context.config_file.read_bytes() == before.encode()
    said = hansard("exclude", "add", "merger/", "~/clients/*", "~/typo")
    assert "typo matches no folder" in said.err and "clients" not in said.err
    assert "already" in hansard("exclude", "add", home.path / "work/merger").out
    listed = hansard.json("exclude", "list")
    assert [list(map(home.relative, one["matches"])) for one in listed["projects"]] == [
        ["work/merger"],
        ["clients/acme", "clients/bolt"],
        [],
    ]
    assert "nothing" in hansard("exclude", "list").out and "typo matches no folder" in hansard("backup").err
    assert "typo (matches nothing)" in hansard("status").out
    assert hansard.json("status")["exclusions"] == listed | {"unmatched_patterns": ["*.pb"]}
    assert "wider entry" in hansard("exclude", "remove", "~/clients/acme", expect=2).err
    hansard("exclude", "remove", "merger", "~/absent", expect=2)
    hansard("exclude", "remove", "merger", "~/typo", "*.pb")
    exclude = hansard.context.config.exclude
    assert (exclude.projects, exclude.patterns) == ((os.path.join("~", "clients", "*"),), ())
    assert hansard.context.config_file.read_bytes().startswith(b"# mine\r\nprojects = []\r\n")


@pytest.mark.parametrize("before", ["", "exclude.patterns = []\n", "exclude = { patterns = [] }\n", "[remotes]\n"])
def test_an_entry_is_added_however_the_table_is_written(hansard, before):
    hansard.configure(before)
    hansard("exclude", "add", "~/a")
    hansard("exclude", "add", "~/b")
    assert len(hansard.context.config.exclude.projects) == 2


@pytest.mark.parametrize("arguments", [(" ",), ("$HOME/acme",), ("a\nb",), ("~/a", "--yes", "--keep")])
def test_an_entry_that_cannot_be_meant_changes_nothing(hansard, arguments):
    hansard("exclude", "add", *arguments, expect=2)
    assert not hansard.context.config_file.exists()


def test_adding_offers_to_forget_what_is_stored(home, hansard, monkeypatch):
    talk(home, "clients/acme", SECRET)
    talk(home, "open", PUBLIC, hour=1)
    hansard("backup")
    assert "hansard forget --project" in hansard("exclude", "add", "~/clients/*").out
    monkeypatch.setattr("hansard.cli.exclude.can_ask", lambda: True)
    hansard("exclude", "add", "~/clients/*", stdin="n\n")
    hansard("exclude", "add", "~/clients/*", "--keep", stdin="y\n")
    hansard("exclude", "add", "~/clients/*", "--dry-run", "--yes")
    assert holds(hansard, SECRET)
    assert "as usual" not in hansard("exclude", "add", "~/clients/*", stdin="y\n").out
    talk(home, "clients/later", SECRET, hour=2)
    hansard("backup")
    assert holds(hansard, PUBLIC) and not holds(hansard, SECRET) and not holds(hansard, "clients")
    assert "holds nothing" in hansard("exclude", "add", "~/clients/*", "--yes").out


@posix_only
@pytest.mark.parametrize(
    ("entry", "going", "staying"),
    [
        ("~/clients/*", ["clients/acme", "clients/bolt/api", "clients/.old"], ["clients", "clients-2/x"]),
        ("~/**/secret-?", ["secret-1", "a/b/secret-2/c"], ["a/secret-10", "a"]),
        ("~/client-[0-9]", ["client-7"], ["client-x"]),
        ("~/[ab]", ["[ab]", "[ab]/in"], ["a", "b"]),
        ("~/a*z", ["a*z"], ["abz"]),
        ("~/[old] work/*", ["[old] work/acme"], ["o work/acme"]),
        ("~/empty/*", ["empty/*", "empty/acme"], ["empty"]),
    ],
)
def test_an_entry_means_the_folders_that_it_should(home, hansard, remove, entry, going, staying):
    for hour, name in enumerate([*going, *staying]):
        text = SECRET if name in going else f"{PUBLIC} {hour}"
        home.project(name, files={"AGENTS.md": text, ".claude/CLAUDE.md": text})
        talk(home, name, text, codex, hour)
    remove(entry)
    kept = {name for name in [*going, *staying] if f"{name}/.claude/CLAUDE.md" in stored_files(hansard)}
    assert kept == set(staying) and not holds(hansard, SECRET)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text("ab*?[]!-. é", min_size=1).filter(lambda name: name.strip(".")), min_size=1, max_size=3))
def test_an_entry_covers_the_folder_that_it_spells_even_when_that_is_gone(names):
    folder = "/no-such-top/" + "/".join(names)
    projects = ProjectSet([folder])
    assert projects.covers(folder) and projects.covers(f"{folder}/below")
    assert not projects.covers("/no-such-top") and not projects.covers(folder.replace("top", "top2"))


def test_a_windows_pattern_fits_any_spelling():
    projects = ProjectSet(["C:\\Clients\\A*"])
    assert projects.covers("c:/clients/acme/api") and projects.covers("\\\\?\\C:\\CLIENTS\\Acme")
    assert not projects.covers("C:\\Clients\\bolt") and not projects.covers("D:\\Clients\\acme")


@posix_only
def test_a_pattern_follows_a_link_to_the_folder_that_agents_record(home, hansard, remove):
    talk(home, "disk/acme", SECRET)
    talk(home, "disk/open", PUBLIC, hour=1)
    (home.project("clients") / "acme").symlink_to(home.path / "disk/acme")
    remove("~/clients/*")
    assert holds(hansard, PUBLIC) and not holds(hansard, SECRET)


def test_side_files_whose_transcript_is_gone_go_by_their_folder_or_by_the_prompt_history(home, hansard, remove):
    for project, text in (("clients/acme/api", SECRET), ("clients-acme", PUBLIC)):
        path, name = home.project(project), text[:3]
        home.write(f"{folder_of(home, project)}/{name}-1/tool-results/out.txt", text)
        home.write(f".claude/todos/{name}-1.json", text)
        home.write(f".claude/tasks/{name}-2/1.json", text)
        home.extend_jsonl(LOG, [{"display": text, "project": str(path), "sessionId": f"{name}-2"}])
    home.write_jsonl(
        f"{folder_of(home, 'clients/deleted')}/s/subagents/agent-1.jsonl",
        [{"cwd": str(home.path / "clients/deleted"), "text": SECRET}],
    )
    home.write(f"{folder_of(home, 'clients/deleted')}/s/subagents/agent-1.meta.json", SECRET)
    remove("~/clients/*")
    assert not holds(hansard, SECRET)
    assert [PUBLIC.encode() in data for data in stored_files(hansard).values()] == [True] * 4


def test_a_folder_that_is_named_by_a_hash_goes(home, hansard, remove):
    for project, text in (("acme", SECRET), ("acme/api", SECRET), ("open", PUBLIC)):
        folder = f".gemini/tmp/{hashed(str(home.project(project)))}"
        home.write_json(f"{folder}/chats/session-1.json", {"sessionId": project, "messages": [text]})
        home.write_json(f"{folder}/logs.json", [{"message": text}])
        home.write(f"{folder}/memory/MEMORY.md", text)
    remove("~/acme")
    assert not holds(hansard, SECRET) and len(stored_files(hansard)) == 3


def test_a_plan_a_paste_and_a_summary_go_unless_another_project_uses_them(home, hansard, remove):
    plans = {"only-the-secret-one": SECRET, "shared-by-the-two": PUBLIC, "of-no-conversation": PUBLIC}
    for name, text in plans.items():
        home.write(f".claude/plans/{name}.md", text)
    talk(home, "acme", "Read plans/only-the-secret-one.md and plans/shared-by-the-two.md")
    talk(home, "open", "Read plans/shared-by-the-two.md", hour=1)
    for project, name, text in (("acme", "0123456789abcdef", SECRET), ("open", "fedcba9876543210", PUBLIC)):
        home.write(f".claude/paste-cache/{name}.txt", text)
        home.extend_jsonl(LOG, [{"pastedContents": {"1": {"contentHash": name}}, "project": str(home.path / project)}])
        home.write(
            f".codex/memories/rollout_summaries/{name}.md", f"thread_id: 1\ncwd: {home.path / project}\n\n{text}"
        )
    remove("~/acme")
    assert not holds(hansard, SECRET) and sum(PUBLIC.encode() in data for data in stored_files(hansard).values()) == 4


def test_a_line_that_merely_mentions_the_project_stays(home, hansard, remove):
    talk(home, "acme", SECRET)
    kept = json.dumps({"display": str(home.path / "acme"), "project": str(home.path / "open")}) + "\r\n"
    damaged = json.dumps({"project": str(home.path / "acme"), "display": SECRET})[:-3] + "\n"
    home.write(LOG, damaged + kept + "not JSON \x00\n")
    remove("~/acme")
    assert stored_files(hansard)[LOG] == f"{kept}not JSON \x00\n".encode() and not holds(hansard, "swordfish")


def test_later_prompts_that_name_no_conversation_are_judged_and_the_verdict_outlives_it(home, hansard):
    home.project("acme")
    hansard("exclude", "add", "~/acme")
    for hour, (project, text) in enumerate((("open", PUBLIC), ("acme", SECRET), ("open", f"{PUBLIC}, again"))):
        talk(home, project, text, opencode, hour)
        home.extend_jsonl(PROMPTS, [{"input": text}])
        hansard("backup")
    with home.database(opencode.DATABASE) as db:
        db.executescript("DELETE FROM part; DELETE FROM message; DELETE FROM session")
    home.wipe(hansard.context.cache_dir)
    hansard("backup")
    assert not holds(hansard, SECRET) and f"{PUBLIC}, again".encode() in stored_files(hansard)[PROMPTS]
    assert SECRET.encode() not in b"".join(home.files(hansard.context.state_dir).values())


def test_a_deleted_conversations_lines_stay_out_without_the_cache(home, hansard):
    secret = talk(home, "acme", SECRET, codex)
    talk(home, "open", PUBLIC, codex, hour=1)
    hansard("exclude", "add", "~/acme")
    hansard("backup")
    home.wipe(secret.files[0])
    for database in home.path.glob(".codex/*.sqlite*"):
        database.unlink()
    home.wipe(hansard.context.cache_dir)
    hansard("exclude", "add", "~/another")
    hansard("backup")
    assert SECRET.encode() in home.read(".codex/history.jsonl") and not holds(hansard, SECRET)


def test_prompts_wait_while_the_database_that_could_tell_is_unreadable(home, hansard):
    talk(home, "acme", SECRET, opencode)
    home.write_jsonl(PROMPTS, [{"input": SECRET}])
    home.write(opencode.DATABASE, b"not a database" * 100)
    hansard("exclude", "add", "~/acme")
    assert "may belong to an excluded project" in hansard("backup", expect=3).err
    assert not holds(hansard, SECRET)


def test_an_unfinished_last_line_waits(home, hansard):
    secret, public = (
        json.dumps({"display": text, "project": str(home.project(name))}).encode()
        for name, text in (("acme", SECRET), ("open", PUBLIC))
    )
    hansard("exclude", "add", "~/acme")
    for tail, stored in ((secret[:50], b""), (secret + b"\n" + public[:50], b""), (secret + b"\n" + public, public)):
        home.write(LOG, public + b"\n" + tail)
        hansard("backup")
        assert stored_files(hansard)[LOG] == public + b"\n" + stored
    assert not holds(hansard, "swordfish")


@pytest.mark.parametrize("options", [(), ("--overwrite",), ("--overwrite", "--at", "1")])
def test_a_filtered_log_never_replaces_the_live_one(home, hansard, options):
    for hour, (project, text) in enumerate((("open", PUBLIC), ("acme", SECRET), ("open", "more"))):
        talk(home, project, text, hour=hour)
    hansard("exclude", "add", "~/acme")
    hansard("backup")
    live = home.read(LOG)
    hansard("restore", "--yes", *options)
    assert home.read(LOG) == live and SECRET.encode() in live
    home.write(LOG, live.partition(b"\n")[2])
    hansard("restore", "--yes", *options)
    assert sorted(home.read(LOG).splitlines()) == sorted(live.splitlines())


def test_lifting_an_exclusion_stores_its_lines_though_the_log_has_not_changed(home, hansard, monkeypatch):
    talk(home, "acme", SECRET)
    talk(home, "open", PUBLIC, hour=1)
    hansard("exclude", "add", "~/acme")
    monkeypatch.setattr(time, "time_ns", lambda now=time.time_ns: now() + 60 * 10**9)  # its stat can be trusted
    hansard("backup")
    opened, real = [], os.open
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", lambda path, *rest, **named: opened.append(str(path)) or real(path, *rest, **named))
        hansard("backup")
    assert opened and not [path for path in opened if path.endswith("history.jsonl")]
    hansard("exclude", "remove", "~/acme")
    hansard("backup")
    assert stored_files(hansard)[LOG] == home.read(LOG)
