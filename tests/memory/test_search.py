"""Search, and the other queries, on one small index."""

import os
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backup.capture import BackupOptions, back_up
from backup.context import Context
from backup.projects import ProjectFilter
from fixtures.home import Home
from fixtures.script import START, Edit, Shell, Turn
from memory.archive import search
from memory.index.activity import file_history
from memory.index.conversations import facet, find_conversations, list_conversations, messages_of
from memory.index.database import open_index
from memory.index.filters import Filter
from memory.index.memories import list_memories
from memory.index.search import Ranking
from memory.replay import index_folder, replay
from tests.memory.archive import talk

ERROR = 'File "app/main.py", line 3, in <module>: TypeError: f() missing 1 argument (*args) AND NOT "x"'
TEXTS = {
    "camel": "Rename parseHttpRequest and HTTPServer on GitHub",
    "snake": "see max_retry_count in foo-bar.py",
    "cpp": "Port it to C++ later",
    "c": "Port it to C later",
    "chinese": "检查数据库连接池的CSV导入",
    "japanese": "データベースを更新する",
    "french": "Le café était fermé",
    "error": ERROR,
    "long": "filler " * 200 + "the rounding of invoices " + "filler " * 200,
}
REPAIR = [Shell("pytest", "ImportError: no module named yak", 1), Edit("src/a.py", "x", "y"), Shell("pytest", "ok")]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    for id, text in TEXTS.items():
        talk(home, text, id=id)
    later = {"source": "pi", "project": "work/app-two/sub"}
    talk(home, Turn("mend it", calls=REPAIR), id="printed", at=START + timedelta(days=1), **later)
    talk(home, "hello", "about the yak", "the yak again", id="said", at=START + timedelta(days=2), **later)
    home.write(".claude/CLAUDE.md", b"\xef\xbb\xbfDeploy on Tuesdays.\r\n")
    home.write("work/app/AGENTS.md", "Money is Decimal.\n")
    with mock.patch.dict(os.environ, home.env(), clear=True):
        back_up(context := Context.load(), BackupOptions())
        replay(context)
    with closing(open_index(index_folder(context))) as db:
        yield db


def highlighted(hit):
    return [hit.snippet.text[start:end] for start, end in hit.snippet.highlights]


@pytest.mark.parametrize(
    ("query", "id", "marked"),
    [
        ("http request", "camel", ["Http", "Request", "HTTP"]),
        ("parseHttp", "camel", ["parseHttp"]),
        ("parsehttprequest", "camel", ["parseHttpRequest"]),
        ("server", "camel", ["Server"]),
        ("github", "camel", ["GitHub"]),
        ("retry", "snake", ["retry"]),
        ("retryCount", "snake", ["retry_count"]),
        ("bar.py", "snake", ["bar.py"]),
        ("C++", "cpp", ["C++"]),
        ("c", "c", ["C"]),
        ("连接", "chinese", ["连接"]),
        ("csv导入", "chinese", ["CSV导入"]),
        ("ベース", "japanese", ["ベース"]),
        ("CAFE ferme", "french", ["café", "fermé"]),
        ("cafe\u0301", "french", ["café"]),
        ("invoice rounded", "long", ["rounding", "invoices"]),
        ("invoi", "long", ["invoices"]),
        ('"rounding of invoices"', "long", ["rounding of invoices"]),
    ],
)
def test_words_and_their_parts_are_found_and_highlighted(db, query, id, marked):
    (hit,) = Ranking(db, query).hits()
    assert (hit.conversation.id, highlighted(hit)) == (id, marked)
    assert len(hit.snippet.text) <= 162


@pytest.mark.parametrize("query", ['"invoices of rounding"', "接连", "github yak", '"', "", "-> *", "py.bar"])
def test_what_is_not_there_is_not_found(db, query):
    assert Ranking(db, query).hits() == []


def test_a_pasted_error_is_found(db):
    assert [hit.conversation.id for hit in Ranking(db, ERROR).hits()] == ["error"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"\"'*^():-+{}\\\0 \ud83d数\u0301ß㍿_", "NEAR", "OR", "it", "C#"]) | st.text()).map(
        "".join
    )
)
def test_any_text_is_a_query(db, query):
    for hit in Ranking(db, query).hits() + search(db, query).hits():
        assert all(0 <= start < end <= len(hit.snippet.text) for start, end in hit.snippet.highlights)


def test_what_was_said_outranks_what_a_tool_printed(db):
    hits = [(hit.conversation.id, hit.role, hit.matches) for hit in Ranking(db, "yak").hits()]
    assert hits == [("said", "prompt", 2), ("printed", "tool", 1)]


def test_a_hit_opens_at_its_message(db):
    hits = Ranking(db, "yak", places=("messages",), per_conversation=None).hits()
    texts = {messages_of(db, hit.conversation, hit.position, 1)[0].text for hit in hits}
    assert texts == {"about the yak", "the yak again"}


def test_memories_have_their_scope_and_are_searched(db):
    scopes = [(one.project and os.path.basename(one.project), one.text) for one in list_memories(db)]
    assert scopes == [(None, "Deploy on Tuesdays.\n"), ("app", "Money is Decimal.\n")]
    assert [hit.memory.path for hit in Ranking(db, "decimal", Filter(project=ProjectFilter.parse("APP"))).hits()] == [
        "AGENTS.md"
    ]


def test_a_project_is_matched_by_whole_folders(db):
    app = find_conversations(db, "camel")[0].project
    assert {one.id for one in list_conversations(db, Filter(project=ProjectFilter.parse(app + os.sep)))} == set(TEXTS)
    assert [one.id for one in list_conversations(db, Filter(project=ProjectFilter.parse(f"{app}-two")))] == [
        "said",
        "printed",
    ]


def test_pages_and_facets_agree_with_the_list(db):
    assert list_conversations(db, order="title", limit=3, offset=2) == list_conversations(db, order="title")[2:5]
    assert facet(db, "source", Filter(sources=("pi",))) == [("claude-code", len(TEXTS)), ("pi", 2)]
    assert facet(db, "source", Filter(since=(START + timedelta(days=2)).timestamp())) == [("pi", 1)]


def test_a_files_history_is_found_by_its_path_or_its_end(db):
    (touch,) = file_history(db, "src/a.py")
    assert (touch.conversation.id, touch.action, touch.diff) == ("printed", "edit", "@@\n-x\n+y")
    assert file_history(db, touch.path) == [touch]
    assert file_history(db, "rc/a.py") == []


def test_reading_the_index_imports_nothing_heavy():
    modules = "memory.index.activity, memory.index.database, memory.index.search, memory.index.usage"
    code = f"import sys; before = set(sys.modules); import {modules}; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=True).stdout
    packages = {name.partition(".")[0] for name in loaded.split()}
    assert packages - sys.stdlib_module_names == {"backup", "memory"}
    assert sorted(name for name in loaded.split() if name.startswith("backup.")) == ["backup.paths", "backup.projects"]
    assert not packages & {"dataclasses", "inspect", "pathlib", "subprocess"}
