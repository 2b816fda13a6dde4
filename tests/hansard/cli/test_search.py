"""What `hansard search` finds beyond the words as typed."""

import asyncio
import subprocess

from mcp import Client

from fixtures.script import Shell, Turn
from hansard.mcp_server import build_server
from memory.index.matches import MAX_CROWDED_OUT, MAX_RANKED
from tests.memory.archive import found, talk

HASH = "4be1c07a9d3f5e6b8c0d1e2f3a4b5c6d7e8f9a0b"


def test_a_question_finds_the_exchange_whose_prompt_and_reply_share_its_words(home, hansard):
    talk(home, Turn("the exporter hangs", "A lease had expired."), id="both")
    talk(home, Turn("the exporter is ugly", "Restyled."), Turn("thanks", "The lease is next."), id="apart")
    talk(home, Turn("why did we do that", "It was the plan."), id="chatter")
    hansard("import")
    result = hansard("search", "why did the exporter lose its lease?", "--json")
    assert [(hit["conversation"], hit["approximate"]) for hit in result.json] == [("both", True), ("apart", True)]
    assert "best match first" in result.err
    assert [hit["approximate"] for hit in hansard.json("search", "exporter hangs")] == [False]
    assert found(hansard, '"exporter lease"') == found(hansard, "zebra") == found(hansard, "zebra quagga") == []
    assert found(hansard, "why did the exporter lose its lease?", "--source", "pi") == []


def test_a_search_without_options_loads_no_option_parser_and_answers_the_same(home, hansard):
    talk(home, Turn("the exporter hangs", "A lease had expired."))
    hansard("import")
    python, *arguments = hansard.command("search", "exporter", "hangs")
    plain = subprocess.run([python, "-X", "importtime", *arguments], env=home.env(), capture_output=True, text=True)
    assert "memory.search.run" in plain.stderr and "typer" not in plain.stderr
    assert "**hangs**" in plain.stdout and plain.stdout == hansard("search", "--", "exporter", "hangs").out


def test_a_question_finds_a_memory_and_needs_no_spaces(home, hansard):
    talk(home, "数据库连接池满了", id="pool")
    home.write(".claude/CLAUDE.md", "Deploy on Tuesdays.\n")
    hansard("import")
    assert [hit["role"] for hit in hansard.json("search", "on which weekday do we deploy")] == ["memory"]
    assert found(hansard, "为什么连接池不够用") == ["pool"]
    assert found(hansard, '"为什么连接池不够用"') == []


def test_a_long_conversation_hides_no_other(home, hansard):
    talk(home, "the lemur decision", id="old")
    hansard("import")
    for id, count in (("middling", MAX_CROWDED_OUT + 5), ("long", MAX_RANKED + 50)):
        records = [
            {"type": "user", "uuid": f"{id}{n}", "sessionId": id, "message": {"role": "user", "content": f"lemur {n}"}}
            for n in range(count)
        ]
        home.write_jsonl(f".claude/projects/app/{id}.jsonl", records)
        hansard("import")
    assert sorted(found(hansard, "lemur")) == sorted(found(hansard, "lemur zebra")) == ["long", "middling", "old"]
    assert "(at least 2,000 matches)" in hansard("search", "lemur").out
    assert "too many matches" in hansard("search", "lemur", "--in", "long", "-n", "0").err


def test_a_commit_is_found_by_its_hash_at_any_length(home, hansard):
    talk(home, Turn("commit", calls=[Shell("git commit", f"[main {HASH[:7]}] Round once")]), id="short")
    talk(home, f"revert {HASH[:6]}f", id="other")
    hansard("import")
    for typed in (HASH, HASH.upper(), HASH[:12]):
        (hit,) = hansard.json("search", typed)
        assert (hit["conversation"], hit["approximate"]) == ("short", False)
        assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == [HASH[:7]]


def test_an_id_finds_its_conversation_before_those_that_mention_it(home, hansard):
    one = talk(home, "hello")
    mention = talk(home, f"see {one.id}", id="see")
    talk(home, "goodbye", id="hello")
    hansard("import")
    assert found(hansard, one.id) == found(hansard, one.id[:8].upper()) == [one.id, mention.id]
    assert found(hansard, "hello") == [one.id]
    assert found(hansard, one.id, "--source", "pi") == []


def test_an_unknown_option_is_text_and_is_named_if_that_finds_nothing(home, hansard):
    talk(home, "push with --force", "rounding")
    hansard("import")
    for words in (("--role", "prompt"), ("rounding", "--role=prompt")):
        assert "`--role` is not an option of search" in hansard("search", *words).err
    assert hansard("search", "--force").err == ""


def test_a_match_is_a_message_in_the_command_line_and_in_mcp(home, hansard):
    talk(home, "yak one", "yak two", "nothing", "yak three")
    hansard("import")
    messages = {hit["message"] for hit in hansard.json("search", "yak", "--in", found(hansard, "yak")[0])}

    async def ask():
        async with Client(build_server(hansard.context)) as client:
            return await client.call_tool("search", {"query": "yak"})

    assert len(messages) == 3
    assert "(3 matches)" in hansard("search", "yak").out
    assert ", 3 matches" in asyncio.run(ask()).content[0].text
