"""`hansard resume ID --in AGENT`, through the command line."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from backup.files import remove_tree
from backup.sources.claude_code import folder_name
from fixtures.agents import CORE, builder, opencode
from fixtures.home import Home
from fixtures.script import Delegate, Edit, Shell, Turn
from hansard.handoff.compose import briefing_for
from memory.archive import one_conversation
from tests.hansard.handoff.support import SECRET, awkward_records, hand_over, install_targets, spoken
from tests.memory.archive import found, opened, spent, talk
from tests.support import install_program, words_of

SAYS_HOW_IT_STARTED = "import os, sys; print(os.getcwd(), *sys.argv[1:], sep='\\n')"
WORK = Turn("Why is the quokka tax off?", "The rate is stale.", [Shell("cat tax.py", "RATE = 0.19")], "Private musing")


@pytest.fixture(autouse=True)
def targets(home, hansard, monkeypatch):
    monkeypatch.setenv("PATH", install_targets(home))


def shown(hansard, id):
    hansard("backup")
    return hansard.json("show", id)


def prompts(hansard, id):
    return [one[1] for one in spoken(shown(hansard, id)["messages"]) if one[0] == "prompt"]


def written(home, handoff):
    """The text of the files that are named after it."""
    return "".join(data.decode() for path, data in home.files().items() if handoff["id"][:8] in path)


def agents_data(home):
    files = {path: data for path, data in home.files().items() if "hansard" not in path and ".db" not in path}
    tables = home.rows(opencode.DATABASE, ("session", "message", "part"))
    names = ("sessions", "message_rows", "pi_history_file_migrations", "session_fts_keys")
    more = home.rows(builder("minimax-code").DATABASE, (f"local_runtime_{name}" for name in names))
    return {path: data for path, data in files.items() if ".sqlite" not in path}, tables, more


def test_it_takes_a_snapshot_and_starts_the_agent_in_the_project(home, hansard):
    original = talk(home, WORK, project="work/it's $HOME")
    before = home.read(original.files[0])
    install_program(home, "codex", f"{SAYS_HOW_IT_STARTED}; sys.exit(7)")

    result = hansard.process("resume", original.id[:8], "--in", "codex", expect=7)

    folder, verb, id = result.out.splitlines()
    assert (folder, verb) == (str(original.project), "resume")
    assert prompts(hansard, id) == [WORK.prompt]
    assert "Left out: the reasoning of 1 reply" in result.err
    assert home.read(original.files[0]) == before


@pytest.mark.parametrize("target", CORE)
def test_it_is_the_originals_child_counts_once_and_can_be_undone(home, hansard, target):
    original = talk(home, WORK, source="pi")
    hansard("backup")
    before, usage = agents_data(home), hansard.json("usage", "--by", "source")

    handoff = hand_over(hansard, original.id, target)

    assert (handoff["source"], handoff["project"]) == (target, str(original.project))
    assert words_of(handoff["command"])[-1] == handoff["id"]
    child = shown(hansard, handoff["id"])
    assert (child["relation"], child["parent"], child["title"]) == ("handoff", original.id, WORK.prompt)
    assert [message["copied"] for message in child["messages"]] == [True] * 3
    assert hansard.json("show", original.id)["children"] == [handoff["id"]]
    assert (hansard.json("usage", "--by", "source"), found(hansard, "stale")) == (usage, [original.id])
    hansard("restore", "--undo")
    assert agents_data(home) == before


def test_a_handoff_that_was_used_is_kept_and_its_new_turns_count(home, hansard):
    original = talk(home, WORK, source="codex")
    handoff = hand_over(hansard, original.id, "pi")
    (file,) = home.files(".pi")
    tokens, last = spent(hansard), home.read_jsonl(file)[-1]["id"]
    reply = {"role": "assistant", "content": "Wombat", "usage": {"input": 7}}
    home.extend_jsonl(
        file, [{"type": "message", "id": "n", "parentId": last, "timestamp": "2999-01-01T00:00Z", "message": reply}]
    )

    assert "changed since" in hansard("restore", "--undo", expect=3).err
    assert [message["copied"] for message in shown(hansard, handoff["id"])["messages"]] == [True] * 3 + [False]
    assert (spent(hansard), found(hansard, "wombat")) == (tokens + 7, [handoff["id"]])


@pytest.mark.parametrize(
    ("target", "appended", "stays"),
    [
        ("claude-code", {"type": "tools-used", "tools": []}, False),
        ("codex", {"type": "event_msg", "payload": {"type": "thread_settings_applied"}}, False),
        ("gemini-cli", {"$set": {"lastUpdated": "2999-01-01T00:00:00Z"}}, False),
        ("pi", {"type": "thinking_level_change"}, False),
        ("pi", {"type": "a-new-kind-of-turn"}, True),
    ],
)
def test_a_handoff_that_was_only_opened_is_undone(home, hansard, target, appended, stays):
    handoff = hand_over(hansard, talk(home, WORK, source="qwen-code").id, target)
    (file,) = (path for path in home.files() if handoff["id"][:8] in path)
    home.extend_jsonl(file, [appended])
    hansard("restore", "--undo", expect=3 if stays else 0)
    assert (home.path / file).exists() == stays


def test_the_relation_is_there_after_a_rebuild_and_on_another_machine(home, hansard, tmp_path):
    original = talk(home, WORK)
    handoff = hand_over(hansard, original.id, "gemini-cli")
    here = shown(hansard, handoff["id"])
    hansard("replay", "--rebuild")
    assert hansard.json("show", handoff["id"]) == here

    store, grace = hansard.context.store_path, Home(tmp_path / "grace")
    project = grace.project("work/app")
    hansard.use(grace)("restore", "--from", store)
    there = shown(hansard, handoff["id"])
    assert (there["relation"], there["parent"], there["messages"]) == ("handoff", original.id, here["messages"])
    again = hand_over(hansard, original.id, "pi")
    assert again["project"] == str(project)


def test_a_handoff_of_a_handoff_works_and_forgetting_names_both(home, hansard):
    original = talk(home, WORK, Turn("Next", summary="We fixed the rate."))
    first = hand_over(hansard, original.id, "codex")
    second = hand_over(hansard, first["id"], "qwen-code")

    last = shown(hansard, second["id"])
    assert (last["parent"], spoken(last["messages"])) == (first["id"], spoken(shown(hansard, original.id)["messages"]))
    assert written(home, second).count("[hansard-handoff ") == 1
    said = hansard("forget", "--conversation", original.id, "--yes").out
    for handoff in (first, second):
        assert f"conversation {handoff['id']} is a handoff" in said
    assert found(hansard, "RATE", "cat") == [first["id"]]


def test_a_fork_of_a_handoff_and_a_pasted_marker_are_no_handoffs(home, hansard):
    handoff = hand_over(hansard, talk(home, WORK, source="pi").id, "claude-code")
    (file,) = home.files(".claude")
    later = {"type": "user", "uuid": "new", "timestamp": "2999-01-01T00:00Z", "message": {"content": "Another way"}}
    home.write_jsonl(file.replace(handoff["id"], "fork"), [*home.read_jsonl(file), later])
    pasted = home.read_jsonl(file)[0]["message"]["content"]
    pasting = talk(home, pasted, source="codex", at=builder("codex").START.replace(year=2900))

    assert [shown(hansard, "fork")[name] for name in ("relation", "parent")] == ["fork", handoff["id"]]
    assert (shown(hansard, pasting.id)["relation"], prompts(hansard, pasting.id)) == (None, [pasted])


def test_a_forged_marker_hides_no_text_and_no_tokens(home, hansard):
    start = round(builder("pi").START.timestamp() * 1000)
    far, near = (f"Hi [hansard-handoff from=pi id=x to=y until={until}] wombat" for until in (10**14, start + 300_000))
    ids = [talk(home, prompt, source="pi").id for prompt in (far, near)]
    assert prompts(hansard, ids[0]) == [far]
    assert [hansard.json("show", id)["tokens"]["total"] for id in ids] == [WORK.tokens.total] * 2


def test_half_a_marker_in_the_folders_name_does_not_hide_the_real_one(home, hansard):
    id = talk(home, WORK).id
    handoff = hand_over(hansard, id, "pi", "--folder", home.project("[hansard-handoff x"))
    assert shown(hansard, handoff["id"])["parent"] == id


@pytest.mark.parametrize("flag", ["--print", "--dry-run", "--json"])
@pytest.mark.parametrize("target", ["opencode", "codex", "goose"])
def test_a_preview_changes_nothing(home, hansard, flag, target):
    original = talk(home, WORK)
    hansard("backup")
    talk(home, "Not backed up yet")
    before = agents_data(home), hansard.json("snapshots")

    assert re.search(f"(&&|;) {target} ", hansard("resume", original.id, "--in", target, flag).out)
    assert (agents_data(home), hansard.json("snapshots")) == before
    assert "no restore to undo" in hansard("restore", "--undo", expect=1).err


def test_a_deleted_conversation_is_handed_over_without_coming_back(home, hansard):
    original = talk(home, WORK)
    hansard("backup")
    home.wipe(".claude")
    assert prompts(hansard, hand_over(hansard, original.id, "pi")["id"]) == [WORK.prompt]
    assert not home.files(".claude")


def test_from_and_until_count_as_show_does(home, hansard):
    id = talk(home, "one", "two", "three", "four").id
    assert prompts(hansard, hand_over(hansard, id, "pi", "--from", 3, "--until", 6)["id"]) == ["two", "three"]
    part = shown(hansard, hand_over(hansard, id, "pi", "--from", 6)["id"])
    assert spoken(part["messages"]) == [("reply", "Done."), ("prompt", "four"), ("reply", "Done.")]
    assert "Would hand 1 turn " in hansard("resume", id, "--in", "pi", "--from", 2, "--until", 2, "--print").err


@pytest.mark.parametrize("target", ["claude-code", "gemini-cli"])
def test_what_a_provider_would_refuse_is_cleaned_and_named(home, hansard, target):
    project = home.project("work/app")
    home.write_jsonl(f".claude/projects/{folder_name(str(project))}/awkward.jsonl", awkward_records(project))

    handoff = hand_over(hansard, "awkward", target)

    assert spoken(shown(hansard, handoff["id"])["messages"]) == [
        ("prompt", "> " * (target == "gemini-cli") + "/etc/hosts is wrong, Bilberry"),
        ("call", "my_server_read_file", {"input": "*** a patch"}, "[image]"),
        ("call", "_" + "9" * 63, {"n": 1}, "[No output.]"),
        ("call", "Bash", {"command": "echo [redacted github-token]"}, "Second use of an id"),
        ("call", "Read", {}, "[No result was recorded.]"),
        ("prompt", "Look at this\n[image]"),
        ("prompt", "Unanswered at the rate limit"),
    ]
    left_out = {name: count for name, count in handoff["left_out"].items() if count}
    assert left_out == {"reasoning": 1, "notes": 1, "images": 2, "credentials": 1}
    assert not any(text in written(home, handoff) for text in ("Private musing", "Stray output", SECRET))


def test_credentials_stay_only_when_asked(home, hansard):
    id = talk(home, Turn(f"Use {SECRET}", calls=[Shell(f"echo {SECRET}", f"TOKEN={SECRET}")]), source="codex").id
    assert SECRET not in written(home, hand_over(hansard, id, "pi"))
    assert written(home, hand_over(hansard, id, "pi", "--keep-secrets")).count(SECRET) == 3


def test_a_subagents_answer_with_a_kept_credential_comes_once(home, hansard):
    id = talk(home, Turn("Audit", calls=[Delegate(Turn("Look", f"Found {SECRET}"))])).id
    text = written(home, hand_over(hansard, id, "pi", "--keep-secrets"))
    assert (text.count("Found "), text.count(SECRET)) == (1, 1)


def test_calls_can_be_carried_as_text(home, hansard):
    handoff = hand_over(hansard, talk(home, WORK).id, "pi", "--as-text")
    _, (role, text) = spoken(shown(hansard, handoff["id"])["messages"])
    assert role == "reply" and text.index("cat tax.py") < text.index("RATE = 0.19") < text.index(WORK.answer)


@pytest.mark.parametrize("source", ["claude-code", "codex", "opencode"])
def test_a_subagent_becomes_its_result(home, hansard, source):
    task = Turn("Look around", "Found a numbat.", [Shell("ls", "private-step")])
    handoff = hand_over(hansard, talk(home, Turn("Audit", calls=[Delegate(task)]), source=source).id, "pi")
    text = written(home, handoff)
    assert (text.count("Found a numbat."), "private-step" in text, handoff["left_out"]["subagents"]) == (1, False, 1)


def test_rewound_turns_stay_behind(home, hansard):
    original = talk(home, "one", "a mistake", source="codex")
    home.extend_jsonl(
        original.files[0], [{"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}]
    )
    handoff = hand_over(hansard, original.id, "pi")
    assert (prompts(hansard, handoff["id"]), handoff["left_out"]["removed"]) == (["one"], 2)


def test_a_first_prompt_that_was_typed_again_stays_behind(home, hansard):
    project = str(home.project("work/app"))
    chain = [("user", None, "a mistake"), ("assistant", "0", "Oh."), ("user", None, "one"), ("assistant", "2", "Yes.")]
    records = (
        {"type": role, "uuid": str(number), "parentUuid": parent, "cwd": project, "message": {"content": text}}
        for number, (role, parent, text) in enumerate(chain)
    )
    home.write_jsonl(f".claude/projects/{folder_name(project)}/again.jsonl", records)
    assert prompts(hansard, hand_over(hansard, "again", "pi")["id"]) == ["one"]


def test_results_that_were_compressed_to_save_memory_arrive_whole(home, hansard, monkeypatch):
    monkeypatch.setattr("memory.readers.base.transcript._UNCOMPRESSED", 0)
    calls = [Shell("make", f"✓ {number} {SECRET}") for number in range(60)]
    text = written(home, hand_over(hansard, talk(home, Turn("Go", calls=calls)).id, "pi", "--keep-secrets"))
    assert all(call.output in text for call in calls)


def test_a_link_in_the_agents_folder_is_followed_and_undone(home, hansard):
    id = talk(home, WORK, source="codex").id
    (home.path / ".claude").mkdir()
    (home.path / ".claude/projects").symlink_to(home.project("disk"))
    assert prompts(hansard, hand_over(hansard, id, "claude-code")["id"]) == [WORK.prompt]
    hansard("restore", "--undo")
    assert list(home.files("disk")) == ["disk/README.md"]


def test_without_a_target_no_start_only_restores(home, hansard):
    original = talk(home, WORK)
    hansard("backup")
    home.wipe(".claude")
    assert hansard.json("resume", original.id, "--no-start")["gone"] is False
    assert (home.path / original.files[0]).exists()


def test_a_fork_that_holds_no_copy_brings_its_originals_turns_up_to_the_fork(home, hansard):
    original = talk(home, "one", "two", source="codex")
    fork = talk(home, "another way", source="codex", fork_of=original)
    talk(home, "one", "two", "after the fork", source="codex", id=original.id)
    assert prompts(hansard, hand_over(hansard, fork.id, "pi")["id"]) == ["one", "two", "another way"]


def test_old_output_is_shortened_before_any_turn_is_dropped(home, hansard):
    turns = [Turn(f"Step {n}", calls=[Shell("make", f"start{n} {'x ' * 1500} end{n}")]) for n in range(12)]
    handoff = hand_over(hansard, talk(home, *turns).id, "pi", "--budget", 8000)
    said = spoken(shown(hansard, handoff["id"])["messages"])
    results = [one[3] for one in said if one[0] == "call"]
    assert [one[1] for one in said if one[0] in ("prompt", "summary")] == [turn.prompt for turn in turns]
    assert results[0].startswith("start0") and results[0].endswith("end0") and len(results[0]) < 400
    assert results[-1] == turns[-1].calls[0].output


def test_the_oldest_turns_become_a_briefing(home, hansard):
    commit = Shell("git commit -m 'Fix the rate'", "[main 1a2b3c4] Fix the rate")
    opening = Turn("Make the quokka tax right", calls=[Edit("tax.py", "0.19", "0.2"), commit])
    middle = [Turn(f"Step {n}", "Words. " * 60) for n in range(60)]
    original = talk(home, opening, Turn("Go on", summary="The rate was stale."), *middle)
    todos = [{"content": "Update the docs", "status": "pending"}, {"content": "Find the bug", "status": "completed"}]
    call = {"type": "tool_use", "id": "t", "name": "TodoWrite", "input": {"todos": todos}}
    home.extend_jsonl(original.files[0], [{"type": "assistant", "uuid": "t", "message": {"content": [call]}}])

    handoff = hand_over(hansard, original.id, "pi", "--budget", 4000)

    (role, briefing), *rest = spoken(shown(hansard, handoff["id"])["messages"])
    facts = opening.prompt, "The rate was stale.", "tax.py", "1a2b3c4 Fix the rate", "Update the docs"
    assert role == "summary" and all(fact in briefing for fact in facts) and "Find the bug" not in briefing
    kept = [one[1] for one in rest if one[0] == "prompt"]
    assert 5 < len(kept) < 30 and kept == [turn.prompt for turn in middle[-len(kept) :]]
    command = briefing.split("`")[1].replace("--from N", "--from 1")
    assert opening.prompt in hansard(*words_of(command)[1:]).out
    with opened(hansard) as db:
        document = briefing_for(db, one_conversation(db, original.id), 3000)
    assert all(fact in document for fact in (*facts, "Step 59")) and len(document.encode()) <= 3 * 3000


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("claude-code", "codex", {"CLAUDE.md", "MEMORY.md"}),
        ("claude-code", "opencode", {"CLAUDE.md", "MEMORY.md"}),
        ("codex", "claude-code", {"AGENTS.md"}),
        ("codex", "pi", set()),
        ("gemini-cli", "qwen-code", {"GEMINI.md"}),
    ],
)
def test_files_that_only_the_source_loads_are_named(home, hansard, source, target, expected):
    project = home.project("work/app", files=dict.fromkeys(("CLAUDE.md", "AGENTS.md", "GEMINI.md"), "Rules\n"))
    for folder in (project, home.project("work/other")):
        home.write(f".claude/projects/{folder_name(str(folder))}/memory/MEMORY.md", "A fact\n")
    talk(home, "Elsewhere", project="work/other")

    named = hand_over(hansard, talk(home, WORK, source=source).id, target)["not_loaded"]

    assert sorted(Path(path).name for path in named) == sorted(expected)
    assert all(Path(path).is_file() and "other" not in path for path in named)


def test_another_agent_is_started_with_a_briefing_file(home, hansard):
    original = talk(home, WORK)
    install_program(home, "goose", SAYS_HOW_IT_STARTED)

    folder, *_, prompt = hansard.process("resume", original.id, "--in", "goose").out.splitlines()

    (file,) = home.path.rglob("briefings/*.md")
    assert folder == str(original.project) and str(file) in prompt
    assert all(text in file.read_text("utf-8") for text in (WORK.prompt, "RATE = 0.19", WORK.answer))
    continued = shown(hansard, talk(home, prompt, source="pi").id)
    assert (continued["relation"], continued["parent"]) == ("handoff", original.id)
    hansard("restore", "--undo")
    assert not file.exists()
    file = Path(hand_over(hansard, original.id, "goose")["briefing"])
    hansard("forget", "--conversation", original.id, "--yes")
    assert not file.exists()


def test_a_briefing_reaches_an_agent_that_takes_no_prompt_as_an_argument(home, hansard):
    id = talk(home, WORK).id
    install_program(home, "amp", "import sys; print(len(sys.argv) - 1); print(sys.stdin.read())")

    assert hansard.process("resume", id, "--in", "amp").out.startswith("0\nRead the briefing in ")
    piped = hand_over(hansard, id, "amp")
    assert piped["briefing"] in piped["command"] and piped["command"].endswith(" | amp")
    if os.name == "posix":
        assert piped["briefing"] in subprocess.check_output(["sh", "-c", piped["command"]], text=True)
    given = hand_over(hansard, id, "aider")
    assert words_of(given["command"])[-3:] == ["aider", "--read", given["briefing"]]
    pasted = hand_over(hansard, id, "crush")
    assert pasted["command"].endswith(("&& crush", "; crush")) and pasted["briefing"] in pasted["paste"]
    assert "paste this one into it:\n  Read the briefing" in hansard("resume", id, "--in", "kimi", "--no-start").err


@pytest.mark.parametrize("source", ["gemini-cli", "minimax-code", "opencode"])
def test_records_that_were_compressed_to_save_memory_read_the_same(home, hansard, monkeypatch, source):
    id = talk(home, WORK, Turn("✓ Next", summary="So far"), source=source).id
    usual = shown(hansard, id)
    monkeypatch.setattr("memory.readers.base.compressed.HUGE", 0)
    hansard("replay", "--rebuild")
    assert hansard.json("show", id) == usual


def test_a_folder_that_is_not_here_can_be_replaced(home, hansard):
    original = talk(home, WORK)
    remove_tree(original.project)
    assert "--folder" in hansard("resume", original.id, "--in", "pi", "--no-start", expect=1).err
    (link := home.path / "link").symlink_to(new := home.project("src/app"))
    handoff = hand_over(hansard, original.id, "pi", "--folder", link)
    assert handoff["project"] == str(new) and f"is now in {new}" in written(home, handoff)


def test_gemini_gets_the_folder_that_its_project_owns(home, hansard):
    talk(home, "Of the same name", source="gemini-cli", project="elsewhere/app")
    hand_over(hansard, talk(home, WORK).id, "gemini")
    assert home.read(".gemini/tmp/app-1/.project_root").decode() == str(home.path / "work/app")
    assert len(home.files(".gemini/tmp/app-1/chats")) == len(home.files(".gemini/tmp/app/chats")) == 1


def test_an_import_that_fails_halfway_leaves_nothing(home, hansard, monkeypatch):
    id = talk(home, WORK).id
    before = agents_data(home)
    monkeypatch.setenv("IMPORT_FAILS", "1")
    assert "Missing key" in hansard("resume", id, "--in", "opencode", expect=1).err
    assert agents_data(home) == before


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        (["--in", "codx"], 2, "codex"),
        (["--in", "cursor"], 2, "With a briefing: "),
        (["--in", "minimax-code"], 1, "`mcode` is not on PATH"),
        (["--in", "pi", "--from", 9], 2, "has only 3 messages"),
        (["--in", "pi", "--from", 2, "--until", 1], 2, "--until is before --from"),
        (["--in", "pi", "--budget", 5], 2, "--budget"),
        (["--in", "pi", "--folder", "nowhere"], 2, "nowhere"),
        (["--as-text"], 2, "needs --in"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(home, hansard, options, code, said):
    id = talk(home, WORK).id
    before = agents_data(home)
    assert said in hansard("resume", id, *options, expect=code).err
    assert agents_data(home) == before


def test_minimax_code_has_to_have_been_started(home, hansard):
    id = talk(home, WORK).id
    home.wipe(".minimax")
    assert "Start `mcode` once" in hansard("resume", id, "--in", "mcode", "--no-start", expect=1).err
    assert not home.files(".minimax")


def test_a_moved_root_is_written_to(home, hansard, monkeypatch):
    id = talk(home, WORK, source="codex").id
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(home.path / "flat"))
    handoff = hand_over(hansard, id, "pi")
    (file,) = (home.path / "flat").iterdir()
    assert json.loads(file.read_text("utf-8").splitlines()[0])["id"] == handoff["id"]
