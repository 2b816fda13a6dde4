import codecs
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from backup import system
from fixtures.script import Turn
from hansard.wiring import jsonc
from hansard.wiring.launch import line_for
from hansard.wiring.plan import apply_plan, plan_install
from hansard.wiring.targets import target_named
from tests.memory.archive import talk
from tests.support import not_under_wine, posix_only, windows_only

TARGETS = ("mcode", "claude-code", "codex", "gemini-cli", "qwen-code", "opencode", "pi")
HOOKED = (
    '{\n  // mine\n  "hooks": {\n    "SessionEnd": [{"hooks": [{"type": "command", "command": "say bye"}]}]\n  }\n}\n'
)
USERS = {
    ".minimax/mcp.json": '{"mcpServers": {}}',
    ".claude.json": '{\n    "z": 1,\n    "mcpServers": {\n        "a": {"command": "a"}\n    }\n}',
    ".claude/settings.json": HOOKED,
    ".codex/config.toml": '# mine\nmodel = "x"\n',
    ".codex/hooks.json": '{"hooks": {"PreCompact": []}}\n',
    ".gemini/settings.json": HOOKED,
    ".qwen/settings.json": "",
    ".config/opencode/opencode.jsonc": '{\n  "theme": "x", // mine\n}\n',
    ".pi/agent/skills/mine/SKILL.md": "mine",
}
SAVED = {
    "clean": str.encode,
    "windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
}


def tree(home):
    """Everything but Hansard's own state."""
    state = (".local", "AppData", "Library")
    paths = (path for path in home.path.rglob("*") if path.relative_to(home.path).parts[0] not in state)
    return {home.relative(path): path.is_file() and path.read_bytes() for path in paths}


def wiring(hansard):
    return hansard.json("status")["wiring"]


@pytest.mark.parametrize("saved", [None, *SAVED])
@pytest.mark.parametrize("target", TARGETS)
def test_uninstall_takes_out_exactly_what_was_put_in(home, hansard, target, saved):
    home.write("notes", "")
    for path, text in USERS.items() if saved else ():
        home.write(path, SAVED[saved](text))
    before = tree(home)

    planned = hansard.json("install", f"{target}-auto", "--dry-run")["changes"]
    assert tree(home) == before
    assert hansard.json("install", f"{target}-auto")["changes"] == planned != []
    installed = tree(home)
    assert hansard.json("install", f"{target}-auto")["changes"] == []
    assert hansard.json("uninstall", f"{target}-auto", "--dry-run")["changes"]
    assert tree(home) == installed

    hansard("uninstall", f"{target}-auto")
    assert tree(home) == before
    assert "not installed" in hansard("uninstall", f"{target}-auto").out


def test_a_target_that_was_installed_by_itself_outlasts_its_auto(home, hansard):
    hansard("install", "gemini-cli")
    basic = tree(home)
    hansard("install", "Gemini_CLI-auto")
    hansard("uninstall", "gemini-cli-auto")
    assert tree(home) == basic


def test_what_was_added_since_stays(home, hansard):
    hansard("install", "gemini-cli-auto")
    settings = json.loads(home.read(".gemini/settings.json"))
    settings["mcpServers"]["hansard"]["trust"] = True
    settings["hooks"]["SessionEnd"][0]["hooks"].append(mine := {"type": "command", "command": "say bye"})
    home.write_json(".gemini/settings.json", settings)

    hansard("install", "gemini-cli-auto", "--store", home.path / "other")
    text = home.read(".gemini/settings.json").decode()
    assert json.loads(text)["mcpServers"]["hansard"]["trust"] is True
    assert text.count("--store=") == text.count(json.dumps(f"--store={home.path / 'other'}")[1:-1]) == 6

    hansard("uninstall", "gemini-cli")
    assert json.loads(home.read(".gemini/settings.json")) == {"hooks": {"SessionEnd": [{"hooks": [mine]}]}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"hooks": {', "line 2"),
        (b'{"hooks": []}', "`hooks` is not an object"),
        (b'{"hooks": {"SessionEnd": {}}}', "`hooks.SessionEnd` is not a list"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_settings_that_do_not_parse_are_refused_and_nothing_is_written(home, hansard, content, cause):
    home.write(".claude/settings.json", content)
    before = tree(home)
    assert cause in hansard("install", "claude-code-auto", expect=1).err
    assert tree(home) == before


def test_what_is_not_ours_is_neither_replaced_nor_removed(home, hansard):
    theirs = home.write(".minimax/mcp.json", '{"mcpServers": {"hansard": {"command": "parliament"}}}').read_bytes()
    assert "did not write" in hansard("install", "mcode", expect=1).err
    hansard("uninstall", "mcode")
    assert home.read(".minimax/mcp.json") == theirs

    hansard("install", "pi")
    home.append(skill := ".pi/agent/skills/hansard-history/SKILL.md", "My own advice.\n")
    assert "kept" in hansard("uninstall", "pi", expect=3).err
    assert home.read(skill).endswith(b"My own advice.\n")


def test_entries_are_recognised_without_the_receipt(home, hansard):
    hansard("install", "claude-code-auto")
    (hansard.context.machine_dir / "wiring.json").unlink()
    hansard("uninstall", "claude-code-auto")
    assert not [path for path, content in tree(home).items() if content and b"hansard" in content]


def test_a_write_by_the_agent_in_between_is_not_lost(home, hansard):
    home.write(".claude.json", "{}")
    plan = plan_install(hansard.context, target_named("claude-code"))
    home.write(".claude.json", '{"theirs": 1}')
    with pytest.raises(Exception, match="changed by another program"):
        apply_plan(hansard.context, plan)
    assert home.read(".claude.json") == b'{"theirs": 1}'


@posix_only
def test_a_link_stays_a_link_and_a_read_only_file_is_refused(home, hansard):
    real = home.write("dotfiles/claude.json", "{}")
    (home.path / ".claude.json").symlink_to(real)
    real.chmod(0o444)
    assert "read-only" in hansard("install", "claude-code", expect=1).err
    real.chmod(0o640)
    hansard("install", "claude-code")
    assert b"hansard" in real.read_bytes()
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("target", "variable", "file"),
    [
        ("mcode", "MAVIS_DATA_DIR", "mcp.json"),
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("gemini-cli", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
    ],
)
def test_a_moved_folder_is_followed(home, hansard, monkeypatch, target, variable, file):
    monkeypatch.setenv(variable, str(home.path / "moved"))
    hansard("install", target)
    assert variable.encode() in home.read(f"moved/{file}")
    monkeypatch.delenv(variable)
    hansard("uninstall", target)
    assert not (home.path / "moved").exists()


def test_minimax_codes_former_folder_is_used_until_it_has_moved(home, hansard):
    home.write(".mavis/mcp.json", "{}")
    hansard("install", "mcode")
    assert not (home.path / ".minimax").exists()


def test_the_minimax_code_plugin_keeps_every_rule_of_its_format(home, hansard):
    hansard("install", "mcode-auto")
    assert list(json.loads(home.read(".minimax/mcp.json"))["mcpServers"]) == ["hansard"]
    plugin = home.path / ".minimax/plugins/hansard"
    manifest = json.loads((plugin / ".minimax-plugin/plugin.json").read_bytes())
    required = {"schemaVersion", "name", "version", "description", "author", "icon", "category", "exampleQueries"}
    assert manifest.keys() - {"displayName", "hooks"} == required | {"apps", "mcpServers", "skills"}
    assert (manifest["schemaVersion"], manifest["name"], manifest["mcpServers"]) == (1, plugin.name, [])
    assert re.fullmatch(r"\d+\.\d+\.\d+", manifest["version"])
    assert manifest["category"] in ("Code", "Productivity")
    assert (plugin / manifest["icon"]).read_bytes().startswith(b"\x89PNG")
    assert manifest["skills"] == ["skills/hansard-history/SKILL.md"]
    assert re.match(
        rb"---\nname: hansard-history\ndescription: [^:\n]+\n---\n", (plugin / manifest["skills"][0]).read_bytes()
    )

    events = json.loads((plugin / manifest["hooks"][0]).read_bytes())["hooks"]
    assert {event: [group.get("matcher") for group in groups] for event, groups in events.items()} == {
        **{event: [None] for event in ("SessionStart", "UserPromptSubmit", "PreCompact", "Stop", "SessionEnd")},
        "PreToolUse": ["bash|edit|write|read"],
        "PostToolUse": ["bash"],
    }
    for (group,) in events.values():
        (handler,) = group["hooks"]
        assert handler.keys() == {"type", "command", "timeout"}
        assert handler["timeout"] in (1, 2, 3)


KESTREL = Turn("Which queue?", "Kestrel is the queue that we keep, since it survives a restart of the whole cluster.")


def starting_hook(home, settings):
    (group,) = jsonc.parse(home.read(settings).decode())["hooks"]["SessionStart"]
    return group["hooks"][0]["command"]


def start_session(home, command, **options):
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(home.path / "work/app")})
    return subprocess.check_output(command, input=event, text=True, **options)


def python_in(folder):
    """A Python in this folder that has the same packages."""
    venv.create(folder, symlinks=os.name != "nt")
    places = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    packages = sysconfig.get_path("purelib")
    Path(places["purelib"], "outer.pth").write_text(f"import site; site.addsitedir({packages!a})")
    return shutil.which("python", path=places["scripts"])


@posix_only
def test_a_wired_hook_needs_no_variable_and_takes_any_path(home, hansard, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(home.path / 'a "cache" `id`'))
    store = home.path / "it's a $HOME ${HOME} {env:HOME}"
    talk(home, KESTREL)
    hansard("import", "--store", store)
    hansard("install", "gemini-cli-auto", "--store", store)
    text = home.read(".gemini/settings.json").decode()
    assert not re.search(r"\$[\w{]|\{env:", text)  # which an agent would expand

    home.write("work/app/memory.py", "raise SystemExit(2)")
    command = ["/bin/sh", "-c", starting_hook(home, ".gemini/settings.json")]
    assert "Kestrel" in start_session(home, command, env={"HOME": str(home.path)}, cwd=home.path / "work/app")


POWERSHELL = shutil.which("pwsh") or shutil.which("powershell")


@not_under_wine("its PowerShell is a stub")
@pytest.mark.skipif(not POWERSHELL, reason="pwsh is not installed")
def test_codex_hooks_for_windows_run_in_powershell_from_a_path_with_a_space(home, hansard, monkeypatch):
    python, store = python_in(home.path / "Ada O’Neil's (x86)"), home.path / "a $store; & more"
    talk(home, KESTREL)
    hansard("import", "--store", store)
    with monkeypatch.context() as windows:
        windows.setattr(system, "SYSTEM", "win32")
        windows.setattr(sys, "executable", str(python))
        hansard("install", "codex-auto", "--store", store)
    # This is how Codex starts the shell (`derive_exec_args` in its source).
    command = [POWERSHELL, "-NoProfile", "-Command", starting_hook(home, ".codex/hooks.json")]
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    assert "Kestrel" in start_session(home, command, env=home.env() | quiet)


@windows_only
def test_minimax_code_hooks_run_in_cmd_from_a_path_with_a_space(home, hansard, monkeypatch):
    python, store = python_in(home.path / "Ada O'Neil (x86)"), home.path / "a store & more"
    talk(home, KESTREL)
    hansard("import", "--store", store)
    monkeypatch.setattr(sys, "executable", str(python))
    hansard("install", "mcode-auto", "--store", store)
    assert "Kestrel" in start_session(
        home, starting_hook(home, ".minimax/plugins/hansard/hooks/hooks.json"), shell=True
    )


def test_codex_hooks_that_were_quoted_for_cmd_are_reported_and_replaced(home, hansard, monkeypatch):
    monkeypatch.setattr(system, "SYSTEM", "win32")
    with monkeypatch.context() as earlier:
        earlier.setattr("hansard.wiring.launch.line_for", lambda command, shell: line_for(command, "cmd"))
        hansard("install", "codex-auto")
    assert "lacks the current hooks" in wiring(hansard)[0]["faults"][0]
    hansard("install", "codex-auto")
    assert starting_hook(home, ".codex/hooks.json").startswith(f"& '{sys.executable}' ")


def test_windows_shells_get_their_own_quoting():
    command = ["C:\\a b\\python.exe", "-m", "hansard", "--store=C:\\it's&$x"]
    assert line_for(command, "cmd") == '"C:\\a b\\python.exe" -m hansard "--store=C:\\it\'s&$x"'
    assert line_for(command, "powershell") == "& 'C:\\a b\\python.exe' -m hansard '--store=C:\\it''s&$x'"


def test_status_says_what_is_wired_and_what_has_broken(home, hansard, monkeypatch):
    talk(home, "hello")
    hansard("install", "claude-code-auto")
    assert "nothing to recall" in hansard("status").out
    hansard("import")
    assert "claude-code-auto in ~/.claude: in place, no hook has run yet".replace("/", "") in re.sub(
        r"[/\\]", "", hansard("status").out
    )

    home.write(".claude/settings.json", '{"disableAllHooks": true}')
    lacks, off = wiring(hansard)[0]["faults"]
    assert "lacks the current hooks" in lacks
    assert "switches the hooks off" in off
    home.write(".claude/settings.json", "{")
    assert "not valid JSON" in hansard("status").out

    home.write(".claude/settings.json", "{}")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(home.path / "old/python"))
        hansard("install", "claude-code-auto")
    assert "no longer runs Hansard" in hansard("status").out
    hansard("install", "claude-code-auto")
    assert wiring(hansard)[0]["faults"] == []


def test_an_unknown_target_lists_the_known_ones(hansard):
    assert "mcode" in hansard("install", "emacs", expect=2).err


def test_the_skill_of_an_earlier_release_is_not_broken_and_install_renews_it(home, hansard, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("hansard.wiring.parts.template", lambda name: b"Search the archive.\n")
        hansard("install", "claude-code-auto")
    (skill,) = home.path.glob(".claude/skills/*/SKILL.md")
    assert (skill.read_text(), wiring(hansard)[0]["faults"]) == ("Search the archive.\n", [])
    hansard("install", "claude-code-auto")
    assert "read_conversation" in skill.read_text()
    skill.unlink()
    assert "is missing" in wiring(hansard)[0]["faults"][0]
