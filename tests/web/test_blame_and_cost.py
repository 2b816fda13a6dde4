import asyncio

import pytest
from mcp import Client

from fixtures.home import Home, Tokens
from fixtures.script import Edit, Shell, Turn, Write
from hansard.mcp_server import build_server
from tests.memory.archive import talk
from tests.web.support import run, running

PROMPT = "Raise <b>the</b> rate to 2*3*4"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("ada"))
    project = home.project("work/app", git=True, files={"src/tax.py": "RATE = 24\nFLOOR = 0\n"})
    hash = home.git(project, "rev-parse", "--short", "HEAD")
    commit = Shell("git commit -m 'Start the project'", f"[main (root-commit) {hash}] Start the project")
    talk(home, Turn("Begin", calls=[Write("src/tax.py", "RATE = 1\nFLOOR = 0\n"), commit]), source="pi")
    talk(home, Turn(PROMPT, calls=[Edit("src/tax.py", "RATE = 24", "RATE = 48")], tokens=Tokens(90_000, 5_000, 800)))
    talk(home, "Something else", model="acme-1")
    home.write(project / "src/tax.py", "RATE = 48\nFLOOR = 0\n")
    run(home, "import")
    with running(home) as app:
        app.indexed()
        app.hash = hash
        yield app


def test_mcp_gives_the_answer_of_the_command_line(app, hansard):
    async def ask(path):
        async with Client(build_server(hansard.context)) as client:
            return (await client.call_tool("file_history", {"path": path})).content[0].text

    hansard.use(app.home)
    for typed in ("src/tax.py", "tax.py:1", app.hash):
        entries = hansard.json("blame", typed)
        expected = [(one, each) for one in entries for each in one["evidence"]]
        lines = [line for line in asyncio.run(ask(typed)).splitlines() if line.startswith("[")]
        assert len(lines) == len(expected) > 0
        for line, (one, each) in zip(lines, expected, strict=True):
            assert f"{one['conversation']} #{each['message']}] {each['kind']} " in line
            assert f"({each['link']})" in line


def test_the_page_gives_the_answer_of_the_command_line_and_opens_the_message(page, app, hansard):
    page.goto("/blame")
    for typed in ("src/tax.py", app.hash, "src/tax.py:1"):
        page.get_by_role("searchbox").fill(typed)
        with page.expect_navigation():
            page.get_by_role("button", name="Find").click()
        entries = hansard.use(app.home).json("blame", typed)
        assert page.locator(".asked").all_inner_texts() == [one["prompt"] for one in entries] != []
        links = [each["link"] for one in entries for each in one["evidence"]]
        assert [text.lower() for text in page.locator(".attributions ul .badge").all_inner_texts()] == links
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_text("Show the change").click()
    assert "RATE = 48" in page.inner_text(".diff ins")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    with page.expect_navigation():
        page.get_by_role("link", name=PROMPT).click()
    assert page.url.endswith(f"{entries[0]['conversation']}?at=2#m2")
    assert "~$" in page.inner_text(".pairs")
    with page.expect_navigation():
        page.locator("#files").get_by_role("link", name="src/tax.py").click()
    assert page.locator(".asked").count() == 2


def test_a_mistake_is_explained_below_the_form(page):
    page.goto("/blame?q=src/tax.py:9")
    assert "has no line 9" in page.get_by_role("alert").inner_text()
    assert page.get_by_role("searchbox").input_value() == "src/tax.py:9"


def test_the_overview_shows_the_cost_that_usage_does(page, app, hansard):
    def shown_by_usage():
        table, _, remarks = hansard("usage", "--since", "30d").out.partition("\n\n")
        return table.split()[-1], " ".join(remarks.splitlines())

    hansard.use(app.home)
    for prices, is_partial in (("", True), ("[prices.acme-1]\ninput = 1000\noutput = 1000\n", False)):
        hansard.configure(prices)
        page.goto("/")
        cost, remarks = page.inner_text("#cost"), page.inner_text("#cost-remarks")
        assert (cost, remarks) == shown_by_usage()
        assert (cost[0], cost.endswith("+"), "acme-1" in remarks) == ("~", is_partial, is_partial)
    hansard.configure("[prices.acme-1]\ninput = 1\n")
    page.goto("/")
    assert "Your prices are not used" in page.inner_text("#cost-remarks")
