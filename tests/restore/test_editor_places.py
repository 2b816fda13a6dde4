"""The places besides the usual one in which editors and their agents keep things."""

import hashlib
import json
import sys

import pytest

from fixtures.agents import cursor_cli
from fixtures.agents._cline_tasks import add_task
from fixtures.agents._editors import APP
from fixtures.home import CANARY, Home
from fixtures.script import START, Turn
from tests.restore.editors import CODE, CURSOR, ROO_KEY, Roo, get, put
from tests.sync.fleet import Fleet

ROO = f"globalStorage/{ROO_KEY.lower()}"
TASK = "tasks/1/api_conversation_history.json"
FLATPAK = ".var/app/com.visualstudio.code/config/Code/User"
CODE_SERVER = ".local/share/code-server/User"
MESSAGES = json.dumps([{"role": "user", "content": "<task>Ask</task>"}])
STORED = (
    f"{CODE}/prompts/review.prompt.md",
    f"{CODE}/prompts/planner.agent.md",
    f"{CODE}/profiles/-5a1c/prompts/tone.instructions.md",
    f"{CODE}/{ROO}/tasks/1/command-output/cmd-1.txt",
    f"{CURSOR}/globalStorage/sourcegraph.amp/threads3/T-1.json",
    f".cursor-server/data/User/{ROO}/{TASK}",
    f".vscode-server-insiders/data/User/globalStorage/saoudrizwan.claude-dev/{TASK}",
    f"{CODE_SERVER}/globalStorage/kilocode.kilo-code/{TASK}",
    f"{CODE_SERVER}/workspaceStorage/-3f2a/chatSessions/s.json",
    f".vscode-mock/global-storage/{TASK}",
    f".kilocode/cli/global/{TASK}",
    f".kilocode/globalStorage/kilocode.kilo-code/{TASK}",
    ".kiro-server/data/User/globalStorage/kiro.kiroagent/ab/old.chat",
    ".cursor/projects/agent-transcripts/c/c.jsonl",
    ".cursor/plans/chat_history_1a2b.plan.md",
    ".windsurf/plans/session-cache-1a2b.md",
    ".copilot/history-session-state/session_c1_1759000000000.json",
    ".continue/rules/style.md",
    ".agents/AGENTS.md",
    *(f"work/shop/{name}" for name in ("AGENTS.local.md", "AGENT.md", ".roorules-code", ".clinerules")),
    *(f"work/shop/{name}" for name in (".kilocoderules", ".continuerules", ".github/prompts/fix.prompt.md")),
)
LEFT_OUT = (
    *(f"{CODE}/profiles/-5a1c/{name}.json" for name in ("settings", "mcp", "chatLanguageModels", "snippets/chat")),
    *(
        f"{root}/{name}.json"
        for root in (".vscode-mock/global-storage", ".kilocode/cli/global")
        for name in ("secrets", "global-state")
    ),
    f"{CODE_SERVER}/state/global.json",
    f"{CODE}/{ROO}/tasks/_index.json",
    ".continue/dev_data/0.2.0/chatInteraction.jsonl",
    ".windsurf/extensions/a.b/chat.json",
    ".agents/sessions/other.jsonl",
)


def test_they_are_stored_without_their_settings_or_a_notice_and_come_back_to_the_same_spot(hansard, home, grace, move):
    cursor_cli.add_conversation(home, home.project("work/shop"), [Turn("Ask")], id="names-the-project", at=START)
    grace.project("work/shop")
    for path in STORED:
        home.write(path, MESSAGES)
    home.write_json(
        f"{CODE_SERVER}/workspaceStorage/-3f2a/workspace.json", {"folder": (home.path / "work/shop").as_uri()}
    )
    for path in LEFT_OUT:
        home.write_json(path, {"role": "user", "content": CANARY})
    hansard("backup")

    assert hansard.json("allow", "list")["unknown"] == []
    assert CANARY.encode() not in hansard.everything_stored()
    move()()
    assert [path for path in STORED if not (grace.path / path).is_file()] == []


@pytest.mark.skipif(sys.platform != "linux", reason="Flatpak is for Linux")
@pytest.mark.parametrize(
    ("there", "installed", "here"),
    [(FLATPAK, [], FLATPAK), (FLATPAK, [CODE], CODE), (CODE, [FLATPAK], FLATPAK), (FLATPAK, [CODE, FLATPAK], FLATPAK)],
    ids=["none-yet", "from-flatpak", "to-flatpak", "both"],
)
def test_tasks_and_their_list_go_to_the_installation_that_is_here(home, grace, move, there, installed, here):
    home.write(f"{there}/{ROO}/{TASK}", MESSAGES)
    put(home, f"{there}/globalStorage", ROO_KEY, {"taskHistory": [{"id": "1", "ts": 1}]})
    for user in installed:
        grace.write(f"{user}/settings.json", "{}")
    move()()

    assert [user for user in (CODE, FLATPAK) if (grace.path / user / ROO / TASK).exists()] == [here]
    assert get(grace, f"{here}/globalStorage", ROO_KEY) == {"taskHistory": [{"id": "1", "ts": 1}]}


def test_a_profile_lists_its_own_tasks_and_keeps_its_settings_out(hansard, home, grace, move):
    class InProfile(Roo):
        def state(self, project):
            return f"{CODE}/profiles/-5a1c/globalStorage"

    old, new = home.project("work/shop"), grace.project("work/shop")
    InProfile().add(home, old, "adas")
    InProfile().add(grace, new, "hers")
    move()()

    assert InProfile().listed(grace, new) == {"adas", "hers"}
    assert CANARY.encode() not in hansard.use(home).everything_stored()


def choose_storage(home, folder):
    """As people keep their settings: with a byte-order mark, comments, an earlier value and a trailing comma."""
    key, earlier = '"roo-cline.customStoragePath"', json.dumps(str(home.path / "earlier"))
    lines = (
        "\ufeff{",
        '"url": "http://a/*",',
        f"{key} :",
        f"{json.dumps(str(home.path / folder))},",
        f"// {key}: {earlier}",
        "}",
    )
    home.write(f"{CURSOR}/settings.json", "\r\n".join(lines))


@pytest.mark.parametrize(
    ("there", "here"),
    [("Sync", "roo data"), ("Sync", None), (None, "roo data")],
    ids=["both-set", "set-there", "set-here"],
)
def test_roos_tasks_go_from_the_folder_that_one_machines_settings_name_to_the_others(
    hansard, home, grace, move, there, here
):
    for user, folder in ((home, there), (grace, here)):
        if folder:
            choose_storage(user, folder)
    usual = f"{APP}/Cursor/User/{ROO}"
    add_task(home, home.project("work/shop"), [Turn("Ask")], id="1", at=START, root=there or usual)
    for other in ("Sync/chat-with-mum.jsonl", "earlier/tasks/2/ui_messages.json"):
        home.write_json(other, {"role": "user", "content": CANARY})
    hansard("backup")

    assert hansard.json("allow", "list")["unknown"] == []
    assert CANARY.encode() not in hansard.everything_stored()
    move()()
    assert [path for path in grace.files() if path.endswith(TASK)] == [f"{here or usual}/{TASK}"]


def test_a_task_that_no_list_names_stays_out_with_its_excluded_project(hansard, home):
    for id, name in enumerate(("shop", "private")):
        told = (
            f"<task>{name} quokka</task># Current Workspace Directory ({home.project(name).as_posix()}) Files\nREADME"
        )
        home.write_json(
            f".kilocode/cli/global/tasks/{id}/api_conversation_history.json", [{"role": "user", "content": told}]
        )
    hansard("exclude", "add", home.path / "private")
    hansard("backup")

    assert [name for name in (b"shop", b"private") if name + b" quokka" in hansard.everything_stored()] == [b"shop"]


def test_a_cursor_cli_chat_is_where_the_agent_would_have_written_it_for_the_new_folder(home, grace, move, tmp_path):
    old, new = home.project("work/shop"), grace.project("src/the.shop")
    cursor_cli.add_conversation(home, old, [Turn("Ask")], id="c", at=START)
    move()("--map", f"{old}={new}")
    transcript, meta = cursor_cli.add_conversation(
        Home(tmp_path / "written"), new, [Turn("Ask")], id="c", at=START
    ).files

    assert {path for path in grace.files(".cursor") if not path.endswith(("-wal", "-shm"))} == {
        transcript,
        meta,
        meta.replace("meta.json", "store.db"),
    }
    assert json.loads(grace.read(meta)) == {"cwd": str(new)}


def test_cursor_cli_chats_and_the_instructions_for_all_agents_are_synced_and_come_to_rest(
    hansard, monkeypatch, tmp_path
):
    fleet = Fleet(hansard, monkeypatch, tmp_path)
    laptop, desk = (fleet.add(label, label).home for label in ("laptop", "desk"))
    projects = [home.project("work/shop") for home in (laptop, desk)]
    cursor_cli.add_conversation(laptop, projects[0], [Turn("Ask")], id="c", at=START)
    laptop.write(".agents/AGENTS.md", "Be brief.\n")
    fleet.sync()

    assert desk.read(".agents/AGENTS.md") == b"Be brief.\n"
    assert desk.rows(f".cursor/chats/{hashlib.md5(bytes(projects[1])).hexdigest()}/c/store.db", ["blobs"])["blobs"]
    fleet.assert_at_rest()


@pytest.mark.parametrize("root", [f"{CODE}/{ROO}", ".vscode-mock/global-storage"], ids=["extension", "cli"])
def test_roo_lists_a_task_under_its_renamed_project_although_it_has_an_index(hansard, home, root):
    def start_roo():
        """An entry of the index outranks the task's own record."""
        index = home.path / root / "tasks/_index.json"
        listed = json.loads(index.read_bytes())["entries"] if index.exists() else []
        listed = listed or [json.loads(home.read(f"{root}/tasks/1/history_item.json"))]
        home.write_json(index, {"version": 1, "entries": listed})
        return listed[0]["workspace"]

    old = home.project("work/shop")
    add_task(home, old, [Turn("Ask")], id="1", at=START, root=root)
    start_roo()
    hansard("backup")
    new = old.rename(old.with_name("store"))

    hansard("restore", "--map", f"{old}={new}", "--yes")
    assert start_roo() == str(new)
    hansard("restore", "--undo", "--yes")
    assert start_roo() == str(old)
