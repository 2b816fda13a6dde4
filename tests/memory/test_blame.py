"""Blame, on real repositories whose commits are made at the times of the conversations' calls."""

import os
import shutil
import subprocess
from datetime import timedelta

import pytest

from fixtures.agents import builder
from fixtures.home import Home
from fixtures.script import START, Edit, Shell, Turn, Write
from memory.blame.shell import commit_arguments, files_written
from tests.support import posix_only

REMOTE = "git@example.com:team/shop.git"


class Clone:
    """Times are hours after the fixtures' start."""

    def __init__(self, home, path):
        self.home, self.path = home, path

    def git(self, *arguments, hour=0):
        date = (START + timedelta(hours=hour, seconds=3)).isoformat()
        env = self.home.env() | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *map(str, arguments)]
        return subprocess.run(command, cwd=self.path, env=env, check=True, capture_output=True, text=True).stdout

    def commit(self, hour, subject, files=None):
        for name, text in (files or {}).items():
            self.home.write(self.path / name, text)
        self.git("add", "--all")
        return self.git("commit", "--allow-empty", "-m", subject, hour=hour)

    def talk(self, hour, prompt, *calls, source="claude-code", folder="", **options):
        at = START + timedelta(hours=hour)
        return builder(source).add_conversation(
            self.home, self.path / folder, [Turn(prompt, calls=calls)], at=at, **options
        )


@pytest.fixture
def shop(home, monkeypatch):
    clone = Clone(home, home.project("work/shop", remote=REMOTE))
    monkeypatch.chdir(clone.path)
    return clone


@pytest.fixture
def blamed(hansard):
    def blamed(*arguments):
        rows = hansard.json("blame", *arguments)
        return [(row["prompt"], row["link"], *sorted({one["kind"] for one in row["evidence"]})) for row in rows]

    return blamed


@pytest.mark.parametrize(
    "source", ["claude-code", "codex", "gemini-cli", "opencode", "pi", "qwen-code", "minimax-code"]
)
def test_a_file_and_each_line_lead_to_the_prompt_that_asked(shop, hansard, blamed, source):
    shop.talk(1, "make it", Write("tax.py", "RATE = 1\nFLOOR = 0\n"), source=source)
    second = shop.talk(2, "raise it", Edit("tax.py", "RATE = 1", "RATE = 2"), source=source)
    shop.talk(3, "another file", Write("old/tax.py", "RATE = 2\n"), source=source)
    shop.talk(3, "another project", Write("tax.py", "RATE = 2\n"), source=source, folder="../blog")
    shop.home.write(shop.path / "tax.py", "\ufeff# by hand\r\nRATE = 2\r\nFLOOR = 0\r\n")
    hansard("backup")
    made, raised = ("make it", "recorded", "edit"), ("raise it", "recorded", "edit")
    assert blamed("tax.py") == blamed(shop.path / "tax.py") == blamed("./tax.py:1-3") == [raised, made]
    assert [blamed(f"tax.py:{line}") for line in (1, 2, 3)] == [[], [raised], [made]]
    command = hansard("blame", "tax.py:2").out.splitlines()[-1].split()
    opened = hansard.json(*command[1:])
    assert opened["id"] == second.id
    assert opened["messages"][0]["tool_calls"][0]["edits"][0]["path"] == str(shop.path / "tax.py")


def test_a_file_that_a_script_made_is_found_through_its_commit_and_after_a_rename(shop, hansard, blamed):
    printed = shop.commit(1, "Add rates", {"rates.csv": "de,19\nfr,20\n"})
    shop.talk(1, "generate", Shell("python gen.py && git add -A && git commit -m 'Add rates'", printed))
    shop.git("mv", "rates.csv", "vat 税.csv")
    shop.commit(2, "Rename")
    shop.commit(3, "More", {"vat 税.csv": "it,22\nde,19\nfr,20\n"})
    shop.home.write(shop.path / "vat 税.csv", "es,21\nit,22\nde,19\nfr,20\n")
    hansard("backup")
    inferred = [("generate", "inferred", "commit")]
    assert blamed("vat 税.csv") == blamed("vat 税.csv:3") == blamed("rates.csv") == inferred
    assert blamed("vat 税.csv:1") == blamed("vat 税.csv:2") == blamed("HEAD") == blamed("README.md") == []
    whole = shop.git("rev-parse", "HEAD~2").strip()
    assert blamed("HEAD~2") == blamed(whole) == blamed(whole[:8].upper()) == [("generate", "recorded", "commit")]
    shop.home.wipe(shop.path / ".git")
    assert blamed(whole) == [("generate", "recorded", "commit")]


def test_edits_follow_a_rename_but_not_a_copy_or_a_new_file_of_the_old_name(shop, hansard, blamed):
    text = "def total():\n    return 42\n"
    shop.talk(1, "first", Write("a.py", text))
    shop.commit(2, "Add", {"a.py": text})
    shop.commit(3, "Copy", {"copy.py": text})
    shop.git("mv", "a.py", "b.py")
    shop.commit(4, "Rename")
    shop.talk(5, "namesake", Write("a.py", "other = 1\n"))
    shop.git("mv", "b.py", "c.py")
    hansard("backup")
    assert blamed("c.py") == blamed("c.py:2") == [("first", "recorded", "edit")]
    assert blamed("copy.py") == []


def test_a_quiet_or_rewritten_commit_is_inferred_from_its_time_and_subject(shop, hansard, blamed):
    shop.commit(1, "It's quiet", {"a.txt": "a\n"})
    shop.talk(1, "quietly", Shell('git commit -qam "It\'s quiet"'))
    shop.talk(1, "elsewhere", Shell('git commit -qam "It\'s quiet"'), folder="../blog")
    shop.talk(1, "only looked", Shell("git log --grep commit", "It's quiet"))
    shop.talk(2, "rebased later", Shell("git commit -F message", shop.commit(2, "Fix", {"b.txt": "b\n"})))
    shop.git("commit", "--amend", "--no-edit", hour=3)
    shop.commit(4, "Fix", {"c.txt": "by hand\n"})
    shop.talk(4, "refused", Shell("git commit -m Other", "nothing to commit", 1))
    hansard("backup")
    assert blamed("HEAD~2") == blamed("a.txt") == [("quietly", "inferred", "commit")]
    assert blamed("HEAD~1") == [("rebased later", "inferred", "commit")]
    assert blamed("HEAD") == []


def test_a_commit_made_by_hand_leads_to_the_work_that_is_in_it(shop, hansard, blamed):
    shop.talk(1, "earlier", Write("a.py", "one = 1\ntwo = 2\n"))
    shop.commit(2, "First", {"a.py": "one = 1\ntwo = 2\n"})
    shop.talk(3, "thrown away", Edit("a.py", "one = 1", "one = 100"))
    shop.talk(4, "rewrote", Write("a.py", "one = 1\ntwo = 22\n"))
    shop.talk(5, "by shell", Shell("mkdir -p data && cd data && seq 3 > n.txt"))
    shop.talk(5, "read it", Shell("cat data/n.txt > /dev/null"))
    shop.commit(6, "Second", {"a.py": "one = 1\ntwo = 22\n", "data/n.txt": "1\n2\n3\n"})
    shop.talk(7, "later", Edit("a.py", "two = 2", "two = 22"))
    hansard("backup")
    by_shell = ("by shell", "inferred", "command")
    assert blamed("HEAD") == [by_shell, ("rewrote", "inferred", "edit")]
    assert blamed("data/n.txt") == blamed("data/n.txt:2") == [by_shell]
    assert blamed("a.py:1") == [("earlier", "recorded", "edit")]
    assert blamed("a.py", "--limit", "1") == [("later", "recorded", "edit")]
    assert blamed("a.py", "--source", "codex") == blamed("a.py", "--until", "2020-01") == []


def test_lines_with_the_same_text_are_told_apart_by_their_neighbours(shop, hansard, blamed):
    shop.talk(1, "f", Edit("a.py", "def f():\n    pass", "def f():\n    return None"))
    shop.talk(2, "g", Edit("a.py", "def g():\n    pass", "def g():\n    return None"))
    shop.talk(3, "piece", Edit("a.py", "30", "ninety"))
    shop.home.write(shop.path / "a.py", "def f():\n    return None\n\n\n\ndef g():\n    return None\nwait(ninety)\n")
    hansard("backup")
    assert [blamed(f"a.py:{line}") for line in (1, 2, 7, 8)] == [
        [],
        [("f", "recorded", "edit")],
        [("g", "recorded", "edit")],
        [("piece", "inferred", "edit")],
    ]


@pytest.mark.old_programs
def test_work_trees_and_other_machines_count_but_another_repository_does_not(
    shop, hansard, blamed, tmp_path, monkeypatch
):
    shop.commit(0, "Add", {"src/a.py": "x = 1\n", "docs/index.md": "Shop\n"})
    for name in ("../side", ".trees/inner", "../unused"):
        shop.git("worktree", "add", "--detach", name)
    first = shop.talk(1, "main", Edit("src/a.py", "x = 1", "x = 2"))
    shop.talk(1, "a fork", fork_of=first)
    Clone(shop.home, shop.path.with_name("side")).talk(2, "side", Write("src/a.py", "x = 3\n"))
    shop.talk(3, "inner", Write(".trees/inner/src/a.py", "x = 4\n"))
    hansard("backup")
    store, grace = hansard.context.store_path, Home(tmp_path / "grace")
    theirs = Clone(grace, grace.path / "code/webshop")
    shutil.copytree(shop.path, theirs.path, ignore=shutil.ignore_patterns(".trees", "worktrees"))
    theirs.talk(4, "grace", Shell("echo 'x = 5' > ../src/a.py"), folder="docs")
    Clone(grace, grace.project("work/shop", remote="git@example.com:other/shop.git")).talk(
        5, "other", Write("src/a.py", "x")
    )
    hansard.use(grace)("backup", "--store", store)
    hansard.use(shop.home)
    shop.git("worktree", "remove", "../side")
    for folder in (shop.path, shop.path.with_name("unused")):
        monkeypatch.chdir(folder / "src")
        assert [prompt for prompt, *_ in blamed("a.py")] == ["grace", "inner", "side", "main"]


def test_a_project_that_moved_before_any_backup_is_inferred_from_its_name(home, hansard, blamed):
    Clone(home, home.project("old/shop")).talk(1, "before the move", Write("src/a.py", "x = 1\n"))
    Clone(home, home.project("client/shop")).talk(1, "another shop", Write("src/a.py", "x = 1\n"))
    home.wipe("old")
    moved = home.project("work/shop", files={"src/a.py": "x = 1\n"})
    hansard("backup")
    assert blamed(moved / "src/a.py") == blamed(moved / "src/a.py:1") == [("before the move", "inferred", "edit")]


@posix_only
def test_no_program_that_a_repository_names_is_run(shop, hansard, blamed, tmp_path):
    shop.talk(1, "write", Write("a.txt", "some text\n"))
    shop.commit(2, "Add", {"a.txt": "some text\n", ".gitattributes": "* diff=own filter=own\n"})
    hansard("backup")
    program = shop.home.write("program", f'#!/bin/sh\ntouch "{tmp_path}/ran"\ncat "$@"\n')
    os.chmod(program, 0o700)
    for key in ("diff.own.textconv", "diff.own.command", "diff.external", "filter.own.clean", "core.fsmonitor"):
        shop.git("config", key, program)
    shop.git("config", "blame.ignoreRevsFile", "missing")
    shop.home.write(shop.path / "a.txt", "new\nsome text\n")
    shop.talk(3, "again", Write("a.txt", "new\nsome text\n"))
    hansard("backup")
    assert [len(blamed(what)) for what in ("a.txt", "a.txt:2", "HEAD")] == [2, 1, 1]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("typed", "code", "cause"),
    [
        ("README.md:2", 2, "has no line 2"),
        ("README.md:0", 2, "count from 1"),
        ("gone.py:3", 2, "no file `gone.py`"),
        (".", 2, "is a folder"),
        (" ", 2, "name a file"),
        ("RAEDME.md", 1, "no file or commit"),
        ("abcdef012", 1, "no file or commit"),
        ("README.md", 0, "Found no conversation that wrote README.md"),
    ],
)
def test_what_cannot_be_answered_says_why(shop, hansard, typed, code, cause):
    shop.talk(1, "hello")
    hansard("backup")
    assert cause in hansard("blame", typed, expect=code).err


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("cat > 'a b.txt' <<'EOF'\nit's > not.txt\nEOF\necho x>>c", ["a b.txt", "c"]),
        ("# don't\ncd src && make 2>&1 | tee -a log; cd /tmp; touch x", ["src/log", "/tmp/x"]),
        ("A=1 curl -sL -o ../x.json URL --output=y", ["../x.json", "y"]),
        ("sed -i.bak s/a/b/ f.py", ["s/a/b", "f.py"]),
        ("git mv a b", ["b", "b/a"]),
        ("python - <<E\nopen('out.csv', 'w').write(open('in.csv').read())\nE", ["out.csv"]),
        ("sed -n 1p f.py; grep -o x f.py < g; echo 'a > b", []),
    ],
)
def test_the_files_that_a_command_writes(command, written):
    assert files_written(command) == written


def test_the_commits_that_a_command_makes():
    assert commit_arguments("git add . && git -C x -c a=b commit -qm 'a; b'") == [["commit", "-qm", "a; b"]]
    assert commit_arguments("git log --grep commit; echo git commit; git commit --dry-run") == []
