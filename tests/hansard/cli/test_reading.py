"""`import`, `conversations`, `show`, `search` and `usage`, as people and scripts use them."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest
from markdown_it import MarkdownIt

from fixtures.agents import codex
from fixtures.script import START, Delegate, Shell, Turn
from tests.memory.archive import found, spent, talk

MARCH = datetime(2026, 3, 10, 12, tzinfo=UTC)


def listed(hansard, *arguments):
    return [one["id"] for one in hansard.json("conversations", *arguments)]


def test_without_a_store_the_next_step_is_named(hansard):
    assert "hansard backup" in hansard("search", "anything", expect=1).err
    hansard("import")
    assert "hansard import --explain-skips" in hansard("conversations").err


def test_import_since_takes_only_recent_conversations_and_marks_nothing_gone(home, hansard):
    deleted = talk(home, "deleted")
    hansard("import")
    home.wipe(deleted.files[0])
    old, recent = talk(home, "old", at=MARCH), talk(home, "recent")
    os.utime(home.path / old.files[0], (MARCH.timestamp(),) * 2)
    assert "was not active since" in hansard("import", "--since", "30d", "--explain-skips").out
    assert {(one["id"], one["gone"]) for one in hansard.json("conversations")} == {
        (deleted.id, False),
        (recent.id, False),
    }
    hansard("import", "--since", "all")
    assert old.id in listed(hansard)


def test_a_conversation_is_not_active_because_codex_summarised_it_later(home, hansard):
    built = codex.build(home)
    for file in home.path.rglob("rollout-*"):
        os.utime(file, (START.timestamp(),) * 2)
    later = START + timedelta(days=300)
    with home.database(codex.MEMORIES) as db:
        db.execute("UPDATE stage1_outputs SET generated_at = ?", [int(later.timestamp()) + 60])
    hansard("import", "--since", later)
    assert listed(hansard) == []
    hansard("import", "--since", START - timedelta(days=1))
    assert len(listed(hansard)) == len(built.conversations)


def test_skipped_lines_are_counted_and_explained(home, hansard):
    one = talk(home, "hello")
    home.append(one.files[0], b'{"torn\n{"torn too\n{"type":"hologram"}\n')
    assert "Left out 3 things" in hansard("import").out
    explained = hansard("import", "--explain-skips").out
    assert f"{one.id}.jsonl: a line that is not valid JSON (2 times)" in explained
    assert "unknown type hologram" in explained


def test_an_empty_conversation_is_explained_by_its_whole_path(home, hansard):
    home.write(".claude/projects/-w/empty.jsonl", b"")
    assert "~/.claude/projects/-w/empty.jsonl: a conversation without" in hansard("import", "--explain-skips").out


def test_history_that_is_left_out_makes_the_run_incomplete(home, hansard):
    one = talk(home, "hello")
    home.append(one.files[0], b"[" * 100_000 + b"]" * 100_000 + b"\n")
    assert "nested too deeply" in hansard("import", expect=3).err
    assert listed(hansard) == [one.id]


def test_filters_choose_the_same_in_every_command(home, hansard, monkeypatch):
    talk(home, "narwhal", id="march", at=MARCH)
    talk(home, "narwhal", id="now", source="pi", project="work/other")
    hansard("import")
    monkeypatch.chdir(home.path / "work/other")
    for options, id in [
        (("--source", "Claude Code"), "march"),
        (("--project", "."), "now"),
        (("--project", "app"), "march"),
        (("--project", "~/work/app/"), "march"),
        (("--since", "7d"), "now"),
        (("--since", "2026-03-09", "--until", "2026/3/11"), "march"),
    ]:
        chosen = listed(hansard, *options), found(hansard, "narwhal", *options), spent(hansard, *options)
        assert chosen == ([id], [id], 150), options
    assert "Found no conversations within these filters" in hansard("conversations", "--source", "codex").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("conversations", "--source", "claud"), "Did you mean claude-code?"),
        (("conversations", "--machine", "nobody"), "no machine `nobody`"),
        (("usage", "--since", "01/02/2026"), "the day or the month first"),
        (("usage", "--since", "1d", "--until", "5d"), "--until is before --since"),
        (("search", "word", "--sourec", "pi"), "--source"),
        (("import", "--source", "minimax-code-cloud"), "minimax-code-cloud --session ID"),
        (("import", "codex"), "use --source"),
        (("import", "--session", "x"), "minimax-code-cloud --session ID"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cause(home, hansard, arguments, cause):
    talk(home, "hello")
    hansard("backup")
    assert cause in hansard(*arguments, expect=2).err


def test_the_start_of_an_id_is_enough_unless_it_is_shared(home, hansard):
    talk(home, "first", id="abc-111")
    talk(home, "second", id="abc-222")
    hansard("import")
    assert hansard.json("show", "ABC-2")["title"] == "second"
    assert "abc-111" in hansard("show", "abc", expect=2).err
    assert "hansard conversations" in hansard("show", "xyz", expect=1).err


def test_subagents_are_listed_and_linked(home, hansard):
    parent = talk(home, Turn("audit", calls=[Delegate(Turn("count"))]))
    hansard("import")
    shown, child = hansard.json("show", parent.id), parent.subagents[0].id
    assert shown["children"] == [shown["messages"][1]["tool_calls"][0]["child"]] == [child]
    assert "[subagent]" in hansard("conversations").out
    assert "Showing 1 of 2" in hansard("conversations", "--limit", "1").err


def test_a_hit_names_the_message_that_show_opens_at(home, hansard):
    one = talk(home, "hello", "git push --force failed", "-bash: yak: command not found")
    hansard("import")
    assert "#3 prompt: git push --**force** failed" in hansard("search", "--force").out
    (hit,) = hansard.json("search", "-bash: yak: command not found", "--in", one.id[:6])
    (message,) = hansard.json("show", one.id, "--from", hit["message"], "--limit", "1")["messages"]
    assert message["text"] == hit["snippet"] == "-bash: yak: command not found"


def test_escape_sequences_never_reach_the_terminal(home, hansard):
    hostile = "narwhal \x1b[31mred \x1b]52;c;aGk=\x07 \x1bP \x9b2J \r \u202e"
    one = talk(home, Turn(hostile, hostile, [Shell(hostile, hostile)], hostile), title=hostile, model=hostile)
    hansard("import")
    show = ("show", one.id)
    for command in (("conversations",), ("search", "red"), ("usage", "--by", "model"), show, (*show, "--markdown")):
        out = hansard(*command).out
        assert "narwhal" in out
        assert not set(out) & set("\x1b\x07\x9b\r\u202e"), command


def test_markdown_keeps_a_replys_formatting_and_nothing_active(home, hansard):
    turns = [
        Turn("<script>alert(1)</script>", "It is **done**.", [Shell("cat a.md", "```\n<b>x</b>\n```")]),
        Turn("![x](https://example.com/t.png)", "```py\nnever closed"),
        Turn("last"),
    ]
    one = talk(home, *turns)
    hansard("import")
    page = MarkdownIt().render(hansard("show", one.id, "--markdown").out)
    assert "<strong>done</strong>" in page
    assert page.count("<h2>") == 7
    assert not [tag for tag in ("<script", "<img", "<b>") if tag in page]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be changed here")
def test_usage_is_by_local_day(home, hansard, monkeypatch):
    talk(home, "late", at=START.replace(hour=18, minute=20))
    hansard("import")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "NPT-5:45")
        time.tzset()
        days = [row["day"] for row in hansard.json("usage")]
    time.tzset()
    assert days == [f"{START + timedelta(days=1):%Y-%m-%d}"]


def test_a_pasted_error_is_found_though_its_paths_and_numbers_differ(home, hansard):
    error = "{}: line {}: cannot open the ledger for writing"
    one = talk(home, Turn("post", calls=[Shell("make", error.format("/tmp/abc/post.sh", 12), 1)]))
    hansard("import")
    result = hansard("search", error.format("/tmp/xyz/post.sh", 40), "--json")
    assert [hit["conversation"] for hit in result.json] == [one.id]
    assert "These have: line cannot open the ledger for writing" in result.err
    for query in ("ledger zebra", "ledger of a very different zebra"):
        result = hansard("search", query, "--json")
        assert [hit["approximate"] for hit in result.json] == [True]
        assert "These have some of them" in result.err
    assert found(hansard, "zebra") == found(hansard, '"ledger zebra"') == []
