"""What a user downloads from ChatGPT or Claude becomes conversations like any other."""

import copy
import io
import json
import random
import zipfile

import pytest

from backup.cloud.exports import json_list
from fixtures.account_exports import ACCOUNT, ChatGptChat, ClaudeChat, as_bytes, iso, write_zip
from tests.backup.status.support import found
from tests.offsite import other_home, save

ONE, TWO = "11111111-aaaa-4000-8000-000000000001", "22222222-bbbb-4000-8000-000000000002"
PICTURE, PAPER = "file-Ab3dEf6hIj9kLm2nOp5qRs", "file_00000000c0ffee00c0ffee00c0ffee00"
SERVICES = pytest.mark.parametrize(("source", "Chat"), [("chatgpt", ChatGptChat), ("claude-ai", ClaudeChat)])


@pytest.fixture
def take(hansard, tmp_path):
    """Import a zip of these files, and return the counts that are not 0."""

    def take(source, files, of="conversations", expect=0):
        files = files if isinstance(files, dict) else {"conversations.json": files}
        report = hansard.json("import", source, write_zip(tmp_path / "export.zip", files), expect=expect)
        return {outcome: count for outcome, count in report[of].items() if count}

    return take


def messages(hansard, id):
    return hansard.json("show", id)["messages"]


def said(hansard, id):
    return [(one["role"], one["text"], one["removed"]) for one in messages(hansard, id)]


def test_chatgpt_with_branches_tools_and_hidden_messages(hansard, take):
    chat = ChatGptChat(ONE, "Rainfall")
    chat.add("system", "", is_visually_hidden_from_conversation=True)
    start = chat.add("user", {"content_type": "user_editable_context", "user_instructions": "Be terse"})
    chat.turn("Plot the snow", "No data.")
    picture = {"content_type": "image_asset_pointer", "asset_pointer": f"file-service://{PICTURE}"}
    attached = [{"id": PAPER, "name": "rain.csv", "mime_type": "text/csv"}]
    chat.add(
        "user",
        {"content_type": "multimodal_text", "parts": [picture, "Plot the rain"]},
        after=start,
        attachments=attached,
    )
    chat.add("assistant", {"content_type": "thoughts", "thoughts": [{"summary": "Plan", "content": "Sum it"}]})
    chat.add("assistant", {"content_type": "reasoning_recap", "content": "Thought for 2s"})
    chat.add("assistant", {"content_type": "code", "text": "print(total)"}, to="python")
    ran = chat.add("tool", {"content_type": "execution_output", "text": "812 mm"}, name="python")
    text = 'Wet in \ue200entity\ue202["city","Bergen","Norway"]\ue201.\ue200cite\ue202turn0search1\ue201'
    shown = chat.add("assistant", text, model_slug="gpt-5")
    chat.add("assistant", "A second attempt.", after=ran)
    chat.add(
        "user",
        {"content_type": "multimodal_text", "parts": [{"content_type": "audio_transcription", "text": "Thanks"}]},
        after=shown,
    )
    for node in chat.nodes.values():
        del node["children"]  # as in newer exports

    assert take("chatgpt", [chat.record]) == {"new": 1}
    assert said(hansard, ONE) == [
        ("prompt", "Plot the snow", True),
        ("reply", "No data.", True),
        ("prompt", "Plot the rain\n[file: rain.csv]", False),
        ("reply", "", False),
        ("reply", "A second attempt.", True),
        ("reply", "Wet in Bergen.", False),
        ("prompt", "Thanks", False),
    ]
    _, _, prompt, step, _, reply, _ = messages(hansard, ONE)
    assert (prompt["time"], step["reasoning"], reply["model"]) == (
        "2025-10-09T08:58:20.250000Z",
        "Plan\nSum it",
        "gpt-5",
    )
    assert [(call["name"], call["result"]) for call in step["tool_calls"]] == [("python", "812 mm")]


def test_claude_with_branches_calls_without_ids_and_attachments(hansard, take):
    chat = ClaudeChat(ONE, "Rainfall").turn("Hello", "Hi.")
    greeted = chat.messages[-1]["uuid"]
    chat.turn("Find the snow", "No data.")
    attached = [{"file_name": "notes.txt", "extracted_content": "gauges in Bergen"}]
    chat.add("human", "Find the rain", after=greeted, attachments=attached, files=[{"file_name": "map.png"}])
    page = {"type": "knowledge", "title": "Climate", "url": "https://example.org/rain", "text": "812 mm"}
    chat.add(
        "assistant",
        {"type": "thinking", "thinking": "Search"},
        *({"type": "tool_use", "id": None, "name": name, "input": {"query": "rain"}} for name in ("search", "fetch")),
        {"type": "tool_result", "tool_use_id": None, "name": "search", "content": [page]},
        {"type": "tool_result", "name": "fetch", "content": [{"type": "text", "text": "Denied"}], "is_error": True},
        {"type": "token_budget"},
        {"type": "of_a_later_year", "text": "It is wet."},
    )
    earliest = ClaudeChat(TWO, "").turn("Old prompt", "Old reply")
    for message in earliest.messages:
        del message["content"], message["parent_message_uuid"]

    assert take("claude-ai", [chat.record, earliest.record]) == {"new": 2}
    assert said(hansard, ONE)[2:] == [
        ("prompt", "Find the snow", True),
        ("reply", "No data.", True),
        ("prompt", "Find the rain\n\n[file: notes.txt]\ngauges in Bergen", False),
        ("reply", "", False),
        ("reply", "It is wet.", False),
    ]
    assert [(call["name"], call["result"], call["failed"]) for call in messages(hansard, ONE)[-2]["tool_calls"]] == [
        ("search", "Climate\nhttps://example.org/rain\n812 mm", False),
        ("fetch", "Denied", True),
    ]
    assert said(hansard, TWO) == [("prompt", "Old prompt", False), ("reply", "Old reply", False)]


@pytest.mark.parametrize("form", ["zip", "folder", "files"])
def test_bytes_are_exact_in_every_form_and_the_account_stays_out(hansard, tmp_path, form):
    one, two = ChatGptChat(ONE, "Smörgåsbord").turn(f"See {PICTURE}", "雨 ]}"), ChatGptChat(TWO, "Two").turn("A", "B")
    first, second = as_bytes(one.record), json.dumps(two.record, indent=2).replace("\n", "\r\n").encode()
    files = {"conversations-000.json": b"[%s]" % first, "conversations-001.json": b"\xef\xbb\xbf[\r\n%s\r\n]" % second}
    files |= {"user.json": {"email": "ada@example.org"}, "chat.html": b"ada@example.org", f"{PICTURE}.dat": b"\x89PNG"}
    paths = [write_zip(tmp_path / "export.zip", {f"export/{name}": content for name, content in files.items()})]
    if form != "zip":
        with zipfile.ZipFile(paths[0]) as archive:
            archive.extractall(tmp_path / "unpacked")
        paths = [tmp_path / "unpacked"] if form == "folder" else sorted(tmp_path.glob("unpacked/*/conv*"))

    out = hansard("import", "chatgpt", *paths).out
    with hansard.store() as store:
        (tip,) = store.tips().values()
        stored = {one.item.path: store.read(one) for one in store.items(tip)}
    attachments = {} if form == "files" else {f"attachments/{ONE}/{PICTURE}.dat": b"\x89PNG"}
    assert stored == {f"conversations/{ONE}.json": first, f"conversations/{TWO}.json": second, **attachments}
    assert b"ada@example.org" not in hansard.everything_stored()
    assert ("user.json" in out) == (form != "files")


@SERVICES
def test_exports_may_come_in_any_order_and_lack_anything(hansard, take, source, Chat):
    chat = Chat(ONE, "Old title").turn("First", "One")
    old = copy.deepcopy([chat.record, Chat(TWO, "Deleted since").turn("Gone", "Yes").record])
    chat.turn("Second", "Two").record["title" if source == "chatgpt" else "name"] = "New title"

    assert take(source, old) == {"new": 2}
    assert take(source, [chat.record]) == {"changed": 1}
    snapshots = hansard.json("snapshots")
    assert take(source, {"conversations.json": json.dumps([chat.record], indent=1).encode()}) == {"unchanged": 1}
    assert take(source, old) == {"older": 1, "unchanged": 1}
    assert hansard.json("snapshots") == snapshots

    save(hansard, "local", "a prompt", push=False)
    listed = hansard.json("conversations", "--source", source)
    assert {(one["title"], one["gone"]) for one in listed} == {("New title", False), ("Deleted since", False)}
    assert len(said(hansard, ONE)) == 4 and found(hansard) == []


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_a_message_that_only_an_older_export_has_is_kept(hansard, tmp_path, order):
    old = ClaudeChat(ONE, "Old title").turn("First", "Withdrawn")
    new = ClaudeChat(ONE, "New title").turn("First", "Withdrawn")
    new.add("assistant", "A longer reply that stays", after=new.messages[0]["uuid"])
    del new.messages[1]
    zips = [write_zip(tmp_path / f"{n}.zip", {"conversations.json": [one.record]}) for n, one in enumerate((old, new))]
    hansard("import", "claude-ai", *zips[::order])
    assert sorted(said(hansard, ONE)[1:]) == [
        ("reply", "A longer reply that stays", False),
        ("reply", "Withdrawn", True),
    ]
    assert hansard.json("conversations")[0]["title"] == "New title"
    assert hansard.json("import", "claude-ai", *zips)["conversations"]["changed"] == 0


def claude_parts(memory, turns):
    chat = ClaudeChat(ONE, "Garden")
    for _ in range(turns):
        chat.turn("More", "Yes")
    file = {"path": "/../areas/garden.md", "content": "Clay soil", "updated_at": iso(1)}
    project = {"uuid": TWO, "name": "Garden", "prompt_template": "Use metres", "creator": {"full_name": "Ada Byron"}}
    return {
        "conversations-000.zip": {"conversations.json": [chat.record]},
        "memories-000.zip": {
            f"memories/{ACCOUNT}.json": {
                "account_uuid": ACCOUNT,
                "conversations_memory": memory,
                "project_memories": {TWO: "Grows leeks"},
                "memory_files": [file],
            }
        },
        "projects-000.zip": {
            f"projects/{TWO}.json": project
            | {"docs": [{"uuid": "d1", "filename": "beds.txt", "content": "Raised beds"}]}
        },
        "light_metadata-000.zip": {"users.json": [{"full_name": "Ada Byron"}], "login_history.json": {}},
    }


def test_claudes_memories_and_projects_keep_their_versions(home, hansard, tmp_path):
    def take_folder(memory, turns):
        (folder := tmp_path / "download").mkdir(exist_ok=True)
        for name, files in claude_parts(memory, turns).items():
            write_zip(folder / name, files)
        return {name: count for name, count in hansard.json("import", "claude-ai", folder)["memories"].items() if count}

    long = "Lives in Bergen, and keeps bees and an allotment there."
    assert take_folder(long, 2) == {"new": 6}
    assert take_folder("Lives in Oslo.", 2) == {"changed": 1, "unchanged": 5}
    assert take_folder(long, 2) == take_folder("Lives in Tromsø.", 1) == {"older": 1, "unchanged": 5}
    name = f"{ACCOUNT[:8]}/memory.md"
    assert hansard("memory", "show", name).out.strip() == "Lives in Oslo."
    assert all(word in hansard("search", word).out for word in ("leeks", "metres", "Raised", "Clay"))
    assert b"Ada Byron" not in hansard.everything_stored() and "/../" not in hansard("ls").out
    assert "only Claude.ai holds" in hansard("memory", "restore", name, "--version", "1", expect=1).err

    hansard("remote", "add", "nas", tmp_path / "nas", "--plain")
    save(hansard, "local", "a prompt")
    assert found(hansard) == []
    grace = other_home(hansard, "grace")
    save(hansard, "hers", "her prompt", push=False)
    hansard("remote", "add", "nas", tmp_path / "nas", "--plain")
    hansard("sync", "--yes")
    hansard("restore", "--yes")
    assert "leeks" in hansard("search", "leeks").out and not list(grace.path.rglob("memory.md"))
    assert found(hansard) == []

    hansard.use(home)("forget", "--memory", name, "--yes")
    assert take_folder("Lives in Oslo.", 2) == {"forgotten": 1, "unchanged": 5}


def test_one_is_searched_handed_off_and_forgotten_with_its_files(home, hansard, take, monkeypatch):
    chats = [
        ChatGptChat(ONE, "Leak").turn(f"swordfish {PAPER}", "Noted"),
        ChatGptChat(TWO, "Kept").turn("tides", "Twice"),
    ]
    files = {"conversations.json": [chat.record for chat in chats], f"user-x/{PAPER}-scan.png": b"haddock"}
    take("chatgpt", files)
    assert [hit["conversation"] for hit in hansard.json("search", "tides", "--source", "chatgpt")] == [TWO]

    monkeypatch.chdir(home.project("app"))
    home.write(".claude/settings.json", "{}")
    hansard("resume", TWO, "--in", "claude-code", "--no-start")
    assert any(b"Twice" in data for data in home.files(".claude/projects").values())

    hansard("forget", "--conversation", ONE, "--yes")
    assert take("chatgpt", files) == {"forgotten": 1, "unchanged": 1}
    stored = hansard.everything_stored()
    assert b"swordfish" not in stored and b"haddock" not in stored and b"tides" in stored


GOOD = as_bytes([ChatGptChat(ONE, "Good").turn("A prompt", "A reply").record])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"[]", "holds no conversations of ChatGPT"),
        (b"<html>", "not JSON"),
        (GOOD.decode().encode("utf-16"), "not JSON in UTF-8"),
        (as_bytes({"email": "ada@example.org"}), "1 record of an unknown shape"),
        (as_bytes([ClaudeChat(ONE, "").record]), "hansard import claude-ai PATH"),
        (GOOD.replace(ONE.encode(), b"../../x"), "without a usable id"),
        (b"[" * 100_000, "nested too deeply"),
        (b'["' + b"x" * (2 << 20), "more than 1 MiB"),
        (b"PK\x03\x04 cut short", "not a whole zip"),
        ({"../conversations.json": GOOD}, "leads out of the zip"),
        ({"Conversations__user-1.zip": b"PK"}, "zips of its own"),
        (None, "no such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_with_its_cause(hansard, tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(json_list, "MAX_ELEMENT", 1 << 20)
    if isinstance(content, dict):
        write_zip(tmp_path / "download", content)
    elif content is not None:
        (tmp_path / "download").write_bytes(content)
    errors = hansard("import", "chatgpt", tmp_path / "download", expect=1).err
    assert cause in errors and "Nothing was stored" in errors
    assert not hansard.context.store_path.exists()


def test_damage_costs_only_what_it_touches_and_is_never_stored(hansard, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr(
            "conversations-000.json", GOOD.replace(ONE.encode(), TWO.encode()).replace(b"A reply", b"rotten")
        )
        archive.writestr("conversations-001.json", GOOD[:-1] + b', {"mapping": {"cut')
    path.write_bytes(path.read_bytes().replace(b"rotten", b"rOtten"))
    report = hansard.json("import", "chatgpt", path, expect=3)
    assert [one["reason"] for one in report["problems"]] == [
        "the zip is damaged there, so download it again",
        "it is cut short",
    ]
    assert [one["id"] for one in hansard.json("conversations")] == [ONE]


@pytest.mark.parametrize("seed", range(3))
def test_a_list_is_cut_the_same_wherever_its_blocks_end(monkeypatch, seed):
    chance = random.Random(seed)

    def value(depth=0):
        simple = [None, True, -12345, 'é"\\]},', "😀\n", "x" * chance.randrange(60)]
        return chance.choice([*simple, *([[value(depth + 1), 1.5e-7], {"k": value(depth + 1)}] if depth < 3 else [])])

    for size in range(24, 70):
        monkeypatch.setattr(json_list, "_BLOCK", size)
        parts = [json.dumps(value(), ensure_ascii=size % 2, indent=chance.choice([None, 1])).encode() for _ in range(9)]
        data = chance.choice([b"[%s]", b' {"conversations": [ %s ]}']) % chance.choice([b",", b" ,\r\n"]).join(parts)
        assert [part for part, _ in json_list.elements(io.BytesIO(data))] == parts
        with pytest.raises(ValueError):
            list(json_list.elements(io.BytesIO(data[: chance.randrange(len(data) - 2)])))


def test_the_text_of_an_attached_file_is_found_in_its_conversation(hansard, take):
    chat = ChatGptChat(ONE, "Rainfall")
    chat.add("user", "Plot it", attachments=[{"id": PAPER, "name": "rain.csv", "mime_type": "text/csv"}])
    take("chatgpt", {"conversations.json": [chat.record], f"{PAPER}-rain.csv": b"Bergen,812\n"})
    assert [hit["conversation"] for hit in hansard.json("search", "Bergen")] == [ONE]


def test_an_import_is_not_shown_as_a_backup(hansard, take):
    take("chatgpt", [ChatGptChat(ONE, "Rainfall").turn("Hello", "Hi.").record])
    shown = hansard("status").out
    assert "no backup yet" in shown and "none recorded; the last snapshot was" in shown
