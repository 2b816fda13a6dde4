"""Whatever is stored can be found, and what was skipped is told."""

import json
import random

import pytest

from fixtures.agents._editors import APP
from tests.memory.archive import found, index_file, talk

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
TASKS = APP + "/Code/User/globalStorage/{}/tasks/1797000000000"


@pytest.mark.parametrize("extension", ["saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline"])
def test_a_task_that_has_only_its_screen_is_found_marked_and_redacted(home, hansard, extension):
    said = f'plan\nwombat café 连接池 with "password": "hunter2-Xy77q" and\n{TOKEN}'
    screen = [{"ts": 1797000000000, "type": "say", "say": "task", "text": said}]
    home.write(f"{TASKS.format(extension)}/ui_messages.json", json.dumps(screen))
    hansard("import")
    assert found(hansard, "wombat") == found(hansard, "cafe") == found(hansard, "连接") == ["1797000000000"]
    assert hansard.json("search", "wombat")[0]["not_understood"]
    assert "[not understood]" in hansard("search", "wombat").out
    shown = hansard("show", "1797")
    assert "did not understand" in shown.err and "[redacted" in shown.out
    for secret in (TOKEN, "hunter2-Xy77q"):
        assert secret not in shown.out and secret.encode() not in index_file(hansard).read_bytes()

    history = [{"role": "user", "content": [{"type": "text", "text": "<task>\nwombat plan\n</task>"}]}]
    home.write_json(f"{TASKS.format(extension)}/api_conversation_history.json", history)
    hansard("import")
    assert [(one["not_understood"], one["prompts"]) for one in hansard.json("conversations")] == [(False, 1)]


def test_a_long_transcript_in_a_new_shape_is_found_to_its_end(home, hansard):
    (file,) = talk(home, "hello", id="new").files
    records = ({"speaker": "assistant", "words": f"step{n} " + "and so on " * 100} for n in range(1_500))
    home.write_jsonl(file, records)
    assert "searched as plain text" in hansard("import", expect=3).err
    assert [found(hansard, f"step{n}") for n in (0, 1_100, 1_499)] == [["new"]] * 3


def test_an_agent_without_a_reader_is_searched_as_text(home, hansard):
    hansard.configure('[custom.quill]\nroots = ["~/.quill"]\nhistory = "chats/*"\n')
    home.write(".quill/chats/monday.txt", "me: where is the wombat\r\nquill: in its burrow\r\n")
    home.write(".quill/chats/packed.bin", b"\0\1\2the numbat is over there\xff\0\3")
    home.write(".quill/chats/noise.bin", random.Random(1).randbytes(3_000_000))
    hansard("import")
    assert (found(hansard, "wombat"), found(hansard, "numbat")) == (["chats/monday.txt"], ["chats/packed.bin"])
    assert len(hansard.json("conversations")) == 2


def test_skipped_lines_are_told_where_they_are_missed(home, hansard):
    torn, whole = talk(home, "hello"), talk(home, "goodbye")
    home.append(torn.files[0], b'{"the wombat\n{"the numbat\n')
    hansard("import")
    assert "skipped, and are only in the store: a line that is not valid JSON (2 times)" in hansard("show", torn.id).err
    assert [skip["count"] for skip in hansard.json("show", torn.id)["skipped"]] == [2]
    assert hansard("show", whole.id).err == ""
    assert "left out 2 lines" in hansard("search", "wombat").err
