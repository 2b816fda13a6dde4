import os
import shlex
import subprocess

import pytest

from backup.files import remove_tree
from backup.sources import built_in_sources
from fixtures.agents import CORE, builder, minimax_code
from fixtures.home import Home
from fixtures.script import Delegate, Turn
from hansard.resuming import resume_command
from tests.memory.archive import talk
from tests.support import install_program, path_with_programs, windows_only

PROJECT = "work/it's $HOME"


@pytest.fixture
def claude(home, monkeypatch):
    """A stand-in that says where it was started, with what, and which transcripts it would find."""
    code = """if True:
        import os, pathlib, sys
        found = pathlib.Path.home().glob(".claude/projects/*/*")
        print(os.getcwd(), " ".join(sys.argv[1:]), *(file.name for file in found), sep="\\n")
        sys.exit(7)
    """
    install_program(home, "claude", code)
    monkeypatch.setenv("PATH", path_with_programs(home))


# Written out here, so that a wrong command in a declaration fails the test.
COMMANDS = {
    "claude-code": "claude --resume",
    "codex": "codex resume",
    "gemini-cli": "gemini --resume",
    "minimax-code": "mcode --session",
    "opencode": "opencode --session",
    "pi": "pi --session",
    "qwen-code": "qwen --resume",
}


def test_each_agent_has_its_command(home, hansard):
    assert set(COMMANDS) == {id for id, source in built_in_sources().items() if source.resume}
    ids = {source: talk(home, "hello", source=source, project=PROJECT).id for source in COMMANDS}
    hansard("backup")
    for source, id in ids.items():
        result = hansard("resume", id, "--print")
        assert not result.err
        if os.name == "nt":
            assert (
                result.out == f"Set-Location -LiteralPath '{home.path}\\work\\it''s $HOME'; {COMMANDS[source]} {id}\n"
            )
        else:
            assert shlex.split(result.out) == ["cd", str(home.path / PROJECT), "&&", *COMMANDS[source].split(), id]


def test_a_deleted_conversation_is_restored_and_reopened_in_its_folder(home, hansard, claude):
    conversation = talk(home, "hello", project=PROJECT)
    hansard("backup")
    (transcript := home.path / conversation.files[0]).unlink()

    assert "restored first" in hansard("resume", conversation.id, "--print").err
    assert hansard.json("resume", conversation.id)["gone"]
    assert not transcript.exists()
    result = hansard.process("resume", conversation.id[:8], expect=7)
    said = result.out.splitlines()
    assert "claude-code: It deletes conversations" in result.err
    assert said[:2] == [str(home.path / PROJECT), f"--resume {conversation.id}"]
    assert transcript.name in said


@pytest.mark.parametrize("source", CORE)
def test_after_a_move_it_is_reopened_in_the_new_folder(home, hansard, tmp_path, source):
    id = talk(home, "hello", source=source).id
    hansard("backup")
    store, grace = hansard.context.store_path, Home(tmp_path / "grace")
    minimax_code.first_start(grace)
    project = grace.project("work/app")
    hansard.use(grace)("restore", "--from", store)

    answer = hansard.json("resume", id)
    assert (answer["project"], answer["gone"]) == (str(project), False)


def test_a_conversation_that_was_rewound_is_reopened_as_it_is(home, hansard, claude):
    conversation = talk(home, "hello", "a mistake")
    hansard("backup")
    rewound = b"".join(home.read(conversation.files[0]).splitlines(keepends=True)[:-1])
    home.write(conversation.files[0], rewound)

    hansard.process("resume", conversation.id, expect=7)
    assert home.read(conversation.files[0]) == rewound


def test_an_agents_lost_scratch_folder_is_not_asked_for(home, hansard):
    id = talk(home, "hello", source="minimax-code", project=".minimax/sessions/one/workspace").id
    hansard("backup")
    remove_tree(home.path / ".minimax/sessions")
    assert hansard("resume", id, "--print").out == f"mcode --session {id}\n"


def test_a_conversation_of_a_profile_is_reopened_in_that_profile(home, hansard, claude):
    id = talk(home, "hello", source="minimax-code", root=minimax_code.PROFILE).id
    install_program(home, "mcode", "import os; print(os.environ['MINIMAX_DATA_DIR'])")
    hansard("backup")

    line, profile = hansard("resume", id, "--print").out, home.path / minimax_code.PROFILE
    assert hansard.process("resume", id).out == f"{profile}\n"
    if os.name == "nt":
        assert f"$env:MINIMAX_DATA_DIR = '{profile}'; mcode" in line
    else:
        assert subprocess.check_output(["sh", "-c", line], text=True) == f"{profile}\n"


@windows_only
def test_a_program_in_the_current_folder_is_not_taken_for_the_agent(home, hansard, claude):
    conversation = talk(home, "hello")
    hansard("backup")
    home.write(conversation.project / "claude.cmd", "@exit 9\r\n")
    hansard.process("resume", conversation.id, cwd=conversation.project, expect=7)


def test_a_subagent_is_reopened_through_its_parent(home, hansard):
    parent = talk(home, Turn("audit", calls=[Delegate(Turn("look"))]), source="codex")
    hansard("backup")
    assert hansard.json("resume", parent.subagents[0].id)["id"] == parent.id


def test_a_missing_folder_is_named(home, hansard, claude):
    conversation = talk(home, "hello")
    hansard("backup")
    remove_tree(home.path / "work/app")
    assert "--map" in hansard("resume", conversation.id, expect=1).err


def test_other_agents_say_that_no_command_is_known(home, hansard):
    conversation = builder("goose").build(home).conversations[0]
    hansard("backup")
    assert "no command is known" in hansard("resume", conversation.id, expect=1).err


@pytest.mark.parametrize("id", ["--yolo", "a; rm x", "$(id)", "../x", "a\nb", ""])
def test_an_id_never_becomes_an_option_or_a_command(id):
    assert resume_command("codex", id, "/work") is None
