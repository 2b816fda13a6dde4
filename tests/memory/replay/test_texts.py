"""Plans, pastes, attachments and long output that lie in files of their own can be found too."""

from fixtures.agents import builder
from fixtures.script import START, Turn

ID = "11111111-aaaa-4000-8000-000000000001"
# By a word that only it holds, each file that belongs to no conversation.
LOOSE = {
    "ibis": ".cursor/plans/feed_1a2b3c4d.plan.md",
    "heron": ".cursor/projects/work-app/agent-tools/0f1e2d3c.txt",
    "egret": ".factory/specs/2026-01-05-feed.md",
    "stork": ".hermes/pastes/paste_1_120000.txt",
    "crane": ".qwenpaw/workspaces/default/tool_result/0f1e2d3c.txt",
    "rail": f".qwen/tmp/{'0' * 64}/checkpoint-feed.json",
    "coot": ".codeium/windsurf/brain/c/plan.md",
}


def found_in(hansard, word):
    return [hit["conversation"] for hit in hansard.json("search", word)]


def test_a_file_of_no_conversation_is_listed_by_itself_and_is_never_the_last(home, hansard, monkeypatch):
    monkeypatch.chdir(home.path)
    told = builder("gptme").add_conversation(home, home.project("work/app"), [Turn("Hello")], id=ID, at=START)
    for word, path in LOOSE.items():
        home.write(path, f"Feed the {word}.\n")
    hansard("import")

    titles = {word: [hit["title"] for hit in hansard.json("search", word)] for word in LOOSE}
    assert titles == {word: [f"Text of {path.rpartition('/')[2]}"] for word, path in LOOSE.items()}
    assert hansard.json("show", "last", "--source", "gptme", "--source", "cursor-cli")["id"] == told.id

    hansard("forget", "--conversation", *found_in(hansard, "ibis"), "--yes")
    assert hansard.json("search", "ibis", expect=None) == [] and found_in(hansard, "heron")


def test_a_conversations_own_files_end_it_as_notes_unless_they_are_binary(home, hansard):
    project, turns = home.project("work/app"), [Turn("Hello")]
    gptme, qwen, minimax = (
        builder(name).add_conversation(home, project, turns, id=id, at=START).id
        for name, id in (("gptme", ID), ("qwen-code", ID.replace("1", "2")), ("minimax-code", ID.replace("1", "3")))
    )
    home.write_json(
        ".vscode-mock/global-storage/tasks/7/api_conversation_history.json", [{"role": "user", "content": "Hi"}]
    )
    home.write(".vscode-mock/global-storage/tasks/7/command-output/cmd-1.txt", "Feed the stork.")
    home.write(f".local/share/gptme/logs/{gptme}/attachments/notes.csv", "ibis,3\r\n")
    home.write(f".local/share/gptme/logs/{gptme}/attachments/map.png", b"\x89PNG\0 made with some program \0")
    home.write(f".qwen/plans/{qwen}.md", "Feed the heron.")
    home.write(f".minimax/scratchpads/{minimax}/scratchpad.md", "Feed the egret.")
    hansard("import")

    owners = [found_in(hansard, word) for word in ("ibis", "heron", "egret", "stork")]
    assert owners == [[gptme], [qwen], [minimax], ["7"]]
    notes = [one["text"] for one in hansard.json("show", gptme)["messages"] if one["role"] == "note"]
    assert [note.split() for note in notes] == [["notes.csv", "ibis,3"]]
