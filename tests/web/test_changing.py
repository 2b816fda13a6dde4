"""Backing up, putting a memory back and choosing agents, in a real browser."""

import re
from contextlib import suppress

import pytest

from backup.files import remove_tree
from backup.store.lock import locked
from fixtures.agents import claude_code, codex, pi
from fixtures.home import Home
from fixtures.script import Turn
from tests.offsite import other_home
from tests.support import MEMORY, damage, stored_item
from tests.web.support import running

KEY_LINES = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cK" + letter for letter in "abcdefghij"]
TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with running(Home(tmp_path_factory.mktemp("changing") / "ada")) as app:
        yield app


@pytest.fixture
def home(app):
    """The app outlives each test's home, as it must outlive a deleted store."""
    for entry in app.home.path.iterdir():
        with suppress(OSError):  # the app may be writing there
            remove_tree(entry)
    return app.home


@pytest.fixture
def back_up(app, hansard):
    def back_up():
        hansard("backup")
        app.indexed()

    return back_up


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def open_memory(page, name="CLAUDE.md"):
    page.goto("/memories")
    press(page, name, "link")


def test_an_empty_app_leads_to_the_first_backup(page, app, home, hansard):
    claude_code.add_conversation(home, home.project("work/app"), [Turn("First words")])
    page.goto("/")
    assert page.inner_text("h1") == "Nothing is backed up yet"
    page.goto("/conversations")
    assert not hansard.context.store_path.exists()
    press(page, "Back up now")
    page.get_by_text("Saved snapshot 1").wait_for()
    assert (page.inner_text("h1"), len(hansard.json("snapshots"))) == ("Backed up on this machine", 1)
    assert "First words" in app.indexed().text
    assert "No memories yet" in app.indexed("/memories").text
    press(page, "Back up now")
    page.get_by_text("Nothing has changed").wait_for()


def test_slow_work_shows_as_under_way_and_then_as_done(page, home, hansard):
    claude_code.add_conversation(home, home.project("work/app"), [Turn("Worth the wait")])
    (index := hansard.context.cache_dir / "index").mkdir(parents=True)
    with locked(index / "replay.lock", "replay", 60):
        hansard("backup")
        with hansard.store() as store, store.locked("backup"):
            page.goto("/")
            press(page, "Back up now")
            page.get_by_role("progressbar", name="Backing up").wait_for()
        page.get_by_text("Nothing has changed").wait_for()
        page.goto("/conversations")
        page.get_by_role("heading", name="Reading the store").wait_for()
    page.get_by_role("link", name="Worth the wait").wait_for()


def test_a_store_of_nothing_says_what_to_do(app, back_up):
    back_up()
    assert "No conversations yet" in app.indexed().text
    assert "No memories yet" in app.indexed("/memories").text
    assert app.ask("/").status == 200


def test_a_backup_that_fails_says_why(page, home, hansard):
    home.write(hansard.context.store_path / "thesis.txt", "mine")
    page.goto("/")
    press(page, "Back up now")
    assert "is not a Hansard store" in page.inner_text(".flash.bad")
    assert "The last backup failed" in page.inner_text(".notices")


def test_the_overview_has_the_push_and_the_notices_that_status_has(page, home, hansard, back_up, tmp_path):
    claude_code.add_conversation(home, home.project("work/app"), [Turn("Hello")])
    back_up()
    hansard("remote", "add", "vault", tmp_path / "vault")
    hansard("push")
    hansard("key", "export")
    page.goto("/")
    assert page.inner_text("h1") == "Backed up on this machine"
    assert "vault: encrypted, up to date" in page.inner_text(".facts")
    home.write(MEMORY, "not pushed yet")
    back_up()
    page.reload()
    assert (page.inner_text("h1"), "behind" in page.inner_text(".facts")) == ("Backed up on this machine", True)
    remove_tree(home.path / ".claude")
    page.reload()
    (notice,) = hansard.json("status")["notices"]
    assert page.inner_text("h1") == "One thing needs attention"
    assert (page.inner_text(".notices p"), page.inner_text(".notices code")) == (notice["message"], notice["command"])


def test_memories_are_listed_by_scope_and_can_be_searched(page, home, back_up):
    codex.build(home)
    back_up()
    page.goto("/memories")
    assert page.locator(".scope h2").all_inner_texts() == ["Global", "billing-api", "my app.v2_数据"]
    with page.expect_navigation():
        page.locator("li", has_text="In its database").locator("a").first.click()
    assert (bool(page.inner_text(".prose")), page.get_by_text("Put version").count()) == (True, 0)
    page.goto("/conversations?q=reversal+ledger+edited")
    press(page, "in memories", "link")
    assert page.locator("a.title").all_inner_texts() == ["AGENTS.md"]
    assert "reversal" in page.locator("mark").all_inner_texts()


def test_any_two_versions_can_be_compared_and_one_put_back_exactly(page, home, hansard, back_up):
    first = f"\ufeffone\r\n{TOKEN}\r\n".encode()
    for text in (first, b"two\n", b"three\n"):
        home.write(MEMORY, text)
        back_up()
    open_memory(page)
    press(page, "Text", "link")
    assert (page.inner_text(".prose"), page.locator(".versions a").count()) == ("three", 3)
    page.get_by_label("From").select_option("3")
    page.get_by_label("To", exact=True).select_option("1")
    press(page, "Compare")
    assert (page.inner_text("del").strip(), page.locator("ins").first.inner_text().strip()) == ("-three", "+one")
    home.write(MEMORY, "never backed up\n")
    press(page, "Put version 1 back", "link")
    assert ("-never backed up" in page.inner_text(".diff"), TOKEN in page.content()) == (True, False)
    assert home.read(MEMORY) == b"never backed up\n"
    press(page, "Put version 1 back")
    assert (home.read(MEMORY), "Put version 1 back in" in page.inner_text(".flash")) == (first, True)
    assert TOKEN not in page.content()
    press(page, "Put version 1 back", "link")
    assert page.inner_text("h1") == "Nothing to change"
    hansard("restore", "--undo")
    assert home.read(MEMORY) == b"never backed up\n"


def test_a_cut_memory_opens_on_what_was_lost_and_offers_the_last_good_version(page, home, back_up):
    good = "# Rules\n" + "".join(f"Rule {number} is important.\n" for number in range(9))
    for text in ("# Rules\nA first draft.\n", good, "# Rules\n", "# Rules\nNew.\n"):
        home.write(MEMORY, text)
        back_up()
    open_memory(page)
    assert page.inner_text(".sheet h2") == "What was lost since version 2"
    assert page.locator("del").count() == 9 and "Version 2 is the last" in page.inner_text(".flash")
    press(page, "Text", "link")
    assert "New." in page.inner_text(".prose")
    press(page, "Put version 2 back", "link")
    press(page, "Put version 2 back")
    assert home.read(MEMORY) == good.encode()
    back_up()
    open_memory(page)
    assert (page.inner_text(".sheet h2"), page.locator(".flash").count()) == ("Version 5", 0)


def test_memories_can_be_narrowed_to_cut_or_deleted_ones_and_found_by_name(page, home, back_up):
    def listed():
        return page.locator("a.title").all_inner_texts()

    for name in ("Deploy-Notes", "style", "whole"):
        home.write(f".claude/rules/{name}.md", "Many words that are worth keeping, at some length.\n")
    back_up()
    home.write(".claude/rules/Deploy-Notes.md", "Few.\n")
    home.wipe(".claude/rules/style.md")
    back_up()
    page.goto("/memories")
    press(page, "Cut (1)", "link")
    assert listed() == ["Deploy-Notes.md"]
    press(page, "Deleted (1)", "link")
    assert listed() == ["style.md"]
    with page.expect_navigation():
        page.get_by_role("searchbox").fill("ploy-notes.MD")
        page.keyboard.press("Enter")
    assert page.inner_text(".empty h2") == "No deleted memory matches"
    press(page, "All", "link")
    assert listed() == ["Deploy-Notes.md"]
    assert page.goto("/memories?state=lost").status == 400


def test_putting_back_another_machines_memory_names_that_machine(page, home, hansard, back_up, monkeypatch):
    store = hansard.context.store_path
    with monkeypatch.context() as patch:
        patch.setattr("backup.machine.label", lambda: "old-laptop")
        other_home(hansard, "grace").write(MEMORY, "From the laptop.\n")
        hansard("backup", "--store", store)
    hansard.use(home)
    home.write(MEMORY, "From here.\n")
    back_up()
    open_memory(page)
    home.write(MEMORY, "Edited.\n")
    press(page, "Put version 1 back", "link")
    assert page.inner_text("h1") == "Put version 1 back?"
    page.goto("/memories?machine=old-laptop")
    press(page, "CLAUDE.md", "link")
    press(page, "Put version 1 back", "link")
    assert page.inner_text("h1").startswith("Put version 1 from old-laptop")
    press(page, "Put version 1 back")
    assert ("from old-laptop" in page.inner_text(".flash"), home.read(MEMORY)) == (True, b"From the laptop.\n")


def test_a_file_that_changed_since_the_preview_is_not_replaced(page, home, back_up):
    home.write(MEMORY, "stored\n")
    back_up()
    home.write(MEMORY, "previewed\n")
    open_memory(page)
    press(page, "Put version 1 back", "link")
    home.write(MEMORY, "newer\n")
    press(page, "Put version 1 back")
    assert (home.read(MEMORY), "-newer" in page.inner_text(".diff")) == (b"newer\n", True)


def test_instructions_are_not_put_back_into_a_project_that_is_gone(page, home, back_up):
    project = home.project("work/app", files={"AGENTS.md": "Rules\n"})
    claude_code.add_conversation(home, project, [Turn("Hello")])
    back_up()
    remove_tree(project)
    open_memory(page, "AGENTS.md")
    press(page, "Put version 1 back", "link")
    assert ("is not here" in page.inner_text("main"), page.locator("main button").count()) == (True, 0)


def test_a_diff_does_not_show_the_middle_of_a_private_key(page, home, back_up):
    for lines in (KEY_LINES, [*KEY_LINES[:5], KEY_LINES[0][::-1], *KEY_LINES[5:]]):
        home.write(MEMORY, "\n".join(["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----\n"]))
        back_up()
    open_memory(page)
    press(page, "Changes", "link")
    assert ("MIIE" in page.content(), "apart from any credentials" in page.content()) == (False, True)


def test_settings_edit_the_configuration_that_the_command_line_reads(page, home, hansard):
    def enabled():
        return {one["id"] for one in hansard.json("config", "sources", "list") if one["enabled"]}

    for agent in (claude_code, pi):
        agent.add_conversation(home, home.project("work/app"), [Turn("Hello")])
    hansard.configure("# my own words\nprojects = []\n")
    page.goto("/settings")
    assert page.get_by_role("radio", name="Automatic").is_checked()
    assert "hansard import minimax-code-cloud --session ID" in page.inner_text(".cloud")
    page.get_by_role("switch", name="pi", exact=True).press("Space")
    page.get_by_text("not installed here").click()
    page.get_by_role("switch", name="Codex", exact=True).check()
    press(page, "Save")
    assert (enabled(), page.get_by_role("radio", name="Custom").is_checked()) == ({"claude-code", "codex"}, True)
    hansard("config", "sources", "disable", "claude-code")
    page.reload()
    assert not page.get_by_role("switch", name="Claude Code").is_checked()
    page.get_by_role("radio", name="Automatic").check()
    press(page, "Save")
    assert {"pi", "claude-code", "goose"} <= enabled()
    assert "# my own words" in hansard.context.config_file.read_text()


def test_without_javascript_a_switch_changed_under_automatic_is_saved(browser, app, home, hansard):
    for agent in (claude_code, pi):
        agent.add_conversation(home, home.project("work/app"), [Turn("Hello")])
    with browser.new_context(base_url=app.site, java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(app.launch)
        page.wait_for_url("/")
        page.goto("/settings/imports")
        press(page, "Save")
        assert hansard.context.config.sources == "automatic"
        page.get_by_role("switch", name="pi", exact=True).uncheck()
        assert page.get_by_role("radio", name="Automatic").is_checked()
        press(page, "Save")
        assert (hansard.context.config.sources, "as Custom" in page.inner_text(".flash")) == (("claude-code",), True)
        page.get_by_role("radio", name="Automatic").check()
        press(page, "Save")
        assert hansard.context.config.sources == "automatic"


def test_a_cloud_source_cannot_be_turned_on(app, hansard):
    answer = app.ask("/settings/imports", {"csrf": app.csrf, "mode": "custom", "source": "minimax-code-cloud"})
    assert (answer.status, hansard.context.config_file.exists()) == (400, False)


def test_a_mistake_in_the_configuration_is_shown_with_its_line(app, hansard):
    hansard.configure("\nexlude = 1\n")
    assert "line 2" in app.ask("/").text


def test_what_is_forgotten_leaves_the_running_app(app, home, hansard, back_up):
    project = home.project("work/app")
    claude_code.add_conversation(home, project, [Turn("Keep this")])
    regret = claude_code.add_conversation(home, project, [Turn("A regret")])
    back_up()
    assert ("A regret" in app.indexed().text, "holds 2 conv" in app.ask("/").text) == (True, True)
    hansard("forget", "--conversation", regret.id, "--yes")
    assert ("A regret" in app.indexed().text, "holds 1 conv" in app.ask("/").text) == (False, True)


def test_the_overview_counts_what_the_other_pages_list(app, home, back_up):
    for agent in (claude_code, codex):  # subagents in their parents' files, and a memory in a database
        agent.build(home)
    back_up()
    pages = (app.indexed(address).text for address in ("/conversations", "/memories"))
    conversations, memories = (re.search(r'id="count">\s*([^<]+)', page)[1] for page in pages)
    assert "subagent" in conversations
    assert f"holds {conversations} and {memories.split()[0]} mem" in app.ask("/").text


def test_a_damaged_index_is_rebuilt(app, home, hansard, back_up):
    claude_code.add_conversation(home, home.project("work/app"), [Turn("Still here")])
    back_up()
    (index,) = hansard.context.cache_dir.glob("index/*.sqlite")
    data = index.read_bytes()
    index.write_bytes(data[: len(data) // 4].ljust(len(data), b"\xff"))
    assert "Still here" in app.indexed("/conversations?q=still").text.replace("<mark>", "").replace("</mark>", "")


def test_damage_in_the_store_is_shown_and_the_rest_is_still_there(app, home, hansard):
    home.write(MEMORY, "one\n")
    home.write(".codex/AGENTS.md", "two\n")
    hansard("backup")
    damage(hansard, stored_item(hansard, MEMORY).tree)
    for address in ("/", "/memories"):
        assert "hansard verify" in app.indexed(address).text
    assert "AGENTS.md" in app.indexed("/memories").text
