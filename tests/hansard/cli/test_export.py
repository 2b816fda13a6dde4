import json
import random
import re

import pytest
from markdown_it import MarkdownIt

from fixtures.home import Home
from fixtures.script import Delegate, Edit, Shell, Turn
from hansard.export.scrubbing import MARK, TextScrubber, compiled
from tests.memory.archive import talk
from tests.support import posix_only

KEY = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
FORMATS = ("md", "html", "json")


@pytest.fixture
def id(home, hansard):
    calls = [
        Shell(f"cd {home.path}/work/acme\nTOKEN={KEY} make", f"ocelot in {home.path}/work/acme/a.py"),
        Edit("acme.py", "old = 1", f'new = "{KEY}"'),
        Shell("git commit -m x", "[main 1a2b3c4] Bill Acme\n 1 file changed"),
    ]
    turn = Turn(f"Bill ACME with {KEY}", "Billed.", calls, thinking=f"Pondering {KEY}.")
    conversation = talk(home, turn, project="work/acme", title="Acme's invoice")
    hansard("backup")
    return conversation.id


@pytest.mark.parametrize("format", FORMATS)
def test_each_option_takes_out_or_keeps_its_part_and_the_report_says_so(home, hansard, id, format):
    def left(*options):
        result = hansard("export", id[:8], "--format", format, *options)
        parts = {"key": KEY, "home": str(home.path), "reasoning": "Pondering", "tools": "ocelot", "name": "acme"}
        assert "Billed." in result.out
        out = result.out.lower().replace("\\\\", "\\")  # JSON doubles the backslashes of a Windows path
        return {name for name, text in parts.items() if text.lower() in out}, result

    kept, result = left()
    assert (kept, "~/work/acme/a.py" in result.out) == ({"tools", "name"}, True)
    assert re.search(r"Removed 1 credential, the reasoning of 1 reply, the home folder in \d+ paths\.", result.err)
    kept, result = left("--no-tools")
    assert (kept, "3 tool calls" in result.err, "1a2b3c4" in result.out) == ({"name"}, True, False)
    kept, result = left("--redact", "acme", "--redact", "zebra")
    assert (kept, re.findall(r"--redact (\w+) matched nothing", result.err)) == ({"tools"}, ["zebra"])
    kept, result = left("--keep-secrets", "--keep-home", "--keep-reasoning")
    assert (len(kept), "[redacted" in result.out) == (5, False)


def test_json_is_what_show_gives_and_stays_json_whatever_is_redacted(hansard, id):
    whole = hansard.json("export", id, "--keep-home", "--keep-reasoning")
    assert whole.pop("removed")["credentials"] == 1
    assert whole == hansard.json("show", id)
    messages = hansard.json("export", id, "--redact", '"|acme\ntoken|prompt')["messages"]
    (call, *_) = (call for message in messages for call in message["tool_calls"])
    assert (messages[0]["role"], call["arguments"]["command"][:20]) == ("prompt", f"cd ~/work/{MARK}")


def test_many_go_to_one_output_or_a_file_each_and_nothing_is_replaced_unasked(home, hansard, id, tmp_path):
    laptop, store = Home(tmp_path / "grace"), hansard.context.store_path
    other = talk(laptop, Turn(f"Look in {laptop.path}/notes", calls=[Delegate(Turn("Count"))]), source="codex")
    hansard.use(laptop)("backup", "--store", store)
    hansard.use(home)
    assert [one["id"] for one in hansard.json("export", other.id, id, id)] == [other.id, id]
    assert [one["id"] for one in hansard.json("export", "--project", "acme")] == [id]

    page, folder = home.path / "all.html", home.path / "out"
    assert hansard("export", "--since", "all", "-o", page).out == ""
    html = page.read_text("utf-8")
    anchors = re.findall(r' id="(.+?)"', html)
    assert (html.count("<h1"), html.count("<html"), len(set(anchors))) == (3, 1, len(anchors))
    assert ("Look in ~/notes" in html, "grace" in html) == (True, False)

    hansard("export", "--since", "all", "-o", folder, "--dry-run")
    assert not folder.exists()
    hansard("export", "--since", "all", "--format", "JSON", "-o", folder)
    file = folder / f"claude-code-{id}.json"
    assert (len(list(folder.iterdir())), json.loads(file.read_text())["id"]) == (3, id)
    file.write_text("my notes")
    assert "--overwrite" in hansard("export", id, "--json", "-o", folder, expect=1).err
    assert file.read_text() == "my notes"
    hansard("export", id, "--json", "-o", folder, "--overwrite")
    assert json.loads(file.read_text())["id"] == id


@posix_only
def test_the_home_of_a_machine_that_the_store_never_saw_is_shortened_too(home, hansard):
    conversation = talk(home, "Read /Users/edith/notes.txt")
    dashed = re.sub("[^A-Za-z0-9]", "-", str(home.path))
    for path, data in home.files(".claude").items():
        home.wipe(path)
        home.write(path.replace(dashed, "-Users-edith"), data.replace(bytes(home.path), b"/Users/edith"))
    hansard("backup")
    text = hansard("export", conversation.id).out
    assert ("Read ~/notes.txt" in text, "edith" in text) == (True, False)


def test_in_markdown_a_prompt_reads_as_typed(home, hansard):
    prompts = ["Is 2*3*4 in pkg/__init__.py?", "def f():\n    return 1", "# a\n- b &amp; \\* c", "Run `ls` now."]
    conversation = talk(home, *prompts)
    hansard("backup")
    text = hansard("export", conversation.id).out
    fenced = [token.content for token in MarkdownIt().parse(text) if token.type == "fence"]
    assert (fenced, "\nRun `ls` now.\n" in text) == ([f"{prompt}\n" for prompt in prompts[:3]], True)


def test_wrong_usage_names_its_cause_and_prints_nothing(hansard, id):
    for arguments, code, said in (
        ([], 2, "say what to export"),
        ([id, "zzz"], 1, "no conversation has an id"),
        ([id, "--redact", "a("], 2, "not a regular expression"),
        ([id, "--json", "--format", "md"], 2, "cannot be used together"),
        (["--source", "pi"], 1, "nothing was exported"),
    ):
        result = hansard("export", *arguments, expect=code)
        assert (result.out, said in result.err) == ("", True), arguments


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cd /home/ada; ls /home/ada/x, then /home/ada.", "cd ~; ls ~/x, then ~."),
        ("/home/adam /home/ada.old /home/ada-2 /mnt/home/ada", None),
        (r'{"out": "a\n/home/ada/x \/home\/ada\/y"} -I/home/ada/z', r'{"out": "a\n~/x ~\/y"} -I~/z'),
        ("/home/ada/.claude/projects/-home-ada-work/a", "~/.claude/projects/~-work/a"),
        (r"C:\Users\Ada\x c:/users/ada/x C:\\Users\\Ada\\x", r"~\x ~/x ~\\x"),
    ],
)
def test_a_home_is_shortened_in_each_spelling_and_nothing_else_is(text, expected):
    assert TextScrubber([], ["/home/ada", r"C:\Users\Ada", "/"]).text(text) == (expected or text)


def test_no_match_of_any_pattern_is_left():
    chance = random.Random(1)
    for _ in range(300):
        words = ["".join(chance.choices("xyz", k=chance.randint(1, 3))) for _ in range(3)]
        text = "".join(chance.choices("xyzXYZ ", k=30))
        scrubbed = TextScrubber([*map(compiled, words), compiled("q*")], []).text(text)
        assert not any(word in scrubbed.lower() for word in words), (words, text)
        assert (scrubbed == text) == all(word not in text.lower() for word in words)
