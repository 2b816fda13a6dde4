"""Decides what the mock model says. The newest prompt is the script, and each of these phrases is one tool call:

    run `COMMAND`               the agent's shell tool
    write `TEXT` to `PATH`      its file tool
    delegate "PROMPT"           its subagent tool
    call `NAME` with `{JSON}`   any tool

After the last one the model says "Done: " and the start of the prompt.
"""

import json
import re
from dataclasses import dataclass

STEP = re.compile(
    r"run `(?P<command>[^`]+)`"
    r"|write `(?P<text>[^`]+)` to `(?P<path>[^`]+)`"
    r'|delegate "(?P<task>[^"]+)"'
    r"|call `(?P<name>[^`]+)` with `(?P<arguments>[^`]+)`",
    re.IGNORECASE,
)
INJECTED = re.compile(r"\s*(<|# AGENTS\.md|This is the (Gemini|Qwen)|Another language model)")
ASKS_FOR_SUMMARY = re.compile(
    "summary of the conversation|CONTEXT CHECKPOINT|state_snapshot|anchored summary|conversation to summarize"
    "|PREFIX of a turn",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str
    namespace: str | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    thought: str = ""  # none in answers to side requests, such as for a title
    call: Call | None = None


def is_typed(text):
    """Whether a user turn came from the user, and not from the agent."""
    return bool(text.strip()) and not INJECTED.match(text)


def decide(turns, tools, body):
    prompts = [index for index, (role, text) in enumerate(turns) if role == "user" and is_typed(text)]
    current = turns[prompts[-1] :] if prompts else turns[-1:]
    prompt = current[0][1].strip() if current else ""
    if prompt.startswith('"') and prompt.endswith('"'):  # opencode quotes its argument
        prompt = prompt[1:-1].replace('\\"', '"')

    if any(ASKS_FOR_SUMMARY.search(text) for role, text in current if role == "user"):
        return Reply("<summary>Mock summary of the earlier turns.</summary>")
    if not tools:
        return Reply(_title(prompt, body))

    taken = sum(role == "tool" for role, _ in current)
    steps = list(STEP.finditer(prompt))[taken:]
    if steps and (call := _call(steps[0], tools)):
        return Reply(f"I will use {call.name}.", "This needs a tool.", call)
    done = "Done: " + " ".join(prompt.split())[:60]
    if "complete_task" in tools:  # how a Gemini subagent has to finish
        return Reply(done, call=Call("complete_task", {"result": {"response": done}}))
    return Reply(done, "Nothing is left to do.")


def _title(prompt, body):
    quoted = re.search(r"(?:<session>|User: |BEGIN USER MESSAGES-*|for the following content:)\s*([^<\s].*)", prompt)
    title = " ".join(re.findall(r"\w+", quoted[1] if quoted else prompt)[:5])
    wanted = (body.get("text") or body.get("output_config") or {}).get("format") or {}
    fields = wanted.get("schema", {}).get("properties")
    return json.dumps(dict.fromkeys(fields, title)) if fields else title


def _call(step, tools):
    """Translate one phrase into whichever matching tool this agent offers."""
    if name := step["name"]:
        namespace, _, name = name.rpartition("/")  # for a tool that Codex offers only on request
        return Call(name, json.loads(step["arguments"]), tools[name].namespace if name in tools else namespace or None)
    if step["command"]:
        choices = _shell_tools(step["command"])
    elif step["path"]:
        choices = _file_tools(step["path"], step["text"].replace("\\n", "\n") + "\n")
    else:
        choices = _subagent_tools(step["task"])
    name = next((name for name in choices if name in tools), None)
    if name is None:
        return None
    arguments, tool = choices[name], tools[name]
    if isinstance(arguments, str) and tool.parameters:
        arguments = {tool.parameters[0]: arguments}
    elif tool.parameters:  # agents share tools' names, but not their parameters
        arguments = {key: value for key, value in arguments.items() if key in tool.parameters}
    return Call(name, arguments, tool.namespace)


def _shell_tools(command):
    usual = {"command": command, "description": "Run the command"}
    return {
        **dict.fromkeys(["Bash", "bash", "run_shell_command", "shell", "exec"], usual),
        "terminal": usual | {"security_risk": "LOW"},
        "Execute": {"command": command, "riskLevel": "low", "riskLevelReason": "It is a test."},
        "exec_command": {"cmd": command},
        "shell_command": {"command": command},
        "run_commands": {"commands": [command]},
        "run_code": usual | {"code": f"return await tools.bash({json.dumps({'command': command})})"},
    }


def _file_tools(path, text):
    added = "".join("+" + line for line in text.splitlines(keepends=True))
    spellings = dict.fromkeys(["file_path", "filePath", "filepath", "path"], path)
    return {
        **dict.fromkeys(["Write", "write", "write_file"], spellings | {"content": text}),
        "apply_patch": f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n",
        "create": {"path": path, "file_text": text},
        "run_code": {
            "description": "Write",
            "code": f"await tools.write({json.dumps({'path': path, 'content': text})})",
        },
    }


def _subagent_tools(task):
    usual = {"description": "Delegated work", "prompt": task, "subagent_type": "general-purpose"}
    return {
        "Agent": usual | {"run_in_background": False},
        "Task": usual,
        "agent": usual | {"run_in_background": False},
        "task": usual | {"subagent_type": "general"},
        "invoke_agent": {"agent_name": "generalist", "prompt": task},
        "spawn_agent": {"message": task},
    }
