import asyncio
import json
import re

import pytest
from mcp import Client, StdioServerParameters

from fixtures.script import Edit, Turn
from hansard.mcp_server import PAGE, PAGE_CHARACTERS, build_server
from tests.memory.archive import talk

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


async def called(server, tool, arguments):
    async with Client(server) as client:
        return await client.call_tool(tool, arguments)


@pytest.fixture
def call(hansard):
    def call(tool, *, fails=False, **arguments):
        result = asyncio.run(called(build_server(hansard.context), tool, arguments))
        assert result.is_error == fails, result.content
        return result.content[0].text

    return call


def test_the_installed_command_serves_tools_that_only_read(home, hansard):
    store = home.path / "it's a $HOME"
    conversation = talk(home, Turn("What is the vellum port?", "It is 48213."), source="codex")
    hansard("backup", "--store", store)
    hansard("install", "mcode", "--store", store)
    entry = json.loads(home.read(".minimax/mcp.json"))["mcpServers"]["hansard"]

    async def ask():
        server = StdioServerParameters(command=entry["command"], args=entry["args"], env=entry.get("env"))
        async with Client(server) as client:
            return (await client.list_tools()).tools, await client.call_tool("search", {"query": "vellum"})

    hansard("replay", "--store", store)
    tools, result = asyncio.run(ask())
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
        ["search", "recent_conversations", "briefing", "read_conversation", "file_history", "memories"], True
    )
    assert re.search(rf"(?s)\[codex \d{{4}}-\d\d-\d\d {conversation.id} #1\].*48213", result.content[0].text)


def test_search_is_paged_filtered_and_falls_back_to_some_words(home, hansard, call):
    ids = {talk(home, f"the vellum port, take {n}").id for n in range(PAGE + 1)}
    hansard("backup")
    first, second = call("search", query="vellum"), call("search", query="vellum", page=2)
    assert "More: page=2" in first
    assert "More" not in second
    assert sorted(re.findall(r"\d (\S+) #", first + second)) == sorted(ids)
    assert "These have some of them" in call("search", query="vellum unheard")
    assert "Nothing was found" in call("search", query="vellum", project="other")
    assert "unknown source" in call("search", query="vellum", source="emacs", fails=True)


def test_following_the_pages_reads_a_whole_conversation(home, hansard, call):
    words = [f"w{n}x" for n in range(3000)]
    conversation = talk(home, Turn(f"first {KEY}", " ".join(words)), "last")
    hansard("backup")
    pages, arguments = [], {}
    while not pages or arguments:
        pages.append(call("read_conversation", id=conversation.id[:8], **arguments))
        arguments = {name: int(value) for name, value in re.findall(r"(start|page)=(\d+)", pages[-1])}
    assert max(map(len, pages)) < PAGE_CHARACTERS + 500
    text = "".join(line for page in pages for line in page.split("\n")[3:-2])
    assert " ".join(words) in text
    assert "prompt: last" in text
    assert KEY not in text
    assert "no conversation" in call("read_conversation", id="zzz", fails=True)


def test_a_files_history_has_its_changes(home, hansard, call):
    talk(home, Turn("Raise the rate", calls=[Edit("src/tariff.py", "RATE = 1", "RATE = 2")]))
    hansard("backup")
    assert "+RATE = 2" in call("file_history", path="src/tariff.py")


def test_memories_are_listed_and_read_in_any_version_without_credentials(home, hansard, call):
    for text in (f"Use tabs. {KEY}", "Use spaces."):
        home.write(".claude/CLAUDE.md", text)
        hansard("backup")
    assert "CLAUDE.md (global)" in call("memories")
    assert "Use spaces." in call("memories", name="CLAUDE.md")
    assert "Use tabs. [redacted" in call("memories", name="CLAUDE.md", version=1)
    assert "no version 3" in call("memories", name="CLAUDE.md", version=3, fails=True)


def test_without_a_store_the_tools_say_so(call):
    assert "store" in call("search", query="x", fails=True)
    assert "store" in call("memories", fails=True)
