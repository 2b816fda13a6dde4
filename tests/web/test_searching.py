"""Questions, meaning, counts and what was not understood, in a real browser."""

import sys

import pytest

from fixtures import embedding_model
from fixtures.agents import _editors as editors
from fixtures.home import Home
from fixtures.script import Turn
from tests.memory.archive import talk
from tests.web.support import run, running

CONFIGURATION = f"{editors.DATA if sys.platform == 'win32' else editors.APP}/hansard/config.toml"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("desk") / "ada")
    talk(home, Turn("Doctors lose their login session", "I raised the timeout."), title="Clinic")
    herd = talk(home, "yak one", "yak two", "nothing", "yak three", title="Herd")
    home.append(herd.files[0], b'{"torn\n')
    task = f"{editors.APP}/Code/User/globalStorage/saoudrizwan.claude-dev/tasks/1797000000000"
    home.write_json(f"{task}/ui_messages.json", [{"ts": 1, "say": "task", "text": "<b>wombat</b> plan"}])
    run(home, "import")
    with running(home) as app:
        app.indexed()
        yield app


def test_a_question_lists_the_best_match_and_says_so(page):
    page.goto("/conversations?q=which+timeout+do+doctors+have")
    assert page.locator(".rows .title").all_inner_texts() == ["Clinic"]
    assert "best match first" in page.inner_text("main")
    page.click(".rows .title")
    assert page.text_content("#matches h2") == "Closest messages"
    assert set(page.locator("article mark").all_inner_texts()) == {"Doctors", "timeout"}


def test_a_match_is_a_message_in_the_list_and_in_the_conversation(page):
    page.goto("/conversations?q=yak")
    assert page.inner_text("#count") == "1 conversation"
    assert "3 matches" in page.inner_text(".rows")
    page.click(".rows .title")
    assert (page.text_content("#matches h2"), page.locator("#matches a").count()) == ("3 matches", 3)
    assert "a line that is not valid JSON" in page.inner_text("#omissions")


def test_what_no_reader_understands_is_found_and_marked(page):
    page.goto("/conversations?q=wombat")
    assert page.text_content(".rows .badge") == "Not understood"
    page.click(".rows .title")
    assert "did not understand" in page.inner_text("#omissions")
    assert "<b>wombat</b> plan" in page.inner_text("article")


@pytest.mark.skipif(not embedding_model.is_installed(), reason=embedding_model.MISSING)
def test_the_setting_turns_meaning_on_without_a_restart(app, page):
    address = "/conversations?q=physicians+get+signed+out"
    assert "Nothing matches" in app.ask(address).text
    app.home.write(CONFIGURATION, embedding_model.configuration(by_default=True))
    try:
        while "under way" in app.ask(address).text:
            pass
        page.goto(address)
    finally:
        app.home.wipe(CONFIGURATION)
    assert page.locator(".rows .title").all_inner_texts() == ["Clinic"]
    assert "closest in meaning" in page.inner_text("main")
