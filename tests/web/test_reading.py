"""Finding and reading conversations, in a real browser."""

import os
import re
from datetime import timedelta

import pytest

from fixtures.agents import claude_code, minimax_code, pi
from fixtures.home import Home, Tokens
from fixtures.script import START, Delegate, Edit, Shell, Turn
from tests.support import install_program
from tests.web.support import run, running

SECRET = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
HOSTILE = """<script>alert(1)</script> <img src=x onerror=alert(2)> <style>body{display:none}</style>

[script](javascript:alert(3)) [data](data:text/html,x) [own](/backup) [local](http://localhost:1/)
![pixel](https://example.invalid/pixel.png "x\\" onload=\\"alert(4)") [web](https://example.invalid/a?b="c")

</article></main><form action="/backup"><meta http-equiv="refresh" content="0"> {{ 7 * 7 }} \u202egpj.exe LONE

```"><script>alert(5)</script>
</pre><script>alert(6)</script>
```
"""
ROUNDING = [
    Turn(
        "Fix the rounding",
        "Use **Decimal**.\n\n| a | b |\n|---|--:|\n| 1 | 2 |",
        [
            Shell("pytest -q", "1 failed: ocelot", 1),
            Edit("invoice.py", "round(x)", "quantize(x)"),
            Shell("git commit -m 'Round half even'", "[main 1a2b3c4] Round half even\n 1 file changed"),
            Delegate(Turn("Count them", "Three.")),
        ],
        thinking="Floats drift.",
        tokens=Tokens(1000, 200, 30),
    ),
    Turn(f"Now push with {SECRET}", summary="We fixed the totals."),
]
TYPED = "Is 2*3*4 in pkg/__init__.py?\n\n# not a heading\ndef f():\n    if x:\n\t\treturn <b>1</b>  # **twice**"
LONG_LOG = "".join(f"socket {n} is fine\n" for n in range(400)) + "socket ECONNRESET\n" + "done\n" * 400
DEEP = Turn(
    TYPED,
    "The narwhal is fine. " + "Filler.\n\n" * 80,
    [Shell("ls", "a"), Shell("make", LONG_LOG)],
    tokens=Tokens(1, 0, 1),
)
EVERY_TITLE = {"Rounding", "Side task", "Long haul", "Deleted idea", "Desktop chat", "Old laptop work"}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    home, laptop = (Home(tmp_path_factory.mktemp(name) / "ada") for name in ("desk", "laptop"))
    billing, shop, odd = home.project("work/billing"), home.project("work/shop"), home.project("work/a&b 'c' #d")

    def add(agent, project, turns, id, days, title, home=home):
        return agent.add_conversation(home, project, turns, id=id, at=START - timedelta(days), title=title)

    add(claude_code, billing, ROUNDING, "rounding", 0, "Rounding")
    steps = [Turn(f"Step {n}" + " of the quokka" * (n in (3, 55)), tokens=Tokens(1, 0, 1)) for n in range(60)]
    add(claude_code, shop, [*steps, Turn("word " * 2000 + "lastword")], "long", 10, "Long haul")
    deleted = add(pi, shop, [Turn("A quokka idea")], "deleted", 40, "Deleted idea")
    add(minimax_code, billing, [DEEP], "mvs_desktop", 1, "Desktop chat")
    calls = [Shell(HOSTILE, HOSTILE), Edit("<b>x.py", "<i>", HOSTILE)]
    hostile = add(claude_code, odd, [Turn(HOSTILE, HOSTILE, calls, HOSTILE)], "hostile", 2, "<script>alert(0)</script>")
    home.write(hostile.files[0], home.read(hostile.files[0]).replace(b"LONE", rb"\ud800"))
    home.write(".claude/CLAUDE.md", HOSTILE + "W" * 300)
    add(pi, laptop.project("code"), [Turn("Long ago")], "old", 200, "Old laptop work", laptop)
    run(home, "backup")
    (home.path / deleted.files[0]).unlink()
    run(home, "backup")
    store = next(path for path in home.path.rglob("store") if (path / "HEAD").exists())
    run(laptop, "backup", "--store", store)
    for program in ("codex", "pi"):
        install_program(home, program, "")
    with running(home, env={"PATH": f"{home.path / 'bin'}{os.pathsep}{os.environ['PATH']}"}) as app:
        app.indexed()
        yield app


def titles(page):
    return [title for title in page.locator("a.title").all_inner_texts() if "script" not in title]


def choose(page, **choices):
    page.goto("/conversations")
    page.locator("summary", has_text="Filter & sort").press("Enter")
    for label, option in choices.items():
        page.get_by_label(label.replace("_", " "), exact=True).select_option(label=option)
    with page.expect_navigation():
        page.get_by_role("button", name="Apply").click()


def follow(page, locator):
    with page.expect_navigation():
        locator.click()


@pytest.mark.parametrize(
    ("choices", "query", "expected"),
    [
        ({"Source": "MiniMax Code (1)"}, "source=minimax-code", {"Desktop chat"}),
        ({"Time": "Past 7 days"}, "since=7d", {"Rounding", "Side task", "Desktop chat"}),
        ({"Folder": "~/work/shop"}, "folder=.*shop", {"Long haul", "Deleted idea"}),
        ({"Kept_by": "Only in the store"}, "state=gone", {"Deleted idea"}),
        ({"Source": "pi (2)", "Time": "Past 90 days"}, "source=pi&since=90d", {"Deleted idea"}),
    ],
)
def test_a_filter_narrows_the_list_and_lives_in_the_address(page, choices, query, expected):
    choose(page, **choices)
    assert (set(titles(page)), bool(re.search(rf"\?{query}$", page.url))) == (expected, True)


def test_reset_drops_every_filter(page):
    page.goto("/conversations?source=pi&since=7d&state=gone&sort=title")
    follow(page, page.get_by_role("link", name="Reset"))
    assert set(titles(page)) == EVERY_TITLE


def test_another_machine_and_an_end_date_can_be_chosen(page):
    page.goto("/")
    follow(page, page.locator("a[href*='machine=']"))
    assert titles(page) == ["Old laptop work"]
    page.get_by_text("Filter & sort").click()
    assert page.get_by_label("Machine", exact=True).input_value() in page.url
    page.get_by_label("Machine", exact=True).select_option("")
    page.get_by_label("Up to").fill(f"{START - timedelta(20):%Y-%m-%d}")
    follow(page, page.get_by_role("button", name="Apply"))
    assert titles(page) == ["Deleted idea", "Old laptop work"]
    follow(page, page.get_by_role("link", name="Remove Up to"))
    assert set(titles(page)) == EVERY_TITLE


@pytest.mark.parametrize(
    ("sort", "first"),
    [
        ("Oldest", "Old laptop work"),
        ("Longest", "Long haul"),
        ("Most tokens", "Rounding"),
        ("Title", "Deleted idea"),
    ],
)
def test_the_list_can_be_sorted(page, sort, first):
    choose(page, Sort=sort)
    assert titles(page)[0] == first


def test_search_results_can_be_sorted_too(page):
    for sort, expected in (("newest", ["Long haul", "Deleted idea"]), ("oldest", ["Deleted idea", "Long haul"])):
        page.goto(f"/conversations?q=quokka&sort={sort}")
        assert titles(page) == expected


def test_a_pasted_error_is_found_without_its_numbers(page):
    page.goto("/conversations?q=pytest -q 77 failed: ocelot")
    assert titles(page) == ["Rounding"]
    assert "These have: pytest -q failed: ocelot" in page.inner_text("main")


def test_a_filter_that_finds_nothing_points_to_explain_skips(page):
    page.goto("/conversations?source=codex")
    assert "hansard import --explain-skips" in page.inner_text(".empty")
    assert page.get_by_role("link", name="Remove Source: Codex").is_visible()


def test_a_hit_is_reached_by_keyboard_and_opens_at_its_message_on_a_later_page(page):
    page.goto("/conversations")
    page.keyboard.press("/")
    page.keyboard.type("quokkas 55")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.locator(".snippet mark").all_inner_texts() == ["55", "quokka"]
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab"):  # skip the navigation, the search box and the filters
        page.keyboard.press(key)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    target = page.locator("article:target")
    assert "Step 55 of the quokka" in target.inner_text()
    assert 0 <= target.bounding_box()["y"] < 800
    assert target.locator("mark").count() == 2


def test_a_hit_in_a_tool_result_is_unfolded(page):
    page.goto("/conversations?q=ocelot")
    follow(page, page.locator("a.title"))
    assert page.locator("article:target mark").is_visible()


def is_in_view(locator):
    """Whether nothing hides its middle: neither the window's edge nor that of a box that scrolls."""
    return locator.evaluate("""element => {
        const box = element.getBoundingClientRect();
        return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === element;
    }""")


def test_a_prompt_reads_as_typed_and_a_hit_deep_in_a_result_is_in_view(page):
    for width in (1200, 380):
        page.set_viewport_size({"width": width, "height": 700})
        page.goto("/conversations?q=socket+econnreset")
        follow(page, page.locator("a.title"))
        assert is_in_view(page.locator("mark", has_text="ECONNRESET")), width
    assert page.inner_text(".prompt .prose") == TYPED

    page.goto("/conversations/minimax-code/mvs_desktop?q=narwhal&at=1")
    page.locator("summary", has_text="make").click()
    follow(page, page.get_by_role("link", name="more characters"))
    assert "ECONNRESET" in page.inner_text(".call[open]")

    page.goto("/conversations/claude-code/long")
    with page.expect_navigation():
        page.get_by_label("Find in conversation").fill("lastword")
        page.keyboard.press("Enter")
    assert is_in_view(page.locator("article mark"))


def test_the_way_back_keeps_the_list_and_back_leaves_no_hidden_filter(page, app):
    listed = "/conversations?folder=~%2Fwork%2Fshop&sort=oldest&page=1"
    page.goto(listed)
    assert titles(page) == ["Deleted idea", "Long haul"]
    assert page.locator("#folder option").all_text_contents().count("~/work/shop") == 1
    follow(page, page.get_by_role("link", name="Long haul"))
    follow(page, page.get_by_role("link", name="Next").first)
    with page.expect_navigation():
        page.get_by_label("Find in conversation").fill("quokka")
        page.keyboard.press("Enter")
    follow(page, page.locator("#matches a").last)
    ways_back = page.get_by_role("link", name="Conversations").all()
    assert [link.get_attribute("href") for link in ways_back] == [listed, listed]

    choose(page, Source="pi (2)")
    page.go_back()
    with page.expect_navigation():
        page.get_by_label("Search conversations").fill("quokka")
        page.keyboard.press("Enter")
    assert page.url == f"{app.site}/conversations?q=quokka"


def test_the_export_button_gives_one_file_that_looks_like_the_app_and_loads_nothing(page, app, browser, tmp_path):
    page.goto("/conversations/claude-code/hostile")
    look = "getComputedStyle(document.querySelector('.prompt')).boxShadow"
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    assert (file.name, str(app.home.path) in file.read_text("utf-8")) == ("claude-code-hostile.html", False)
    with browser.new_context() as context:
        saved, asked = context.new_page(), []
        saved.on("request", lambda request: asked.append(request.url))
        saved.goto(file.as_uri())
        assert (asked, saved.evaluate(look)) == ([file.as_uri()], page.evaluate(look))
        assert "<script>alert(1)</script>" in saved.inner_text(".prompt")
        assert "the reasoning of 1 reply" in saved.inner_text("aside")
        assert saved.locator("script, img, link, form, [src], [href^='/'], .reasoning").count() == 0
    plain = app.ask("/export/claude-code/rounding?format=md&no_tools=1").text
    assert [text in plain for text in ("**Decimal**", "ocelot", SECRET)] == [True, False, False]


def test_a_long_conversation_is_paged_and_can_be_searched(page):
    page.goto("/conversations/claude-code/long")
    assert page.locator("article").count() == 50
    follow(page, page.get_by_role("link", name="Last").first)
    assert ("101–122 of 122" in page.inner_text("main"), "lastword" in page.inner_text("main")) == (True, False)
    follow(page, page.get_by_role("link", name="more characters"))
    assert "lastword" in page.inner_text("article:target")
    with page.expect_navigation():
        page.get_by_label("Find in conversation").fill("quokka")
        page.keyboard.press("Enter")
    assert page.locator("#matches a").all_inner_texts() == ["7", "111"]


def test_a_conversation_shows_what_was_said_and_done(page):
    page.goto("/conversations/claude-code/rounding")
    assert (page.inner_text(".prose strong"), page.inner_text(".prose td.right")) == ("Decimal", "2")
    for fold, inside in (("Reasoning", "Floats drift."), ("pytest -q", "1 failed: ocelot"), ("Edit", "+quantize(x)")):
        assert inside not in page.inner_text("main")
        page.locator("summary", has_text=fold).first.press("Enter")
        assert inside in page.inner_text("main")
    assert page.locator(".call.failed").count() == 1
    assert "We fixed the totals." in page.inner_text("article.summary:has-text('Context compacted')")
    details = " ".join(page.inner_text("aside").split())
    for fact in ("Model claude-opus", "Input 5,100", "Cache read 1,020", "invoice.py edited", "half even 1a2b3c4"):
        assert fact in details
    assert ("[redacted" in page.content(), SECRET in page.content()) == (True, False)


def test_parent_and_child_link_to_each_other_and_both_resume_the_parent(page):
    page.goto("/conversations/claude-code/rounding")
    follow(page, page.locator("#children a"))
    assert (page.inner_text("h1"), page.inner_text("#reopen h2")) == ("Side task", "Resume its parent")
    page.get_by_role("button", name="Copy").first.click()
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()").endswith("claude --resume rounding")
    follow(page, page.locator("#parent a"))
    assert page.inner_text("h1") == "Rounding"


def test_what_only_the_store_has_is_marked_and_has_a_command_that_restores_it(page):
    page.goto("/conversations")
    marked = page.locator(".rows li", has_text="Only in the store")
    follow(page, marked.locator("a.title"))
    assert (page.inner_text("h1"), page.inner_text("#reopen code")) == ("Deleted idea", "hansard resume deleted")
    assert page.inner_text("#restore code") == "hansard restore --conversation deleted"
    page.locator("#continue summary", has_text=re.compile("^pi$")).click()
    assert page.locator("#continue code:visible").all_inner_texts() == ["hansard resume deleted --in pi"]
    assert "hansard resume deleted --in codex" in page.locator("#continue code").all_text_contents()
    assert "$" in page.inner_text(".pairs")


def test_the_charts_say_in_words_what_they_draw(page, app, hansard):
    total = sum(row["tokens"]["total"] for row in hansard.use(app.home).json("usage", "--since", "30d"))
    page.goto("/")
    assert f"{total / 1000:.3g}k in the past 30 days" in page.get_by_role("img", name="Tokens").get_attribute(
        "aria-label"
    )
    page.locator("#tokens summary").click()
    assert page.locator("#tokens thead th").all_inner_texts() == ["Day", "Total", "Claude Code", "MiniMax Code"]
    assert page.locator("#growth rect.added").count() >= 1
    follow(page, page.get_by_role("link", name="Year"))
    assert page.locator("#tokens .legend li").all_inner_texts() == ["Claude Code", "pi", "MiniMax Code"]


def memory_address(app):
    return re.search(r'href="(/memories/[^"]+)"', app.ask("/memories").text)[1]


def test_hostile_text_is_only_shown(page, app):
    searched = "/conversations?q=alert+%22%3E%3Cscript%3E"
    for address in (searched, "/memories?q=alert", memory_address(app), "/conversations/claude-code/hostile?q=script"):
        page.goto(address)
        assert "alert(" in page.inner_text("main")
        planted = "main :is(script, img, style, meta, iframe, form[action='/backup'], [onerror], [onload])"
        assert page.locator(planted).count() == 0
    assert page.title().startswith("<script>alert(0)</script>")
    assert "{{ 7 * 7 }} \\u202egpj.exe" in page.inner_text("article.prompt")
    links = page.locator(".prose a[href]").evaluate_all("links => links.map(a => `${a.href} ${a.rel}`)")
    assert set(links) == {"https://example.invalid/a?b=%22c%22 noopener noreferrer"}
    follow(page, page.locator(".masthead .about a").first)
    assert page.locator("a.title").all_inner_texts() == ["<script>alert(0)</script>"]


def test_every_page_fits_a_narrow_window_in_light_and_dark(page, app):
    page.set_viewport_size({"width": 380, "height": 700})
    memory, shades = memory_address(app), set()
    pages = ["/", "/conversations?q=alert", "/conversations/claude-code/hostile", "/conversations/claude-code/long"]
    for number, address in enumerate([*pages, "/memories", memory, f"{memory}/put-back", "/settings/imports", "/no"]):
        page.emulate_media(color_scheme=("light", "dark")[number % 2])
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, address
        shades.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(shades) == 2


def test_filters_work_without_scripts(browser, app):
    with browser.new_context(base_url=app.site, java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(app.launch)
        choose(page, Source="pi (2)")
        assert titles(page) == ["Deleted idea", "Old laptop work"]


@pytest.mark.parametrize(
    ("address", "status", "said"),
    [
        ("/conversations?since=soon", 400, "is not a time"),
        ("/conversations?source=clod", 400, "Unknown source"),
        ("/conversations?machine=nobody", 400, "has no machine"),
        ("/conversations?sort=up", 400, "Unknown order"),
        ("/conversations?page=-1", 400, "must be a number"),
        pytest.param(f"/conversations?q={'a' * 501}", 400, "at most 500", id="long"),
        ("/conversations?page=99", 200, "Rounding"),
        ("/conversations?q=%22%00%ff+NEAR(*&folder=%00", 200, "Nothing matches"),
        ("/conversations/claude-code/long?at=999999999", 200, "101–122"),
        ("/conversations/codex/rounding", 404, "no such conversation"),
        ("/export/claude-code/rounding?format=pdf", 400, "Unknown format"),
        ("/conversations/claude-code/rounding?list=//example.invalid/", 200, 'class="back" href="/conversations"'),
        ("/memories?machine=nobody", 400, "has no machine"),
        ("/static/missing.css", 404, "no such page"),
    ],
)
def test_a_wrong_address_gets_a_plain_answer(app, address, status, said):
    answer = app.ask(address)
    assert (answer.status, said in answer.text) == (status, True)
